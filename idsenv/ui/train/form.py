"""The settings form, made from `RunConfig`, so that a setting is described in one place."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any

import streamlit as st
from pydantic import Field, FiniteFloat

from idsenv.config import HOST_KEYS, PRESETS, RunConfig, SettingsError, as_one_feature, choices_of, facts_of, keys_where
from idsenv.data import Summary
from idsenv.data.attacker import default_controls
from idsenv.errors import UserError
from idsenv.kinds import Train
from idsenv.methods import algorithm_names
from idsenv.setting_facts import Group
from idsenv.store import StoredDataset
from idsenv.ui import address
from idsenv.ui.charts.runs import epsilon_preview, network_chart
from idsenv.ui.draw import draw
from idsenv.ui.text import plain

FIELDS = {key: field for key, field in RunConfig.model_fields.items() if key not in HOST_KEYS}
_HEADLINE = keys_where(lambda facts: facts.shown == "headline")
_COMMON = keys_where(lambda facts: facts.shown == "common")
_RATIOS = (*facts_of("hidden_ratio").suggested, FIELDS["hidden_ratio"].default)
_SEARCH, _SUBJECT = "search-settings", "subject-of-settings"
_WHOLE_NUMBER = Annotated[int, Field(gt=-(2**53), lt=2**53)]  # a browser holds no larger one
_WHOLE_FORM = ""
_PAGE = "Train"


def is_filled() -> bool:
    return not FIELDS.keys().isdisjoint(address.chosen(_PAGE))


def fill(config: RunConfig) -> None:
    """The address holds the headline settings, and whichever others are not the default."""
    address.forget(*FIELDS, page=_PAGE)
    for name, value in config:
        if name in _HEADLINE or (name in FIELDS and value != FIELDS[name].default):
            _set(name, value)


def as_typed() -> dict[str, str]:
    return {name: text for name, text in address.chosen(_PAGE).items() if name in FIELDS}


def restore(typed: Mapping[str, str]) -> None:
    """From another page, put back what `as_typed` gave."""
    for name in FIELDS.keys() & typed.keys():
        address.choose(name, typed[name], _PAGE)


def current() -> RunConfig:
    """The settings on the Train page."""
    values: dict[str, Any] = as_typed()
    for name in _unused():
        values.pop(name, None)  # it is not on the form, so it is not used
    if values.get("hidden"):
        values["hidden_ratio"] = None
    return RunConfig().changed(values)


def holds(config: RunConfig) -> bool:
    try:
        return current() == config
    except SettingsError:
        return False


def read(dataset: StoredDataset) -> tuple[RunConfig | None, dict[str, str]]:
    """The form's configuration, or what is wrong with it by field."""
    try:
        config = current()
        Train().check(config, dataset)
    except SettingsError as error:
        return None, error.problems
    except UserError as error:
        return None, {"task" if dataset.summary.untrainable is None else _WHOLE_FORM: str(error)}
    return config, {}


def preset_picker(config: RunConfig | None) -> None:
    shown = next((name for name, preset in PRESETS.items() if preset == config), None)
    st.selectbox(
        "Preset",
        list(PRESETS),
        None,
        key=address.widget_key("preset", shown, lambda name: fill(PRESETS[name]) if name else None),
        placeholder="own settings",
        help="A full set of settings to start from: our own recipe, or a paper's.",
    )


def settings(dataset: StoredDataset, config: RunConfig | None, problems: dict[str, str]) -> None:
    """The three headline controls and what they lead to, a few common settings, and a search for the others."""
    summary = dataset.summary
    _field("hidden_ratio", problems)
    with st.container(key="network"):
        if config:
            verdicts = 2 if config.task == "binary" else len(dataset.trained_classes(config))
            remaining = len(summary.features) - len(config.left_out)
            features = min(remaining, config.top_features or remaining)
            inputs = (summary.inputs + summary.hats(config.bins)) * features // len(summary.features)
            network = network_chart(features, inputs, config.widths(len(summary.features)), verdicts)
            draw("network-drawing", [network], f"The network for {dataset.name}")
    unused = _unused()
    _in_pairs([name for name in _HEADLINE if name not in ("hidden_ratio", *unused)], problems)
    with st.container(key="schedule"):
        if config and "epsilon_decay" not in unused:
            draw("epsilon-preview", [epsilon_preview(config)], "Planned, before training")
    _in_pairs([name for name in _COMMON if name not in unused], problems)
    _other_settings(problems, summary)


def _in_pairs(names: Sequence[str], problems: dict[str, str]) -> None:
    for start in range(0, len(names), 2):
        for column, name in zip(st.columns(2), names[start : start + 2], strict=False):
            with column:
                _field(name, problems)


def _other_settings(problems: dict[str, str], summary: Summary) -> None:
    """One that was set, or that is wrong, stays in view whatever is searched for."""
    unused, typed = _unused(), as_typed()
    others = [name for name in FIELDS if name not in (*_HEADLINE, *_COMMON)]
    query = st.text_input(
        "Search the other settings",
        key=_SEARCH,
        placeholder="such as batch, seed or overfitting",
        icon=":material/search:",
        live=True,
        on_change=lambda: st.session_state.update({_SUBJECT: None}),
    )
    subject = st.pills(
        "Or choose a subject",
        [group for group in Group if any(facts_of(name).group is group for name in others)],
        key=_SUBJECT,
        label_visibility="collapsed",
        on_change=lambda: st.session_state.update({_SEARCH: ""}),
    )
    found = [name for name in others if facts_of(name).group == subject or _matches(name, query)]
    with st.container():
        if above := [str(FIELDS[name].title) for name in (*_HEADLINE, *_COMMON) if _matches(name, query)]:
            st.caption(f"Found above: **{', '.join(above)}**.")
        elif query.strip() and not found:
            st.caption("None of the other settings has those words in its name or its help.")
        if idle := [str(FIELDS[name].title) for name in found if name in unused]:
            st.caption(f"Not used with the present settings: {', '.join(idle)}.")
    for name in others:
        if name in unused or not (name in found or name in typed or name in problems):
            st.empty()  # it holds the place, so that a field is not remounted when another one appears
            continue
        with st.container(key=f"setting-{name}", gap="xsmall"):
            _field(name, problems, summary)
            if _is_changed(name):
                st.caption(f":orange-badge[Changed] The default is {_default_text(name)}.")


