"""What is in my file, and what will the agent see?"""

import streamlit as st

from idsenv.ui import add_data, data_choices, data_views
from idsenv.ui.frame import go_to, open_page, rename_and_delete, show_tabs
from idsenv.ui.pickers import pick_dataset
from idsenv.ui.text import plain

workspace = open_page("Data")
datasets = workspace.datasets

is_new_here = len(datasets.all()) == 1
with st.expander("Add a dataset", is_new_here, key=f"add-{st.session_state.get('uploads')}", icon=":material/upload:"):
    add_data.upload_form(workspace)
    if workspace.role != "student":
        add_data.download_buttons(workspace)

with st.container(horizontal=True, vertical_alignment="bottom"):
    dataset = pick_dataset(workspace)
    summary = dataset.summary
    if st.button("Train on it", type="primary", icon=":material/play_arrow:", disabled=bool(summary.untrainable)):
        go_to("Train", dataset=dataset.id)
    is_mine = dataset.workspace == workspace.id
    if is_mine:
        runs = datasets.run_count(dataset)
        rename_and_delete(
            dataset.name,
            lambda name: datasets.rename(dataset, name),
            lambda: datasets.delete(dataset),
            f"Its {runs} run(s) and their models keep working, and its records stay on disk until they are deleted too."
            if runs
            else "No run uses it, so its stored records are removed.",
        )

if summary.untrainable:
    st.warning(plain(summary.untrainable), icon=":material/warning:")
if summary.label is None and is_mine:
    data_choices.label(workspace, dataset)
data_views.overview(summary)


def classes() -> None:
    data_views.balance(summary)
    if is_mine:
        data_choices.classes(workspace, dataset)


def columns() -> None:
    if summary.label and is_mine:
        data_choices.label(workspace, dataset)
    data_choices.columns(workspace, dataset)


show_tabs(
    "data",
    {
        **({"Classes": classes} if summary.label else {}),
        "Columns": columns,
        "Preview": lambda: st.dataframe(datasets.preview(dataset), hide_index=True, placeholder=""),
        "One feature": lambda: data_views.one_feature(workspace, dataset),
        **({"Split": lambda: data_choices.split(workspace, dataset)} if is_mine else {}),
    },
)
