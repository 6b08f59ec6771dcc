"""Recall against an attacker's budget, for the settings of a comparison."""

from idsenv.analysis.comparison import Comparison
from idsenv.analysis.robustness import Contest, contests
from idsenv.ui.charts.chart import Chart
from idsenv.ui.charts.evasion import Curve, budget_chart
from idsenv.ui.charts.studies import MOST_DRAWN
from idsenv.words import listed


def robustness_charts(comparison: Comparison, part: str) -> list[Chart]:
    """One for each search, so that no chart puts a weak attack beside a strong one."""
    found = contests(comparison, part)
    names_columns = len({contest.columns for contest in found}) > 1
    return [_chart(f"robustness-{number}", contest, part, names_columns) for number, contest in enumerate(found)]


def _chart(name: str, contest: Contest, part: str, names_columns: bool) -> Chart:
    groups = sorted(contest.ranking.groups[:MOST_DRAWN], key=lambda group: group.style)
    curves = [
        Curve(contest.label(group), contest.tests(group, part), group.style, at_random=contest.at_random)
        for group in groups
    ]
    title = f"{part.capitalize()} recall under {contest.search}"
    if names_columns:
        title += f", raising {listed(contest.columns)}"
    title += ": mean, and range over seeds"
    if len(groups) < len(contest.ranking.groups):
        title += f", for the best {len(groups)}"
    return budget_chart(name, title, curves, height=340)
