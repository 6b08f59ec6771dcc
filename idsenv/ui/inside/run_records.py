"""One of a run's own records, opened in the view of a record."""

import numpy as np

from idsenv.detector.explanation import Explanation
from idsenv.detector.typical import values_of
from idsenv.store import Run
from idsenv.ui.charts.runs import run_source
from idsenv.ui.inside.record import show_record
from idsenv.ui.opened import Opened


def show_run_record(opened: Opened, run: Run, part: str, position: int, key: str) -> Explanation:
    """`position` is among the records of `part`, which is validation or test."""
    records = opened.records[part]
    [place] = records.where(np.array([position])).places().to_dict("records")
    name = f"Record {place['record number']:,}" if "record number" in place else "A record"
    about = f"{name} of {place['file']}, a {part} record. Its true class is {records.classes[position]}."
    values = values_of(opened.detector.encoder, records.frame, records.rows[position])
    return show_record(opened.detector, values, opened.records["validation"], key, run_source(run), about)
