"""95% intervals: how large a difference between repeated runs can be by luck alone.

Each function takes the runs that were repeated, since folds need a wider interval than independent repeats do.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from idsenv.rates import decimal

if TYPE_CHECKING:
    from idsenv.store import Run


def margin(values: Sequence[float], runs: Sequence[Run]) -> float:
    """Half of a 95% t interval for a mean. NaN for a single value."""
    repeats = len(values)
    if repeats < 2:
        return math.nan
    return _half_width(float(np.var(values, ddof=1)), repeats - 1, repeats, runs)


def lead_margin(scores: np.ndarray, first: int, second: int, runs: Sequence[Run], together: int = 1) -> float:
    """Half of a 95% t interval for the difference between the means of two settings.

    `scores` has a row for each setting and a column for each repeat: a randomised block design. Every setting helps to
    measure the noise. A pair that is noisier than the pool is judged by its own variance. The interval is widened so
    that `together` such intervals all hold at once with 95% confidence (Bonferroni).
    """
    settings, repeats = scores.shape
    degrees_of_freedom = (settings - 1) * (repeats - 1)
    residuals = scores - scores.mean(axis=1, keepdims=True) - scores.mean(axis=0) + scores.mean()
    pooled_variance = 2 * float((residuals**2).sum()) / degrees_of_freedom
    own_variance = float(np.var(scores[first] - scores[second], ddof=1))
    return _half_width(max(pooled_variance, own_variance), degrees_of_freedom, repeats, runs, together)


def fold_correction(runs: Sequence[Run]) -> float:
    """The ratio of test to training records if these runs are folds, and otherwise 0 (Nadeau and Bengio, 2003).

    Folds share most of their training records, so their mean varies more than that of independent repeats.
    """
    config = runs[0].config
    are_folds = config.test_on == "k-fold" and len({run.config.split_seed for run in runs}) > 1
    return 1 / (config.folds - 1) if are_folds else 0.0


def deviation(values: Sequence[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def interval_text(centre: float, half_width: float, most: float = 1) -> str:
    low, high = max(centre - half_width, -most), min(centre + half_width, most)
    return f"95% interval {_signed(low)} to {_signed(high)}"


def _signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{decimal(value)}"


def _half_width(
    variance: float, degrees_of_freedom: int, repeats: int, runs: Sequence[Run], together: int = 1
) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    standard_error = math.sqrt(variance * (1 / repeats + fold_correction(runs)))
    return float(stdtrit(degrees_of_freedom, 1 - 0.025 / together)) * standard_error
