"""Home: a student's homework, the product at work, and one button for each of its three questions."""

import base64
import json
from functools import cache, partial

import streamlit as st

from idsenv.config import preset
from idsenv.data.demo import DEMO
from idsenv.paths import asset
from idsenv.store import Workspace
from idsenv.store.plan import Plan
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.chart import Chart
from idsenv.ui.charts.decision_map import HOW_TO_READ, map_film
from idsenv.ui.compare.comparison import MAPS
from idsenv.ui.draw import draw
from idsenv.ui.frame import link
from idsenv.ui.homework.student import show_assignments
from idsenv.ui.train import slow_motion
from idsenv.ui.train.live import wait_for_first_point

RECORDING = "home-recording.json"  # `python -m tests.screenshots` makes it, from real runs
_SIZES = ["3x3", "30x30", "300x300"]


def home(workspace: Workspace) -> None:
    if workspace.role == "student":
        show_assignments(workspace)
    with st.container(horizontal=True, vertical_alignment="center"):
        _train_button(workspace)
        compare = partial(_compare_sizes, workspace)
        actions.button("What does the hidden size change?", "sizes", compare, icon=":material/balance:")
        actions.button("What is gamma for?", "gamma", lambda _: Done(page="Defend"), icon=":material/security:")
        link("Data", "Use your own data", add="true")
    recording()
    st.markdown(
        "**Why reinforcement learning?** To name one record it is not needed: a plain classifier does as well, or "
        "better. It fits when an action changes what happens next, as blocking a host does. Even there, a well-tuned "
        "rule can keep up. Compare and Defend put both beside the agent."
    )


def first_run(workspace: Workspace) -> None:
    """For a page that has nothing to show yet."""
    _train_button(workspace)
    recording()


def _train_button(workspace: Workspace) -> None:
    look = {"type": "primary", "icon": ":material/play_arrow:"}
    actions.button("Train on the demo data", "train-demo", partial(_train_on_demo, workspace), **look)


def recording() -> None:
    draw("recording", _recorded_maps(), "A recording of two runs on the synthetic demo", columns=2)
    st.caption(f"A recording of two real runs on the synthetic demo. {HOW_TO_READ}")


@cache
def _recorded_maps() -> list[Chart]:
    recorded = json.loads(asset(RECORDING))
    charts = []
    for size, packed in recorded["frames"].items():
        frames = {int(updates): base64.b64decode(text) for updates, text in packed.items()}
        title = f"{size} neurons in each layer"
        charts.append(map_film(frames, recorded["classes"], title, f"recorded-{size}", loops=True, height=295))
    return charts


def _train_on_demo(workspace: Workspace, press: Press) -> Done:
    run = workspace.runs.submit_once(workspace.datasets.get(DEMO), preset("gradual"), press.drawn)
    wait_for_first_point(workspace, run)
    return Done(press.started(run), {"run": run.id, slow_motion.CHOICE: True, "again": run.id}, page="Train")


def _compare_sizes(workspace: Workspace, press: Press) -> Done:
    plan = Plan.of(preset("gradual"), {"hidden": _SIZES})
    study = workspace.studies.start(workspace.datasets.get(DEMO), plan, "demo: hidden layer sizes", since=0)
    return Done(press.started(study), {"study": study.id, "tab": MAPS}, page="Compare")
