"""`train()`: the one training path, for the worker, the command line, a cluster and a notebook alike."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from threadpoolctl import ThreadpoolController

from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.export import stock_dqn_zip
from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.detector import Detector, Episode, Model, Report, Score
from idsenv.detector.evaluation import assemble, change_from, evaluate
from idsenv.detector.metrics import confusion_matrix
from idsenv.detector.network import q_values
from idsenv.env import Traffic
from idsenv.errors import UserError
from idsenv.limits import check_size

_STOP_POLL_SECONDS = 0.1
_ONE_AT_A_TIME = threading.Lock()  # Stable-Baselines3 seeds the whole process
_THREAD_POOLS = ThreadpoolController()


def train(
    config: RunConfig,
    split: Split,
    on_episode: Callable[[Episode], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    start: Detector | None = None,
) -> Model:
    """Train on the split's training records, then score the last weights once on its test records.

    With `start`, go on from that detector's weights and keep its encoder.
    """
    config = split.checked(config)
    encoder = start.encoder if start else split.encoder(config.scaling)
    check_size(config, len(split.train), len(split.features), encoder.width, len(split.classes))
    with one_run_at_a_time():
        traffic = Traffic.of(split, config, encoder)
        agent = IntrusionDQN(traffic)
        if start:
            agent.inherit(start)
        steps = config.steps(len(split.train))
        watcher = _Watcher(agent, traffic, split, steps, on_episode, should_stop)
        agent.learn(config.episodes * steps * config.batch_size, callback=watcher)
        layers = [(weights.copy(), biases.copy()) for weights, biases in agent.layers]
        detector, scores = evaluate(assemble(layers, encoder, split, config), split)
        report = Report(
            config=config,
            protocol=split.protocol,
            parameters=sum(weights.size + biases.size for weights, biases in layers),
            updates=watcher.updates,
            train_seconds=watcher.seconds,
            stopped=watcher.updates < config.episodes * steps,
            change=change_from(start, detector, split) if start else None,
            **scores,
        )
        return Model(detector, report, stock_dqn_zip(detector, config))


@contextmanager
def one_run_at_a_time() -> Iterator[None]:
    """On one thread: more only slow matrices this small, and would make the weights depend on the core count."""
    with _ONE_AT_A_TIME, _THREAD_POOLS.limit(limits=1, user_api="blas"), np.errstate(over="ignore", invalid="ignore"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # unused weights decay into denormal numbers, which are many times slower
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


class _Watcher(BaseCallback):
    """Scores the validation records after each episode, and ends training when asked to."""

    def __init__(
        self,
        agent: IntrusionDQN,
        traffic: Traffic,
        split: Split,
        steps: int,
        on_episode: Callable[[Episode], None] | None,
        should_stop: Callable[[], bool] | None,
    ) -> None:
        super().__init__()
        self._agent, self._split, self._steps = agent, split, steps
        self._on_episode, self._should_stop = on_episode, should_stop
        self._inputs = traffic.encoder.transform(split.validation.frame, split.validation.rows)
        self._truth = split.validation.codes(split.classes)
        self._rewards: list[float] = []
        self._losses: list[float] = []
        self._started = self._polled = self.seconds = 0.0
        self.updates = 0

    def _on_training_start(self) -> None:
        self._started = time.perf_counter()

    def _on_rollout_start(self) -> None:
        self._count_update()

    def _on_step(self) -> bool:
        now = time.perf_counter()
        if self._should_stop is None or now - self._polled < _STOP_POLL_SECONDS:
            return True
        self._polled = now
        return not self._should_stop()

    def _on_training_end(self) -> None:
        self._count_update()
        if self._losses:
            self._end_episode()
        self.seconds = time.perf_counter() - self._started

    def _count_update(self) -> None:
        """Stable-Baselines3 has no hook after an update, so the last one is counted before the next step."""
        if self._agent._n_updates == self.updates:
            return
        self.updates += 1
        self._rewards.append(self._agent.last_reward)
        self._losses.append(self._agent.last_loss)
        if not math.isfinite(self._agent.last_loss):
            raise self._diverged()
        if len(self._losses) == self._steps:
            self._end_episode()

    def _end_episode(self) -> None:
        classes, number = self._split.classes, math.ceil(self.updates / self._steps)
        q = q_values(self._agent.layers, self._inputs)
        if not np.isfinite(q).all():
            raise self._diverged()
        confusion = confusion_matrix(self._truth, q.argmax(axis=1), len(classes), len(classes))
        episode = Episode(
            number=number,
            updates=self.updates,
            seconds=time.perf_counter() - self._started,
            reward=sum(self._rewards) / len(self._rewards),
            loss=sum(self._losses) / len(self._losses),
            epsilon=self._agent.config.epsilon(number - 1),
            validation=Score.of(confusion, classes, self._split.labels.normal),
        )
        self._rewards, self._losses = [], []
        if self._on_episode:
            self._on_episode(episode)

    def _diverged(self) -> UserError:
        return UserError(
            f"The loss became NaN or infinite at update {self.updates:,}. "
            f"Lower the learning rate, which is {self._agent.config.learning_rate:g}."
        )
