"""A run's model and records, opened once for every view that needs them."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import streamlit as st

from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.detector.explain import AlarmCurve, alarm_curve
from idsenv.detector.explanation import ClassImportance, class_importance
from idsenv.detector.model import Measures
from idsenv.detector.neurons import Neurons, neurons_of
from idsenv.store import Workspace

ONE_SPLIT_AT_A_TIME = threading.Lock()  # or the server needs the memory for a whole class at once


@dataclass(frozen=True)
class Opened:
    detector: Detector
    records: dict[str, Records]  # validation and test; the training records are not needed here

    @cached_property
    def validation(self) -> Measures:
        return self.detector.measure(self.records["validation"].frame, self.records["validation"].rows)

    @cached_property
    def test(self) -> Measures:
        return self.detector.measure(self.records["test"].frame, self.records["test"].rows)

    @cached_property
    def importance(self) -> dict[str, ClassImportance]:
        return class_importance(self.detector, self.records["validation"])

    @cached_property
    def neurons(self) -> Neurons:
        return neurons_of(self.detector, self.records["validation"])

    def alarm_curve(self, part: str) -> AlarmCurve:
        margins = self.detector.margins(getattr(self, part).q)[1]
        return alarm_curve(margins, np.asarray(self.records[part].classes != self.detector.labels.normal))


@st.cache_resource(max_entries=3, ttl=900, show_spinner="Opening the run's model and records")
def open_run(_workspace: Workspace, run_id: str) -> Opened:
    """All users share this cache, so pass only the id of a run that was read through `_workspace`."""
    run = _workspace.runs.get(run_id)
    with ONE_SPLIT_AT_A_TIME:
        split = _workspace.datasets.split(run)
        records = {"validation": split.validation.alone(), "test": split.test.alone()}
    return Opened(_workspace.runs.model(run).detector, records)
