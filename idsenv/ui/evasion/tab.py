"""The Evasion tab of Results: which columns to attack through, and what came of it."""

from functools import partial

import streamlit as st

from idsenv.data.attacker import default_controls
from idsenv.detector.evasion_report import Evasion
from idsenv.detector.model import NOT_DENSE
from idsenv.kinds import Evade
from idsenv.kinds.evade import controls_for, number_features, why_untestable
from idsenv.results import DetectionResult
from idsenv.store import Run, Workspace
from idsenv.store.evasion import evasion_tests, find_hardening, start_test
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.evasion.findings import show_conclusion, show_evidence
from idsenv.ui.evasion.progress import show_trouble, watch
from idsenv.ui.evasion.twin import findings_of, show_twin

_COLUMNS = "run.columns"
_QUESTION = (
    "**Can an attacker hide from this model?** The test raises a few numbers in copies of the {} attacks, and "
    "counts how many still raise an alarm. It makes no packets and touches no network."
)
_PICK = (
    "It is not known which columns of this table an attacker can raise. Pick them, such as the duration, and the "
    "bytes and packets that the attacker sends. Do not pick a flag or a share: nothing would keep it at 1 or below."
)


def evasion_tab(workspace: Workspace, run: Run) -> None:
    carried = DetectionResult.of(run).evasion_on(run.part)  # from the setting `evasion_test`
    if problem := _why_no_test(run):
        if carried:
            show_conclusion(carried)
            show_evidence(workspace, run, carried, run)
        else:
            st.info(problem)
        return
    options = number_features(workspace, run)
    if not options:
        st.info("None of this table's features is a number, so an attacker has nothing to raise.")
        return
    first = _first_columns(workspace, run, options, carried)
    columns = [name for name in options if name in address.value(_COLUMNS, first)]
    test = find_hardening(workspace, run, columns).test if columns else None
    evasion, holder = findings_of(test), test
    if evasion is None and carried and set(carried.columns) == set(columns):
        evasion, holder = carried, run

    if evasion:
        show_conclusion(evasion)
    else:
        st.markdown(_QUESTION.format(run.part))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = address.kept(_COLUMNS, first, options)
        st.multiselect("Columns that the attacker can raise", options, key=key, wrap=True)
        if evasion is None and not (test and test.is_active) and run.workspace == workspace.id:
            start = partial(_start, workspace, run, columns)
            actions.button("Run the evasion test", f"evade-{run.id}", start, type="primary", disabled=not columns)
    if evasion and holder:
        show_evidence(workspace, holder, evasion, run)
        show_twin(workspace, run, columns, options)
    elif not watch(workspace, {"The evasion test": test}):
        show_trouble({"The evasion test": test})
        if run.workspace != workspace.id:
            st.caption("Only the run's owner can start a test.")
        elif not columns and not default_controls(options):
            st.caption(_PICK)


def _first_columns(workspace: Workspace, run: Run, options: list[str], carried: Evasion | None) -> list[str]:
    """Those of a test, the layout's before its first, or else of its settings or layout. An unknown table has none."""
    if carried:
        return carried.columns
    if tests := evasion_tests(workspace, run):
        usable = [test for test in tests if test.has_result or test.is_active]
        tested = [Evade.of(test).columns for test in usable or tests]
        return next((columns for columns in tested if set(columns) == set(default_controls(options))), tested[-1])
    if run.config.attacker_controls and run.config.applies("attacker_controls"):
        return controls_for(workspace, run, run.config.attacker_controls)
    return default_controls(options)


def _start(workspace: Workspace, run: Run, columns: list[str], press: Press) -> Done:
    test = start_test(workspace, run, columns)
    return Done("" if press.made(test) else press.started(test))


def _why_no_test(run: Run) -> str | None:
    if problem := why_untestable(run):
        return problem
    if run.has_model:
        return None
    if run.training.has_own_network:
        return f"This model cannot be attacked here: {NOT_DENSE}."
    if run.is_agent:
        return "This run kept no model, so there is nothing to attack."
    return (
        "A baseline keeps its scores but not its model, so it can be attacked only when it is fitted. "
        "On Compare, start a study that tests each run for evasion."
    )
