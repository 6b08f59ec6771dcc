"""What each hidden neuron fires for, what is lost without it, and how many neurons a network needs.

A neuron is switched off by setting its output to 0, with no training afterwards. A dueling head and a mean over
quantiles are folded into the output layer, so every neuron here is a true hidden one. Of PPO and A2C they are the
actor's. The guard has no neurons, so all verdicts here are those of the agent alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idsenv.data.frames import Frame
from idsenv.data.inputs import Inputs
from idsenv.data.records import Records
from idsenv.detector.model import Detector, Measures
from idsenv.detector.network import activations, q_values, q_values_from_sums
from idsenv.words import counted

KEPT_SHARE = 0.98  # of the verdicts, by the neurons that count as useful
USEFUL_MEANING = (
    f"The useful neurons are the fewest that keep {KEPT_SHARE:.0%} of the verdicts when all the others are removed, "
    "and the kept ones take over their connections. The others only repeat what these already tell. The count is an "
    "estimate. A network needs some spare neurons while it learns, so one of just that size usually does worse."
)

_MOST_OF_A_CLASS, _MOST_RECORDS, _FEWEST_RECORDS = 200, 1200, 100
_MOST_WORK = 4e9  # records x weights, for one pass through the network or for trying each neuron of one layer


class HiddenLayer(NamedTuple):
    """Each array has one row for each neuron."""

    firing: np.ndarray  # its mean output on each class
    fires_on: np.ndarray  # the number of records on which its output is above 0
    changed: np.ndarray  # the verdicts in each class that change when it alone is switched off
    strength: np.ndarray  # how far it moves the verdict's lead over the second choice, on average
    is_useful: np.ndarray
    is_exact: bool  # if not, `changed` comes from the gradient, since trying each neuron would take too long


@dataclass(frozen=True)
class Neurons:
    """A network's hidden neurons, measured on a sample that has the same number from each class where it can."""

    layers: list[HiddenLayer]
    sample: dict[str, int]  # the records of each class, in the order of the layers' columns

    @property
    def records(self) -> int:
        return sum(self.sample.values())

    @property
    def total(self) -> int:
        return sum(len(layer.fires_on) for layer in self.layers)

    @property
    def silent(self) -> int:
        """How many fire on no record of the sample."""
        return sum(int((layer.fires_on == 0).sum()) for layer in self.layers)

    @property
    def useful(self) -> int:
        """See `USEFUL_MEANING`. In a wide network any one neuron can be spared, so single losses cannot tell this."""
        return sum(int(layer.is_useful.sum()) for layer in self.layers)

    @property
    def sentence(self) -> str:
        do, fire = "does" if self.useful == 1 else "do", "fires" if self.silent == 1 else "fire"
        work = f"About {self.useful:,} of {counted(self.total, 'hidden neuron')} {do} the work"
        if not self.useful:
            work = "No hidden neuron does useful work, since nearly every record gets the same verdict"
        records = f"the {counted(self.records, 'record')} tried"
        if not self.silent:
            return f"{work}. Every neuron fires on some of {records}."
        return f"{work}, and {self.silent:,} never {fire} on {records}."


def outputs_of(detector: Detector, frame: Frame, depth: int, neuron: int) -> np.ndarray:
    """One neuron's output for each record. The rest of its layer, and the later layers, are not worked out."""
    weights, biases = detector.layers[depth]
    up_to_it = [*detector.layers[:depth], (weights[[neuron]], biases[[neuron]])]
    sums = q_values(up_to_it, Inputs(detector.encoder.plain(frame), detector.encoder.hats()))
    return np.maximum(sums[:, 0], 0)


def neurons_of(detector: Detector, records: Records) -> Neurons:
    return neurons_on(detector, records.frame, records.rows, np.asarray(records.classes, dtype=str))


def neurons_on(detector: Detector, frame: Frame, rows: np.ndarray, classes: np.ndarray) -> Neurons:
    """`classes` names the class of each row. For records with no labels, it can be the verdict."""
    detector.check_is_dense()
    weights = sum(weights.size for weights, _ in detector.layers)
    chosen = _balanced(classes, int(np.clip(_MOST_WORK / weights, _FEWEST_RECORDS, _MOST_RECORDS)))
    names = sorted(set(classes[chosen].tolist()), key=lambda name: _place_of(name, detector.classes))
    is_of_class = (classes[chosen, None] == np.array(names)).astype(np.float32)
    counts = is_of_class.sum(axis=0)

    trial = _ForwardPass(detector, Inputs(detector.encoder.plain(frame, rows[chosen]), detector.encoder.hats()))
    lead, effects = trial.lead_and_effects()
    strengths = [np.abs(effect).mean(axis=0) for effect in effects]
    useful = trial.fewest_needed()
    layers = []
    for depth, outputs in enumerate(trial.outputs):
        is_exact = trial.work_of_trying_each(depth) <= _MOST_WORK
        changes = trial.changes_without_each(depth) if is_exact else (effects[depth] > lead[:, None]).T
        layers.append(
            HiddenLayer(
                firing=outputs.T @ is_of_class / counts,
                fires_on=(outputs > 0).sum(axis=0),
                changed=(changes @ is_of_class).astype(int),
                strength=strengths[depth],
                is_useful=useful[depth],
                is_exact=is_exact,
            )
        )
    return Neurons(layers, dict(zip(names, counts.astype(int).tolist(), strict=True)))


