"""The one way in which a page creates, changes or deletes something, and says what came of it.

A press runs the function that was given when its button was drawn, so it acts on what was on screen. The function
names its object by id, and the store reads that object again. Each drawing of a button can be pressed only once.

Streamlit sends a click once, and drops it if the next request cuts that run off before it has begun. So the browser
also lists each press in the state of one component, which goes with every request until it has been taken
(assets/presses.js).
"""

import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any, NamedTuple

import streamlit as st

from idsenv.errors import UserError
from idsenv.store import Run, StoredDataset, Study
from idsenv.store.datasets import Datasets
from idsenv.store.runs import Runs
from idsenv.store.studies import Studies
from idsenv.ui import address
from idsenv.ui.text import plain


class Done(NamedTuple):
    """What an action did, and what to show next."""

    message: str = ""
    choose: Mapping[str, Any] = {}
    forget: tuple[str, ...] = ()
    page: str | None = None
    deleted: str | None = None  # an id


class Press(NamedTuple):
    """The times show whether another tab has already done the same."""

    drawn: float
    pressed: float

    def made(self, result: Run | Study | StoredDataset) -> bool:
        return result.created >= self.pressed

    def started(self, result: Run | Study) -> str:
        if self.made(result):
            return f"Started '{result.name}'."
        return f"'{result.name}' had already been started, so it was not started again."


Action = Callable[[Press], Done]
_PRESSES = "presses"
_MOUNT = """
export default function ({ data, setStateValue }) {
  window.idsenvSend = (presses) => setStateValue("sent", presses);
  window.idsenvAcknowledge?.(data);
}
"""


@dataclass
class _State:
    """Plain objects, which an action can still reach after a newer click has cut its page's drawing off."""

    visit: str = field(default_factory=lambda: secrets.token_hex(4))
    controls: dict[str, Callable[[str], None]] = field(default_factory=dict)  # by key; each takes the text it sent
    taken: set[str] = field(default_factory=set)  # the ids of the browser's presses
    presses: Counter[str] = field(default_factory=Counter)
    successes: Counter[str] = field(default_factory=Counter)
    waiting: list[tuple[str, Action, Press]] = field(default_factory=list)
    done: list[Done] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    refusal: str = ""
    warning: str = ""
    lock: threading.Lock = field(default_factory=threading.Lock)
    taking: threading.Lock = field(default_factory=threading.Lock)  # a slow action may hold the other

    def take(self, sent: list[dict[str, str]]) -> None:
        """Each press once, in the order in which they were made. One from before a restart is not of this drawing."""
        with self.taking:
            for press in sent:
                if press["visit"] == self.visit and press["id"] not in self.taken:
                    self.taken.add(press["id"])
                    if control := self.controls.get(press["key"]):
                        control(press["text"])
                    elif press.get("isTypedWork"):
                        self.waiting.append((press["key"], _refuse_unplaced, Press(time.time(), time.time())))

    def press(self, name: str, turn: int, action: Action, drawn: float) -> None:
        if self.presses[name] == turn:
            self.presses[name] += 1
            self.waiting.append((name, action, Press(drawn, time.time())))


def button(label: str, name: str, action: Action, **look: Any) -> None:
    """`name` holds the id of the object, such as `stop-1f2e3d4c`."""
    state = _state()
    turn = state.presses[name]
    key = f"action-{_as_css_class(name)}-{turn}"
    press = partial(state.press, name, turn, action, time.time())
    state.controls[key] = lambda _: press()

    def clicked() -> None:
        state.take(_sent())  # earlier presses go first
        press()

    st.button(label, key=key, on_click=clicked, **look)


def form(name: str, controls: str, action: Callable[[str, Press], Done]) -> None:
    """HTML buttons and fields, each of which sends its value to `action`: a field on Enter, or when it is left.

    For work that is given quickly, such as answers. Unlike a button's, the action runs each time that it is sent, and
    what is on its way during a reload or a restart is sent again. So it must do no harm when it is repeated.
    """
    accept(name, action)
    st.html(f'<div class="idsenv-form" data-form="{escape(name)}">{controls}</div>', width="content")


def accept(name: str, action: Callable[[str, Press], Done]) -> None:
    """Give `action` each text that the browser sends under this name."""
    state, drawn = _state(), time.time()

    def submit(text: str) -> None:
        state.waiting.append((name, partial(action, text), Press(drawn, time.time())))

    state.controls[name] = submit


def visit() -> str:
    """Changes with a reload or a restart."""
    return _state().visit


