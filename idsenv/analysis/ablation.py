"""Which feature matters: each setting that lacks some features, against the same setting with all of them."""

from typing import NamedTuple

import numpy as np

from idsenv.analysis.comparison import Comparison, RunGroup
from idsenv.rates import decimal
from idsenv.results.noise import interval_text, lead_margin
from idsenv.words import listed

QUESTION = "Which features matter?"
_MOST_NAMED = 6
_ANOTHER_MAY_REPLACE_IT = "A feature can show no effect because another one holds the same information."


class Effect(NamedTuple):
    """What leaving some features out did on validation."""

    group: RunGroup
    loss: float  # how much worse it is than with all features. Negative if it is better
    noise: float  # NaN without two paired repeats

    @property
    def features(self) -> str:
        return f"“{listed(self.group.config.left_out)}”"

    @property
    def reading(self) -> str:
        if np.isnan(self.noise):
            return "needs two repeats"
        if abs(self.loss) <= self.noise:
            return "could be luck"
        return "clearly worse" if self.loss > 0 else "clearly better"


def effects(comparison: Comparison) -> list[Effect]:
    """The largest loss first. Empty unless `without` is an axis of a study.

    With many features, one would look important by luck. So the intervals are widened for their number (Bonferroni).
    """
    if "without" not in comparison.keys or comparison.is_by_name or comparison.only_class:
        return []
    groups = comparison.ranked
    whole = {(group.config, group.first.method): group for group in groups if not group.config.without}
    pairs = []
    for group in groups:
        same_with_all = whole.get((group.config.model_copy(update={"without": ""}), group.first.method))
        if group.config.without and same_with_all:
            pairs.append((group, same_with_all))
    found = []
    for group, same_with_all in pairs:
        noise = np.nan
        if comparison.can_measure_noise:
            scores = np.array([one.scores for one in groups])
            noise = lead_margin(scores, groups.index(same_with_all), groups.index(group), group.runs, len(pairs))
        found.append(Effect(group, same_with_all.lead_over(group), noise))
    return sorted(found, key=lambda effect: -effect.loss)


def is_ablation(comparison: Comparison) -> bool:
    """Whether it asks nothing else."""
    return comparison.keys == ["without"] and bool(effects(comparison))


def in_short(comparison: Comparison) -> str:
    """A clause without figures."""
    found = effects(comparison)
    clauses = []
    for reading in ("clearly worse", "clearly better"):
        if named := [effect.features for effect in found if effect.reading == reading]:
            more = [f"{len(named) - _MOST_NAMED} others"] if len(named) > _MOST_NAMED else []
            clauses.append(f"the result is {reading} without {listed(named[:_MOST_NAMED] + more, 'or')}")
    if not comparison.can_measure_noise:
        most = f"leaving out {found[0].features} costs most" if found[0].loss > 0 else "no feature's absence does harm"
        return f"{most}, but it takes two repeats of each to tell that from luck"
    if not clauses:
        return "none of the features that were left out clearly matters, since each change could be luck"
    if unclear := [effect for effect in found if effect.reading == "could be luck"]:
        which = f"without {unclear[0].features}" if len(unclear) == 1 else f"for the other {len(unclear)}"
        clauses.append(f"the change {which} could be luck")
    return "; ".join(clauses)


def with_figures(comparison: Comparison) -> str | None:
    if not (found := effects(comparison)):
        return None
    changes = []
    for effect in found[:_MOST_NAMED] + [effect for effect in found[_MOST_NAMED:] if effect.reading != "could be luck"]:
        change = f"is {decimal(abs(effect.loss))} {'worse' if effect.loss > 0 else 'better'}" if effect.loss else "ties"
        evidence = effect.reading
        if comparison.can_measure_noise:
            evidence += f", {interval_text(effect.loss, effect.noise, comparison.metric.highest)} for the loss"
        changes.append(f"{effect.group.label} {change} ({evidence})")
    text = f"In {comparison.metric.heading('validation')}, against the same setting with all features: "
    text += f"{'; '.join(changes)}."
    if len(changes) < len(found):
        text += f" The other {len(found) - len(changes)} changes could be luck."
    if comparison.can_measure_noise:
        widened = f", and are widened for making {len(found)} comparisons" if len(found) > 1 else ""
        text += f" Intervals come from {comparison.shared_repeats} paired repeats{widened}."
    return f"{text} {_ANOTHER_MAY_REPLACE_IT}"
