"""What Compare adds for a search: its ranges on the form, its trials, and the way on to Train."""

import streamlit as st

from idsenv.analysis.comparison import Comparison
from idsenv.analysis.trials import WHAT_TRIALS_SHOW, finished_trials
from idsenv.config import RunConfig
from idsenv.store import Run, Study
from idsenv.store.plan import Grid, Plan
from idsenv.store.search import FINALISTS, has_effect
from idsenv.ui import address
from idsenv.ui.charts.search import trial_charts, trials_source
from idsenv.ui.draw import draw
from idsenv.ui.frame import link
from idsenv.ui.text import plain
from idsenv.words import counted

USUAL_TRIALS = 16
USUAL_RANGES = {
    "learning_rate": "0.0005..0.02",
    "hidden_ratio": "0.5..5",
    "weight_decay": "0.000001..0.001",
    "gamma": "0..0.9",
    "epsilon_decay": "0.3..0.99",
    "dropout": "0..0.5",
    "batch_size": "32..512",
    "hidden_layers": "1..4",
    "episodes": "10..100",
    "bins": "4..48",
}
_SEARCHED_FIRST = ("learning_rate", "hidden_ratio", "weight_decay")


def usual_keys(base: RunConfig) -> list[str]:
    return [key for key in _SEARCHED_FIRST if has_effect(key, base)]


def ranges_form(base: RunConfig) -> None:
    left, right = st.columns([4, 1])
    keys = list(USUAL_RANGES)
    left.multiselect(
        "Settings to search", keys, format_func=_title, key=address.kept("searched", usual_keys(base), keys)
    )
    text = "How many settings to draw. Each is trained once."
    right.number_input("Trials", step=1, help=text, key=address.kept("trials", USUAL_TRIALS))
    columns = st.columns(3)
    for place, key in enumerate(chosen_ranges(base)):
        text = f"{RunConfig.model_fields[key].description} Write a range as two numbers with two dots between them."
        columns[place % 3].text_input(
            f"{_title(key)}: range", help=text, key=address.kept(f"range-{key}", USUAL_RANGES[key])
        )


def chosen_ranges(base: RunConfig) -> Grid:
    keys = [key for key in address.value("searched", usual_keys(base)) if key in USUAL_RANGES]
    return {key: [str(address.value(f"range-{key}", USUAL_RANGES[key]))] for key in keys}


def chosen_trials() -> int:
    return int(address.value("trials", USUAL_TRIALS))


def _title(key: str) -> str:
    return str(RunConfig.model_fields[key].title)


def rounds_text(plan: Plan) -> str:
    assert plan.search is not None
    return (
        f"First {counted(len(plan.search.trials), 'trial')}. Then the best "
        f"{plan.search.finalists_to_come} and the base settings, with {counted(plan.repeats, 'fresh seed')} each."
    )


def show_first_round(study: Study, runs: list[Run]) -> None:
    """Until the second round has results."""
    assert study.plan.search is not None
    if study.plan.search.finalists:
        text = "The trials have ended. The answer comes from the finalists' runs on fresh seeds."
    else:
        text = f"There is no answer yet. After the trials, up to {FINALISTS} finalists are trained on fresh seeds."
    st.info(text, icon=":material/search:")
    if problem := study.plan.search.problem:
        st.error(plain(f"The finalists could not be queued. {problem} Resume tries again."), icon=":material/error:")
    show_trials(study, runs)


def show_trials(study: Study, runs: list[Run]) -> None:
    search = study.plan.search
    if search and (trials := finished_trials(study, runs)):
        st.markdown(f"**{len(trials)} of {len(search.trials)} trials finished.** {WHAT_TRIALS_SHOW}")
        draw("trials", trial_charts(study, trials), trials_source(trials), columns=min(3, len(search.keys)))


def link_to_train(comparison: Comparison) -> None:
    best = comparison.ranked[0].best_run
    if best.opens_on_train:
        link("Train", "Take the best settings to Train", run=best.id, again=best.id)
