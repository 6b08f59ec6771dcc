"""What every format's reader gives: blocks of cells as the file has them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from idsenv.data.reading.cells import DecimalMark
from idsenv.data.reading.names import name_key
from idsenv.errors import UserError

MAX_COLUMNS = 2000
BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class RawBlock:
    """Some rows, under cleaned and distinct column names."""

    cells: pa.RecordBatch
    share: float  # about how much of its file it is
    decimal: DecimalMark = "."


RawBlocks = Iterator[RawBlock]


def clean_names(names: list[str]) -> list[str]:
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


def as_list_text(cells: pa.Array) -> pa.Array:
    """Lists with commas between their items, changed so that `80,443` is not taken for a number."""
    return pc.replace_substring_regex(cells, r",(\d)", r";\1")
