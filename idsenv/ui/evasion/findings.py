"""What one evasion test found: on the Evasion tab, as a run of its own, and in its report."""

import pandas as pd
import streamlit as st

from idsenv.analysis.methods import methods
from idsenv.detector.evasion_report import Evasion, EvasionExample
from idsenv.detector.typical import value_text
from idsenv.results import EvasionResult
from idsenv.results.evasion import evasion_sentence
from idsenv.store import Run, Workspace
from idsenv.store.run_record import OTHER_SPLIT
from idsenv.store.runs import Curves
from idsenv.ui import address
from idsenv.ui.charts.chart import Chart, ChartGroup
from idsenv.ui.charts.evasion import class_chart, columns_chart, overall_chart
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.frame import link
from idsenv.ui.held_back import ICON, held_line, show_held
from idsenv.ui.inside.record import show_record
from idsenv.ui.opened import open_run
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain, shortened
from idsenv.words import listed

_VERSION = "run.version"
_BEFORE, _AFTER = "Before", "After"


def show_conclusion(evasion: Evasion) -> None:
    st.markdown(f"**{plain(evasion_sentence(evasion))}**")


def show_evidence(workspace: Workspace, run: Run, evasion: Evasion, tested: Run | None) -> None:
    """`run` holds the findings. `tested` is the run whose model was attacked, unless that has been deleted."""
    source = run_source(run)
    draw("evasion-recall", _recall_charts(run, evasion), source, columns=2)
    units = listed(f"{value_text(unit)} to {name}" for name, unit in evasion.units.items())
    search = "This model had only the random tries, which are a weak attack." if evasion.is_random_only else ""
    remarks = " ".join(note for note in EvasionResult(evasion=evasion).remarks(run) if note not in run.held_notes)
    st.caption(plain(f"A budget of 1 adds up to {units}. One seed. {search} {remarks}"))
    if run.held and run.held.hides_records:
        show_held(run.held, OTHER_SPLIT)
        return
    if (example := evasion.example) is None:
        st.markdown("The search hid none of the attacks that the model had caught, so there is no record to show.")
        return
    columns, record = st.columns(2, gap="medium")
    with columns:
        draw("evasion-columns", [columns_chart(evasion)], source)
    with record:
        st.markdown(f"**One record of {plain(example.true_class)}** that got through at budget {example.budget:g}")
        figures_table(_changes(example))
    if tested and tested.has_model:
        _open_example(workspace, tested, example, evasion.part)


def show_test(workspace: Workspace, run: Run) -> None:
    evasion, tested = EvasionResult.of(run).found, workspace.runs.find(run.parent)
    show_conclusion(evasion)
    if run.held:
        st.caption(f"{ICON} {held_line(run.held)}")
    if tested:
        link("Results", "Open the model that was tested", run=tested.id, tab="Evasion")
    else:
        st.caption("The run that was tested has been deleted, so its records cannot be opened in Inside.")
    show_evidence(workspace, run, evasion, tested)
    with st.expander("Methods"):
        st.code(methods([run]), None, wrap_lines=True)


def show_waiting(workspace: Workspace, run: Run, curves: Curves, until: float) -> None:
    st.caption("The findings appear when the whole search is done.")


def report_charts(workspace: Workspace, run: Run) -> list[ChartGroup]:
    """Without the example: a report is passed on, and must hold no record."""
    evasion = EvasionResult.of(run).found
    used = [columns_chart(evasion)] if evasion.evaded else []
    return [ChartGroup("Under evasion", [*_recall_charts(run, evasion), *used], 2)]


def _recall_charts(run: Run, evasion: Evasion) -> list[Chart]:
    return [overall_chart(evasion), class_chart(evasion, run.data.classes)]


def _changes(example: EvasionExample) -> pd.DataFrame:
    rows = [
        (shortened(name, 36), value_text(example.before[name]), value_text(example.after[name]))
        for name in example.changed
    ]
    verdicts = "verdict", example.verdict_before, example.verdict_after
    return pd.DataFrame([*rows, verdicts], columns=["column", "before", "after"])


def _open_example(workspace: Workspace, tested: Run, example: EvasionExample, part: str) -> None:
    folded = st.expander("Open this record in Inside", key=address.kept("run.inside", False), on_change="rerun")
    if not folded.open:
        return
    with folded:
        versions = {_BEFORE: example.before, _AFTER: example.after}
        key = address.kept(_VERSION, _AFTER, list(versions))
        version = st.segmented_control("Version", list(versions), required=True, label_visibility="collapsed", key=key)
        state = "as it was" if version == _BEFORE else f"after the search changed {listed(example.changed)}"
        about = f"A {part} record of {example.true_class}, {state}."
        opened = open_run(workspace, tested.id)
        values = versions[str(version)]
        show_record(opened.detector, values, opened.records["validation"], _VERSION, run_source(tested), about)
