"""What every page starts with, and the few pieces that all of them share."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import streamlit as st

from idsenv.errors import UserError
from idsenv.paths import asset
from idsenv.store import Workspace
from idsenv.ui import actions, address
from idsenv.ui.server import uploads
from idsenv.ui.server.hosting import COOKIE, mode, the_pool, the_store, workspace_for
from idsenv.ui.text import plain, shortened


class Page(NamedTuple):
    path: str
    icon: str
    purpose: str  # one sentence on what the page answers
    heading: str | None = None  # where the page's name would say too little


PAGES = {
    "Home": Page(
        "app.py",
        "shield",
        "A deep Q-network gives each record of traffic a **verdict**, normal or which attack, and learns only from the "
        "reward that a right verdict earns.",
        "Watch an agent learn to spot network attacks",
    ),
    "Data": Page("pages/1_Data.py", "table", "What is in your file, and what will the agent see?"),
    "Train": Page("pages/2_Train.py", "play_circle", "Does an agent learn from this data, with these settings?"),
    "Results": Page("pages/3_Results.py", "fact_check", "How good is this run, and where does it fail?"),
    "Compare": Page("pages/4_Compare.py", "balance", "Which setting is better, and is that more than luck?"),
    "Detect": Page("pages/5_Detect.py", "radar", "What does a model find in your traffic, and is it of use there?"),
    "Defend": Page(
        "pages/9_Defend.py", "security", "Can an agent learn when to block a host better than a simple rule does?"
    ),
    "Learn": Page("pages/6_Learn.py", "school", "How does deep Q-learning work, one step at a time?"),
    "Papers": Page("pages/7_Papers.py", "article", "Do the published results hold when they are measured again?"),
    "Class": Page("pages/8_Class.py", "groups", "How is the class doing, and what has it handed in?"),
    "Glossary": Page("pages/10_Glossary.py", "dictionary", "What do the words on these pages mean?"),
}
_JOURNEY = ("Home", "Data", "Train", "Results", "Compare", "Detect", "Defend")
_APART = ("Learn", "Papers", "Class", "Glossary")


def run_page(title: str, show: Callable[[Workspace], object]) -> None:
    """Set-up, access, navigation and actions, then `show`. A deep link runs its page alone, so each page calls this."""
    st.set_page_config(page_title=f"{title} · idsenv", page_icon=asset("logo.svg"), layout="wide")
    st.html(f"<style>{asset('page.css')}</style>")
    with refusals():
        the_store().database.check_present()
        if (workspace := workspace_for(st.context.cookies)) is None:
            st.html(f"<script>window.idsenvLeave?.({json.dumps(mode.base)})</script>", unsafe_allow_javascript=True)
            raise UserError("You are signed out. Reload the page to join.")
        if st.session_state.setdefault("workspace", workspace.id) != workspace.id:
            st.session_state.clear()  # a session never passes from one person to another
            st.rerun()
        st.session_state["holds"] = workspace.holds.now()  # before any run is read, for the page's downloads
        if address.read(title):
            actions.clear_notice()
        _navigation(title, workspace)
        _heading(title)
        outbox = st.container(key="outbox")  # in one place on every drawing, and filled last
        with st.container(key="notice"):
            notice = st.empty()
            _act()
        with refusals():
            show(workspace)
        with notice.container():
            actions.show_notice()
            if workspace.role != "student" and (problem := the_pool().backup_problem):
                st.warning(plain(problem), icon=":material/warning:")
        with outbox:
            actions.acknowledge()
            address.write()
        uploads.free_unused()


def fragment(show: Callable[[], None], every: float | None) -> None:
    """Part of a page that is redrawn alone: every so many seconds, and when one of its own widgets changes."""
    is_alone = False  # the first time, the whole page is being drawn

    @st.fragment(run_every=every)
    def part() -> None:
        nonlocal is_alone
        if is_alone:
            address.read_widgets()
            if actions.are_waiting():
                st.rerun()  # the whole page, which does them
        with refusals():
            show()
        if is_alone:
            address.write()
        is_alone = True

    part()


def link(page: str, label: str, **query: str) -> None:
    path, icon = PAGES[page].path, PAGES[page].icon
    if page == address.current_page() and query:  # Streamlit does not tell a link to the same page from a redraw
        done = actions.Done(choose=query)
        name = f"open-{'-'.join(query.values())}"
        actions.button(label, name, lambda _: done, icon=f":material/{icon}:", type="tertiary")
    else:
        st.page_link(path, label=label, icon=f":material/{icon}:", query_params=query)


def show_tabs(views: Mapping[str, Callable[[], object]], default: str | None = None) -> None:
    """Only the open tab is worked out."""
    names = list(views)
    # Streamlit forgets the open tab when the row of tabs changes, so the whole row counts as each tab's label.
    key = address.kept("tab", default or names[0], dict.fromkeys(names, names))
    for tab, view in zip(st.tabs(names, key=key, on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, refusals():
                view()


@contextmanager
def refusals() -> Iterator[None]:
    """Show what the user can fix as a message, in place."""
    try:
        yield
    except UserError as error:
        st.error(plain(error), icon=":material/error:")
    except OSError as error:
        st.error(plain(f"The store could not be read or written: {error}."), icon=":material/error:")


def _navigation(title: str, workspace: Workspace) -> None:
    with st.container(key="navigation", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.image(asset("logo.svg"), width=26)
        for name in _JOURNEY:
            _page_link(name, title)
        with st.container(key="apart", horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
            for name in _APART:
                if name != "Class" or workspace.role == "teacher":
                    _page_link(name, title)
            if workspace.role != "local":
                _account(workspace)
        code = "".join(asset(name) for name in ("page.js", "presses.js", "address.js"))
        script = f'<script data-visit="{actions.visit()}">{code}</script>'
        st.html(script, width="content", unsafe_allow_javascript=True)


def _heading(title: str) -> None:
    """The title and the sentence share a line where they fit, which leaves the first screen to the conclusion."""
    page = PAGES[title]
    with st.container(key="heading", horizontal=True, gap=None):
        st.title(page.heading or title, anchor=False, width="content")
        st.markdown(page.purpose, width="content")


def _page_link(name: str, title: str) -> None:
    with st.container(key="here" if name == title else None, width="content"):
        st.page_link(PAGES[name].path, label=name)


def _account(workspace: Workspace) -> None:
    classroom = the_store().classroom
    # Opening it runs the page again, so a tab that has been signed out never shows the code.
    name = plain(shortened(workspace.name, 16))
    menu = st.popover(name, icon=":material/person:", type="tertiary", key="account", on_change="rerun")
    with menu:
        if workspace.role == "student" and menu.open:
            st.markdown("Your personal code opens your work on any device. Keep it private.", width=260)
            st.code(classroom.personal_code(workspace.id), None)
        if st.button("Sign out", icon=":material/logout:"):
            classroom.sign_out(st.context.cookies.get(COOKIE, ""))
            st.rerun()


def _act() -> None:
    for result in actions.run_waiting():
        if result.page and result.page != address.current_page():
            address.switch_page(PAGES[result.page].path)
