"""What a learner trains on: the encoded training records, then SMOTE's synthetic ones and hardening's copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from idsenv.config import RunConfig
from idsenv.data.encoder import Encoder, NumberInput
from idsenv.data.frames import Frame
from idsenv.data.hardening import raised_copies
from idsenv.data.inputs import Inputs
from idsenv.data.split import Split

SMOTE_RECORDS = 10_000  # a class is filled up to the largest one's size, or to this
_NEIGHBOURS = 5


@dataclass(frozen=True)
class TrainingSet:
    inputs: Inputs
    truth: np.ndarray  # each row's index among the split's classes
    originals: np.ndarray  # for each of hardening's copies, which are the last rows, the training record that it is of
    copies: Frame | None = None  # in the table's own units

    def source_rows(self, real: int) -> np.ndarray:
        """Each row's place among the `real` training records followed by the copies.

        A synthetic row gets the nearest real one of its class.
        """
        rows = np.arange(len(self.truth))
        is_real, is_copy = rows < real, rows >= len(rows) - len(self.originals)
        is_synthetic, plain = ~is_real & ~is_copy, self.inputs.plain
        rows[is_copy] = real + np.arange(len(self.originals))
        for code in np.unique(self.truth[is_synthetic]):
            from sklearn.metrics import pairwise_distances_argmin  # slow to import

            found, synthetic = (np.flatnonzero(kind & (self.truth == code)) for kind in (is_real, is_synthetic))
            rows[synthetic] = found[pairwise_distances_argmin(plain[synthetic], plain[found])]
        return rows


def training_set(split: Split, config: RunConfig, encoder: Encoder) -> TrainingSet:
    plain = split.once("inputs", encoder.without_bins(), lambda: encoder.plain(split.train.frame, split.train.rows))
    truth = split.train.codes(split.classes)
    if config.class_balance == "smote":
        plain, truth = _with_smote(plain, truth, encoder, config.seed)
    originals, copies = np.empty(0, dtype=int), None
    if config.harden:
        originals, copies = raised_copies(split, config, np.bincount(truth))
        plain, truth = np.concatenate([plain, encoder.plain(copies)]), np.concatenate([truth, truth[originals]])
    return TrainingSet(Inputs(plain, encoder.hats()), truth, originals, copies)


def _with_smote(plain: np.ndarray, truth: np.ndarray, encoder: Encoder, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A class at a time, since a small class has fewer neighbours. A class of one record gets nothing."""
    numbers, categories = _numbers_and_categories(encoder)
    sizes = np.bincount(truth)
    wanted = min(sizes.max(), SMOTE_RECORDS)
    records, classes = [plain], [truth]
    for code in np.flatnonzero((sizes > 1) & (sizes < wanted)).tolist():
        rows = np.append(np.flatnonzero(truth == code), np.argmax(truth != code))  # SMOTE wants a second class
        # Each category becomes one column, so that SMOTE picks among its values and never blends them.
        places = [plain[rows, span] @ np.arange(1, span.stop - span.start + 1) for span in categories]
        table = np.column_stack([plain[rows][:, numbers], *places])
        neighbours = min(_NEIGHBOURS, sizes[code] - 1)
        smote = _smote(
            len(numbers), len(categories), sampling_strategy={code: wanted}, k_neighbors=neighbours, random_state=seed
        )
        with_synthetic, _ = smote.fit_resample(table, truth[rows])
        made = with_synthetic[len(rows) :]

        more = np.zeros((len(made), plain.shape[1]), dtype=np.float32)
        more[:, numbers] = made[:, : len(numbers)]
        for span, place in zip(categories, made[:, len(numbers) :].T, strict=True):
            more[:, span] = place[:, None] == np.arange(1, span.stop - span.start + 1)
        records.append(more)
        classes.append(np.full(len(made), code))
    return np.concatenate(records), np.concatenate(classes)


def _numbers_and_categories(encoder: Encoder) -> tuple[list[int], list[slice]]:
    """The inputs that are numbers, and the one-hot groups. A flag for a missing value is a group of one."""
    numbers, categories = [], []
    for item, span in zip(encoder.inputs, encoder.spans.values(), strict=True):
        if isinstance(item, NumberInput):
            numbers.append(span.start)
            span = slice(span.start + 1, span.stop)
        if span.start < span.stop:
            categories.append(span)
    return numbers, categories


def _smote(numbers: int, categories: int, **options: Any) -> Any:
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC  # slow to import

    if not categories:
        return SMOTE(**options)
    if not numbers:
        return SMOTEN(**options)
    return SMOTENC(list(range(numbers, numbers + categories)), **options)
