"""The typical normal record, against which every verdict is explained."""

import math
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from idsenv.data.encoder import HUGE, Encoder, NumberInput, TextInput
from idsenv.data.frames import Frame, columns_at
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.records import Records
from idsenv.detector.guard import Guard

type Value = float | str | None  # one cell of a record, in its file's own units. None is a missing value

_MOST_RECORDS = 20_000


class Typical(BaseModel):
    """Each feature's value is found alone, so the whole is usually no real record."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    values: dict[str, Value]
    traffic: Literal["normal", "all"]  # all, where no class is normal
    statistic: Literal["median", "mean"] = "median"  # for text, it is the commonest value
    is_from_records: bool = True  # or else it was worked out from a model that held none


def typical_of(encoder: Encoder, training: Records, normal: str | None) -> Typical:
    is_normal = np.asarray(training.classes == normal)
    rows = training.rows[is_normal] if is_normal.any() else training.rows
    return typical_of_rows(encoder, training.frame, rows, "normal" if is_normal.any() else "all")


def typical_of_rows(encoder: Encoder, frame: Frame, rows: np.ndarray, traffic: Literal["normal", "all"]) -> Typical:
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_RECORDS])
    values: dict[str, Value] = {}
    for item, column in zip(encoder.inputs, columns_at(frame, encoder.features, rows), strict=True):
        is_text = isinstance(item, TextInput)
        values[item.name] = _commonest(as_words(column)) if is_text else _median(as_numbers(column))
    return Typical(values=values, traffic=traffic)


def _median(numbers: np.ndarray) -> float | None:
    """As a value that occurs. None if most are missing."""
    if np.isnan(numbers).mean() > 0.5:
        return None
    return float(np.quantile(numbers[~np.isnan(numbers)].clip(-HUGE, HUGE), 0.5, method="higher"))


def _commonest(words: pd.Categorical) -> str | None:
    commonest = pd.Series(words).value_counts(dropna=False).idxmax()
    return None if pd.isna(commonest) else str(commonest)


def typical_without_records(encoder: Encoder, guard: Guard | None) -> Typical:
    """For a bundle that holds none. Its guard knows the mean of normal traffic, and its encoder that of all traffic."""
    values: dict[str, Value] = {}
    if guard is None:
        for item in encoder.inputs:
            values[item.name] = item.fill if isinstance(item, NumberInput) else None
        return Typical(values=values, traffic="all", is_from_records=False)
    for item, span in zip(guard.encoder.inputs, guard.encoder.spans.values(), strict=True):
        means = guard.centre[span]
        if isinstance(item, TextInput):
            values[item.name] = item.categories[means.argmax()] if item.categories else None
        else:
            values[item.name] = float(f"{guard.encoder.number_for(item, means[:1])[0]:.3g}")
    return Typical(values=values, traffic="normal", statistic="mean", is_from_records=False)


def value_text(value: Value) -> str:
    """A cell as people write it. A whole number is exact, and any other keeps four digits."""
    if value is None:
        return "missing"
    if isinstance(value, str):
        return value
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinite"
    if abs(value) >= 1e15:
        return f"{value:.4g}"
    if abs(value) >= 1000 or value == round(value):
        whole = round(value)
        return f"{whole:,}" if abs(whole) >= 100_000 else str(whole)  # a port has no comma
    return f"{value:.4g}"


def values_of(encoder: Encoder, frame: Frame, row: int) -> dict[str, Value]:
    """One record's features, as its file has them."""
    values: dict[str, Value] = {}
    for item, column in zip(encoder.inputs, columns_at(frame, encoder.features, np.array([row])), strict=True):
        [cell] = as_words(column) if isinstance(item, TextInput) else as_numbers(column).tolist()
        values[item.name] = None if pd.isna(cell) else cell
    return values


def frame_of(encoder: Encoder, values: dict[str, Value]) -> pd.DataFrame:
    """One record as a table that a detector can judge."""
    columns = {}
    for item in encoder.inputs:
        cell = [values[item.name]]
        is_text = isinstance(item, TextInput)
        columns[item.name] = pd.Categorical(pd.array(cell, dtype="str")) if is_text else np.array(cell, dtype=float)
    return pd.DataFrame(columns)
