"""Features as network inputs. Fitted on training rows only, and stored as plain JSON."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from idsenv.config import Scaling
from idsenv.data.identity import Kind
from idsenv.data.labels import class_counts
from idsenv.data.reading.cells import as_numbers, as_words

MAX_CATEGORIES = 100
CLIP = 10.0
HUGE = 1e100  # far past any measurement, and safe to square
_BLOCK_CELLS = 4_000_000

Rows = np.ndarray | slice


class NumberInput(BaseModel):
    """One input, and a second that flags gaps if training had any."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Literal["number"] = "number"
    name: str
    fill: float
    low: float
    high: float
    centre: float
    scale: float = Field(gt=0)
    flags_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps


class TextInput(BaseModel):
    """One input for each lower-cased category. Any other value, or a gap, sets none of them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["text"] = "text"
    name: str
    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories)


class Encoder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scaling: Scaling
    inputs: list[Annotated[NumberInput | TextInput, Field(discriminator="kind")]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, rows: Rows, features: dict[str, Kind], scaling: Scaling) -> Self:
        inputs = [
            _fit_text(name, as_words(frame[name])[rows])
            if kind == "text"
            else _fit_number(name, as_numbers(frame[name])[rows], scaling)
            for name, kind in features.items()
        ]
        return cls(scaling=scaling, inputs=inputs)

    @property
    def width(self) -> int:
        return sum(item.width for item in self.inputs)

    @property
    def features(self) -> dict[str, Kind]:
        return {item.name: item.kind for item in self.inputs}

    @property
    def spans(self) -> dict[str, slice]:
        """Which inputs each source feature fills."""
        ends = np.cumsum([item.width for item in self.inputs]).tolist()
        return {item.name: slice(end - item.width, end) for item, end in zip(self.inputs, ends, strict=True)}

    def outside(self, frame: pd.DataFrame, rows: Rows = slice(None)) -> np.ndarray:
        """Whether each record has a number outside the training range, or a category without an input."""
        found = np.zeros(len(frame), dtype=bool)[rows]
        for item in self.inputs:
            if isinstance(item, TextInput):
                words = as_words(frame[item.name])
                found |= np.append(~words.categories.str.lower().isin(item.categories), False)[words.codes[rows]]
            else:
                numbers = as_numbers(frame[item.name])[rows]
                found |= (numbers < item.low) | (numbers > item.high)
        return found

    def transform(self, frame: pd.DataFrame, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(frame)) if rows is None else rows
        encoded = np.zeros((len(rows), self.width), dtype=np.float32)
        spans = self.spans
        for item in self.inputs:
            if isinstance(item, TextInput):
                words = as_words(frame[item.name])
                position = np.append(pd.Index(item.categories).get_indexer(words.categories.str.lower()), -1)
                hot = position[words.codes[rows]]
                known = np.flatnonzero(hot >= 0)
                encoded[known, spans[item.name].start + hot[known]] = 1
        numeric = [item for item in self.inputs if isinstance(item, NumberInput)]
        columns = [as_numbers(frame[item.name]) for item in numeric]
        step = _BLOCK_CELLS // max(self.width, 1) + 1
        for start in range(0, len(rows), step):
            block, some = encoded[start : start + step], rows[start : start + step]
            for item, column in zip(numeric, columns, strict=True):
                numbers, first = column[some], spans[item.name].start
                plain = _plain(numbers, item.fill, item.low, item.high, self.scaling)
                block[:, first] = np.clip((plain - item.centre) / item.scale, -CLIP, CLIP)
                if item.flags_gaps:
                    block[:, first + 1] = np.isnan(numbers)
        return encoded


def _fit_text(name: str, words: pd.Categorical) -> TextInput:
    counts = pd.Series(class_counts(words), dtype=np.int64).rename(str.lower).groupby(level=0).sum()
    return TextInput(name=name, categories=sorted(counts.nlargest(MAX_CATEGORIES).index))


def _fit_number(name: str, numbers: np.ndarray, scaling: Scaling) -> NumberInput:
    finite = np.clip(numbers[np.isfinite(numbers)], -HUGE, HUGE)
    low, high, fill = (finite.min(), finite.max(), np.sort(finite)[len(finite) // 2]) if len(finite) else (0, 0, 0)
    plain = _plain(numbers, fill, low, high, scaling)
    centre, scale = (low, high - low) if scaling == "minmax" else (plain.mean(), plain.std())
    return NumberInput(
        name=name,
        fill=fill,
        low=low,
        high=high,
        centre=centre,
        scale=scale if low < high and scale > 1 / HUGE else 1,
        flags_gaps=bool(np.isnan(numbers).any()),
    )


def _plain(numbers: np.ndarray, fill: float, low: float, high: float, scaling: Scaling) -> np.ndarray:
    """Finite numbers, on a signed log scale if that is the scaling."""
    if not np.abs(numbers).max(initial=0) < HUGE:
        numbers = np.clip(np.nan_to_num(numbers, nan=fill, posinf=high, neginf=low), -HUGE, HUGE)
    return np.copysign(np.log1p(np.abs(numbers)), numbers) if scaling == "log-standard" else numbers