def _place_of(name: str, known: list[str]) -> tuple[int, str]:
    return known.index(name) if name in known else len(known), name


def _balanced(classes: np.ndarray, most: int) -> np.ndarray:
    """Without this, the neurons that only a rare class needs would look idle."""
    order = np.random.default_rng(0).permutation(len(classes))
    names, codes = np.unique(classes[order], return_inverse=True)
    each = int(np.clip(most // len(names), 1, _MOST_OF_A_CLASS))
    return np.sort(np.concatenate([order[codes == code][:each] for code in range(len(names))]))


class _ForwardPass:
    """One forward pass, from which the network can be run again with some neurons switched off."""

    def __init__(self, detector: Detector, inputs: Inputs) -> None:
        self.detector = detector
        *self.outputs, self.q = activations(detector.layers, inputs.at(np.arange(len(inputs))))
        self.verdicts = self._decide(self.q)

    def _decide(self, q: np.ndarray) -> np.ndarray:
        return self.detector.decide(Measures(q, None)).verdicts

    def lead_and_effects(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each verdict's lead over the second choice, and each neuron's part in it: its output times its gradient."""
        q, records = self.q.copy(), np.arange(len(self.q))
        if self.detector.normal is not None:
            q[:, self.detector.normal] += self.detector.alarm_threshold
        best = q[records, self.verdicts]
        q[records, self.verdicts] = -np.inf
        second = q.argmax(axis=1)
        gradient = np.zeros_like(q)
        gradient[records, self.verdicts], gradient[records, second] = 1, -1
        effects = []
        for outputs, (weights, _) in zip(self.outputs[::-1], self.detector.layers[:0:-1], strict=True):
            gradient = (gradient @ weights) * (outputs > 0)
            effects.append(gradient * outputs)
        return best - q[records, second], effects[::-1]

    def work_of_trying_each(self, depth: int) -> int:
        (_, biases), *later = self.detector.layers[depth + 1 :]
        return int((self.outputs[depth] > 0).sum()) * (len(biases) + sum(weights.size for weights, _ in later))

    def changes_without_each(self, depth: int) -> np.ndarray:
        """For each neuron and record, whether the verdict changes. Only its own term leaves the next layer's sums."""
        outputs, later = self.outputs[depth], self.detector.layers[depth + 1 :]
        weights, biases = later[0]
        sums = outputs @ weights.T + biases
        changes = np.zeros(outputs.T.shape, dtype=bool)
        for neuron in np.flatnonzero(outputs.any(axis=0)):
            fired = np.flatnonzero(outputs[:, neuron])
            q = q_values_from_sums(later, sums[fired] - np.outer(outputs[fired, neuron], weights[:, neuron]))
            changes[neuron, fired] = self._decide(q) != self.verdicts[fired]
        return changes

    def fewest_needed(self) -> list[np.ndarray]:
        """Which neurons of each layer are useful. Every layer gets the same limit, which rises until it is enough."""
        fitting, checking = np.arange(0, len(self.q), 2), np.arange(1, len(self.q), 2)
        later_layers = self.detector.layers[1:]
        orders = [
            _most_distinct_first(outputs[fitting], weights)
            for outputs, (weights, _) in zip(self.outputs, later_layers, strict=True)
        ]
        kept = [np.flatnonzero(outputs.any(axis=0)) for outputs in self.outputs]  # if no limit is enough
        limit = 0
        while orders and limit <= len(fitting) // 2:
            chosen = [order[:limit] for order in orders]
            agrees = self._decide(self._q_with_only(chosen, fitting)) == self.verdicts
            if agrees[checking].sum() >= KEPT_SHARE * len(checking):
                kept = chosen
                break
            limit += 1 + limit // 10
        return [np.isin(np.arange(outputs.shape[1]), own) for outputs, own in zip(self.outputs, kept, strict=True)]

    def _q_with_only(self, kept: list[np.ndarray], fitting: np.ndarray) -> np.ndarray:
        """The kept neurons take over from the others: each later layer's weights are fitted again by least squares."""
        outputs, sums = self.outputs[0][:, kept[0]], self.q
        every_class = np.arange(self.q.shape[1])
        for depth, own in enumerate([*kept[1:], every_class]):
            weights, biases = self.detector.layers[depth + 1]
            wanted = self.outputs[depth][fitting] @ weights[own].T + biases[own]
            inputs = np.column_stack([outputs, np.ones(len(outputs))])
            new_weights, *_ = np.linalg.lstsq(inputs[fitting], wanted)
            sums = inputs @ new_weights
            outputs = np.maximum(sums, 0)
        return sums


def _most_distinct_first(outputs: np.ndarray, next_weights: np.ndarray) -> np.ndarray:
    """The neurons that vary. Each next one passes on the most that those before it do not, as in a pivoted QR."""
    from scipy.linalg import qr  # slow to import

    passed_on = (outputs - outputs.mean(axis=0)) * np.linalg.norm(next_weights, axis=0)
    varying = np.flatnonzero(passed_on.any(axis=0))
    _, order = qr(passed_on[:, varying], mode="r", pivoting=True)
    return varying[order]
