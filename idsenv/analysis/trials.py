"""The first round of a search: its trials as a table, and the search as Methods text. No test score is read here."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from idsenv.analysis.comparison import value_of
from idsenv.analysis.prose import setting_title
from idsenv.store import Run, Study
from idsenv.store.search import scored_trials
from idsenv.words import counted, listed

WHAT_TRIALS_SHOW = (
    "Each trial was trained once, and the best of many is partly lucky. So the scores of trials only choose the "
    "finalists, and are not results."
)


class Trial(NamedTuple):
    run: Run
    number: int
    score: float  # on validation
    role: str  # "finalist" or "trial"


def finished_trials(study: Study, runs: Sequence[Run]) -> list[Trial]:
    finalists = study.plan.search.finalists if study.plan.search else []
    trials, metric = [], study.metric_of_trials(runs)
    for run in scored_trials(runs, metric):
        role = "finalist" if run.variant in finalists else "trial"
        trials.append(Trial(run, run.variant + 1, run.ranked_value("validation", metric), role))
    return trials


def trials_table(study: Study, runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each finished trial. It is empty if the study is no search."""
    rows, figure = [], study.metric_of_trials(runs).heading("validation")
    for trial in finished_trials(study, runs):
        settings = {key: value_of(trial.run.config, key) for key in study.plan.axes}
        rows.append({"trial": trial.number, "role": trial.role, **settings, figure: trial.score})
    return pd.DataFrame(rows)


def search_prose(study: Study | None, runs: Sequence[Run]) -> list[str]:
    """`runs` are all of the study's. There are no sentences if it is no search."""
    if study is None or (search := study.plan.search) is None:
        return []
    axes = [f"the {setting_title(key)} ({its_range})" for key, its_range in search.ranges.items()]
    axes += [f"the {setting_title(key)} (one of {listed(values, 'or')})" for key, values in search.lists.items()]
    sentences = [
        f"We searched {listed(axes)}.",
        f"For the search, we drew {search.drawn:,} settings from SciPy's scrambled Halton sequence with seed "
        f"{search.base.seed}, and rounded their values.",
    ]
    if duplicates := search.drawn - len(search.trials):
        sentences.append(f"We dropped {counted(duplicates, 'duplicate')} among the drawn settings.")
    sentences.append(
        f"Each of the {len(search.trials):,} trials was trained once, with seeds (training/split) "
        f"{search.base.seed}/{search.base.split_seed}."
    )
    trials = finished_trials(study, runs)
    if lost := len(search.trials) - len(trials):
        sentences.append(f"Of the trials, {lost:,} did not finish, and could not be chosen.")
    if search.finalists:
        fresh = "seeds and splits" if "split_seed" in search.base.repeated_seeds else "seeds"
        figure = study.metric_of_trials(runs).heading("validation")
        sentences += [
            f"The {counted(len(search.finalists), 'best trial')} by {figure} and the "
            f"base settings were then trained again on fresh {fresh}, and only those runs are reported.",
            "The repeats were cut from the same data as the trials' split, so they share records with it.",
        ]
    return sentences
