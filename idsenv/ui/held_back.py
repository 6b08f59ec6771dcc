"""What a page says to a student whose test scores are held back."""

import streamlit as st

from idsenv.store.run_record import Held
from idsenv.ui.homework.clock import browser_zone, time_text
from idsenv.ui.text import plain

ICON = ":material/lock_clock:"


def held_line(held: Held) -> str:
    """As Markdown."""
    until = time_text(held.deadline, browser_zone())
    return f"Test scores are held back until the deadline of “{plain(held.title)}”, {plain(until)}."


def show_held(held: Held, then: str) -> None:
    """In the place of something that has no validation form. `then` says what that is."""
    st.info(f"{held_line(held)} {then}", icon=ICON)
