"""The Homework tab of Class: who has handed in, and each answer beside its result, to be marked."""

from functools import partial

import streamlit as st

from idsenv.paths import asset
from idsenv.rates import decimal
from idsenv.store import Assignment, Workspace
from idsenv.store.hand_ins import MAX_COMMENT, MAX_MARK, HandIn, Snapshot
from idsenv.ui import address, fields
from idsenv.ui.actions import Done, Press
from idsenv.ui.fields import Sent
from idsenv.ui.homework import setting
from idsenv.ui.homework.clock import browser_zone, time_text
from idsenv.ui.homework.exports import class_csv, class_table, receipt_text, reports_zip
from idsenv.ui.homework.student import terms
from idsenv.ui.pickers import pick
from idsenv.ui.results.scores import FOUR_PLACES
from idsenv.ui.server.downloads import download
from idsenv.ui.server.hosting import the_store
from idsenv.ui.text import plain
from idsenv.words import counted

_STUDENT = "assignment.student"


def homework(workspace: Workspace) -> None:
    fields.accept("mark", partial(_mark, workspace))
    setting.accept_forms(workspace)
    assignments = {assignment.id: assignment for assignment in workspace.assignments.all()}
    titles = {key: assignment.title for key, assignment in assignments.items()} | {"new": "Set a new assignment"}
    row = st.container(horizontal=True, vertical_alignment="center")
    with row:
        assignment = assignments.get(pick("assignment", "Assignment", titles, label_visibility="collapsed"))
    if assignment is None:
        setting.new_assignment(workspace)
        return
    classroom, zone = the_store().classroom, browser_zone()
    students, hand_ins = classroom.students(), workspace.hand_ins.all(assignment)
    with row:
        # Named by the assignment, so that a link can never give another one's file.
        marks, reports = f"marks-{assignment.id}.csv", f"reports-{assignment.id}.zip"
        download("Class list as CSV", marks, lambda: class_csv(workspace, assignment, classroom.students(), zone))
        download("Reports as zip", reports, lambda: reports_zip(workspace, assignment, classroom.students(), zone))
    late = sum(hand_in.is_late(assignment) for hand_in in hand_ins.values())
    marked = sum(hand_in.mark is not None for hand_in in hand_ins.values())
    st.info(
        f"Handed in: {len(hand_ins)} of {counted(len(students), 'student')}, {late} late. Marked: {marked}. "
        f"The deadline {'is' if assignment.is_open else 'was'} {plain(time_text(assignment.deadline, zone))}.",
        icon=":material/assignment:",
    )
    with st.container():
        if names := {student.id: student.name for student in students if student.id in hand_ins}:
            _read_and_mark(workspace, assignment, hand_ins, names)
    if students:
        table = class_table(workspace, assignment, students, zone)
        shown = table[["name", "number", "time", "late", "metric", "validation", "test", "mark"]]
        times = [time_text(hand_ins[one.id].time, zone) if one.id in hand_ins else "not handed in" for one in students]
        shown = shown.assign(time=times).rename(columns=str.capitalize)
        st.markdown("**The whole class**")
        formats = {"Validation": FOUR_PLACES, "Test": FOUR_PLACES}
        st.dataframe(shown, hide_index=True, column_config=formats, placeholder="")
    st.caption(plain(terms(assignment)))
    folded = st.expander("Change or delete it", key=address.kept("assignment.change", False), on_change="rerun")
    if folded.open:
        with folded:
            setting.change_or_delete(workspace, assignment, len(hand_ins))


def _read_and_mark(
    workspace: Workspace, assignment: Assignment, hand_ins: dict[str, HandIn], names: dict[str, str]
) -> None:
    order = list(names)
    first_unmarked = next((key for key in order if not hand_ins[key].mark), None)
    reading, result = st.columns(2, gap="medium")
    with reading:
        student = pick(_STUDENT, "Student", names, first_unmarked, label_visibility="collapsed")
        hand_in, place = hand_ins[student], order.index(student)
        st.caption(plain(receipt_text(hand_in, assignment, browser_zone())))
        with st.container(border=True):
            st.text(hand_in.answer)
    assert hand_in.snapshot is not None
    with result:
        with st.container():
            st.markdown(f"**{plain(_scores(hand_in.snapshot))}**" if hand_in.snapshot.metric else "")
            st.markdown(plain(hand_in.snapshot.conclusion))
            if (earlier := hand_in.last_mark) and not hand_in.mark:
                given = " / ".join(filter(None, [earlier.text, earlier.comment]))
                st.warning(plain(f"This replaced the hand-in {earlier.receipt}, for which you gave: {given}"))
        _mark_form(assignment, hand_in, order[place - 1], order[(place + 1) % len(order)])
    st.html(f"<style>{asset('tables.css')}</style>{hand_in.snapshot.table}")


def _scores(snapshot: Snapshot) -> str:
    validation, test = (
        "none" if value is None else decimal(value, 3) for value in (snapshot.validation, snapshot.test)
    )
    scores = f"{snapshot.metric} {validation} on validation, and {test} on test"
    if not snapshot.setting:
        return f"One seed: {scores}."
    return f"Best on validation is {snapshot.setting}. Mean of {counted(snapshot.seeds or 0, 'seed')}: {scores}."


def _mark_form(assignment: Assignment, hand_in: HandIn, before: str, after: str) -> None:
    mark = hand_in.mark
    about = {"assignment": assignment.id, "student": hand_in.student, "receipt": hand_in.receipt}
    controls = [
        fields.line("mark", f"Mark, of up to {MAX_MARK} characters"),
        fields.box("comment", f"Comment, of up to {MAX_COMMENT:,} characters. The student sees both at once"),
        fields.buttons({"next": "Save and next", "previous": "Save and previous"}, "This is not saved yet."),
    ]
    stored = {"mark": mark.text, "comment": mark.comment} if mark else {}
    about |= {"previous": before, "next": after}  # where each button leads
    fields.show("mark", about, controls, stored, saves_on_leaving=True, subject=hand_in.receipt)


def _mark(workspace: Workspace, sent: Sent, _: Press) -> Done:
    about = sent.about
    assignment = workspace.assignments.get(about["assignment"])
    if sent.edited:
        text, comment = sent.if_edited("mark"), sent.if_edited("comment")
        workspace.hand_ins.mark(assignment, about["student"], about["receipt"], text, comment)
    return Done(choose={"assignment": assignment.id, _STUDENT: about[sent.button]}) if sent.button else Done()
