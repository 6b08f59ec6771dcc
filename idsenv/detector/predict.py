"""Verdicts for a file of any size, a block at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from idsenv.data.cells import refuse_destroyed_numbers
from idsenv.data.dataset import check_kinds, spellings_for
from idsenv.data.layouts import layout_of
from idsenv.data.sources import Source, blamed_on, unpack
from idsenv.data.table import File, quoted, read_blocks
from idsenv.detector.metrics import Score, Tally
from idsenv.detector.model import Detector
from idsenv.errors import UserError
from idsenv.files import write_csv


class Prediction(BaseModel):
    rows: int
    counts: dict[str, int]
    test: Score | None  # if the file has labels
    notes: list[str]


def predict_file(
    detector: Detector, file: File, out: IO[bytes], on_rows: Callable[[int], None] | None = None
) -> Prediction:
    """Write one CSV row for each record, in order: the columns the model does not use, then what it says."""
    notes: list[str] = []
    counts = np.zeros(len(detector.classes), dtype=np.int64)
    tally = Tally(detector.classes, detector.labels.normal)
    kept: list[str] | None = None
    for frame, raw in frames_for(detector, file, notes):
        q = detector.q_values(frame)
        verdicts = q.argmax(axis=1)
        said = {"prediction": pa.DictionaryArray.from_arrays(verdicts, detector.classes)}
        said |= {f"q_{name}": q[:, index] for index, name in enumerate(detector.classes)}
        is_first = kept is None
        kept = [name for name in frame if name not in detector.encoder.features] if kept is None else kept
        own = {
            f"input_{name}" if name in said else name: raw[name] if name in frame else pa.nulls(len(frame))
            for name in kept
        }
        write_csv(pa.table(own | said), out, header=is_first)
        counts += np.bincount(verdicts, minlength=len(counts))
        if detector.labels.column in frame:
            tally.add(detector.labels.classes(frame), verdicts)
        if on_rows:
            on_rows(int(counts.sum()))
    rows = int(counts.sum())
    score = tally.score() if tally.total else None
    if score and tally.total < rows:
        notes.append(f"{rows - tally.total:,} record(s) have no label, or one that was left out, and are not scored.")
    if score and (unknown := score.classes[len(detector.classes) :]):
        notes.append(f"The model has no class for {quoted(unknown)}, so it cannot name those records rightly.")
    return Prediction(
        rows=rows, counts=dict(zip(detector.classes, counts.tolist(), strict=True)), test=score, notes=notes
    )


def frames_for(detector: Detector, file: File, notes: list[str]) -> Iterator[tuple[pd.DataFrame, pa.RecordBatch]]:
    """A file's blocks, cleaned and raw, under the model's own column names."""
    packed, features = Source.of(file), detector.encoder.features
    with blamed_on(packed):
        sources = unpack(packed)
    strays: Counter[str] = Counter()
    for source in sources:
        names = None
        for block in read_blocks(source, notes):
            frame = pd.DataFrame(block.columns, copy=False)
            names = names or spellings_for(frame, list(features), detector.labels)
            frame.columns = names
            with blamed_on(source):
                _check_columns(frame, detector)
                for name in (
                    name for name, kind in features.items() if kind == "number" and frame[name].dtype != float
                ):
                    refuse_destroyed_numbers(name, frame[name].cat.categories[:1000])
                strays.update(check_kinds(frame, features, "It"))
            yield frame, block.raw.rename_columns(names)
    notes.extend(f"{count:,} cell(s) of '{name}' are not numbers, and count as gaps." for name, count in strays.items())


def _check_columns(frame: pd.DataFrame, detector: Detector) -> None:
    features = detector.encoder.features
    if missing := [name for name in features if name not in frame]:
        layout = layout_of(features)
        needs = f"the {layout.name} layout" if layout else f"these {len(features)} columns"
        raise UserError(f"It lacks {quoted(missing)}. The model needs {needs}: {quoted(features, 100)}.")
