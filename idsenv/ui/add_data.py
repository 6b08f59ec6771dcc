"""Bringing data in: uploads and the public datasets."""

import streamlit as st

from idsenv.data import load_dataset
from idsenv.data.download import PUBLIC_DATASETS, download
from idsenv.store import StoredDataset, Workspace
from idsenv.ui.frame import refusals
from idsenv.ui.hosting import the_store
from idsenv.ui.pickers import remember
from idsenv.ui.text import plain
from idsenv.ui.uploads import source_of


def upload_form(workspace: Workspace) -> None:
    turn = st.session_state.get("uploads", 0)  # new keys empty the uploaders, and free their memory
    left, right = st.columns(2)
    train = left.file_uploader(
        "Training file",
        accept_multiple_files=True,
        key=f"train-{turn}",
        help="Several files with the same columns become one dataset.",
    )
    test = right.file_uploader(
        "Test file (optional)", key=f"test-{turn}", help="Without one, a share of the distinct records is held out."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        is_pressed = st.button("Add dataset", type="primary", disabled=not train, icon=":material/add:")
        advice = "Ask the teacher to share it." if workspace.role == "student" else "Use `idsenv import FILE`."
        st.caption(f"CSV, ARFF, xlsx, Parquet or Zeek logs; plain, gzip or zip. Too large? {advice}")
    if is_pressed:
        with refusals(), st.spinner("Reading the records and looking for leaks"):
            sources = [source_of(file, len(train)) for file in train]
            dataset = load_dataset(sources, source_of(test) if test else None)
            _show(workspace.datasets.add(dataset))


def download_buttons(workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or fetch a public dataset:", width="content")
        pressed = [
            name
            for name, public in PUBLIC_DATASETS.items()
            if st.button(name, icon=":material/cloud_download:", help=f"Downloads from GitHub. {public.about}")
        ]
    if pressed:
        name, bar = pressed[0], st.empty()

        def report(file: str, done: float) -> None:
            bar.progress(done, f"Fetching {plain(file)}")

        with refusals(), st.spinner(f"Fetching {name}"):
            if stored := workspace.datasets.find(name):
                _show(stored)
            train, test = download(PUBLIC_DATASETS[name], the_store().database.home / "downloads", report)
            _show(workspace.datasets.add(load_dataset(train, test), name))
        bar.empty()


def _show(stored: StoredDataset) -> None:
    st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1
    remember("dataset", stored.id)
    st.rerun()
