"""Writing verdicts, as CSV or as JSON lines."""

import io
from pathlib import Path
from typing import IO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from idsenv.csv_files import write_csv
from idsenv.data.reading.names import quoted
from idsenv.detector.flow_identity import flow_columns, iso_times
from idsenv.detector.model import Decisions, Detector, Measures

Format = Literal["csv", "jsonl"]

_EXPONENT_FROM = 1e10  # Arrow writes a larger number with an exponent
_LARGEST_EXACT = 2.0**53


class VerdictWriter:
    """A row is the file's own columns that are not features, then the model's, then those that say which flow it is."""

    def __init__(self, detector: Detector, out: IO[bytes], out_format: Format, notes: list[str]) -> None:
        self._detector, self._out, self._format, self._notes = detector, out, out_format, notes
        self._header: list[str] = []
        self._left_out: set[str] = set()

    def write(
        self,
        raw: pa.RecordBatch,
        flows: pa.Table,
        measures: Measures,
        decisions: Decisions,
        reasons: dict[str, pa.Array],
    ) -> None:
        said = self._said(measures, decisions) | reasons
        identity = {name: flows[name] for name in flows.column_names} | {"time_utc": iso_times(flows["time_utc"])}
        held_in = flow_columns(raw.column_names)
        own = {}
        for name in raw.column_names:
            if name in self._detector.encoder.features:
                continue
            if self._detector.common_columns and name in held_in.values():  # not the file's own, but made from it
                continue
            if held_in.get(name) == name:  # it has our name for it, so it is written once, in its own place
                own[name] = identity[name]
            else:
                own[f"input_{name}" if name in said or name in identity else name] = _plain(raw[name])
        columns = own | said | identity
        self._out.write(self._csv(columns, len(flows)) if self._format == "csv" else _json_lines(columns))
        self._out.flush()

    def _said(self, measures: Measures, decisions: Decisions) -> dict[str, pa.Array]:
        classes = self._detector.classes
        said = {"prediction": pa.DictionaryArray.from_arrays(decisions.verdicts, classes)}
        if measures.novelty is not None:
            said |= {"unfamiliar": pa.array(decisions.unfamiliar), "novelty": pa.array(measures.novelty)}
        return said | {f"q_{name}": pa.array(measures.q[:, index]) for index, name in enumerate(classes)}

    def _csv(self, columns: dict[str, pa.Array], rows: int) -> bytes:
        is_first = not self._header
        if is_first:
            self._header = list(columns)
        if later := [name for name in columns if name not in self._header and name not in self._left_out]:
            if not self._left_out:
                self._notes.append(
                    f"The CSV has the columns of the first records, so it lacks later ones such as {quoted(later)}. "
                    "JSON lines keep them all."
                )
            self._left_out.update(later)
        text = io.BytesIO()
        table = pa.table({name: columns[name] if name in columns else pa.nulls(rows) for name in self._header})
        write_csv(table, text, header=is_first)
        return text.getvalue()


def is_verdicts_file(path: Path) -> bool:
    """Whether `VerdictWriter` wrote it."""
    with path.open("rb") as file:
        first = file.readline(1 << 20)
    return (b'"prediction",' in first or b'"prediction":' in first) and b',"q_' in first


def _plain(cells: pa.Array) -> pa.Array:
    """A format that has only floats must not turn a port into `80.0`, or a time into `1.541241031281e+12`."""
    if not pa.types.is_floating(cells.type):
        return cells
    numbers = cells.to_numpy(zero_copy_only=False)
    is_known = np.isfinite(numbers)
    known = numbers[is_known]
    if (known == np.round(known)).all() and (np.abs(known) <= _LARGEST_EXACT).all():
        return pa.array(np.where(is_known, numbers, 0).astype(np.int64), mask=~is_known)
    if (np.abs(known) >= _EXPONENT_FROM).any():
        return pa.array([np.format_float_positional(number, trim="-") for number in numbers], mask=~is_known)
    return cells


def _json_lines(columns: dict[str, pa.Array]) -> bytes:
    for name, cells in columns.items():
        if cells.type == pa.float32():  # by way of text, or 0.1 would become 0.10000000149
            columns[name] = pc.cast(cells.cast(pa.string()), pa.float64())
    rows = pa.table(columns).to_pylist()
    return b"".join([to_json(row, inf_nan_mode="null", bytes_mode="hex") + b"\n" for row in rows])
