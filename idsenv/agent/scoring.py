"""Any model's score for each action, from the model itself. `folding.py` is the quick way, for dense ReLU networks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from idsenv.agent.folding import folded, has_dense_relu_structure
from idsenv.config import MAX_LAYERS, MAX_WIDTH
from idsenv.data.inputs import Inputs
from idsenv.detector.network import q_values

_BLOCK_ROWS = 1024
_TOLERANCE = 1e-3  # of the largest score


def own_scores(agent: BaseAlgorithm, inputs: np.ndarray | Inputs) -> np.ndarray:
    """Q-values, or an actor's log-probabilities. A policy with neither gives 1 for its action and 0 for the others."""
    was_training = agent.policy.training
    agent.policy.set_training_mode(False)
    score = _score_function(agent)
    with torch.no_grad():
        starts = range(0, max(len(inputs), 1), _BLOCK_ROWS)
        blocks = [score(inputs[start : start + _BLOCK_ROWS]) for start in starts]
    agent.policy.set_training_mode(was_training)
    return np.concatenate(blocks)


def gives_only_actions(agent: BaseAlgorithm) -> bool:
    return _network_of(agent.policy) is None


def can_be_folded(agent: BaseAlgorithm, inputs: np.ndarray) -> bool:
    """Whether it is built as a dense ReLU network that fits a bundle, and also scores these inputs as one."""
    if not has_dense_relu_structure(agent):
        return False
    layers = folded(agent)
    if len(layers) > MAX_LAYERS + 1 or any(len(biases) > MAX_WIDTH for _, biases in layers):
        return False
    own, ours = own_scores(agent, inputs), q_values(layers, inputs)
    if own.shape != ours.shape:
        return False
    difference = own - ours
    difference -= difference.mean(axis=1, keepdims=True)  # log-probabilities are an actor's outputs less a constant
    return bool(np.abs(difference).max() <= _TOLERANCE * np.abs(own).max())


def _score_function(agent: BaseAlgorithm) -> Callable[[np.ndarray], np.ndarray]:
    if network := _network_of(agent.policy):
        return lambda block: network(torch.as_tensor(block, device=agent.device)).cpu().numpy()
    each_action = np.eye(agent.action_space.n, dtype=np.float32)  # type: ignore[attr-defined]
    return lambda block: each_action[agent.predict(block, deterministic=True)[0]]


def _network_of(policy: Any) -> Callable[[torch.Tensor], Any] | None:
    if hasattr(policy, "q_net"):
        return lambda inputs: policy.q_net(inputs)
    if hasattr(policy, "quantile_net"):
        return lambda inputs: policy.quantile_net(inputs).mean(dim=1)
    if hasattr(policy, "lstm_actor"):
        return lambda inputs: _without_memory(policy, inputs)
    if hasattr(policy, "get_distribution"):
        return lambda inputs: policy.get_distribution(inputs).distribution.logits
    return None


def _without_memory(policy: Any, inputs: torch.Tensor) -> Any:
    """A recurrent policy meets each record as the first of an episode, as its `predict` does without a state."""
    lstm = policy.lstm_actor
    empty = inputs.new_zeros(lstm.num_layers, len(inputs), lstm.hidden_size)
    distribution, _ = policy.get_distribution(inputs, (empty, empty), inputs.new_zeros(len(inputs)))
    return distribution.distribution.logits
