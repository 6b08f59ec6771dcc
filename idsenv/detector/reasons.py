"""The few features that speak most for each verdict, for files of verdicts and for alerts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from idsenv.data.encoder import Encoder, TextInput
from idsenv.data.frames import values_at
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.detector.explanation import Explainer
from idsenv.detector.model import Decisions, Detector, Measures
from idsenv.detector.typical import frame_of
from idsenv.errors import UserError

NO_REASON = -1


@dataclass(frozen=True)
class Reasons:
    """A row for each record, with its strongest reason first. Only a contribution above 0 is a reason."""

    names: list[str]  # of all the detector's features
    features: np.ndarray  # places among the names, or NO_REASON
    contributions: np.ndarray

    def columns(self, detector: Detector, frame: pd.DataFrame) -> dict[str, pa.Array]:
        encoder = detector.encoder
        columns: dict[str, pa.Array] = {}
        names, typical = pa.array(self.names), frame_of(encoder, detector.typical.values)
        for rank, (features, amounts) in enumerate(zip(self.features.T, self.contributions.T, strict=True), 1):
            is_empty = features == NO_REASON
            columns |= {
                f"reason_{rank}": names.take(pa.array(features, mask=is_empty)),
                f"reason_{rank}_value": _cells(encoder, frame, np.arange(len(frame)), features),
                f"reason_{rank}_typical": _cells(encoder, typical, np.zeros(len(frame), dtype=int), features),
                f"reason_{rank}_contribution": pa.array(amounts.astype(np.float32), mask=is_empty),
            }
        return columns


class ReasonFinder:
    def __init__(self, detector: Detector, count: int, only_alarms: bool = False) -> None:
        if count < 1:
            raise UserError("The number of reasons cannot be negative.")
        self._explainer, self._only_alarms = Explainer(detector), only_alarms
        self._names = list(detector.encoder.features)
        self._count = min(count, len(self._names))

    def find(self, frame: pd.DataFrame, measures: Measures, decisions: Decisions) -> Reasons:
        rows = np.arange(len(frame))
        if self._only_alarms:
            rows = rows[decisions.verdicts != self._explainer.detector.normal]
        of_rows = Decisions(decisions.verdicts[rows], decisions.unfamiliar[rows])
        contributions = self._explainer.contributions(frame, rows, measures.q[rows], of_rows)
        strongest = np.argsort(-contributions, axis=1, kind="stable")[:, : self._count]
        features, amounts = np.zeros((len(frame), self._count), dtype=int), np.zeros((len(frame), self._count))
        features[rows], amounts[rows] = strongest, np.take_along_axis(contributions, strongest, axis=1)
        return Reasons(self._names, np.where(amounts > 0, features, NO_REASON), amounts)


def _cells(encoder: Encoder, frame: pd.DataFrame, rows: np.ndarray, features: np.ndarray) -> pa.Array:
    """For each row, its cell of one feature. They are text, because one column holds numbers and words."""
    cells = np.full(len(rows), None, dtype=object)
    for feature in np.unique(features[features != NO_REASON]):
        item, is_chosen = encoder.inputs[feature], features == feature
        column = values_at(frame, item.name, rows[is_chosen])
        values = np.asarray(as_words(column), dtype=object) if isinstance(item, TextInput) else as_numbers(column)
        cells[is_chosen] = pa.array(values, from_pandas=True).cast(pa.string()).to_numpy(zero_copy_only=False)
    return pa.array(cells, pa.string())


def commonest_reasons(groups: np.ndarray, features: np.ndarray, names: list[str]) -> dict[int, dict[str, int]]:
    """For each group of records, the features that are most often among their reasons, with how often.

    Of two that are equally common, the one that ranks higher in those records comes first.
    """
    records, ranks = np.nonzero(features != NO_REASON)
    mentions = pd.DataFrame({"group": groups[records], "feature": features[records, ranks], "rank": ranks})
    totals = mentions.groupby(["group", "feature"])["rank"].agg(["size", "sum"]).reset_index()
    best = totals.sort_values(["size", "sum"], ascending=[False, True]).groupby("group").head(features.shape[1])
    found: dict[int, dict[str, int]] = {}
    for group, feature, count, _ in best.to_numpy().tolist():
        found.setdefault(group, {})[names[feature]] = count
    return found
