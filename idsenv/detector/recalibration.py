"""Fitting a finished model's guard again: to another network's normal traffic, or to its own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from idsenv.data.frames import in_memory, stacked, view
from idsenv.data.identity import record_keys
from idsenv.data.reading.sources import File
from idsenv.data.split import Split
from idsenv.detector.any_tool import lacks_ports
from idsenv.detector.blocks import frames_for
from idsenv.detector.bundle import Model
from idsenv.detector.evaluation import assemble, evaluate
from idsenv.detector.guard import MAX_INPUTS, calibrating_count, fit_guard, guard_rows, records_needed
from idsenv.detector.model import Detector
from idsenv.detector.typical import typical_of_rows
from idsenv.detector.usefulness import MOST_FALSE_ALARMS
from idsenv.errors import UserError
from idsenv.rates import Rate

_DEFAULT_BUDGET = 0.05
_MOST_ALARMS = 0.5
_MOST_RECORDS = 100_000
FEWEST_DISTINCT = 50  # the guard is fitted on a part of them, and needs ten
_NEARLY_ALL_COPIES = "The file's normal records are nearly all copies of each other, so no guard can be fitted."
REFITTED = (
    "The guard that this model was trained with can hold single training records, so the download has a new one. "
    "Its README has the scores with that guard."
)


def with_refitted_guard(model: Model, split: Split) -> Model:
    """The same agent with a guard as it would be fitted today, and scored again."""
    old = model.detector
    detector, scores = evaluate(assemble(old.layers, old.encoder, split, model.report.config), split)
    scores["notes"].append("Its guard was fitted again for this download, and these scores are with the new guard.")
    return Model(detector, model.report.model_copy(update=scores), model.dqn_zip)


def usual_budget(detector: Detector) -> float:
    return detector.novelty_budget or _DEFAULT_BUDGET


def taken_as_normal(detector: Detector, frame: pd.DataFrame) -> np.ndarray:
    """For each record of a block, whether recalibration would use it. Without labels, it uses them all."""
    if detector.labels.column in frame and (classes := detector.labels.classes(frame)).notna().any():
        return np.asarray(classes == detector.labels.normal)
    return np.ones(len(frame), dtype=bool)


class NormalTraffic:
    """What decides whether a file's normal records can recalibrate a guard. It is counted a block at a time."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._distinct: set[int] = set()
        self.alarms = Rate(0, 0)  # the agent's own

    def add(self, frame: pd.DataFrame, rows: np.ndarray, verdicts: np.ndarray) -> None:
        """`verdicts` are the agent's own, for these rows."""
        flagged = int((verdicts != self._detector.normal).sum())
        self.alarms = Rate(self.alarms.hits + flagged, self.alarms.total + len(rows))
        if not self.is_varied and len(rows):
            keys = record_keys(frame, self._detector.encoder.features, rows)
            self._distinct.update(pd.unique(keys)[:FEWEST_DISTINCT].tolist())

    @property
    def is_varied(self) -> bool:
        return len(self._distinct) >= FEWEST_DISTINCT


def why_refused(detector: Detector, normal: NormalTraffic, budget: float) -> str | None:
    """The one check behind both the advice and the refusal."""
    alarms = normal.alarms
    if detector.normal is None:
        return "This model has no normal class, so it can have no guard."
    if detector.encoder.plain_width > MAX_INPUTS:
        return f"This model can have no guard, because a guard takes at most {MAX_INPUTS:,} inputs."
    if not alarms.total:
        return "The file has no normal records: its labels call them all attacks."
    if alarms.value > _MOST_ALARMS:
        return (
            f"The agent itself raises an alarm on {alarms} of these records, and a guard can only add alarms. "
            "Either they are not normal traffic, or the agent must learn this network from labels."
        )
    if calibrating_count(alarms.total) < records_needed(budget):
        return (
            f"The file has too few normal records. A budget of {100 * budget:g}% needs {records_needed(budget):,} of "
            f"them to calibrate on, and {calibrating_count(alarms.total):,} of its {alarms.total:,} could be spared."
        )
    if not normal.is_varied:
        return _NEARLY_ALL_COPIES
    return None


def why_not_advised(detector: Detector, normal: NormalTraffic, are_labelled: bool) -> str | None:
    """Recalibration is advised only where it would be accepted, and could make the model of use."""
    if refusal := why_refused(detector, normal, usual_budget(detector)):
        return refusal
    alarms = normal.alarms
    if are_labelled and alarms.value + usual_budget(detector) > MOST_FALSE_ALARMS:
        return f"The agent itself raises an alarm on {alarms} of the normal records, and a guard can only add alarms."
    return None


def recalibrate(model: Model, file: File, budget: float | None = None) -> Model:
    """Fit a model's novelty guard to another network's normal traffic.

    Args:
        model: from `train` or `load_model`.
        file: the path of a file of normal traffic. If it has labels, attacks are set aside.
        budget: the share of that traffic that the guard may flag. The default is the model's own, or 0.05.

    Returns:
        The same agent with the new guard. Its verdicts are explained against that traffic's typical record.
    """
    detector = model.detector
    if budget == 0:
        raise UserError("A budget of 0 switches the guard off, so there would be nothing to recalibrate.")
    config = model.report.config.changed({"novelty_budget": budget or usual_budget(detector)})
    traffic, rng = NormalTraffic(detector), np.random.default_rng(0)
    pieces, draws = [], np.empty(0)
    for block, _, _ in frames_for(detector, file, []):
        if lacks_ports(detector, block):
            raise UserError("The file has no destination ports, so it cannot show the guard which of them are normal.")
        frame = block[taken_as_normal(detector, block)]
        if len(frame):
            traffic.add(frame, np.arange(len(frame)), detector.agent_alone().verdicts(frame))
        pieces.append(frame[list(detector.encoder.features)])
        draws = np.append(draws, rng.random(len(frame)))
        if len(draws) > 2 * _MOST_RECORDS:  # the rows with the lowest draws are a fair sample of a large file
            kept = np.argsort(draws)[:_MOST_RECORDS]
            pieces, draws = [in_memory(view(stacked(pieces), kept))], draws[kept]
    if refusal := why_refused(detector, traffic, config.novelty_budget):
        raise UserError(refusal)
    normal = in_memory(stacked(pieces))
    rows = np.arange(len(normal))
    guard = fit_guard(
        detector.guard.encoder if detector.guard else detector.encoder.without_bins(), normal, rows, config.guard
    )
    detector = replace(detector, guard=guard, is_recalibrated=True, novelty_budget=config.novelty_budget)
    if guard is None:
        raise UserError(_NEARLY_ALL_COPIES)
    detector = replace(detector, typical=typical_of_rows(detector.encoder, normal, rows, "normal"))
    detector = detector.matched_on(detector.measure(normal, guard_rows(rows)[1]))
    seen = traffic.alarms.total
    note = (
        f"The guard was refitted on {seen:,} normal records of other traffic. The stored scores are from before that."
    )
    return Model(detector, model.report.model_copy(update={"config": config, "notes": [note]}), model.dqn_zip)
