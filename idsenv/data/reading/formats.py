"""Which format a file has, by its content. Each is read as a stream of blocks."""

import re
from collections.abc import Generator

import pyarrow as pa

from idsenv.data.reading.can import can_blocks, can_line_pattern
from idsenv.data.reading.captures import capture_blocks
from idsenv.data.reading.columnar import feather_blocks, parquet_blocks
from idsenv.data.reading.json_records import json_blocks
from idsenv.data.reading.packets import is_capture
from idsenv.data.reading.raw import RawBlock, RawBlocks
from idsenv.data.reading.sources import Member
from idsenv.data.reading.text import HEAD_BYTES, encoding_of, text_blocks
from idsenv.data.reading.workbook import workbook_as_text
from idsenv.errors import UserError

# Valid files of kinds that are not read, by their first bytes.
_NOT_READ = {
    rb"SQLite format 3\0": "an SQLite database. Export its table as CSV",
    rb"\x89HDF": "an HDF5 file. Save its table as CSV or Parquet",
    rb"\x93NUMPY": "a NumPy array. Save it as CSV, with column names",
    rb"\x80[\x04\x05]\x95": "a Python pickle, which could run code. Save its table as CSV or Parquet",
    rb"FEA1": "a Feather file of the old version 1. Save it again as Feather or Parquet",
    rb"%PDF": "a PDF document, not a table",
}


def raw_blocks(member: Member, notes: list[str]) -> Generator[RawBlock]:
    head = member.source.head(HEAD_BYTES)
    if not head.strip(b" \t\r\n\xef\xbb\xbf"):
        raise UserError("The file is empty.")
    for magic, what in _NOT_READ.items():
        if re.match(magic, head, re.DOTALL):
            raise UserError(f"It is {what}.")
    try:
        if is_capture(head):
            yield from capture_blocks(member, notes)
        elif head.startswith(b"PAR1"):
            yield from parquet_blocks(member, notes)
        elif head.startswith(b"ARROW1"):
            yield from feather_blocks(member, notes)
        elif head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield from text_blocks(workbook_as_text(member, notes), "utf_8", notes)
        else:
            yield from _blocks_of_text(member, head, notes)
    except MemoryError:
        raise
    except UnicodeError:
        raise UserError("Its text mixes encodings. Save it as UTF-8.") from None
    except pa.ArrowNotImplementedError as error:
        raise UserError(f"It uses a feature that is not read here ({str(error)[:200]}). Save it as CSV.") from None
    except pa.ArrowException as error:
        raise UserError(f"It is truncated, damaged or not a table ({str(error)[:200]}).") from None


def _blocks_of_text(member: Member, head: bytes, notes: list[str]) -> RawBlocks:
    encoding = encoding_of(member.source)
    if not encoding.startswith("utf"):
        notes.append(
            f"{member.name} is not Unicode, and was read as {encoding}. If its words look wrong, save it as UTF-8."
        )
    text = head.decode(encoding, errors="ignore").removeprefix("\ufeff")
    if re.match(r'\s*(\[\s*)?\{\s*["}]', text):
        return json_blocks(member, encoding, notes)
    if pattern := can_line_pattern(text):
        return can_blocks(member, encoding, pattern, notes)
    return text_blocks(member, encoding, notes)
