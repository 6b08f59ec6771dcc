"""The runs that the Evasion tab has started: their progress, Stop, and why one gave no result."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from idsenv.store import Run, Workspace
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.frame import fragment
from idsenv.ui.text import plain
from idsenv.ui.train.live import show_progress

type Steps = Mapping[str, Run | None]  # by what each run is called in a sentence, in the order of the work


def watch(workspace: Workspace, steps: Steps) -> bool:
    """Show the first step that is active. False if none is."""
    active = {title: run for title, run in steps.items() if run and run.is_active}
    if not active:
        return False
    title, first = next(iter(active.items()))
    stop = partial(_stop, workspace, list(active.values()))

    def show() -> None:
        now = workspace.runs.find(first.id)
        if now is None or not now.is_active:
            st.rerun()  # the whole page, which ends the timer
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(gap="xsmall"):
                st.markdown(f"**{title}**")
                show_progress(workspace, now, workspace.runs.curves(now, 1))
            actions.button("Stop", f"stop-{first.id}", stop, icon=":material/stop:")

    fragment(show, 1)
    return True


def show_trouble(steps: Steps) -> None:
    """Of the first step that ended badly, since the later ones may only have followed it."""
    for title, run in steps.items():
        if run and run.status == "failed":
            st.error(plain(f"{title} failed. {run.error}"), icon=":material/error:")
            return
        if run and run.status == "stopped":
            st.caption(f"{title} was stopped. Unfinished work would give a wrong figure, so none is shown.")
            return


def _stop(workspace: Workspace, runs: Sequence[Run], _: Press) -> Done:
    """The last goes first, so that no test begins on a twin that has just been stopped."""
    with workspace.all_or_nothing():
        stopped = [workspace.runs.stop(run) for run in reversed(runs) if workspace.runs.find(run.id)]
    return Done("Stopped." if any(stopped) else "It had already ended or been stopped.")
