"""A trained model as users hold it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from idsenv.data.encoder import Encoder
from idsenv.data.labels import Labels
from idsenv.data.split import Records
from idsenv.detector.metrics import Score, Tally
from idsenv.detector.network import Layer, q_values

_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class Detector:
    """Encoder, weights and decision rule. Test scores, pages and downloads all go through it."""

    encoder: Encoder
    layers: list[Layer]
    classes: list[str]
    labels: Labels

    @property
    def hidden(self) -> list[int]:
        return [len(biases) for _, biases in self.layers[:-1]]

    def q_values(self, frame: pd.DataFrame, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(frame)) if rows is None else rows
        blocks = np.array_split(rows, len(rows) * self.encoder.width // _BLOCK_CELLS + 1)
        return np.concatenate([q_values(self.layers, self.encoder.transform(frame, block)) for block in blocks])

    def verdicts(self, frame: pd.DataFrame, rows: np.ndarray | None = None) -> np.ndarray:
        """For each record, an index into `classes`."""
        return np.asarray(self.q_values(frame, rows).argmax(axis=1))

    def score(self, records: Records) -> Score:
        verdicts = self.verdicts(records.frame, records.rows)
        return Tally(self.classes, self.labels.normal).add(records.classes, verdicts).score()
