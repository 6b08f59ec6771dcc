"""`idsenv review`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from idsenv.cli.runs import do_here
from idsenv.console import answer, say
from idsenv.csv_files import csv_bytes
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.reading.names import match_names, quoted
from idsenv.data.reading.sources import Source, unpack
from idsenv.data.reading.table import read_table
from idsenv.detector.questions import ROUND, as_table
from idsenv.errors import UserError
from idsenv.files import output_file
from idsenv.store import Run, Store, StoredDataset
from idsenv.store.reviews import EXPERIMENT_ANSWERS, earlier_answers

_CHECK = "from_file"  # a column that ties the answers to their file


def review(options: Namespace) -> int:
    store = Store()
    reviews, run = store.workspace().reviews, store.workspace().runs.get(options.run)
    traffic = reviews.keep_traffic(run, options.file)
    if options.experiment:
        count = EXPERIMENT_ANSWERS if options.count is None else options.count
        return do_here(store, lambda: reviews.experiment(run, traffic, count), options)
    if options.answers:
        answers = _read_answers(Path(options.answers), traffic)

        def submit() -> Run:
            learning = reviews.learn(run, traffic, answers)
            if new := sorted({*learning.answered[-1].answers.values()} - {*run.classes, ""}):
                say(f"Note: These are new classes: {quoted(new)}.")
            return learning

        return do_here(store, submit, options)
    with output_file(
        options.out,
        "a list of questions whose answers are empty or learned",
        lambda path: _is_spent(path, run, traffic),
    ) as file:
        questions = reviews.pick(run, traffic, ROUND if options.count is None else options.count)
        if not questions:
            raise UserError("Every distinct record of this file has been asked about.")
        file.write(csv_bytes(as_table(questions).assign(**{_CHECK: _mark(traffic)})))
    text = [
        f"Wrote {len(questions):,} records to {options.out}. Under `answer`, put one of {quoted(run.classes, 30)},",
        "or the name of a new class, or nothing to skip it. Then run this again with --answers in place of --out.",
    ]
    answer(options.json, {"rows": len(questions), "out": options.out}, lambda: text)
    return 0


def _mark(traffic: StoredDataset) -> str:
    return f"file-{traffic.origin.fingerprint}"


def _read_answers(path: Path, traffic: StoredDataset) -> dict[int, str]:
    frame = read_table(unpack(Source.of(path))).frame
    names = match_names(["row", "answer", _CHECK], frame.columns)
    if not {"row", "answer"} <= names.keys():
        raise UserError(f"{path.name} needs the columns row and answer, as --out writes them.")
    if _CHECK in names and set(as_words(frame[names[_CHECK]]).categories) - {_mark(traffic)}:
        raise UserError(f"{path.name} was made for another file, so its row numbers would mean other records.")
    rows = as_numbers(frame[names["row"]])
    if not np.isfinite(rows).all() or (rows % 1).any() or len(set(rows)) < len(rows):
        raise UserError(f"Each line of {path.name} needs a whole row number of its own.")
    words = as_words(frame[names["answer"]])
    return {int(row) - 1: "" if pd.isna(word) else word for row, word in zip(rows, words, strict=True)}


def _is_spent(path: Path, run: Run, traffic: StoredDataset) -> bool:
    """Answers that no run has learned from are somebody's work, and are never overwritten."""
    try:
        answers, learned = _read_answers(path, traffic), earlier_answers(run, traffic)
    except UserError:
        return False
    return all(learned.get(row) for row, name in answers.items() if name)
