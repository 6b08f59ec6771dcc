"""Looking inside a detector, on validation records."""

from typing import NamedTuple

import numpy as np

from idsenv.data.inputs import Inputs
from idsenv.data.records import Records
from idsenv.detector.metrics import Score
from idsenv.detector.model import Detector, Measures
from idsenv.detector.network import alarm_margins
from idsenv.detector.report import FALSE_ALARM_STEPS, RECALL_STEPS, Roc

_SHUFFLES = 3
_MOST_WORK = 4e10  # records x parameters x passes: a second or two


class AlarmCurve(NamedTuple):
    """What the agent alone would do at every alarm threshold, from the strictest down."""

    thresholds: np.ndarray
    false_alarm_rate: np.ndarray
    recall: np.ndarray
    precision: np.ndarray

    @property
    def auc(self) -> float:
        return float(np.trapezoid([0, *self.recall], [0, *self.false_alarm_rate]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)


def alarm_curve(margins: np.ndarray, is_attack: np.ndarray) -> AlarmCurve:
    lowered, place = np.unique(-margins, return_inverse=True)
    caught = np.bincount(place, is_attack).cumsum()
    alarms = np.bincount(place).cumsum()
    false_alarms = alarms - caught
    return AlarmCurve(
        thresholds=-lowered,
        false_alarm_rate=false_alarms / max(false_alarms[-1], 1),
        recall=caught / max(caught[-1], 1),
        precision=caught / alarms,
    )


def roc_of(scores: np.ndarray, classes: list[str], normal: str | None, records: Records) -> Roc | None:
    """From a score for each class. None unless the records are partly normal and partly attacks."""
    is_attack = np.asarray(records.classes != normal)
    if normal not in classes or is_attack.all() or not is_attack.any():
        return None
    _, margins = alarm_margins(scores, classes.index(normal))
    curve = alarm_curve(margins, is_attack)
    reached = np.searchsorted(curve.recall, RECALL_STEPS).clip(max=len(curve.recall) - 1)
    return Roc(
        auc=curve.auc,
        average_precision=curve.average_precision,
        recall=np.interp(FALSE_ALARM_STEPS, [0, *curve.false_alarm_rate], [0, *curve.recall]).round(4).tolist(),
        precision=curve.precision[reached].round(4).tolist(),
    )


class Importance(NamedTuple):
    """For each feature, the macro-F1 that the agent alone loses when it is shuffled.

    One record of a rare class can move macro-F1 as much as thousands of a large one. So that part of the loss is kept
    apart, and the features are in the order of the rest.
    """

    losses: dict[str, float]  # in the classes that have enough records, largest first
    rare_losses: dict[str, float]  # in the rare classes. The two add up to the whole loss
    rare_classes: dict[str, int]  # with their records


def permutation_importance(detector: Detector, records: Records) -> Importance:
    agent, spans, rng = detector.agent_alone(), detector.encoder.spans, np.random.default_rng(0)
    work_per_record = sum(weights.size for weights, _ in agent.layers) * len(spans) * _SHUFFLES
    most = int(_MOST_WORK / work_per_record) + 100
    records = records.where(rng.permutation(len(records)) < most)
    inputs, hats = agent.encoder.plain(records.frame, records.rows), agent.encoder.hats()

    def score() -> Score:
        return agent.score(records, Measures(agent.q_values(Inputs(inputs, hats)), None))

    whole = score()
    losses, rare_losses = dict.fromkeys(spans, 0.0), dict.fromkeys(spans, 0.0)
    for name, span in spans.items():
        original = inputs[:, span].copy()
        for _ in range(_SHUFFLES):
            inputs[:, span] = rng.permutation(original)
            shuffled = score()
            rare_loss = _rare_part(whole) - _rare_part(shuffled)
            rare_losses[name] += rare_loss / _SHUFFLES
            losses[name] += (whole.macro_f1 - shuffled.macro_f1 - rare_loss) / _SHUFFLES
        inputs[:, span] = original
    # Where every class is rare, only the error of floating point is left in `losses`.
    losses = {name: round(loss, 12) for name, loss in losses.items()}
    order = sorted(spans, key=lambda name: (losses[name], rare_losses[name]), reverse=True)
    rare_classes = {name: whole.per_class[name].support for name in whole.rare_classes}
    return Importance({name: losses[name] for name in order}, rare_losses, rare_classes)


def _rare_part(score: Score) -> float:
    """What the rare classes add to macro-F1."""
    classes = sum(1 for one in score.per_class.values() if one.support)
    return sum(score.per_class[name].f1 for name in score.rare_classes) / classes
