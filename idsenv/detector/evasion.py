"""The evasion test: can additions to a few columns hide held-out attacks from a model?

It changes numbers in copies of records. A search can only find ways through, so the true recall may be lower still.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from idsenv.data.attacker import Attacker
from idsenv.data.frames import in_memory, view
from idsenv.data.records import Records
from idsenv.data.sampling import subsample
from idsenv.detector.alarm_strength import AlarmStrength, tried
from idsenv.detector.evasion_moves import BestTries, Descent, StrengthOf, random_tries
from idsenv.detector.evasion_report import (
    BUDGETS,
    MOST_ATTACKS,
    RANDOM_TRIES,
    ClassEvasion,
    Evasion,
    EvasionExample,
    HeldOut,
)
from idsenv.detector.model import Detector
from idsenv.errors import UserError

_COLUMN_VISITS, _MOST_ROUNDS = 12, 4  # from each start. With few columns there is time for more rounds


@dataclass(frozen=True)
class Judge:
    """Anything that gives verdicts, such as a baseline."""

    verdicts: Callable[[pd.DataFrame], np.ndarray]  # for each record, an index into `classes`
    classes: Sequence[str]
    normal: str | None
    features: Sequence[str]

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(detector.verdicts, detector.classes, detector.labels.normal, list(detector.encoder.features))

    def alarms(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.verdicts(frame) != self.classes.index(self.normal))


def search(
    detector: Detector,
    attacker: Attacker,
    records: Records,
    seed: int = 0,
    should_stop: Callable[[], bool] = lambda: False,
    on_progress: Callable[[float], None] = lambda _: None,
    part: HeldOut = "test",
) -> Evasion | None:
    """Attack a detector's whole rule with random tries and its gradient. None if it was stopped.

    A network that is not dense has no gradient here, and gets the random tries alone.

    Args:
        records: held-out records, of which only the attacks are used.
        on_progress: gets the share that is done.
        part: which part of the split the records are.
    """
    judge = Judge.of(detector)
    if detector.own_network:
        return search_at_random(judge, attacker, records, seed, should_stop, on_progress, part)
    attacks = SampledAttacks(judge, attacker, records)
    strength = AlarmStrength(detector, attacker, attacks.frame)
    descent = Descent(strength, detector.encoder, attacker, attacks.frame, seed)
    at_random, found = Successes(attacks), Successes(attacks)
    columns = len(attacker.columns)
    carried = np.zeros_like(found.additions)
    for done, budget in enumerate(BUDGETS[1:], start=1):
        luckiest = _try_at_random(strength, at_random, budget, seed, should_stop)
        at_random.confirm(luckiest, budget)
        found.confirm(luckiest, budget)
        limits = budget * attacker.units
        # Two starts, since a descent often ends in a dip that is not the deepest.
        for start in (luckiest.additions, carried):
            best = BestTries(strength, found.is_caught, columns)
            best.offer(start[best.open_rows, None])
            for _ in range(min(-(-_COLUMN_VISITS // columns), _MOST_ROUNDS)):
                if should_stop():
                    return None
                descent.column_by_column(best, limits)
                descent.down_the_gradient(best, limits)
            found.confirm(best, budget)
        carried = best.additions
        on_progress(done / len(BUDGETS[1:]))
    return _report(part, found, at_random)


def search_at_random(
    judge: Judge,
    attacker: Attacker,
    records: Records,
    seed: int = 0,
    should_stop: Callable[[], bool] = lambda: False,
    on_progress: Callable[[float], None] = lambda _: None,
    part: HeldOut = "test",
) -> Evasion | None:
    """As `search`, with its random tries alone. With one seed, every model gets the same records and tries."""
    attacks = SampledAttacks(judge, attacker, records)
    found = Successes(attacks)
    for done, budget in enumerate(BUDGETS[1:], start=1):
        found.confirm(_try_at_random(attacks.alarms, found, budget, seed, should_stop), budget)
        if should_stop():
            return None
        on_progress(done / len(BUDGETS[1:]))
    return _report(part, found, found)


class SampledAttacks:
    """The attacks that are tested, in a table of their own. They do not depend on the model or the seed."""

    def __init__(self, judge: Judge, attacker: Attacker, records: Records) -> None:
        if judge.normal not in judge.classes:
            raise UserError("An attack cannot pass as normal here, because the model has no normal class.")
        attacks = records.where(np.asarray(records.classes != judge.normal))
        if not len(attacks):
            raise UserError("There are no attacks among the held-out records, so there is nothing to hide.")
        kept = subsample(np.arange(len(attacks)), attacks.classes.codes, MOST_ATTACKS)
        self.judge, self.attacker = judge, attacker
        self.class_sizes = attacks.classes.remove_unused_categories().value_counts()
        self.rows, self.classes = attacks.rows[kept], np.asarray(attacks.classes[kept])
        self.frame = in_memory(view(attacks.frame, self.rows))

    def alarms(self, rows: np.ndarray, tries: np.ndarray) -> np.ndarray:
        """The model's own answer to each really raised record, as (rows, tries for each row)."""
        if not len(rows):
            return np.zeros(tries.shape[:2], dtype=bool)
        return self.judge.alarms(tried(self.attacker, self.frame, rows, tries)).reshape(tries.shape[:2])


