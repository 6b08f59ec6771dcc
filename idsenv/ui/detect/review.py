"""Review: the model asks about a few records, and a linked run learns from the answers."""

from functools import partial

import streamlit as st

from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.reviews import earlier_answers
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.detect.cards import RUN, TRAFFIC, show_round
from idsenv.ui.detect.outcome import what_changed
from idsenv.ui.frame import link
from idsenv.ui.text import plain
from idsenv.ui.train.live import live_panel
from idsenv.ui.views import view_of


def offer_to_go_on(workspace: Workspace) -> None:
    if (shown := workspace.reviews.latest()) is None:
        return

    def go_on(_: Press) -> Done:
        run, traffic = workspace.reviews.latest() or shown  # another tab may have learned the round by now
        return Done(choose={TRAFFIC: traffic.id, RUN: run.id})

    _, traffic = shown
    actions.button(f"Go on with the review of {plain(traffic.name)}", "go-on", go_on, type="tertiary")


def show_review(workspace: Workspace, run: Run, traffic: StoredDataset) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        synthetic = " (synthetic)" if traffic.origin.synthetic else ""
        st.subheader(f"Review of {plain(traffic.name)}{synthetic}", width="stretch")
        closed = Done(choose={"run": run.id} if run.has_model else {}, forget=(TRAFFIC,))
        actions.button("Close the review", f"close-{run.id}", lambda _: closed, help="Your answers are kept.")
    workspace.holds.check_traffic(traffic.origin)
    if not run.has_model:
        live_panel(workspace, run, view_of(run).live)
        if run.is_detector and not run.is_active:
            actions.button("Back to the answers", f"back-{run.id}", lambda _: Done(choose={RUN: run.parent}))
        return
    questions = workspace.reviews.questions(run, traffic)
    if not questions:
        if run.job.is_brief and earlier_answers(run, traffic):
            what_changed(workspace, run, traffic)
        with st.container(horizontal=True, vertical_alignment="center"):
            actions.button("Next round", f"round-{run.id}", partial(_ask, workspace, run, traffic), type="primary")
            link("Results", "Its results and model", run=run.id)
        return
    show_round(workspace, run, traffic, questions)


def _ask(workspace: Workspace, run: Run, traffic: StoredDataset, _: Press) -> Done:
    workspace.reviews.ask(run, traffic)
    return Done()
