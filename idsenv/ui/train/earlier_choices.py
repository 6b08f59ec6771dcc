"""Starting work with the label, columns and split that a run or an assignment had, in place of today's."""

import streamlit as st

from idsenv.store import StoredDataset, Workspace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done
from idsenv.ui.text import plain

CHOICES_OF = "dataset.choices_of"  # the id of that run or assignment


def with_earlier_choices(workspace: Workspace, dataset: StoredDataset) -> StoredDataset:
    source, name, choices = address.value(CHOICES_OF), "", dataset.choices
    if (run := workspace.runs.find(source)) and run.data.id == dataset.id:
        name, choices = run.name, run.data.choices.for_new_runs()
    elif (assignment := workspace.assignments.find(source)) and assignment.is_on(dataset.id, dataset.origin):
        name, choices = assignment.title, assignment.choices
    if choices == dataset.choices:
        address.forget(CHOICES_OF)
        return dataset
    st.caption(f"This uses the label, columns and split of **{plain(name)}**. The dataset has others now.")
    actions.button("Use the dataset as it is now", f"present-{source}", lambda _: Done(forget=(CHOICES_OF,)))
    return workspace.datasets.as_it_was(dataset.id, choices)


def check_still_shown(workspace: Workspace, dataset: StoredDataset) -> None:
    """Earlier choices cannot change, but today's can, after the page was drawn."""
    if not address.value(CHOICES_OF):
        workspace.datasets.check_unchanged(dataset)
