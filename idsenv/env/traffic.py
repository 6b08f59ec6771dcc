"""The logic that both environments share: which records are shown, and what each verdict earns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from gymnasium import spaces

from idsenv.config import RunConfig
from idsenv.data.encoder import CLIP, Encoder
from idsenv.data.inputs import Inputs
from idsenv.data.sampling import class_shares, class_weights
from idsenv.data.split import Split
from idsenv.data.training_set import training_set
from idsenv.env.adversary import Adversary
from idsenv.env.rewards import OwnReward, RewardFunction, for_batches, source_table
from idsenv.methods import REWARDS, TABLE

_DRAWN_AT_ONCE = 8192


def reward_table(config: RunConfig, n_classes: int, normal: int | None) -> np.ndarray:
    """The reward for each true class (row) and verdict (column)."""
    table = np.full((n_classes, n_classes), config.reward_wrong_class, dtype=np.float32)
    np.fill_diagonal(table, config.reward_caught_attack)
    if normal is not None:
        table[normal, :] = config.reward_false_alarm
        table[:, normal] = config.reward_missed_attack
        table[normal, normal] = config.reward_right_normal
    return table


def _registered_reward(config: RunConfig) -> RewardFunction | None:
    name = config.in_effect().reward
    return None if name == TABLE else REWARDS[name].load_builder()


def spaces_for(n_inputs: int, n_classes: int) -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(-CLIP, CLIP, (n_inputs,), np.float32), spaces.Discrete(n_classes)


@dataclass(frozen=True, repr=False)
class Traffic:
    """Encoded training records and the rules of the game. Any number of environments can share one."""

    split: Split
    encoder: Encoder
    records: Inputs
    truth: np.ndarray
    classes: list[str]
    rewards: np.ndarray  # for each true class and verdict. With a reward function, these are its means
    config: RunConfig
    rows_by_class: list[np.ndarray]
    originals: np.ndarray  # the training record that each of hardening's copies is of
    own_reward: OwnReward | None = None

    @classmethod
    def of(
        cls,
        split: Split,
        config: RunConfig | None = None,
        encoder: Encoder | None = None,
        reward: RewardFunction | None = None,
    ) -> Self:
        """Encode a split's training records.

        Args:
            split: from `make_split`.
            config: gives the scaling, the rewards, the class balance and the episode's length. Default: the split's.
            encoder: one to use in the place of a newly fitted one.
            reward: replaces the configuration's five rewards. It is a function as `train` takes one.
        """
        config = split.checked(config) if config else split.config
        classes = split.classes
        encoder = encoder or split.encoder(config)
        made = training_set(split, config, encoder)
        truth = made.truth
        normal = classes.index(split.labels.normal) if split.labels.normal in classes else None
        rewards = reward_table(config, len(classes), normal)
        rows_by_class = [np.flatnonzero(truth == code) for code in range(len(classes))]
        function = for_batches(reward) if reward else _registered_reward(config)
        own_reward = None
        if function:
            table = split.once("source columns", None, lambda: source_table(split.train.frame, split.train.rows))
            if made.copies is not None:
                table = pd.concat([table, source_table(made.copies)], ignore_index=True)
            own_reward = OwnReward(function, table, made.source_rows(len(split.train)), classes)
            rewards = own_reward.means(rows_by_class)
        rewards *= class_weights(config, classes)[:, None]
        return cls(
            split,
            encoder,
            made.inputs,
            truth,
            classes,
            rewards,
            config,
            rows_by_class,
            made.originals,
            own_reward,
        )

    def __repr__(self) -> str:
        return f"<Traffic: {len(self.records):,} records of {self.encoder.width} inputs, {len(self.classes)} classes>"

    def rewards_for(self, rows: np.ndarray, truth: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
        if self.own_reward is None:
            return np.asarray(self.rewards[truth, verdicts])
        return np.asarray(self.own_reward(rows, truth, verdicts) * self.class_weights[truth])

    @cached_property
    def class_weights(self) -> np.ndarray:
        return class_weights(self.config, self.classes)

    def mean_reward(self, confusion: np.ndarray) -> float:
        """What verdicts with this confusion matrix earn per record, when the classes come as often as in training."""
        sizes = np.array([len(rows) for rows in self.rows_by_class]) * confusion.any(axis=1)
        by_class = (confusion * self.rewards).sum(axis=1) / np.maximum(confusion.sum(axis=1), 1)
        return float(class_shares(sizes, self.config.class_balance) @ by_class)

    def draw_rows(self, rng: np.random.Generator) -> np.ndarray:
        """The next rows to show: a whole shuffled pass, or independent draws with the chosen class balance."""
        if self.config.steps_per_episode == "pass" and self.config.class_balance == "none":
            return rng.permutation(len(self.truth))
        sizes = np.array([len(rows) for rows in self.rows_by_class])
        counts = rng.multinomial(_DRAWN_AT_ONCE, class_shares(sizes, self.config.class_balance))
        drawn = [rng.choice(rows, count) for rows, count in zip(self.rows_by_class, counts, strict=True)]
        return rng.permutation(np.concatenate(drawn))


class Episodes:
    """Shows `size` records at a time, rewards the verdicts on them, and counts steps."""

    def __init__(self, traffic: Traffic, size: int, steps: int, rng: np.random.Generator) -> None:
        self.traffic, self.size, self.steps, self.rng = traffic, size, steps, rng
        self.adversary = None
        if traffic.config.class_balance == "adversarial":
            names = traffic.split.train.names.codes
            self.adversary = Adversary(np.append(names, names[traffic.originals]), rng)
        self._upcoming = np.empty(0, dtype=np.int64)
        self._steps_done = 0
        self.shown = self._next_rows()

    def restart(self) -> None:
        # At an episode's end the records on show have had no verdict, so they open the next one and none is skipped.
        if self._steps_done:
            self._steps_done, self.shown = 0, self._next_rows()

    def step(self, verdicts: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """The true classes of the records on show, their rewards, and whether the episode is over. Then it moves on."""
        truth = self.traffic.truth.take(self.shown)
        rewards = self.traffic.rewards_for(self.shown, truth, verdicts)
        if self.adversary:
            self.adversary.learn(self.shown, -rewards)
        self.shown = self._next_rows()
        self._steps_done = (self._steps_done + 1) % self.steps
        return truth, rewards, self._steps_done == 0

    def _next_rows(self) -> np.ndarray:
        while len(self._upcoming) < self.size:
            self._upcoming = np.concatenate([self._upcoming, self.traffic.draw_rows(self.rng)])
        rows, self._upcoming = self._upcoming[: self.size], self._upcoming[self.size :]
        return self.adversary.choose(rows) if self.adversary else rows
