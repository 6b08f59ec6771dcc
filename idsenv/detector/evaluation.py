"""Finishing a detector, and scoring it on a split."""

from typing import Any

import numpy as np
import pandas as pd

from idsenv.config import RunConfig
from idsenv.data import Encoder, Split
from idsenv.data.reading.layouts import KDD, layout_of
from idsenv.detector.explain import roc_of
from idsenv.detector.guard import FOUND_IN_VIEW, Guard, fit_guard
from idsenv.detector.metrics import Score
from idsenv.detector.model import Detector, Measures
from idsenv.detector.network import Layer
from idsenv.detector.report import AttackCount, Change
from idsenv.detector.timing import microseconds_per_record
from idsenv.detector.typical import typical_of

_FORGOTTEN_SHARE = 0.1


def assemble(layers: list[Layer], encoder: Encoder, split: Split, config: RunConfig) -> Detector:
    """Trained weights with their guard and rule. The guard is always fitted, so that it can be switched on later."""

    def guard() -> Guard | None:
        frame, guard_encoder = split.train.frame, encoder.without_bins()
        if encoder.scaling != "log-standard":
            guard_encoder = Encoder.fit(frame, split.train.rows, encoder.features, "log-standard")
        rows = np.unique(split.train.rows[split.train.classes == split.labels.normal])  # new rows are listed repeatedly
        return fit_guard(guard_encoder, frame, rows, config.guard)

    return Detector(
        encoder,
        layers,
        split.classes,
        split.labels,
        split.once("typical", encoder.features, lambda: typical_of(encoder, split.train, split.labels.normal)),
        split.once("guard", (encoder, config.guard), guard),
        config.alarm_threshold,
        config.novelty_budget,
        float(encoder.outside(split.validation.frame, split.validation.rows).mean()),
        meter=split.dataset.origin.meter,
        answered=split.answered,
        common_columns=split.dataset.origin.common_columns,
    )


def evaluate(detector: Detector, split: Split) -> tuple[Detector, dict[str, Any]]:
    """The finished detector and the scores of its `Report`.

    With the guard on, the agent alone is scored beside it: as it is, and lowered to the same false alarms.
    """
    has_guard = detector.cutoff is not None
    parts = {"validation": split.validation, "test": split.test}
    measures = {part: detector.measure(records.frame, records.rows, has_guard) for part, records in parts.items()}
    detector = detector.matched_on(measures["validation"].where(split.validation.classes == split.labels.normal))
    variants = {
        "model": detector,
        "agent": detector.agent_alone() if has_guard else None,
        "matched": detector.matched_agent(),
    }
    scores = {
        name: {part: variant.score(records, measures[part]) for part, records in parts.items()}
        for name, variant in variants.items()
        if variant
    }
    protocol, notes = split.described_for(detector.encoder)
    if has_guard and detector.guard and detector.guard.is_gaussian and layout_of(split.features) is KDD:
        protocol = protocol.model_copy(update={"text": f"{protocol.text}; {FOUND_IN_VIEW}"})
    return detector, {
        "scores": scores,
        "protocol": protocol,
        "test_roc": roc_of(measures["test"].q, detector.classes, split.labels.normal, split.test),
        "notes": list(filter(None, [*notes, detector.why_guard_is_off()])),
        "matched_threshold": detector.matched_threshold,
        "attacks": [] if scores["model"]["test"].is_alarm_only else _attacks(detector, split, measures["test"]),
        "scoring_microseconds": microseconds_per_record(detector.verdicts, detector.encoder, split),
    }


def change_from(before: Detector, after: Detector, split: Split) -> Change:
    new = split.added_test
    return Change(
        old_before=before.score(split.test),
        new_before=before.score(new) if new else None,
        new_after=after.score(new) if new else None,
    )


def forgetting(before: Score, after: Score) -> list[str]:
    """A note on the classes that further learning has harmed. Accuracy would not show the loss of a rare one."""
    drops = []
    for name, old in before.per_class.items():
        new = after.per_class.get(name, old)
        if old.recall - new.recall > _FORGOTTEN_SHARE and round((old.recall - new.recall) * old.support) > 1:
            drops.append(f"{name} from {old.rates['recall']} to {new.rates['recall']}")
    note = f"It has forgotten part of what it knew. Recall on validation records fell: {'; '.join(drops)}."
    return [note] if drops else []


def _attacks(detector: Detector, split: Split, measures: Measures) -> list[AttackCount]:
    if detector.normal is None:
        return []
    verdicts, unfamiliar = detector.decide(measures)
    caught = verdicts != detector.normal
    table = pd.DataFrame(
        {"name": split.test.names, "records": 1, "caught": caught, "caught_by_agent": caught & ~unfamiliar}
    )
    if matched := detector.matched_agent():
        table["caught_by_matched"] = matched.decide(measures).verdicts != detector.normal
    counts = table[np.asarray(split.test.classes != split.labels.normal)].groupby("name", observed=True).sum()
    seen = set(split.train.names.unique())
    return [
        AttackCount(name=name, seen=name in seen, hidden=name in split.hidden_attacks, **row)
        for name, row in counts.sort_values("records", ascending=False, kind="stable").to_dict("index").items()
    ]
