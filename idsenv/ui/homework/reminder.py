"""On Train and Compare: the assignment that opened the page, and the way back to hand it in."""

import streamlit as st

from idsenv.config import RunConfig
from idsenv.store import Assignment, Workspace
from idsenv.store.assigned_work import differences
from idsenv.ui import address
from idsenv.ui.frame import link
from idsenv.ui.text import plain

HOMEWORK = "homework"  # the id of an assignment


def show_task(workspace: Workspace) -> None:
    if (assignment := _chosen(workspace)) is None:
        return
    with st.container(horizontal=True, vertical_alignment="top"):
        with st.expander(f"Homework: {plain(assignment.title)}", icon=":material/assignment:"):
            st.text(assignment.text)
        link("Home", "Hand it in", homework=assignment.id)


def warn_of_other_settings(workspace: Workspace, config: RunConfig) -> None:
    """Before the training, and not only when it is handed in."""
    if (assignment := _chosen(workspace)) and (found := differences(dict(config), assignment)):
        st.warning(plain(f"With these settings, a run cannot be handed in: {'; '.join(found)}."))


def _chosen(workspace: Workspace) -> Assignment | None:
    chosen = address.value(HOMEWORK)
    return workspace.assignments.find(chosen) if chosen else None
