"""A defender's result: its return on simulated hosts, beside that of the plain rules."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from idsenv.config import RunConfig
from idsenv.detector.held_parts import WithoutTest
from idsenv.detector.report import AsBuilt
from idsenv.rates import Rate
from idsenv.response import BUILT_IN_RULES, Arena, HostScore, policy_title
from idsenv.results.metrics import Metric, metric, metrics_of
from idsenv.results.noise import deviation, interval_text, margin
from idsenv.results.result import ComparedColumn, Result, Rivals, Table

if TYPE_CHECKING:
    from idsenv.store import Run

_LEVEL_SHARE = 0.02  # of the best rule's gain. One seed gives no interval, and seeds differ by about this much


class ResponseResult(Result):
    curve_names = {"reward": "reward", "loss": "loss", "epsilon": "epsilon", "greedy_reward": "validation_return"}
    compared_curves = ("greedy_reward", "loss")
    empty_json = {"arena": None, "response_validation": None, "response": None}

    type: Literal["response"] = "response"
    arena: Arena
    scores: dict[str, dict[str, HostScore]] = {}  # by part, and then by policy. Empty until training has ended
    own_zip_of: str | None = None  # the class that loads its download, if its network is not dense ReLU

    @property
    def download_text(self) -> str:
        if self.own_zip_of is None:
            return "The policy is a dense ReLU network, saved as a stock DQN. Load it with stable_baselines3.DQN.load."
        return (
            "The policy is not a dense ReLU network, so it is saved as the model's own zip. Load it with "
            f"{self.own_zip_of}.load. Loading it can run code, so load only a zip from someone whom you trust."
        )

    @property
    def is_scored(self) -> bool:
        return bool(self.scores)

    @classmethod
    def ranked_metric(cls, config: RunConfig) -> Metric:
        return metric("mean_return")

    @classmethod
    def ranking_choices(cls) -> list[Metric]:
        return [*metrics_of("hosts", "ranking"), metric("seconds")]

    def score_on(self, part: str) -> HostScore:
        return self.scores[part]["agent"]

    def compared_figures(self, first: Sequence[Metric], with_test: bool) -> dict[ComparedColumn, float]:
        figures = {}
        parts = ["validation", "test"] if with_test else ["validation"]
        for part in parts:
            for compared in (*first, *metrics_of("hosts", "comparison")):
                if (value := compared.number(self.scores[part]["agent"])) is not None:
                    figures[ComparedColumn(part, compared.title)] = value
        return figures

    @classmethod
    def rivals(cls, runs: Sequence[Run], part: str) -> Rivals:
        results = [cls.of(run) for run in runs]
        policies = results[0].arena.policies
        returns = {name: [result.scores[part][name].mean_return for result in results] for name in policies}
        seeds = "One seed" if len(runs) == 1 else f"Mean ± standard deviation over {len(runs)} seeds"
        table = Table(f"The agent beside the rules, on simulated {part} hosts. {seeds}", _policies(results, part))
        means = {name: fmean(values) for name, values in returns.items()}
        in_short, verdict = _against_rules(returns, runs, part)
        for name in results[0].arena.own_rules:
            verdict += f" {_against_built_in_rules(name, returns, runs)}"
        return Rivals(in_short, verdict, table, means)

    @classmethod
    def latest_point(cls, run: Run, curves: Mapping[str, list[float]]) -> str:
        return f"mean return {curves['greedy_reward'][-1]:.1f} on simulated hosts"

    def without_test(self, why: str) -> Self:
        """Test hosts are made of test records."""
        return self.model_copy(update={"scores": WithoutTest(self.scores, why)})

    def conclusion(self, run: Run) -> str:
        return self.rivals([run], run.part).verdict

    def remarks(self, run: Run) -> list[str]:
        tuned = " ".join(f"{policy_title(name)}: {text}." for name, text in self.arena.rules.items() if text)
        how = "In time means before any damage. These rules were tuned on validation hosts, where the agent learned."
        untuned = [
            f"{name} was not tuned. To tune it, give it a parameter whose default is a list of values."
            for name in self.arena.own_rules
            if name not in self.arena.rules
        ]
        return [f"{how} {tuned}", *untuned, *self.notes, *run.held_notes]

    def tables(self, run: Run) -> list[Table]:
        return [self.rivals([run], run.part).table]

    def all_figures(self, run: Run) -> pd.DataFrame:
        tuned_to = [self.arena.rules.get(name, "") for name in self.arena.policies]
        parts = [
            _policies([self], part).assign(**{"tuned to": tuned_to, "hosts": f"simulated {part}"}) for part in run.parts
        ]
        table = pd.concat(parts, ignore_index=True)
        for name in [name for name in table if isinstance(table[name].iloc[0], Rate)]:
            rates = table[name].tolist()
            table[name] = [rate.value for rate in rates]
            table[f"{name}, out of"] = [rate.total for rate in rates]
        return table

    def as_json(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude={"arena": {"lanes"}})
        scores = values["scores"]
        return {
            "arena": values["arena"],
            "response_validation": scores.get("validation"),
            "response": scores.get("test"),
        }


class ResponseReport(ResponseResult):
    """A defender's settings, and its scores beside the rules'. `response` is on test hosts."""

    config: RunConfig
    has_own_network: bool = False  # one that is not dense ReLU
    as_built: AsBuilt | None = None  # of a user's algorithm
    parameters: int
    updates: int
    records_seen: int
    train_seconds: float
    stopped: bool

    @property
    def response(self) -> dict[str, HostScore]:
        return self.scores["test"]

    @property
    def response_validation(self) -> dict[str, HostScore]:
        return self.scores["validation"]

    def __repr__(self) -> str:
        returns = ", ".join(f"{name} {score.mean_return:.1f}" for name, score in self.response.items())
        return f"<Mean return on simulated test hosts: {returns}>"

    __str__ = __repr__


def _policies(results: Sequence[ResponseResult], part: str) -> pd.DataFrame:
    rows = []
    for name in results[0].arena.policies:
        scores = [result.scores[part][name] for result in results]
        row: dict[str, Any] = {"policy": policy_title(name)}
        for shown in metrics_of("hosts", "summary"):
            heading = shown.short_title or shown.title
            if len(results) > 1:
                values = [value for score in scores if (value := shown.number(score)) is not None]
                row |= {heading: fmean(values), f"{heading} sd": deviation(values)}
            else:
                row[heading] = shown.get(scores[0])
        rows.append(row)
    return pd.DataFrame(rows)


def _against_rules(returns: Mapping[str, list[float]], runs: Sequence[Run], part: str) -> tuple[str, str]:
    """Who is ahead: in short, and then with the figures."""
    means = {name: fmean(values) for name, values in returns.items()}
    rule = max((name for name in means if name not in ("agent", "oracle")), key=lambda name: means[name])
    lead, noise = _lead_and_noise("agent", rule, returns, runs)
    gain = means[rule] - means["never"]
    if abs(lead) <= noise:
        winner, in_short = "Neither is clearly ahead", "neither the agent nor the best simple rule is clearly ahead"
    elif lead < 0:
        winner, in_short = "The rule wins", "a simple rule does better than the agent"
    else:
        winner, in_short = "The agent wins", "the agent does better than every simple rule"
    text = (
        f"On simulated {part} hosts, the agent's mean return is {means['agent']:.2f}. The best rule is "
        f"“{policy_title(rule)}”, with {means[rule]:.2f}. {winner}"
    )
    if len(runs) > 1:
        text += f" ({interval_text(lead, noise, math.inf)} for the agent's lead, from {len(runs)} repeats)"
    if gain > 0 > lead:
        text += f", and the agent gets {max(0, math.floor(100 + 100 * lead / gain))}% of its gain over never blocking"
    return in_short, f"{text}."


def _against_built_in_rules(name: str, returns: Mapping[str, list[float]], runs: Sequence[Run]) -> str:
    """How a rule of the user's did."""
    best = max(BUILT_IN_RULES, key=lambda rule: fmean(returns[rule]))
    lead, noise = _lead_and_noise(name, best, returns, runs)
    standing = "is not clearly different from" if abs(lead) <= noise else "beats" if lead > 0 else "loses to"
    tuning = "" if name in ResponseResult.of(runs[0]).arena.rules else ", which was not tuned,"
    text = (
        f"The added rule “{name}”{tuning} {standing} the best built-in rule, “{policy_title(best)}”: "
        f"{fmean(returns[name]):.2f} against {fmean(returns[best]):.2f}"
    )
    if len(runs) > 1:
        text += f" ({interval_text(lead, noise, math.inf)} for its lead)"
    return f"{text}."


def _lead_and_noise(
    policy: str, rule: str, returns: Mapping[str, list[float]], runs: Sequence[Run]
) -> tuple[float, float]:
    """A policy's mean lead over a rule, on the same hosts, and how large a lead luck could give."""
    leads = [ours - theirs for ours, theirs in zip(returns[policy], returns[rule], strict=True)]
    gain = fmean(returns[rule]) - fmean(returns["never"])
    return fmean(leads), margin(leads, runs) if len(runs) > 1 else _LEVEL_SHARE * gain
