"""A response run: live while it learns, and then its scores on test hosts."""

import math

import streamlit as st

from idsenv.analysis.methods import methods
from idsenv.response import Arena, PolicyFrame, policy_title
from idsenv.results import ResponseResult
from idsenv.store import Run, Workspace
from idsenv.store.runs import Curves
from idsenv.ui import address
from idsenv.ui.charts.chart import ChartGroup
from idsenv.ui.charts.response import hosts_matrix, lanes_chart, policy_map, return_chart, returns_chart
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.held_back import ICON, held_line
from idsenv.ui.own_methods import show_sources
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain

_RECENT, _MOST_POINTS = 6, 200  # few, since they are read at every live refresh
_TERMS = (
    "A block costs now and prevents damage later; **gamma** says how much the later rewards count. **Evidence** is how "
    "suspicious the detector finds a host's flows. The plain rules block after **k alarms**, or when the evidence adds "
    "up to a limit (**CUSUM**)."
)


def show_defender(workspace: Workspace, run: Run, curves: Curves, until: float) -> None:
    frames = workspace.runs.frames(run, 1, until)
    if run.result is None or not frames:
        return
    result = ResponseResult.of(run)
    frame, source = PolicyFrame.of(*frames.values()), run_source(run)
    has_ended = result.is_scored and until == math.inf
    with st.container():
        if result.is_scored:  # even while its training is being replayed
            rules = result.rivals([run], run.part)
            text = f"**In the {run.part} of this one seed, {rules.in_short}.** {plain(rules.verdict)}"
            st.info(text, icon=":material/balance:")
            if run.held:
                st.caption(f"{ICON} {held_line(run.held)} The agent learned on hosts made of these same records.")
    returns = return_chart(run, result.arena, curves, _with_another_gamma(workspace, run))
    draw("learning", [returns, policy_map(run, frame)], source, columns=2)
    st.caption(_TERMS)
    names, usual_sides = result.arena.policies, _usual_sides(result.arena)
    policies = {side: _policy(side, names, usual) for side, usual in usual_sides.items()}
    lanes = [lanes_chart(run, result.arena, frame, policy, f"lanes-{side}") for side, policy in policies.items()]
    draw("lanes", lanes, source, columns=2)
    labels = ("First policy", "Second policy")  # a phone puts one above the other
    for column, label, (side, usual) in zip(st.columns(2), labels, usual_sides.items(), strict=True):
        key = address.kept(side, usual, names)
        column.selectbox(label, names, format_func=policy_title, key=key)
    if not has_ended:
        return
    folded = st.expander("Scores of every policy", key=address.kept("scores", False), on_change="rerun")
    if folded.open:
        with folded:
            _final_scores(run, result, policies)
    with st.expander("Methods"):
        st.code(methods([run]), None, wrap_lines=True)
        show_sources([run])


def _final_scores(run: Run, result: ResponseResult, policies: dict[str, str]) -> None:
    scores, source = result.scores[run.part], run_source(run)
    matrices = [hosts_matrix(scores[policy], run.part, policy, f"hosts-{side}") for side, policy in policies.items()]
    draw("hosts", matrices, source, columns=2)
    draw("returns", [returns_chart(scores, run.part)], source)
    figures_table(result.tables(run)[0].rows)
    st.caption(plain(" ".join(result.remarks(run))))


def report_charts(workspace: Workspace, run: Run) -> list[ChartGroup]:
    result, frame = ResponseResult.of(run), PolicyFrame.of(*workspace.runs.frames(run, 1).values())
    matrices = [hosts_matrix(score, run.part, name, name) for name, score in result.scores[run.part].items()]
    learning = [return_chart(run, result.arena, workspace.runs.curves(run, 1000)), policy_map(run, frame)]
    lanes = [lanes_chart(run, result.arena, frame, name, name) for name in _usual_sides(result.arena).values()]
    return [ChartGroup(f"On simulated {run.part} hosts", matrices, 2), ChartGroup("Learning", learning + lanes, 2)]


def _with_another_gamma(workspace: Workspace, run: Run) -> dict[float, Curves]:
    """The curve of the latest defender that differs only in gamma, to be drawn beside this one's."""
    for other in workspace.runs.singles(_RECENT):
        is_twin = other.parent == run.parent and list(other.config.differences(run.config)) == ["gamma"]
        if is_twin and other.job == run.job and other.status == "finished":
            return {other.config.gamma: workspace.runs.curves(other, _MOST_POINTS)}
    return {}


def _usual_sides(arena: Arena) -> dict[str, str]:
    return {"left": "agent", "right": next(iter(arena.own_rules), "first-alarm")}


def _policy(side: str, names: list[str], usual: str) -> str:
    chosen = address.value(side)
    return str(chosen) if chosen in names else usual
