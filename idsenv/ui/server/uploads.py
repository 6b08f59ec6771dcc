"""Uploaded files: the limit that applies on this server, and freeing their memory."""

from collections.abc import Callable
from typing import Any, cast

import streamlit as st
from streamlit.typing import UploadedFile

from idsenv.data.reading.sources import MAX_UPLOAD_BYTES, Source
from idsenv.store import caps
from idsenv.ui.server.hosting import mode
from idsenv.ui.streamlit_internals import free_upload


def uploader(label: str, key: str, **look: Any) -> Any:
    files = st.file_uploader(label, key=key, **look)
    uploaded = files if isinstance(files, list) else [files]
    for file in uploaded:
        if file is not None:
            _in_use()[file.file_id] = True
    return files


def worked_out[T](file: UploadedFile, given: object, work: Callable[[], T], name: str = "") -> T:
    """The result of `work` on a file, kept until `given` changes or the file is freed."""
    results = st.session_state.setdefault("from uploads", {}).setdefault(file.file_id, {})
    if name not in results or results[name][0] != given:
        results[name] = given, work()
    return cast(T, results[name][1])


def free_unused() -> None:
    """At the end of a page."""
    in_use = _in_use()
    for file_id, was_shown in list(in_use.items()):
        in_use[file_id] = False
        if not was_shown:
            free_upload(file_id)
            st.session_state.get("from uploads", {}).pop(file_id, None)
            del in_use[file_id]


def source_of(file: UploadedFile) -> Source:
    return Source.upload(file.name, file.getvalue(), caps.UNPACKED_MB << 20 if mode.is_classroom else MAX_UPLOAD_BYTES)


def _in_use() -> dict[str, bool]:
    in_use: dict[str, bool] = st.session_state.setdefault("uploads", {})
    return in_use
