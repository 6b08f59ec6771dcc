"""Deep Q-learning one decision at a time, recorded for the Learn page."""

import numpy as np
import pandas as pd
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from idsenv.agent.algorithms import dqn
from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.replay import Batch
from idsenv.agent.watching import one_run_at_a_time
from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.data.frames import in_memory, values_at, view
from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.env import Traffic
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.trace import ROUND, Decision, QuizQuestion, Trace

_CHAPTERS, _CHAPTER_LENGTH, _QUESTIONS = (0, 500, 4000), 12, 50
# One record a step and a replay of one, so that each update is about the very record on show.
_ONE_AT_A_TIME = {
    "batch_size": 1,
    "replay_size": 1,
    "steps_per_episode": 100,
    "epsilon_start": 0.6,
    "epsilon_decay": 0.92,
    "epsilon_min": 0.1,
    "learning_rate": 0.002,
    "learning_schedule": "constant",
    "dropout": 0,
    "output_relu": False,
    "harden": 0,  # each decision shows a real record
}


def record_trace(config: RunConfig, split: Split, trained: Detector) -> Trace:
    """Three stretches of a fresh agent's decisions, and a quiz against the trained model."""
    with one_run_at_a_time():
        settings = config.changed(_ONE_AT_A_TIME)
        env = BatchedIntrusionEnv(Traffic.of(split, settings))
        agent = dqn(env, settings, trained.layer_sizes)
        agent.set_logger(Logger(None, []))
        recorder = _Recorder(agent, env, split.train)
        agent.learn(_CHAPTERS[-1] + _CHAPTER_LENGTH, callback=recorder)
    return Trace(
        classes=split.classes,
        gamma=config.gamma,
        decisions=recorder.decisions,
        questions=_questions(split, trained),
        typical=_typical(split),
    )


class _Recorder(BaseCallback):
    def __init__(self, agent: IntrusionDQN, env: BatchedIntrusionEnv, records: Records) -> None:
        super().__init__()
        self._agent, self._env, self._records = agent, env, records
        self._row: int | None = None
        self.decisions: list[Decision] = []

    def _q(self, row: int) -> list[float]:
        return list(self._agent.passes.q_values(self._env.traffic.records[[row]])[0].tolist())

    def _on_rollout_start(self) -> None:
        self._on_training_end()
        if any(0 <= self.n_calls - start < _CHAPTER_LENGTH for start in _CHAPTERS):
            self._row = int(self._env.episodes.shown[0])

    def _on_step(self) -> bool:
        if self._row is not None:
            agent, row = self._agent, self._row
            actions, rewards, next_records = self.locals["actions"], self.locals["rewards"], self.locals["new_obs"]
            step = Batch(self._env.traffic.records[[row]], actions, rewards, next_records, np.zeros(1))
            self.decisions.append(
                Decision(
                    number=self.n_calls,
                    record=_readable(self._records, row),
                    truth=self.locals["infos"][0]["true_class"],
                    q_before=self._q(row),
                    epsilon=agent.exploration_rate,
                    draw=float(agent.last_draws[0]),
                    action=int(actions[0]),
                    reward=float(rewards[0]),
                    best_next=float(agent.passes.q_values(next_records, of_target=True).max()),
                    target=float(agent.targets(step)[0]),
                    q_after=[],
                )
            )
        return True

    def _on_training_end(self) -> None:
        """Also called before each step, when the last step's update has been made."""
        if self._row is not None:
            self.decisions[-1].q_after = self._q(self._row)
            self._row = None


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return "(missing)"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _readable(records: Records, position: int) -> dict[str, str]:
    record = in_memory(view(records.frame, records.rows[[position]])).iloc[0]
    return {name: _text(value) for name, value in record.items()}


def _questions(split: Split, trained: Detector) -> list[QuizQuestion]:
    """Validation records, with the classes taking turns so that the rare ones come up."""
    records, rng = split.validation, np.random.default_rng(0)
    order = rng.permutation(len(records))
    truth = records.codes(split.classes)
    turns = pd.Series(truth[order]).groupby(truth[order]).cumcount().to_numpy()
    taken = order[np.argsort(turns, kind="stable")[:_QUESTIONS]]
    chosen = np.concatenate([rng.permutation(taken[start : start + ROUND]) for start in range(0, len(taken), ROUND)])
    verdicts = trained.verdicts(records.frame, records.rows[chosen])
    return [
        QuizQuestion(record=_readable(records, position), truth=truth[position], models_verdict=verdict)
        for position, verdict in zip(chosen, verdicts, strict=True)
    ]


def _typical(split: Split) -> dict[str, list[str]]:
    """For each feature, each class's median or commonest value."""
    truth, typical = split.train.codes(split.classes), {}
    for name in split.features:
        groups = pd.Series(values_at(split.train.frame, name, split.train.rows)).groupby(truth)
        if groups.obj.dtype == float:
            middles = groups.median()
        else:
            middles = groups.agg(lambda column: column.mode(dropna=False).iloc[0])
        typical[name] = list(map(_text, middles))
    return typical
