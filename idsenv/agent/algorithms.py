"""Each algorithm, built from a run's configuration. `idsenv.methods` names these functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from stable_baselines3 import A2C, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from torch import nn
from torch.optim import Adam

from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.modules import ReluDropout
from idsenv.agent.sb3_internals import episodes_ended
from idsenv.agent.supervised import SupervisedNetwork
from idsenv.config import RunConfig
from idsenv.data.sampling import class_weights
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.methods import METHODS

_QUANTILES = 16
# Entropy bonuses. With much less, a policy stops trying the rare classes before it has learned them.
_PPO_ENTROPY, _A2C_ENTROPY = 0.3, 0.6
# For the response game, chosen on the demo's validation hosts. With less, A2C can stop trying blocks before they pay.
_PPO_DEFENDER_ENTROPY, _A2C_DEFENDER_ENTROPY = 0.1, 0.3


def make_dqn(env: VecEnv, config: RunConfig, layer_sizes: list[int], **policy_kwargs: Any) -> IntrusionDQN:
    """idsenv's own DQN with a run's settings, for an algorithm of yours that changes only its network.

    Args:
        env, config, layer_sizes: as your algorithm's function gets them.
        **policy_kwargs: Stable-Baselines3's options of a policy, such as `activation_fn` or `features_extractor_class`.

    Returns:
        The DQN, before it has learned.

    Examples:
        >>> def tanh_dqn(env, config, layer_sizes):
        ...     return make_dqn(env, config, layer_sizes, activation_fn=nn.Tanh)
    """
    options = _common(env, config, layer_sizes)
    options["policy_kwargs"] |= policy_kwargs
    return IntrusionDQN(
        **options,
        **_q_learning(env, config),
        epsilon_decay=config.epsilon_decay,
        steps_per_decay=config.steps(0) if config.game == "response" else None,  # its hosts' episodes vary in length
        double=config.double,
        dueling=config.dueling,
        replay=config.replay,
        loss=config.loss,
        confidence_reward=config.confidence_reward,
        output_relu=config.output_relu,
    )


def dqn(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> IntrusionDQN:
    return make_dqn(env, config, layer_sizes)


def qr_dqn(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> BaseAlgorithm:
    from sb3_contrib import QRDQN  # imports all of its algorithms, which is slow

    options = _common(env, config, layer_sizes)
    options["policy_kwargs"]["n_quantiles"] = _QUANTILES
    # Unless it is told the optimiser's class, sb3-contrib replaces all the optimiser's options with this epsilon.
    options["policy_kwargs"]["optimizer_class"] = Adam
    options["policy_kwargs"]["optimizer_kwargs"]["eps"] = 0.01 / config.batch_size
    agent = QRDQN(**options, **_q_learning(env, config))

    def episodes_done() -> int:
        if config.game == "response":  # its hosts' episodes vary in length
            return agent.num_timesteps // env.num_envs // config.steps(0)
        return episodes_ended(agent) // env.num_envs

    agent.exploration_schedule = lambda _: config.epsilon(episodes_done())
    agent.exploration_rate = config.epsilon(0)
    return agent


def ppo(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> BaseAlgorithm:
    epochs = METHODS["ppo"].updates_per_step
    common = _common(env, config, layer_sizes)
    entropy = _PPO_DEFENDER_ENTROPY if config.game == "response" else _PPO_ENTROPY
    steps = config.rollout_steps
    return PPO(**common, n_steps=steps, batch_size=steps * env.num_envs, n_epochs=epochs, ent_coef=entropy)


def a2c(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> BaseAlgorithm:
    is_defender = config.game == "response"
    return A2C(
        **_common(env, config, layer_sizes),
        n_steps=config.rollout_steps,
        use_rms_prop=False,
        ent_coef=_A2C_DEFENDER_ENTROPY if is_defender else _A2C_ENTROPY,
        normalize_advantage=is_defender,
    )


def supervised(env: BatchedIntrusionEnv, config: RunConfig, layer_sizes: list[int]) -> BaseAlgorithm:
    return SupervisedNetwork(
        **_common(env, config, layer_sizes),
        class_weights=class_weights(config, env.traffic.classes),
        buffer_size=1,
        learning_starts=0,
        train_freq=1,
        target_update_interval=2**62,
        exploration_initial_eps=0,
        exploration_final_eps=0,
    )


def _common(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> dict[str, Any]:
    has_dropout = config.dropout and config.applies("dropout")
    return {
        "policy": "MlpPolicy",
        "env": env,
        "learning_rate": learning_rate(config),
        "gamma": config.gamma,
        "policy_kwargs": {
            "net_arch": layer_sizes,
            "activation_fn": partial(ReluDropout, config.dropout) if has_dropout else nn.ReLU,
            "optimizer_kwargs": {"weight_decay": config.weight_decay, "fused": True},
        },
        "seed": config.seed,
        "device": "cpu",
    }


def _q_learning(env: VecEnv, config: RunConfig) -> dict[str, Any]:
    return {
        "buffer_size": config.replay_size,
        "learning_starts": 0,
        "batch_size": config.batch_size,
        "train_freq": 1,
        "target_update_interval": config.target_update * env.num_envs,  # it counts records, not steps
        "exploration_initial_eps": config.epsilon_start,
        "exploration_final_eps": config.epsilon_min,
    }


def learning_rate(config: RunConfig) -> float | Callable[[float], float]:
    """A schedule gets the share of training that remains."""
    if config.learning_schedule == "constant":
        return config.learning_rate
    return lambda remaining: config.learning_rate * (1 - math.cos(math.pi * remaining)) / 2
