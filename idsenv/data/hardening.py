"""Hardening against evasion: copies of the training attacks, raised as an attacker might raise them."""

import numpy as np

from idsenv.config import RunConfig
from idsenv.data.attacker import Attacker
from idsenv.data.frames import LazyFrame, Rows, in_memory, values_at, view
from idsenv.data.reading.cells import Column
from idsenv.data.split import Split

_SMALLEST_SHARE = 0.001  # of the limit, for a log-uniform addition


def raised_copies(split: Split, config: RunConfig, class_sizes: np.ndarray) -> tuple[np.ndarray, LazyFrame]:
    """The place of each copy's original among the training records, and the copies, with all their columns.

    Each class of attacks gets as many copies as its size, which counts SMOTE's records. So half of it is copies.
    """
    attacker, rng = Attacker.fit(split, config.attacker_controls), np.random.default_rng(config.seed)
    truth = split.train.codes(split.classes)
    attacks = [code for code in np.unique(truth) if split.classes[code] != split.labels.normal]
    originals = np.concatenate([np.resize(np.flatnonzero(truth == code), class_sizes[code]) for code in attacks])
    limits = config.harden * attacker.units
    copies = view(split.train.frame, split.train.rows[originals])
    additions = limits * _shares_of_the_limit(rng, (len(originals), len(limits)))
    raised = attacker.raised(in_memory(view(copies, names=attacker.needs)), additions)

    def read(name: str, rows: Rows) -> Column:
        return values_at(raised if name in raised else copies, name, rows)

    return originals, LazyFrame(copies.is_number, len(copies), read)


def _shares_of_the_limit(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Each is nothing, everything, uniform or log-uniform.

    Uniform additions alone are nearly all large in every column, and a search finds the small and the lopsided ones.
    """
    return np.choose(rng.integers(4, size=shape), [0, 1, rng.random(shape), _SMALLEST_SHARE ** rng.random(shape)])
