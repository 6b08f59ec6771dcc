"""Passing settings on: as a link to the Train page, and as a command."""

from urllib.parse import urlencode, urljoin

import streamlit as st

from idsenv.analysis.repeat import command_for, link_query
from idsenv.config import RunConfig
from idsenv.data.table import quoted
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import form
from idsenv.ui.frame import refusals
from idsenv.ui.pickers import remember
from idsenv.ui.text import plain


def share_link(dataset: StoredDataset, config: RunConfig) -> None:
    st.caption("This link opens Train with these settings. It gives no access to your data or your runs.")
    st.code(urljoin(st.context.url or "", f"Train?{urlencode(link_query(dataset, config))}"), None, wrap_lines=True)


def share_run(workspace: Workspace, run: Run) -> None:
    st.caption("This command repeats the run, on a computer that has imported its dataset under that name.")
    st.code(command_for(workspace, run), None, wrap_lines=True)
    share_link(workspace.datasets.get(run.dataset_id), run.config)


def follow_link(workspace: Workspace) -> None:
    """Fill the form from a shared link, once. A link that is wrong anywhere changes nothing, and says why."""
    given = {key: value for key, value in st.query_params.items() if key not in ("run", "dataset")}
    if given == st.session_state.get("followed"):
        return
    st.session_state["followed"] = dict(given)
    name = given.pop("data", None)
    if strays := [key for key in given if key not in form.FIELDS]:
        st.caption(plain(f"Not settings, so ignored in the link: {quoted(strays)}."))
    if given := {key: value for key, value in given.items() if key in form.FIELDS}:
        with refusals("The link's settings were not used. "):
            form.fill(RunConfig().changed(given))
    if name and (dataset := workspace.datasets.find(name)):
        remember("dataset", dataset.id)
    elif name:
        st.warning(
            plain(f"The link is for a dataset named '{name}', which you do not have. Add it, or choose another.")
        )
