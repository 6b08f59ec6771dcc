"""Finished runs, put in groups of repeats and ranked on validation. Test scores never rank."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from idsenv.analysis.prose import setting_title, value_text
from idsenv.config import BASELINE_KEYS, RunConfig, facts_of
from idsenv.data.reading.names import quoted
from idsenv.detector import Score
from idsenv.detector.report import Roc
from idsenv.errors import UserError
from idsenv.kinds.naming import setting_label
from idsenv.methods import baseline_titles
from idsenv.results.metrics import WHOLE_SEARCH, Metric, metric
from idsenv.results.noise import lead_margin
from idsenv.results.result import Result, Rivals
from idsenv.setting_facts import Group
from idsenv.store import Run
from idsenv.store.plan import PROTOCOL_KEYS, one_key_for_the_learner, varying, without_trials
from idsenv.store.run_record import fair_metric, sources_of
from idsenv.words import as_typed, layer_sizes

Repeat = tuple[int, int]  # its number in a study, or else its two seeds


def group_key(run: Run, config: RunConfig) -> str:
    """Runs that are scored through their parent, as defenders are, are ranked together only behind one parent."""
    return protocol_key((*run.data_key, str(run.parent)) if run.job.scored_on(run) else run.data_key, config)


def protocol_key(data_key: tuple[str, ...], config: RunConfig) -> str:
    """A short id that is equal for runs that may be ranked together."""
    identity = repr((*data_key, *(getattr(config, key) for key in PROTOCOL_KEYS)))
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def data_title(run: Run) -> str:
    """A run's data and, once it has started, its test protocol."""
    parts = [run.job.scored_on(run) or f"{run.data.name}, {run.config.task}"]
    if run.data.protocol:
        parts.append(run.data.protocol.text)
    if run.data.choices.held_out_as != "today":
        parts.append(f"held out as in idsenv {run.data.choices.held_out_as}")
    if run.config.hide:
        parts.append(f"hiding {run.config.hide}")
    if run.taught.additions:
        parts.append(f"with {' and '.join(addition.dataset for addition in run.taught.additions)} added")
    return ", ".join(parts)


def attacked_columns(run: Run) -> tuple[str, ...]:
    """Those of its evasion test. Empty without one."""
    test = run.detection.evasion_on("validation") if run.detection else None
    return tuple(sorted(test.columns)) if test else ()


def _differ_in_columns(runs: Sequence[Run]) -> bool:
    return len(set(filter(None, map(attacked_columns, runs)))) > 1


@dataclass(frozen=True, eq=False)
class RunGroup:
    """Finished runs that differ only in their seeds."""

    label: str  # for tables and charts, such as gamma=0.5
    in_words: str  # for sentences, such as discount factor 0.5
    config: RunConfig
    style: int  # its place in the order it was first met, so that it keeps its colour as the ranking moves
    by_repeat: dict[Repeat, Run]
    metric: Metric  # the one that ranks

    @property
    def runs(self) -> list[Run]:
        return list(self.by_repeat.values())

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def is_agent(self) -> bool:
        return self.first.is_agent

    @property
    def has_guard(self) -> bool:
        return any(run.detection and run.detection.has_guard for run in self.runs)

    @cached_property
    def scores(self) -> list[float]:
        """The validation figure that ranks, for each repeat."""
        return self.ranked("validation")

    def ranked(self, part: str) -> list[float]:
        return self.measured(self.metric, part)

    def measured(self, metric: Metric, part: str = "validation") -> list[float]:
        """For each repeat that has this figure."""
        values = (run.measured(metric, part) for run in self.runs)
        return [value for value in values if value is not None]

    def has_every(self, metric: Metric) -> bool:
        """Whether each repeat has this figure on validation."""
        return len(self.measured(metric)) == len(self.runs)

    def lead_over(self, other: RunGroup) -> float:
        """Positive if this group is better, whether higher or lower is better."""
        return self.metric.advantage(self.mean, other.mean)

    @property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def best_run(self) -> Run:
        return min(self.runs, key=lambda run: _best_first([run], self.metric))

    def detection_scores(self, part: str) -> list[Score]:
        """Empty for runs that give no verdicts on records."""
        return [run.detection.scores["model"][part] for run in self.runs if run.detection]

    @property
    def test_rocs(self) -> list[Roc | None]:
        return [run.detection.test_roc if run.detection else None for run in self.runs]

    def values(self, part: str, figure: Callable[[Score], Any]) -> list[float]:
        found = map(figure, self.detection_scores(part))
        return [value for value in found if value is not None]

    def confusion(self, part: str, classes: list[str]) -> np.ndarray:
        """The mean matrix over the repeats."""
        total = np.zeros((len(classes), len(classes)))
        for score in self.detection_scores(part):
            places = [classes.index(name) for name in score.classes]
            total[np.ix_(places, places)] += score.confusion
        return total / len(self.runs)


