"""Figures of a run by name, as the papers' tables and the lessons refer to them."""

from idsenv.detector import Score
from idsenv.store import Run, Workspace


def figure_of(workspace: Workspace, run: Run, name: str, part: str = "test") -> float | None:
    """Such as `accuracy`, `last loss`, `alarm recall` or `DoS missed`. None where the run has no such figure."""
    if run.kind == "defend":
        hosts = run.host_scores(part)["agent"]
        return {"return": hosts.mean_return, "attackers stopped in time": hosts.stopped_in_time}.get(name)
    score: Score = getattr(run, part)
    if name in ("worst loss", "last loss", "last reward"):
        which, curve = name.split()
        return max(workspace.runs.curves(run)[curve]) if which == "worst" else workspace.runs.curves(run, 1)[curve][-1]
    overall = {
        "seconds": run.train_seconds,
        "training time": run.train_seconds,
        "accuracy": score.accuracy,
        "macro-F1": score.macro_f1,
        "rarest recall": score.per_class[rarest_class(run, part)].recall,
        "attacks caught": score.alarm.recall if score.alarm else None,
        "false-alarm rate": score.alarm.false_alarm_rate if score.alarm else None,
    }
    if name in overall:
        return overall[name]
    scope, measure = name.split()
    if (class_score := score.alarm if scope == "alarm" else score.per_class.get(scope)) is None:
        return None
    (right, missed), (false, _) = class_score.matrix
    return float((dict(class_score) | {"right": right, "false": false, "missed": missed})[measure.lower()])


def rarest_class(run: Run, part: str) -> str:
    """The smallest training class that those records have."""
    score: Score = getattr(run, part)
    scored = [name for name in run.classes if name in score.per_class and score.per_class[name].support]
    return (scored or score.classes)[-1]


def figures_of(workspace: Workspace, runs: list[Run], name: str, part: str = "test") -> list[float]:
    return [value for run in runs if (value := figure_of(workspace, run, name, part)) is not None]
