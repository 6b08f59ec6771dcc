"""The Stable-Baselines3 DQN subclass."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import RolloutReturn
from stable_baselines3.common.vec_env import VecEnv

from idsenv.agent.replay import RowReplay, Transitions
from idsenv.config import RunConfig
from idsenv.detector import Detector
from idsenv.detector.network import Layer, activations, q_values
from idsenv.env import Traffic
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.errors import UserError


class IntrusionDQN(DQN):
    """Deep Q-learning (Mnih et al., 2015) on batches of records, as Gülmez and Angin (2021) and Alavizadeh et al.
    (2022) apply it. Every default comes from `RunConfig`, except Stable-Baselines3's gradient clipping at norm 10.

    The policy, optimiser, target network, `learn()` loop and callbacks are stock. What differs:

    - each record throws its own epsilon coin, and epsilon decays once per episode;
    - the loss is squared error, as in both papers, because Huber loss cancels unequal rewards;
    - replay holds row numbers;
    - the forward and backward passes run in NumPy on the policy's own memory. At these sizes autograd's
      bookkeeping costs more than the arithmetic.
    """

    def __init__(self, traffic: Traffic) -> None:
        self.config = config = traffic.config
        self.records = traffic.records
        self.batches = BatchedIntrusionEnv(traffic)
        super().__init__(
            "MlpPolicy",
            self.batches,
            learning_rate=_learning_rate(config),
            buffer_size=1,  # `self.replay` takes the stock buffer's place
            learning_starts=0,
            batch_size=config.batch_size,
            gamma=config.gamma,
            train_freq=1,
            target_update_interval=config.target_update * config.batch_size,  # it counts records, not steps
            policy_kwargs={
                "net_arch": config.widths(len(traffic.encoder.inputs)),
                "optimizer_kwargs": {"weight_decay": config.weight_decay, "fused": True},
            },
            seed=config.seed,
            device="cpu",
        )
        self.set_logger(Logger(None, []))  # the default logger leaves a temporary folder behind
        self.exploration_schedule = lambda _: config.epsilon(self._episode_num)
        self.exploration_rate = config.epsilon(0)
        self.replay = RowReplay(config.replay_size)
        self.rng = np.random.default_rng([config.seed, 1])  # a stream apart from the environment's
        self.last_reward = self.last_loss = 0.0

        parameters = list(self.q_net.parameters())
        self._gradient = torch.zeros(sum(parameter.numel() for parameter in parameters))
        for parameter, part in zip(parameters, self._gradient.split([p.numel() for p in parameters]), strict=True):
            parameter.grad = part.view_as(parameter)
        self.layers = layers_of(parameters)
        self.target_layers = layers_of(list(self.q_net_target.parameters()))
        self._layer_gradients = layers_of([parameter.grad for parameter in parameters])
        self._flat_gradient = self._gradient.numpy()

    def inherit(self, detector: Detector) -> None:
        """Take over a detector's weights. A class that it did not know starts as its mean attack."""
        known = detector.classes
        if self.batches.traffic.classes[: len(known)] != known or detector.layer_sizes != self.policy.net_arch:
            raise UserError("A model can only go on with its own hidden widths, and with its own classes first.")
        attacks = [index for index in range(len(known)) if index != detector.normal]
        for layers in (self.layers, self.target_layers):
            for ours, theirs in zip(chain(*layers), chain(*detector.layers), strict=True):
                ours[: len(theirs)] = theirs
            for outputs in layers[-1]:
                outputs[len(known) :] = outputs[attacks].mean(axis=0)

    def collect_rollouts(self, env: VecEnv, callback: BaseCallback, *args: Any, **kwargs: Any) -> RolloutReturn:
        """One step: judge a batch of records and remember what happened."""
        callback.on_rollout_start()
        episodes = self.batches.episodes
        rows = episodes.shown
        actions = self.act(rows)
        rewards, truncated = episodes.judge(actions)
        self.replay.add(Transitions(rows, actions, rewards, episodes.shown))
        self.last_reward = float(rewards.sum()) / len(rewards)
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        self.num_timesteps += self.n_envs
        self._episode_num += truncated
        self._on_step()
        callback.update_locals({"actions": actions, "rewards": rewards, "truncated": truncated})
        keep_going = callback.on_step()
        callback.on_rollout_end()
        return RolloutReturn(self.n_envs, int(truncated), keep_going)

    def act(self, rows: np.ndarray) -> np.ndarray:
        """Epsilon-greedy verdicts. Records that explore skip the network."""
        actions = self.rng.integers(len(self.layers[-1][1]), size=len(rows))
        self.last_draws = self.rng.random(len(rows))
        greedy = np.flatnonzero(self.last_draws >= self.exploration_rate)
        actions[greedy] = q_values(self.layers, self.records.take(rows[greedy], axis=0)).argmax(axis=1)
        return actions

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        for group in self.policy.optimizer.param_groups:
            group["lr"] = self.lr_schedule(self._current_progress_remaining)
        for _ in range(gradient_steps):
            self.last_loss = self.update(self.replay.sample(batch_size, self.rng), self.dropout_masks(batch_size))
        self._n_updates += gradient_steps

    def dropout_masks(self, size: int) -> list[np.ndarray]:
        keep = np.float32(1 - self.config.dropout)
        hidden = self.layers[:-1] if self.config.dropout else []
        return [(self.rng.random((size, len(biases)), dtype=np.float32) < keep) / keep for _, biases in hidden]

    def targets(self, batch: Transitions) -> np.ndarray:
        """The Bellman targets: reward + gamma x the target network's best Q-value for the next record."""
        next_q = q_values(self.target_layers, self.records.take(batch.next_rows, axis=0))
        best_next = np.ascontiguousarray(next_q.T).max(axis=0)  # NumPy is slow along short rows
        if self.config.output_relu:
            best_next = np.maximum(best_next, 0)
        return np.asarray(batch.rewards + np.float32(self.gamma) * best_next)

    def update(self, batch: Transitions, masks: list[np.ndarray]) -> float:
        """One optimiser step on the mean squared Bellman error, which is returned."""
        size = len(batch.rows)
        targets = self.targets(batch)
        values = activations(self.layers, self.records.take(batch.rows, axis=0), masks)
        chosen = np.arange(size), batch.actions
        q = values[-1][chosen]
        alive = q > 0 if self.config.output_relu else np.float32(1)
        errors = q * alive - targets

        slope = np.zeros_like(values[-1])  # of the loss, with respect to the current layer's outputs
        slope[chosen] = errors * alive * np.float32(2 / size)
        ones = np.ones(size, dtype=np.float32)
        for depth in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self._layer_gradients[depth]
            np.matmul(slope.T, values[depth], out=weight_gradient)
            np.matmul(ones, slope, out=bias_gradient)
            if depth:
                slope = slope @ self.layers[depth][0]
                slope *= values[depth] > 0
                if masks:
                    slope *= masks[depth - 1]

        norm = math.sqrt(self._flat_gradient @ self._flat_gradient)
        if norm > self.max_grad_norm:
            self._flat_gradient *= self.max_grad_norm / (norm + 1e-6)
        self.policy.optimizer.step()
        return float(errors @ errors) / size


def layers_of(tensors: list[Any]) -> list[Layer]:
    """NumPy views of alternating weight and bias tensors."""
    arrays = [tensor.detach().numpy() for tensor in tensors]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _learning_rate(config: RunConfig) -> float | Callable[[float], float]:
    if config.learning_schedule == "constant":
        return config.learning_rate
    return lambda remaining: config.learning_rate * (1 - math.cos(math.pi * remaining)) / 2