@dataclass(frozen=True)
class Comparison:
    """Groups that share their data and protocol, best first.

    If there are repeats that every agent has finished, only those count, so that none gains from an easier split.
    """

    groups: list[RunGroup]
    keys: list[str]  # the settings that differ
    shared_repeats: int
    left_out: list[Run]  # finished, but of a repeat that is not shared, or a second run of the same seeds
    is_by_name: bool  # the labels are runs' names, not values of the keys
    metric_note: str = ""  # what was done about runs that lack the metric that was asked for

    @property
    def key(self) -> str:
        """It stays the same as more runs finish."""
        return group_key(self.groups[0].first, self.groups[0].config)

    @property
    def title(self) -> str:
        """The longest, since a run may add a warning to its protocol."""
        return max((data_title(group.first) for group in self.in_plan_order), key=len)

    @property
    def metric(self) -> Metric:
        return self.groups[0].metric

    @property
    def usual_metric(self) -> Metric:
        return self.result_type.chosen_metric("", self.groups[0].config)

    @cached_property
    def beside(self) -> list[Metric]:
        """The figures that are always shown with the ranked one. Rewards trade missed attacks for false alarms."""
        keys = [self.metric.read_with] if self.metric.read_with else []
        if any(facts_of(key).group is Group.REWARDS for key in self.keys):
            keys += ["attacks_caught", "false_alarms"]
        if self.evasion_metrics:
            keys += [] if _differ_in_columns(self.runs) else [self.evasion_metrics[-1].key]
            keys.append("false_alarms")
        shown = [metric(key) for key in dict.fromkeys(keys) if key != self.metric.key]
        return [one for one in shown if all(group.measured(one) for group in self.groups)]

    @cached_property
    def evasion_metrics(self) -> list[Metric]:
        """The whole search if any run got it, and then the random tries if any got only those."""
        candidates = (WHOLE_SEARCH, fair_metric(WHOLE_SEARCH, self.runs))
        return [one for one in dict.fromkeys(candidates) if any(group.measured(one) for group in self.groups)]

    def among(self, groups: Sequence[RunGroup], ranked_by: Metric) -> Comparison:
        """Some of its groups, ranked by another figure that they all have."""
        ranked = [replace(group, metric=ranked_by) for group in groups]
        ranked.sort(key=lambda group: _best_first(group.runs, ranked_by))
        return replace(self, groups=ranked, metric_note="")

    @property
    def figure(self) -> str:
        return self.metric.title

    @property
    def result_type(self) -> type[Result]:
        return self.groups[0].first.job.result_type

    def rivals(self, part: str) -> Rivals | None:
        """The plain rules beside the best group, if its runs have scored any."""
        return self.result_type.rivals(self.ranked[0].runs, part)

    @property
    def has_guard(self) -> bool:
        return any(group.has_guard for group in self.groups)

    @property
    def is_search(self) -> bool:
        return self.groups[0].first.in_search is not None and not self.is_by_name

    @property
    def is_grid(self) -> bool:
        return len(self.keys) > 1 and bool(self.agents) and not (self.is_by_name or self.is_search)

    @property
    def agents(self) -> list[RunGroup]:
        return [group for group in self.groups if group.is_agent]

    @property
    def in_plan_order(self) -> list[RunGroup]:
        return sorted(self.groups, key=lambda group: group.style)

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.in_plan_order for run in group.runs]

    @property
    def ranked(self) -> list[RunGroup]:
        """The groups that the verdict is about."""
        return self.agents or self.groups

    @property
    def can_measure_noise(self) -> bool:
        return len(self.ranked) > 1 and self.shared_repeats > 1 and not self.only_class

    @property
    def only_class(self) -> str | None:
        """The class of all validation records, if they have just one. A score on those cannot rank anything."""
        scores = self.groups[0].detection_scores("validation")
        classes = {name for score in scores for name, one in score.per_class.items() if one.support}
        return classes.pop() if len(classes) == 1 else None

    def noise(self, rival: RunGroup) -> float:
        """The largest lead over this rival that luck could give the best group."""
        scores = np.array([group.scores for group in self.ranked])
        return lead_margin(scores, 0, self.ranked.index(rival), rival.runs)

    @cached_property
    def contenders(self) -> list[RunGroup]:
        """The groups that cannot be ruled out as best. The best must beat every rival to be alone here."""
        if not self.can_measure_noise:
            return self.ranked
        best, *rivals = self.ranked
        return [best, *(rival for rival in rivals if best.lead_over(rival) <= self.noise(rival))]

    @property
    def tied_for_first(self) -> list[RunGroup]:
        """The best group, and any with the same mean."""
        return [group for group in self.ranked if not self.ranked[0].lead_over(group)]

    def classes(self, part: str) -> list[str]:
        scores = (score for group in self.groups for score in group.detection_scores(part))
        return list(dict.fromkeys(name for score in scores for name in score.classes))


