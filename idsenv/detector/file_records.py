"""Reading a few records of a judged file again. A file may be too large to keep, so they are found by position."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from idsenv.data.encoder import TextInput
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.reading.sources import File
from idsenv.data.records import Records
from idsenv.detector.blocks import frames_for
from idsenv.detector.model import Detector
from idsenv.detector.neurons import Neurons, neurons_of, neurons_on
from idsenv.detector.typical import Value, values_of

_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class FileRecords:
    detector: Detector
    values: dict[int, dict[str, Value]]  # by position in the file, from 0
    sample: pd.DataFrame  # of the whole file
    classes: pd.Categorical  # of the sample. A record with no label has none

    @cached_property
    def labelled(self) -> Records | None:
        """Those of the sample that have a label."""
        records = Records(self.sample, np.arange(len(self.sample)), self.classes, self.classes, files=())
        return records.where(self.classes.notna()) or None

    @cached_property
    def neurons(self) -> Neurons:
        """Where the file has no labels, the records are grouped by their verdicts."""
        if self.labelled:
            return neurons_of(self.detector, self.labelled)
        verdicts = np.array(self.detector.classes)[self.detector.verdicts(self.sample)]
        return neurons_on(self.detector, self.sample, np.arange(len(self.sample)), verdicts)


def read_again(detector: Detector, file: File, positions: Collection[int], rows: int) -> FileRecords:
    """`rows` is the number of records in the whole file."""
    values, samples = {}, []
    classes: list[str | None] = []
    start, rng = 0, np.random.default_rng(0)
    for frame, _, _ in frames_for(detector, file, []):
        for position in positions:
            if start <= position < start + len(frame):
                values[position] = values_of(detector.encoder, frame, position - start)
        start += len(frame)
        is_sampled = rng.random(len(frame)) < _SAMPLE_SIZE / rows
        samples.append(_features(detector, frame[is_sampled]))
        has_labels = detector.labels.column in frame
        classes += detector.labels.classes(frame)[is_sampled].tolist() if has_labels else [None] * len(samples[-1])
    texts = [item.name for item in detector.encoder.inputs if isinstance(item, TextInput)]
    sample = pd.concat(samples, ignore_index=True).astype(dict.fromkeys(texts, "category"))
    return FileRecords(detector, values, sample, pd.Categorical(classes))


def _features(detector: Detector, frame: pd.DataFrame) -> pd.DataFrame:
    """With the same types for every block, so that the blocks can be joined."""
    columns = {}
    for item in detector.encoder.inputs:
        column = frame[item.name]
        columns[item.name] = as_words(column).astype("str") if isinstance(item, TextInput) else as_numbers(column)
    return pd.DataFrame(columns)
