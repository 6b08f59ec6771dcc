"""Looking inside a detector, on validation records."""

from typing import NamedTuple

import numpy as np

from idsenv.data.encoder import Inputs
from idsenv.data.split import Records
from idsenv.detector.model import Detector, Measures
from idsenv.detector.network import alarm_margins, q_values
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
    caught, alarms = np.bincount(place, is_attack).cumsum(), np.bincount(place).cumsum()
    false_alarms = alarms - caught
    return AlarmCurve(-lowered, false_alarms / max(false_alarms[-1], 1), caught / max(caught[-1], 1), caught / alarms)


def roc_of(scores: np.ndarray, classes: list[str], normal: str | None, records: Records) -> Roc | None:
    """From a score for each class. None unless the records are partly normal and partly attacks."""
    is_attack = np.asarray(records.classes != normal)
    if normal not in classes or is_attack.all() or not is_attack.any():
        return None
    curve = alarm_curve(alarm_margins(scores, classes.index(normal))[1], is_attack)
    reached = np.searchsorted(curve.recall, RECALL_STEPS).clip(max=len(curve.recall) - 1)
    return Roc(
        auc=curve.auc,
        average_precision=curve.average_precision,
        recall=np.interp(FALSE_ALARM_STEPS, [0, *curve.false_alarm_rate], [0, *curve.recall]).round(4).tolist(),
        precision=curve.precision[reached].round(4).tolist(),
    )


def permutation_importance(detector: Detector, records: Records) -> dict[str, float]:
    """For each feature, the macro-F1 that the agent alone loses when it is shuffled. Largest first."""
    agent, spans, rng = detector.agent_alone(), detector.encoder.spans, np.random.default_rng(0)
    most = int(_MOST_WORK / (sum(weights.size for weights, _ in agent.layers) * len(spans) * _SHUFFLES)) + 100
    records = records.where(rng.permutation(len(records)) < most)
    inputs, ramps = agent.encoder.plain(records.frame, records.rows), agent.encoder.ramps()

    def macro_f1() -> float:
        return agent.score(records, Measures(q_values(agent.layers, Inputs(inputs, ramps)), None)).macro_f1

    whole, losses = macro_f1(), dict.fromkeys(spans, 0.0)
    for name, span in spans.items():
        original = inputs[:, span].copy()
        for _ in range(_SHUFFLES):
            inputs[:, span] = rng.permutation(original)
            losses[name] += (whole - macro_f1()) / _SHUFFLES
        inputs[:, span] = original
    return dict(sorted(losses.items(), key=lambda item: -item[1]))
