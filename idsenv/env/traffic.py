"""The logic that both environments share: which records are shown, and what each verdict earns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from gymnasium import spaces

from idsenv.config import RunConfig
from idsenv.data.encoder import CLIP, Encoder
from idsenv.data.sampling import class_shares
from idsenv.data.split import Split

_DECK = 8192


def reward_table(config: RunConfig, n_classes: int, normal: int | None) -> np.ndarray:
    """The reward for each true class (row) and verdict (column)."""
    table = np.full((n_classes, n_classes), config.reward_wrong_class, dtype=np.float32)
    np.fill_diagonal(table, config.reward_caught_attack)
    if normal is not None:
        table[normal, :] = config.reward_false_alarm
        table[:, normal] = config.reward_missed_attack
        table[normal, normal] = config.reward_right_normal
    return table


def spaces_for(n_inputs: int, n_classes: int) -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(-CLIP, CLIP, (n_inputs,), np.float32), spaces.Discrete(n_classes)


@dataclass(frozen=True)
class Traffic:
    """Encoded training records and the rules of the game. Any number of environments can share one."""

    split: Split
    encoder: Encoder
    records: np.ndarray
    truth: np.ndarray
    classes: list[str]
    rewards: np.ndarray
    config: RunConfig
    rows_by_class: list[np.ndarray]

    @classmethod
    def of(cls, split: Split, config: RunConfig | None = None, encoder: Encoder | None = None) -> Self:
        config = split.checked(config) if config else RunConfig().changed(split.settings)
        train, classes = split.train, split.classes
        encoder = encoder or split.encoder(config.scaling)
        truth = train.codes(classes)
        normal = classes.index(split.labels.normal) if split.labels.normal in classes else None
        rewards = reward_table(config, len(classes), normal)
        rows_by_class = [np.flatnonzero(truth == code) for code in range(len(classes))]
        records = split.once("inputs", encoder, lambda: encoder.transform(train.frame, train.rows))
        return cls(split, encoder, records, truth, classes, rewards, config, rows_by_class)

    def deck(self, rng: np.random.Generator) -> np.ndarray:
        """The next rows to show: a whole shuffled pass, or independent draws with the chosen class balance."""
        if self.config.steps_per_episode == "pass" and self.config.class_balance == "none":
            return rng.permutation(len(self.truth))
        sizes = np.array([len(rows) for rows in self.rows_by_class])
        counts = rng.multinomial(_DECK, class_shares(sizes, self.config.class_balance))
        drawn = [rng.choice(rows, count) for rows, count in zip(self.rows_by_class, counts, strict=True)]
        return rng.permutation(np.concatenate(drawn))


class Episodes:
    """Shows `size` records at a time, rewards the verdicts on them, and counts steps."""

    def __init__(self, traffic: Traffic, size: int, steps: int, rng: np.random.Generator) -> None:
        self.traffic, self.size, self.steps, self.rng = traffic, size, steps, rng
        self._deck = np.empty(0, dtype=np.int64)
        self._steps_done = 0
        self.shown = self._deal()

    def restart(self) -> None:
        # At an episode's end the records on show are not yet judged, so they open the next one and none is skipped.
        if self._steps_done:
            self._steps_done, self.shown = 0, self._deal()

    def judge(self, verdicts: np.ndarray) -> tuple[np.ndarray, bool]:
        """The rewards for the records on show and whether the episode is over. Then shows the next records."""
        rewards = self.traffic.rewards[self.traffic.truth[self.shown], verdicts]
        self.shown = self._deal()
        self._steps_done = (self._steps_done + 1) % self.steps
        return rewards, self._steps_done == 0

    def _deal(self) -> np.ndarray:
        while len(self._deck) < self.size:
            self._deck = np.concatenate([self._deck, self.traffic.deck(self.rng)])
        dealt, self._deck = self._deck[: self.size], self._deck[self.size :]
        return dealt
