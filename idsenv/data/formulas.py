"""How one column of a flow follows from others, so that it can be kept consistent when those change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

type Numbers = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Formula:
    column: str
    sources: tuple[str, ...]
    compute: Callable[..., np.ndarray]  # from the values of the sources, in their order
    is_floor: bool = False  # the column is only known to be at least this

    def renamed(self, names: Mapping[str, str]) -> Formula:
        return replace(self, column=names[self.column], sources=tuple(names[name] for name in self.sources))

    def followed(self, before: Numbers, after: Numbers) -> np.ndarray:
        """The column once its sources have changed.

        Files round their numbers, and tools differ in small ways. So the column moves by as much as the formula does,
        and stays exactly as it was where the sources do.
        """
        values = after[self.column]
        with np.errstate(all="ignore"):
            old, new = (self.compute(*(numbers[name] for name in self.sources)) for numbers in (before, after))
            if self.is_floor:
                moved = np.maximum(values, new)
            else:
                moved = values + (new - old)
                # A rate that falls to a small part of itself would be mostly the file's rounding, so it is scaled.
                moved = np.where((new < old) & (values > 0), values * (new / old), moved)
                # A flow of no duration had no rate to start from.
                moved = np.where(np.isfinite(old) & np.isfinite(values), moved, new)
        return np.where(np.isfinite(new) & (new != old), moved, values)


def total(column: str, *parts: str) -> Formula:
    """With one part, it is a copy."""
    return Formula(column, parts, lambda *values: sum(values))


def ratio(column: str, parts: list[str], per: list[str], times: float = 1, less: float = 0) -> Formula:
    """The sum of `parts`, divided by the sum of `per`. `less` is 1 for gaps, which are one fewer than the packets."""
    count = len(parts)
    return Formula(column, (*parts, *per), lambda *values: times * sum(values[:count]) / (sum(values[count:]) - less))


def at_least(column: str, source: str, times: float = 1) -> Formula:
    return Formula(column, (source,), lambda values: times * values, is_floor=True)
