"""What a comparison shows, in words: which groups of runs could be best, and how the baselines stand."""

from statistics import fmean
from typing import NamedTuple

from idsenv.analysis import ablation, robustness, search_verdict
from idsenv.analysis.comparison import Comparison, Repeat, RunGroup
from idsenv.data.reading.names import quoted
from idsenv.detector import Score
from idsenv.methods import baseline_titles
from idsenv.rates import decimal
from idsenv.results.detection import DetectionResult
from idsenv.results.noise import fold_correction, interval_text, margin
from idsenv.words import listed

_MOST_NAMED = 6
_LEAST_LEAD_KEPT = 0.25  # the share of a lead that must remain without the rarest class


def findings(comparison: Comparison) -> list[str]:
    """The verdict, then whatever else a reader must know beside it."""
    if comparison.only_class:
        return [verdict(comparison)]
    sentences = [verdict(comparison), comparison.metric_note, beside_the_ranking(comparison)]
    sentences += [metric_warning(comparison), rare_class_warning(comparison), against_baselines(comparison)]
    if not ablation.is_ablation(comparison):
        sentences.append(ablation.with_figures(comparison))
    sentences += search_verdict.findings(comparison)
    if plain_rules := comparison.rivals("validation"):
        sentences.append(plain_rules.verdict)
    sentences += [guard_warning(comparison), *_under_evasion(comparison)]
    if comparison.is_by_name and comparison.left_out:
        names = quoted(run.name for run in comparison.left_out)
        sentences.append(f"Left out, so that every setting has the same seeds once: {names}.")
    return list(filter(None, sentences))


def _under_evasion(comparison: Comparison) -> list[str | None]:
    if not (contests := robustness.contests(comparison)):
        return []
    sentences: list[str | None] = []
    for contest in contests:
        if contest.ranking.metric is not comparison.metric:  # or the verdict has said it
            opening = f"An attacker raised {listed(contest.columns)}, with {contest.search}."
            found = (say(contest.ranking) for say in (verdict, against_baselines, beside_the_ranking))
            sentences.append(" ".join([opening, *filter(None, found)]))
    return [*sentences, robustness.budget_text(comparison), robustness.limits(comparison)]


def verdict(comparison: Comparison) -> str:
    """Baselines take no part in it, so beside them it speaks only of the best agent."""
    if comparison.only_class:
        return (
            f"These runs cannot be ranked: every validation record is of one class, {comparison.only_class}. "
            "The other classes have too few distinct records to hold any out."
        )
    if ablation.is_ablation(comparison):
        answer = ablation.in_short(comparison)
        return f"{answer[0].upper()}{answer[1:]}. {ablation.with_figures(comparison)}"
    best, *rivals = comparison.ranked
    has_baselines = len(comparison.ranked) < len(comparison.groups)
    noun = "agent" if has_baselines else "setting"
    score = f"{comparison.figure} {decimal(best.mean)}"
    if best.has_guard:
        score += ", guard included"
    if not comparison.metric.higher_is_better:
        score += "; lower is better"
    if not rivals:
        part = "" if comparison.metric.is_time else "validation "
        return f"Only one {noun} has finished runs: {best.label}, with {part}{score}."
    if len(comparison.tied_for_first) > 1:
        return _tie(comparison, noun, score)
    opening = f"{'The best agent' if has_baselines else 'Best'}{_where(comparison)} is {best.label} ({score})"
    if not comparison.can_measure_noise:
        return f"{opening}, but without two repeats that all {noun}s share, nobody can say whether that is noise."

    # A noisy group can stay a contender although a steadier one above it is ruled out.
    close_rivals = comparison.contenders[1:]
    rival = (close_rivals or rivals)[0]
    lead = best.lead_over(rival)
    interval = interval_text(lead, comparison.noise(rival), comparison.metric.highest)
    evidence = f"{interval}, from {comparison.shared_repeats} paired repeats of {len(comparison.ranked)} {noun}s"
    evidence += _widened(best)
    its_lead = f"its lead of {decimal(lead)} over {rival.label}"
    if not close_rivals:
        return f"{opening}, and {its_lead} is more than noise ({evidence}). Every other {noun} is ruled out."
    text = f"{opening}, but {its_lead} is within noise ({evidence})."
    if worse := [group for group in rivals if group not in close_rivals]:
        text += f" Clearly worse: {_labels(worse)}."
    title = "the best agent" if has_baselines else "best"
    return f"{text} These cannot be ruled out as {title}: {_labels(comparison.contenders)}."


