"""What every page starts with, and the few pieces that all of them share."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import streamlit as st

from idsenv.errors import UserError
from idsenv.paths import asset
from idsenv.store import Workspace
from idsenv.ui.hosting import workspace_for
from idsenv.ui.text import plain

PAGES = {
    "Home": ("app.py", "shield"),
    "Data": ("pages/1_Data.py", "table"),
    "Train": ("pages/2_Train.py", "play_circle"),
    "Results": ("pages/3_Results.py", "fact_check"),
    "Compare": ("pages/4_Compare.py", "balance"),
    "Detect": ("pages/5_Detect.py", "radar"),
    "Learn": ("pages/6_Learn.py", "school"),
    "Papers": ("pages/7_Papers.py", "article"),
    "Class": ("pages/8_Class.py", "groups"),
}


def open_page(title: str) -> Workspace:
    """Set-up, access and navigation. A deep link runs its page alone, so each page calls this first."""
    st.set_page_config(page_title=f"{title} · idsenv", page_icon=asset("logo.svg"), layout="wide")
    st.html(f"<style>{asset('page.css')}</style>")
    if (workspace := workspace_for(st.context.cookies)) is None:
        st.error("You are not in this class. Reload the page to join.")
        st.stop()
    if st.session_state.setdefault("workspace", workspace.id) != workspace.id:
        st.session_state.clear()  # a session never passes from one person to another
        st.rerun()
    with st.container(key="navigation", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.image(asset("logo.svg"), width=26)
        st.markdown("**idsenv**&emsp;", width="content")
        for name in (name for name in PAGES if name != "Class" or workspace.role == "teacher"):
            with st.container(key="here" if name == title else None, width="content"):
                link(name, name)
        if workspace.role == "student":
            st.caption(plain(workspace.name), text_alignment="right")
    return workspace


def link(page: str, label: str, **query: str) -> None:
    path, icon = PAGES[page]
    st.page_link(path, label=label, icon=f":material/{icon}:", query_params=query)


def go_to(page: str, **query: str) -> None:
    st.switch_page(PAGES[page][0], query_params=query)


def show_tabs(key: str, views: Mapping[str, Callable[[], object]], default: str | None = None) -> None:
    """Only the open tab is worked out."""
    if default:
        st.session_state.setdefault(f"{key}-tab", default)
    for tab, view in zip(st.tabs(list(views), key=f"{key}-tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, refusals():
                view()


@contextmanager
def refusals(opening: str = "") -> Iterator[None]:
    """Show what the user can put right as a message, in place."""
    try:
        yield
    except UserError as error:
        st.error(plain(f"{opening}{error}"), icon=":material/error:")
    except (OSError, sqlite3.OperationalError) as error:
        st.error(plain(f"The store could not be read or written: {error}."), icon=":material/error:")


def rename_and_delete(name: str, rename: Callable[[str], object], delete: Callable[[], object], warning: str) -> None:
    with st.popover("Rename", icon=":material/edit:"), st.form("rename", border=False):
        new_name = st.text_input("New name", name)
        if st.form_submit_button("Save name"):
            with refusals():
                rename(new_name)
                st.rerun()
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{name}"):
        st.markdown(f"Delete **{plain(name)}**? {warning}")
        if st.button("Yes, delete it", type="primary"):
            with refusals():
                delete()
                st.query_params.clear()
                st.rerun()
