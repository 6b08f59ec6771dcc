"""A test file that came among the training files, as in one archive. Pooled, it would give scores that are too high."""

import re

import numpy as np
import pandas as pd

from idsenv.data.audit.find_label import find_labels
from idsenv.data.identity import official_test
from idsenv.data.reading.layouts import OFFICIAL_TESTS
from idsenv.data.reading.table import Part, Table, quoted
from idsenv.errors import UserError


def separate_test_file(table: Table, label: str | None) -> tuple[Table, Table | None]:
    """The training files and the test file, if there is one. It is known by its records, or else by the names."""
    parts = table.parts
    if len(parts) == 1:
        return table, None
    file_of_row = np.repeat(np.arange(len(parts)), [part.rows for part in parts])
    official_sizes = {test.rows for test in OFFICIAL_TESTS}
    tests = [
        number
        for number, part in enumerate(parts)
        if part.rows in official_sizes and _is_official(_rows(table.frame, file_of_row == number), label)
    ]
    if not tests and any(_is_named(part, "train") for part in parts):
        tests = [number for number, part in enumerate(parts) if _is_named(part, "test")]
    if not tests:
        return table, None
    if len(tests) > 1:
        raise UserError(
            f"There are several test files among the training files: {quoted(parts[number].name for number in tests)}. "
            "Give the training file and one test file separately."
        )
    test, is_test = parts[tests[0]], file_of_row == tests[0]
    notes = [*table.notes, f"{test.name} came with the training data. It is used as the test file, and not trained on."]
    training = Table(_rows(table.frame, ~is_test), [part for part in parts if part is not test], notes)
    return training, Table(_rows(table.frame, is_test), [test], [])


def _is_official(frame: pd.DataFrame, label: str | None) -> bool:
    labels = find_labels(frame, label, [])
    return bool(labels and official_test(frame, labels))


def _is_named(part: Part, word: str) -> bool:
    """`KDDTest+.txt` and `flows_testing.csv` are named "test". `latest.csv` and `pentest.csv` are not."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part.name)
    found = {name.lower().removesuffix("set").removesuffix("ing") for name in words}
    return found & {"train", "test"} == {word}


def _rows(frame: pd.DataFrame, keep: np.ndarray) -> pd.DataFrame:
    columns = {
        name: column.to_numpy()[keep] if column.dtype == float else column.array[keep].remove_unused_categories()
        for name, column in frame.items()
    }
    return pd.DataFrame(columns, copy=False)
