"""95% intervals: how large a difference between repeated runs can be by luck alone."""

from collections.abc import Sequence

import numpy as np


def margin(values: Sequence[float]) -> float:
    """Half of a 95% t interval for a mean. NaN for a single value."""
    if len(values) < 2:
        return float("nan")
    return _t_value(len(values) - 1) * float(np.std(values, ddof=1)) / len(values) ** 0.5


def pooled_margin(scores: np.ndarray) -> float:
    """Half of a 95% t interval for the difference between two settings' means.

    `scores` has a row for each setting and a column for each repeat: a randomised block design. Every setting helps to
    measure the noise, except one that is both clearly worse and clearly noisier: it would hide the others' differences.
    """
    settings, repeats = scores.shape
    squares, freedom = _noise(scores) ** 2, (settings - 1) * (repeats - 1)
    half_width = _t_value(freedom) * (2 * float(squares.sum()) / freedom / repeats) ** 0.5
    noisiest, means = int(squares.sum(axis=1).argmax()), scores.mean(axis=1)
    if settings > 2 and means.max() - means[noisiest] > half_width and _is_noisier(scores, noisiest):
        return min(half_width, pooled_margin(np.delete(scores, noisiest, axis=0)))
    return half_width


def _noise(scores: np.ndarray) -> np.ndarray:
    """What is left when each setting's mean and each repeat's mean are taken off."""
    return np.asarray(scores - scores.mean(axis=1, keepdims=True) - scores.mean(axis=0) + scores.mean())


def _is_noisier(scores: np.ndarray, setting: int) -> bool:
    """An F test against the other settings, at 5% shared between all, since the noisiest was picked."""
    from scipy.special import fdtri

    settings, repeats = scores.shape
    others = float((_noise(np.delete(scores, setting, axis=0)) ** 2).sum())
    own = float((_noise(scores) ** 2).sum()) - others
    limit = float(fdtri(repeats - 1, (settings - 2) * (repeats - 1), 1 - 0.05 / settings))
    return own > limit * others / (settings - 2)


def _t_value(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    return float(stdtrit(degrees_of_freedom, 0.975))
