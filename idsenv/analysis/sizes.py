"""Networks of different sizes that learned from the same records, and what the size changed."""

from dataclasses import dataclass

import numpy as np

from idsenv.analysis.comparison import Comparison, RunGroup
from idsenv.analysis.prose import setting_title
from idsenv.rates import Rate, decimal
from idsenv.results.noise import lead_margin
from idsenv.store import Run
from idsenv.store.plan import one_key_for_the_learner, varying
from idsenv.words import counted, listed

_SIZE_KEYS = ("hidden", "hidden_ratio", "hidden_layers", "counted_features")
_MOST_SIZES = 6


@dataclass(frozen=True)
class Sizes:
    groups: list[RunGroup]  # one for each size, smallest first
    runs: list[Run]  # one of each group. They have the same split, so none has learned from a validation record
    are_paired: bool  # every group has the same repeats
    left_out: int  # sizes

    @property
    def weakness(self) -> str | None:
        """The class in which the smallest network is furthest behind the largest, if it is behind in any."""
        small, large = (_wrong(group) for group in (self.groups[0], self.groups[-1]))
        behind = {name: rate.value - large[name].value for name, rate in small.items() if name in large}
        worst = max(behind, key=behind.__getitem__, default=None)
        return worst if worst is not None and behind[worst] > 0 else None

    @property
    def sentences(self) -> list[str]:
        """From the validation scores of all repeats."""
        said = [self._what_the_smallest_gets_wrong(), self._what_the_largest_adds()]
        differing = one_key_for_the_learner(varying([group.config for group in self.groups]))
        if others := [setting_title(key) for key in differing if key not in _SIZE_KEYS]:
            said.append(f"These runs also differ in {listed(others)}, so size may not be the cause.")
        return said

    def _what_the_smallest_gets_wrong(self) -> str:
        small, large = self.groups[0], self.groups[-1]
        if (name := self.weakness) is None:
            return f"With {size_name(small.first)}, no class has more mistakes than with {size_name(large.first)}."
        classes = _classes(small)
        called = small.confusion("validation", classes)[classes.index(name)]
        called[classes.index(name)] = 0
        pooled = " The counts add up all repeats." if len(small.runs) > 1 else ""
        return (
            f"With {size_name(small.first)}, {_wrong(small)[name]} of the verdicts on {name} validation records are "
            f"wrong, and the commonest mistake is {classes[called.argmax()]}. With {size_name(large.first)}, "
            f"{_wrong(large)[name]} are wrong.{pooled}"
        )

    def _what_the_largest_adds(self) -> str:
        before, last = self.groups[-2:]
        metric = last.metric
        step = f"Going from {size_name(before.first)} to {size_name(last.first)}"
        first, second = (decimal(group.mean, metric.places) for group in (before, last))
        figures = f"{metric.heading('validation')} goes from {first} to {second}"
        if not self.are_paired or len(last.runs) < 2:
            return f"{step}, {figures}. More repeats are needed to tell that from luck."
        scores = np.array([group.scores for group in self.groups])
        lead = last.lead_over(before)
        if abs(lead) <= lead_margin(scores, -1, -2, last.runs):
            outcome = "makes no clear difference"
        else:
            outcome = "is clearly better" if lead > 0 else "is clearly worse"
        return f"{step} {outcome}: {figures}, as a mean of {counted(len(last.runs), 'repeat')}."


def sizes_in(comparison: Comparison) -> Sizes | None:
    """None unless there are two sizes to compare. Of each size, it takes the setting that is most like the best."""
    agents = [group for group in comparison.agents if group.first.has_model and group.first.detection]
    if not agents:
        return None
    best = agents[0]
    chosen: dict[tuple[int, ...], tuple[RunGroup, Run]] = {}
    for group in sorted(agents, key=lambda group: len(set(varying([best.config, group.config])) - set(_SIZE_KEYS))):
        if run := next((run for run in group.runs if _are_on_the_same_records(run, best.first)), None):
            chosen.setdefault(tuple(run.training.hidden), (group, run))
    if len(chosen) < 2:
        return None
    ordered = sorted(chosen, key=lambda hidden: (sum(hidden), hidden))
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_SIZES)).round().astype(int)
    groups, runs = zip(*(chosen[ordered[place]] for place in places), strict=True)
    are_paired = len({tuple(group.by_repeat) for group in groups}) == 1
    every_size = {tuple(group.first.training.hidden) for group in comparison.agents}
    return Sizes(list(groups), list(runs), are_paired, len(every_size) - len(groups))


def size_name(run: Run) -> str:
    """Such as "3 neurons" or "2 layers of 30 neurons"."""
    first, *later = run.training.hidden or [0]
    if not later:
        return counted(first, "neuron")
    if set(later) == {first}:
        return f"{1 + len(later)} layers of {counted(first, 'neuron')}"
    return f"layers of {', '.join(map(str, run.training.hidden[:-1]))} and {counted(later[-1], 'neuron')}"


def _are_on_the_same_records(run: Run, other: Run) -> bool:
    """The comparison already holds the data and the protocol the same."""
    return run.config.split_seed == other.config.split_seed and run.data.classes == other.data.classes


def _classes(group: RunGroup) -> list[str]:
    return list(dict.fromkeys(name for score in group.detection_scores("validation") for name in score.classes))


def _wrong(group: RunGroup) -> dict[str, Rate]:
    """For each class that has validation records. The counts are summed over the repeats."""
    classes = _classes(group)
    counts = (group.confusion("validation", classes) * len(group.runs)).round().astype(int)
    totals, right = counts.sum(axis=1).tolist(), counts.diagonal().tolist()
    return {name: Rate(total - hits, total) for name, total, hits in zip(classes, totals, right, strict=True) if total}
