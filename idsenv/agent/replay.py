"""Replay memory that holds row numbers, not rows."""

from typing import NamedTuple

import numpy as np


class Transitions(NamedTuple):
    rows: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_rows: np.ndarray


class RowReplay:
    """The latest `capacity` transitions. There is no `done`: episodes are only ever truncated."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._added = capacity, 0
        self._columns = Transitions(*(np.zeros(capacity, kind) for kind in (np.int32, np.int16, np.float32, np.int32)))

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, batch: Transitions) -> None:
        start, size = self._added % self._capacity, len(batch.rows)
        fits = start + size <= self._capacity
        places = slice(start, start + size) if fits else np.arange(start, start + size) % self._capacity
        for column, values in zip(self._columns, batch, strict=True):
            column[places] = values
        self._added += size

    def sample(self, size: int, rng: np.random.Generator) -> Transitions:
        places = rng.integers(len(self), size=size)
        return Transitions(*(column.take(places) for column in self._columns))
