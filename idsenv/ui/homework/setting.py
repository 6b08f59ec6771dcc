"""The teacher's forms: setting an assignment, and correcting or deleting one."""

import time
import tomllib
from datetime import tzinfo
from functools import cache, partial
from typing import Any

import streamlit as st
from pydantic import BaseModel

from idsenv.config import RunConfig, choices_of, preset, suggested_values
from idsenv.data.attacker import default_controls
from idsenv.errors import UserError
from idsenv.paths import asset
from idsenv.store import Assignment, Workspace
from idsenv.store.assignments import MAX_TEXT, Opens
from idsenv.ui import actions, address, fields
from idsenv.ui.actions import Done, Press
from idsenv.ui.fields import Sent
from idsenv.ui.homework.clock import as_field, browser_zone, from_field
from idsenv.ui.pickers import pick_dataset
from idsenv.ui.text import plain
from idsenv.ui.train.form import FIELDS
from idsenv.words import counted

_WEEK = 7 * 24 * 3600
_TITLES = {key: str(field.title) for key, field in FIELDS.items()}
_HOLD = {"on": "Held back until the deadline", "off": "Shown as usual"}


class Ready(BaseModel):
    """A starting point for the form."""

    title: str = ""
    text: str = ""
    opens: Opens = "Train"
    fixed: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    holds_test: bool = False
    needs_attacker_columns: bool = False


@cache
def ready_assignments() -> dict[str, Ready]:
    return {key: Ready(**table) for key, table in tomllib.loads(asset("assignments.toml")).items()}


def accept_forms(workspace: Workspace) -> None:
    fields.accept("set", partial(_set, workspace))
    fields.accept("change", partial(_change, workspace))


def new_assignment(workspace: Workspace) -> None:
    starts = {"own": "An empty form"} | {key: ready.title for key, ready in ready_assignments().items()}
    left, right = st.columns(2)
    start = left.selectbox(
        "Start from", list(starts), format_func=starts.__getitem__, key=address.kept("ready", "own", starts)
    )
    with right:
        dataset = pick_dataset(workspace)
    ready, zone = ready_assignments().get(start, Ready()), browser_zone()
    fixed = _pick_settings(left, "Settings to fix, beside the split", "ready.fixed", list(ready.fixed))
    varied = _pick_settings(right, "Settings for Compare to vary", "ready.varied", list(ready.grid))
    if ready.needs_attacker_columns and not default_controls(dataset.summary.number_features):
        fixed = list(dict.fromkeys([*fixed, "attacker_controls"]))  # nothing else would tell which they are
    pages = {"Compare": "Compare"} if varied else {"Train": "Train", "Compare": "Compare"}
    controls = [
        *_wording(zone),
        fields.choice("opens", "The students' button opens", pages),
        "<div></div>",
        *map(_fixed_value, fixed),
        *(fields.line(f"grid.{key}", f"Vary: {_TITLES[key]}, with commas between") for key in varied),
        fields.buttons({"set": "Set the assignment"}, "This is not set yet."),
    ]
    stored = {
        "title": ready.title,
        "text": ready.text,
        "deadline": f"{as_field(time.time() + _WEEK, zone)[:10]}T23:59",
        "hold": _as_text(ready.holds_test),
        "opens": "Compare" if varied else ready.opens,
        **{f"fixed.{key}": _as_text(ready.fixed.get(key, getattr(preset(), key))) for key in fixed},
        **{f"grid.{key}": ", ".join(map(_as_text, ready.grid.get(key) or suggested_values(key))) for key in varied},
    }
    newest = "".join(assignment.id for assignment in workspace.assignments.all()[:1])  # so that the next starts afresh
    fields.show("set", {"dataset": dataset.id}, controls, stored, subject=f"{start} {newest}")
    st.caption(
        "Setting it shares the dataset with the class. Its data and fixed settings cannot be changed afterwards. "
        "Holding test scores back cannot stop a student who has the public file."
    )


def change_or_delete(workspace: Workspace, assignment: Assignment, handed_in: int) -> None:
    zone = browser_zone()
    stored = {
        "title": assignment.title,
        "text": assignment.text,
        "deadline": as_field(assignment.deadline, zone),
        "hold": _as_text(assignment.holds_test),
    }
    controls = [*_wording(zone), fields.buttons({"change": "Save the changes"}, "This is not saved yet.")]
    fields.show("change", {"assignment": assignment.id}, controls, stored)
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{assignment.id}"):
        loss = f"Its {counted(handed_in, 'hand-in')}, with their answers, reports and marks, will be removed for good."
        st.markdown(f"Delete **{plain(assignment.title)}**? {loss} The students keep their runs.")
        delete = partial(_delete, workspace, assignment, handed_in)
        actions.button("Yes, delete it", f"delete-{assignment.id}", delete, type="primary")


def _pick_settings(column: Any, label: str, name: str, default: list[str]) -> list[str]:
    key = address.kept(name, default, _TITLES)
    return list(column.multiselect(label, list(_TITLES), format_func=_TITLES.__getitem__, key=key, placeholder="None"))


def _wording(zone: tzinfo) -> list[str]:
    return [
        fields.line("title", "Title"),
        fields.box("text", f"Text, of up to {MAX_TEXT:,} characters"),
        fields.line("deadline", f"Deadline ({zone})", "datetime-local"),
        fields.choice("hold", "Test scores", _HOLD),
    ]


def _fixed_value(key: str) -> str:
    name, label = f"fixed.{key}", f"Fix: {_TITLES[key]}"
    options = ["on", "off"] if RunConfig.model_fields[key].annotation is bool else choices_of(key)
    return fields.choice(name, label, {one: one for one in options}) if options else fields.line(name, label)


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "" if value is None else str(value)


def _set(workspace: Workspace, sent: Sent, _: Press) -> Done:
    values = sent.values
    fixed, grid = (
        {name.removeprefix(start): text.strip() for name, text in values.items() if name.startswith(start)}
        for start in ("fixed.", "grid.")
    )
    assignment = workspace.assignments.set(
        values["title"],
        values["text"],
        workspace.datasets.get(sent.about["dataset"]),
        from_field(values["deadline"], browser_zone()),
        fixed,
        "Train" if values["opens"] == "Train" and not grid else "Compare",
        {key: [value.strip() for value in text.split(",") if value.strip()] for key, text in grid.items()},
        values["hold"] == "on",
    )
    message = f"Set '{assignment.title}'. The class sees it on Home, and can use '{assignment.dataset}'."
    return Done(message, {"assignment": assignment.id}, forget=("ready",))


def _change(workspace: Workspace, sent: Sent, _: Press) -> Done:
    deadline, hold = sent.if_edited("deadline"), sent.if_edited("hold")
    changed = workspace.assignments.change(
        workspace.assignments.get(sent.about["assignment"]),
        sent.if_edited("title"),
        sent.if_edited("text"),
        None if deadline is None else from_field(deadline, browser_zone()),
        None if hold is None else hold == "on",
    )
    return Done(f"Saved '{changed.title}'.")


def _delete(workspace: Workspace, assignment: Assignment, handed_in: int, _: Press) -> Done:
    with workspace.all_or_nothing():
        if len(workspace.hand_ins.all(assignment)) > handed_in:
            raise UserError("More students have handed in since this page was drawn. Nothing was deleted.")
        workspace.assignments.delete(assignment)
    return Done(f"Deleted the assignment '{assignment.title}'.", deleted=assignment.id)
