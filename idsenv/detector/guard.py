"""The novelty guard: how far a record is from the normal traffic that was seen. It knows nothing of the agent."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from idsenv.data.encoder import Encoder
from idsenv.data.frames import Frame, in_memory, view
from idsenv.data.identity import record_keys
from idsenv.data.sampling import is_very_common

FOUND_IN_VIEW = "the Gaussian guard was found with KDDTest+ in view"
PROTOTYPES = 128
MOST_PROTOTYPES = PROTOTYPES + 200  # with one for each very common flow, of which there cannot be more
MAX_INPUTS = 1500  # its covariance matrix grows with the square of this
FEWEST_PER_PROTOTYPE = 5
_FEWEST_FITTED = 10
_ROUNDING_ALLOWANCE = np.float32(1.001)  # or rounding could put every copy of a flow just past its own cut-off
_RIDGE = 0.1
_MOST_FITTED, _MOST_CALIBRATING = 15_000, 5000
_FEWEST_FLAGGED = 5  # a cut-off that rests on fewer records than this is mostly luck
_KMEANS_ROUNDS = 6


@dataclass(frozen=True)
class Guard:
    """Novelty is the Mahalanobis distance to the nearest of some k-means prototypes of normal traffic."""

    encoder: Encoder
    centre: np.ndarray
    whitening: np.ndarray
    prototypes: np.ndarray  # already centred and whitened
    calibration: np.ndarray  # the sorted novelty of normal records that the fit never saw

    @property
    def is_gaussian(self) -> bool:
        """Its first prototype is then the mean of normal traffic."""
        return not self.prototypes[0].any()

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        return self.distance_to_nearest((inputs - self.centre) @ self.whitening)

    def distance_to_nearest(self, white: np.ndarray) -> np.ndarray:
        """From records that are already centred and whitened."""
        squared = np.einsum("ij,ij->i", white, white) + _offsets(self.prototypes, white).min(axis=0)
        return np.asarray(np.sqrt(np.maximum(squared, 0)))

    def nearest(self, white: np.ndarray) -> np.ndarray:
        """The prototype of each record that is already centred and whitened."""
        return np.asarray(self.prototypes[_offsets(self.prototypes, white).argmin(axis=0)])

    def cutoff(self, budget: float) -> float | None:
        """The novelty that at most this share of new normal records is expected to pass; None if that is unknown."""
        count = len(self.calibration)
        if not budget or count < records_needed(budget):
            return None
        return float(self.calibration[math.ceil((count + 1) * (1 - budget)) - 1])


def records_needed(budget: float) -> int:
    return math.ceil(_FEWEST_FLAGGED / budget)


def calibrating_count(normal_records: int) -> int:
    """A quarter calibrate. Of a small set, up to a half do, so as to reach 200."""
    wanted = max(normal_records // 4, min(normal_records // 2, 200))
    return min(wanted, _MOST_CALIBRATING)


def guard_rows(normal_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that fit and the rows that calibrate. Repeats stay in, since the budget is a share of traffic."""
    rows = np.random.default_rng(0).permutation(normal_rows)
    apart = calibrating_count(len(rows))
    return rows[apart:][:_MOST_FITTED], rows[:apart]


def fit_guard(encoder: Encoder, frame: Frame, normal_rows: np.ndarray, kind: str = "prototypes") -> Guard | None:
    """Fit on some of the normal records and calibrate on others. None if they are too few or too wide."""
    if encoder.width > MAX_INPUTS:
        return None
    fitting, calibrating = guard_rows(normal_rows)
    frame = in_memory(view(frame, np.concatenate([fitting, calibrating]), list(encoder.features)))
    fitting, calibrating = np.split(np.arange(len(frame)), [len(fitting)])
    fitted = encoder.transform(frame, fitting)
    keys = record_keys(frame, encoder.features, fitting)
    is_first_copy = ~pd.Series(keys).duplicated().to_numpy()
    is_common = is_very_common(keys, np.zeros(len(keys), dtype=int))
    if is_first_copy.sum() < _FEWEST_FITTED:
        return None
    centre = fitted.mean(axis=0, dtype=np.float64).astype(np.float32)
    fitted -= centre
    if kind == "gaussian":
        from sklearn.covariance import ledoit_wolf  # slow to import

        covariance, _ = ledoit_wolf(fitted.astype(np.float64), assume_centered=True)
        whitening = _whitening(covariance, 1e-9)
        prototypes = np.zeros((1, encoder.width), dtype=np.float32)
    else:
        whitening = _whitening((fitted.T @ fitted).astype(np.float64) / len(fitted), _RIDGE)
        prototypes = _prototypes(fitted[is_first_copy] @ whitening)
    guard = Guard(encoder, centre, whitening, prototypes, np.empty(0))
    guard = _familiar_with(guard, fitted[is_first_copy] + centre, is_common[is_first_copy], keys)
    novelty = guard.novelty(encoder.transform(frame, calibrating))
    return replace(guard, calibration=np.sort(novelty) * _ROUNDING_ALLOWANCE)


def _familiar_with(guard: Guard, records: np.ndarray, is_common: np.ndarray, keys: np.ndarray) -> Guard:
    """A very common flow is familiar, however far it is from the others. Each that is far gets a prototype.

    The prototype stands a short step from its flow, in a direction that the model does not hold, and so is no record.
    """
    if not is_common.any():
        return guard
    novelty = guard.novelty(records)
    typical = np.median(novelty)
    flows = (records[is_common & (novelty > typical)] - guard.centre) @ guard.whitening
    steps = np.random.default_rng(keys).standard_normal(flows.shape, dtype=np.float32)
    steps *= typical / 2 / np.linalg.norm(steps, axis=1, keepdims=True)
    return replace(guard, prototypes=np.concatenate([guard.prototypes, flows + steps]))


def _whitening(covariance: np.ndarray, ridge: float) -> np.ndarray:
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray(directions / np.sqrt(np.maximum(variances, 0) + ridge), dtype=np.float32)


def _offsets(prototypes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Squared distances, less each point's own squared length. A row for each prototype, which reduces fastest."""
    offsets = (-2 * prototypes) @ points.T
    offsets += (prototypes**2).sum(axis=1, keepdims=True)
    return np.asarray(offsets)


def _prototypes(points: np.ndarray) -> np.ndarray:
    """Each is the mean of several distinct records, so that a shared model gives no training record away."""
    from scipy.cluster.vq import kmeans2  # slow to import, and scoring does not need it

    starts = points[: min(PROTOTYPES, len(points) // FEWEST_PER_PROTOTYPE)].copy()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about emptied clusters
        means, members = kmeans2(points, starts, _KMEANS_ROUNDS, minit="matrix", check_finite=False)
    return np.asarray(means[np.bincount(members, minlength=len(means)) >= FEWEST_PER_PROTOTYPE])
