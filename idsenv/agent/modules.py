"""Small parts for Stable-Baselines3's networks."""

import torch
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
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


class DuelingPolicy(DQNPolicy):
    """Its networks have one more output, for the state's value."""

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        last = network.q_net[-1]
        assert isinstance(last, nn.Linear)
        network.q_net[-1] = nn.Linear(last.in_features, last.out_features + 1, device=last.weight.device)
        network.q_net.append(Dueling())
        return network


def with_dueling_head(policy_class: type) -> type:
    if issubclass(policy_class, DuelingPolicy):
        return policy_class
    if policy_class is DQNPolicy:
        return DuelingPolicy
    return type(f"Dueling{policy_class.__name__}", (DuelingPolicy, policy_class), {})
