"""A trained model as users hold it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from idsenv.data.encoder import Encoder
from idsenv.data.frames import Frame
from idsenv.data.inputs import Inputs
from idsenv.data.labels import Labels
from idsenv.data.reading.meter import Meter
from idsenv.data.records import Records
from idsenv.detector.guard import MAX_INPUTS, Guard, records_needed
from idsenv.detector.metrics import Score, Tally
from idsenv.detector.network import Layer, alarm_margins, q_values
from idsenv.detector.typical import Typical
from idsenv.errors import UserError

_BLOCK_CELLS = 4_000_000
NOT_DENSE = "its network is not made of dense ReLU layers alone, and idsenv can keep and run only such a network"


class Measures(NamedTuple):
    """What the network and the guard make of some records, before any rule is applied."""

    q: np.ndarray
    novelty: np.ndarray | None

    def where(self, keep: np.ndarray) -> Measures:
        return Measures(self.q[keep], None if self.novelty is None else self.novelty[keep])


class Decisions(NamedTuple):
    verdicts: np.ndarray  # indices into the detector's classes
    unfamiliar: np.ndarray  # true where only the guard raised the alarm, so the class is a best guess


@dataclass(frozen=True)
class Detector:
    """Encoder, weights and decision rule. Test scores, pages and downloads all go through it."""

    encoder: Encoder
    layers: list[Layer]
    classes: list[str]
    labels: Labels
    typical: Typical  # the record against which verdicts are explained
    guard: Guard | None = None
    alarm_threshold: float = 0.0
    novelty_budget: float = 0.0
    usual_outside: float = 0.0  # the share of validation records with a value outside the training range
    is_recalibrated: bool = False  # the guard has been fitted to other traffic than the agent's
    matched_threshold: float | None = None  # at which the agent alone raises as many false alarms as with the guard
    meter: Meter | None = None  # if it learned from packet captures
    answered: tuple[int, ...] = ()  # the keys of the records whose class a review gave it. They are never scored
    common_columns: bool = False  # any flow tool's file is converted for it
    own_network: Callable[[Inputs], np.ndarray] | None = None  # gives the scores where `layers` cannot, and is empty

    def __repr__(self) -> str:
        hidden = ["its own network"] if self.own_network else self.layer_sizes
        sizes = " > ".join(map(str, [self.encoder.width, *hidden, len(self.classes)]))
        return f"<Detector: {sizes}{'' if self.cutoff is None else ', with its guard'}>"

    @property
    def layer_sizes(self) -> list[int]:
        return [len(biases) for _, biases in self.layers[:-1]]

    @property
    def normal(self) -> int | None:
        return self.classes.index(self.labels.normal) if self.labels.normal in self.classes else None

    @property
    def cutoff(self) -> float | None:
        """The novelty past which the guard raises an alarm; None while it is off."""
        return self.guard.cutoff(self.novelty_budget) if self.guard and self.normal is not None else None

    def why_guard_is_off(self) -> str | None:
        """The reason, if it was asked for and cannot be had."""
        if not self.novelty_budget or self.cutoff is not None:
            return None
        if self.normal is None:
            return "The novelty guard is off: the data has no normal class."
        if self.encoder.plain_width > MAX_INPUTS:
            return f"The novelty guard is off: it takes at most {MAX_INPUTS:,} inputs."
        return (
            f"The novelty guard is off: too few normal records. A budget of {100 * self.novelty_budget:g}% needs "
            f"{records_needed(self.novelty_budget):,} of them to calibrate on, and "
            f"{len(self.guard.calibration) if self.guard else 0:,} could be spared."
        )

    def with_rule(self, alarm_threshold: float, novelty_budget: float) -> Self:
        return replace(self, alarm_threshold=alarm_threshold, novelty_budget=novelty_budget, matched_threshold=None)

    def agent_alone(self) -> Self:
        return replace(self, guard=None, novelty_budget=0.0, matched_threshold=None)

    def matched_on(self, normal: Measures) -> Self:
        """With `matched_threshold` worked out from these normal records."""
        if self.cutoff is None or not len(normal.q):
            return self
        false_alarms = int((self.decide(normal).verdicts != self.normal).sum())
        _, margins = self.margins(normal.q)
        margins = np.sort(margins)[::-1]  # highest first
        threshold = float(margins[min(false_alarms, len(margins) - 1)])
        return replace(self, matched_threshold=min(threshold, self.alarm_threshold))

    def matched_agent(self) -> Self | None:
        """The guard's fair rival: the agent alone, with its threshold lowered to the same false alarms."""
        if self.matched_threshold is None:
            return None
        return replace(self.agent_alone(), alarm_threshold=self.matched_threshold)

    def q_values(self, inputs: Inputs) -> np.ndarray:
        return self.own_network(inputs) if self.own_network else q_values(self.layers, inputs)

    def check_is_dense(self) -> None:
        """Before any use of its weights, other than scoring."""
        if self.own_network:
            raise UserError(f"This model can only give verdicts: {NOT_DENSE}.")

    def measure(self, frame: Frame, rows: np.ndarray | None = None, novelty: bool = True) -> Measures:
        rows = np.arange(len(frame)) if rows is None else rows
        guard = self.guard if novelty else None
        is_shared = guard is not None and guard.encoder == self.encoder.without_bins()
        hats = self.encoder.hats()
        q, distances = [], []
        for block in np.array_split(rows, len(rows) * self.encoder.plain_width // _BLOCK_CELLS + 1):
            plain = self.encoder.plain(frame, block)
            q.append(self.q_values(Inputs(plain, hats)))
            if guard:
                distances.append(guard.novelty(plain if is_shared else guard.encoder.plain(frame, block)))
        return Measures(np.concatenate(q), np.concatenate(distances) if guard else None)

    def margins(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each record's best attack, and how far its Q-value is above normal's."""
        assert self.normal is not None
        return alarm_margins(q, self.normal)

    def decide(self, measures: Measures) -> Decisions:
        unfamiliar = np.zeros(len(measures.q), dtype=bool)
        if self.normal is None:
            return Decisions(measures.q.argmax(axis=1), unfamiliar)
        best_attack, margin = self.margins(measures.q)
        alarm = margin > self.alarm_threshold
        if (cutoff := self.cutoff) is not None and measures.novelty is not None:
            unfamiliar = ~alarm & (measures.novelty > cutoff)
        return Decisions(np.where(alarm | unfamiliar, best_attack, self.normal), unfamiliar)

    def verdicts(self, frame: Frame, rows: np.ndarray | None = None) -> np.ndarray:
        """For each record, an index into `classes`."""
        return self.decide(self.measure(frame, rows, novelty=self.cutoff is not None)).verdicts

    def score(self, records: Records, measures: Measures | None = None) -> Score:
        verdicts = self.decide(measures).verdicts if measures else self.verdicts(records.frame, records.rows)
        return Tally(self.classes, self.labels.normal).add(records.classes, verdicts).score()
