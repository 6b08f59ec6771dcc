"""Finding one record of a file by its number, and explaining its verdict."""

from contextlib import closing

import pandas as pd

from idsenv.data.loading import source_of_frame
from idsenv.data.reading.sources import File
from idsenv.detector.blocks import frames_for
from idsenv.detector.explanation import Explainer, Explanation
from idsenv.detector.model import Detector
from idsenv.errors import UserError
from idsenv.words import counted


def explain(detector: Detector, file: File | pd.DataFrame, row: int, notes: list[str] | None = None) -> Explanation:
    """Say why a model gives its verdict on one record.

    Args:
        detector: from a model.
        file: the path of a file in any format that `predict_file` reads, or a data frame.
        row: the record's number, from 1. It is the same as its place among the file's verdicts.
        notes: a list that gets any remarks on how the file was read.

    Returns:
        The `verdict`, a `sentence`, and each feature's Shapley value in `contributions`.
    """
    explainer = Explainer(detector)
    if row < 1:
        raise UserError(f"There is no row {row}: the first record is row 1.")
    passed = 0
    source = source_of_frame(file) if isinstance(file, pd.DataFrame) else file
    with closing(frames_for(detector, source, [] if notes is None else notes)) as blocks:
        for frame, _, _ in blocks:
            if row <= passed + len(frame):
                return explainer.explain(frame, row - passed - 1)
            passed += len(frame)
    raise UserError(f"There is no row {row:,}: the file has {counted(passed, 'record')}.")
