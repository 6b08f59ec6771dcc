"""What the user has chosen on each page. It is kept in the page's address, so it survives Back, reload and restart.

A choice named `run.threshold` belongs to the choice `run`, and is forgotten when another run is chosen.

Streamlit's `bind="query-params"` cannot do this. It drops a bad value in silence, has no way to set another page's
choice, and adds a step to Back whenever the server sets a value. So `st.query_params` is read on arriving at a page,
and assets/address.js writes the address.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from pydantic import TypeAdapter, ValidationError

from idsenv.ui.server.hosting import mode
from idsenv.ui.streamlit_internals import came_by_history, keys_on_screen

# A choice that is made on one page, and the other pages that follow it.
_FOLLOWERS = {
    **{(page, "dataset"): ("Data", "Train", "Compare") for page in ("Data", "Train", "Compare")},
    ("Train", "run"): ("Results",),
}


@dataclass
class _Widget:
    key: str
    value: Any  # as it was last drawn
    label: object
    on_change: Callable[[Any], object]
    is_on_screen: bool = False


@dataclass
class _Memory:
    page: str = ""
    arrival: str = ""  # changes whenever the address is read
    drawings: int = 0
    written: dict[str, str] = field(default_factory=dict)  # what the address bar shows
    is_switching: bool = False
    by_page: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    defaults: set[str] = field(default_factory=set)  # in the address, but not chosen by the user
    widgets: dict[str, _Widget] = field(default_factory=dict)


def read(page: str) -> bool:
    """Take in what the user did since the page was drawn. True if they changed something, or came from elsewhere."""
    memory, has_changed = _memory(), read_widgets()
    memory.drawings += 1
    went_back = came_by_history()
    if page == memory.page and not went_back:
        return has_changed
    given = {} if memory.is_switching and not went_back else st.query_params.to_dict()
    memory.arrival, memory.is_switching = secrets.token_hex(4), False
    forget(*memory.defaults)
    memory.page, memory.defaults, memory.widgets = page, set(), {}
    if went_back:
        memory.by_page[page].clear()
    for name in sorted(given):  # `run` comes before `run.threshold`
        _set(memory.by_page[page], name, given[name])
    return True


def read_widgets() -> bool:
    """Not in Streamlit's callbacks: a quick second click can cut one off, and the change would be lost."""
    widgets, has_changed = _memory().widgets, False
    on_screen = keys_on_screen()
    for name, widget in list(widgets.items()):
        if widget.key not in st.session_state:
            del widgets[name]
            continue
        widget.is_on_screen = widget.key in on_screen
        if (now := st.session_state[widget.key]) != widget.value:
            widget.on_change(now)
            widget.value, has_changed = now, True
    return has_changed


def write() -> None:
    """The browser runs the script again whenever its text changes, so at least once for each drawing of the page."""
    memory = _memory()
    memory.written = chosen()
    path = mode.base if memory.page == "Home" else f"{mode.base}/{memory.page}"
    shown = {"path": path, "query": urlencode(chosen()), "arrival": memory.arrival, "drawing": memory.drawings}
    script = f"window.idsenvAddress = {json.dumps(shown)}; window.idsenvShowAddress?.();"
    st.html(f"<script data-address>{script}</script>", unsafe_allow_javascript=True)


def switch_page(path: str) -> None:
    """Streamlit gives the query to the page being left, too. So it gets that page's own, which the next one ignores."""
    memory = _memory()
    memory.is_switching = True
    st.switch_page(path, query_params=memory.written)


def current_page() -> str:
    return _memory().page


def chosen(page: str | None = None) -> dict[str, str]:
    return dict(_memory().by_page[page or current_page()])


def value(name: str, default: Any = "", kind: Any = None) -> Any:
    """A choice, as the type of its default, or as `kind`. The default stands in for what is absent or not valid."""
    if (text := chosen().get(name)) is None:
        return default
    kind = kind or (list[str] if isinstance(default, list) else type(default))
    adapter = _adapter(kind)
    for parse in (adapter.validate_python, adapter.validate_json):
        try:
            return parse(text)
        except ValidationError:
            continue
    return default


def choose(name: str, new: Any, page: str | None = None) -> None:
    memory = _memory()
    text = new if isinstance(new, str) else json.dumps(new, separators=(",", ":"))
    memory.defaults -= {name, name.partition(".")[0]}
    page = page or memory.page
    for title in (page, *_FOLLOWERS.get((page, name), ())):
        _set(memory.by_page[title], name, text)


def show_default(name: str, text: str) -> None:
    """Name what the page picked by itself, so that it stays until the user leaves the page."""
    memory = _memory()
    forget(name)
    memory.by_page[memory.page][name] = text
    memory.defaults.add(name)


def forget(*names: str, page: str | None = None) -> None:
    for name in names:
        _forget(_memory().by_page[page or current_page()], name)


def forget_object(identifier: str) -> None:
    """On every page, once it has been deleted."""
    for choices in _memory().by_page.values():
        for name in [name for name, text in choices.items() if text == identifier]:
            _forget(choices, name)


def kept(name: str, default: Any, options: Collection[Any] | None = None, kind: Any = None) -> str:
    """The key for a widget whose value is a choice. A value that is not among the `options` is passed over."""
    shown = value(name, default, kind)
    if options is not None and isinstance(default, list):
        shown = [item for item in shown if item in options]
    elif options is not None and shown not in options:
        shown = default
    label = None
    if isinstance(options, Mapping):
        items = shown if isinstance(shown, list) else [shown]
        label = [options.get(item) for item in items]
    return widget_key(name, shown, partial(choose, name), label)


def widget_key(name: str, shown: Any, on_change: Callable[[Any], object], label: object = None) -> str:
    """The key for a widget that shows this value. `on_change` gets the user's new one before the next drawing."""
    widgets, first_key = _memory().widgets, key_for(name)
    widget = widgets.setdefault(first_key, _Widget(first_key, shown, label, on_change))
    if widget.value != shown:
        # A slow browser may still send the old value. Under a new key, that cannot be taken for the user's change.
        widget.key, widget.is_on_screen = f"{first_key}-{secrets.token_hex(4)}", False
    key = widget.key
    # Streamlit sends a value once, and a widget that is not yet on screen misses it. So it is sent until the browser
    # has it, and no longer, since sending also wipes what the user is typing.
    has_it = widget.is_on_screen and key in st.session_state and st.session_state[key] == shown
    if not has_it or widget.label != label:
        st.session_state[key] = shown
    widget.value, widget.label, widget.on_change = shown, label, on_change
    return key


def watch(key: str, on_change: Callable[[Any], object]) -> None:
    """After drawing a widget whose value cannot be set, such as a table editor."""
    _memory().widgets[key] = _Widget(key, deepcopy(dict(st.session_state[key])), None, on_change)


def key_for(name: str) -> str:
    owner, _, _ = name.rpartition(".")
    return f"{current_page()}-{name}-{chosen().get(owner, '')}"


def _set(choices: dict[str, str], name: str, text: str) -> None:
    if choices.get(name) != text:
        _forget(choices, name)
        choices[name] = text


def _forget(choices: dict[str, str], name: str) -> None:
    for key in [key for key in choices if key == name or key.startswith(f"{name}.")]:
        del choices[key]


def _memory() -> _Memory:
    memory: _Memory = st.session_state.setdefault("address", _Memory())
    return memory


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
