"""A dense ReLU network of any algorithm as plain layers that give one score for each action, and back again.

A dueling head and a mean over quantiles are both linear, so they fold into the last layer. An actor already is one.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

from idsenv.agent.modules import Dueling, ReluDropout
from idsenv.agent.passes import layers_of
from idsenv.detector.network import Layer


def has_dense_relu_structure(agent: BaseAlgorithm) -> bool:
    """Whether the network that acts is just linear layers with ReLU between them. Only such a one may be folded."""
    policy: Any = agent.policy
    if isinstance(policy, ActorCriticPolicy):
        extractor, actor = policy.pi_features_extractor, getattr(policy.mlp_extractor, "policy_net", None)
        if hasattr(policy, "lstm_actor") or type(actor) is not nn.Sequential:
            return False
        modules = [*actor, policy.action_net]
    else:
        network = getattr(policy, "q_net", None) or getattr(policy, "quantile_net", None)
        parts = list(network.children()) if network is not None and network is next(policy.children()) else []
        if len(parts) != 2 or type(parts[1]) is not nn.Sequential:
            return False
        extractor, modules = parts[0], [module for module in parts[1] if type(module) is not Dueling]
    layers, between = modules[::2], modules[1::2]
    return (
        type(extractor) is FlattenExtractor
        and agent.device.type == "cpu"
        and len(layers) == len(between) + 1
        and all(type(layer) is nn.Linear and layer.bias is not None for layer in layers)
        and all(type(module) in (nn.ReLU, ReluDropout) for module in between)
    )


def folded(agent: BaseAlgorithm) -> list[Layer]:
    """A copy, which later training does not change."""
    layers = _networks(agent)[0]
    hidden = [(weights.copy(order="K"), biases.copy()) for weights, biases in layers[:-1]]
    weights, biases = layers[-1]
    head = _head(agent, len(biases))
    return [*hidden, (head @ weights, head @ biases)]


def load_folded(agent: BaseAlgorithm, layers: list[Layer]) -> None:
    """Set an agent's weights so that it gives the scores of these layers."""
    last_weights, last_biases = layers[-1]
    for network in _networks(agent):
        _, output_biases = network[-1]
        unfold = np.linalg.pinv(_head(agent, len(output_biases)))
        last = (unfold @ last_weights, unfold @ last_biases)
        for (weights, biases), (new_weights, new_biases) in zip(network, [*layers[:-1], last], strict=True):
            weights[:], biases[:] = new_weights, new_biases


def _networks(agent: BaseAlgorithm) -> list[list[Layer]]:
    """The network that acts, then its target network if it has one."""
    policy: Any = agent.policy
    if isinstance(policy, ActorCriticPolicy):
        return [layers_of([*policy.mlp_extractor.policy_net.parameters(), *policy.action_net.parameters()])]
    return [layers_of(list(network.parameters())) for network in policy.children()]


def _head(agent: BaseAlgorithm, outputs: int) -> np.ndarray:
    """The matrix that turns the last layer's outputs into a score for each action."""
    actions = int(agent.action_space.n)  # type: ignore[attr-defined]
    each_action = np.eye(actions, dtype=np.float32)
    if any(isinstance(module, Dueling) for module in agent.policy.modules()):
        return np.hstack([np.ones((actions, 1), np.float32), each_action - 1 / actions])
    quantiles = outputs // actions
    return np.tile(each_action, quantiles) / quantiles
