"""The settings form, made from `RunConfig`, so that a setting is described in one place."""

from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

import streamlit as st

from idsenv.config import PRESETS, PUBLISHED_RATIOS, RunConfig, SettingsError, nearest_preset
from idsenv.errors import UserError
from idsenv.store import StoredDataset
from idsenv.store.runs import check_run
from idsenv.ui.chart import draw
from idsenv.ui.run_charts import epsilon_preview, network_chart
from idsenv.ui.text import plain

FIELDS = RunConfig.model_fields
_STEPS = {"gamma": 0.05, "epsilon_decay": 0.05, "learning_rate": 0.001, "weight_decay": 0.00001, "novelty_budget": 0.01}
_WHOLE_FORM = ""


def is_filled() -> bool:
    return _key("gamma") in st.session_state


def fill(config: RunConfig) -> None:
    for name, value in config:
        st.session_state[_key(name)] = str(value) if name == "steps_per_episode" else value


def current() -> RunConfig:
    values = {name: st.session_state[_key(name)] for name in FIELDS}
    return RunConfig().changed(values | ({"hidden_ratio": None} if values["hidden"] else {}))


def read(dataset: StoredDataset) -> tuple[RunConfig | None, dict[str, str]]:
    """The form's configuration, or what is wrong with it by field."""
    try:
        config = current()
        check_run(dataset, config)
    except SettingsError as error:
        return None, error.problems
    except UserError as error:
        return None, {"task" if dataset.summary.untrainable is None else _WHOLE_FORM: str(error)}
    return config, {}


def preset_picker(config: RunConfig | None) -> None:
    nearest = nearest_preset(config) if config else None
    st.session_state["preset"] = nearest if nearest and config == PRESETS[nearest] else None
    st.selectbox(
        "Preset",
        list(PRESETS),
        None,
        key="preset",
        placeholder="own settings",
        on_change=lambda: fill(PRESETS[name]) if (name := st.session_state["preset"]) else None,
        help="A full set of settings to start from: our own recipe, or a paper's.",
    )


def settings(dataset: StoredDataset, config: RunConfig | None, problems: dict[str, str]) -> None:
    """The three headline controls and what they lead to, then the rest folded away."""
    summary = dataset.summary
    _field("hidden_ratio", problems)
    with st.container(key="network"):
        if config:
            actions = 2 if config.task == "binary" else len(summary.classes)
            features = len(summary.features)
            draw("network-drawing", [network_chart(features, summary.inputs, config.widths(features), actions)])
    for column, name in zip(st.columns(2), ("gamma", "epsilon_decay"), strict=True):
        with column:
            _field(name, problems)
    with st.container(key="schedule"):
        if config:
            draw("epsilon-preview", [epsilon_preview(config)])
    for group, names in _groups().items():
        if group != "Headline":
            if any(name in problems for name in names):
                st.session_state[f"group-{group}"] = True
            with st.expander(group, key=f"group-{group}", on_change="rerun"):
                for name in names:
                    _field(name, problems, summary.attacks)


def summary_of(problems: dict[str, str]) -> str:
    if _WHOLE_FORM in problems:
        return plain(problems[_WHOLE_FORM])
    return f"To train, first put right: {', '.join(str(FIELDS[name].title) for name in problems)}."


def _key(name: str) -> str:
    return f"set-{name}"


def _groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, field in FIELDS.items():
        assert isinstance(field.json_schema_extra, dict)
        groups.setdefault(str(field.json_schema_extra["group"]), []).append(name)
    return groups


def _field(name: str, problems: dict[str, str], attacks: Sequence[str] = ()) -> None:
    field, value = FIELDS[name], st.session_state[_key(name)]
    label = str(field.title)
    common: dict[str, Any] = {"key": _key(name), "help": field.description, "persist_state": "session"}
    if name == "hidden_ratio":
        options = list(dict.fromkeys([*PUBLISHED_RATIOS, "2.5", *([value] if value else [])]))
        placeholder = "Explicit widths are in use" if st.session_state[_key("hidden")] else "Choose or type a ratio"
        st.selectbox(
            label, options, None, accept_new_options=True, placeholder=placeholder, on_change=_ratio_set, **common
        )
    elif name == "hidden":
        st.text_input(label, None, placeholder="such as 100x100", on_change=_widths_set, **common)
    elif name == "hide":
        hidden = RunConfig(hide=value).hidden_attacks
        st.session_state["hidden-attacks"] = hidden
        options = list(dict.fromkeys([*attacks, *hidden]))
        st.multiselect(
            label, options, key="hidden-attacks", placeholder="None", on_change=_hide_set, help=field.description
        )
    elif get_origin(field.annotation) is Literal:
        st.selectbox(label, get_args(field.annotation), **common)
    elif field.annotation is bool:
        st.toggle(label, **common)
    # No limits on the widgets: they would keep the last good value in silence, and Train would use that.
    elif field.annotation is int:
        st.number_input(label, value=None, step=1, **common)
    elif field.annotation is float:
        st.number_input(label, value=None, step=_STEPS.get(name, 0.1), format="%g", **common)
    else:
        st.text_input(label, **common)
    beside = st.empty()  # always there, so that a message does not move and remount what follows
    if name in problems:
        beside.error(plain(problems[name]))


def _hide_set() -> None:
    st.session_state[_key("hide")] = "; ".join(st.session_state["hidden-attacks"])


def _ratio_set() -> None:
    st.session_state[_key("hidden")] = None


def _widths_set() -> None:
    has_widths = bool((st.session_state[_key("hidden")] or "").strip())
    st.session_state[_key("hidden_ratio")] = None if has_widths else RunConfig().hidden_ratio
