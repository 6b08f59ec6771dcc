"""Features as network inputs. Fitted on training rows only, and stored as plain JSON."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator

from idsenv.config import Scaling
from idsenv.data.bins import NARROWEST_BIN, Hats, bins_for, quantile_edges
from idsenv.data.frames import Frame, Rows, columns_at
from idsenv.data.identity import Kind, compared_as
from idsenv.data.inputs import Inputs
from idsenv.data.labels import class_counts
from idsenv.data.reading.cells import TRUTH_VALUES, as_numbers, as_words
from idsenv.data.reading.ports import is_port_column, port_of

MAX_CATEGORIES = 100
CLIP = 10.0
HUGE = 1e100  # far past any measurement, and safe to square

ChooseEdges = Callable[[np.ndarray, int], list[float]]  # from a number's scaled values and the most bins


class NumberInput(BaseModel):
    """One input, and a second that flags missing values if training had any. Its hats come after all other inputs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Literal["number"] = "number"
    name: str
    fill: float
    low: float
    high: float
    centre: float
    scale: float = Field(gt=0)
    flags_gaps: bool
    edges: list[float] = Field([], max_length=256)  # of its bins, on the scale of its input. Each has a hat

    @field_validator("edges")
    @classmethod
    def _check_edges(cls, edges: list[float]) -> list[float]:
        if len(edges) == 1 or (np.diff(edges) < NARROWEST_BIN).any():
            raise ValueError("the edges must rise")
        return edges

    @property
    def width(self) -> int:
        return 2 if self.flags_gaps else 1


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
        if is_port_column(self.name):  # a dataset that was stored by 0.2.0 has `http` where files now give 80
            by_port = {str(port_of(word)): place for place, word in enumerate(self.categories) if port_of(word)}
            for index in np.flatnonzero(places < 0):
                places[index] = by_port.get(words.categories[index], -1)
        return np.asarray(np.append(places, -1)[words.codes])


class Encoder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scaling: Scaling
    inputs: list[Annotated[NumberInput | TextInput, Field(discriminator="kind")]]

    @classmethod
    def fit(
        cls,
        frame: Frame,
        rows: Rows,
        features: dict[str, Kind],
        scaling: Scaling,
        bins: int = 0,
        choose_edges: ChooseEdges = quantile_edges,
    ) -> Self:
        bins = bins_for(bins, list(features.values()).count("number"))
        inputs: list[NumberInput | TextInput] = []
        for (name, kind), values in zip(features.items(), columns_at(frame, features, rows), strict=True):
            if kind == "number":
                inputs.append(_fit_number(name, as_numbers(values), scaling, bins, choose_edges))
            else:
                inputs.append(_fit_text(name, as_words(values), kind))
        return cls(scaling=scaling, inputs=inputs)

    @property
    def width(self) -> int:
        return self.plain_width + sum(map(len, self.edges.values()))

    @property
    def plain_width(self) -> int:
        """Without the bins' hats."""
        return sum(item.width for item in self.inputs)

    @property
    def edges(self) -> dict[str, list[float]]:
        return {item.name: item.edges for item in self.inputs if isinstance(item, NumberInput) and item.edges}

    def without_bins(self) -> Encoder:
        inputs = [item.model_copy(update={"edges": []}) if item.kind == "number" else item for item in self.inputs]
        return Encoder(scaling=self.scaling, inputs=inputs)

    def hats(self) -> Hats:
        spans, edges = self.spans, self.edges
        return Hats([spans[name].start for name in edges], list(edges.values()))

    @property
    def features(self) -> dict[str, Kind]:
        return {item.name: item.kind for item in self.inputs}

    @property
    def spans(self) -> dict[str, slice]:
        """Which of the plain inputs each source feature fills."""
        ends = np.cumsum([item.width for item in self.inputs]).tolist()
        return {item.name: slice(end - item.width, end) for item, end in zip(self.inputs, ends, strict=True)}

    def feature_of_input(self) -> np.ndarray:
        """For each input, hats included, its source feature's place."""
        places = np.arange(len(self.inputs))
        hats = [len(item.edges) if isinstance(item, NumberInput) else 0 for item in self.inputs]
        return np.concatenate([places.repeat([item.width for item in self.inputs]), places.repeat(hats)])

    def number_for(self, item: NumberInput, inputs: np.ndarray) -> np.ndarray:
        """From values of a number's input back to its own units."""
        plain = inputs.astype(float) * item.scale + item.centre
        return np.copysign(np.expm1(np.abs(plain)), plain) if self.scaling == "log-standard" else plain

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
        """The network's inputs."""
        return self.compact(frame, rows)[:] if self.edges else self.plain(frame, rows)

    def compact(self, frame: Frame, rows: Rows = None) -> Inputs:
        """The same inputs, in a form that does not grow with the bins."""
        return Inputs(self.plain(frame, rows), self.hats())

    def plain(self, frame: Frame, rows: Rows = None) -> np.ndarray:
        """The inputs without their hats. A column at a time, so that a table on disk is read only once."""
        encoded = np.zeros((len(frame if rows is None else rows), self.plain_width), dtype=np.float32)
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


def _fit_number(name: str, numbers: np.ndarray, scaling: Scaling, bins: int, choose_edges: ChooseEdges) -> NumberInput:
    finite = np.clip(numbers[np.isfinite(numbers)], -HUGE, HUGE)
    low = high = fill = 0
    if len(finite):
        low, high = finite.min(), finite.max()
        fill = np.sort(finite)[len(finite) // 2]  # the median, as a value that occurs
    plain = _plain(numbers, fill, low, high, scaling)
    centre, scale = (low, high - low) if scaling == "minmax" else (plain.mean(), plain.std())
    if not (low < high and scale > 1 / HUGE):  # a constant column
        scale = 1
    return NumberInput(
        name=name,
        fill=fill,
        low=low,
        high=high,
        centre=centre,
        scale=scale,
        flags_gaps=bool(np.isnan(numbers).any()),
        edges=choose_edges(np.clip((plain - centre) / scale, -CLIP, CLIP), bins) if bins > 1 and len(plain) else [],
    )


def _plain(numbers: np.ndarray, fill: float, low: float, high: float, scaling: Scaling) -> np.ndarray:
    """Finite numbers, on a signed log scale if that is the scaling."""
    if not np.abs(numbers).max(initial=0) < HUGE:
        numbers = np.clip(np.nan_to_num(numbers, nan=fill, posinf=high, neginf=low), -HUGE, HUGE)
    return np.copysign(np.log1p(np.abs(numbers)), numbers) if scaling == "log-standard" else numbers
