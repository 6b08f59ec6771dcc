"""A file as blocks of records that a detector can judge."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from idsenv.data.dataset import check_kinds, spellings_for
from idsenv.data.reading.cells import refuse_destroyed_numbers
from idsenv.data.reading.layouts import layout_of
from idsenv.data.reading.sources import Source, blamed_on, unpack
from idsenv.data.reading.table import File, quoted, read_blocks
from idsenv.detector.model import Detector
from idsenv.errors import UserError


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
