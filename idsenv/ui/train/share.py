"""Passing settings on: as a link to the Train page, and as a command."""

from urllib.parse import urlencode, urljoin

import streamlit as st

from idsenv.analysis.repeat import command_for, link_query
from idsenv.config import RunConfig
from idsenv.data.reading.names import quoted
from idsenv.errors import UserError
from idsenv.released import with_later_settings
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import actions, address
from idsenv.ui.train import form

_OTHER_KEYS = ("homework", "data", "files", "choices", "dataset", "run", "again", "slow")


def share_link(dataset: StoredDataset, config: RunConfig) -> None:
    st.caption("This link opens Train with these settings. It gives no access to your data or your runs.")
    st.code(urljoin(st.context.url or "", f"Train?{urlencode(link_query(dataset, config))}"), None, wrap_lines=True)


def share_run(workspace: Workspace, run: Run) -> None:
    st.caption("This command repeats the run here. Another computer needs the same dataset, with the same choices.")
    st.code(command_for(workspace, run), None, wrap_lines=True)
    if not run.opens_on_train:
        return
    dataset = workspace.datasets.get(run.data.id).model_copy(update={"choices": run.data.choices})
    share_link(dataset, run.config)


def follow_link(workspace: Workspace) -> None:
    """Turn a shared link into the Train page's own choices. A link that is wrong anywhere is not used."""
    given = address.chosen()
    problems = []
    if strays := [key for key in given if key.partition(".")[0] not in (*form.FIELDS, *_OTHER_KEYS)]:
        problems.append(f"Not settings, so ignored in the link: {quoted(strays)}.")
    address.forget(*strays, "data", "files", "choices")
    if "data" in given:
        try:  # a link names every setting that there was when it was made
            form.fill(
                RunConfig().changed(with_later_settings({key: given[key] for key in given if key in form.FIELDS}))
            )
        except UserError as error:
            address.forget(*form.FIELDS)
            problems.append(f"The link's settings were not used. {error}")
        try:
            dataset = _linked_dataset(workspace, given["data"], given.get("files"))
            address.choose("dataset", dataset.id)
            if given.get("choices") not in (None, dataset.choices.fingerprint):
                raise UserError(
                    f"The link was made with other classes, columns or another split than '{dataset.name}' has here, "
                    "so the results will differ. The Methods tab of the original run lists its choices."
                )
        except UserError as error:
            problems.append(str(error))
    if problems:
        actions.warn(" ".join(problems))


def _linked_dataset(workspace: Workspace, name: str, fingerprint: str | None) -> StoredDataset:
    """By its files, since two people can give one name to different data."""
    named = workspace.datasets.find(name)
    if named and fingerprint in (None, named.origin.fingerprint):
        return named
    for dataset in workspace.datasets.all():
        if dataset.origin.fingerprint == fingerprint:
            return dataset
    if named:
        raise UserError(f"The link is for a dataset named '{name}'. Yours has that name, but is made of other files.")
    raise UserError(f"The link is for a dataset named '{name}', which you do not have. Add it, or choose another.")
