"""When two rows are the same record, and when a table is a published test file."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from idsenv.data.labels import Labels
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.reading.layouts import OFFICIAL_TESTS, OfficialTest, layout_of
from idsenv.data.reading.table import match_names

Kind = Literal["number", "text"]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ROWS_IN_CACHE = 32_768


def kind_of(column: pd.Series) -> Kind:
    return "number" if column.dtype == float else "text"


def record_keys(frame: pd.DataFrame, features: Mapping[str, Kind], rows: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit hash for each row, equal wherever the features are."""
    some = slice(None) if rows is None else rows
    keys = np.ones(len(frame if rows is None else rows), dtype=np.uint64)
    for name, kind in features.items():
        if kind == "text":
            words = as_words(frame[name])
            hashes = pd.util.hash_array(words.categories.str.lower().to_numpy(dtype=object), categorize=False)
            bits = np.append(hashes, np.uint64(0))[words.codes[some]]
        else:
            numbers = as_numbers(frame[name])[some] + 0.0  # -0.0 becomes 0.0
            numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns
            bits = numbers.view(np.uint64)
        for start in range(0, len(keys), _ROWS_IN_CACHE):
            part = keys[start : start + _ROWS_IN_CACHE]
            part ^= bits[start : start + _ROWS_IN_CACHE]
            part ^= part >> np.uint64(32)
            part *= _MIXER
            part ^= part >> np.uint64(29)
    return keys


def fingerprint(frame: pd.DataFrame, labels: Labels) -> int | None:
    """A hash of a known layout's records and of which are attacks, whatever their order, spelling or format."""
    layout = layout_of(frame.columns)
    if layout is None:
        return None
    wanted = [name for name in layout.columns[: -layout.optional] if name != "id"]
    keys = record_keys(frame, {name: kind_of(frame[name]) for name in match_names(wanted, frame.columns).values()})
    return int((keys >> np.asarray(labels.classes(frame) != labels.normal, dtype=np.uint64)).sum())


def official_test(frame: pd.DataFrame, labels: Labels) -> OfficialTest | None:
    same_size = (test for test in OFFICIAL_TESTS if test.rows == len(frame))
    return next((test for test in same_size if test.fingerprint == fingerprint(frame, labels)), None)
