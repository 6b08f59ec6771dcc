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

    `scores` has a row for each setting and a column for each repeat: a randomised block design. Noise is what is left
    when each setting's mean and each repeat's mean are taken off, so every setting helps to measure it.
    """
    settings, repeats = scores.shape
    noise = scores - scores.mean(axis=1, keepdims=True) - scores.mean(axis=0) + scores.mean()
    freedom = (settings - 1) * (repeats - 1)
    variance = float((noise**2).sum()) / freedom
    return _t_value(freedom) * (2 * variance / repeats) ** 0.5


def _t_value(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    return float(stdtrit(degrees_of_freedom, 0.975))
