"""A detector's or a baseline's result: its scores on validation and test records."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from idsenv.config import RunConfig
from idsenv.detector import Score
from idsenv.detector.metrics import ClassScore
from idsenv.detector.report import VARIANTS, Scores, ScoreVariant
from idsenv.rates import Rate, decimal
from idsenv.results.metrics import Metric, metric, metrics_of
from idsenv.results.result import ComparedColumn, Result, Table
from idsenv.results.score_tables import guard_note, guard_table, short_class_table, side_by_side
from idsenv.words import listed

if TYPE_CHECKING:
    from idsenv.store import Run

_PARTS = ("validation", "test")


def ranked_figure(score: Score, task: str) -> float:
    return score.alarm.f1 if task == "binary" and score.alarm else score.macro_f1


class DetectionResult(Scores, Result):
    curve_names = {
        "reward": "reward",
        "loss": "loss",
        "epsilon": "epsilon",
        "accuracy": "validation_accuracy",
        "macro_f1": "validation_macro_f1",
        "greedy_reward": "greedy_reward",
    }
    compared_curves = ("reward", "loss", "macro_f1", "accuracy")
    empty_json = {
        **{facts.prefix + part: None for facts in VARIANTS.values() for part in _PARTS},
        **dict.fromkeys(["matched_threshold", "test_roc", "change"]),
        "attacks": [],
        "kept_features": [],
        "caught": {},
        "evasion_tests": {},
    }

    type: Literal["detection"] = "detection"

    @classmethod
    def ranked_metric(cls, config: RunConfig) -> Metric:
        return metric("alarm_f1" if config.task == "binary" else "macro_f1")

    @classmethod
    def ranking_choices(cls) -> list[Metric]:
        return [*metrics_of("score", "ranking"), *metrics_of("evasion", "ranking"), *metrics_of("training", "ranking")]

    def score_on(self, part: str) -> Score:
        return self.scores["model"][part]

    def measured(self, metric: Metric, part: str, variant: ScoreVariant = "model") -> float | None:
        subjects = self.evasion_tests if metric.subject == "evasion" else self.scores
        subject = subjects.get(variant, {}).get(part)
        return None if subject is None else metric.measured(subject)

    def compared_figures(self, first: Sequence[Metric], with_test: bool) -> dict[ComparedColumn, float]:
        figures = {}
        for shown in first:
            for variant in self.scores:
                if (value := self.measured(shown, "validation", variant)) is not None:
                    figures[ComparedColumn("validation", shown.title, VARIANTS[variant].ending)] = value
        figures[ComparedColumn("validation", metric("accuracy").title)] = self.validation.accuracy
        if not with_test:
            return figures
        for shown in first:
            if (value := self.measured(shown, "test")) is not None:
                figures[ComparedColumn("test", shown.title)] = value
        unseen = self.caught().get("unseen", {})
        for variant, scores in self.scores.items():
            names = VARIANTS[variant]
            for compared in metrics_of("score", "comparison"):
                if (value := compared.number(scores["test"])) is not None:
                    figures[ComparedColumn("test", compared.title, names.ending)] = value
            if names.caught in unseen:
                figures[ComparedColumn("unseen", metric("attacks_caught").title, names.ending)] = unseen[names.caught]
        return figures

    @classmethod
    def latest_point(cls, run: Run, curves: Mapping[str, list[float]]) -> str:
        accuracy = Rate.of_share(curves["accuracy"][-1], run.data.records["validation"])
        return f"accuracy {accuracy}, macro-F1 {decimal(curves['macro_f1'][-1])}"

    def conclusion(self, run: Run) -> str:
        score, subject = self.score_on(run.part), "With its guard, it" if self.has_guard else "It"
        accuracy, majority = score.rates["accuracy"], score.rates["largest_class_accuracy"]
        text = (
            f"{subject} gives {accuracy} of the {run.part} records their right class. "
            f"Always answering the largest class would get {majority}."
        )
        if score.alarm and score.alarm.support and score.alarm.false_alarm_rate is not None:
            caught, false_alarms = score.alarm.rates["recall"], score.alarm.rates["false_alarm_rate"]
            text += (
                f" It catches {caught} of the attacks, and raises a false alarm on {false_alarms} of normal traffic."
            )
        if gain := self._gain_on_new_traffic():
            return f"{gain} On the old data: {text[0].lower()}{text[1:]}"
        return text

    def _gain_on_new_traffic(self) -> str:
        """Empty unless the run learned further from new traffic, and some of that was held out."""
        if not (self.change and self.change.new_before and self.change.new_after):
            return ""
        changes = []
        for shown in map(metric, ("accuracy", "attacks_caught", "false_alarms")):
            before, after = shown.get(self.change.new_before), shown.get(self.change.new_after)
            if isinstance(before, Rate) and isinstance(after, Rate) and after.total:
                changes.append(f"{shown.title} from {before} to {after}")
        return f"On held-out records of the new traffic, learning changed {listed(changes)}."

    def remarks(self, run: Run) -> list[str]:
        remarks = [*self.notes, self.score_on(run.part).few_records_note(f"{run.part} records"), *run.held_notes]
        if self.has_guard:
            remarks.append(guard_note(self.on(run.part)))
        if (rules := run.training.rules_scored) > 1 and not run.held:
            remarks.append(
                f"{rules} rules have been scored on test with these weights. The best of them overestimates."
            )
        return [remark for remark in remarks if remark]

    def tables(self, run: Run) -> list[Table]:
        overall = side_by_side({part: self.score_on(part) for part in run.parts})
        tables = [Table("Scores, with the guard" if self.has_guard else "Scores", overall)]
        if self.has_guard:
            tables.append(Table(f"The guard beside the agent alone, on {run.part}", guard_table(self.on(run.part))))
        tables.append(Table(f"Each class on {run.part}", short_class_table(self.score_on(run.part))))
        if "unseen" in self.caught():
            tables.append(Table("Test attacks caught, by whether training saw their name", self._caught_table()))
        if self.change:
            tables.append(Table("Before and after learning further", self.before_and_after(run)))
        return tables

    def before_and_after(self, run: Run) -> pd.DataFrame:
        """A continued run against its parent, with the records that each row was scored on."""
        assert self.change is not None
        old = f"Test records of {run.data.name}"
        new = f"Held out of {' and '.join(addition.dataset for addition in run.taught.additions)}"
        scores: dict[str, Score | None] = {f"{old}, before": self.change.old_before, f"{old}, after": self.test}
        scores |= {f"{new}, before": self.change.new_before, f"{new}, after": self.change.new_after}
        table = side_by_side(scores)
        table[""] += [f" ({_records(score)})" for score in scores.values() if score]
        return table

    def all_figures(self, run: Run) -> pd.DataFrame:
        """One row for each figure, with the records it was measured on. A rate has its count and its interval too."""
        assert run.data.protocol is not None
        rows = []
        for variant, scores in self.scores.items():
            for part, score in scores.items():
                how = run.data.protocol.text if part == "test" else "held out of training"
                source = {"records": part + VARIANTS[variant].ending, "protocol": how}
                rows += [source | figure for figure in _figures_of(score)]
        return pd.DataFrame(rows)

    def as_json(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude={"type", "notes"})
        for variant, scores in values.pop("scores").items():
            values |= {VARIANTS[variant].prefix + part: score for part, score in scores.items()}
        return values | {"caught": self.caught()}

    def _caught_table(self) -> pd.DataFrame:
        rows = []
        for group in self.caught():
            rates = self.caught_rates(group)
            row: dict[str, Any] = {"attack names": group, "records": f"{rates['caught'].total:,}"}
            rows.append(row | {f"caught{VARIANTS[key].ending}": rates[VARIANTS[key].caught] for key in self.scores})
        return pd.DataFrame(rows)


def _figures_of(score: Score) -> list[dict[str, Any]]:
    scopes: dict[str, Score | ClassScore] = {"all classes": score}
    if score.alarm:
        scopes["alarm"] = score.alarm
    scopes |= {f"class {name}": class_score for name, class_score in score.per_class.items()}
    rows = []
    for scope, figures in scopes.items():
        for exported in metrics_of("score" if figures is score else "class", "export"):
            row = {"scope": scope, "metric": exported.key, "value": exported.number(figures)}
            if isinstance(rate := exported.get(figures), Rate):
                low, high = rate.interval
                row |= {"count": rate.hits, "out of": rate.total, "95% from": low, "95% to": high}
            rows.append(row)
    return rows


def _records(score: Score) -> str:
    counts = {name: class_score.support for name, class_score in score.per_class.items() if class_score.support}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
