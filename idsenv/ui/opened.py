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
from idsenv.detector.held_parts import WithoutTest
from idsenv.detector.model import Measures
from idsenv.detector.neurons import Neurons, neurons_of
from idsenv.store import Run, Workspace
from idsenv.store.run_record import Held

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


def open_run(workspace: Workspace, run_id: str) -> Opened:
    run = workspace.runs.get(run_id)
    return cached_run(workspace, run, run.id, run.held)


@st.cache_resource(max_entries=3, ttl=900, show_spinner="Opening the run's model and records")
def cached_run(_workspace: Workspace, _run: Run, run_id: str, held: Held | None) -> Opened:
    """All users share this cache. `held` keeps what a student may open apart from what the teacher may."""
    with ONE_SPLIT_AT_A_TIME:
        split = _workspace.datasets.split(_run)
        records = {part: getattr(split, part).alone() for part in _run.parts}
    if held:
        records = WithoutTest(records, held.why)
    return Opened(_workspace.runs.model(_run).detector, records)
