"""Forms for typed work that must not be lost, such as an answer or a mark.

A Streamlit field sends its text apart from the click that follows it, and forgets it on another page. Here one press
carries all of the text, and names what it is about. assets/fields.js keeps the draft.
"""

from collections.abc import Callable, Mapping, Sequence
from html import escape

import streamlit as st
from pydantic import BaseModel

from idsenv.paths import asset
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press


class Sent(BaseModel):
    about: dict[str, str]
    values: dict[str, str]
    edited: list[str]
    button: str  # empty if the form was only left

    def if_edited(self, name: str) -> str | None:
        """So that a stale tab does not put back what another tab has changed."""
        return self.values[name] if name in self.edited else None


def accept(name: str, action: Callable[[Sent, Press], Done]) -> None:
    """Whether or not the form is on show. A press is sent again after a restart, so a repeat must do no harm."""
    actions.accept(_own(name), lambda text, press: action(Sent.model_validate_json(text), press))


def show(
    name: str,
    about: Mapping[str, str],
    controls: Sequence[str],
    stored: Mapping[str, str],
    place: str = "",
    saves_on_leaving: bool = False,
    subject: str | None = None,
) -> None:
    """`stored` fills the fields. A draft belongs to its `subject`, which is by default all that the form is `about`."""
    component = st.components.v2.component(
        "idsenv_fields", js=asset("fields.js"), css=asset("fields.css"), isolate_styles=False
    )
    data = {
        "name": _own(name),
        "about": dict(about),
        "subject": " ".join(about.values()) if subject is None else subject,
        "html": "".join(controls),
        "stored": dict(stored),
        "savesOnLeaving": saves_on_leaving,
    }
    component(data=data, key=f"fields-{name}-{place}")


def line(name: str, label: str, kind: str = "text") -> str:
    return f'<label>{escape(label)}<input name="{escape(name)}" type="{kind}" dir="auto"></label>'


def box(name: str, label: str) -> str:
    return f'<label>{escape(label)}<textarea name="{escape(name)}" dir="auto"></textarea></label>'


def choice(name: str, label: str, options: Mapping[str, str]) -> str:
    listed = "".join(f'<option value="{escape(key)}">{escape(title)}</option>' for key, title in options.items())
    return f'<label>{escape(label)}<select name="{escape(name)}">{listed}</select></label>'


def buttons(labels: Mapping[str, str], unsent: str) -> str:
    """Enter presses the first. `unsent` is shown while a field differs from the store."""
    row = "".join(f'<button value="{escape(key)}">{escape(label)}</button>' for key, label in labels.items())
    notes = f'<span class="unsent">{escape(unsent)}</span><span class="sending">Waiting for the server…</span>'
    return f"<div>{row}{notes}</div>"


def _own(name: str) -> str:
    """A tab can pass to another person, who must get neither the draft nor the press."""
    return f"{name}-{st.session_state['workspace']}"
