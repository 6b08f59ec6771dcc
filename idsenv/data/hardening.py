"""Hardening against evasion: copies of the training attacks, raised as an attacker might raise them."""

import os

import numpy as np
import pandas as pd

from idsenv.config import RunConfig
from idsenv.data.attacker import Attacker
from idsenv.data.frames import LazyFrame, in_memory, values_at, view
from idsenv.data.reading.cells import Column
from idsenv.data.records import Records
from idsenv.data.split import Split

_BLOCK_ROWS = 100_000


def raised_copies(split: Split, config: RunConfig, class_sizes: np.ndarray) -> tuple[np.ndarray, LazyFrame]:
    """The place of each copy's original among the training records, and the copies, with all their columns."""
    attacker, rng = Attacker.fit(split, config.attacker_controls), np.random.default_rng(config.seed)
    train, truth = split.train, split.train.codes(split.classes)
    K = float(os.environ["K"])
    attacks = [code for code, name in enumerate(split.classes) if name != split.labels.normal and code in truth]
    originals = np.concatenate(
        [np.resize(rng.permutation(np.flatnonzero(truth == code)), int(K * class_sizes[code])) for code in attacks]
    )
    additions = _shares(rng, (len(originals), len(attacker.columns))) * config.harden * attacker.units
    copies = view(train.frame, train.rows[originals])
    raised = attacker.raised(in_memory(view(copies, names=attacker.needs)), additions)

    def read(name: str, rows: np.ndarray | None) -> Column:
        return values_at(raised if name in raised else copies, name, rows)

    return originals, LazyFrame(copies.is_number, len(copies), read)


def _shares(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    p = eval(os.environ["P"])
    kinds = [np.zeros(shape), np.ones(shape), rng.random(shape), 10 ** rng.uniform(-float(os.environ["D"]), 0, shape)]
    return np.choose(rng.choice(4, shape, p=np.divide(p, sum(p))), kinds)
