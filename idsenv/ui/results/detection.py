"""The view of a detector's or a baseline's scores."""

from contextlib import suppress
from functools import partial

import streamlit as st

from idsenv.analysis.comparison import compare
from idsenv.detector.decision_map import MapFrame
from idsenv.detector.explanation import class_importance
from idsenv.errors import UserError
from idsenv.methods import METHODS
from idsenv.results import DetectionResult
from idsenv.store import Run, Workspace
from idsenv.store.run_record import OTHER_SPLIT
from idsenv.store.runs import from_untrained
from idsenv.ui.charts.chart import ChartGroup
from idsenv.ui.charts.decision_map import map_chart
from idsenv.ui.charts.importance import importance_charts
from idsenv.ui.charts.on_test import roc_charts
from idsenv.ui.charts.runs import confusion_chart, curve_charts, recall_chart, run_source
from idsenv.ui.draw import draw
from idsenv.ui.evasion.tab import evasion_tab
from idsenv.ui.frame import link, show_tabs
from idsenv.ui.held_back import show_held
from idsenv.ui.inside.tab import inside
from idsenv.ui.opened import ONE_SPLIT_AT_A_TIME
from idsenv.ui.results import attacks, model_views, overview, scores

_MOST_POINTS_IN_A_REPORT = 1000
_OWN_NETWORK = (
    "Its network is not made of dense ReLU layers alone, so it has no model bundle. It downloads as its own "
    "Stable-Baselines3 zip, with the encoder and a README. idsenv keeps its scores and curves, but cannot run it "
    "again: Detect, Defend, Inside, new rules and further learning need a bundle."
)


def show_scores(workspace: Workspace, run: Run) -> None:
    result = DetectionResult.of(run)
    overview.headline(workspace, run, result)
    if run.training.has_own_network:
        st.caption(_OWN_NETWORK)
    elif run.has_model and not METHODS[run.method].is_built_in:
        st.caption(
            "Its network is made of dense ReLU layers, so it downloads as a model bundle, and works on every page."
        )
    tabs = {"Scores": partial(_scores, workspace, run, result)}
    if run.is_agent:
        tabs["Learning"] = partial(overview.learning, workspace, run)
    tabs["Inside"] = partial(inside, workspace, run)
    tabs["Alarms"] = partial(_alarms, workspace, run, result)
    tabs["Evasion"] = partial(evasion_tab, workspace, run)
    tabs["Methods"] = partial(overview.settings, run)
    show_tabs(tabs)
    if run.has_model and run.workspace == workspace.id:
        link("Detect", "Try it on your own traffic, or improve it", run=run.id)


def _scores(workspace: Workspace, run: Run, result: DetectionResult) -> None:
    overview.confusion(workspace, run, result)
    st.subheader("Each class")
    scores.each_class(result.score_on(run.part), run.part, run_source(run))
    if result.attacks:
        st.subheader("Each attack")
        attacks.attacks(run, result)


def _alarms(workspace: Workspace, run: Run, result: DetectionResult) -> None:
    if (alarm := result.score_on(run.part).alarm) is None:
        st.info("This data has no normal class, so there are no alarms.")
        return
    st.markdown(f"**On {run.part} records.** {scores.alarm_sentence(alarm)}")
    if run.held and run.held.hides_records:
        show_held(run.held, OTHER_SPLIT)
    elif run.has_model:
        if not run.held:  # the rule has validation's curves below it
            model_views.roc_curves(workspace, run)
        st.subheader("Decision rule")
        model_views.decision_rule(workspace, run)
    elif result.test_roc:
        [alone] = compare([run.model_copy(update={"status": "finished"})])  # a stopped run has its curves too
        draw("roc-curves", roc_charts(alone), run_source(run), columns=2)


def report_charts(workspace: Workspace, run: Run) -> list[ChartGroup]:
    result = DetectionResult.of(run)
    score, part = result.score_on(run.part), run.part.capitalize()
    charts = [
        confusion_chart(score.confusion, score.classes, f"{part} confusion matrix"),
        recall_chart(score, f"{part} recall"),
    ]
    groups = [ChartGroup(f"On {run.part}", charts, 2 if len(score.classes) < 8 else 1)]
    if run.is_agent:
        points = from_untrained(workspace.runs.curves(run, _MOST_POINTS_IN_A_REPORT), run.training.untrained)
        charts = curve_charts(points, run.config, 230)
        if frames := workspace.runs.frames(run):
            charts.append(map_chart(MapFrame.of(frames[max(frames)]), run.data.classes, "Decision map, at the end"))
        groups.append(ChartGroup("Learning", charts, 2))
    if run.has_model:
        # Only means are given: a report is passed on, and must hold no record. It is still made if the data is damaged.
        with suppress(UserError):
            detector = workspace.runs.model(run).detector
            with ONE_SPLIT_AT_A_TIME:
                validation = workspace.datasets.split(run).validation.alone()
            charts = importance_charts(class_importance(detector, validation), detector.classes)
            groups.append(ChartGroup("Which features matter for each class, as mean Shapley values", charts, 2))
    if result.attacks:
        groups.append(ChartGroup("Each attack", attacks.attack_charts(result), 2))
    return groups
