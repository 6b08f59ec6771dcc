"""Picking the records whose answers would teach a model most: those it is unsure of, and those unlike any it knows."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd
from pydantic import BaseModel

from idsenv.data.answers import features_of
from idsenv.data.audit.leaks import ADDRESS, TIME
from idsenv.data.dataset import Dataset
from idsenv.data.frames import in_memory, view
from idsenv.data.identity import record_keys
from idsenv.data.inputs import Inputs
from idsenv.data.reading.cells import number_text
from idsenv.data.records import Records
from idsenv.data.times import seconds_of
from idsenv.detector.model import Detector
from idsenv.errors import UserError

ROUND, MOST_ASKED = 25, 1000
_CANDIDATES, _KNOWN_RECORDS, _BLOCK = 20_000, 4000, 2000
_HEAVIEST_SHARE, _NOVELTY_CAP = 0.4, 0.9
_UNUSUAL_SHOWN = 5
_EARLIEST_DATE = 0.8e9  # in 1995. Fewer seconds than this were not counted from 1970
_OWN_COLUMNS = ["row", "answer", "verdict", "why"]


class Question(BaseModel):
    """One record to ask about, in readable form."""

    row: int  # counted from 0
    verdict: str
    why: str
    context: dict[str, str]  # its time and addresses
    record: dict[str, str]
    unusual: list[str]  # the features that are farthest from normal training traffic


def pick_questions(
    detector: Detector, known: Records, traffic: Dataset, count: int, passed_over: Collection[int] = (), seed: int = 0
) -> list[Question]:
    """`known` are the training records, earlier answers included. No copy of a row in `passed_over` is picked."""
    if not 1 <= count <= MOST_ASKED:
        raise UserError(f"Ask about 1 to {MOST_ASKED:,} records at a time.")
    encoder, rng = detector.encoder, np.random.default_rng(seed)
    frame = features_of(traffic, encoder.features)
    rows = rng.permutation(open_rows(detector, traffic, passed_over))[:_CANDIDATES]
    if not len(rows):
        return []
    plain = encoder.plain(frame, rows)
    detector.check_is_dense()
    q = detector.q_values(Inputs(plain, encoder.hats()))
    best_two = np.sort(q, axis=1)[:, -2:]
    doubt = np.clip(1 - (best_two[:, 1] - best_two[:, 0]) / 2, 0, 1)
    distances = _squared_distances(plain, encoder.plain(known.frame, _known_rows(known, rng)))
    novelty = np.minimum(distances / max(np.quantile(distances, _NOVELTY_CAP), 1e-6), 1)
    picked, group_sizes = _spread_out(plain, doubt + novelty + 1e-6, count, seed)

    reasons = []
    for place, size in zip(picked, group_sizes, strict=True):
        second, first = (detector.classes[index] for index in np.argsort(q[place])[-2:])
        reason = f"The model is unsure between {first} and {second}."
        if max(novelty[place], doubt[place]) < 0.5:
            reason = "An answer here checks many records at once."
        elif novelty[place] > doubt[place]:
            reason = "It is unlike the records that the model has learned from."
        reasons.append(f"{reason} It stands for a group of {size:,}." if size > 1 else reason)
    return described(detector, known, traffic, rows[picked], reasons)


def open_rows(detector: Detector, traffic: Dataset, passed_over: Collection[int]) -> np.ndarray:
    """The first row of each distinct record that has been neither answered nor passed over."""
    features = detector.encoder.features
    keys = record_keys(features_of(traffic, features), features)
    closed = np.append(keys[np.array(list(passed_over), dtype=int)], np.array(detector.answered, dtype=np.uint64))
    return np.flatnonzero(~pd.Series(keys).duplicated().to_numpy() & ~np.isin(keys, closed))


def described(
    detector: Detector, known: Records, traffic: Dataset, rows: np.ndarray, reasons: list[str]
) -> list[Question]:
    encoder = detector.encoder
    records = in_memory(view(features_of(traffic, encoder.features), rows))
    normal_rows = known.rows[np.asarray(known.classes == detector.labels.normal)]
    usual = normal_rows if len(normal_rows) else known.rows
    usual_inputs = encoder.plain(known.frame, usual[:: len(usual) // _BLOCK + 1])
    oddness = np.abs(encoder.plain(records) - usual_inputs.mean(axis=0)) / (usual_inputs.std(axis=0) + 0.3)
    by_feature = pd.DataFrame({name: oddness[:, span].max(axis=1, initial=0) for name, span in encoder.spans.items()})
    context = _context(traffic, rows)
    return [
        Question(
            row=row,
            verdict=detector.classes[verdict],
            why=reasons[place],
            context={name: _text(context[name].iloc[place]) for name in context},
            record={name: _text(value) for name, value in records.iloc[place].items()},
            unusual=list(by_feature.iloc[place].nlargest(_UNUSUAL_SHOWN).index),
        )
        for place, (row, verdict) in enumerate(zip(rows, detector.verdicts(records), strict=True))
    ]


def as_table(questions: list[Question]) -> pd.DataFrame:
    """`row` counts from 1 here, and `answer` is empty."""
    rows = []
    for question in questions:
        own = {"row": question.row + 1, "answer": "", "verdict": question.verdict, "why": question.why}
        cells = question.context | question.record
        rows.append(own | {table_column(name): text for name, text in cells.items()})
    return pd.DataFrame(rows, columns=None if rows else _OWN_COLUMNS)


def table_column(name: str) -> str:
    """What a column of the traffic is called in a table of questions."""
    return f"input_{name}" if name.lower() in _OWN_COLUMNS else name


def _context(traffic: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """The records' times and addresses, with dates written out."""
    ignored = traffic.choices.ignored
    names = [name for name, why in ignored.items() if why in (TIME, ADDRESS)]
    context = in_memory(view(traffic.train, rows, names))
    for name in context:
        if ignored[name] == TIME and context[name].dtype == float:
            seconds = seconds_of(name, context[name].to_numpy())
            if seconds.min() > _EARLIEST_DATE:
                context[name] = pd.to_datetime(seconds, unit="s").strftime("%Y-%m-%d %H:%M:%S UTC")
    return context


