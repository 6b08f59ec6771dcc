"""The evasion tests of a comparison's runs. Only models that met the same search, on the same columns, are ranked."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from idsenv.analysis.comparison import Comparison, RunGroup, attacked_columns
from idsenv.detector.evasion_report import USUAL_BUDGET, Evasion
from idsenv.detector.typical import value_text
from idsenv.results import DetectionResult, Table
from idsenv.results.metrics import RANDOM_TRIES_ALONE, WHOLE_SEARCH, metric
from idsenv.results.noise import deviation
from idsenv.store import Run
from idsenv.words import listed

ON_FEATURES = "This is a test on features. It does not prove that such traffic can be sent."
SAME_SEARCH = (
    "A baseline, or a network that is not dense ReLU, gives idsenv no gradient to follow. So it is compared with the "
    "agents under the same random tries alone. Those are a weaker attack, and make every model look harder to fool."
)


class Contest(NamedTuple):
    """Groups that met one search through the same columns."""

    ranking: Comparison  # by their recall under that search
    columns: tuple[str, ...]

    @property
    def at_random(self) -> bool:
        return self.ranking.metric is RANDOM_TRIES_ALONE

    @property
    def search(self) -> str:
        return "random tries alone" if self.at_random else "the whole search"

    @property
    def leaves_out_guards(self) -> bool:
        """Baselines have none."""
        return len(self.ranking.agents) < len(self.ranking.groups)

    def label(self, group: RunGroup) -> str:
        if not group.has_guard:
            return group.label
        return f"{group.label}, {'without its guard' if self.leaves_out_guards else 'guard included'}"

    def tests(self, group: RunGroup, part: str) -> list[Evasion]:
        found = (DetectionResult.of(run).evasion_on(part, self.leaves_out_guards) for run in group.runs)
        return [test for test in found if test]

    def false_alarms(self, group: RunGroup, part: str) -> list[float]:
        results = map(DetectionResult.of, group.runs)
        scores = (result.without_guard(part) if self.leaves_out_guards else result.score_on(part) for result in results)
        return [share for share in map(metric("false_alarms").measured, scores) if share is not None]

    def table(self, part: str) -> Table:
        """Means and standard deviations over the repeats, for `tables.readable`."""
        rows = []
        for group in self.ranking.groups:
            if not (tests := self.tests(group, part)):
                continue
            figures = {
                f"budget {budget:g}": [test.recall(budget, at_random=self.at_random).value for test in tests]
                for budget in tests[0].budgets
            }
            figures["false alarms"] = self.false_alarms(group, part) or [float("nan")]
            row: dict[str, object] = {"setting": self.label(group)}
            for heading, values in figures.items():
                row |= {heading: fmean(values), f"{heading} sd": deviation(values)}
            rows.append(row)
        caption = f"Attacks caught on {part} records under {self.search}, raising {listed(self.columns)}"
        return Table(caption, pd.DataFrame(rows))


def contests(comparison: Comparison, part: str = "validation") -> list[Contest]:
    """For each set of columns: the whole search, and the random tries if some model could get no more than those.

    It is empty if no run was tested on that part.
    """
    by_columns: dict[tuple[str, ...], list[RunGroup]] = {}
    for group in comparison.in_plan_order:
        if group.has_every(RANDOM_TRIES_ALONE) and group.measured(RANDOM_TRIES_ALONE, part):
            by_columns.setdefault(attacked_columns(group.first), []).append(group)
    found = []
    for columns, groups in by_columns.items():
        searched = [group for group in groups if group.has_every(WHOLE_SEARCH)]
        if searched:
            found.append(Contest(comparison.among(searched, WHOLE_SEARCH), columns))
        if len(searched) < len(groups):
            found.append(Contest(comparison.among(groups, RANDOM_TRIES_ALONE), columns))
    return found


def limits(comparison: Comparison) -> str:
    """What must be said wherever these figures are shown."""
    found = contests(comparison)
    sentences = [SAME_SEARCH] if any(contest.at_random for contest in found) else []
    if len({contest.columns for contest in found}) > 1:
        sentences.append("Runs that were attacked through different columns are not ranked against each other.")
    return " ".join([*sentences, ON_FEATURES])


def spreadsheet(comparison: Comparison, part: str) -> pd.DataFrame:
    tables = (contest.table(part) for contest in contests(comparison, part))
    rows = pd.concat([table.rows.assign(figures=table.caption) for table in tables])
    return rows.assign(protocol=comparison.title, note=limits(comparison))


def units_text(test: Evasion, budget: float) -> str:
    return listed(f"{value_text(budget * unit)} to {column}" for column, unit in test.units.items())


def budget_text(comparison: Comparison) -> str:
    """The usual budget in the columns' own units. Each repeat has its own, from its training records."""
    firsts = {
        contest.columns: contest.tests(contest.ranking.in_plan_order[0], "validation")[0]
        for contest in contests(comparison)
    }
    added = "; or ".join(units_text(test, USUAL_BUDGET) for test in firsts.values())
    return f"In the first repeat, a budget of {USUAL_BUDGET:g} adds up to {added}."


def methods_prose(runs: Sequence[Run]) -> list[str]:
    results = [run.detection for run in runs if run.detection and run.detection.evasion_tests]
    tests = [test for result in results for test in result.evasion_tests["model"].values()]
    if not tests:
        return []
    first, firsts = tests[0], {tuple(test.columns): test for test in reversed(tests)}
    sentences = [
        "In the evasion test, an attacker raised numbers in copies of held-out attacks, and an attack counted as "
        "caught only if every try raised an alarm.",
        f"The attacker's budgets were {listed(f'{budget:g}' for budget in first.budgets)}, in units of the median of a "
        "column's positive values among normal training records.",
        "What evaded at one budget counted as evading at every larger one.",
    ]
    for test in firsts.values():
        sentences.append(f"For the first seed, a budget of 1 added up to {units_text(test, 1)}.")
        if test.derived:
            sentences.append(f"These derived columns were kept consistent: {listed(test.derived)}.")
    sentences.append(f"The random search made {first.random_tries} tries for each record and budget.")
    if not all(test.is_random_only for test in tests):
        sentences.append("The whole search also followed the network's gradient, and had to pass any guard.")
    if any(test.is_random_only for test in tests):
        sentences.append(
            "Baselines and networks that are not dense ReLU got the random search alone, and were compared with other "
            "models under that search alone."
        )
    samples = listed(
        f"{test.sampled:,} of the {test.attacks:,} {test.part} attacks"
        for test in results[0].evasion_tests["model"].values()
    )
    return [
        *sentences,
        f"For the first seed, the evasion test used {samples}, with each class weighted by its full size.",
        f"Recall under evasion is given at a budget of {USUAL_BUDGET:g}.",
        "The evasion test was on features, and does not prove that such traffic can be sent.",
    ]
