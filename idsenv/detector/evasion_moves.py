"""The moves of the evasion search: random tries, steps down the gradient, and trying one column at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from idsenv.data.attacker import Attacker
from idsenv.data.encoder import Encoder, NumberInput
from idsenv.data.reading.cells import as_numbers
from idsenv.detector.alarm_strength import AlarmStrength
from idsenv.detector.evasion_report import RANDOM_TRIES

type StrengthOf = Callable[[np.ndarray, np.ndarray], np.ndarray]  # as `AlarmStrength` is called

_TRIES_AT_A_TIME = 20
_UNTOUCHED_SHARE, _POWERS_OF_TEN = 0.3, 4
_STEPS = np.array([1, 0.3, 0.1, 0.03])  # as shares of a column's range, on its log scale
_NEAR = 0.1
_EDGES_TRIED, _PLACES_TRIED = 3, 2


class BestTries:
    """For each record, the additions with the weakest alarm so far. A record with no alarm is tried no further."""

    def __init__(self, strength_of: StrengthOf, wanted: np.ndarray, columns: int) -> None:
        self._strength_of = strength_of
        self._wanted = wanted
        self.additions = np.zeros((len(wanted), columns))
        self.strength = np.full(len(wanted), np.inf)

    @property
    def open_rows(self) -> np.ndarray:
        return np.flatnonzero(self._wanted & (self.strength > 0))

    def offer(self, tries: np.ndarray) -> None:
        """Some tries for each of the open rows."""
        if not len(rows := self.open_rows):
            return
        strengths = self._strength_of(rows, tries)
        weakest, best = strengths.min(axis=1), strengths.argmin(axis=1)
        is_better = weakest < self.strength[rows]
        self.additions[rows[is_better]] = tries[is_better, best[is_better]]
        self.strength[rows[is_better]] = weakest[is_better]


def random_tries(records: int, limits: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A few at a time, for every record, so that they do not depend on which records a model has caught.

    The first adds all that it may. In the others a column stays as it is, or gets an addition that is drawn evenly,
    on either a plain scale or a log scale.
    """
    for start in range(0, RANDOM_TRIES, _TRIES_AT_A_TIME):
        kind, drawn = rng.random((2, records, _TRIES_AT_A_TIME, len(limits)))
        shares = np.where(kind > (1 + _UNTOUCHED_SHARE) / 2, drawn, 10 ** (-_POWERS_OF_TEN * drawn))
        shares[kind < _UNTOUCHED_SHARE] = 0
        if not start:
            shares[:, 0] = 1
        yield shares * limits


class Descent:
    """Weakens alarms step by step. A step is measured on a log scale, where 0 adds nothing and 1 adds the limit."""

    def __init__(
        self, strength: AlarmStrength, encoder: Encoder, attacker: Attacker, frame: pd.DataFrame, seed: int
    ) -> None:
        self._strength, self._rng = strength, np.random.default_rng(seed)
        self._values = np.nan_to_num(np.column_stack([as_numbers(frame[name]) for name in attacker.columns]))
        # The log scale needs a start above 0, which must be small for a column such as seconds.
        self._starts = np.abs(self._values) + np.clip(attacker.units / 100, 1e-9, 1)
        edges = {
            item.name: encoder.number_for(item, np.array(item.edges))
            for item in encoder.inputs
            if isinstance(item, NumberInput)
        }
        self._edges = [edges.get(name, np.empty(0)) for name in attacker.columns]

    def down_the_gradient(self, best: BestTries, limits: np.ndarray) -> None:
        """All columns move at once, each by the sign of its slope or in proportion to it."""
        if not len(rows := best.open_rows):
            return
        here = best.additions[rows]
        place, one_each = self._place_of(rows, here[:, None], limits), np.eye(len(limits))
        nearby = self._additions_at(rows, place + _NEAR * np.vstack([one_each, -one_each]), limits)
        up, down = np.split(self._strength.changes(rows, here, nearby), 2, axis=1)
        gains = np.where(up < down, 1, -1) * np.maximum(-np.minimum(up, down), 0)
        scaled = gains / (np.abs(gains).max(axis=1, keepdims=True) + 1e-12)
        steps = [direction[:, None] * _STEPS[:, None] for direction in (np.sign(gains), scaled)]
        best.offer(self._additions_at(rows, place + np.concatenate(steps, axis=1), limits))

    def column_by_column(self, best: BestTries, limits: np.ndarray) -> None:
        """Each column jumps to its ends, to edges of its bins, and to random places. No slope points to those."""
        for column in self._rng.permutation(len(limits)):
            if not len(rows := best.open_rows):
                return
            places = self._rng.random((len(rows), 2 + _PLACES_TRIED + _EDGES_TRIED, 1))
            places[:, :2, 0] = 0, 1
            jumps = self._additions_at(rows, places, limits)[:, :, column]
            to_edges = self._edges[column] - self._values[rows, column, None]
            is_in_reach = (to_edges > 0) & (to_edges < limits[column])
            picked = np.argsort(self._rng.random(to_edges.shape) - is_in_reach, axis=1)[:, :_EDGES_TRIED]
            np.copyto(
                jumps[:, 2 : 2 + picked.shape[1]],
                np.take_along_axis(to_edges, picked, axis=1),
                where=np.take_along_axis(is_in_reach, picked, axis=1),
            )
            tries = best.additions[rows, None].repeat(jumps.shape[1], axis=1)
            tries[:, :, column] = jumps
            best.offer(tries)

    def _place_of(self, rows: np.ndarray, additions: np.ndarray, limits: np.ndarray) -> np.ndarray:
        starts = self._starts[rows, None]
        return np.asarray(np.log1p(additions / starts) / np.maximum(np.log1p(limits / starts), 1e-300))

    def _additions_at(self, rows: np.ndarray, places: np.ndarray, limits: np.ndarray) -> np.ndarray:
        starts = self._starts[rows, None]
        additions = starts * np.expm1(places * np.log1p(limits / starts))
        return np.where(places >= 1, limits, additions.clip(0, limits))
