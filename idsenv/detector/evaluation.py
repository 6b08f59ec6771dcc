"""Finishing a detector, and scoring it on a split."""

from typing import Any

import numpy as np
import pandas as pd

from idsenv.config import RunConfig
from idsenv.data import Encoder, Split
from idsenv.detector.guard import Guard, fit_guard
from idsenv.detector.model import Detector, Measures
from idsenv.detector.network import Layer
from idsenv.detector.report import AttackCount, Change


def assemble(layers: list[Layer], encoder: Encoder, split: Split, config: RunConfig) -> Detector:
    """Trained weights with their guard and rule. The guard is always fitted, so that it can be switched on later."""

    def guard() -> Guard | None:
        own = encoder if encoder.scaling == "log-standard" else split.encoder("log-standard")
        return fit_guard(own, split.train.frame, split.train.rows[split.train.classes == split.labels.normal])

    return Detector(
        encoder,
        layers,
        split.classes,
        split.labels,
        split.once("guard", encoder, guard),
        config.alarm_threshold,
        config.novelty_budget,
        float(encoder.outside(split.validation.frame, split.validation.rows).mean()),
    )


def evaluate(detector: Detector, split: Split) -> dict[str, Any]:
    """The scores of a `Report`. With the guard on, the agent alone is always scored beside it."""
    has_guard = detector.cutoff is not None
    scores: dict[str, Any] = {"notes": list(filter(None, [*split.notes, detector.why_guard_is_off()]))}
    for part, records in (("validation", split.validation), ("test", split.test)):
        measures = detector.measure(records.frame, records.rows, novelty=has_guard)
        scores[part] = detector.score(records, measures)
        scores[f"agent_{part}"] = detector.agent_alone().score(records, measures) if has_guard else None
    return scores | {"attacks": _attacks(detector, split, measures)}


def change_from(before: Detector, after: Detector, split: Split) -> Change:
    new = split.added_test
    return Change(
        old_before=before.score(split.test),
        new_before=before.score(new) if new else None,
        new_after=after.score(new) if new else None,
    )


def _attacks(detector: Detector, split: Split, measures: Measures) -> list[AttackCount]:
    if detector.normal is None:
        return []
    verdicts, unfamiliar = detector.decide(measures)
    caught = verdicts != detector.normal
    table = pd.DataFrame(
        {"name": split.test.names, "records": 1, "caught": caught, "caught_by_agent": caught & ~unfamiliar}
    )
    counts = table[np.asarray(split.test.classes != split.labels.normal)].groupby("name", observed=True).sum()
    seen = set(split.train.names.unique())
    return [
        AttackCount(name=name, seen=name in seen, hidden=name in split.hidden, **row)
        for name, row in counts.sort_values("records", ascending=False, kind="stable").to_dict("index").items()
    ]
