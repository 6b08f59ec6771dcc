"""Two small parts for Stable-Baselines3's networks."""

import torch
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn


class ReluDropout(nn.Module):
    """ReLU and then dropout, as one activation, so that the network's weights keep their stock names."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return nn.functional.dropout(torch.relu(values), self.rate, self.training)


class Dueling(nn.Module):
    """Q = value + advantage - mean advantage. Its input is the state's value, then each action's advantage."""

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(dim=1, keepdim=True)


def add_dueling_head(policy: DQNPolicy) -> None:
    """Give both networks one more output, for the state's value, and start the optimiser afresh."""
    for network in (policy.q_net, policy.q_net_target):
        last = network.q_net[-1]
        assert isinstance(last, nn.Linear)
        network.q_net[-1] = nn.Linear(last.in_features, last.out_features + 1, device=last.weight.device)
        network.q_net.append(Dueling())
    policy.q_net_target.load_state_dict(policy.q_net.state_dict())
    rate = policy.optimizer.defaults["lr"]
    policy.optimizer = policy.optimizer_class(policy.q_net.parameters(), lr=rate, **policy.optimizer_kwargs)  # type: ignore[call-arg]
