"""How one column of a flow follows from others, so that it can be kept consistent when those change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

type Numbers = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Formula:
    column: str
    sources: tuple[str, ...]
    compute: Callable[..., np.ndarray]  # from the values of the sources, in their order
    relation: Literal["equal", "in proportion", "at least", "at most"] = "equal"  # of the column to the result

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column, *self.sources)

    def renamed(self, names: Mapping[str, str]) -> Formula:
        return replace(self, column=names[self.column], sources=tuple(names[name] for name in self.sources))

    def followed(self, before: Numbers, after: Numbers, is_whole: bool) -> np.ndarray:
        """The column once its sources have changed. It stays exactly as it was where the formula's result does."""
        values = after[self.column]
        with np.errstate(all="ignore"):
            old, new = (self.compute(*(numbers[name] for name in self.sources)) for numbers in (before, after))
            if self.relation == "at least":
                moved = np.maximum(values, np.ceil(new) if is_whole else new)
            elif self.relation == "at most":
                moved = np.minimum(values, np.floor(new) if is_whole else new)
            else:
                # Files round, and versions of a tool differ a little. So the column moves as far as the result does.
                # One that falls is scaled, or it could end as nothing but that difference, or below 0.
                is_scaled = (old > 0) & ((new < old) | (self.relation == "in proportion"))
                moved = np.where(is_scaled, values * (new / old), values + (new - old))
                # A flow of no duration had no rate to start from.
                moved = np.where(np.isfinite(old) & np.isfinite(values), moved, new)
                moved = moved.round() if is_whole else moved
        return np.where(np.isfinite(new) & (new != old), moved, values)


def total(column: str, *parts: str) -> Formula:
    """With one part, the column rises by as much as that one."""
    return Formula(column, parts, lambda *values: sum(values))


def in_proportion(column: str, source: str) -> Formula:
    return Formula(column, (source,), lambda values: values, "in proportion")


def ratio(column: str, parts: list[str], per: list[str], times: float = 1, less: float = 0) -> Formula:
    """The sum of `parts`, divided by the sum of `per`. `less` is 1 for gaps, which are one fewer than the packets."""
    count = len(parts)
    return Formula(column, (*parts, *per), lambda *values: times * sum(values[:count]) / (sum(values[count:]) - less))


def at_least(column: str, source: str) -> Formula:
    return Formula(column, (source,), lambda values: values, "at least")


def at_most(column: str, source: str) -> Formula:
    return Formula(column, (source,), lambda values: values, "at most")


def between(mean: Formula, least: str, most: str) -> tuple[Formula, ...]:
    """A mean, with the minimum and the maximum that it must not pass."""
    return mean, at_most(least, mean.column), at_least(most, mean.column)
