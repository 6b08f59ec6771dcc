"""The teacher's page: who is here, how they are doing, and what is running."""

import streamlit as st

from idsenv.analysis.board import boards
from idsenv.data.demo import DEMO
from idsenv.ui.frame import open_page, refusals, show_tabs
from idsenv.ui.hosting import the_store
from idsenv.ui.results import RUN_LINK
from idsenv.ui.scores import FOUR_PLACES
from idsenv.ui.server import base_urls
from idsenv.ui.text import plain

workspace = open_page("Class")
if workspace.role != "teacher":
    st.info("This page is the teacher's. Its link is printed by `idsenv app --classroom`.")
    st.stop()
store = the_store()

address, code = st.columns([3, 2])
address.metric("Students go to", plain(base_urls()[0]), border=True)
code.metric("Join code", plain(store.classroom.code), border=True)


@st.fragment(run_every=5)
def board() -> None:
    students = {student.id: student.name for student in store.classroom.students()}
    tables = {
        f"{number}. {title}": table for number, (title, table) in enumerate(boards(workspace.runs.all(), students), 1)
    }
    if not tables:
        st.info(f"{len(students)} student(s) have joined. Their best validation scores appear here as runs finish.")
        return
    table = tables[st.selectbox("Only runs on the same data and protocol are ranked together", list(tables))]
    formats = {"Run": RUN_LINK, table.columns[1]: FOUR_PLACES}
    st.dataframe(table, hide_index=True, column_config=formats, height="content")
    st.caption("The best of many tries is partly luck, so read each score beside its number of runs.")


@st.fragment(run_every=2)
def queue() -> None:
    active = workspace.runs.active()
    with st.container(horizontal=True, vertical_alignment="center"):
        stopped = active if st.button("Stop all", icon=":material/stop:", disabled=not active) else []
        st.markdown(f"{len(active)} run(s) are running or queued.")
    for owner in dict.fromkeys(run.workspace for run in active):
        first, *others = theirs = [run for run in active if run.workspace == owner]
        with st.container(horizontal=True, vertical_alignment="center"):
            stopped = theirs if st.button("Stop theirs", key=f"stop-{owner}") else stopped
            more = f", and {len(others)} more" * bool(others)
            what = plain(f"{first.name}, on {first.dataset}, is {first.status}{more}")
            st.markdown(f"**{plain(workspace.runs.owner_name(first))}**: {what}")
    for run in stopped:
        with refusals():
            workspace.runs.stop(run)


def sharing() -> None:
    st.markdown("Students can look at a shared dataset and train on it, but not change it. Each has the demo already.")
    for dataset in workspace.datasets.all():
        if (
            dataset.name != DEMO
            and st.toggle(plain(dataset.name), dataset.shared, key=f"share-{dataset.id}") != dataset.shared
        ):
            workspace.datasets.share(dataset, not dataset.shared)
    st.caption("A student with a run on a dataset keeps the use of it after you stop sharing it.")
    st.caption("Add datasets on the Data page, or a large one with `idsenv import FILE --share`.")


def roll() -> None:
    students = {student.id: student for student in store.classroom.students()}
    st.markdown(plain(f"{len(students)} student(s): {', '.join(student.name for student in students.values())}"))
    chosen = st.multiselect("Students to remove", list(students), format_func=lambda key: students[key].name)
    confirm = st.popover("Remove them", disabled=not chosen)
    if confirm.button("Yes, remove them and delete all their work", type="primary"):
        for key in chosen:
            store.remove_student(students[key])
        st.rerun()


show_tabs("class", {"Board": board, "Queue": queue, "Shared datasets": sharing, "Students": roll})
