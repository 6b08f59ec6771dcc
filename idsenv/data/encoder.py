"""Features as network inputs. Fitted on training rows only, and stored as plain JSON."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from idsenv.data.frames import Frame, Rows, columns_at
from idsenv.data.identity import Kind, compared_as
from idsenv.data.labels import class_counts
from idsenv.data.reading.cells import TRUTH_VALUES, as_numbers, as_words
from idsenv.settings import Scaling

MAX_CATEGORIES = 100
CLIP = 10.0
HUGE = 1e100  # far past any measurement, and safe to square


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
    """One input for each category, in lower case unless it is cased text. Any other value, or a gap, sets none."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["text", "cased text"] = "text"
    name: str
    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories)

    def positions(self, words: pd.Categorical) -> np.ndarray:
        """Each record's place among the categories, or -1."""
        places = pd.Index(self.categories).get_indexer(compared_as(words.categories, self.kind))
        if set(self.categories) <= TRUTH_VALUES.keys():  # Zeek writes T in text, and true in JSON
            by_truth = {TRUTH_VALUES[category]: place for place, category in enumerate(self.categories)}
            for index in np.flatnonzero(places < 0):
                places[index] = by_truth.get(TRUTH_VALUES.get(words.categories[index].lower(), -1), -1)
        return np.asarray(np.append(places, -1)[words.codes])


class Encoder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scaling: Scaling
    inputs: list[Annotated[NumberInput | TextInput, Field(discriminator="kind")]]

    @classmethod
    def fit(cls, frame: Frame, rows: Rows, features: dict[str, Kind], scaling: Scaling) -> Self:
        inputs = [
            _fit_number(name, as_numbers(values), scaling)
            if kind == "number"
            else _fit_text(name, as_words(values), kind)
            for (name, kind), values in zip(features.items(), columns_at(frame, features, rows), strict=True)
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

    def outside(self, frame: Frame, rows: Rows = None) -> np.ndarray:
        """Whether each record has a number outside the training range, or a category without an input."""
        found = np.zeros(len(frame if rows is None else rows), dtype=bool)
        for item, values in zip(self.inputs, columns_at(frame, self.features, rows), strict=True):
            if isinstance(item, TextInput):
                words = as_words(values)
                found |= (item.positions(words) < 0) & (words.codes >= 0)
            else:
                numbers = as_numbers(values)
                found |= (numbers < item.low) | (numbers > item.high)
        return found

    def transform(self, frame: Frame, rows: Rows = None) -> np.ndarray:
        """A column at a time, so that a table on disk is read only once."""
        encoded = np.zeros((len(frame if rows is None else rows), self.width), dtype=np.float32)
        columns = zip(self.inputs, self.spans.values(), columns_at(frame, self.features, rows), strict=True)
        for item, span, values in columns:
            if isinstance(item, TextInput):
                positions = item.positions(as_words(values))
                known = np.flatnonzero(positions >= 0)
                encoded[known, span.start + positions[known]] = 1
                continue
            numbers = as_numbers(values)
            plain = _plain(numbers, item.fill, item.low, item.high, self.scaling)
            encoded[:, span.start] = np.clip((plain - item.centre) / item.scale, -CLIP, CLIP)
            if item.flags_gaps:
                encoded[:, span.start + 1] = np.isnan(numbers)
        return encoded


def _fit_text(name: str, words: pd.Categorical, kind: Kind) -> TextInput:
    counts = pd.Series(class_counts(words), dtype=np.int64)
    commonest = counts.groupby(compared_as(counts.index.astype("str"), kind)).sum().nlargest(MAX_CATEGORIES)
    return TextInput(name=name, kind="text" if kind == "text" else "cased text", categories=sorted(commonest.index))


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
