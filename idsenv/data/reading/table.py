"""Files as one clean table, whose every column is either float64 or trimmed categories."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals
from pydantic import BaseModel

from idsenv.data.reading.cells import as_numbers, as_words, interpret, strays
from idsenv.data.reading.formats import RawBlock, raw_blocks
from idsenv.data.reading.layouts import layout_of, name_key
from idsenv.data.reading.sources import Source, blamed_on, unpack
from idsenv.errors import UserError

T = TypeVar("T")
File = Source | Path | str


class Part(BaseModel):
    """One file of a table. The hash is of the file as given, packed or not."""

    name: str
    sha256: str
    rows: int


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    parts: list[Part]
    notes: list[str]


@dataclass(frozen=True)
class Block:
    """The same rows twice: cleaned, and as the file spells them."""

    columns: dict[str, np.ndarray | pd.Categorical]
    raw: pa.RecordBatch


def read_table(files: Sequence[File]) -> Table:
    """Read files with the same columns, in any order or case, one after another."""
    notes: list[str] = []
    parts: list[Part] = []
    pieces: dict[str, list[np.ndarray | pd.Categorical]] = {}
    for packed in map(Source.of, files):
        with blamed_on(packed):
            members, sha256 = unpack(packed), packed.sha256()
        for source in members:
            rows = 0
            for block in read_blocks(source, notes):
                pieces = pieces or {name: [] for name in block.columns}
                names = _same_columns(list(pieces), list(block.columns), source.name, parts)
                for name, own_name in names.items():
                    pieces[name].append(block.columns[own_name])
                rows += block.raw.num_rows
            parts.append(Part(name=source.name, sha256=sha256, rows=rows))
    with blamed_on(Source.of(files[0])):
        columns = {}
        for name in list(pieces):
            columns[name] = _join(name, pieces.pop(name), notes)
            pa.default_memory_pool().release_unused()  # or the pieces and the whole are both held
        frame = pd.DataFrame(columns, copy=False)
        _check_header_fits(frame)
    return Table(frame, parts, notes)


def column_names(source: Source) -> list[str]:
    """From the start of a file alone."""
    with blamed_on(source), closing(raw_blocks(unpack(source)[0], [])) as blocks:
        first = next(blocks, None)
    return first.cells.column_names if first else []


def read_blocks(source: Source, notes: list[str]) -> Iterator[Block]:
    """One unpacked file, a block at a time, without its empty rows and repeated headers."""
    skipped: Counter[str] = Counter()
    rows = 0
    with blamed_on(source):
        for raw in ahead(raw_blocks(source, notes)):
            block = _without_filler(raw, skipped)
            rows += block.raw.num_rows
            if block.raw.num_rows:
                yield block
        if not rows:
            raise UserError("The file has no records.")
    notes.extend(f"{source.name}: skipped {count:,} {what}." for what, count in skipped.items() if count)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next item in a thread while this one is used. Arrow and NumPy let both run at once."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def table_of(frame: pd.DataFrame, name: str = "data frame") -> Table:
    """A pandas table, cleaned by the same rules as a file."""
    mixed = dict.fromkeys(frame.select_dtypes("object", exclude="str").columns, "str")
    content = frame.astype(mixed).rename(columns=str).to_parquet(index=False)
    return read_table([Source(name, Source.upload(name, content).open)])


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Clean tables one under another, with the columns that all of them have."""
    shared = [name for name in frames[0] if all(name in frame for frame in frames)]
    columns = {name: _concatenated([frame[name] for frame in frames]) for name in shared}
    return pd.DataFrame(columns, index=np.concatenate([frame.index for frame in frames]), copy=False)


def match_names(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """For each wanted column that is present, its own spelling there."""
    by_key = {name_key(name): name for name in present}
    return {name: by_key[name_key(name)] for name in wanted if name_key(name) in by_key}


def quoted(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(f"'{name}'" for name in listed[:most]) + more


def _without_filler(raw: RawBlock, skipped: Counter[str]) -> Block:
    cells = raw.cells
    columns = {name: interpret(name, cells[name], raw.decimal) for name in cells.column_names}
    empty = np.ones(cells.num_rows, dtype=bool)
    own_names = np.zeros(cells.num_rows, dtype=np.int16)
    for name, column in columns.items():
        if empty.any():
            empty &= pd.isna(column)
        if isinstance(column, pd.Categorical):
            own_names += column.isin(column.categories[column.categories.str.lower() == name.lower()])
    header = own_names * 2 > len(columns)
    total = np.zeros_like(empty)
    total[-1:] = len(total) > 2 and any(_ends_in_total(column) for column in columns.values())
    filler = {"empty row(s)": empty, "repeat(s) of the header": header, "row(s) of totals": total}
    if not (is_filler := empty | header | total).any():
        return Block(columns, cells)
    skipped.update({what: int(rows.sum()) for what, rows in filler.items()})
    return _without_filler(RawBlock(cells.filter(pa.array(~is_filler)), raw.decimal), skipped)


def _ends_in_total(column: np.ndarray | pd.Categorical) -> bool:
    is_total = str(column[-1]).lower().rstrip(":") in ("total", "totals", "grand total")
    return is_total and (column == column[-1]).sum() == 1


def _same_columns(first: list[str], names: list[str], file: str, earlier: list[Part]) -> dict[str, str]:
    found = match_names(first, names)
    if missing := [name for name in first if name not in found]:
        raise UserError(
            f"{file} lacks {quoted(missing)}, which {earlier[0].name} has. All files need the same columns."
        )
    if extra := [name for name in names if name not in found.values()]:
        raise UserError(f"{earlier[0].name} lacks {quoted(extra)}, which {file} has. All files need the same columns.")
    return found


def _concatenated(pieces: Sequence[np.ndarray | pd.Categorical | pd.Series]) -> np.ndarray | pd.Categorical:
    if all(piece.dtype == float for piece in pieces):
        return np.concatenate(pieces)
    return union_categoricals([as_words(piece) for piece in pieces])


def _join(name: str, pieces: list[np.ndarray | pd.Categorical], notes: list[str]) -> np.ndarray | pd.Categorical:
    words = _concatenated(pieces)
    if isinstance(words, np.ndarray):
        return words
    stray_words = strays(name, words)
    if stray_words is None:
        return words
    notes.append(
        f"Column '{name}' is numbers, but {stray_words.sum():,} cell(s) are not ({quoted(stray_words.index, 3)}). "
        "They count as gaps, and their rows are kept."
    )
    return as_numbers(words)


def _check_header_fits(frame: pd.DataFrame) -> None:
    layout = layout_of(frame.columns)
    answers = list(match_names(layout.columns[-2:], frame.columns).values()) if layout and layout.has_flag else []
    if len(answers) == 2 and (flag := frame[answers[1]]).dtype == float and flag.nunique() > 2:
        raise UserError(
            f"The header does not fit the rows: column '{flag.name}' should hold 0 or 1, but holds counters "
            f"({flag.nunique()} different numbers, up to {flag.max():g}). Use the file with its own header, or none."
        )
