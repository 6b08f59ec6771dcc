"""How long a model takes to score a record. Agents and baselines are timed in this one way."""

import math
import time
from collections.abc import Callable

import numpy as np

from idsenv.data import Encoder, Split
from idsenv.data.frames import Frame, in_memory, view

_MOST_RECORDS = 2000
_LONG_ENOUGH = 0.03  # seconds. Some systems count processor time in steps of 0.016


def microseconds_per_record(verdicts: Callable[[Frame, np.ndarray], object], encoder: Encoder, split: Split) -> float:
    """From columns in memory to verdicts, on validation records. Processor time changes little with other work."""
    records = split.validation
    rows = records.rows[:: math.ceil(len(records) / _MOST_RECORDS)]
    frame, batch = in_memory(view(records.frame, rows, list(encoder.features))), np.arange(len(rows))
    verdicts(frame, batch[:1])  # the first call may import a library
    started, tries = time.process_time(), 0
    while (seconds := time.process_time() - started) < _LONG_ENOUGH or not tries:
        verdicts(frame, batch)
        tries += 1
    return 1e6 * seconds / (tries * len(rows))
