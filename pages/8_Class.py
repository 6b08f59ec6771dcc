"""The teacher's page: who is here, how they are doing, what they have handed in, and what is running."""

from functools import partial

import streamlit as st

from idsenv.analysis.board import boards
from idsenv.csv_files import csv_bytes
from idsenv.data.reading.names import quoted
from idsenv.errors import UserError
from idsenv.rates import decimal
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.classroom import Person
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.frame import fragment, run_page, show_tabs
from idsenv.ui.homework.marking import homework
from idsenv.ui.pickers import pick
from idsenv.ui.results.overview import RUN_LINK
from idsenv.ui.results.scores import FOUR_PLACES
from idsenv.ui.server.downloads import download
from idsenv.ui.server.hosting import the_store
from idsenv.ui.server.launch import base_urls
from idsenv.ui.text import plain
from idsenv.words import counted


def show(workspace: Workspace) -> None:
    if workspace.role != "teacher":
        st.info("This page is the teacher's. Its link is printed when the classroom's server starts.")
        return
    with st.container(key="class-address"):
        ways_in = {"Students go to": base_urls()[0], "Join code": the_store().classroom.code}
        for column, (label, text) in zip(st.columns([3, 2]), ways_in.items(), strict=True):
            column.caption(label)
            column.code(text, None, wrap_lines=True)  # as code, so that a copy of it is exact
    show_tabs(
        {
            "Board": lambda: fragment(partial(board, workspace), 5),
            "Homework": partial(homework, workspace),
            "Queue": lambda: fragment(partial(queue, workspace), 2),
            "Shared datasets": partial(sharing, workspace),
            "Students": roll,
        }
    )


def board(workspace: Workspace) -> None:
    students = {student.id: student.name for student in the_store().classroom.students()}
    found = boards(workspace.runs.all(), students)
    if not found:
        st.info(
            f"The class has {counted(len(students), 'student')}. Their best validation scores appear as runs finish."
        )
        return
    titles = unique_labels({key: found[key].title for key in found})
    conclusion = st.empty()
    title, table = found[pick("board", "Only runs on the same data, protocol and split are ranked together", titles)]
    score = table.columns[1]
    conclusion.info(
        f"The class has {counted(len(students), 'student')}, with {len(table)} on this board. "
        f"{score} so far: {decimal(table[score].max(), 4)}.",
        icon=":material/groups:",
    )
    formats = {"Run": RUN_LINK, score: FOUR_PLACES}
    st.dataframe(table, hide_index=True, column_config=formats, height="content")
    st.caption("The best of many tries is partly luck, so read each score beside its number of runs.")
    rows = table.assign(Run=table["Run"].str.removeprefix("Results?run="), Board=title)
    download("Board as CSV", "board.csv", lambda: csv_bytes(rows))


def unique_labels(titles: dict[str, str]) -> dict[str, str]:
    uses = list(titles.values())
    return {key: f"{title} · {key[:4]}" if uses.count(title) > 1 else title for key, title in titles.items()}


def queue(workspace: Workspace) -> None:
    active = workspace.runs.active()
    with st.container(horizontal=True, vertical_alignment="center"):
        stop_all = partial(stop, workspace, active, "the class")
        actions.button("Stop all", "stop-all", stop_all, icon=":material/stop:", disabled=not active)
        st.markdown(f"Running or queued: {counted(len(active), 'run')}.")
    for owner in dict.fromkeys(run.workspace for run in active):
        theirs = [run for run in active if run.workspace == owner]
        first, others = theirs[0], theirs[1:]
        name = workspace.runs.owner_name(first)
        with st.container(horizontal=True, vertical_alignment="center"):
            actions.button("Stop theirs", f"stop-{owner}", partial(stop, workspace, theirs, name))
            what = f"{first.name} is {first.status}" + (f", and {len(others)} more" if others else "")
            st.markdown(f"**{plain(name)}**: {plain(what)}")


def stop(workspace: Workspace, runs: list[Run], whose: str, _: Press) -> Done:
    stopped = sum(workspace.runs.stop(run) for run in runs if workspace.runs.find(run.id))
    if stopped:
        return Done(f"Stopped {counted(stopped, 'run')} of {whose}.")
    return Done(f"Those runs of {whose} had already ended.")


def sharing(workspace: Workspace) -> None:
    st.markdown("Students can look at a shared dataset and train on it, but not change it. Each has the demo already.")
    for dataset in workspace.datasets.all():
        if dataset.shared or not dataset.origin.synthetic:
            with st.container(horizontal=True, vertical_alignment="center"):
                label, name = ("Stop sharing", "unshare") if dataset.shared else ("Share", "share")
                change = partial(share, workspace, dataset, not dataset.shared)
                actions.button(label, f"{name}-{dataset.id}", change, width=130)
                st.markdown(f"**{plain(dataset.name)}** is {'shared' if dataset.shared else 'not shared'}.")
    st.caption("A student with a run on a dataset keeps the use of it after you stop sharing it.")
    st.caption("Add datasets on the Data page, or a large one with `idsenv import FILE --share`.")


def share(workspace: Workspace, dataset: StoredDataset, is_shared: bool, _: Press) -> Done:
    name = workspace.datasets.share(dataset, is_shared).name
    return Done(f"'{name}' is shared with the class." if is_shared else f"'{name}' is no longer shared.")


def roll() -> None:
    students = {student.id: student for student in the_store().classroom.students()}
    names = {key: student.name for key, student in students.items()}
    st.markdown(plain(f"{counted(len(students), 'student')}: {', '.join(names.values())}"))
    text = "It opens that student's work on any device, so do not show it on the projector."
    looked_up = st.selectbox("Look up a personal code", list(names), None, format_func=names.__getitem__, help=text)
    if looked_up:
        st.code(the_store().classroom.personal_code(looked_up), None)
    key = address.kept("remove", [], names)
    chosen = st.multiselect("Students to remove", list(names), format_func=names.__getitem__, key=key)
    name = f"remove-{'-'.join(chosen)}"
    with st.popover("Remove them", disabled=not chosen, key=name):
        st.markdown(plain(f"Remove {quoted(map(names.__getitem__, chosen), 30)}? Their hand-ins and marks go too."))
        action = partial(remove, [students[key] for key in chosen])
        actions.button("Yes, remove them and delete all their work", name, action, type="primary")


def remove(students: list[Person], _: Press) -> Done:
    removed = [student.name for student in students if the_store().remove_student(student)]
    if not removed:
        raise UserError(f"{quoted(student.name for student in students)} had already been removed.")
    return Done(f"Removed {quoted(removed)} and deleted their work.", forget=("remove",))


run_page("Class", show)
