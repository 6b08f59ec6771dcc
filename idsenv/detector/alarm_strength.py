"""How strongly a detector objects to records that an attacker has raised, and the gradient of that.

The network's first layer and the guard's whitening only add up their inputs. So the share of the columns that cannot
change is worked out once, and each try encodes only the others.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from idsenv.data.attacker import Attacker
from idsenv.data.encoder import Encoder
from idsenv.data.inputs import Inputs
from idsenv.detector.model import Detector
from idsenv.detector.network import activations, q_values_from_sums


def tried(attacker: Attacker, frame: pd.DataFrame, rows: np.ndarray, tries: np.ndarray) -> pd.DataFrame:
    """A raised record for each try. `tries` holds additions, as (rows, tries for each row, controlled columns)."""
    copies = frame.take(rows.repeat(tries.shape[1])).reset_index(drop=True)
    return attacker.raised(copies, tries.reshape(-1, tries.shape[2]))


class _LinearLayer:
    """A layer's sums for changed copies of some records."""

    def __init__(
        self, encoder: Encoder, weights: np.ndarray, biases: np.ndarray, frame: pd.DataFrame, changing: Collection[str]
    ) -> None:
        places = [place for place, item in enumerate(encoder.inputs) if item.name in changing]
        self._encoder = Encoder(scaling=encoder.scaling, inputs=[encoder.inputs[place] for place in places])
        self._hats = self._encoder.hats()
        changes = np.isin(encoder.feature_of_input(), places)
        self._layer = np.asfortranarray(weights[:, changes]), np.zeros_like(biases)
        self._fixed = encoder.transform(frame)[:, ~changes] @ weights[:, ~changes].T + biases

    def sums(self, rows: np.ndarray, raised: pd.DataFrame) -> np.ndarray:
        """`raised` has equally many copies of each row, one row after the other."""
        inputs = Inputs(self._encoder.plain(raised), self._hats).at(np.arange(len(raised)))
        (sums,) = activations([self._layer], inputs)
        by_row = sums.reshape(len(rows), -1, sums.shape[1])
        by_row += self._fixed[rows, None]
        return sums


class AlarmStrength:
    """It is 0 just where there is no alarm. Else it is how far the network and the guard are past their limits."""

    def __init__(self, detector: Detector, attacker: Attacker, frame: pd.DataFrame) -> None:
        self._detector, self._attacker, self._frame = detector, attacker, frame[attacker.needs]
        changing = {*attacker.columns, *attacker.derived}
        self._first_layer = _LinearLayer(detector.encoder, *detector.layers[0], frame, changing)
        self._cutoff = detector.cutoff
        self._guard = guard = None if self._cutoff is None else detector.guard
        if guard:
            biases = -guard.centre @ guard.whitening
            self._whitening = _LinearLayer(guard.encoder, guard.whitening.T, biases, frame, changing)

    def __call__(self, rows: np.ndarray, tries: np.ndarray) -> np.ndarray:
        """As (rows, tries for each row)."""
        raised, detector = tried(self._attacker, self._frame, rows, tries), self._detector
        _, margins = detector.margins(q_values_from_sums(detector.layers, self._first_layer.sums(rows, raised)))
        strength = np.maximum(margins - detector.alarm_threshold, 0)
        if self._guard and self._cutoff is not None:
            novelty = self._guard.distance_to_nearest(self._whitening.sums(rows, raised))
            strength += np.log1p(np.maximum(novelty - self._cutoff, 0) / (1 + self._cutoff))
        return np.asarray(strength.reshape(tries.shape[:2]))

    def changes(self, rows: np.ndarray, additions: np.ndarray, tries: np.ndarray) -> np.ndarray:
        """How much the strength would change from `additions` to each try, if its gradient there held all the way.

        The gradient is taken at the first layer's sums. The way there, through derived columns, whole numbers and bins,
        is followed exactly, since its slope at one point says little about the next bin.
        """
        raised = tried(self._attacker, self._frame, rows, np.concatenate([additions[:, None], tries], axis=1))
        parts = [(self._first_layer, self._network_gradient)]
        if self._guard:
            parts.append((self._whitening, self._guard_gradient))
        changes = np.zeros(tries.shape[:2])
        for layer, gradient_at in parts:
            sums = layer.sums(rows, raised).reshape(len(rows), tries.shape[1] + 1, -1)
            changes += np.einsum("rtn,rn->rt", sums[:, 1:] - sums[:, :1], gradient_at(sums[:, 0]))
        return changes

    def _network_gradient(self, sums: np.ndarray) -> np.ndarray:
        detector, later = self._detector, self._detector.layers[1:]
        first = np.maximum(sums, 0) if later else sums
        *hidden, q = [first, *activations(later, first)]
        best_attack, margins = detector.margins(q)
        classes = np.eye(q.shape[1], dtype=np.float32)
        gradient = (classes[best_attack] - classes[detector.normal]) * (margins > detector.alarm_threshold)[:, None]
        for (weights, _), outputs in zip(reversed(later), reversed(hidden), strict=True):
            gradient = (gradient @ weights) * (outputs > 0)
        return np.asarray(gradient)

    def _guard_gradient(self, sums: np.ndarray) -> np.ndarray:
        assert self._guard and self._cutoff is not None
        away = sums - self._guard.nearest(sums)
        novelty = np.linalg.norm(away, axis=1, keepdims=True)
        return np.divide(away, novelty * (1 + novelty), out=np.zeros_like(away), where=novelty > self._cutoff)