def acknowledge() -> None:
    """Once the page is drawn, tell the browser which presses it need not send again."""
    state = _state()
    taken = [press["id"] for press in _sent() if press["id"] in state.taken]
    component = st.components.v2.component("idsenv_presses", js=_MOUNT)
    data = {"visit": state.visit, "taken": taken, "drawn": time.time()}
    component(data=data, key=_PRESSES, on_sent_change=lambda: None)


def request(name: str, action: Action) -> None:
    """For work that a page needs before it can show anything. Never for the change of a widget."""
    state = _state()
    state.press(name, state.presses[name], action, time.time())


def successes(name: str) -> int:
    return _state().successes[name]


def are_waiting() -> bool:
    state = _state()
    state.take(_sent())
    return bool(state.waiting)


def run_waiting() -> list[Done]:
    """Do what was asked for. A refusal counts as done, with nothing to show next."""
    state = _state()
    state.take(_sent())
    if state.waiting:
        with st.spinner("Working"), state.lock:
            while state.waiting:
                state.done.append(_attempt(state, *state.waiting[0]))
                del state.waiting[0]
    results = list(state.done)
    for result in results:
        address.forget(*result.forget)
        if result.deleted:
            address.forget_object(result.deleted)
        for name, value in result.choose.items():
            address.choose(name, value, result.page)
    state.done.clear()
    return results


def warn(text: str) -> None:
    """Shown at the top of the page until the user next does something."""
    _state().warning = text


def clear_notice() -> None:
    state = _state()
    state.refusal = state.warning = ""


def show_notice() -> None:
    state = _state()
    if state.refusal:
        st.error(plain(state.refusal), icon=":material/error:")
    elif state.warning:
        st.warning(plain(state.warning), icon=":material/warning:")
    while state.messages:
        st.toast(plain(state.messages[0]), icon=":material/check_circle:", duration="long")
        del state.messages[0]


def rename_and_delete(
    shelf: Datasets | Runs | Studies, seen: StoredDataset | Run | Study, kind: str, loss: str
) -> None:
    """`kind` is the choice that holds the object's id, and `loss` says what deleting it removes."""
    typed = f"{kind}.name"
    store: Any = shelf

    def rename(_: Press) -> Done:
        _check_unchanged(store.current(seen), seen, "It was not renamed.")
        renamed = store.rename(seen, address.value(typed, seen.name))
        return Done(f"Renamed '{seen.name}' to '{renamed.name}'.", forget=(typed,))

    def delete(_: Press) -> Done:
        _check_unchanged(store.current(seen), seen, "Nothing was deleted.")
        store.delete(seen)
        return Done(f"Deleted the {kind} '{seen.name}'.", deleted=seen.id)

    # A new key after each press closes the popover.
    rename_name, delete_name, presses = f"rename-{seen.id}", f"delete-{seen.id}", _state().presses
    popover = st.popover("Rename", icon=":material/edit:", key=f"{rename_name}-{successes(rename_name)}")
    with popover, st.container(key="enter-presses-button"):
        st.text_input("New name", key=address.kept(typed, seen.name))
        button("Save name", rename_name, rename)
    with st.popover("Delete", icon=":material/delete:", key=f"{delete_name}-{presses[delete_name]}"):
        st.markdown(f"Delete **{plain(seen.name)}**? {loss}")
        button("Yes, delete it", delete_name, delete, type="primary")


def _check_unchanged(now: StoredDataset | Run | Study, seen: StoredDataset | Run | Study, outcome: str) -> None:
    if now.name != seen.name:
        raise UserError(f"'{seen.name}' has been renamed to '{now.name}' since this page was drawn. {outcome}")
    if isinstance(now, Study) and isinstance(seen, Study) and now.plan != seen.plan:
        raise UserError(f"'{seen.name}' has grown to {now.plan.size} runs since this page was drawn. {outcome}")


def _attempt(state: _State, name: str, action: Action, press: Press) -> Done:
    state.refusal = state.warning = ""
    try:
        result = action(press)
    except UserError as error:
        state.refusal = str(error)
        return Done()
    except OSError as error:
        state.refusal = f"The store could not be read or written: {error}."
        return Done()
    state.successes[name] += 1
    if result.message:
        state.messages.append(result.message)
    return result


def _refuse_unplaced(_: Press) -> Done:
    raise UserError("A form was on its way when its page was left, and may not have been stored. Go back and check it.")


def _sent() -> list[dict[str, str]]:
    return st.session_state.get(_PRESSES, {}).get("sent") or []


def _as_css_class(name: str) -> str:
    """The browser knows a button by the class that Streamlit makes of its key, so no two may give the same one."""
    return re.sub(r"[^A-Za-z0-9-]", lambda found: f"_{ord(found[0]):x}_", name)


def _state() -> _State:
    state: _State = st.session_state.setdefault("actions", _State())
    return state
