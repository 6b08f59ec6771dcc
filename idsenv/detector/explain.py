"""What a detector would do at every alarm threshold."""

from typing import NamedTuple

import numpy as np

from idsenv.data.records import Records
from idsenv.detector.network import alarm_margins
from idsenv.detector.report import FALSE_ALARM_STEPS, RECALL_STEPS, Roc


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
