"""The source of the user's methods, as runs recorded it. It is only ever shown as text."""

from collections.abc import Sequence

import streamlit as st

from idsenv.method_changes import change_sentence, changed_lines, changed_since
from idsenv.store import Run
from idsenv.store.run_record import sources_of
from idsenv.ui.text import plain


def show_sources(runs: Sequence[Run]) -> None:
    for source in sources_of(runs):
        with st.expander(plain(f"Source of the {source.kind} {source.name} ({source.hash})")):
            st.caption(plain(f"From {source.file}, with the helpers and constants that it used."))
            st.code(source.text, "python", wrap_lines=True)
    show_changes(runs)


def show_changes(runs: Sequence[Run]) -> None:
    for old, new in changed_since(sources_of(runs)):
        st.caption(plain(f"{change_sentence(old, new)} A new run uses the new code."))
        st.code(changed_lines(old, new), "diff", wrap_lines=True)