class Successes:
    """For each attack, the smallest budget at which it got through, and how. So it gets through at all larger ones."""

    def __init__(self, attacks: SampledAttacks) -> None:
        self.attacks = attacks
        self.budgets = np.where(attacks.judge.alarms(attacks.frame), np.inf, 0)
        self.additions = np.zeros((len(self.budgets), len(attacks.attacker.columns)))

    @property
    def is_caught(self) -> np.ndarray:
        return np.asarray(np.isinf(self.budgets))

    @property
    def evaded_rows(self) -> np.ndarray:
        return np.flatnonzero(~self.is_caught & (self.budgets > 0))

    def confirm(self, best: BestTries, budget: float) -> None:
        """Only the model's own verdict makes a success."""
        rows = np.flatnonzero(self.is_caught & (best.strength == 0))
        rows = rows[~self.attacks.alarms(rows, best.additions[rows, None])[:, 0]]
        self.budgets[rows], self.additions[rows] = budget, best.additions[rows]

    def drop_needless_additions(self) -> None:
        """Until no success can spare any one of its columns."""
        unsettled = self.evaded_rows
        while len(unsettled):
            before = self.additions[unsettled]
            for column in range(self.additions.shape[1]):
                rows = unsettled[self.additions[unsettled, column] > 0]
                without = self.additions[rows]
                without[:, column] = 0
                self.additions[rows[~self.attacks.alarms(rows, without[:, None])[:, 0]], column] = 0
            unsettled = unsettled[(self.additions[unsettled] != before).any(axis=1)]

    def caught(self, of_class: str) -> list[int]:
        budgets = self.budgets[self.attacks.classes == of_class]
        return [int((budgets > budget).sum()) for budget in BUDGETS]


def _try_at_random(
    strength_of: StrengthOf, found: Successes, budget: float, seed: int, should_stop: Callable[[], bool]
) -> BestTries:
    limits = budget * found.attacks.attacker.units
    best = BestTries(strength_of, found.is_caught, len(limits))
    for tries in random_tries(len(found.budgets), limits, np.random.default_rng([seed, BUDGETS.index(budget)])):
        if should_stop():
            break
        best.offer(tries[best.open_rows])
    return best


def _report(part: HeldOut, found: Successes, at_random: Successes) -> Evasion:
    found.drop_needless_additions()
    attacks, attacker = found.attacks, found.attacks.attacker
    classes = {
        str(name): ClassEvasion(
            attacks=size,
            sampled=int((attacks.classes == name).sum()),
            caught=found.caught(str(name)),
            caught_at_random=at_random.caught(str(name)),
        )
        for name, size in attacks.class_sizes.items()
    }
    return Evasion(
        part=part,
        units=dict(zip(attacker.columns, attacker.units.tolist(), strict=True)),
        derived=list(attacker.derived),
        budgets=list(BUDGETS),
        random_tries=RANDOM_TRIES,
        is_random_only=found is at_random,
        classes=classes,
        needed=dict(zip(attacker.columns, (found.additions > 0).sum(axis=0).tolist(), strict=True)),
        example=_example(found),
    )


def _example(found: Successes) -> EvasionExample | None:
    """A typical success, and not the easiest: the middle one by budget, and then by its number of columns."""
    if not len(rows := found.evaded_rows):
        return None
    attacks, judge = found.attacks, found.attacks.judge
    row = rows[np.lexsort([(found.additions[rows] > 0).sum(axis=1), found.budgets[rows]])[len(rows) // 2]]
    before = attacks.frame.take([row]).reset_index(drop=True)
    after = attacks.attacker.raised(before, found.additions[[row]])
    shown = list(dict.fromkeys([*judge.features, *attacks.attacker.columns]))
    return EvasionExample(
        row=int(attacks.rows[row]),
        true_class=attacks.classes[row],
        budget=found.budgets[row],
        before={name: _cell(before[name].iloc[0]) for name in shown},
        after={name: _cell(after[name].iloc[0]) for name in shown},
        verdict_before=judge.classes[judge.verdicts(before)[0]],
        verdict_after=judge.classes[judge.verdicts(after)[0]],
    )


def _cell(value: float | str) -> float | str | None:
    """As JSON can hold it, which has no infinite number."""
    if pd.isna(value):
        return None
    return str(value) if isinstance(value, str) or np.isinf(value) else float(value)
