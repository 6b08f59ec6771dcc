"""What is in my file, and what will the agent see?"""

from collections.abc import Callable
from functools import partial

import streamlit as st

from idsenv.store import StoredDataset, Workspace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done
from idsenv.ui.data import adding, captures, choices as data_choices, views as data_views
from idsenv.ui.frame import run_page, show_tabs
from idsenv.ui.held_back import show_held
from idsenv.ui.pickers import pick_dataset


def show(workspace: Workspace) -> None:
    with st.expander("Add a dataset", key=address.kept("add", False), icon=":material/upload:", on_change="rerun"):
        adding.upload_form(workspace)
        adding.example_buttons(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dataset = pick_dataset(workspace, has_label=False)
        summary, is_mine = dataset.summary, dataset.workspace == workspace.id
        toolbar(workspace, dataset)
    data_views.conclusion(dataset)
    if summary.label is None:
        captures.label_stored(workspace, dataset)
        if is_mine:
            data_choices.label(workspace, dataset)
        data_views.notes_and_figures(dataset)

    tabs: dict[str, Callable[[], object]] = {"Classes": partial(classes, workspace, dataset)} if summary.label else {}
    tabs["Columns"] = partial(columns, workspace, dataset)
    of_records = {"Preview": preview, "One feature": data_views.one_feature}
    tabs |= {name: partial(unless_held, view, workspace, dataset) for name, view in of_records.items()}
    if is_mine:
        tabs["Split"] = partial(data_choices.split, workspace, dataset)
    show_tabs(tabs)


def toolbar(workspace: Workspace, dataset: StoredDataset) -> None:
    go_to_train = Done(choose={"dataset": dataset.id, "dataset.choices_of": "", "new_data": True}, page="Train")
    look = {"type": "primary", "icon": ":material/play_arrow:", "disabled": bool(dataset.summary.untrainable)}
    actions.button("Train on it", f"open-{dataset.id}", lambda _: go_to_train, **look)
    if dataset.workspace != workspace.id:
        return
    loss = "No run uses it, so its stored records are removed."
    if workspace.datasets.run_count(dataset):
        loss = "Its runs and their models keep working, and its records stay on disk until they are deleted too."
    elif workspace.reviews.has_answers(dataset):
        loss = "Its review keeps its answers and can go on. Its records stay on disk until that run is deleted."
    changes = actions.successes(f"rename-{dataset.id}") + actions.successes(f"reset-{dataset.id}")
    # A new key after each change closes the menu.
    with st.popover("Manage", icon=":material/more_horiz:", key=f"manage-{dataset.id}-{changes}"):
        actions.rename_and_delete(workspace.datasets, dataset, "dataset", loss)
        data_choices.reset(workspace, dataset)


def classes(workspace: Workspace, dataset: StoredDataset) -> None:
    data_views.balance(dataset)
    data_views.notes_and_figures(dataset)
    if dataset.workspace == workspace.id:
        data_choices.classes(workspace, dataset)
    captures.label_stored(workspace, dataset)


def unless_held(view: Callable[[Workspace, StoredDataset], None], workspace: Workspace, dataset: StoredDataset) -> None:
    if (held := workspace.holds.on(dataset)) and held.hides_records:
        show_held(held, "The test records are cut from this table. A run's Inside tab shows its validation records.")
    else:
        view(workspace, dataset)


def preview(workspace: Workspace, dataset: StoredDataset) -> None:
    st.dataframe(workspace.datasets.preview(dataset), hide_index=True, placeholder="")


def columns(workspace: Workspace, dataset: StoredDataset) -> None:
    if dataset.summary.label and dataset.workspace == workspace.id:
        data_choices.label(workspace, dataset)
    data_choices.columns(workspace, dataset)


run_page("Data", show)