def _where(comparison: Comparison) -> str:
    return "" if comparison.metric.is_time else " on validation"


def _tie(comparison: Comparison, noun: str, score: str) -> str:
    tied = comparison.tied_for_first
    text = f"{len(tied)} {noun}s tie for first place{_where(comparison)} ({score}): {_labels(tied)}."
    if comparison.metric is not comparison.usual_metric:
        text += f" They are listed by {comparison.usual_metric.title}."
    if worse := [group for group in comparison.ranked if group not in comparison.contenders]:
        text += f" Clearly worse: {_labels(worse)}."
    if close := [group for group in comparison.contenders if group not in tied]:
        text += f" These cannot be ruled out as best either: {_labels(close)}."
    return text


def beside_the_ranking(comparison: Comparison) -> str | None:
    """The first group's figures for the metrics that must be read with the ranked one."""
    if not comparison.beside:
        return None
    leaders = [comparison.ranked[0]]
    if comparison.metric.read_with:  # either may lead only because it raises more alarms
        leaders += [lead.baseline for lead in baseline_leads(comparison)[:1]]
    shown, clauses = [comparison.metric, *comparison.beside], []
    for group in dict.fromkeys(leaders):
        figures = listed(f"{one.title} {decimal(fmean(group.measured(one)))}" for one in shown)
        clauses.append(f"{group.in_words} has {figures}")
    return f"On validation, {'; '.join(clauses)}."


def metric_warning(comparison: Comparison) -> str | None:
    """Why the ranked metric cannot be trusted alone."""
    ranked = comparison.metric
    if ranked.is_time:
        return "Times depend on what else the computer was doing, and say nothing about how good a model is."
    if ranked.trivially_best:
        return f"{ranked.trivially_best} would come first in this ranking, so never choose by {ranked.title} alone."
    return None


def _widened(group: RunGroup) -> str:
    return ", widened because folds overlap" if fold_correction(group.runs) else ""


def _labels(groups: list[RunGroup]) -> str:
    labels = "; ".join(group.label for group in groups[:_MOST_NAMED])
    return f"{labels}; and {len(groups) - _MOST_NAMED} more" if len(groups) > _MOST_NAMED else labels


def guard_warning(comparison: Comparison) -> str | None:
    if not (comparison.has_guard and "novelty_budget" in comparison.keys):
        return None
    return (
        "Validation records hold no unseen attack, so this ranking shows the guard's cost and not its gain. "
        "Do not choose the guard's budget by it."
    )


def rare_class_warning(comparison: Comparison) -> str | None:
    """Macro-F1 counts a class of five records like one of thousands, so a single record can decide a ranking."""
    best, *rivals = comparison.ranked
    score = next(iter(best.detection_scores("validation")), None)
    if not rivals or comparison.metric.key != "macro_f1" or score is None or not score.rare_classes:
        return None
    rarest = min(score.rare_classes, key=lambda name: score.per_class[name].support)
    records = score.per_class[rarest].support
    one_record = 1 / (records * len(score.classes))

    def without_it(score: Score) -> float:
        return fmean(
            [class_score.f1 for name, class_score in score.per_class.items() if class_score.support and name != rarest]
            or [0]
        )

    other_classes = {group: fmean(group.values("validation", without_it)) for group in comparison.ranked}
    other_best = max(other_classes, key=lambda group: other_classes[group])
    lead = best.mean - rivals[0].mean
    keeps_its_lead = other_classes[best] - other_classes[rivals[0]] > _LEAST_LEAD_KEPT * lead
    if lead > one_record and other_best is best and keeps_its_lead:
        return None
    warning = (
        f"The class {rarest} has only {records} validation record{'' if records == 1 else 's'}, and can decide this "
        f"ranking: one of them moves macro-F1 by about {decimal(one_record)}."
    )
    return warning if other_best is best else f"{warning} Without that class, {other_best.label} is first."