def compare(runs: Sequence[Run], by_name: bool = False, rank_by: str = "") -> list[Comparison]:
    """The finished runs, as one comparison for each dataset and protocol among them.

    `rank_by` is the key of a metric. Without one, they are ranked by the usual metric of their task.
    """
    one_study = len({run.study for run in runs}) == 1 and runs[0].study is not None
    by_protocol: dict[str, dict[tuple[Any, ...], RunGroup]] = {}
    finished: dict[str, list[Run]] = {}
    for run in runs if by_name else without_trials(runs):
        if run.ranked_name is None:
            raise UserError(f"'{run.name}' is {run.job.title}, so it has no figure to be ranked by.")
        # Within a study the seeds may be an axis, so only the repeat's offset is taken off.
        seeds = {key: getattr(run.config, key) - run.repeat if one_study else 0 for key in run.config.repeated_seeds}
        config = run.config.in_effect().model_copy(update=seeds)
        key = group_key(run, config)
        planned = by_protocol.setdefault(key, {})
        # A continued run is no repeat of a fresh one with the same settings. Nor is one of an edited function.
        code = run.training.reward_hash, *(source.hash for source in run.all_sources)
        identity = config, run.method, run.learner, code, *(stage.run for stage in run.earlier)
        usual = run.job.result_type.chosen_metric("", config)
        group = planned.setdefault(identity, RunGroup("", "", config, len(planned), {}, usual))
        if run.status == "finished":
            finished.setdefault(key, []).append(run)
            repeat = (run.repeat, 0) if one_study else (run.config.seed, run.config.split_seed)
            group.by_repeat.setdefault(repeat, run)  # a rerun of the same seeds counts once
    by_name = by_name or not one_study
    return [
        _ranked_by(rank_by, list(planned.values()), finished[key], by_name)
        for key, planned in by_protocol.items()
        if key in finished
    ]


def values_label(config: RunConfig, keys: Sequence[str]) -> str:
    parts = []
    for key in filter(config.applies, keys):
        if key == "algorithm":
            parts.append(config.learner)
        elif value_of(config, key):
            parts.append(setting_label(key, getattr(config, key)))
    return ", ".join(parts)


def values_in_words(config: RunConfig, keys: Sequence[str]) -> str:
    parts = []
    for key in keys:
        if key == "algorithm":
            parts.append(config.learner)
        elif facts_of(key).plain_name:
            parts.append(setting_label(key, getattr(config, key)))
        elif value_of(config, key):
            parts.append(f"{setting_title(key)} {value_text(getattr(config, key))}")
    return ", ".join(parts)


def value_of(config: RunConfig, key: str) -> str:
    """A setting as text, which is empty if it is unset or does not apply."""
    value = config.learner if key == "algorithm" else getattr(config, key)
    if key == "without":
        value = value or "nothing"
    return as_typed(value) if value is not None and config.applies(key) else ""


