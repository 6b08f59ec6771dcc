"""The views of Results that open a run's model and records: its rule, its mistakes and its features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import streamlit as st

from idsenv.analysis.tables import with_and_without_guard
from idsenv.data import Split
from idsenv.detector import Detector, Score
from idsenv.detector.explain import AlarmCurve, alarm_curve, permutation_importance
from idsenv.detector.model import Measures
from idsenv.store import Run, Workspace
from idsenv.ui.chart import Chart, axes, colour, draw, line_style
from idsenv.ui.form import FIELDS
from idsenv.ui.frame import go_to, refusals
from idsenv.ui.run_charts import bar_chart
from idsenv.ui.scores import figures_table
from idsenv.ui.text import plain, share

_MOST_LISTED, _MOST_FEATURES, _MOST_POINTS = 500, 20, 400
_BUDGETS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)


@dataclass(frozen=True)
class _Opened:
    detector: Detector
    split: Split

    @cached_property
    def validation(self) -> Measures:
        return self.detector.measure(self.split.validation.frame, self.split.validation.rows)

    @cached_property
    def test(self) -> Measures:
        return self.detector.measure(self.split.test.frame, self.split.test.rows)

    @cached_property
    def importance(self) -> dict[str, float]:
        return permutation_importance(self.detector, self.split.validation)


@st.cache_resource(max_entries=3, ttl=900, show_spinner="Opening the run's model and records")
def _open(_workspace: Workspace, run_id: str) -> _Opened:
    run = _workspace.runs.get(run_id)
    return _Opened(_workspace.runs.model(run).detector, _workspace.datasets.split(run))


def decision_rule(workspace: Workspace, run: Run) -> None:
    opened = _open(workspace, run.id)
    detector, records = opened.detector, opened.split.validation
    if detector.normal is None:
        st.info("This data has no normal class, so there is no alarm to adjust.")
        return
    margins = detector.margins(opened.validation.q)[1]
    reach = float(
        np.ceil(max(np.abs(np.quantile(margins, [0.02, 0.98])).max(), abs(detector.alarm_threshold), 0.5) * 2) / 2
    )
    left, right, apply = st.columns([2, 2, 1], gap="medium", vertical_alignment="center")
    threshold = left.slider(
        "Alarm threshold",
        -reach,
        reach,
        detector.alarm_threshold,
        reach / 50,
        help=FIELDS["alarm_threshold"].description,
        key=f"threshold-{run.id}",
    )
    budget = right.select_slider(
        "Novelty budget",
        sorted({*_BUDGETS, detector.novelty_budget}),
        detector.novelty_budget,
        lambda value: f"{100 * value:g}%" if value else "off",
        help=FIELDS["novelty_budget"].description,
        key=f"budget-{run.id}",
    )
    tried = detector.with_rule(round(threshold, 6), budget)
    problem = tried.why_guard_is_off()
    is_new = (tried.alarm_threshold, budget) != (detector.alarm_threshold, detector.novelty_budget)
    text = "Makes a linked run with this rule, and scores it on test."
    with st.container():
        if apply.button("Apply this rule", type="primary", disabled=not is_new or bool(problem), help=text):
            with refusals():
                changes = {"alarm_threshold": tried.alarm_threshold, "novelty_budget": budget}
                go_to("Results", run=workspace.linked.apply_rule(run, changes).id)
        if problem:
            st.warning(plain(problem))
    agent, whole = (own.score(records, opened.validation) for own in (tried.agent_alone(), tried))
    st.markdown(
        "**On validation records.** They hold no unseen attack, so they show the guard's cost and not its gain. "
        f"Rules scored on test with these weights so far: **{run.rules_scored}**."
    )
    figures_table(with_and_without_guard(agent, whole if tried.cutoff is not None else None))
    curve = alarm_curve(margins, np.asarray(records.classes != detector.labels.normal))
    draw(
        "alarm-curves", _alarm_charts(curve, agent, whole if tried.cutoff is not None else None), columns=2, view=run.id
    )


def _alarm_charts(curve: AlarmCurve, agent: Score, whole: Score | None) -> list[Chart]:
    # Evenly along the curve, since most thresholds crowd into its corners.
    length = curve.false_alarm_rate**0.5 + curve.recall
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MOST_POINTS)).clip(max=len(length) - 1))
    table = {name: values[kept].round(5).tolist() for name, values in curve._asdict().items()}

    def chart(name: str, title: str, x: str, y: str) -> Chart:
        traces = [{"x": table[x], "y": table[y], "name": "agent, at any threshold", "mode": "lines", **line_style(0)}]
        for index, (label, score) in enumerate({"agent alone": agent, "agent plus guard": whole}.items(), 1):
            if score and score.alarm:
                point = {"x": [getattr(score.alarm, x)], "y": [getattr(score.alarm, y)], "mode": "markers"}
                traces.append({**point, "name": label, "marker": line_style(index)["marker"] | {"size": 12}})
        return Chart(name, title, traces, table, axes(x.replace("_", " "), y), height=290)

    return [
        chart("roc", f"ROC curve, area {share(curve.area)}", "false_alarm_rate", "recall"),
        chart(
            "precision-recall",
            f"Precision and recall, average precision {share(curve.average_precision)}",
            "recall",
            "precision",
        ),
    ]


def cell_records(workspace: Workspace, run: Run, part: str, true: str, predicted: str) -> None:
    opened = _open(workspace, run.id)
    detector, records, measures = opened.detector, getattr(opened.split, part), getattr(opened, part)
    verdicts, unfamiliar = detector.decide(measures)
    found = np.flatnonzero((records.classes == true) & (np.array(detector.classes)[verdicts] == predicted))
    listed = found[:_MOST_LISTED]
    more = f" The first {_MOST_LISTED} are listed." * (len(found) > _MOST_LISTED)
    st.markdown(f"**{len(found):,} {part} record(s) of {plain(true)} were called {plain(predicted)}.**{more}")
    said = {"record number": records.rows[listed] + 1, "its label": records.names[listed]}
    if detector.cutoff is not None:
        said["unfamiliar"] = unfamiliar[listed]
    said |= {f"Q of {name}": measures.q[listed, index].round(3) for index, name in enumerate(detector.classes)}
    own = records.frame.iloc[records.rows[listed]].reset_index(drop=True)
    if len(listed):
        st.dataframe(pd.DataFrame(said).join(own, rsuffix=" (in the file)"), hide_index=True, placeholder="")


def features(workspace: Workspace, run: Run) -> None:
    with st.spinner("Shuffling each feature"):
        losses = dict(list(_open(workspace, run.id).importance.items())[:_MOST_FEATURES])
    title = "Validation macro-F1 that the agent alone loses when one feature is shuffled"
    texts = [f"{loss:.3f}" for loss in losses.values()]
    draw("importance", [bar_chart("importance", title, losses, texts, "macro-F1 lost", [colour(0)] * len(losses))])
    st.caption(
        "The mean of three shuffles. Features that repeat each other can stand in for one another, and so look weak."
    )
