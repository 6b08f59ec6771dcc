"""What a page says to a student whose test scores are held back."""

from datetime import UTC, datetime, timedelta, timezone

import streamlit as st

from idsenv.store.run_record import Held
from idsenv.ui.text import plain

ICON = ":material/lock_clock:"


def held_line(held: Held) -> str:
    """As Markdown."""
    offset = st.context.timezone_offset
    until = datetime.fromtimestamp(held.deadline, UTC if offset is None else timezone(timedelta(minutes=-offset)))
    return f"Test scores are held back until the deadline of “{plain(held.title)}”, {until:%a %d %b %Y, %H:%M}."


def show_held(held: Held, then: str) -> None:
    """In the place of something that has no validation form. `then` says what that is."""
    st.info(f"{held_line(held)} {then}", icon=ICON)
