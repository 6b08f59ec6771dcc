"""Overruling what was found about a dataset. Each choice is stored with it; runs keep their own copy."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from idsenv.data import Dataset
from idsenv.data.dataset import SplitMethod
from idsenv.store import StoredDataset, Workspace
from idsenv.ui.frame import refusals

_SPLITS: dict[SplitMethod, str] = {
    "distinct": "Random, among distinct records",
    "repeats": "Random, with repeats kept as older papers did",
    "by-file": "By source file",
}


def label(workspace: Workspace, stored: StoredDataset) -> None:
    summary = stored.summary
    names = [column.name for column in summary.columns]
    with st.container(horizontal=True):
        column = st.selectbox(
            "Label column",
            names,
            names.index(summary.label) if summary.label else None,
            help="The answer to learn. Choosing another looks for leaks again, and resets the other choices.",
            key=_key("label", stored),
        )
        classes = list(summary.classes)
        normal = st.selectbox(
            "Normal class",
            classes,
            classes.index(summary.normal) if summary.normal in classes else None,
            placeholder="There is none",
            help="Every other class counts as an attack.",
            key=_key("normal", stored),
        )
    if column and column != summary.label:
        _save(workspace, stored, lambda dataset: dataset.with_label(column))
    elif normal != summary.normal and (normal or summary.normal in classes):
        _save(workspace, stored, lambda dataset: dataset.with_classes(normal=normal))


def columns(workspace: Workspace, stored: StoredDataset) -> None:
    summary, choices = stored.summary, stored.choices
    before = pd.DataFrame(
        {
            "Column": column.name,
            "Role": "left out" if column.name in summary.ignored else "feature",
            "Type": column.kind,
            "Gaps": column.gaps,
            "Reason": summary.ignored.get(column.name) or choices.overruled.get(column.name, ""),
        }
        for column in summary.columns
        if column.name != summary.label
    ).sort_values("Reason", key=lambda reasons: reasons == "", kind="stable", ignore_index=True)
    if stored.workspace != workspace.id:
        st.dataframe(before, hide_index=True)
        return
    with st.form(_key("columns", stored), border=False):
        st.caption(
            "Double-click a role or a type to change it. A number treated as text gets one input for each value."
        )
        after = st.data_editor(
            before,
            hide_index=True,
            disabled=["Column", "Gaps", "Reason"],
            column_config={
                "Role": st.column_config.SelectboxColumn(options=["feature", "left out"], required=True),
                "Type": st.column_config.SelectboxColumn(options=["number", "text"], required=True),
            },
        )
        if st.form_submit_button("Save columns"):
            keep, ignore = (list(after["Column"][after["Role"] == role]) for role in ("feature", "left out"))
            kinds = choices.kinds | dict(after[after["Type"] != before["Type"]][["Column", "Type"]].to_numpy())
            _save(workspace, stored, lambda dataset: dataset.with_columns(keep, ignore).with_choices(kinds=kinds))


def classes(workspace: Workspace, stored: StoredDataset) -> None:
    if (labels := stored.choices.labels) is None:
        return
    present = [name for name in stored.summary.classes | stored.summary.test_classes if name not in labels.merged]
    before = pd.DataFrame(
        {"Class": name, "Use": name not in labels.left_out, "Counts as": labels.merged.get(name, name)}
        for name in dict.fromkeys([*present, *labels.merged, *labels.left_out])
        if name in labels.spellings.values() or name not in labels.merged.values()
    )
    with st.expander("Merge or leave out classes"), st.form(_key("classes", stored), border=False):
        st.caption("To merge classes, give them the same name under Counts as. Untick Use to leave a class out.")
        after = st.data_editor(before, hide_index=True, disabled=["Class"])
        if st.form_submit_button("Save classes"):
            names = dict(zip(after["Class"], after["Counts as"].fillna("").str.strip(), strict=True))
            merged = {name: new for name, new in names.items() if new and new != name}
            left_out = list(after["Class"][~after["Use"]])
            _save(workspace, stored, lambda dataset: dataset.with_classes(merged=merged, left_out=left_out))


def split(workspace: Workspace, stored: StoredDataset) -> None:
    choices, parts = stored.choices, stored.origin.parts
    can_split_by_file = len(parts) > 1 and not stored.origin.test_parts
    methods = [method for method in _SPLITS if method != "by-file" or can_split_by_file]
    if stored.origin.test_parts:
        st.caption("The test file is scored whole. These settings cut validation, and any run set to a random test.")
    with st.form(_key("split", stored), border=False, width=640):
        method = st.radio(
            "How records are held out",
            methods,
            methods.index(choices.split),
            format_func=_SPLITS.__getitem__,
            help="With repeats kept, copies of a test record stay in training, so the score partly measures memory.",
        )
        test_parts = choices.test_parts
        if can_split_by_file:
            names = [f"{number + 1}. {part.name}" for number, part in enumerate(parts)]
            test_parts = st.multiselect(
                "Test files, if by source file", range(len(parts)), test_parts, names.__getitem__
            )
        percent = st.slider("Test share, if random", 5, 80, round(100 * choices.test_share), format="%d%%")
        sample = st.number_input(
            "Stratified subsample",
            min_value=100,
            value=choices.sample,
            step=1000,
            placeholder="Use every record",
            help="Use about this many records of the training file, with classes in proportion. A rare class keeps 20.",
        )
        if st.form_submit_button("Save split"):
            changes = {"split": method, "test_parts": test_parts, "test_share": percent / 100, "sample": sample}
            _save(workspace, stored, lambda dataset: dataset.with_choices(**changes))


def _key(name: str, stored: StoredDataset) -> str:
    """A widget starts afresh whenever the stored choices change."""
    return f"{name}-{stored.id}-{hash(stored.choices.model_dump_json())}"


def _save(workspace: Workspace, stored: StoredDataset, change: Callable[[Dataset], Dataset]) -> None:
    with refusals(), st.spinner("Applying the choice"):
        workspace.datasets.choose(stored, change(workspace.datasets.load(stored)))
        st.rerun()
