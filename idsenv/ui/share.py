"""Passing settings on: as a link to the Train page, and as a command."""

from urllib.parse import urlencode, urljoin

import streamlit as st

from idsenv.analysis.repeat import command_for, link_query
from idsenv.config import RunConfig
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import form
from idsenv.ui.frame import refusals
from idsenv.ui.pickers import remember
from idsenv.ui.text import plain


def share_link(dataset: StoredDataset, config: RunConfig) -> None:
    st.caption("This link opens Train with these settings. It gives no access to your data or your runs.")
    st.code(urljoin(st.context.url or "", f"Train?{urlencode(link_query(dataset, config))}"), None, wrap_lines=True)


def share_run(workspace: Workspace, run: Run) -> None:
    st.caption("This command repeats the run.")
    st.code(command_for(workspace, run), None, wrap_lines=True)
    share_link(workspace.datasets.get(run.dataset_id), run.config)


def follow_link(workspace: Workspace) -> None:
    """Fill the form from a shared link, once. A link that is wrong anywhere changes nothing, and says why."""
    given = {key: st.query_params.pop(key) for key in list(st.query_params) if key not in ("run", "dataset")}
    name = given.pop("data", None)
    if given:
        with refusals("The link's settings were not used. "):
            form.fill(RunConfig().changed(given))
    if name and (dataset := workspace.datasets.find(name)):
        remember("dataset", dataset.id)
    elif name:
        st.warning(
            plain(f"The link is for a dataset named '{name}', which you do not have. Add it, or choose another.")
        )
