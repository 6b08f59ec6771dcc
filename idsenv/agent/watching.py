"""Running any algorithm for a configuration's episodes: a point after each one, and a stop when it is asked for."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.passes import THREAD_POOLS
from idsenv.agent.sb3_internals import updates_made
from idsenv.config import RunConfig
from idsenv.detector.network import Layer
from idsenv.detector.report import FRAME_CURVE, FRAMES, Observer
from idsenv.errors import UserError
from idsenv.methods import METHODS

Callbacks = BaseCallback | list[BaseCallback] | None

_STOP_POLL_SECONDS = 0.1
_ONE_AT_A_TIME = threading.Lock()  # Stable-Baselines3 seeds the whole process


class _StopLearningError(Exception):
    """Ends `learn` in the middle of a long round of updates."""


class EpisodeFacts(NamedTuple):
    """What is known at the end of an episode, whatever the game is."""

    number: int
    updates: int
    seconds: float
    reward: float
    loss: float
    epsilon: float


@contextmanager
def one_run_at_a_time() -> Iterator[None]:
    """On one thread: more only slow matrices this small, and would make the weights depend on the core count."""
    with _ONE_AT_A_TIME, THREAD_POOLS.limit(limits=1, user_api="blas"), np.errstate(over="ignore", invalid="ignore"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # unused weights decay into denormal numbers, which are many times slower
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


class Watcher(BaseCallback):
    def __init__(
        self,
        config: RunConfig,
        steps: int,
        on_episode: Callable[[EpisodeFacts], None],
        should_stop: Callable[[], bool] | None,
    ) -> None:
        """An episode has `steps` steps, and each step is one batch of actions and the learning that follows it."""
        super().__init__()
        self._config, self._steps, self._on_episode, self._should_stop = config, steps, on_episode, should_stop
        self._rewards: list[float] = []
        self._losses: list[float] = []
        self._started = self._polled = self._last_reward = self.seconds = 0.0
        self._loss = 0.0  # the latest, since not every algorithm learns at every step
        self._has_uncounted_step = self._was_stopped = False
        self.updates = self.steps_done = 0
        self.planned_steps = config.episodes * steps
        self.on_untrained: Callable[[EpisodeFacts], None] | None = (
            None  # gets the first step, whose loss is from before
        )
        self._take_frame: Callable[[], None] | None = None
        shares_done = [(frame / FRAMES) ** FRAME_CURVE for frame in range(FRAMES + 1)]
        self._frame_steps = {round(config.episodes * steps * share) for share in shares_done}

    def film(self, observer: Observer, frame: Callable[[], bytes]) -> None:
        """Give the observer a picture of the untrained agent, and then others as it learns."""
        self._take_frame = lambda: observer.record_frame(self.updates, frame())
        self._take_frame()

    def run(self, agent: BaseAlgorithm, callback: Callbacks = None) -> None:
        agent.set_logger(Logger(None, []))  # the default logger leaves a temporary folder behind
        callbacks: Callbacks = self
        if isinstance(callback, list):
            callbacks = [self, *callback]
        elif callback:
            callbacks = [self, callback]
        # A stock algorithm can update for minutes between two steps. A hook would slow our own DQN, which never does.
        optimiser = None if isinstance(agent, IntrusionDQN) else getattr(agent.policy, "optimizer", None)
        hook = optimiser.register_step_post_hook(self._stop_if_asked) if optimiser else None
        try:
            agent.learn(self.planned_steps * agent.n_envs, callbacks, log_interval=None)  # type: ignore[arg-type]
        except _StopLearningError:
            self.updates += 1  # the round that was cut short
            self._on_training_end()
        except ValueError:
            if not _can_act(agent):
                raise self.diverged() from None
            raise
        finally:
            if hook:
                hook.remove()
        if not self.updates and not self.is_stopped:
            raise UserError(
                f"The algorithm {self._config.algorithm} made no update in {self.steps_done:,} steps of "
                f"{agent.n_envs:,} records. Lower its learning_starts or train_freq, or train for more episodes."
            )

    @property
    def is_stopped(self) -> bool:
        return self._was_stopped or self.steps_done < self.planned_steps

    def notes(self) -> list[str]:
        if self.steps_done <= self.planned_steps:
            return []
        return [
            f"It played {self.steps_done:,} steps where the settings ask for {self.planned_steps:,}, since "
            "Stable-Baselines3 finishes a rollout that it has begun. So it saw more records than other agents would."
        ]

    def facts(self, layers: list[Layer]) -> dict[str, Any]:
        """What every report says about its training."""
        return {
            "parameters": sum(weights.size + biases.size for weights, biases in layers),
            "updates": self.updates,
            "records_seen": self.steps_done * self._config.batch_size,
            "train_seconds": self.seconds,
            "stopped": self.is_stopped,
        }

    def diverged(self) -> UserError:
        return UserError(
            f"The loss became NaN or infinite at update {self.updates:,}. "
            f"Lower the learning rate, which is {self._config.learning_rate:g}."
        )

    def _on_training_start(self) -> None:
        self._started = time.perf_counter()

    def _on_rollout_start(self) -> None:
        self._count_step()

    def _on_step(self) -> bool:
        self._count_step()
        self._last_reward = float(self.locals["rewards"].sum()) / len(self.locals["rewards"])
        self._has_uncounted_step = not self._is_asked_to_stop()
        return self._has_uncounted_step

    def _is_asked_to_stop(self) -> bool:
        now = time.perf_counter()
        if self._should_stop is None or now - self._polled < _STOP_POLL_SECONDS:
            return False
        self._polled, self._was_stopped = now, self._should_stop()
        return self._was_stopped

    def _stop_if_asked(self, *_: Any) -> None:
        if self._is_asked_to_stop():
            raise _StopLearningError

    def _on_training_end(self) -> None:
        was_learned_from = updates_made(self.model) > self.updates
        if was_learned_from or self.steps_done + 1 >= self.planned_steps:  # and not one that a callback cut short
            self._count_step()
        if self._losses:
            self._end_episode()
        if self._take_frame and self.steps_done not in self._frame_steps:
            self._take_frame()
        self.seconds = time.perf_counter() - self._started

    def _count_step(self) -> None:
        """Stable-Baselines3 has no hook after an update, so each step is counted just before the next one."""
        if not self._has_uncounted_step:
            return
        self._has_uncounted_step = False
        self.steps_done += 1
        if updates_made(self.model) > self.updates:
            self.updates, self._loss = updates_made(self.model), _logged_loss(self.logger.name_to_value)
        if not math.isfinite(self._loss):
            raise self.diverged()
        self._rewards.append(self._last_reward)
        self._losses.append(self._loss)
        if self.steps_done == 1 and self.on_untrained:
            self.on_untrained(EpisodeFacts(0, 0, 0.0, self._last_reward, self._loss, self._config.epsilon(0)))
        if self._take_frame and self.steps_done in self._frame_steps:
            self._take_frame()
        # The last episode ends with the training, so it takes in any steps beyond those that were planned.
        if len(self._losses) == self._steps and self.steps_done < self.planned_steps:
            self._end_episode()

    def _end_episode(self) -> None:
        number = min(math.ceil(self.steps_done / self._steps), self._config.episodes)
        seconds = time.perf_counter() - self._started
        reward = sum(self._rewards) / len(self._rewards)
        loss = sum(self._losses) / len(self._losses)
        self._rewards, self._losses = [], []
        epsilon = self._config.epsilon(number - 1)
        if not METHODS[self._config.algorithm].is_built_in:  # it need not follow the settings
            epsilon = float(getattr(self.model, "exploration_rate", 0.0))
        self._on_episode(EpisodeFacts(number, self.updates, seconds, reward, loss, epsilon))


def _logged_loss(logged: dict[str, float]) -> float:
    if "train/loss" in logged:
        return float(logged["train/loss"])
    return float(logged.get("train/policy_loss", 0) + logged.get("train/value_loss", 0) / 2)  # A2C logs its two parts


def _can_act(agent: BaseAlgorithm) -> bool:
    """Torch refuses to draw an action from a policy whose outputs have become NaN."""
    try:
        agent.predict(np.ones(agent.observation_space.shape or (), np.float32))
    except ValueError:
        return False
    return True
