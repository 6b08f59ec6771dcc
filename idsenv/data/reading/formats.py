"""Each file format as a stream of raw blocks, so that no reader needs the whole file in memory."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from idsenv.data.reading.cells import DecimalMark
from idsenv.data.reading.dialect import Dialect, find_dialect
from idsenv.data.reading.layouts import name_key
from idsenv.data.reading.sources import Source
from idsenv.errors import UserError

MAX_COLUMNS = 2000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order: nearly any bytes are valid Windows-1252
_HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 4 << 20
_BLOCK_CELLS = 1_000_000
_ZEEK_LABEL_GAP = "   "  # IoT-23 appends its labels to Zeek's last field with three spaces


@dataclass(frozen=True)
class RawBlock:
    """Some rows as the file has them, under cleaned and distinct column names."""

    cells: pa.RecordBatch
    decimal: DecimalMark = "."


def raw_blocks(source: Source, notes: list[str]) -> Generator[RawBlock, None, None]:
    head = source.head(_HEAD_BYTES)
    if not head.strip(b" \t\r\n\xef\xbb\xbf"):
        raise UserError("The file is empty.")
    try:
        if head.startswith(b"PAR1"):
            yield from _parquet(source)
        elif head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield from _text(_workbook_as_text(source, notes), notes)
        elif head.startswith(b'{"'):
            yield from _json_lines(source)
        else:
            yield from _text(source, notes)
    except (pa.ArrowException, CalamineError, UnicodeError) as error:
        raise UserError(f"It is truncated, damaged or not a table ({str(error)[:200]}).") from None


def _parquet(source: Source) -> Iterator[RawBlock]:
    with source.open() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        names = _clean_names(file.schema_arrow.names)
        source.check_size(file.metadata.num_rows * len(names))  # no cell takes less than a byte
        for batch in file.iter_batches(batch_size=_BLOCK_CELLS // len(names)):
            yield RawBlock(pa.record_batch([_plain(column) for column in batch.columns], names=names))


def _json_lines(source: Source) -> Iterator[RawBlock]:
    with source.open() as stream:
        table = pyarrow.json.read_json(stream).flatten()
    names = _clean_names(table.column_names)
    for batch in table.combine_chunks().to_batches(_BLOCK_CELLS // len(names)):
        yield RawBlock(pa.record_batch([_plain(column) for column in batch.columns], names=names))


def _plain(column: pa.Array) -> pa.Array:
    """Typed columns as they would read from text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    return (column.cast(pa.int64()) if pa.types.is_duration(column.type) else column).cast(pa.string())


def _workbook_as_text(source: Source, notes: list[str]) -> Source:
    """The largest sheet as CSV, so that titles and headers are found by the same rules."""
    with source.open() as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(workbook.sheet_names) > 1:
        notes.append(f"Read '{sheet.name}', the largest of the workbook's {len(workbook.sheet_names)} sheets.")
    if not sheet.height:
        raise UserError("The workbook is empty.")
    text = io.StringIO()
    csv.writer(text).writerows(sheet.iter_rows())
    return Source.upload(source.name, text.getvalue().encode())


def _text(source: Source, notes: list[str]) -> Iterator[RawBlock]:
    with source.open() as stream:
        encoding = _encoding(stream)
    head = source.head(_HEAD_BYTES)
    text = head.decode(encoding, errors="ignore").removeprefix("\ufeff")
    if "\0" in text.rstrip("\0"):
        raise UserError(
            "It is not a table: it holds binary data (NUL bytes). Packet captures must be turned into flows first."
        )
    lines = io.StringIO(text, newline=None).readlines()
    if len(head) == _HEAD_BYTES and len(lines) < 3:
        raise UserError(f"It is not a table of at most {MAX_COLUMNS:,} columns: its lines are too long.")
    dialect = find_dialect(lines[:-1] if len(head) == _HEAD_BYTES else lines)
    notes.extend(dialect.notes)
    appended = dialect.names[-1].split(_ZEEK_LABEL_GAP) if not dialect.quote else dialect.names[-1:]
    names = _clean_names(dialect.names[:-1] + appended)
    if dialect.first_line >= len(lines):
        return
    for batch in _batches(source, encoding, dialect):
        columns = batch.columns
        if len(appended) > 1:
            parts = pc.split_pattern(columns.pop(), _ZEEK_LABEL_GAP)
            columns += [pc.list_element(parts, position) for position in range(len(appended))]
        yield RawBlock(pa.record_batch(columns, names=names), dialect.decimal)


def _batches(source: Source, encoding: str, dialect: Dialect) -> Iterator[pa.RecordBatch]:
    ragged: list[pyarrow.csv.InvalidRow] = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.startswith(dialect.comment) or not row.text.strip(f' \t"\x1a{dialect.separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    positions = [str(position) for position in range(len(dialect.names))]
    try:
        with source.open() as stream:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=positions,
                    skip_rows=dialect.first_line,
                    encoding=encoding.replace("_", "-"),
                    block_size=_BLOCK_BYTES,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.quote or False,
                    newlines_in_values=bool(dialect.quote),
                    invalid_row_handler=judge,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
            )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        cause = "The file is truncated, or that line is not a record"
        if row.actual_columns > row.expected_columns:
            cause = "A cell may hold the separator without quotes"
        raise UserError(
            f"Row {row.number:,} has {row.actual_columns} field(s) where the others have {row.expected_columns}: "
            f"'{row.text[:60]}'. {cause}."
        ) from None


def _encoding(stream: IO[bytes]) -> str:
    # The telling bytes may come late: CIC-IDS2017 is ASCII until its first web attack.
    blocks = iter(lambda: stream.read(_HEAD_BYTES) + stream.readline(_HEAD_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    whole_characters = sample.removesuffix(b"\n") if len(sample) % 2 else sample
    matches = from_bytes(whole_characters, cp_isolation=_ENCODINGS, threshold=100)
    possible = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in matches)]
    if not possible:
        raise UserError("It is not a table: it holds binary data, or text that is not UTF-8, UTF-16 or Windows-1252.")
    return possible[0]


def _clean_names(names: list[str]) -> list[str]:
    """Trimmed and distinct, named as pandas would so that a file it re-saved still matches."""
    if not 0 < len(names) <= MAX_COLUMNS:
        raise UserError(f"It has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    cleaned: dict[str, str] = {}
    for position, raw in enumerate(names):
        name = base = re.sub(r"\s+", " ", raw.replace("\ufeff", "")).strip() or f"Unnamed: {position}"
        copies = 0
        while name_key(name) in cleaned:
            copies += 1
            name = f"{base}.{copies}"
        cleaned[name_key(name)] = name
    return list(cleaned.values())
