"""A file as blocks of records that a detector can judge."""

from collections import Counter
from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from idsenv.data.dataset import check_has_features, check_kinds, conformed_names
from idsenv.data.reading.cells import refuse_destroyed_numbers
from idsenv.data.reading.meter import COLUMNS, Meter
from idsenv.data.reading.names import check_same_meter
from idsenv.data.reading.sources import File, Source, blamed_on, unpack
from idsenv.data.reading.table import read_blocks
from idsenv.detector.any_tool import converted_for
from idsenv.detector.model import Detector
from idsenv.words import counted


class ModelBlock(NamedTuple):
    frame: pd.DataFrame
    raw: pa.RecordBatch
    member: str  # the name of its file, which may be one of several in an archive


def frames_for(detector: Detector, file: File, notes: list[str]) -> Generator[ModelBlock]:
    """A file's blocks, cleaned and raw, under the model's own column names."""
    features = detector.encoder.features
    strays: Counter[str] = Counter()
    for member in unpack(replace(Source.of(file), meter=detector.meter or Meter())):
        names: dict[str, str] = {}
        if member.is_capture and not detector.common_columns:
            with blamed_on(member):
                check_has_features(COLUMNS, features, "It")  # before the slow part
            if detector.meter is None:
                notes.append(
                    f"The model learned from a table. Its verdicts hold only if that had {Meter()}, in IP bytes."
                )
        for block in converted_for(detector, read_blocks(member, notes), member, notes):
            with blamed_on(member):
                if not names:
                    check_same_meter(features, block.columns, "It")
                    check_has_features(block.columns, features, "It")
                    names = conformed_names(pd.DataFrame(block.columns, copy=False), list(features), detector.labels)
                frame = pd.DataFrame({name: block.columns[spelling] for name, spelling in names.items()}, copy=False)
                for name, kind in features.items():
                    if kind == "number" and frame[name].dtype != float:
                        refuse_destroyed_numbers(name, frame[name].cat.categories[:1000])
                strays.update(check_kinds(frame, features, "It"))
            raw = pa.record_batch([block.raw.cells[spelling] for spelling in names.values()], names=list(names))
            yield ModelBlock(frame, raw, member.name)
    notes.extend(
        f"'{name}' has words in {counted(count, 'cell')}, read as missing values."
        for name, count in strays.items()
        if count
    )
