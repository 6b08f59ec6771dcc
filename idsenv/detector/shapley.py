"""Shapley values: what each feature adds to a value, on average over the orders in which the features could be changed.

A record is made from the typical one by changing its features one by one. The first layer only adds up its inputs, so
each change adds one fixed row of numbers to that layer's sums, whatever was changed before.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

type ValueOfSums = Callable[[np.ndarray], np.ndarray]  # from rows of the first layer's sums to one value for each

_ROWS_AT_A_TIME = 2048


def shapley_values(start: np.ndarray, changes: np.ndarray, value_of: ValueOfSums, orders: int) -> np.ndarray:
    """They add up to the value with every change, less the value with none.

    They are exact if trying every set of changes is no more work than trying `orders` random orders.

    Args:
        start: the sums of the typical record.
        changes: for each feature, what it adds to the sums.
    """
    count = len(changes)
    if not count:
        return np.zeros(0)
    if _is_exact_cheaper(count, orders):
        sets, weights = _every_set(count)
        return np.asarray(weights @ value_of(start + sets @ changes))

    totals, base = np.zeros(count), value_of(start[None])[0]
    every_order = _random_orders(count, orders)
    for some_orders in np.array_split(every_order, min(orders, math.ceil(orders * count / _ROWS_AT_A_TIME))):
        steps = some_orders.T  # for each step, the feature that each order changes
        sums = _running_sums(start, changes[steps])
        values = value_of(sums.reshape(-1, len(start))).reshape(steps.shape)
        gains = np.diff(values, axis=0, prepend=base)
        totals += np.bincount(steps.ravel(), gains.ravel(), count)
    return totals / len(every_order)


def _running_sums(start: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """`start + changes.cumsum(axis=0)`, in place. NumPy's own is several times slower, since it adds one at a time."""
    before = start
    for change in changes:
        change += before
        before = change
    return changes


def _is_exact_cheaper(count: int, orders: int) -> bool:
    return bool(2**count <= orders * count)


@lru_cache
def _every_set(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each set as a row of 0 and 1, and the weight of each set's value in each feature's Shapley value."""
    sets = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    # The share of orders in which a feature comes just after a given set of so many others.
    share_after = np.array([1 / (count * math.comb(count - 1, others)) for others in range(count)])
    others = sets.sum(axis=1, keepdims=True) - sets
    weights = np.where(sets, share_after[others], -share_after[others])
    return sets.astype(np.float32), weights.T


@lru_cache
def _random_orders(count: int, orders: int) -> np.ndarray:
    """Always the same ones. Each also comes reversed, which cancels much of the luck."""
    half = np.random.default_rng(0).random((math.ceil(orders / 2), count)).argsort(axis=1)
    return np.concatenate([half, half[:, ::-1]])
