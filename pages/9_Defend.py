"""When should a host be blocked? This is the game in which gamma matters."""

import streamlit as st

from idsenv.results import ResponseResult
from idsenv.store import Run, Workspace
from idsenv.ui.defend import form
from idsenv.ui.defend.panel import show_defender
from idsenv.ui.frame import link, run_page
from idsenv.ui.pickers import run_to_show
from idsenv.ui.results.downloads import downloads
from idsenv.ui.text import plain
from idsenv.ui.train.live import live_panel
from idsenv.ui.views import VIEWS, view_of

MOST_LISTED = 20
THE_GAME = """
1. A simulated host sends flows, one after another. Some hosts are taken over by an attacker on the way.
2. A trained detector judges each flow. It misses some attacks, and raises some false alarms.
3. The agent sees only those alarms. After each flow, it **allows** the host or **blocks** it.

A block costs now, and prevents damage later. So the agent must count future rewards, and **gamma** says how much.

Press **Train a defender**. Then train another with gamma 0.
"""


def show(workspace: Workspace) -> None:
    run = watched_run(workspace)
    form.controls(workspace, run)
    if run is None:
        st.markdown(THE_GAME, width=820)
        return
    toolbar(workspace, run)
    live_panel(workspace, run, show_defender)
    with st.expander("How the game works"):
        st.markdown(THE_GAME)


def toolbar(workspace: Workspace, run: Run) -> None:
    can_train_again = form.can_train_again(workspace, run)
    with st.container(horizontal=True, vertical_alignment="center"):
        # A new key for each run on show closes the list once one has been chosen.
        earlier = st.popover("Earlier defenders", icon=":material/history:", key=f"earlier-{run.id}", on_change="rerun")
        if earlier.open:
            with earlier:
                list_defenders(workspace, run)
        if run.config.gamma and can_train_again:
            form.gamma_0_button(workspace, run)
        if run.has_result:
            if can_train_again:
                form.study_button(workspace, run)
            with st.popover("Download", icon=":material/download:"):
                downloads(workspace, run)
                st.caption(plain(ResponseResult.of(run).download_text), width=260)
            link("Results", "Rename or delete it", run=run.id)


def list_defenders(workspace: Workspace, shown: Run) -> None:
    """One's own, newest first. Those of a study are on Compare."""
    own = (listed for listed in workspace.runs.listing() if not listed.owner and listed.study is None)
    defenders = [listed.id for listed in own if VIEWS[listed.job.result_type].page == "Defend"]
    for run in filter(None, map(workspace.runs.find, defenders[:MOST_LISTED])):
        detector = workspace.runs.find(run.parent)
        behind = f"Detector: {detector.name}" if detector else "Its detector has been deleted"
        outcome = f"It is {run.status}"
        if run.has_result:
            outcome = f"Mean return on {run.part} hosts: {run.ranked_value(run.part):.2f}"
        with st.container(gap=None):
            link("Defend", plain(run.name) + (" (on show)" if run.id == shown.id else ""), run=run.id)
            st.caption(plain(f"{behind}. {outcome}."))
    if not defenders:
        st.markdown("You have not trained a defender outside a study.")
    elif len(defenders) > MOST_LISTED:
        st.caption(f"These are the latest {MOST_LISTED} of {len(defenders)}. Results lists every run.")


def watched_run(workspace: Workspace) -> Run | None:
    return run_to_show(workspace, lambda run: view_of(run).page == "Defend", workspace.runs.singles(50))


run_page("Defend", show)
