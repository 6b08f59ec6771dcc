"""Every metric, in one table. Tables, exports, lessons and papers take their titles and values from it, by key."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from idsenv.detector.evasion_report import USUAL_BUDGET
from idsenv.detector.metrics import ClassScore, Score
from idsenv.rates import Rate, decimal

# What a metric is read from.
Subject = Literal[
    "score",  # a `Score`: all classes together
    "class",  # a `ClassScore`: one class, or the alarm, against the rest
    "evasion",  # an `Evasion`
    "hosts",  # a defender's `HostScore`
    "training",  # a run's `Training`
    "curves",  # a run's curves, by name
]
Place = Literal[
    "summary",  # the short table of one subject, on pages, in the terminal and in print
    "comparison",  # the table of a study
    "runs",  # a study's spreadsheet, with one row for each run
    "export",  # a run's spreadsheet of all its figures
    "ranking",  # a study can be ranked by it
]
Value = Rate | float | None  # None where the subject has no such figure


@dataclass(frozen=True)
class Metric:
    subject: Subject
    key: str
    title: str
    help: str
    get: Callable[[Any], Value]
    shown_in: tuple[Place, ...] = ("summary", "comparison", "runs", "export")
    higher_is_better: bool = True
    places: int = 3  # decimal places
    short_title: str = ""  # for where the title is too long
    without_records: float | None = 0.0  # the number for a rate that has nothing to divide by
    highest: float = 1  # no interval is drawn or written beyond it
    needs_normal_class: bool = False
    other_keys: tuple[str, ...] = ()  # also accepted, where the user names it
    # For a metric on which a useless model can be perfect: the key of the one that exposes that, and how it is done.
    read_with: str = ""
    trivially_best: str = ""

    def number(self, subject: Any) -> float | None:
        value = self.get(subject)
        if isinstance(value, Rate):
            return value.value if value.total else self.without_records
        return value

    def measured(self, subject: Any) -> float | None:
        """As `number`, but a rate of no records is never a number. It could not rank anything."""
        value = self.get(subject)
        if isinstance(value, Rate):
            return value.value if value.total else None
        return value

    def advantage(self, first: float, second: float) -> float:
        """How much better the first value is than the second. What is left of rounding errors counts as a tie."""
        if math.isclose(first, second, abs_tol=1e-12):
            return 0.0
        return first - second if self.higher_is_better else second - first

    @property
    def is_time(self) -> bool:
        return self.subject == "training"

    def heading(self, part: str) -> str:
        """Such as "validation accuracy". A time belongs to the whole run."""
        return self.title if self.is_time else f"{part} {self.title}"

    def text(self, subject: Any) -> Rate | str:
        """A rate stays one, so that it can show its count."""
        value = self.get(subject)
        if value is None:
            return "n/a"
        return value if isinstance(value, Rate) else decimal(value, self.places)

    @property
    def tooltip(self) -> str:
        return self.help if self.higher_is_better else f"{self.help} Lower is better."


def _of_alarm(get: Callable[[ClassScore], Value]) -> Callable[[Score], Value]:
    """Data without a normal class has no alarms."""
    return lambda score: get(score.alarm) if score.alarm else None


_EVERYWHERE: tuple[Place, ...] = ("summary", "comparison", "runs", "export", "ranking")

WHOLE_SEARCH = Metric(
    "evasion", "evasion_recall", "recall under evasion",
    f"The share of attacks that still raise an alarm when an attacker has a budget of {USUAL_BUDGET:g}, and searches "
    "with random tries and the network's gradient.",
    lambda test: None if test.is_random_only else test.recall(), shown_in=("runs", "ranking"),
    other_keys=("recall_under_evasion",), read_with="false_alarms", trivially_best="Always raising an alarm",
    needs_normal_class=True,
)  # fmt: skip
RANDOM_TRIES_ALONE = Metric(
    "evasion", "random_tries_recall", "recall under random tries",
    "As recall under evasion, but without the gradient. This attack is weaker, and any model can be given it.",
    lambda test: test.recall(at_random=True), shown_in=("runs", "ranking"),
    other_keys=("recall_under_random_tries",), read_with="false_alarms", trivially_best="Always raising an alarm",
    needs_normal_class=True,
)  # fmt: skip

METRICS = [
    Metric(
        "score", "accuracy", "accuracy", "The share of records given their right class.",
        lambda score: score.rates["accuracy"], shown_in=_EVERYWHERE,
    ),
    Metric(
        "score", "macro_f1", "macro-F1", "The mean F1 of the classes that have records. A rare class counts in full.",
        lambda score: score.macro_f1, shown_in=("summary", "runs", "export", "ranking"),
    ),
    Metric(
        "score", "largest_class_accuracy", "majority baseline",
        "The accuracy of always answering the largest class of these records. A model must beat this to be of use.",
        lambda score: score.rates["largest_class_accuracy"], shown_in=("export",),
    ),
    Metric(
        "score", "alarm_accuracy", "alarm accuracy", "The share of records rightly called an attack or normal.",
        _of_alarm(lambda alarm: alarm.rates["accuracy"]), shown_in=("summary", "runs", "ranking"),
        needs_normal_class=True,
    ),
    Metric(
        "score", "attacks_caught", "attacks caught", "Alarm recall: the share of attacks that raised any alarm.",
        _of_alarm(lambda alarm: alarm.rates["recall"]), shown_in=("summary", "runs", "ranking"),
        other_keys=("recall",), read_with="false_alarms", trivially_best="Always raising an alarm",
        needs_normal_class=True,
    ),
    Metric(
        "score", "alarm_f1", "alarm F1", "The harmonic mean of alarm precision and recall.",
        _of_alarm(lambda alarm: alarm.f1), shown_in=("runs", "ranking"), needs_normal_class=True,
    ),
    Metric(
        "score", "false_alarms", "false alarms", "Of the normal records, the share that raised an alarm.",
        _of_alarm(lambda alarm: alarm.rates["false_alarm_rate"]),
        shown_in=("summary", "comparison", "runs", "ranking"), higher_is_better=False, without_records=None,
        other_keys=("false_alarm_rate",), read_with="attacks_caught", trivially_best="Never raising an alarm",
        needs_normal_class=True,
    ),

    Metric(
        "class", "precision", "precision", "Of the records given this class, the share that have it.",
        lambda one: one.rates["precision"],
    ),
    Metric(
        "class", "recall", "recall", "Of this class's records, the share that were given it.",
        lambda one: one.rates["recall"],
    ),
    Metric("class", "f1", "F1", "The harmonic mean of precision and recall.", lambda one: one.f1),
    Metric("class", "support", "records", "How many records have this class.", lambda one: one.support, places=0),
    Metric(
        "class", "accuracy", "accuracy against the rest", "The share of records rightly put in or out of this class.",
        lambda one: one.rates["accuracy"], short_title="accuracy",
    ),
    Metric(
        "class", "false_alarm_rate", "false-positive rate", "Of the other records, the share given this class.",
        lambda one: one.rates["false_alarm_rate"], higher_is_better=False, without_records=None,
    ),
    Metric(
        "class", "true_positives", "right", "This class's records that were given it.",
        lambda one: one.matrix[0][0], shown_in=(), places=0,
    ),
    Metric(
        "class", "false_positives", "false", "Other records that were given this class.",
        lambda one: one.matrix[1][0], shown_in=(), higher_is_better=False, places=0,
    ),
    Metric(
        "class", "false_negatives", "missed", "This class's records that were given another.",
        lambda one: one.matrix[0][1], shown_in=(), higher_is_better=False, places=0,
    ),

    WHOLE_SEARCH,
    RANDOM_TRIES_ALONE,

    Metric(
        "hosts", "mean_return", "return", "The sum of a host's rewards, as a mean over the hosts.",
        lambda hosts: hosts.mean_return, shown_in=_EVERYWHERE, short_title="mean return", highest=math.inf,
    ),
    Metric(
        "hosts", "innocent_blocked", "innocent blocked", "Of the innocent hosts, the share that were blocked.",
        lambda hosts: hosts.rates["innocent_blocked"], shown_in=_EVERYWHERE, higher_is_better=False,
        read_with="stopped_in_time", trivially_best="Never blocking",
    ),
    Metric(
        "hosts", "stopped_in_time", "attackers stopped in time",
        "Of the attackers, the share that were blocked before any damage.",
        lambda hosts: hosts.rates["stopped_in_time"], shown_in=_EVERYWHERE, short_title="stopped in time",
        read_with="innocent_blocked", trivially_best="Blocking every host",
    ),

    Metric(
        "training", "seconds", "training time in seconds", "How long the training took.",
        lambda training: training.train_seconds or None,  # a model that the user trained was not timed
        shown_in=("ranking",), higher_is_better=False, places=0, short_title="seconds", highest=math.inf,
        other_keys=("train_seconds",),
    ),
    Metric(
        "training", "scoring_microseconds", "scoring time in µs per record",
        "The time from a record's columns to its verdict, in microseconds, with encoding and any guard.",
        lambda training: training.scoring_microseconds,
        shown_in=("ranking",), higher_is_better=False, places=1, short_title="µs per record", highest=math.inf,
        other_keys=("scoring_time",),
    ),
    Metric(
        "curves", "last_reward", "last reward", "The reward for each record in the last episode, with exploration.",
        lambda curves: curves["reward"][-1], shown_in=(),
    ),
    Metric(
        "curves", "last_loss", "last loss", "The training loss of the last episode.",
        lambda curves: curves["loss"][-1], shown_in=(), higher_is_better=False,
    ),
    Metric(
        "curves", "worst_loss", "worst loss", "The highest training loss of any episode.",
        lambda curves: max(curves["loss"]), shown_in=(), higher_is_better=False,
    ),
]  # fmt: skip


def metrics_of(subject: Subject, place: Place) -> list[Metric]:
    return [found for found in METRICS if found.subject == subject and place in found.shown_in]


def metric(key: str) -> Metric:
    """One that describes a whole run."""
    return {found.key: found for found in METRICS if found.subject != "class"}[key]


def class_metric(key: str) -> Metric:
    return {found.key: found for found in METRICS if found.subject == "class"}[key]
