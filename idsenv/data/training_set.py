"""What a learner trains on: the encoded training records and, with SMOTE, synthetic ones beside them."""

import numpy as np

from idsenv.config import RunConfig
from idsenv.data.encoder import Encoder, Inputs
from idsenv.data.split import Split

SMOTE_RECORDS = 10_000  # a class is filled up to the largest one's size, or to this
_NEIGHBOURS = 5


def training_set(split: Split, config: RunConfig, encoder: Encoder) -> tuple[Inputs, np.ndarray]:
    """The inputs, and each record's index among the split's classes."""
    plain = split.once("inputs", encoder.without_bins(), lambda: encoder.plain(split.train.frame, split.train.rows))
    truth = split.train.codes(split.classes)
    if config.class_balance == "smote":
        plain, truth = _with_smote(plain, truth, config.seed)
    return Inputs(plain, encoder.ramps()), truth


def _with_smote(plain: np.ndarray, truth: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A class at a time, since a small class has fewer neighbours. A class of one record gets nothing."""
    from imblearn.over_sampling import SMOTE  # slow to import

    sizes = np.bincount(truth)
    wanted = min(sizes.max(), SMOTE_RECORDS)
    records, classes = [plain], [truth]
    for code in np.flatnonzero((sizes > 1) & (sizes < wanted)).tolist():
        rows = np.append(np.flatnonzero(truth == code), np.argmax(truth != code))  # SMOTE wants a second class
        smote = SMOTE(
            sampling_strategy={code: wanted}, k_neighbors=min(_NEIGHBOURS, sizes[code] - 1), random_state=seed
        )
        more_records, more_classes = smote.fit_resample(plain[rows], truth[rows])
        records.append(more_records[len(rows) :])
        classes.append(more_classes[len(rows) :])
    return np.concatenate(records), np.concatenate(classes)
