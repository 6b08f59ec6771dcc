"""Reading a few records of a judged file again. A file may be too large to keep, so they are found by position."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from idsenv.data.encoder import TextInput
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.reading.sources import File
from idsenv.data.records import Records
from idsenv.detector.blocks import frames_for
from idsenv.detector.model import Detector
from idsenv.detector.typical import Value, values_of

_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class FileRecords:
    detector: Detector
    values: dict[int, dict[str, Value]]  # by position in the file, from 0
    labelled: Records | None  # a sample of the records that have a label


def read_again(detector: Detector, file: File, positions: Collection[int], rows: int) -> FileRecords:
    """`rows` is the number of records in the whole file."""
    values, samples, classes = {}, [], []
    start, rng = 0, np.random.default_rng(0)
    for frame, _, _ in frames_for(detector, file, []):
        for position in positions:
            if start <= position < start + len(frame):
                values[position] = values_of(detector.encoder, frame, position - start)
        start += len(frame)
        if detector.labels.column in frame:
            true = detector.labels.classes(frame)
            is_sampled = (rng.random(len(frame)) < _SAMPLE_SIZE / rows) & true.notna()
            samples.append(_features(detector, frame[is_sampled]))
            classes += true[is_sampled].tolist()
    if not classes:
        return FileRecords(detector, values, None)
    texts = [item.name for item in detector.encoder.inputs if isinstance(item, TextInput)]
    sample = pd.concat(samples, ignore_index=True).astype(dict.fromkeys(texts, "category"))
    true = pd.Categorical(classes)
    return FileRecords(detector, values, Records(sample, np.arange(len(sample)), true, true, files=()))


def _features(detector: Detector, frame: pd.DataFrame) -> pd.DataFrame:
    """With the same types for every block, so that the blocks can be joined."""
    columns = {}
    for item in detector.encoder.inputs:
        column = frame[item.name]
        columns[item.name] = as_words(column).astype("str") if isinstance(item, TextInput) else as_numbers(column)
    return pd.DataFrame(columns)
