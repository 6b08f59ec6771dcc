"""A grid over two features, with the others held at one record's values. Any detector or neuron can be run on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from idsenv.data.encoder import HUGE, Encoder, NumberInput, TextInput
from idsenv.data.frames import Frame, in_memory, values_at, view
from idsenv.data.reading.cells import Column, as_numbers, as_words
from idsenv.detector.typical import Value, frame_of

LENGTH = 100.0  # of an axis
_CELLS, _MOST_CATEGORIES = 36, 12
_APART = 10.0  # from the numbers to a missing or infinite value, which has no place among them
_MOST_RECORDS, _ENOUGH_RECORDS = 3000, 100


@dataclass(frozen=True)
class TextAxis:
    item: TextInput
    values: list[Value]  # one for each cell

    @property
    def name(self) -> str:
        return self.item.name

    @property
    def places(self) -> np.ndarray:
        return np.linspace(0, LENGTH, len(self.values))

    def column(self, values: Sequence[Value]) -> Column:
        return _words(values)

    def places_of(self, column: Column) -> np.ndarray:
        """NaN for a category that has no cell. The network sees all unknown ones as the same."""
        cells = self.item.positions(self.column(self.values)).tolist()
        place_of = dict(zip(cells, self.places.tolist(), strict=True))
        return np.array([place_of.get(position, np.nan) for position in self.item.positions(as_words(column))])

    def ticks(self) -> list[Value]:
        return self.values


@dataclass(frozen=True)
class NumberAxis:
    name: str
    numbers: np.ndarray  # the cells on the scale, rising
    is_log: bool
    is_whole: bool
    apart: tuple[Value, ...] = ()  # the record's value, if it is missing or infinite

    @property
    def values(self) -> list[Value]:
        return [*self.numbers.tolist(), *self.apart]

    @property
    def places(self) -> np.ndarray:
        return self.places_of(self.column(self.values))

    def column(self, values: Sequence[Value]) -> Column:
        return np.array(values, dtype=float)

    def places_of(self, column: Column) -> np.ndarray:
        """NaN for a number that is off the axis."""
        numbers = as_numbers(column)
        ends = _scaled(self.numbers[[0, -1]], self.is_log)
        places = np.interp(_scaled(numbers, self.is_log), ends, [0, LENGTH], left=np.nan, right=np.nan)
        for steps, value in enumerate(self.apart, 1):
            places[np.isnan(numbers) if value is None else numbers == value] = LENGTH + steps * _APART
        return np.asarray(places)

    def ticks(self) -> list[Value]:
        """Round numbers, far enough from each other to be read."""
        low, high = self.numbers[[0, -1]].tolist()
        if self.is_log and high - low > 20:
            powers = np.outer(10.0 ** np.arange(101), [1, 2, 5] if high - low < 200 else [1]).ravel()
            round_numbers = np.concatenate([-powers[::-1], [0], powers])
        else:
            power = 10 ** np.floor(np.log10((high - low) / 5))
            step = next(power * size for size in (1, 2, 5, 10) if 5 * power * size >= high - low)
            step = max(step, 1) if self.is_whole else step
            round_numbers = np.array([_rounded(step * (np.ceil(low / step) + at), 12) for at in range(6)])
        ticks, last = [], -np.inf
        for number, place in zip(round_numbers.tolist(), self.places_of(round_numbers), strict=True):
            if place - last >= LENGTH / 8:
                ticks.append(number)
                last = place
        return [*(ticks if len(ticks) > 1 else [low, high]), *self.apart]


type Axis = TextAxis | NumberAxis


@dataclass(frozen=True)
class FeatureGrid:
    """The record's own values always have a cell, so the verdict in that cell is exactly the record's."""

    encoder: Encoder
    record: dict[str, Value]
    axes: tuple[Axis, ...]  # across, then up. A model of one feature has only the first

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, then columns. What is worked out from `frame` can be reshaped to this."""
        across, *up = self.axes
        return len(up[0].values) if up else 1, len(across.values)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A made-up record for each cell, row by row."""
        rows, columns = np.indices(self.shape).reshape(2, -1)
        frame = frame_of(self.encoder, self.record).take(np.zeros_like(rows)).reset_index(drop=True)
        for axis, cells in zip(self.axes, (columns, rows), strict=False):
            frame[axis.name] = axis.column(axis.values)[cells]
        return frame

    def values_near(self, across: float, up: float) -> dict[str, Value]:
        """Of the cell that is nearest to a place on the axes."""
        places = zip(self.axes, (across, up), strict=False)
        return {axis.name: axis.values[np.abs(axis.places - place).argmin()] for axis, place in places}


@dataclass(frozen=True)
class RealRecords:
    """A sample of real records, which shape the axes and are drawn as dots."""

    encoder: Encoder
    frame: pd.DataFrame
    classes: list[str] | None  # their true classes, if those are known

    @classmethod
    def sample(
        cls, encoder: Encoder, frame: Frame, rows: np.ndarray | None = None, classes: pd.Categorical | None = None
    ) -> RealRecords:
        """`classes` has one for each of the `rows`."""
        rows = np.arange(len(frame)) if rows is None else rows
        kept = np.sort(np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_RECORDS), replace=False))
        table = in_memory(view(frame, rows[kept], list(encoder.features)))
        return cls(encoder, table, None if classes is None else list(classes[kept]))

    @cached_property
    def _inputs(self) -> np.ndarray:
        return self.encoder.plain(self.frame)

    def nearest(self, grid: FeatureGrid, count: int) -> np.ndarray:
        """The rows that are most like the grid's record in the features that are held."""
        differences = self._inputs - self.encoder.plain(frame_of(self.encoder, grid.record))
        for axis in grid.axes:
            differences[:, self.encoder.spans[axis.name]] = 0
        return np.argsort(np.square(differences).sum(axis=1), kind="stable")[:count]


