"""Tables in memory or on disk. A large one is read a column at a time, and only for the rows that are wanted."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from idsenv.data.reading.cells import Column, as_numbers, as_words
from idsenv.data.reading.threads import ahead

SMALL_CELLS = 16_000_000  # 128 MB of numbers. A table of this size is simply kept in memory

type Rows = np.ndarray | None  # None is every row


@dataclass(frozen=True)
class LazyFrame:
    """The few things that we ask of a pandas table, for one that stays on disk."""

    is_number: Mapping[str, bool]  # for each column; the others hold words
    length: int
    read: Callable[[str, Rows], Column]

    @property
    def columns(self) -> list[str]:
        return list(self.is_number)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[str]:
        return iter(self.is_number)

    def __getitem__(self, name: str) -> pd.Series:
        return pd.Series(self.read(name, None), name=name, copy=False)

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        return ahead((name, self[name]) for name in self)


type Frame = pd.DataFrame | LazyFrame


def holds_numbers(frame: Frame, name: str) -> bool:
    return frame.is_number[name] if isinstance(frame, LazyFrame) else bool(frame[name].dtype == float)


def values_at(frame: Frame, name: str, rows: Rows = None) -> Column:
    if isinstance(frame, LazyFrame):
        return frame.read(name, rows)
    column = frame[name]
    values = column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy()
    return values if rows is None else values[rows]


def columns_at(frame: Frame, names: Iterable[str], rows: Rows = None) -> Iterator[Column]:
    """One column after another. From disk, the next is read while this one is used."""
    columns = (values_at(frame, name, rows) for name in names)
    return ahead(columns) if isinstance(frame, LazyFrame) else columns


def view(frame: Frame, rows: Rows = None, names: Mapping[str, str] | Sequence[str] | None = None) -> LazyFrame:
    """Some rows and columns, without reading them. `names` may give each new name with its present one."""
    if names is None:
        names = list(frame)
    present = names if isinstance(names, Mapping) else {name: name for name in names}

    def read(name: str, wanted: Rows) -> Column:
        if rows is None:
            return values_at(frame, present[name], wanted)
        values = values_at(frame, present[name], rows if wanted is None else rows[wanted])
        return values.remove_unused_categories() if isinstance(values, pd.Categorical) else values

    is_number = {name: holds_numbers(frame, old) for name, old in present.items()}
    return LazyFrame(is_number, len(frame if rows is None else rows), read)


def in_memory(frame: Frame) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    return pd.DataFrame({name: frame.read(name, None) for name in frame}, pd.RangeIndex(len(frame)), copy=False)


def in_memory_if_small(frame: Frame) -> Frame:
    return in_memory(frame) if len(frame) * len(frame.columns) <= SMALL_CELLS else frame


def stacked(frames: Sequence[Frame], as_number: Sequence[str] = ()) -> LazyFrame:
    """Tables one under another. A column that one of them lacks is missing in its rows.

    A column is words if any table has words in it, unless it is named in `as_number`.
    """
    starts = np.cumsum([0, *map(len, frames)])
    is_number = {name: True for frame in frames for name in frame}
    for frame in frames:
        is_number |= {name: False for name in frame if name not in as_number and not holds_numbers(frame, name)}

    def piece(frame: Frame, name: str, rows: Rows) -> Column:
        if name in frame:
            values = values_at(frame, name, rows)
        else:
            values = np.full(len(frame if rows is None else rows), np.nan)
        return as_numbers(values) if is_number[name] else as_words(values)

    def read(name: str, rows: Rows) -> Column:
        if len(frames) == 1:
            return piece(frames[0], name, rows)
        if rows is None:
            return joined([piece(frame, name, None) for frame in frames])
        owners = np.searchsorted(starts, rows, side="right") - 1
        pieces = [piece(frame, name, rows[owners == index] - starts[index]) for index, frame in enumerate(frames)]
        places = np.empty(len(rows), dtype=np.int64)
        places[np.argsort(owners, kind="stable")] = np.arange(len(rows))
        return joined(pieces)[places]

    return LazyFrame(is_number, int(starts[-1]), read)


def joined(pieces: Sequence[Column]) -> Column:
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    return union_categoricals([as_words(piece) for piece in pieces])