class Lead(NamedTuple):
    """How much better a baseline is than the agent on validation."""

    baseline: RunGroup
    agent: RunGroup
    size: float
    noise: float  # NaN without two paired repeats
    repeats: int

    @classmethod
    def of(cls, baseline: RunGroup, agent: RunGroup) -> Lead:
        agent_scores, baseline_scores = _without_guard(agent), _without_guard(baseline)
        advantage = agent.metric.advantage
        shared = [repeat for repeat in baseline_scores if repeat in agent_scores]
        gaps = [advantage(baseline_scores[repeat], agent_scores[repeat]) for repeat in shared]
        size = round(fmean(gaps), 12) if gaps else advantage(baseline.mean, fmean(agent_scores.values()))
        return cls(baseline, agent, size, margin(gaps, baseline.runs), len(gaps))

    @property
    def is_without_guard(self) -> bool:
        return self.agent.has_guard and not self.agent.metric.is_time

    @property
    def interval(self) -> str:
        return interval_text(self.size, self.noise, self.agent.metric.highest)


def baseline_leads(comparison: Comparison) -> list[Lead]:
    """Each baseline against the best agent without its guard, best baseline first. Empty unless there are both."""
    baselines = [group for group in comparison.groups if not group.is_agent]
    if not baselines or not comparison.agents:
        return []
    best_of = max if comparison.metric.higher_is_better else min
    agent = best_of(comparison.agents, key=lambda group: fmean(_without_guard(group).values()))
    return [Lead.of(baseline, agent) for baseline in baselines]


def against_baselines(comparison: Comparison) -> str | None:
    """The best baseline against the best agent, and then every other baseline that is clearly ahead of that agent."""
    if not (leads := baseline_leads(comparison)):
        return None
    best, *others = leads
    agent = best.agent
    rival = "the best agent" if agent.config.algorithm == "dqn" else f"the best agent ({agent.first.learner})"
    if best.is_without_guard:
        rival += " without its guard"
    better, worse = ("above", "below") if comparison.metric.higher_is_better else ("better than", "worse than")
    standing = f"is {decimal(abs(best.size))} {better if best.size > 0 else worse}" if best.size else "ties with"
    text = f"The best baseline, {best.baseline.label}, {standing} {rival}{_where(comparison)}"
    if best.repeats < 2:
        text += ", but an interval needs two repeats that both have finished."
    else:
        repeats = f"from {best.repeats} paired repeats{_widened(best.baseline)}"
        reading = "a clear difference" if abs(best.size) > best.noise else "which could be luck"
        text += f", {reading} ({best.interval}, {repeats})."
    ahead = [lead for lead in others if lead.size > lead.noise]
    if ahead:
        named = (f"{lead.baseline.label}, by {decimal(lead.size)} ({lead.interval})" for lead in ahead)
        text += f" Other baselines that are clearly ahead of that agent: {'; '.join(named)}."
    for lead in (best, *ahead):
        run = lead.baseline.first
        if run.method in baseline_titles() and run.config.class_balance != agent.config.class_balance:
            text += (
                f" Class balancing differs: {run.config.class_balance} for {lead.baseline.label}, and "
                f"{agent.config.class_balance} for the agent."
            )
    return text


def _without_guard(group: RunGroup) -> dict[Repeat, float]:
    """Baselines have no guard, so they are compared with the agent alone. A time is of the whole model."""
    scores = dict(zip(group.by_repeat, group.scores, strict=True))
    if group.metric.is_time:
        return scores
    for repeat, run in group.by_repeat.items():
        result = DetectionResult.of(run)
        alone = result.measured(group.metric, "validation", "agent" if result.has_guard else "model")
        assert alone is not None  # it was scored on the same records
        scores[repeat] = alone
    return scores