def _text(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else number_text(round(value, 6))
    return str(value)


def _known_rows(known: Records, rng: np.random.Generator) -> np.ndarray:
    """A sample of the old records, and the answered ones. Those are known by being repeated most."""
    rows, copies = np.unique(known.rows, return_counts=True)
    most_repeated = np.argsort(-copies, kind="stable")[: min(_KNOWN_RECORDS, (copies > 1).sum())]
    return np.union1d(rng.permutation(rows)[:_KNOWN_RECORDS], rows[most_repeated])


def _squared_distances(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """From each point to the nearest known one."""
    lengths = (known**2).sum(axis=1)
    blocks = np.array_split(points, len(points) // _BLOCK + 1)
    nearest = [(lengths - 2 * block @ known.T).min(axis=1) for block in blocks]
    return np.asarray(np.maximum(np.concatenate(nearest) + (points**2).sum(axis=1), 0))


def _spread_out(points: np.ndarray, weights: np.ndarray, count: int, seed: int) -> tuple[list[int], list[int]]:
    """Weighted k-means, then the heavy point nearest each centre. Gives those, and their groups' sizes."""
    from sklearn.cluster import KMeans  # slow to import

    count = min(count, len(points))
    with warnings.catch_warnings(action="ignore"):  # about fewer distinct points than centres
        means = KMeans(count, n_init=1, max_iter=20, random_state=seed).fit(points, sample_weight=weights)
    heavy = np.argsort(-weights, kind="stable")[: max(count, round(_HEAVIEST_SHARE * len(points)))]
    distances = means.transform(points[heavy])
    sizes = np.bincount(means.labels_, minlength=count)
    order = np.argsort(-sizes, kind="stable")
    picked = []
    for centre in order:
        nearest = distances[:, centre].argmin()
        distances[nearest] = np.inf
        picked.append(int(heavy[nearest]))
    return picked, sizes[order].tolist()