def grid_over(
    encoder: Encoder,
    record: dict[str, Value],
    features: Sequence[str],
    real: RealRecords | None = None,
    before: dict[str, Value] | None = None,
) -> FeatureGrid:
    """Over one or two features. A number's axis covers its range in training, and reaches the record's value.

    If the record has been changed, its values from `before` keep their cells too.
    """
    items = {item.name: item for item in encoder.inputs}
    axes: list[Axis] = []
    for name in features:
        item, seen = items[name], values_at(real.frame, name) if real else np.array([])
        own = list(dict.fromkeys([(before or record)[name], record[name]]))
        if isinstance(item, TextInput):
            axes.append(_text_axis(item, own, seen))
        else:
            axes.append(_number_axis(item, own, as_numbers(seen), encoder.scaling == "log-standard"))
    return FeatureGrid(encoder, record, tuple(axes))


def _text_axis(item: TextInput, own: list[Value], seen: Column) -> TextAxis:
    """The commonest categories, and the record's."""
    positions = item.positions(as_words(seen)) if len(seen) else np.array([], dtype=int)
    counts = np.bincount(positions[positions >= 0], minlength=item.width)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES].tolist()
    words: dict[int, Value] = {position: item.categories[position] for position in commonest}
    words |= dict(zip(item.positions(_words(own)).tolist(), own, strict=True))  # in the record's own spelling
    return TextAxis(item, [words[position] for position in sorted(words)])


def _number_axis(item: NumberInput, own: list[Value], seen: np.ndarray, is_log: bool) -> NumberAxis:
    on_scale = [value for value in own if isinstance(value, int | float) and abs(value) <= HUGE]
    low, high = min([item.low, *on_scale]), max([item.high, *on_scale])
    if low == high:  # a constant column
        high = low + max(1, abs(low))
    evenly = np.linspace(*_scaled(np.array([low, high]), is_log), _CELLS)
    numbers = (np.copysign(np.expm1(np.abs(evenly)), evenly) if is_log else evenly)[1:-1]
    # Three digits are easy to read. A narrow range far from 0 needs more.
    digits = 3 + int(np.log10(max(abs(low), abs(high)) / (high - low)).clip(0).round())
    numbers = np.array([_rounded(number, digits) for number in numbers])
    is_whole = _is_whole(item, seen)
    numbers = (numbers.round() if is_whole else numbers).clip(low, high)
    cells = np.unique([low, *numbers, high, *on_scale]) + 0.0  # adding 0 turns -0 into 0
    return NumberAxis(item.name, cells, is_log, is_whole, tuple(value for value in own if value not in on_scale))


def _is_whole(item: NumberInput, seen: np.ndarray) -> bool:
    """A share from 0 to 1 has whole ends too, so a short range counts only when many records agree."""
    known = np.append(seen[np.isfinite(seen)], [item.low, item.high, item.fill])
    return bool((known % 1 == 0).all()) and (len(known) > _ENOUGH_RECORDS or item.high - item.low > _CELLS)


def _scaled(numbers: np.ndarray, is_log: bool) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(numbers)), numbers) if is_log else numbers


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _words(values: Sequence[Value]) -> pd.Categorical:
    return pd.Categorical(pd.array(list(values), dtype="str"))
