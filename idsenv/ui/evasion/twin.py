"""A run's hardened twin: training it, and both models under the same attacks."""

from functools import partial

import streamlit as st

from idsenv.analysis.hardening import carry_over_sentence, cost_sentence, cost_table, gain_sentence
from idsenv.data.attacker import other_controls
from idsenv.detector.evasion_report import USUAL_BUDGET, Evasion
from idsenv.kinds import Evade
from idsenv.results import DetectionResult, EvasionResult
from idsenv.store import Run, Workspace
from idsenv.store.evasion import Hardening, find_hardening, start_hardening, why_no_twin
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.evasion import Curve, budget_chart
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.evasion.progress import Steps, show_trouble, watch
from idsenv.ui.frame import link
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain
from idsenv.words import listed

_OTHERS = "run.columns.others"
_OFFER = (
    "A **hardened twin** has the same data, settings and seed, and also learns from raised copies of its training "
    f"attacks, at budget {USUAL_BUDGET:g}. It is then attacked afresh."
)
_WHY_OTHERS = "Hardening often does not carry over to columns that it left out, so both models are attacked there too."


def findings_of(test: Run | None) -> Evasion | None:
    return EvasionResult.of(test).found if test and test.has_result else None


def show_twin(workspace: Workspace, run: Run, columns: list[str], options: list[str]) -> None:
    st.subheader("Hardening")
    if problem := why_no_twin(run):
        st.caption(plain(problem))
        return
    free = [name for name in options if name not in columns]
    latest = find_hardening(workspace, run, columns).twin_other_test
    first = Evade.of(latest).columns if latest else other_controls(options, columns)
    others = [name for name in free if name in address.value(_OTHERS, first)]
    found = find_hardening(workspace, run, columns, others)
    is_trained = found.twin is not None and found.twin.status == "finished"
    with st.container():
        if not (is_trained and _show_both(run, found)):
            st.markdown(_OFFER)
    steps = _steps(found, with_others=bool(others))
    if watch(workspace, steps):
        return
    show_trouble(steps)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Other columns to attack through, which the twin is not hardened for"
        st.multiselect(label, free, key=address.kept(_OTHERS, first, free), help=_WHY_OTHERS, wrap=True)
        is_complete = all(step and step.status == "finished" for step in steps.values())
        if not is_complete and run.workspace == workspace.id:
            start = partial(_start, workspace, run, columns, others)
            label = "Attack both models" if is_trained else "Train the hardened twin"
            actions.button(label, f"harden-{run.id}", start, type="primary")
    if found.twin and is_trained:
        link("Results", "Open the hardened twin", run=found.twin.id)


def _steps(found: Hardening, with_others: bool) -> Steps:
    steps = {
        "The attack on this model": found.test,
        "Training the twin": found.twin,
        "The attack on the twin": found.twin_test,
    }
    if with_others:
        steps["The attack on this model through other columns"] = found.other_test
        steps["The attack on the twin through other columns"] = found.twin_other_test
    return steps


def _show_both(run: Run, found: Hardening) -> bool:
    """False until both models have been attacked."""
    own, hardened = findings_of(found.test), findings_of(found.twin_test)
    if not (own and hardened and found.twin):
        return False
    clean = [DetectionResult.of(model).score_on(run.part) for model in (run, found.twin)]
    st.markdown(f"**{plain(gain_sentence(own, hardened))}** {plain(cost_sentence(*clean))}")
    pairs = {"evasion-twin": ("Through the columns that the twin was hardened for", own, hardened)}
    own_other, hardened_other = findings_of(found.other_test), findings_of(found.twin_other_test)
    if own_other and hardened_other:
        st.markdown(plain(carry_over_sentence(own_other, hardened_other)))
        title = f"Through other columns: {listed(own_other.columns)}"
        pairs["evasion-twin-other"] = title, own_other, hardened_other
    else:
        st.markdown("The twin has not yet been attacked through other columns, where hardening may not help.")
    charts = [
        budget_chart(name, title, [Curve("this model", [before], 0), Curve("hardened twin", [after], 2)])
        for name, (title, before, after) in pairs.items()
    ]
    draw("evasion-twin", charts, f"{run_source(run)}, and its hardened twin ({found.twin.id})", columns=2)
    figures_table(cost_table({"this model": (clean[0], own), "hardened twin": (clean[1], hardened)}))
    st.caption(
        f"On {run.part} records, with one seed for each model, so a small difference may be luck. "
        "To be sure, vary the hardening budget in a study on Compare, and test each run for evasion."
    )
    return True


def _start(workspace: Workspace, run: Run, columns: list[str], others: list[str], press: Press) -> Done:
    found = start_hardening(workspace, run, columns, others)
    is_new = any(step and press.made(step) for step in found)
    return Done("" if is_new else "This had already been started, so it was not started again.")
