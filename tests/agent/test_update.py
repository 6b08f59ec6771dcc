"""One update equals a plainly written Bellman update, with torch's autograd and none of our code."""

import numpy as np
import pytest
import torch

from idsenv.agent import IntrusionDQN
from idsenv.agent.replay import Transitions
from idsenv.config import preset
from idsenv.env import Traffic


def network(parameters, records, masks, output_relu):
    *hidden, (weights, biases) = zip(parameters[::2], parameters[1::2], strict=True)
    for depth, (own_weights, own_biases) in enumerate(hidden):
        records = torch.relu(records @ own_weights.T + own_biases) * (torch.tensor(masks[depth]) if masks else 1)
    q = records @ weights.T + biases
    return torch.relu(q) if output_relu else q


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"dropout": 0.3, "weight_decay": 0.01},
        {"output_relu": True},
        {"hidden": "9"},
        {"reward_missed_attack": -900},
    ],
)
def test_one_update_is_a_bellman_update(demo_split, settings):
    config = preset(gamma=0.9, batch_size=64, learning_rate=0.01, **settings)
    traffic = Traffic.of(demo_split, config)
    agent, rng = IntrusionDQN(traffic), np.random.default_rng(0)
    with torch.no_grad():
        for parameter in agent.q_net_target.parameters():
            parameter += torch.randn_like(parameter) / 10  # or a mix-up of the two networks would pass
    online = [parameter.detach().clone().requires_grad_() for parameter in agent.q_net.parameters()]
    target = [parameter.detach().clone() for parameter in agent.q_net_target.parameters()]
    optimiser = torch.optim.Adam(online, lr=0.01, weight_decay=config.weight_decay)

    for _ in range(3):  # later updates also depend on Adam's memory of earlier gradients
        rows, next_rows = rng.integers(len(traffic.truth), size=(2, 64))
        actions = rng.integers(5, size=64)
        rewards, masks = traffic.rewards[traffic.truth[rows], actions], agent.dropout_masks(64)

        next_q = network(target, torch.tensor(traffic.records[next_rows]), [], config.output_relu)
        wanted = torch.tensor(rewards) + 0.9 * next_q.max(dim=1).values
        q = network(online, torch.tensor(traffic.records[rows]), masks, config.output_relu)
        loss = ((q[torch.arange(64), torch.tensor(actions)] - wanted) ** 2).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(online, 10)
        optimiser.step()

        assert agent.update(Transitions(rows, actions, rewards, next_rows), masks) == pytest.approx(loss.item(), 1e-4)
        for ours, plain in zip(agent.q_net.parameters(), online, strict=True):
            torch.testing.assert_close(ours.grad, plain.grad, rtol=1e-4, atol=1e-6)
            torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-5)
