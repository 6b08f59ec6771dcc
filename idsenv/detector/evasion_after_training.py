"""The setting `evasion_test`: a job attacks its own model, on validation and on test records, before it ends."""

from collections.abc import Callable
from functools import partial

from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.data.attacker import Attacker
from idsenv.detector.evasion import Judge, search, search_at_random
from idsenv.detector.evasion_report import Evasion, HeldOut
from idsenv.detector.model import Detector
from idsenv.detector.report import Report, ScoreVariant

_STOPPED = "The run was stopped before its evasion test had ended, so it has no figures for that."


def attacker_for(config: RunConfig, split: Split) -> Attacker | None:
    """None if no test is asked for. Call it before training, since it refuses wrong columns."""
    return Attacker.fit(split, config.attacker_controls) if config.evasion_test else None


def with_evasion_tests(
    report: Report,
    model: Detector | Judge,
    attacker: Attacker | None,
    split: Split,
    should_stop: Callable[[], bool] = lambda: False,
) -> Report:
    """The tries depend on the seed alone, so every model of one repeat meets the same ones."""
    if attacker is None:
        return report
    searches: dict[ScoreVariant, Callable[..., Evasion | None]] = {}
    if isinstance(model, Judge):
        searches["model"] = partial(search_at_random, model)
    else:
        searches["model"] = partial(search, model)
        if report.has_guard:  # for a comparison with baselines, which have none
            searches["agent"] = partial(search_at_random, Judge.of(model.agent_alone()))
    tests: dict[ScoreVariant, dict[str, Evasion]] = {variant: {} for variant in searches}
    notes = list(report.notes)
    parts: tuple[HeldOut, ...] = ("validation", "test")
    for part in parts:
        records = getattr(split, part)
        if (records.classes == split.labels.normal).all():
            notes.append(f"The {part} records have no attack, so they had no evasion test.")
            continue
        for variant, attack in searches.items():
            found = None if report.stopped else attack(attacker, records, report.config.seed, should_stop, part=part)
            if found is None:
                return report.model_copy(update={"stopped": True, "notes": [*report.notes, _STOPPED]})
            tests[variant][part] = found.model_copy(update={"example": None})
    return report.model_copy(update={"evasion_tests": tests, "notes": notes})
