"""The parts of the Learn page that replay a recorded trace."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from idsenv.analysis.comparison import data_title
from idsenv.config import preset
from idsenv.kinds import RecordTrace
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.trace import ROUND, Decision, Trace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.chart import Chart, axes, colour
from idsenv.ui.charts.runs import named_ticks, rows_height
from idsenv.ui.draw import draw
from idsenv.ui.frame import fragment
from idsenv.ui.text import plain, shortened

_TRACED = preset("quick", gamma=0.5)  # large enough for the second half of the target to show
_PLAY_SECONDS = 3
_ROWS_IN_VIEW = 12


def with_trace(workspace: Workspace, dataset: StoredDataset, show: Callable[[Trace, Run], None]) -> None:
    """Show the dataset's trace, or offer to have a worker record one."""
    run = workspace.runs.latest_trace(dataset)
    if run and (trace := workspace.runs.trace(run)):
        show(trace, run)
    elif run and run.is_active:

        def wait() -> None:
            now = workspace.runs.find(run.id)
            if now is None or not now.is_active:
                st.rerun()
            place = workspace.runs.place(run)
            st.info(
                f"Number {place} in the queue."
                if place
                else "An agent is learning, and its decisions are being recorded."
            )

        fragment(wait, 0.5)
    elif run is None and not dataset.summary.untrainable and not st.session_state.get(f"recorded-{dataset.id}"):
        st.session_state[f"recorded-{dataset.id}"] = True  # once, or a refusal would repeat for ever
        actions.request(f"record-{dataset.id}", partial(record, workspace, dataset))
        st.rerun()
    else:
        if run and run.error:
            st.error(plain(run.error))
        st.markdown(
            "A real agent will learn from this dataset while its decisions are recorded. It takes a few seconds."
        )
        look = {"type": "primary", "icon": ":material/play_arrow:"}
        actions.button("Record an agent", f"record-{dataset.id}", partial(record, workspace, dataset), **look)


def record(workspace: Workspace, dataset: StoredDataset, press: Press) -> Done:
    workspace.datasets.check_unchanged(dataset)
    return Done(press.started(workspace.runs.submit_once(dataset, _TRACED, press.drawn, job=RecordTrace())))


def replay(trace: Trace, run: Run) -> None:
    last = len(trace.decisions) - 1
    state = st.session_state.setdefault(f"replay-{run.id}", {"playing": False, "moved": 0.0})
    state.setdefault("at", min(max(address.value("dataset.decision", 0), 0), last))

    def move(by: int) -> None:
        state.update(at=min(max(state["at"] + by, 0), last), moved=time.monotonic())

    def player() -> None:
        if state["playing"] and time.monotonic() - state["moved"] > _PLAY_SECONDS / 2:
            move(1)
        with st.container(key="player", horizontal=True, vertical_alignment="center"):
            st.button("Back", icon=":material/skip_previous:", on_click=move, args=[-1], disabled=not state["at"])
            label, icon = ("Pause", "pause") if state["playing"] else ("Play", "play_arrow")
            is_at_end = state["at"] == last
            is_pressed = st.button(label, icon=f":material/{icon}:", disabled=is_at_end)
            if is_pressed or (state["playing"] and is_at_end):
                state.update(playing=not state["playing"], moved=time.monotonic())
                st.rerun()  # the whole page, which starts or ends the timer
            st.button(
                "Step",
                icon=":material/skip_next:",
                type="primary",
                on_click=move,
                args=[1],
                disabled=state["at"] == last,
            )
            decision = trace.decisions[state["at"]]
            later = [
                place
                for place, other in enumerate(trace.decisions)
                if other.number - decision.number > place - state["at"]
            ]
            if later:
                label = f"Skip to decision {trace.decisions[later[0]].number:,}"
                st.button(label, icon=":material/fast_forward:", on_click=move, args=[later[0] - state["at"]])
            else:
                st.button("From the start", icon=":material/replay:", on_click=move, args=[-last])
            st.markdown(f"**Decision {decision.number:,}** of an agent that learns from one record at a time")
            with st.container(key="phone-only"):  # where the story is two screens below
                st.markdown(f"Bellman target: **{_target_sum(trace, decision)}**")
        address.choose("dataset.decision", state["at"])
        _decision(trace, decision, f"Decision {decision.number:,}, on a training record of {data_title(run)}")

    fragment(player, _PLAY_SECONDS if state["playing"] else None)


def _decision(trace: Trace, step: Decision, source: str) -> None:
    action, truth = (plain(trace.classes[index]) for index in (step.action, step.truth))
    before, after = step.q_before[step.action], step.q_after[step.action]
    record, values, story = st.columns([3, 5, 4], gap="medium")
    with record:
        st.markdown("**1. The record**")
        _record_table(trace, step.record)
    with values:
        draw("q-values", [_q_chart(trace, step)], source)
    how = (
        "under epsilon, so it **explores** with a random verdict"
        if step.draw < step.epsilon
        else "not under epsilon, so it takes its **best** Q-value"
    )
    if f"{before:.3f}" == f"{after:.3f}":
        update = f"stays at about **{after:.3f}**: this update is too small to show"
    elif (after - before) * (step.target - before) > 0:
        update = f"goes from {before:.3f} to **{after:.3f}**, towards the target"
    else:
        update = f"goes from {before:.3f} to **{after:.3f}**, away from the target: Adam still carries earlier updates"
    story.markdown(
        f"**3. The epsilon draw.** Epsilon is {step.epsilon:.2f}. It drew {step.draw:.2f}: {how}.\n\n"
        f"**4. The action.** It says **{action}**.\n\n"
        f"**5. The reward.** The record was **{truth}**, so it earns "
        f":{'green' if step.action == step.truth else 'red'}-badge[{step.reward:+g}]. It is never told the class.\n\n"
        "**6. The Bellman target** is reward + gamma × the next record's best Q-value in the **target network**. "
        "That is an older copy of the network, so the next decision shows other values.\n\n"
        f"#### {_target_sum(trace, step)}\n\n"
        f"**7. The update.** The Q-value of {action} {update}. "
        "The others shift too, since they share neurons."
    )


