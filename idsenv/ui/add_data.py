"""Bringing data in: uploads and the public datasets."""

from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from idsenv.data import load_dataset
from idsenv.data.download import PUBLIC_DATASETS, download
from idsenv.data.reading.table import column_names
from idsenv.errors import UserError
from idsenv.store import StoredDataset, Workspace
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.hosting import the_store
from idsenv.ui.text import plain
from idsenv.ui.uploads import source_of

_ADD = "add-dataset"


def upload_form(workspace: Workspace) -> None:
    turn = actions.successes(_ADD)  # new keys empty the uploaders, and free their memory
    left, right = st.columns(2)
    train = left.file_uploader(
        "Training file",
        accept_multiple_files=True,
        key=f"train-{turn}",
        help="Several files with the same columns become one dataset.",
    )
    right.file_uploader(
        "Test file (optional)", key=f"test-{turn}", help="Without one, a share of the distinct records is held out."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        look = {"type": "primary", "disabled": not train, "icon": ":material/add:"}
        actions.button("Add dataset", _ADD, partial(_add, workspace, turn), **look)
        if train and (names := _column_names(train[0], train[0].file_id)):
            placeholder = "Label column: found automatically"
            st.selectbox(
                "Its label", names, None, key=f"label-{turn}", placeholder=placeholder, label_visibility="collapsed"
            )
        advice = "Ask the teacher to share it." if workspace.role == "student" else "Use `idsenv import FILE`."
        st.caption(f"CSV, ARFF, xlsx, Parquet or Zeek logs; plain, gzip or zip. Too large? {advice}")


def download_buttons(workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or fetch a public dataset:", width="content")
        for name, public in PUBLIC_DATASETS.items():
            look = {"icon": ":material/cloud_download:", "help": f"Downloads from GitHub. {public.about}"}
            actions.button(name, f"fetch-{name}", partial(_fetch, workspace, name), **look)


@st.cache_data(max_entries=50, show_spinner=False)
def _column_names(_file: UploadedFile, file_id: str) -> list[str]:
    try:
        return column_names(source_of(_file))
    except UserError:
        return []  # adding the file says why


def _add(workspace: Workspace, turn: int, press: Press) -> Done:
    train, test, label = (st.session_state.get(f"{name}-{turn}") for name in ("train", "test", "label"))
    if not train:
        raise UserError("The upload is no longer on the server. Choose the file again.")
    sources = [source_of(file, len(train)) for file in train]
    return _added(workspace.datasets.add(load_dataset(sources, source_of(test) if test else None, label=label)), press)


def _fetch(workspace: Workspace, name: str, press: Press) -> Done:
    if stored := workspace.datasets.find(name):
        return _added(stored, press)
    bar = st.empty()

    def report(file: str, done: float) -> None:
        bar.progress(done, f"Fetching {plain(file)}")

    try:
        train, test = download(PUBLIC_DATASETS[name], the_store().database.home / "downloads", report)
    finally:
        bar.empty()
    return _added(workspace.datasets.add(load_dataset(train, test), name), press)


def _added(stored: StoredDataset, press: Press) -> Done:
    message = f"Added '{stored.name}'." if press.made(stored) else f"That dataset is already here, as '{stored.name}'."
    return Done(message, {"dataset": stored.id, "add": False})
