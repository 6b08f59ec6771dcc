"""The views of Results on attacks that training never saw, and on learning them afterwards."""

from typing import Any

import pandas as pd
import streamlit as st

from idsenv.analysis.tables import before_and_after
from idsenv.store import Run, Workspace
from idsenv.store.linked import MORE_EPISODES
from idsenv.ui.chart import Chart, axes, colour, draw
from idsenv.ui.frame import go_to, link, refusals
from idsenv.ui.run_charts import named_ticks, rows_height
from idsenv.ui.scores import figures_table
from idsenv.ui.text import plain, share

_MOST_NAMES = 25


def summary_line(run: Run) -> str | None:
    """For a run that hid attacks on purpose, and has been given no traffic since that might hold them."""
    if not run.config.hide or run.additions or not run.test or not run.test.alarm:
        return None
    if (hidden := run.caught().get("hidden")) is None:
        return f"Hidden from training: {plain(run.config.hide)}. The test records hold none of them."
    line = (
        f"Hidden from training: **{plain(run.config.hide)}**. Of their {hidden['records']:,} test records, "
        f"**{share(hidden['caught'])}** were caught, at {share(run.test.alarm.false_alarm_rate)} false alarms."
    )
    if run.agent_test and run.agent_test.alarm:
        line += (
            f" The agent alone: {share(hidden['caught_by_agent'])}, at {share(run.agent_test.alarm.false_alarm_rate)}."
        )
    return line


def attacks(run: Run) -> None:
    if not run.attacks:
        st.info(
            "There is no count of alarms by attack for this run: it is a baseline, or has no normal class or attack."
        )
        return
    draw("attacks", attack_charts(run), columns=2)
    st.caption(
        "Caught means that an alarm of any class was raised. To test unseen attacks on any data, hide some on Train."
    )
    table = pd.DataFrame(
        {
            "Attack": own.name,
            "Seen in training": own.seen,
            "Records": own.records,
            "Caught by the agent": own.caught_by_agent,
        }
        | ({"Caught with the guard": own.caught} if run.agent_test else {})
        for own in run.attacks
    )
    st.dataframe(table, hide_index=True)


def attack_charts(run: Run) -> list[Chart]:
    return [_names_chart(run, seen) for seen in (False, True) if any(attack.seen == seen for attack in run.attacks)]


def _names_chart(run: Run, seen: bool) -> Chart:
    group = [attack for attack in run.attacks if attack.seen == seen][:_MOST_NAMES]
    shares = {"by the agent": [attack.caught_by_agent / attack.records for attack in group]}
    if run.agent_test:
        shares["only by the guard"] = [(attack.caught - attack.caught_by_agent) / attack.records for attack in group]
    bars = {"type": "bar", "orientation": "h", "y": list(range(len(group))), "hovertemplate": "%{x:.1%}"}
    traces = [
        {"x": values, "name": name, "marker": {"color": colour(index), "pattern": {"shape": "/" * index}}, **bars}
        for index, (name, values) in enumerate(shares.items())
    ]
    names = named_ticks([f"{attack.name} ({attack.records:,})" for attack in group], 32, autorange="reversed")
    layout = axes("share caught", xaxis={"range": [0, 1], "tickformat": ".0%"}, yaxis=names) | {"barmode": "stack"}
    total = run.caught()["seen" if seen else "unseen"]
    title = f"{'Seen' if seen else 'Never seen'} in training: {share(total['caught'])} of {total['records']:,} caught"
    title += f", {share(total['caught_by_agent'])} by the agent alone" * bool(run.agent_test)
    table: dict[str, Any] = {
        "attack": [attack.name for attack in group],
        "records": [attack.records for attack in group],
        **shares,
    }
    return Chart(
        f"attacks-{'seen' if seen else 'unseen'}", title, traces, table, layout, rows_height(len(group), 20, 180)
    )


def keep_learning(workspace: Workspace, run: Run) -> None:
    st.markdown(
        "Go on from this model as a new, linked run. New traffic needs the same columns and may bring new classes. "
        "The old records are mixed in, and the encoder and the old test records stay as they were."
    )
    datasets = {own.id: own for own in workspace.datasets.all() if own.id != run.dataset_id}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        added = st.selectbox(
            "Newly labelled traffic",
            datasets,
            None,
            lambda key: datasets[key].name,
            placeholder="None: more episodes on the same data",
        )
        episodes = st.number_input("More episodes", value=MORE_EPISODES, width=170)
        is_pressed = st.button("Keep learning", type="primary", icon=":material/play_arrow:")
    link("Data", "Add new traffic on the Data page")
    if is_pressed:
        with refusals():
            go_to(
                "Results", run=workspace.linked.keep_learning(run, {"episodes": episodes}, datasets.get(added or "")).id
            )


def lineage(run: Run) -> None:
    if run.parent:
        link(
            "Results",
            f"{'A new rule for' if run.kind == 'rule' else 'Continued from'} run {run.parent}",
            run=run.parent,
        )
    if run.rules_scored > 1:
        st.caption(
            f"{run.rules_scored} rules have been scored on test with these weights. The best of them is flattered."
        )
    if run.change:
        figures_table(before_and_after(run))
