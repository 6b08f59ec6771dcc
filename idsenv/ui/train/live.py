"""A run as it happens, redrawn about once a second for as long as it is active."""

import math
import time
from collections.abc import Callable
from functools import partial

import streamlit as st

from idsenv.detector.decision_map import MapFrame
from idsenv.methods import METHODS
from idsenv.store import Run, Workspace
from idsenv.store.runs import Curves, from_untrained
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.decision_map import map_chart
from idsenv.ui.charts.runs import confusion_chart, curve_charts, run_source
from idsenv.ui.draw import draw
from idsenv.ui.frame import fragment, link
from idsenv.ui.held_back import ICON, held_line
from idsenv.ui.results.maps import dot_record
from idsenv.ui.server.hosting import the_pool
from idsenv.ui.text import duration, plain
from idsenv.ui.train import slow_motion

Show = Callable[[Workspace, Run, Curves, float], None]  # the last is the number of updates to show

_MOST_POINTS = 200
_BADGES = {"queued": "gray", "running": "blue", "finished": "green", "stopped": "orange", "failed": "red"}
_FEW_CLASSES = 7


def badge(run: Run) -> str:
    by = " by the teacher" if run.stopped_by_teacher and run.status == "stopped" else ""
    return f":{_BADGES[run.status]}-badge[{run.status}{by}]"


def wait_for_first_point(workspace: Workspace, run: Run) -> None:
    """The first point usually comes well before the first timed refresh would, so hold the page briefly for it."""
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline and not workspace.runs.frames(run, 1):
        if time.monotonic() > deadline - 0.85 and workspace.runs.place(run):
            return
        time.sleep(0.02)


def live_panel(workspace: Workspace, run: Run, show: Show) -> None:
    """The run's name, controls and progress, then `show`."""
    was_slow = slow_motion.updates_shown(workspace, run) < math.inf

    def panel() -> None:
        now = workspace.runs.find(run.id)
        until = slow_motion.updates_shown(workspace, now or run)
        if now is None or now.is_active != run.is_active or was_slow != (until < math.inf):
            st.rerun()  # the whole page, which ends the timer
        curves = workspace.runs.curves(now, _MOST_POINTS, until)
        with st.container(horizontal=True, vertical_alignment="center"):
            status = ":violet-badge[slow motion]" if was_slow and now.status != "queued" else badge(now)
            st.markdown(f"**{plain(now.name)}** {status}", width="stretch")
            if now.is_active:
                text = "Ends training now, and keeps and scores the model so far."
                stop = partial(_stop, workspace, now)
                actions.button("Stop", f"stop-{run.id}", stop, icon=":material/stop:", help=text)
            elif now.has_result and workspace.runs.frames(now, 1):
                slow_motion.button(now)
            if now.detection and not was_slow:
                link("Results", "See the results", run=now.id)
        with st.container():
            show_progress(workspace, now, curves, was_slow)
            if now.detection and not was_slow:
                st.markdown(plain(now.detection.conclusion(now)))
                if now.held:
                    st.caption(f"{ICON} {held_line(now.held)}")
        show(workspace, now, curves, until)

    fragment(panel, 1 if run.is_active or was_slow else None)


def show_learning(workspace: Workspace, run: Run, curves: Curves, until: float) -> None:
    if not run.is_agent:
        return
    curves = from_untrained(curves, run.training.untrained)
    reward, loss, validation = curve_charts(curves, run.config, 165)
    charts = [reward, loss]
    score = workspace.runs.validation_at(run, int(curves["episode"][-1])) if curves["episode"] else None
    frame = next(map(MapFrame.of, workspace.runs.frames(run, 1, until).values()), None)
    span = 1 if len(run.data.classes) <= _FEW_CLASSES else 2
    if frame:
        charts.append(map_chart(frame, run.data.classes, "Decision map", height=250 * span, span=span, clickable=True))
    if score:
        charts.append(confusion_chart(score.confusion, score.classes, "Validation confusion matrix", span=span))
    clicked = draw("live", charts, run_source(run), columns=2)
    if frame:
        dot_record(workspace, run, clicked, frame, is_last=until == math.inf)
    draw("live-score", [validation], run_source(run))


def _stop(workspace: Workspace, run: Run, _: Press) -> Done:
    return Done(
        f"Stopped '{run.name}'." if workspace.runs.stop(run) else f"'{run.name}' had already ended or been stopped."
    )


def show_progress(workspace: Workspace, run: Run, curves: Curves, is_slow: bool = False) -> None:
    if run.status == "failed":
        st.error(plain(run.error), icon=":material/error:")
    elif run.status == "queued":
        place = workspace.runs.place(run)
        waiting = f"Waiting for a worker: number {place or 1} in the queue"
        if run.parent and not place:
            waiting = "Waiting for its detector to finish training"
        st.progress(0, plain(the_pool().trouble() or waiting))
    elif progress := run.job.progress(run):
        st.progress(*progress)
    elif not curves["episode"]:
        first = "Preparing the data, and starting to learn" if run.is_active else "Stopped before it began"
        st.progress(0, "The first episode" if is_slow else first)
    else:
        done = min(1.0, curves["updates"][-1] / max(run.training.planned_updates, 1))
        if not METHODS[run.method].is_built_in:  # how many updates it will make is not known
            done = curves["episode"][-1] / run.config.episodes
        seconds = curves["seconds"][-1]
        timing = f"about {duration(seconds / done - seconds)} left" if run.is_active else f"took {duration(seconds)}"
        if is_slow:
            timing = f"{seconds:.2f} s of real training"
        data = "synthetic validation data" if run.data.origin.synthetic else "validation"
        score = f"{data}: **{run.job.result_type.latest_point(run, curves)}**"
        st.progress(done, f"Episode {curves['episode'][-1]:,} of {run.config.episodes:,} · {timing} · {score}")
