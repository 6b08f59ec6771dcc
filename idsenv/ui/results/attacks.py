"""The views of Results on attacks that training never saw, and on the run that a run started from."""

from typing import Any

import pandas as pd
import streamlit as st

from idsenv.rates import percent
from idsenv.results import DetectionResult
from idsenv.store import Run
from idsenv.ui.charts.chart import Chart, axes, colour
from idsenv.ui.charts.runs import named_ticks, rows_height, run_source
from idsenv.ui.draw import draw
from idsenv.ui.frame import link
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain

_MOST_NAMES = 25
_LOWERED = "by the agent, threshold lowered"


def summary_line(run: Run, result: DetectionResult) -> str | None:
    """For a run that hid attacks on purpose, and has been given no traffic since that might hold them."""
    if run.held:
        unscored = f"Hidden from training and validation: {plain(run.config.hide)}. Only the test can score them."
        return unscored if run.config.hide and not run.taught.additions else None
    if not run.config.hide or run.taught.additions or not result.test.alarm or result.test.is_alarm_only:
        return None
    if not (hidden := result.caught_rates("hidden")):
        return f"Hidden from training: {plain(run.config.hide)}. The test records hold none of them."
    line = (
        f"Hidden from training: **{plain(run.config.hide)}**. Of their {hidden['caught'].total:,} test records, "
        f"**{hidden['caught']}** were caught, at {result.test.alarm.rates['false_alarm_rate']} false alarms."
    )
    alarms = {variant: score.alarm for variant, score in result.on("test").items() if score.alarm}
    if "agent" in alarms:
        line += f" The agent alone: {hidden['caught_by_agent']}, at {alarms['agent'].rates['false_alarm_rate']}."
    if "matched" in alarms:
        false_alarms = alarms["matched"].rates["false_alarm_rate"]
        line += f" With its threshold lowered: {hidden['caught_by_matched']}, at {false_alarms}."
    return line


def attacks(run: Run, result: DetectionResult) -> None:
    draw("attacks", attack_charts(result), run_source(run), columns=2)
    st.caption(
        "Caught means that an alarm of any class was raised. To test unseen attacks on any data, hide some on Train."
    )
    rows = []
    for attack in result.attacks:
        row: dict[str, Any] = {
            "Attack": attack.name,
            "Seen in training": "yes" if attack.seen else "no",
            "Test records": attack.records,
            "Caught by the agent": attack.caught_by_agent,
        }
        if "matched" in result.scores:
            row["With its threshold lowered"] = attack.caught_by_matched
        if result.has_guard:
            row["Caught with the guard"] = attack.caught
        rows.append(row)
    figures_table(pd.DataFrame(rows))


def attack_charts(result: DetectionResult) -> list[Chart]:
    return [
        _names_chart(result, seen) for seen in (False, True) if any(attack.seen == seen for attack in result.attacks)
    ]


def _names_chart(result: DetectionResult, seen: bool) -> Chart:
    every = [attack for attack in result.attacks if attack.seen == seen]
    group = every[:_MOST_NAMES]
    shares = {"by the agent": [attack.caught_by_agent / attack.records for attack in group]}
    if result.has_guard:
        shares["only by the guard"] = [(attack.caught - attack.caught_by_agent) / attack.records for attack in group]
    bars = {"type": "bar", "orientation": "h", "y": list(range(len(group))), "hovertemplate": "%{x:.1%}"}
    traces = [
        {"x": values, "name": name, "marker": {"color": colour(index), "pattern": {"shape": "/" * index}}, **bars}
        for index, (name, values) in enumerate(shares.items())
    ]
    if "matched" in result.scores:
        shares[_LOWERED] = [(attack.caught_by_matched or 0) / attack.records for attack in group]
        mark = {"color": "ink", "symbol": "line-ns-open", "size": 14, "line": {"width": 3}}
        traces.append(
            {**bars, "type": "scatter", "x": shares[_LOWERED], "name": _LOWERED, "mode": "markers", "marker": mark}
        )
    names = named_ticks([f"{attack.name} ({attack.records:,})" for attack in group], 32, autorange="reversed")
    layout = axes("share caught", xaxis={"range": [0, 1.01], "tickformat": ".0%"}, yaxis=names) | {"barmode": "stack"}
    total = result.caught_rates("seen" if seen else "unseen")
    title = f"Test attacks {'seen' if seen else 'never seen'} in training: "
    title += f"{percent(total['caught'].value)} of {total['caught'].total:,} caught"
    if result.has_guard:
        title += f", {total['caught_by_agent']} by the agent alone"
    if "matched" in result.scores:
        title += f", {total['caught_by_matched']} with its threshold lowered"
    if len(group) < len(every):
        title += f". The largest {len(group)} of {len(every)} attacks are drawn"
    table: dict[str, Any] = {
        "attack": [attack.name for attack in group],
        "records": [attack.records for attack in group],
        **shares,
    }
    return Chart(
        f"attacks-{'seen' if seen else 'unseen'}", title, traces, table, layout, rows_height(len(group), 20, 180)
    )


def lineage(run: Run, result: DetectionResult) -> None:
    if run.parent:
        link("Results", f"{run.job.link_text} run {run.parent}", run=run.parent)
    if (rules := run.training.rules_scored) > 1 and not run.held:
        st.caption(f"{rules} rules have been scored on test with these weights. The best of them overestimates.")
    if result.change:
        figures_table(result.before_and_after(run))
