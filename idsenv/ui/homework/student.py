"""Home, for a student: each assignment, with the way to start it, hand it in and read its mark."""

from functools import partial

import streamlit as st

from idsenv.analysis.prose import setting_title, value_text
from idsenv.config import SPLIT_KEYS, RunConfig
from idsenv.store import Assignment, Workspace
from idsenv.store.hand_ins import MAX_ANSWER, HandIn, check_is_not_stale
from idsenv.ui import actions, address, fields
from idsenv.ui.actions import Done, Press
from idsenv.ui.compare.new_study import choices_for
from idsenv.ui.fields import Sent
from idsenv.ui.homework.clock import browser_zone, time_text
from idsenv.ui.homework.exports import receipt_text
from idsenv.ui.homework.reminder import HOMEWORK
from idsenv.ui.homework.snapshot import describe
from idsenv.ui.text import plain
from idsenv.ui.train import form
from idsenv.ui.train.earlier_choices import CHOICES_OF


def show_assignments(workspace: Workspace) -> None:
    fields.accept("hand-in", partial(_hand_in, workspace))
    if not (assignments := workspace.assignments.all()):
        return
    with st.container(gap="xsmall"):
        for assignment in assignments:
            with st.container(border=True, key=f"assignment-{assignment.id}"):
                _assignment(workspace, assignment)


def terms(assignment: Assignment) -> str:
    """Its data and fixed settings. The usual split goes without saying."""
    usual = RunConfig()
    fixed = [
        f"{setting_title(key)} {value_text(value)}"
        for key, value in assignment.fixed_in_effect.items()
        if key not in SPLIT_KEYS or value != getattr(usual, key)
    ]
    synthetic = " (synthetic)" if assignment.origin.synthetic else ""
    text = f"Data: {assignment.dataset}{synthetic}. Fixed: {', '.join(['its label, columns and split', *fixed])}."
    return f"{text} Test scores are held back until the deadline." if assignment.is_holding else text


def _badge(assignment: Assignment, hand_in: HandIn | None) -> str:
    if hand_in is None:
        return ":orange-badge[Not handed in]"
    if hand_in.mark:
        return ":blue-badge[Marked]"
    return ":orange-badge[Handed in late]" if hand_in.is_late(assignment) else ":green-badge[Handed in]"


def _assignment(workspace: Workspace, assignment: Assignment) -> None:
    hand_in, is_shown = workspace.hand_ins.own(assignment), address.value(HOMEWORK) == assignment.id
    with st.container(horizontal=True, vertical_alignment="center"):
        due = plain(time_text(assignment.deadline, browser_zone()))
        st.markdown(
            f"Homework: **{plain(assignment.title)}** · due {due} {_badge(assignment, hand_in)}", width="stretch"
        )
        if is_shown:
            actions.button("Close", f"close-{assignment.id}", lambda _: Done(forget=(HOMEWORK,)))
        else:
            label = "See your hand-in" if hand_in else "Read it and hand in"
            actions.button(label, f"read-{assignment.id}", lambda _: Done(choose={HOMEWORK: assignment.id}))
        start = partial(_start, workspace, assignment)
        actions.button(f"Open in {assignment.opens}", f"start-{assignment.id}", start, icon=":material/play_arrow:")
    if not is_shown:
        return
    task, work = st.columns(2, gap="medium")
    with task:
        st.text(assignment.text)
        st.caption(plain(terms(assignment)))
    with work:
        with st.container():
            if hand_in:
                _receipt(assignment, hand_in)
        if assignment.is_open or hand_in is None:
            _form(workspace, assignment, hand_in)


def _start(workspace: Workspace, seen: Assignment, _: Press) -> Done:
    assignment = workspace.assignments.current(seen)
    data = {"dataset": workspace.assignments.dataset_of(assignment).id, CHOICES_OF: assignment.id}
    data[HOMEWORK] = assignment.id
    form.fill(assignment.config)
    if assignment.opens == "Train":
        return Done(choose=data, page="Train")
    return Done(choose=data | choices_for(assignment.config, assignment.grid), page="Compare")


def _receipt(assignment: Assignment, hand_in: HandIn) -> None:
    if mark := hand_in.mark:
        with st.container(border=True):
            st.markdown(f"**Mark: {plain(mark.text)}**" if mark.text else "**The teacher's comment**")
            st.text(mark.comment)
    elif hand_in.last_mark:
        st.caption(f"The teacher had marked the hand-in {hand_in.last_mark.receipt}, which this one replaced.")
    st.success(plain(receipt_text(hand_in, assignment, browser_zone())), icon=":material/receipt:")
    st.text(hand_in.answer)


def _form(workspace: Workspace, assignment: Assignment, hand_in: HandIn | None) -> None:
    runs = [run for run in workspace.runs.listing() if run.status == "finished" and run.study is None]
    options = {key: f"Study: {name}" for key, name in workspace.studies.names().items()}
    options |= {run.id: f"Run: {run.name}" for run in runs if not run.job.is_incidental}
    if hand_in:
        options.setdefault(hand_in.work_id, f"The deleted {hand_in.work}, as it was handed in")
    controls = [
        fields.choice("work", "Run or study", {"": "Choose one" if options else "None has finished yet"} | options),
        fields.line("number", "Student number (optional)"),
        fields.box("answer", f"Your answer, of up to {MAX_ANSWER:,} characters"),
        fields.buttons({"give": "Replace my hand-in" if hand_in else "Hand in"}, "This is not handed in yet."),
    ]
    stored = {"number": workspace.hand_ins.numbers()[workspace.id]}
    if hand_in:
        stored |= {"work": hand_in.work_id, "answer": hand_in.answer}
    fields.show("hand-in", {"assignment": assignment.id}, controls, stored, place=assignment.id)
    if assignment.is_open:
        st.caption("You can replace it until the deadline. It is kept as it is, even if you delete the run or study.")
    else:
        st.caption("The deadline has passed. You can still hand in once, and it will count as late.")


def _hand_in(workspace: Workspace, sent: Sent, press: Press) -> Done:
    assignment = workspace.assignments.get(sent.about["assignment"])
    work, answer, number = sent.values["work"], sent.values["answer"], sent.if_edited("number")
    is_as_drawn = not {"work", "answer"} & set(sent.edited)
    if (stored := workspace.hand_ins.own(assignment)) and is_as_drawn:
        check_is_not_stale(stored, work, answer)
    new, old = workspace.hand_ins.give(assignment, work, answer, press.pressed, describe, number)
    if old is None:
        return Done(f"Handed in{' late' if new.is_late(assignment) else ''}. Your receipt is {new.receipt}.")
    if old.receipt == new.receipt:
        return Done(f"That had already been handed in. Your receipt is still {new.receipt}.")
    return Done(f"This replaced your hand-in {old.receipt}. Your new receipt is {new.receipt}.")
