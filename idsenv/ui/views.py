"""How each type of result is shown. Pages and reports look a run's view up here, and never ask what kind it is."""

from collections.abc import Callable
from typing import NamedTuple

from idsenv.results import CurveResult, DetectionResult, EvasionResult, ResponseResult, Result
from idsenv.store import Run, Workspace
from idsenv.ui.charts.chart import ChartGroup
from idsenv.ui.defend import panel as response
from idsenv.ui.evasion import findings as evasion
from idsenv.ui.results import curve, detection
from idsenv.ui.train.live import Show, show_learning


class View(NamedTuple):
    page: str  # on which such a run is started and watched
    live: Show  # below the progress bar, while it works
    scored: Callable[[Workspace, Run], None] | None  # on Results. Without it, the live view stays
    report_charts: Callable[[Workspace, Run], list[ChartGroup]]


VIEWS: dict[type[Result], View] = {
    DetectionResult: View("Train", show_learning, detection.show_scores, detection.report_charts),
    ResponseResult: View("Defend", response.show_defender, None, response.report_charts),
    CurveResult: View("Detect", curve.show_curve, None, curve.report_charts),
    EvasionResult: View("Results", evasion.show_waiting, evasion.show_test, evasion.report_charts),
}


def view_of(run: Run) -> View:
    return VIEWS[run.job.result_type]
