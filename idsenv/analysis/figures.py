"""Figures of a run by key, as the papers' tables and the lessons refer to them."""

from typing import Any, NamedTuple, Self

from idsenv.results import DetectionResult, ResponseResult
from idsenv.results.metrics import Metric, class_metric, metric
from idsenv.store import Run, Workspace

_ALARM, _RAREST = "alarm", "rarest"


class Figure(NamedTuple):
    metric: Metric
    scope: str  # for a metric of one class: its name, "alarm" for any attack, or "rarest"

    @classmethod
    def of(cls, key: str) -> Self:
        """A metric's key, such as `macro_f1`. That of one class has the class before it, as in `DoS:recall`."""
        scope, _, name = key.rpartition(":")
        return cls(class_metric(name) if scope else metric(name), scope)

    @property
    def short_title(self) -> str:
        return f"{self.scope} {self.metric.short_title or self.metric.title}".strip()

    def title(self, run: Run, part: str) -> str:
        return f"{self._class_name(run, part)} {self.metric.title}".strip()

    def values(self, workspace: Workspace, runs: list[Run], part: str = "test") -> list[float]:
        """Of the runs that have this figure."""
        subjects = [self._subject(workspace, run, part) for run in runs]
        numbers = [self.metric.number(subject) for subject in subjects if subject is not None]
        return [float(number) for number in numbers if number is not None]

    def _subject(self, workspace: Workspace, run: Run, part: str) -> Any:
        match self.metric.subject:
            case "training":
                return run.training
            case "curves":
                return workspace.runs.curves(run)
            case "evasion":
                return DetectionResult.of(run).evasion_on(part)
            case "hosts":
                return ResponseResult.of(run).scores[part]["agent"]
        score = DetectionResult.of(run).scores["model"][part]
        if not self.scope:
            return score
        return score.alarm if self.scope == _ALARM else score.per_class.get(self._class_name(run, part))

    def _class_name(self, run: Run, part: str) -> str:
        return rarest_class(run, part) if self.scope == _RAREST else self.scope


def rarest_class(run: Run, part: str) -> str:
    """The smallest training class that those records have."""
    score = DetectionResult.of(run).scores["model"][part]
    scored = [name for name in run.data.classes if name in score.per_class and score.per_class[name].support]
    return (scored or score.classes)[-1]
