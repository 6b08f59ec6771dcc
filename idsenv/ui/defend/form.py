"""Choosing a detector and a defender's settings, and starting it."""

from functools import partial
from typing import Any

import streamlit as st

from idsenv.config import DEFENDER, HOST_KEYS, RunConfig, SettingsError, defender_algorithms, defender_config, preset
from idsenv.data.demo import DEMO
from idsenv.errors import UserError
from idsenv.kinds import Defend
from idsenv.methods import METHODS, RULES, names_of
from idsenv.store import Run, Workspace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.pickers import pick, run_names
from idsenv.ui.text import plain
from idsenv.ui.train import slow_motion
from idsenv.words import as_typed

_HEADLINE = {
    "hidden_ratio": "Neurons in each hidden layer, for each of the six numbers that the agent sees.",
    "gamma": "How much future rewards count. Try 0: a block then always costs more than the next flow can.",
    "epsilon_decay": "Epsilon, the share of actions taken at random, is multiplied by this after each episode.",
}
_OTHERS = (*(key for key in HOST_KEYS if key not in ("game", "rules")), "episodes", "seed")
_TEXTS = ("algorithm", *_HEADLINE, *_OTHERS)  # the settings that the address holds as text
_NEW_DETECTOR = "new"
_GAMMAS, _REPEATS = [0, 0.5, 0.9], 3


def controls(workspace: Workspace, shown: Run | None) -> None:
    """The settings start as those of the run on show."""
    if shown and address.value("settings_of") != shown.id:
        given = {} if address.value("settings_of") else address.chosen()  # by a link
        values = {key: getattr(shown.config, key) for key in _TEXTS} | {"detector": shown.parent}
        address.choose("settings_of", shown.id)
        address.choose("rules", given.get("rules") or shown.config.own_rules)
        for key, value in values.items():
            address.choose(key, given.get(key) or as_typed(getattr(DEFENDER, key) if value is None else value))
    own = (run for run in workspace.runs.listing() if run.is_detector and not run.owner)
    detectors = run_names(run for run in own if run.has_model or run.is_active)
    detectors[_NEW_DETECTOR] = "A new one, on the demo"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = "Hosts are made of its held-out records, and seen through it."
        pick("detector", "Detector", detectors, _usual_detector(workspace), help=text)
        algorithm = _pick_algorithm()
        for key, meaning in _HEADLINE.items():
            if DEFENDER.changed({"algorithm": algorithm}).applies(key):
                _field(key, meaning, 165)
        _pick_rules()
        with st.popover("Hosts and costs", icon=":material/tune:"):
            for key in _OTHERS:
                _field(key, RunConfig.model_fields[key].description, "stretch")
        look = {"type": "primary", "icon": ":material/play_arrow:"}
        actions.button("Train a defender", "defend", partial(_start, workspace), **look)
    with st.container():
        try:
            defender_config(_changes())
        except SettingsError as error:
            for key, problem in error.problems.items():
                st.error(plain(f"{RunConfig.model_fields[key].title}: {problem}"))


def can_train_again(workspace: Workspace, run: Run) -> bool:
    return run.workspace == workspace.id and workspace.runs.find(run.parent) is not None


def gamma_0_button(workspace: Workspace, run: Run) -> None:
    text, action = "What is gamma for? Train again with gamma 0", partial(_start_with_gamma_0, workspace, run)
    actions.button(text, f"gamma-0-{run.id}", action, icon=":material/help:")


def study_button(workspace: Workspace, run: Run) -> None:
    def start(press: Press) -> Done:
        parent = workspace.linked.parent(str(run.parent))
        study = workspace.studies.of_defenders(
            parent, dict(run.config), {"gamma": _GAMMAS}, _REPEATS, since=press.drawn
        )
        return Done(press.started(study), {"study": study.id}, page="Compare")

    text = f"A study of gamma {', '.join(map(str, _GAMMAS))}, with {_REPEATS} seeds each."
    actions.button("Compare gammas over seeds", f"gammas-{run.id}", start, icon=":material/balance:", help=text)


def _usual_detector(workspace: Workspace) -> str:
    """The latest that was trained on its own. One that has been deleted is not replaced by another in silence."""
    latest = (run.id for run in workspace.runs.singles(20) if run.has_model and not run.job.is_incidental)
    return _NEW_DETECTOR if address.value("detector") else next(latest, _NEW_DETECTOR)


def _field(key: str, meaning: str | None, width: Any) -> None:
    kept = address.kept(key, as_typed(getattr(DEFENDER, key)))
    st.text_input(str(RunConfig.model_fields[key].title), help=meaning, key=kept, width=width)


def _pick_algorithm() -> str:
    titles = {name: METHODS[name].title for name in defender_algorithms()}
    return pick("algorithm", "Algorithm", titles, DEFENDER.algorithm, help="What learns when to block.", width=130)


def _pick_rules() -> None:
    if names := _registered_rules():
        text = "They are scored on the same hosts as the agent and the built-in rules."
        key = address.kept("rules", [], names)
        st.multiselect("Your rules", names, key=key, help=text, placeholder="None", width=260)


def _registered_rules() -> list[str]:
    return [name for name in names_of("rule") if not RULES[name].is_built_in]


def _changes() -> dict[str, str]:
    """Only what the form shows."""
    changes = {key: text.strip() for key, text in address.chosen().items() if key in _TEXTS}
    unused = DEFENDER.changed({"algorithm": changes.get("algorithm", DEFENDER.algorithm)}).unused
    rules = [name for name in address.value("rules", []) if name in _registered_rules()]
    return {key: text for key, text in changes.items() if key not in unused} | {"rules": ",".join(rules)}


def _start(workspace: Workspace, press: Press) -> Done:
    chosen = address.value("detector")
    demo = workspace.datasets.get(DEMO) if chosen == _NEW_DETECTOR else None
    with workspace.all_or_nothing():  # a defender that is refused leaves no new detector behind
        detector = (
            workspace.runs.submit_once(demo, preset("quick"), press.drawn) if demo else workspace.runs.find(chosen)
        )
        if detector is None:
            raise UserError("That detector has been deleted. Choose another.")
        return _started(workspace.linked.start(Defend(), detector, _changes(), press.drawn), press)


def _start_with_gamma_0(workspace: Workspace, shown: Run, press: Press) -> Done:
    """Nothing else differs from the run on show, whatever the form holds."""
    detector = workspace.linked.parent(str(shown.parent))
    return _started(workspace.linked.start(Defend(), detector, dict(shown.config) | {"gamma": 0}, press.drawn), press)


def _started(run: Run, press: Press) -> Done:
    return Done(press.started(run), {"run": run.id, "detector": run.parent, slow_motion.CHOICE: True})
