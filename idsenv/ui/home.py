"""Home: what is this? One button starts a run."""

from functools import partial

import streamlit as st

from idsenv.config import preset
from idsenv.data.demo import DEMO
from idsenv.store import Workspace
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.frame import link
from idsenv.ui.train.live import wait_for_first_point

_SLOW_ENOUGH_TO_WATCH = preset(episodes=100, steps_per_episode=100, epsilon_decay=0.95)
_CARDS = {
    "Data": ("Bring data", "Upload a dataset as it was saved. Columns that would leak the answer are left out."),
    "Train": ("Train an agent", "Set the hidden ratio, gamma and epsilon decay, and watch the curves move."),
    "Results": ("Read the results", "See where it fails, class by class, and take the model home."),
    "Compare": (
        "Compare settings",
        "Try five hidden-layer sizes over seeds, and learn whether the best is more than luck.",
    ),
    "Detect": (
        "Judge new traffic",
        "Give a trained model a file, and get a verdict and a novelty score for each record.",
    ),
    "Learn": (
        "Learn how it works",
        "Follow one decision at a time, play the agent yourself, and take six short lessons.",
    ),
    "Papers": ("Rerun the papers", "Set two papers' published figures beside what this computer measures."),
}


def home(workspace: Workspace) -> None:
    st.space("small")
    st.title("Watch an agent learn to spot network attacks")
    st.markdown(
        "A deep Q-network sees one record of traffic at a time and gives a verdict: normal, or which attack. "
        "A right verdict earns a reward and a wrong one a penalty. From that alone, it learns.",
        width=760,
    )
    look = {"type": "primary", "icon": ":material/play_arrow:"}
    actions.button("Train on the demo data", "train-demo", partial(_train_on_demo, workspace), **look)
    st.caption("It takes a few seconds, and needs no file and no network. The demo flows are synthetic.")
    st.space("small")
    cards = list(_CARDS.items())
    for start in range(0, len(cards), 4):
        for column, (page, (title, text)) in zip(st.columns(4), cards[start : start + 4], strict=False):
            with column.container(border=True, height="stretch"):
                link(page, f"**{title}**")
                st.markdown(text)


def _train_on_demo(workspace: Workspace, press: Press) -> Done:
    run = workspace.runs.submit_once(workspace.datasets.get(DEMO), _SLOW_ENOUGH_TO_WATCH, press.drawn)
    wait_for_first_point(workspace, run)
    return Done(press.started(run), {"run": run.id, "again": run.id}, page="Train")
