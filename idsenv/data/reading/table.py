"""Files as one clean table, whose every column is either float64 or trimmed categories."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from idsenv.data.frames import Frame, holds_numbers
from idsenv.data.label_names import classes_of_files, is_label_name
from idsenv.data.labelling import Labelling, is_normal_name
from idsenv.data.labels import is_placeholder
from idsenv.data.reading.cells import Column, as_words, interpret
from idsenv.data.reading.common_columns import Converter, NamedColumns
from idsenv.data.reading.flow_tools import flow_tool_of
from idsenv.data.reading.formats import raw_blocks
from idsenv.data.reading.label_spellings import LabelSpellings
from idsenv.data.reading.layouts import layout_of
from idsenv.data.reading.names import check_same_meter, match_names, quoted
from idsenv.data.reading.raw import RawBlock, clean_names
from idsenv.data.reading.sampler import Sampler
from idsenv.data.reading.sources import Member, Source, blamed_on, unpack
from idsenv.data.reading.spool import Spool
from idsenv.data.reading.threads import ahead
from idsenv.errors import UserError
from idsenv.memory import check_fits
from idsenv.words import counted

Progress = Callable[[float, str], object]  # the share that is done, and what is happening

_AUDIT_BYTES_PER_ROW = 120  # a few columns at a time, and what it takes to find equal records


class Part(BaseModel):
    """One file of a table. The hash is of the file as given, packed or not."""

    name: str
    sha256: str
    rows: int
    sampled_from: int | None = None  # the rows of the whole file, if only a sample was kept
    read_as: str = ""  # the flow meter's settings, and any rule that gave the labels


@dataclass(frozen=True)
class LoadedTable:
    frame: Frame
    parts: list[Part]
    notes: list[str]
    partial: dict[str, str]  # each column that only some files have, with a file that lacks it
    spellings: LabelSpellings


@dataclass(frozen=True)
class Block:
    """The same rows twice: cleaned, and as the file spells them."""

    columns: dict[str, Column]
    raw: RawBlock


def read_table(
    members: Sequence[Member],
    sampler: Sampler | None = None,
    labelling: Labelling | None = None,
    scratch: Path | None = None,
    on_progress: Progress | None = None,
    converter: Callable[[Member, list[str]], Converter] | None = None,
    label_name: str | None = None,
) -> LoadedTable:
    """Read files one after another, matching their columns by name. With a sampler, only the rows that it keeps.

    `converter` gives what turns a file into common columns, from the file and the list for its notes.
    """
    file_notes: list[str] = []
    parts: list[Part] = []
    names: list[str] = []
    lacking: dict[str, str] = {}
    total_size = sum(member.size for member in members)
    done, read = 0.0, 0
    labelling = labelling or Labelling()
    found_classes: set[str] = set()
    spellings = LabelSpellings(label_name)
    files = [(member.name, member.source.folder) for member in members]
    file_classes: Sequence[str | None] = classes_of_files(files) if labelling.per_file else [None] * len(files)

    def advance(member: Member, share: float) -> None:
        nonlocal done
        done = min(1.0, done + share * member.size / total_size)
        if on_progress:
            on_progress(done, f"Reading {member.name}" + (f": {read:,} records so far" if read else ""))

    with Spool(scratch) as spool:
        for member, file_class in zip(members, file_classes, strict=True):
            spelled = label = None
            rows = kept = 0
            blocks = read_blocks(member, file_notes, partial(advance, member))
            if converter:
                blocks = in_common_columns(blocks, member, converter(member, file_notes))
            for block in blocks:
                count = block.raw.cells.num_rows
                spellings.add(block.raw)
                file_columns = block.columns | {name: word.repeat(count) for name, word in _partitions(member).items()}
                with blamed_on(member):
                    if spelled is None:
                        label = _label_column(block, names, labelling)
                    if label:
                        file_columns[label] = labelling.classes(block.columns, file_class)
                        found_classes.update(file_columns[label].categories)
                spelled = spelled or _add_columns(names, list(file_columns), member, parts, lacking)
                columns = {name: file_columns[spelling] for name, spelling in spelled.items()}
                if sampler:
                    keep = sampler.keep(columns)
                    columns = {name: values[keep] for name, values in columns.items()}
                spool.add(columns)
                rows += count
                read += count
                kept += int(keep.sum()) if sampler else count
                advance(member, block.raw.share)
                expected = round(read / max(done, 1e-9))
                if sampler:
                    expected = min(expected, sampler.size)
                check_fits("Importing about", expected, _AUDIT_BYTES_PER_ROW)
            sampled_from = rows if sampler else None
            metered = str(member.given.meter) if member.is_capture else ""
            how = "; ".join(filter(None, [metered, str(converter(member, [])) if converter else "", str(labelling)]))
            parts.append(
                Part(name=member.name, sha256=member.given.checksum, rows=kept, sampled_from=sampled_from, read_as=how)
            )
        if labelling.has_conditions and all(map(is_normal_name, found_classes)):
            raise UserError(f"No flow is an attack by this rule: {labelling}. Check the addresses and the times.")
        notes = _in_one_line(file_notes) if len(members) > 1 else file_notes
        with blamed_on(members[0]):
            frame = spool.frame(notes)
            _check_header_fits(frame)
    assert len(frame) == sum(part.rows for part in parts)
    return LoadedTable(frame, parts, notes, lacking, spellings)


def _in_one_line(file_notes: list[str]) -> list[str]:
    """A folder of files would otherwise give a note for each."""
    return [" ".join(dict.fromkeys(file_notes))] if file_notes else []


def read_blocks(member: Member, notes: list[str], on_wait: Callable[[float], object] | None = None) -> Iterator[Block]:
    """One unpacked file, a block at a time, without its empty rows and repeated headers.

    `on_wait` gets the share of the file that has been worked through without giving a row.
    """
    skipped: Counter[str] = Counter()
    rows = 0
    with blamed_on(member):
        for raw in ahead(raw_blocks(member, notes)):
            if not raw.cells.num_rows:
                if on_wait:
                    on_wait(raw.share)
                continue
            block = _without_filler(raw, skipped)
            rows += block.raw.cells.num_rows
            if block.raw.cells.num_rows:
                yield block
        if not rows:
            raise UserError("The file has no records.")
    notes.extend(f"{member.name}: skipped {counted(count, what)}." for what, count in skipped.items() if count)


def in_common_columns(blocks: Iterator[Block], member: Member, converter: Converter) -> Iterator[Block]:
    share = 0.0

    def columns_read() -> Iterator[NamedColumns]:
        nonlocal share
        for block in blocks:
            share += block.raw.share
            yield block.columns

    rows = 0
    for columns in converter.convert(columns_read(), partial(blamed_on, member)):
        cells = pa.record_batch({name: _as_cells(values) for name, values in columns.items()})
        yield Block(columns, RawBlock(cells, share))
        share, rows = 0.0, rows + cells.num_rows
    if not rows:
        with blamed_on(member):
            raise UserError("The file has no flows.")


def _as_cells(values: Column) -> pa.Array:
    cells = pa.array(values, from_pandas=True)
    return cells.cast(pa.string()) if isinstance(values, pd.Categorical) else cells


def column_names(source: Source) -> list[str]:
    return member_columns(unpack(source)[0])


def member_columns(member: Member) -> list[str]:
    """From the start of a file alone."""
    with blamed_on(member), closing(raw_blocks(member, [])) as blocks:
        first = next(blocks, None)
    return first.cells.column_names if first else []


def _label_column(first: Block, names: list[str], labelling: Labelling) -> str | None:
    """The column that is to get a file's labels. None if it is to get none, or has its own."""
    columns = [name for name in first.columns if is_label_name(name)] if labelling else []
    if any(not is_placeholder(word) for name in columns for word in as_words(first.columns[name]).categories):
        if labelling.has_conditions:
            raise UserError(f"It has labels of its own, in '{columns[0]}', so it is not labelled by attacker or time.")
        return None
    return next(filter(is_label_name, [*columns, *names]), "label") if labelling else None


