"""Writing CSV with no cell that a spreadsheet would run as a formula."""

import io
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^\s*(-|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)\s*$"


def write_csv(table: pa.Table, file: IO[bytes], header: bool = True) -> None:
    """UTF-8 CSV in which text that starts like a formula is led by an apostrophe."""
    names = _defused(pa.array(table.column_names, pa.string())).to_pylist()
    columns = [_defused(column.combine_chunks()) for column in table.columns]
    pyarrow.csv.write_csv(pa.table(columns, names=names), file, pyarrow.csv.WriteOptions(include_header=header))


def csv_bytes(frame: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    write_csv(pa.Table.from_pandas(frame, preserve_index=False), file)
    return file.getvalue()


def _defused(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _defused(column.dictionary).take(column.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