def _target_sum(trace: Trace, step: Decision) -> str:
    return f"{step.reward:+g} + {trace.gamma:g} × {step.best_next:.3f} = {step.target:.3f}"


def _q_chart(trace: Trace, step: Decision) -> Chart:
    places = list(range(len(trace.classes)))
    bars = {"type": "bar", "orientation": "h", "y": places, "hoverinfo": "skip"}
    line = {"color": colour(3), "symbol": "line-ns-open", "size": 30, "line": {"width": 3}}
    traces: list[dict[str, Any]] = [
        {"x": step.q_before, "name": "before", "marker": {"color": "#9aa4ad"}, **bars},
        {"x": step.q_after, "name": "after", "marker": {"color": colour(0)}, **bars},
        {"x": [step.target], "y": [step.action], "name": "target", "mode": "markers", "marker": line, "yaxis": "y2"},
    ]
    # So that the axis holds still.
    nearby = [other for other in trace.decisions if abs(other.number - step.number) < 50]
    reach = 1.1 * max(abs(value) for other in nearby for value in (*other.q_before, *other.q_after, other.target))
    values = [f"{before:+.3f} → {after:+.3f}" for before, after in zip(step.q_before, step.q_after, strict=True)]
    rows = [len(places) - 0.5, -0.5]
    layout = axes(
        "Q-value",
        xaxis={"range": [-reach, reach]},
        yaxis=named_ticks(trace.classes, range=rows),
        yaxis2=named_ticks(values, range=rows, overlaying="y", side="right", automargin=True, tickmode="array"),
    )
    table: dict[str, Any] = {"class": trace.classes, "before": step.q_before, "after": step.q_after}
    height = rows_height(len(places), 26, 375)
    return Chart("q-values", "2. Its Q-values: what it expects from each verdict", traces, table, layout, height)


def _record_table(trace: Trace, record: dict[str, str], with_typical: bool = False) -> None:
    """As HTML, because long names must wrap rather than hide the values."""
    rows = [[name, record[name]] for name in trace.typical]
    heads = ["feature", "this record"]
    if with_typical:
        rows = [row + typical for row, typical in zip(rows, trace.typical.values(), strict=True)]
        heads += [shortened(name, 30) for name in trace.classes]
    table = pd.DataFrame(rows, columns=heads).to_html(index=False, border=0)
    table = table.replace("_", "_<wbr>")  # a name such as bytes_sent may wrap there, and never inside a word
    st.html(f'<div class="idsenv-record">{table}</div>')
    if len(rows) > _ROWS_IN_VIEW:
        st.caption(f"Scroll for all {len(rows)} features.")


def be_the_agent(trace: Trace, run: Run) -> None:
    first = address.value("dataset.round", 0) % len(trace.questions)
    questions = trace.questions[first:][:ROUND]
    answers = [said for said in address.value("dataset.answers", [], list[int]) if 0 <= said < len(trace.classes)]

    def button(label: str, name: str, changes: dict[str, Any], **look: Any) -> None:
        """Named after the record on screen, so that a late click never answers the next one."""
        actions.button(label, f"quiz-{run.id}-{first}-{len(answers)}-{name}", lambda _: Done(choose=changes), **look)

    answered = list(zip(questions, answers, strict=False))
    yours = sum(question.truth == said for question, said in answered)
    models = sum(question.truth == question.models_verdict for question, _ in answered)
    score = f"You: **{yours}** right. The trained model, on the same records: **{models}**."
    if len(answers) >= len(questions):
        st.markdown(f"The round is over. {score} The classes took turns, so this is harder than the usual mix.")
        rows = [
            [trace.classes[index] for index in (question.truth, said, question.models_verdict)]
            for question, said in answered
        ]
        st.dataframe(pd.DataFrame(rows, columns=["It was", "You said", "The model said"]), hide_index=True)
        following = {"dataset.round": first + len(questions), "dataset.answers": []}
        button("Play another round", "again", following, icon=":material/replay:")
        return
    left, right = st.columns([7, 4], gap="medium")
    with left:
        st.caption("A validation record that the model never trained on, beside each class's typical training values.")
        _record_table(trace, questions[len(answers)].record, with_typical=True)
    with right:
        st.markdown(f"**Record {len(answers) + 1} of {len(questions)}. Your verdict?**")
        with st.container(horizontal=True, gap="xsmall"):
            for index, name in enumerate(trace.classes):
                button(plain(shortened(name, 26)), str(index), {"dataset.answers": [*answers, index]})
        if answered:
            question, said = answered[-1]
            truth, models_name = (plain(trace.classes[index]) for index in (question.truth, question.models_verdict))
            tell = st.success if said == question.truth else st.warning
            tell(f"The last one was **{truth}**. The model said {models_name}.")
            st.markdown(score)
