"""Why a detector gave its verdict on a record, in the features' own names and units."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from idsenv.data.encoder import Encoder
from idsenv.data.frames import Frame
from idsenv.detector.model import Detector
from idsenv.detector.network import q_values_from_sums
from idsenv.detector.shapley import ValueOfSums, shapley_values
from idsenv.detector.typical import Typical, Value, frame_of, values_of

MODEL_NOT_ATTACK = "This explains the model, and not the attack: a model can be right for a poor reason."

_MOST_ORDERS, _FEWEST_ORDERS = 256, 8
_MOST_PRODUCTS = 5e9  # for one explanation. A very large network gets fewer orders


@dataclass(frozen=True)
class Explanation:
    """`value` is the verdict's Q-value less the alternative's. For an alarm of the guard alone, it is the novelty."""

    verdict: str
    alternative: str  # normal for an alarm, and otherwise the best other class
    by_guard: bool
    value: float
    base: float  # the same value for the typical record
    contributions: dict[str, float]  # highest first. They add up to `value - base`
    record: dict[str, Value]
    typical: Typical
    q_values: dict[str, float]


class _FirstLayer:
    """Sums of weighted inputs. The network and the guard both begin with such a layer."""

    def __init__(self, encoder: Encoder, weights: np.ndarray, biases: np.ndarray, typical: Typical) -> None:
        self.encoder, self.weights = encoder, np.ascontiguousarray(weights)  # a row for each input
        [self.typical_inputs] = encoder.transform(frame_of(encoder, typical.values))
        self.typical_sums = self.typical_inputs @ weights + biases
        self.feature_of_input = encoder.feature_of_input()

    def changes(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features in which one record differs from the typical one, and what each adds to the sums."""
        differences = inputs - self.typical_inputs
        changed = np.flatnonzero(differences)
        features = np.unique(self.feature_of_input[changed])
        belongs = features[:, None] == self.feature_of_input[changed]
        return features, (belongs * differences[changed]) @ self.weights[changed]


class Explainer:
    """Explains any number of records for one detector."""

    def __init__(self, detector: Detector) -> None:
        detector.check_is_dense()
        self.detector = detector
        weights, biases = detector.layers[0]
        self._network = _FirstLayer(detector.encoder, weights.T, biases, detector.typical)

    @cached_property
    def _guard(self) -> _FirstLayer:
        guard = self.detector.guard
        assert guard is not None
        return _FirstLayer(guard.encoder, guard.whitening, -guard.centre @ guard.whitening, self.detector.typical)

    def explain(self, frame: Frame, row: int = 0) -> Explanation:
        """`frame` has the detector's features, as for `Detector.measure`."""
        detector, rows = self.detector, np.array([row])
        measures = detector.measure(frame, rows, novelty=detector.cutoff is not None)
        [verdict], [by_guard] = detector.decide(measures)
        [q] = measures.q
        alternative = self._alternative(q, verdict)
        layer, value_of = self._what_is_explained(verdict, alternative, by_guard)
        features, changes = layer.changes(layer.encoder.transform(frame, rows)[0])
        contributions = np.zeros(len(detector.encoder.inputs))
        contributions[features] = shapley_values(layer.typical_sums, changes, value_of, self._orders(len(features)))
        base, value = value_of(np.stack([layer.typical_sums, layer.typical_sums + changes.sum(axis=0)]))
        names = list(layer.encoder.features)
        return Explanation(
            verdict=detector.classes[verdict],
            alternative=detector.classes[alternative],
            by_guard=bool(by_guard),
            value=float(value),
            base=float(base),
            contributions={names[at]: float(contributions[at]) for at in np.argsort(-contributions, kind="stable")},
            record=values_of(detector.encoder, frame, row),
            typical=detector.typical,
            q_values=dict(zip(detector.classes, q.tolist(), strict=True)),
        )

    def _alternative(self, q: np.ndarray, verdict: int) -> int:
        if self.detector.normal not in (None, verdict):
            return int(self.detector.normal)
        return int(np.where(np.arange(len(q)) == verdict, -np.inf, q).argmax())

    def _what_is_explained(self, verdict: int, alternative: int, by_guard: bool) -> tuple[_FirstLayer, ValueOfSums]:
        if by_guard and self.detector.guard:
            return self._guard, self.detector.guard.distance_to_nearest
        return self._network, partial(self._lead, verdict, alternative)

    def _lead(self, verdict: int, alternative: int, sums: np.ndarray) -> np.ndarray:
        q = q_values_from_sums(self.detector.layers, sums)
        return q[:, verdict] - q[:, alternative]

    def _orders(self, features: int) -> int:
        products_for_an_order = max(features, 1) * sum(weights.size for weights, _ in self.detector.layers[1:])
        return int(np.clip(_MOST_PRODUCTS / max(products_for_an_order, 1), _FEWEST_ORDERS, _MOST_ORDERS))
