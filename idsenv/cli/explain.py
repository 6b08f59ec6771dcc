"""`idsenv explain`."""

import math
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from idsenv.console import answer, columns
from idsenv.detector import Detector, Explanation, load_model
from idsenv.detector.explain_row import explain
from idsenv.detector.explanation import MODEL_NOT_ATTACK
from idsenv.detector.typical import value_text
from idsenv.errors import UserError
from idsenv.store import Store
from idsenv.words import counted

_MOST_SHOWN = 10


def explain_record(options: Namespace) -> None:
    file = Path(options.file)
    if options.file == "-" or file.is_dir() or file.is_fifo():
        raise UserError("Give the one file that holds the record. For a folder or a pipe, use predict --reasons 3.")
    notes: list[str] = []
    why = explain(_detector(options.run), file, options.row, notes)
    record = {  # JSON has no infinity
        name: str(cell) if isinstance(cell, float) and math.isinf(cell) else cell for name, cell in why.record.items()
    }
    value = asdict(why) | {"record": record, "typical": why.typical.values}
    value |= {"row": options.row, "sentence": why.sentence, "notes": notes}
    answer(options.json, value, lambda: _describe(why, options.row, notes))


def _detector(name: str) -> Detector:
    if Path(name).is_file() or Path(name).suffix == ".zip":
        return load_model(name).detector
    runs = Store().workspace().runs
    return runs.model(runs.get(name)).detector


def _describe(why: Explanation, row: int, notes: list[str]) -> Iterator[str]:
    yield f"Row {row:,}: {why.verdict}{', as a best guess' if why.by_guard else ''}. {why.sentence}"
    measure = "Its novelty" if why.by_guard else f"The Q-value of {why.verdict} less that of {why.alternative}"
    yield (
        f"{measure} is {why.value:.3f}, and this verdict needs {why.needed:.3f}. "
        f"For the typical record it is {why.base:.3f}."
    )
    moved = [name for name, amount in why.contributions.items() if amount]
    largest = sorted(moved, key=lambda name: -abs(why.contributions[name]))[:_MOST_SHOWN]
    rows = [
        [name, value_text(why.record[name]), value_text(why.typical.values[name]), f"{why.contributions[name]:+.3f}"]
        for name in moved
        if name in largest
    ]
    if others := [why.contributions[name] for name in moved if name not in largest]:
        rows.append([counted(len(others), "other feature"), "", "", f"{sum(others):+.3f}"])
    if rows:
        yield from columns([["feature", "this record", "typical", "contribution"], *rows])
    yield MODEL_NOT_ATTACK
    yield from (f"Note: {note}" for note in notes)
