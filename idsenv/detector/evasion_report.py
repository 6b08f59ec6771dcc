"""What an evasion test found: how many attacks still raise an alarm as the attacker's budget grows."""

from typing import Literal

from pydantic import BaseModel

from idsenv.rates import Rate

BUDGETS = (0.0, 0.1, 1.0, 10.0, 100.0)
USUAL_BUDGET = 10.0  # the one that is quoted where there is room for one figure
RANDOM_TRIES = 200  # for each record and budget
MOST_ATTACKS = 500  # of more, about this many are sampled. A rare class keeps up to 20 besides

type HeldOut = Literal["validation", "test"]


class ClassEvasion(BaseModel):
    """One attack class. Each list has a count of its sampled records for each budget, and never rises."""

    attacks: int  # among the held-out records
    sampled: int
    caught: list[int]  # under the whole search
    caught_at_random: list[int]  # under the random tries alone


class EvasionExample(BaseModel):
    """One attack that raised an alarm, and the same record after a change that hid it."""

    row: int  # in the table of its part of the split, as in `Records.rows`
    true_class: str
    budget: float  # the smallest at which it got through
    before: dict[str, float | str | None]  # every feature. None is a gap
    after: dict[str, float | str | None]
    verdict_before: str
    verdict_after: str

    @property
    def changed(self) -> list[str]:
        """The columns that were raised, and those that were derived from them."""
        return [name for name, value in self.before.items() if value != self.after[name]]


class Evasion(BaseModel):
    """An attack counts as caught if it raises an alarm of any class, whatever the search adds to it."""

    part: HeldOut
    units: dict[str, float]  # for each column that the attacker controls, the most that a budget of 1 adds
    derived: list[str]  # columns that were kept consistent with those
    budgets: list[float]
    random_tries: int
    is_random_only: bool  # nothing but random tries was used, so `caught` is `caught_at_random`
    classes: dict[str, ClassEvasion]
    needed: dict[str, int]  # for each controlled column, how many of the `evaded` records could not do without it
    example: EvasionExample | None  # None if no record that was caught got through

    @property
    def columns(self) -> list[str]:
        return list(self.units)

    @property
    def attacks(self) -> int:
        return sum(own.attacks for own in self.classes.values())

    @property
    def sampled(self) -> int:
        return sum(own.sampled for own in self.classes.values())

    @property
    def evaded(self) -> int:
        """The sampled records that were caught as they were, and got through at some budget."""
        return sum(own.caught[0] - own.caught[-1] for own in self.classes.values())

    def recall(self, budget: float = USUAL_BUDGET, of_class: str | None = None, at_random: bool = False) -> Rate:
        """The share of attacks that are caught, with the number of sampled records that it rests on.

        A sample holds more than its share of each rare class. So each class counts by its size before sampling.
        """
        classes = list(self.classes.values()) if of_class is None else [self.classes[of_class]]
        step = self.budgets.index(budget)
        caught = sum(
            (own.caught_at_random if at_random else own.caught)[step] * own.attacks / own.sampled for own in classes
        )
        share, sampled = caught / sum(own.attacks for own in classes), sum(own.sampled for own in classes)
        if 0 < share < 1:  # so that a miss in a rare class is not rounded away, to a perfect score
            share = min(max(share, 1 / sampled), 1 - 1 / sampled)
        return Rate.of_share(share, sampled)

    def curve(self, of_class: str | None = None, at_random: bool = False) -> list[Rate]:
        """The recall at each budget."""
        return [self.recall(budget, of_class, at_random) for budget in self.budgets]
