"""The charts of the response game. They are made to be read from the back of a room."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np

from idsenv.rates import Rate
from idsenv.response import MAP_SHAPE, Arena, HostScore, PolicyFrame, policy_title
from idsenv.store import Run
from idsenv.store.runs import Curves
from idsenv.ui.charts.chart import Chart, axes, colour, line_style
from idsenv.ui.charts.runs import bar_chart, heat_map, named_ticks, row_shares
from idsenv.ui.text import for_chart

_LARGE = {"font": {"size": 15}}
_STYLES = {"agent": 0, "never": 7, "first-alarm": 1, "k-alarms": 4, "cusum": 2, "oracle": 8}
_FREE_STYLES = (5, 6, 3)  # for the user's rules
_SHORT = {"never": "never block", "first-alarm": "first alarm", "k-alarms": "k alarms", "cusum": "CUSUM"}
_MARKS: dict[str, dict[str, Any]] = {
    "flow": {"color": "rgba(128,128,128,0.5)", "size": 5},
    "damage": {"color": "#c1121f", "size": 14, "symbol": "square"},
    "alarm": {"color": "#e69f00", "size": 11, "symbol": "triangle-up"},
    "takeover": {"color": "#aa4499", "size": 19, "symbol": "diamond-open", "line": {"width": 2.5}},
    "block": {"color": "ink", "size": 16, "symbol": "x"},
}


def _styles(policies: Iterable[str]) -> dict[str, int]:
    own = (name for name in policies if name not in _STYLES)
    return _STYLES | dict(zip(own, cycle(_FREE_STYLES)))


def rule_lines(returns: dict[str, float], ends: list[float], is_vertical: bool = False) -> list[dict[str, Any]]:
    """A line for each rule and the oracle, highest first."""
    along, across = ("y", "x") if is_vertical else ("x", "y")
    styles = _styles(returns)
    return [
        {
            along: ends,
            across: [value, value],
            "name": f"{for_chart(_SHORT.get(name, name), 24)} {value:.1f}",
            "mode": "lines",
            "line": line_style(styles[name])["line"] | {"dash": "dot" if name == "oracle" else "dash", "width": 2},
        }
        for name, value in sorted(returns.items(), key=lambda item: -item[1])
        if name != "agent"
    ]


def return_chart(run: Run, arena: Arena, curves: Curves, other_gammas: dict[float, Curves] | None = None) -> Chart:
    episodes, returns = [0, *curves["episode"]], [arena.returns["agent"], *curves["greedy_reward"]]
    agent: dict[str, Any] = {
        "x": episodes,
        "y": returns,
        "name": f"<b>agent {returns[-1]:.1f}</b>",
        "mode": "lines+markers",
    }
    agent |= {"line": {"color": colour(0), "width": 4}, "marker": {"size": [0] * (len(episodes) - 1) + [12]}}
    layout = axes("episode", "mean return", xaxis={"range": [0, run.config.episodes * 1.02]}) | _LARGE
    layout["legend"] = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}
    table = {"episode": episodes, "agent": returns}
    table |= {name: [value] * len(episodes) for name, value in arena.returns.items() if name != "agent"}
    traces = [agent]
    for gamma, other in (other_gammas or {}).items():
        places, values = [0, *other["episode"]], [arena.returns["agent"], *other["greedy_reward"]]
        name, line = f"<b>with gamma {gamma:g}: {values[-1]:.1f}</b>", {"color": colour(3), "width": 4}
        traces.append({"x": places, "y": values, "name": name, "mode": "lines", "line": line})
        table[f"agent with gamma {gamma:g}"] = np.interp(episodes, places, values).tolist()
    traces += rule_lines(arena.returns, [0, run.config.episodes])
    return Chart("return", "Return on a sample of simulated validation hosts", traces, table, layout, 230)


def policy_map(run: Run, frame: PolicyFrame) -> Chart:
    flows = run.config.host_flows
    rows, columns = MAP_SHAPE
    columns = min(columns, flows)
    left = (flows - (np.arange(columns) + 0.5) * flows / columns).round(2).tolist()
    evidence = ((np.arange(rows) + 0.5) / rows).round(3).tolist()
    shares = [[None if np.isnan(cell) else cell for cell in row[:columns]] for row in frame.blocking.tolist()]
    cells = {"type": "heatmap", "x": left, "y": evidence, "z": shares, "zmin": 0, "zmax": 1, "colorscale": "blocking"}
    cells |= {
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "blocks at %{z:.0%} of such flows<extra></extra>",
    }
    keys = [
        {
            "x": [None],
            "y": [None],
            "mode": "markers",
            "name": name,
            "marker": {"color": shade, "size": 16, "symbol": "square"},
        }
        for name, shade in (("<b>block</b>", "#d55e00"), ("<b>allow</b>", "#7db8e0"))
    ]
    fixed = {"fixedrange": True, "showgrid": False}
    layout = axes("flows left", "recent evidence", xaxis=fixed | {"range": [flows, 0]}, yaxis=fixed | {"range": [0, 1]})
    layout |= _LARGE | {"legend": {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}}
    table: dict[str, Any] = {
        "recent evidence": np.repeat(evidence, columns).tolist(),
        "flows left": left * rows,
        "share blocked": [cell for row in shares for cell in row],
    }
    return Chart("policy", "What the agent does. Blank: no host was there", [cells, *keys], table, layout, 230)


def lanes_chart(run: Run, arena: Arena, frame: PolicyFrame, policy: str, name: str) -> Chart:
    """Each host is a lane of flows, which ends where this policy blocks it."""
    flows = run.config.host_flows
    events: list[tuple[int, int, str]] = []
    for host, lane in enumerate(arena.lanes):
        blocked_at = int(frame.blocked_at[host]) if policy == "agent" else lane.blocked_at[policy]
        events += [(host, flow, "flow") for flow in range(blocked_at)]
        events += [(host, flow, "alarm") for flow in lane.alarms if flow <= blocked_at]
        if lane.takeover is not None and lane.takeover <= blocked_at:
            events.append((host, lane.takeover, "takeover"))
            events += [(host, flow, "damage") for flow in range(lane.takeover + run.config.harmless_flows, blocked_at)]
        if blocked_at < flows:
            events.append((host, blocked_at, "block"))
    traces = []
    for kind, marker in _MARKS.items():
        # A point outside the chart keeps the mark in the legend until its first event.
        points = [(-5, -5)] + [(host, flow + 1) for host, flow, event in events if event == kind]
        hosts, places = zip(*points, strict=True)
        traces.append({"x": places, "y": hosts, "name": kind, "mode": "markers", "marker": marker, "hoverinfo": "name"})
    names = ["innocent" if lane.takeover is None else "attacker" for lane in arena.lanes]
    ticks = named_ticks(names, range=[len(names) - 0.4, -0.7], fixedrange=True)
    x_axis = {"range": [0.2, flows + 0.8], "fixedrange": True, "showgrid": False, "zeroline": False}
    table = dict(zip(["host", "flow", "event"], zip(*events, strict=True), strict=True))
    film = {"labels": [f"Flow {flow} of {flows}" for flow in range(flows + 1)], "seconds": 10, "loops": True}
    layout = axes(xaxis=x_axis, yaxis=ticks) | {"legend": {"font": {"size": 15}}}
    return Chart(name, f"Simulated hosts. Policy: {policy_title(policy)}", traces, table, layout, 290, film=film)


def returns_chart(scores: dict[str, HostScore], part: str) -> Chart:
    values = {policy_title(name): score.mean_return for name, score in scores.items()}
    styles = _styles(scores)
    texts, colours = [f"{value:.1f}" for value in values.values()], [colour(styles[name]) for name in scores]
    chart = bar_chart("returns", f"Mean return on simulated {part} hosts", values, texts, "mean return", colours)
    chart.layout.update(_LARGE)
    return chart


def hosts_matrix(score: HostScore, part: str, policy: str, name: str) -> Chart:
    counts = np.array(score.confusion, dtype=float)
    shares = row_shares(counts)
    texts = [[str(Rate(hosts, sum(row))) for hosts in row] for row in score.confusion]
    texts[0][1:] = [f"{texts[0][1]}<br>by mistake", ""]
    counts[0, 2] = shares[0, 2] = np.nan  # an innocent host does no damage, so no block of it is late
    rows, columns = ("host", ["innocent", "attacker"]), ("outcome", ["allowed", "blocked in time", "blocked late"])
    title = f"Simulated {part} hosts. Policy: {policy_title(policy)}"
    chart = heat_map(name, title, counts, rows, columns, texts, shares, value="hosts", height=200)
    chart.layout["xaxis"] |= {"ticktext": [text.replace(" ", "<br>", 1) for text in columns[1]], "tickangle": 0}
    chart.layout["xaxis"]["title"] = chart.layout["yaxis"]["title"] = None  # a phone needs the room
    chart.layout["font"] = {"size": 17}
    return chart
