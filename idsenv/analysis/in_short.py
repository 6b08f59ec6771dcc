"""A comparison as a question and a one-sentence answer, without figures. `verdict.findings` gives the figures."""

from idsenv.analysis import ablation, robustness, search_verdict
from idsenv.analysis.comparison import Comparison
from idsenv.analysis.prose import setting_title
from idsenv.analysis.verdict import (
    baseline_leads,
    beside_the_ranking,
    guard_warning,
    metric_warning,
    rare_class_warning,
    verdict,
)
from idsenv.results.metrics import RANDOM_TRIES_ALONE
from idsenv.words import listed


def question(comparison: Comparison) -> str:
    if comparison.is_by_name:
        return "Which of these runs is best?"
    if comparison.keys == ["without"]:
        return ablation.QUESTION
    if comparison.is_search:
        return "Did the search find better settings?"
    if comparison.keys:
        return f"What is the best choice of {listed(map(setting_title, comparison.keys))}?"
    if len(comparison.groups) > 1:
        return "Does the agent do better than the baselines?" if comparison.agents else "Which baseline is best?"
    return "How much does the score change from one seed to the next?"


def answer(comparison: Comparison) -> str:
    if comparison.only_class:
        return verdict(comparison)
    clauses = [search_verdict.in_short(comparison) or _who_leads(comparison), *_baseline_clauses(comparison)]
    if rules := comparison.rivals("validation"):
        clauses.append(rules.in_short)
    data = "synthetic validation data" if comparison.groups[0].first.data.origin.synthetic else "validation data"
    opening = f"On {data}"
    if comparison.metric is not comparison.usual_metric:
        opening = f"By {comparison.figure}" if comparison.metric.is_time else f"By {comparison.figure} on {data}"
    if comparison.is_search:
        opening += ", with fresh seeds"
    return f"{opening}, {'; '.join(clauses)}."


def under_evasion(comparison: Comparison) -> list[str]:
    """Who is hardest to fool, for each search that `answer` is not about."""
    contests = robustness.contests(comparison)
    names_columns = len({contest.columns for contest in contests}) > 1
    sentences = []
    for contest in contests:
        if contest.ranking.metric is not comparison.metric and len(contest.ranking.groups) > 1:
            opening = f"An attacker raised {listed(contest.columns)}." if names_columns else ""
            found = [opening, answer(contest.ranking), beside_the_ranking(contest.ranking)]
            sentences.append(" ".join(filter(None, found)))
    return sentences


def with_evasion(comparison: Comparison, main_answer: str) -> list[str]:
    """All paragraphs. The stronger attack comes before the random tries, which make every model look better."""
    if comparison.metric is RANDOM_TRIES_ALONE:
        return [*under_evasion(comparison), main_answer]
    return [main_answer, *under_evasion(comparison)]


def warnings(comparison: Comparison) -> list[str]:
    """Reasons not to trust the answer, which are never folded away."""
    if comparison.only_class:
        return []
    rare = "A class with very few validation records can decide this ranking." if rare_class_warning(comparison) else ""
    of_the_metric = [comparison.metric_note, beside_the_ranking(comparison), metric_warning(comparison)]
    return list(
        filter(None, [*of_the_metric, rare, guard_warning(comparison), search_verdict.unequal_help(comparison)])
    )


def _who_leads(comparison: Comparison) -> str:
    if ablation.is_ablation(comparison):
        return ablation.in_short(comparison)
    best, *rivals = comparison.ranked
    noun = "agent" if len(comparison.ranked) < len(comparison.groups) else "choice"
    name = f"“{best.in_words}”"
    if not rivals:
        return f"{name} is the only {noun} with finished runs"
    if len(tied := comparison.tied_for_first) > 1:
        others = f"“{tied[1].in_words}”" if len(tied) == 2 else f"{len(tied) - 1} others"
        return f"{name} ties with {others} for first place"
    if not comparison.can_measure_noise:
        return f"the {noun} {name} is ahead, but it takes two repeats of each to tell that from luck"
    close = comparison.contenders[1:]
    if not close:
        return f"{name} is clearly the best {noun}"
    others = f"“{close[0].in_words}”" if len(close) == 1 else f"{len(close)} others"
    return f"the {noun} {name} is ahead, but its lead over {others} could be luck"


def _baseline_clauses(comparison: Comparison) -> list[str]:
    leads = baseline_leads(comparison)
    if not leads:
        return []
    agent = "the best agent without its guard" if leads[0].is_without_guard else "the best agent"
    higher = "higher" if comparison.metric.higher_is_better else "better"
    clearly_ahead = [lead.baseline.in_words for lead in leads if lead.size > lead.noise]
    clauses = []
    if clearly_ahead:
        verb = "is" if len(clearly_ahead) == 1 else "are"
        clauses.append(f"{listed(clearly_ahead)} {verb} clearly better than {agent}")
    highest = max(leads, key=lambda lead: lead.size)
    if highest.size > 0 and highest.baseline.in_words not in clearly_ahead:
        clauses.append(f"{highest.baseline.in_words} scores {higher} than {agent}, which could be luck")
    if clauses:
        return clauses
    if all(-lead.size > lead.noise for lead in leads):
        return [f"{agent} is clearly better than every baseline"]
    if not highest.size:
        return [f"{highest.baseline.in_words} ties with {agent}"]
    return [f"{agent} is ahead of every baseline, but that could be luck"]
