"""A ReLU network's forward pass in NumPy. Acting, targets and every score use this one."""

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from idsenv.data.inputs import InputRows, Inputs
from idsenv.data.sparse_rows import SparseRows

Layer = tuple[np.ndarray, np.ndarray]  # weights as (outputs, inputs), and biases
SparseProduct = Callable[[SparseRows, np.ndarray], np.ndarray]

_BLOCK_ROWS = 1024


def activations(
    layers: Sequence[Layer],
    inputs: np.ndarray | InputRows,
    masks: Sequence[np.ndarray] = (),
    sparse_product: SparseProduct = operator.matmul,
) -> list[np.ndarray]:
    """Each hidden layer's outputs (times its dropout mask, if given), then the Q-values."""
    values: list[np.ndarray] = []
    for depth, (weights, biases) in enumerate(layers):
        outputs = values[-1] @ weights.T if depth else _first_product(inputs, weights, sparse_product)
        outputs += biases
        if depth < len(layers) - 1:
            _relu(outputs, out=outputs)
            if masks:
                outputs *= masks[depth]
        values.append(outputs)
    return values


def _relu(sums: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Comparing with an array of zeros is several times faster than with the number 0."""
    return np.asarray(np.maximum(sums, np.zeros(sums.shape, sums.dtype), out=out))


def _first_product(inputs: np.ndarray | InputRows, weights: np.ndarray, sparse_product: SparseProduct) -> np.ndarray:
    """`inputs @ weights.T`. A record sets only two hats for each number, so the others' weights are never read."""
    plain, hats = parts_of(inputs)
    width = plain.shape[1]
    outputs: np.ndarray = plain @ weights.T[:width]
    if hats:
        outputs += sparse_product(hats, weights.T[width:])
    return outputs


def parts_of(inputs: np.ndarray | InputRows) -> tuple[np.ndarray, SparseRows | None]:
    return inputs.parts if isinstance(inputs, InputRows) else (inputs, None)


def q_values(
    layers: Sequence[Layer], inputs: np.ndarray | Inputs, sparse_product: SparseProduct = operator.matmul
) -> np.ndarray:
    """In blocks, so that the hidden values stay in cache however many records there are."""
    (weights, biases), *later = layers
    layers = [(np.asfortranarray(weights), biases), *later]  # a sparse product reads one input's weights at a time
    q = []
    for start in range(0, max(len(inputs), 1), _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(inputs)))
        block = inputs.at(rows) if isinstance(inputs, Inputs) else inputs[rows]
        q.append(activations(layers, block, (), sparse_product)[-1])
    return np.concatenate(q)


def q_values_from_sums(layers: Sequence[Layer], sums: np.ndarray) -> np.ndarray:
    """The rest of the forward pass, from the first layer's values before ReLU."""
    return activations(layers[1:], _relu(sums))[-1] if len(layers) > 1 else sums


def alarm_margins(scores: np.ndarray, normal: int) -> tuple[np.ndarray, np.ndarray]:
    """Each record's best attack, and how far its score is above normal's."""
    attacks = scores.copy()
    attacks[:, normal] = -np.inf
    best = attacks.argmax(axis=1)
    return best, scores[np.arange(len(scores)), best] - scores[:, normal]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Each row as shares that add up to 1."""
    by_class = np.ascontiguousarray(scores.T)  # NumPy is slow along short rows
    powers = np.exp(by_class - by_class.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0)).T


def parameter_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