def _ranked_by(rank_by: str, planned: list[RunGroup], runs: list[Run], by_name: bool) -> Comparison:
    """A run that lacks the metric is left out, and never counted as 0. If all lack it, the usual one ranks."""
    asked = runs[0].job.result_type.chosen_metric(rank_by, runs[0].config)
    if asked.subject == "evasion" and _differ_in_columns(runs):
        note = (
            f"These runs were attacked through different columns, so they are ranked by {planned[0].metric.title}, "
            f"and not by {asked.title}."
        )
        return replace(_ranked(planned, runs, by_name), metric_note=note)
    chosen, measured = fair_metric(asked, runs), []
    for group in planned:
        by_repeat = {repeat: run for repeat, run in group.by_repeat.items() if run.measured(chosen) is not None}
        measured.append(replace(group, by_repeat=by_repeat, metric=chosen))
    heading = chosen.heading("validation")
    if not any(group.by_repeat for group in measured):
        note = f"None of these runs has a figure for {heading}, so they are ranked by {planned[0].metric.title}."
        return replace(_ranked(planned, runs, by_name), metric_note=note)
    lacking = [run.name for run in runs if run.measured(chosen) is None]
    note = f"Left out, because they have no figure for {heading}: {quoted(lacking)}." if lacking else ""
    if chosen is not asked:
        note = (
            f"Some of these models can be attacked only with random tries, so all are ranked by those. {note}".strip()
        )
    others = [run for run in runs if run.measured(chosen) is not None]
    return replace(_ranked(measured, others, by_name), metric_note=note)


def _best_first(runs: Sequence[Run], ranked: Metric) -> list[float]:
    """A key for sorting. A tie is ordered by the usual metric."""
    mean = round(fmean(run.ranked_value(metric=ranked) for run in runs), 12)
    return [-mean if ranked.higher_is_better else mean, -fmean(run.ranked_value() for run in runs)]


def _ranked(planned: list[RunGroup], runs: list[Run], by_name: bool) -> Comparison:
    finished = [group for group in planned if group.by_repeat]
    configs = [group.config for group in planned if not group.by_repeat or group.is_agent]
    keys = one_key_for_the_learner(varying(configs))
    judged = [group for group in finished if group.is_agent] or finished
    shared = set.intersection(*(set(group.by_repeat) for group in judged))
    groups = []
    for group in finished:
        repeats = sorted(shared & set(group.by_repeat) or group.by_repeat)
        group = replace(group, by_repeat={repeat: group.by_repeat[repeat] for repeat in repeats})
        if by_name:
            label = in_words = _name_label(group)
        else:
            label, in_words = (_label(group, keys, finished, spell) for spell in (values_label, values_in_words))
            if group.first.in_search == "base":
                label, in_words = f"{label} (base settings)", f"{in_words} (base settings)"
        groups.append(replace(group, label=label, in_words=in_words))
    versions = Counter(source.name for source in sources_of(runs))
    groups = [_with_its_versions(group, versions) for group in groups]
    uses = Counter(group.label for group in groups)
    groups = [_with_its_id(group) if uses[group.label] > 1 else group for group in groups]
    used = {id(run) for group in groups for run in group.runs}
    left_out = [run for run in runs if id(run) not in used]
    groups.sort(key=lambda group: _best_first(group.runs, group.metric))
    return Comparison(groups, keys, len(shared), left_out, by_name)


def _label(
    group: RunGroup, keys: list[str], finished: list[RunGroup], spell: Callable[[RunConfig, Sequence[str]], str]
) -> str:
    run, agents = group.first, [other for other in finished if other.is_agent]
    if group.is_agent:
        label = spell(group.config, keys) or f"{run.learner} {layer_sizes(run.training.hidden)}".strip()
        is_beside_baselines = len(agents) < len(finished)
        return f"{run.learner}, {label}" if is_beside_baselines and run.learner not in label else label
    helped = spell(group.config, [key for key in keys if key in BASELINE_KEYS])
    return ", ".join(
        filter(None, [run.learner, "not balanced" if lacks_balance(group, agents or finished) else helped])
    )


def _with_its_versions(group: RunGroup, versions: Counter[str]) -> RunGroup:
    """A user's method that was edited between these runs is named with its hash."""
    edited = (source for source in group.first.all_sources if versions[source.name] > 1)
    hashes = "".join(f" · {source.name} ({source.hash})" for source in edited)
    return replace(group, label=group.label + hashes, in_words=group.in_words + hashes)


def _with_its_id(group: RunGroup) -> RunGroup:
    return replace(group, label=f"{group.label} · {group.first.id}", in_words=f"{group.in_words} · {group.first.id}")


def lacks_balance(baseline: RunGroup, agents: Sequence[RunGroup]) -> bool:
    """Whether a baseline had no class balancing, although every agent beside it had some."""
    are_balanced = [agent.config.class_balance != "none" for agent in agents]
    is_unbalanced = baseline.first.method in baseline_titles() and baseline.config.class_balance == "none"
    return is_unbalanced and bool(agents) and all(are_balanced)


def _name_label(group: RunGroup) -> str:
    if len(group.runs) == 1:
        return group.first.name
    return f"{group.first.name} ({len(group.runs)} seeds)"
