"""How long a model takes to score a record. Agents and baselines are timed in this one way."""

import math
import time
from collections.abc import Callable

import numpy as np

from idsenv.data import Encoder, Split
from idsenv.data.frames import Frame, in_memory, view

_MOST_RECORDS, _TRIES = 2000, 3
_LONG_ENOUGH = 0.1  # seconds. A slower model is timed once


def microseconds_per_record(verdicts: Callable[[Frame, np.ndarray], object], encoder: Encoder, split: Split) -> float:
    """From columns in memory to verdicts, on one batch of validation records. The quickest try is least disturbed."""
    records = split.validation
    rows = records.rows[:: math.ceil(len(records) / _MOST_RECORDS)]
    frame, batch = in_memory(view(records.frame, rows, list(encoder.features))), np.arange(len(rows))
    tries: list[float] = []
    while len(tries) < _TRIES and sum(tries) < _LONG_ENOUGH:
        started = time.perf_counter()
        verdicts(frame, batch)
        tries.append(time.perf_counter() - started)
    return 1e6 * min(tries) / len(rows)