def _partitions(member: Member) -> dict[str, pd.Categorical]:
    """Partitioned Parquet keeps some columns in the names of its folders, as in `label=dos/part-0.parquet`."""
    return {name: pd.Categorical([unquote(value)]) for name, value in re.findall(r"([^/=]+)=([^/]+)/", member.name)}


def _add_columns(
    names: list[str], file_names: list[str], member: Member, earlier: list[Part], lacking: dict[str, str]
) -> dict[str, str]:
    """Add a file's columns to the table's `names`, and give the file's spelling of each."""
    check_same_meter(names, file_names, member.name)
    spelled = match_names(names, file_names)
    missing = [name for name in names if name not in spelled]
    extra = [name for name in dict.fromkeys(file_names) if name not in spelled.values()]
    if len(missing) > len(spelled):
        raise UserError(
            f"{member.name} lacks {quoted(missing)}, which {earlier[0].name} has. All files need the same columns."
            + (" Files of different flow tools can be added with common columns." if flow_tool_of(file_names) else "")
        )
    repeated = match_names(extra, names)  # as CIC-IDS2017's second Fwd Header Length
    extra = [name for name in extra if name not in repeated]
    lacking |= dict.fromkeys(missing, member.name)
    if earlier:
        lacking |= dict.fromkeys(extra, earlier[0].name)
    names[:] = clean_names(names + extra)
    return spelled | {name: name for name in extra}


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
    if len(total) > 2:
        total[-1] = any(_ends_in_total(column) for column in columns.values())
    filler = {"empty row": empty, "repeat of the header": header, "row of totals": total}
    is_filler = empty | header | total
    if not is_filler.any():
        return Block(columns, raw)
    skipped.update({what: int(rows.sum()) for what, rows in filler.items()})
    return _without_filler(replace(raw, cells=cells.filter(pa.array(~is_filler))), skipped)


def _ends_in_total(column: Column) -> bool:
    is_total = str(column[-1]).lower().rstrip(":") in ("total", "totals", "grand total")
    return is_total and (column == column[-1]).sum() == 1


def _check_header_fits(frame: Frame) -> None:
    layout = layout_of(frame.columns)
    if layout is None or not layout.has_flag:
        return
    answers = list(match_names(layout.columns[-2:], frame.columns).values())
    if len(answers) != 2 or not holds_numbers(frame, answers[1]):
        return
    flag = frame[answers[1]]
    if flag.nunique() > 2:
        raise UserError(
            f"The header does not fit the rows: column '{flag.name}' should hold 0 or 1, but holds counters "
            f"({flag.nunique()} different numbers, up to {flag.max():g}). Use the file with its own header, or none."
        )
