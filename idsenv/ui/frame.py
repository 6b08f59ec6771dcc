"""What every page starts with, and the few pieces that all of them share."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import streamlit as st

from idsenv.errors import UserError
from idsenv.paths import ASSETS
from idsenv.store import Workspace
from idsenv.ui.server import the_store
from idsenv.ui.text import plain

PAGES = {
    "Home": ("app.py", "shield"),
    "Data": ("pages/1_Data.py", "table"),
    "Train": ("pages/2_Train.py", "play_circle"),
    "Results": ("pages/3_Results.py", "fact_check"),
    "Compare": ("pages/4_Compare.py", "balance"),
    "Detect": ("pages/5_Detect.py", "radar"),
    "Papers": ("pages/7_Papers.py", "article"),
}


@cache
def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def open_page(title: str) -> Workspace:
    """Set-up, access and navigation. A deep link runs its page alone, so each page calls this first."""
    st.set_page_config(page_title=f"{title} · idsenv", page_icon=asset("logo.svg"), layout="wide")
    st.html(f"<style>{asset('page.css')}</style>")
    with st.container(key="navigation", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.image(asset("logo.svg"), width=26)
        st.markdown("**idsenv**&emsp;", width="content")
        for name in PAGES:
            with st.container(key="here" if name == title else None, width="content"):
                link(name, name)
    return the_store().workspace()


def link(page: str, label: str, **query: str) -> None:
    path, icon = PAGES[page]
    st.page_link(path, label=label, icon=f":material/{icon}:", query_params=query)


def go_to(page: str, **query: str) -> None:
    st.switch_page(PAGES[page][0], query_params=query)


def show_tabs(key: str, views: Mapping[str, Callable[[], object]]) -> None:
    """Only the open tab is worked out."""
    for tab, view in zip(st.tabs(list(views), key=f"{key}-tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, refusals():
                view()


def download(label: str, name: str, content: Callable[[], bytes | str]) -> None:
    """The file is made only when the button is pressed."""
    st.download_button(label, content, name, on_click="ignore", icon=":material/download:")


@contextmanager
def refusals() -> Iterator[None]:
    """Show what the user can put right as a message, in place."""
    try:
        yield
    except UserError as error:
        st.error(plain(error), icon=":material/error:")
    except (OSError, sqlite3.OperationalError) as error:
        st.error(plain(f"The store could not be read or written: {error}. Nothing was lost."), icon=":material/error:")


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
