"""The views of Results that open a run's model and records: its rule and its mistakes."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from pydantic import FiniteFloat

from idsenv.data.frames import in_memory, view
from idsenv.detector import Detector, Score
from idsenv.detector.explain import AlarmCurve
from idsenv.detector.metrics import ANY_ATTACK_CLASS
from idsenv.detector.report import ScoreVariant
from idsenv.kinds import Rule
from idsenv.rates import SMALL_TOTAL, decimal
from idsenv.results import DetectionResult
from idsenv.results.score_tables import MATCHED_MEANING, by_title, side_by_side
from idsenv.store import Run, Workspace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.chart import Chart, axes, line_style
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.inside.run_records import show_run_record
from idsenv.ui.opened import open_run
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain
from idsenv.ui.train.form import FIELDS
from idsenv.words import counted

_MOST_LISTED, _MOST_POINTS = 500, 400
_CELL_RECORD = "run.cell.record"
_BUDGETS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)


def decision_rule(workspace: Workspace, run: Run) -> None:
    opened = open_run(workspace, run.id)
    detector, records = opened.detector, opened.records["validation"]
    if detector.normal is None:
        st.info("This data has no normal class, so there is no alarm to adjust.")
        return
    margins = detector.margins(opened.validation.q)[1]
    widest = max(np.abs(np.quantile(margins, [0.02, 0.98])).max(), abs(detector.alarm_threshold), 0.5)
    reach = float(np.ceil(widest * 2) / 2)  # rounded up to a half
    left, right, apply = st.columns([2, 2, 1], gap="medium", vertical_alignment="center")
    threshold, budget = _rule_on_screen(run).values()
    reach = max(reach, abs(threshold))
    key = address.kept("run.threshold", threshold, kind=FiniteFloat)
    left.slider("Alarm threshold", -reach, reach, step=reach / 50, help=FIELDS["alarm_threshold"].description, key=key)
    right.select_slider(
        "Novelty budget",
        sorted({*_BUDGETS, detector.novelty_budget}),
        format_func=lambda value: f"{100 * value:g}%" if value else "off",
        help=FIELDS["novelty_budget"].description,
        key=address.kept("run.budget", budget, _BUDGETS),
    )
    is_normal = np.asarray(records.classes == detector.labels.normal)
    tried = detector.with_rule(threshold, budget).matched_on(opened.validation.where(is_normal))
    problem = tried.why_guard_is_off()
    is_new = (threshold, budget) != (detector.alarm_threshold, detector.novelty_budget)
    with apply:
        text = f"Makes a linked run with this rule, and scores it on {run.part}."
        look = {"type": "primary", "disabled": not is_new or bool(problem), "help": text}
        actions.button("Apply this rule", f"rule-{run.id}", partial(_apply_rule, workspace, run), **look)
    with st.container():
        if problem:
            st.warning(plain(problem))
    matched = tried.matched_agent()
    variants: dict[ScoreVariant, Detector] = {"model": tried}
    if matched:
        variants |= {"agent": tried.agent_alone(), "matched": matched}
    scores = by_title({name: variant.score(records, opened.validation) for name, variant in variants.items()})
    tried_on_test = f"Rules scored on test with these weights so far: **{run.training.rules_scored}**. "
    st.markdown(
        "**On validation records.** They hold no unseen attack, so they show the guard's cost and not its gain. "
        f"{'' if run.held else tried_on_test}{MATCHED_MEANING if matched else ''}"
    )
    figures_table(side_by_side(scores))
    draw("alarm-curves", _alarm_charts("validation", opened.alarm_curve("validation"), scores), run_source(run), 2)


def _rule_on_screen(run: Run) -> dict[str, float]:
    budget = address.value("run.budget", run.config.novelty_budget)
    return {
        "alarm_threshold": round(address.value("run.threshold", run.config.alarm_threshold, FiniteFloat), 6),
        "novelty_budget": budget if budget in _BUDGETS else run.config.novelty_budget,
    }


def _apply_rule(workspace: Workspace, run: Run, press: Press) -> Done:
    ruled = workspace.linked.start(Rule(), run, _rule_on_screen(run))
    return Done(press.started(ruled), {"run": ruled.id})


def roc_curves(workspace: Workspace, run: Run) -> None:
    opened = open_run(workspace, run.id)
    result = DetectionResult.of(run)
    alarm = result.test.alarm
    if alarm is None or not alarm.support or alarm.false_alarm_rate is None:
        st.info("A ROC curve needs both normal records and attacks among the test records.")
        return
    charts = _alarm_charts("test", opened.alarm_curve("test"), by_title(result.on("test")))
    draw("roc-curves", charts, run_source(run), columns=2)
    st.caption(
        "Report these test curves. Choose a threshold below, on validation alone. Validation records are like the "
        "training records, so their curves are often much better."
    )


def _alarm_charts(part: str, curve: AlarmCurve, scores: dict[str, Score]) -> list[Chart]:
    # Evenly along the curve, since most thresholds crowd into its corners.
    length = curve.false_alarm_rate**0.5 + curve.recall
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MOST_POINTS)).clip(max=len(length) - 1))
    table = {name: values[kept].round(5).tolist() for name, values in curve._asdict().items()}
    if part == "test":
        del table["thresholds"]  # so that none is chosen from the test records

    def chart(name: str, title: str, x: str, y: str) -> Chart:
        traces = [{"x": table[x], "y": table[y], "name": "Agent, at any threshold", "mode": "lines", **line_style(0)}]
        for index, (label, score) in enumerate(scores.items(), 1):
            if score and score.alarm:
                point = {"x": [getattr(score.alarm, x)], "y": [getattr(score.alarm, y)], "mode": "markers"}
                traces.append({**point, "name": label, "marker": line_style(index)["marker"] | {"size": 12}})
        name = f"{name}-test" if part == "test" else name
        return Chart(name, title, traces, table, axes(x.replace("_", " "), y), height=290)

    auc, average_precision = decimal(curve.auc, 4), decimal(curve.average_precision, 4)
    records = f"{part} records"
    if alarm := next(iter(scores.values())).alarm:
        attacks, normal = (sum(row) for row in alarm.matrix)
        if min(attacks, normal) < SMALL_TOTAL:
            records += f" ({counted(attacks, 'attack')}, {normal:,} normal)"
    precision_title = f"Precision and recall on {records}, average precision {average_precision}"
    return [
        chart("roc", f"ROC curve on {records}, AUC {auc}", "false_alarm_rate", "recall"),
        chart("precision-recall", precision_title, "recall", "precision"),
    ]


def cell_records(workspace: Workspace, run: Run, part: str, true: str, predicted: str) -> None:
    opened = open_run(workspace, run.id)
    detector, records, measures = opened.detector, opened.records[part], getattr(opened, part)
    verdicts, unfamiliar = detector.decide(measures)
    is_true, is_predicted = records.classes == true, np.array(detector.classes)[verdicts] == predicted
    if DetectionResult.of(run).on(part)["model"].is_alarm_only:
        is_true = (records.classes != detector.labels.normal) == (true == ANY_ATTACK_CLASS)
        is_predicted = (verdicts != detector.normal) == (predicted == ANY_ATTACK_CLASS)
    found = np.flatnonzero(is_true & is_predicted)
    listed = found[:_MOST_LISTED]
    more = f" The first {_MOST_LISTED} are listed." if len(found) > _MOST_LISTED else ""
    st.markdown(f"**{plain(true)}, called {plain(predicted)}: {counted(len(found), f'{part} record')}.**{more}")
    said = dict(records.where(listed).places()) | {"its label": records.names[listed]}
    if detector.cutoff is not None:
        said["unfamiliar"] = unfamiliar[listed]
    said |= {f"Q of {name}": measures.q[listed, index].round(3) for index, name in enumerate(detector.classes)}
    file_cells = in_memory(view(records.frame, records.rows[listed]))
    if not len(listed):
        return
    table = pd.DataFrame(said).join(file_cells, suffixes=("", " (in the file)"))
    if (position := _pick_row(table, listed.tolist(), f"{run.id}-{part}")) is None:
        st.caption("Select a record, at the left of its row, to see why it got this verdict.")
    else:
        show_run_record(opened, run, part, position, _CELL_RECORD)


def _pick_row(table: pd.DataFrame, positions: list[int], name: str) -> int | None:
    """`positions` has each row's record. The address keeps the one that is selected."""

    def choose(state: Any) -> None:
        address.forget(_CELL_RECORD)
        for row in state["selection"]["rows"]:
            address.choose(_CELL_RECORD, positions[row])

    chosen: int = address.value(_CELL_RECORD, -1)
    rows = [positions.index(chosen)] if chosen in positions else []
    key = f"{address.key_for(_CELL_RECORD)}-{name}"
    st.dataframe(
        table,
        height=min(220, 38 + 35 * len(table)),
        key=key,
        on_select="rerun",
        selection_mode="single-row",
        selection_default={"selection": {"rows": rows}},
        hide_index=True,
        placeholder="",
    )
    address.watch(key, choose)
    return chosen if rows else None
