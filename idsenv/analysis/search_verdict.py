"""Whether a search helped: its best finalist against the settings that it started from, on fresh seeds."""

from typing import NamedTuple, Self

import numpy as np

from idsenv.analysis.comparison import Comparison, RunGroup
from idsenv.rates import decimal
from idsenv.results.noise import interval_text, lead_margin
from idsenv.words import counted

FRESH_SEEDS = "These figures are from runs on fresh seeds. The search's trials only chose the finalists."
UNEQUAL_HELP = "The baselines' own settings were not searched, so the agent had more help than they did."
_CITE_THIS = "This is the interval to report for what the search gained."


class Gain(NamedTuple):
    """How far the best finalist is ahead of the base settings on validation."""

    finalist: RunGroup
    size: float
    noise: float  # NaN without two paired repeats

    @classmethod
    def of(cls, comparison: Comparison) -> Self | None:
        """None unless a finalist and the base settings both have finished runs."""
        groups = comparison.ranked
        finalists = [group for group in groups if group.first.in_search == "finalist"]
        base = next((group for group in groups if group.first.in_search == "base"), None)
        if not (comparison.is_search and finalists and base):
            return None
        best, noise = finalists[0], np.nan
        if comparison.can_measure_noise:
            scores = np.array([group.scores for group in groups])
            noise = lead_margin(scores, groups.index(best), groups.index(base), base.runs, together=len(finalists))
        return cls(best, best.lead_over(base), noise)


def in_short(comparison: Comparison) -> str | None:
    if (gain := Gain.of(comparison)) is None:
        return None
    if gain.size <= 0:
        return "the search found nothing better than the base settings"
    found = f"“{gain.finalist.in_words}”"
    if gain.size > gain.noise:
        return f"the search helped: {found} is clearly better than the base settings"
    doubt = "it takes two repeats to tell that from luck" if np.isnan(gain.noise) else "that could be luck"
    return f"the search found {found}, which is ahead of the base settings, but {doubt}"


def against_base(comparison: Comparison) -> str | None:
    if (gain := Gain.of(comparison)) is None:
        return None
    side = f"is {decimal(abs(gain.size))} {'ahead of' if gain.size > 0 else 'behind'}" if gain.size else "ties with"
    text = f"The best finalist of the search {side} the base settings on validation"
    if np.isnan(gain.noise):
        return f"{text}, but an interval needs two repeats that all have finished."
    reading = "a clear difference" if abs(gain.size) > gain.noise else "which could be luck"
    interval = interval_text(gain.size, gain.noise, comparison.metric.highest)
    finalists = counted(len(comparison.ranked) - 1, "finalist")
    return f"{text}, {reading} ({interval}, allowing for a choice among {finalists}). {_CITE_THIS}"


def unequal_help(comparison: Comparison) -> str | None:
    if not comparison.is_search or len(comparison.agents) == len(comparison.groups):
        return None
    return UNEQUAL_HELP


def findings(comparison: Comparison) -> list[str | None]:
    return [against_base(comparison), FRESH_SEEDS, unequal_help(comparison)] if comparison.is_search else []
