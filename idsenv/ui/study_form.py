"""Setting up a study."""

import streamlit as st

from idsenv.analysis.estimate import study_seconds
from idsenv.analysis.papers import experiments
from idsenv.config import PRESETS, PUBLISHED_RATIOS
from idsenv.store import StoredDataset, Workspace
from idsenv.store.run import BASELINES
from idsenv.store.studies import Grid, Plan
from idsenv.ui import form
from idsenv.ui.frame import refusals
from idsenv.ui.pickers import pick_dataset, remember
from idsenv.ui.text import duration, plain

_RATIOS, _PAPERS_GRID, _OWN = "The five ratios", "Gülmez and Angin's grid", "My own axes"
_FROM_TRAIN = "as on the Train page"
_SUGGESTED = {
    "hidden_ratio": ", ".join(PUBLISHED_RATIOS),
    "hidden": "16, 64, 64x64",
    "gamma": "0.001, 0.5, 0.9",
    "epsilon_decay": "0.3, 0.8, 0.99",
    "learning_rate": "0.001, 0.003, 0.01",
    "dropout": "0, 0.2, 0.4",
    "class_balance": "none, sqrt, equal",
    "scaling": "log-standard, standard, minmax",
}


def new_study(workspace: Workspace) -> None:
    kind = st.segmented_control("Compare", [_RATIOS, _PAPERS_GRID, _OWN], default=_RATIOS, required=True)
    data, start, seeds, others = st.columns([3, 3, 2, 4])
    with data:
        dataset = pick_dataset(workspace)
    names = [*PRESETS, *[_FROM_TRAIN] * form.is_filled()]
    first = names.index("gulmez-2021") if kind == _PAPERS_GRID else 0
    base = start.selectbox("Other settings", names, first, help="Every setting that is not an axis comes from here.")
    repeats = seeds.number_input("Seeds", value=3, help="Repeats of each setting, each with its own seed and split.")
    baselines = others.multiselect(
        "Baselines", list(BASELINES), format_func=BASELINES.__getitem__, placeholder="None", help="From scikit-learn."
    )
    grid: Grid = {"hidden_ratio": PUBLISHED_RATIOS}
    if kind != _RATIOS:
        grid = experiments()["grid"].grid if kind == _PAPERS_GRID else _own_axes()
    with refusals():
        plan = Plan.of(PRESETS.get(base) or form.current(), grid, repeats, baselines)
        axes = "; ".join(f"{key}: {', '.join(map(str, values))}" for key, values in grid.items())
        with st.container(horizontal=True, vertical_alignment="center"):
            is_pressed = st.button("Start the study", type="primary", icon=":material/play_arrow:")
            st.markdown(f"**{cost(workspace, dataset, plan)}.** {plain(axes)}")
        if is_pressed:
            remember("study", workspace.studies.start(dataset, plan).id)
            st.session_state["studies"] = st.session_state.get("studies", 0) + 1
            st.rerun()


def cost(workspace: Workspace, dataset: StoredDataset, plan: Plan) -> str:
    return f"{plan.size:,} runs, about {duration(study_seconds(dataset, plan, workspace.runs.all(limit=20)))}"


def _own_axes() -> Grid:
    keys = st.multiselect("Axes", list(form.FIELDS), ["gamma"], help="Several axes make a grid of every combination.")
    texts = {
        key: st.text_input(
            f"Values of {key}, with commas between",
            _SUGGESTED.get(key, str(form.FIELDS[key].default or "")),
            help=form.FIELDS[key].description,
        )
        for key in keys
    }
    return {key: [value.strip() for value in text.split(",") if value.strip()] for key, text in texts.items()}