def _matches(name: str, query: str) -> bool:
    field, words = FIELDS[name], query.casefold().split()
    text = " ".join([name, str(field.title), str(field.description), facts_of(name).group, *choices_of(name)])
    return bool(words) and all(word in text.casefold() for word in words)


def _is_changed(name: str) -> bool:
    default, text = FIELDS[name].default, _text(name)
    if default is None:
        return bool(text)
    return bool(address.value(name, None, type(default)) != default) if name in as_typed() else False


def _default_text(name: str) -> str:
    default = FIELDS[name].default
    if isinstance(default, bool):
        return "on" if default else "off"
    return "none" if default in (None, "") else str(default)


def summary_of(problems: dict[str, str]) -> str:
    if _WHOLE_FORM in problems:
        return plain(problems[_WHOLE_FORM])
    return f"To train, first fix: {', '.join(str(FIELDS[name].title) for name in problems)}."


def _unused() -> tuple[str, ...]:
    """Even while some settings are wrong, so that they cannot be read as a whole."""
    typed: dict[str, Any] = as_typed()
    if typed.get("algorithm") not in algorithm_names():
        typed.pop("algorithm", None)
    return RunConfig.model_construct(**typed).unused


def _field(name: str, problems: dict[str, str], summary: Summary | None = None) -> None:
    field, facts, text = FIELDS[name], facts_of(name), _text(name)
    label, meaning = str(field.title), field.description

    def key(shown: Any) -> str:
        return address.widget_key(name, shown, partial(_set, name))

    if name == "hidden_ratio":
        # Typed text, because a list that accepts new options drops what was typed unless Enter is pressed.
        placeholder = "Hidden layer sizes are in use" if _text("hidden") else "Type a ratio, or choose one below"
        st.text_input(label, key=key(text), help=meaning, placeholder=placeholder)
        chosen = text if text in _RATIOS else None
        pills = address.widget_key("usual-ratio", chosen, lambda ratio: _set(name, ratio) if ratio else None)
        st.pills("Usual ratios", _RATIOS, key=pills, label_visibility="collapsed")
    elif name == "without" and summary:
        chosen_features = RunConfig.model_construct(without=text).left_out
        options = list(dict.fromkeys([*map(as_one_feature, summary.features), *chosen_features]))
        st.multiselect(label, options, key=key(chosen_features), help=meaning, placeholder="None")
    elif name == "attacker_controls" and summary:
        controls = [control.strip() for control in text.split(";") if control.strip()]
        options = list(dict.fromkeys([*map(as_one_feature, summary.number_features), *controls]))
        usual = ", ".join(default_controls(summary.number_features))
        placeholder = f"The usual ones: {usual}" if usual else "Pick the columns"
        st.multiselect(label, options, key=key(controls), help=meaning, placeholder=placeholder)
    elif name == "hide" and summary:
        hidden = RunConfig.model_construct(hide=text).hidden_attacks
        options = list(dict.fromkeys([*summary.attacks, *hidden]))
        st.multiselect(label, options, key=key(hidden), help=meaning, placeholder="None")
    elif options := choices_of(name):
        st.selectbox(label, options, key=key(text if text in options else None), help=meaning)
    elif field.annotation is bool:
        st.toggle(label, key=key(address.value(name, field.default)), help=meaning)
    elif field.annotation in (int, float):
        # No limits on the widget: it would keep the last good value in silence, and Train would use that.
        kind = _WHOLE_NUMBER if field.annotation is int else FiniteFloat
        number = address.value(name, None if name in address.chosen() else field.default, kind)
        look: dict[str, Any] = {"step": 1} if field.annotation is int else {"step": facts.step, "format": "%g"}
        st.number_input(label, value=None, key=key(number), help=meaning, **look)
    else:
        st.text_input(label, key=key(text), help=meaning, placeholder=facts.example and f"such as {facts.example}")
    beside = st.empty()  # always there, so that a message does not move and remount what follows
    if name in problems:
        beside.error(plain(problems[name]))


def _text(name: str) -> str:
    if name == "hidden_ratio" and _text("hidden"):
        return ""
    default = FIELDS[name].default
    return str(address.value(name, "" if default is None else str(default)))


def _set(name: str, value: Any) -> None:
    if isinstance(value, list):
        value = "; ".join(value) + (";" if name == "hide" and len(value) == 1 and "," in value[0] else "")
    text = "" if value is None else str(value).strip()
    if name == "hidden_ratio" and text:
        address.forget("hidden", page=_PAGE)
    if name == "hidden" and not text and not as_typed().get("hidden_ratio"):
        address.choose("hidden_ratio", RunConfig().hidden_ratio, _PAGE)
    address.choose(name, text, _PAGE)
