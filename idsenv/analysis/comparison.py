"""Which setting is best on validation, and whether its lead is more than noise. Test scores never rank."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from idsenv.config import RunConfig
from idsenv.detector import Score
from idsenv.store import Run
from idsenv.store.run import AGENT, BASELINES
from idsenv.store.studies import PROTOCOL_KEYS, label_of, varying

Pairing = tuple[int, int]


def ranked_figure(score: Score, task: str) -> float:
    return score.alarm.f1 if task == "binary" and score.alarm else score.macro_f1


def margin(values: Sequence[float], comparisons: int = 1) -> float:
    """Half of a 95% t interval for a mean, widened by Bonferroni's rule. NaN for a single value."""
    if len(values) < 2:
        return float("nan")
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    return float(stdtrit(len(values) - 1, 1 - 0.025 / comparisons) * np.std(values, ddof=1) / len(values) ** 0.5)


@dataclass(frozen=True)
class Setting:
    """The finished runs of one setting."""

    label: str
    config: RunConfig
    style: int  # its place in the order it was first met, so that it keeps its colour as the ranking moves
    runs: list[Run]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def is_agent(self) -> bool:
        return self.first.method == AGENT

    @cached_property
    def scores(self) -> dict[Pairing, float]:
        """Validation scores by repeat, or by seeds for runs of no study. A rerun of the same seeds counts once."""
        return {_pairing(run): ranked_figure(run.validation, run.config.task) for run in self.runs if run.validation}

    @property
    def best_run(self) -> Run:
        return max(self.runs, key=lambda run: self.scores[_pairing(run)])

    def values(self, part: str, figure: Callable[[Score], Any]) -> list[float]:
        found = (figure(getattr(run, part)) for run in self.runs)
        return [value for value in found if value is not None]

    def confusion(self, part: str, classes: list[str]) -> np.ndarray:
        """The mean matrix over the repeats."""
        total = np.zeros((len(classes), len(classes)))
        for run in self.runs:
            score: Score = getattr(run, part)
            places = [classes.index(name) for name in score.classes]
            total[np.ix_(places, places)] += score.confusion
        return total / len(self.runs)


@dataclass(frozen=True)
class Comparison:
    """Settings that share their data and protocol, best first."""

    settings: list[Setting]
    keys: list[str]  # the settings that differ
    shared: list[Pairing]  # the repeats that every agent has finished

    @property
    def title(self) -> str:
        run = self.settings[0].first
        return (
            f"{run.dataset}, {run.config.task}, {run.protocol.text if run.protocol else ''}"
            + f", hiding {run.config.hide}" * bool(run.config.hide)
        )

    @property
    def figure(self) -> str:
        return "alarm F1" if self.settings[0].config.task == "binary" else "macro-F1"

    @property
    def has_guard(self) -> bool:
        return any(setting.first.agent_validation for setting in self.settings)

    @property
    def judged(self) -> str:
        """Says what the final scores are of, wherever that is not the agent alone."""
        return ", guard included" * self.has_guard

    @property
    def agents(self) -> list[Setting]:
        return [setting for setting in self.settings if setting.is_agent]

    def ranked_scores(self, setting: Setting) -> list[float]:
        """Over the shared repeats if there are any, so that a setting never gains by having had an easier split."""
        return [setting.scores[key] for key in self.shared if key in setting.scores] or list(setting.scores.values())

    def mean(self, setting: Setting) -> float:
        return fmean(self.ranked_scores(setting))

    def classes(self, part: str) -> list[str]:
        runs = (run for setting in self.settings for run in setting.runs)
        return list(dict.fromkeys(name for run in runs for name in getattr(run, part).classes))

    def verdict(self) -> str:
        best, *rivals = self.agents or self.settings
        score = f"{self.figure} {self.mean(best):.3f}{self.judged}"
        if not rivals:
            return f"Only one setting has finished runs: {best.label}, with validation {score}."
        opening = f"Best on validation is {best.label} ({score})"
        if len(self.shared) < 2:
            return f"{opening}, but without two repeats that all settings share, nobody can say whether that is noise."
        leads = {rival.label: _lead(best, rival, self.shared, len(rivals)) for rival in rivals}
        unclear = [label for label, (lead, width) in leads.items() if lead - width <= 0]
        rival = (unclear or list(leads))[0]
        lead, width = leads[rival]
        interval = f"{max(lead - width, -1):+.3f} to {min(lead + width, 1):+.3f}"
        return (
            f"{opening}, {'but' if unclear else 'and'} its lead of {lead:.3f} over {rival} is "
            f"{'within' if unclear else 'more than'} noise (95% interval {interval}, "
            f"from {len(self.shared)} paired repeats, allowing for {len(rivals) + 1} settings tried)."
        )

    def against_baselines(self) -> str | None:
        baseline = next((setting for setting in self.settings if not setting.is_agent), None)
        if baseline is None or not self.agents:
            return None
        alone = (
            [ranked_figure(run.agent_validation, run.config.task) for run in own.runs if run.agent_validation]
            or self.ranked_scores(own)
            for own in self.agents
        )
        gap = self.mean(baseline) - max(map(fmean, alone))  # baselines have no guard
        side = "above" if gap > 0 else "below"
        agent = "the best agent" + " without its guard" * self.has_guard
        return f"The best baseline, {baseline.label}, is {abs(gap):.3f} {side} {agent} on validation."


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """The finished runs, as one comparison for each dataset and protocol among them."""
    one_study = len({run.study for run in runs}) == 1 and runs[0].study is not None
    groups: dict[tuple[Any, ...], dict[tuple[str, RunConfig], dict[Pairing, Run]]] = {}
    for run in runs:
        # Within a study the seeds may be an axis, so only the repeat's offset is taken off.
        seeds = {key: getattr(run.config, key) - run.repeat if one_study else 0 for key in ("seed", "split_seed")}
        config = run.config.model_copy(update=seeds)
        protocol = (*run.data_key, config.split_seed, *(getattr(config, key) for key in PROTOCOL_KEYS))
        finished = groups.setdefault(protocol, {}).setdefault((_method(run), config), {})
        if run.status == "finished":
            finished[_pairing(run := run if one_study else run.model_copy(update={"study": None}))] = run
    return [_comparison(group) for group in groups.values() if any(group.values())]


def _method(run: Run) -> str:
    """A continued run is no repeat of a fresh one with the same settings."""
    return f"continued from {run.parent}" if run.kind == "continue" else run.method


def _pairing(run: Run) -> Pairing:
    return (run.repeat, 0) if run.study else (run.config.seed, run.config.split_seed)


def _comparison(group: dict[tuple[str, RunConfig], dict[Pairing, Run]]) -> Comparison:
    keys = varying([config for method, config in group if method not in BASELINES])
    settings = [
        Setting(
            label_of(config, keys, method) + f" ({method})" * (method not in (AGENT, *BASELINES)),
            config,
            style,
            [runs[key] for key in sorted(runs)],
        )
        for style, ((method, config), runs) in enumerate(group.items())
        if runs
    ]
    contenders = [setting for setting in settings if setting.is_agent] or settings
    shared = sorted(set.intersection(*(set(setting.scores) for setting in contenders)))
    unranked = Comparison(settings, keys, shared)
    return Comparison(sorted(settings, key=unranked.mean, reverse=True), keys, shared)


def _lead(best: Setting, rival: Setting, shared: list[Pairing], comparisons: int) -> tuple[float, float]:
    differences = [best.scores[key] - rival.scores[key] for key in shared]
    return fmean(differences), margin(differences, comparisons)
