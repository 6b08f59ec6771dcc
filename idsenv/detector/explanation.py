"""Why a detector gave its verdict on a record, in the features' own names and units."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from idsenv.data.encoder import Encoder, TextInput
from idsenv.data.frames import Frame, in_memory, view
from idsenv.data.identity import record_keys
from idsenv.data.records import Records
from idsenv.detector.model import Decisions, Detector
from idsenv.detector.network import q_values_from_sums
from idsenv.detector.shapley import ValueOfSums, shapley_values
from idsenv.detector.typical import Typical, Value, frame_of, value_text, values_of
from idsenv.words import listed

MODEL_NOT_ATTACK = "This explains the model, and not the attack: a model can be right for a poor reason."
QUICK_ORDERS = 16  # where many records are explained

_MOST_ORDERS, _FEWEST_ORDERS = 256, 8
_MOST_PRODUCTS = 5e9  # for one explanation. A very large network gets fewer orders
_MOST_NAMED = 3  # features in a sentence
_RECORDS_AT_A_TIME = 1024
_MOST_SAMPLED, _MOST_SAMPLED_OF_A_CLASS, _FEWEST_SAMPLED_OF_A_CLASS = 500, 100, 10


@dataclass(frozen=True)
class Explanation:
    """`value` is the verdict's Q-value less the alternative's. For an alarm of the guard alone, it is the novelty."""

    verdict: str
    alternative: str  # normal for an alarm, and otherwise the best other class
    is_alarm: bool | None  # None where no class is normal
    by_guard: bool
    value: float
    base: float  # the same value for the typical record
    needed: float  # what the value must pass for this verdict. An alarm threshold or the guard moves it from 0
    contributions: dict[str, float]  # highest first. They add up to `value - base`
    record: dict[str, Value]
    unknown: list[str]  # the features whose category has no input in the model
    typical: Typical
    typical_is_alarm: bool  # the model raises an alarm even for the typical record
    q_values: dict[str, float]

    @property
    def sentence(self) -> str:
        """The reason for the verdict, in plain words."""
        typical = "the typical normal record" if self.typical.traffic == "normal" else "the typical record"
        if not any(self.contributions.values()):
            return f"To the model, this record is the same as {typical}."
        if self.is_alarm is False and self.value < 0:
            start = f"The model prefers {self.alternative}, but by less than the alarm threshold"
            return f"{start}, {self._because(-1)}." if self.base >= 0 else f"{start}{self._strongest(-1)}."
        if self.typical_is_alarm:
            if self.is_alarm:
                return f"The model raises an alarm even for {typical}{self._strongest(1)}."
            return f"The model raises an alarm for {typical} but not for this one{self._strongest(1)}."
        if self.is_alarm is False:
            return f"Its differences from {typical} are not enough for an alarm{self._strongest(-1)}."
        if self.is_alarm is None and self.base > 0:
            return f"The model prefers {self.verdict} to {self.alternative} even for {typical}{self._strongest(1)}."
        because = self._because(1)
        if self.by_guard:
            return f"The guard finds it unfamiliar, {because}."
        if self.value < 0:
            return f"The model prefers {self.alternative}, but by too little for the low alarm threshold, {because}."
        return f"{because[0].upper()}{because[1:]}."

    def _pushes(self, direction: int) -> dict[str, float]:
        """The features that move the value up (1) or down (-1), strongest first."""
        pushes = {name: direction * amount for name, amount in self.contributions.items() if direction * amount > 0}
        return dict(sorted(pushes.items(), key=lambda item: -item[1]))

    def _because(self, direction: int) -> str:
        """It says "mostly" only of features that give more than half of all the push in that direction."""
        pushes = self._pushes(direction)
        names, amounts = list(pushes), list(pushes.values())
        if not names:
            return "by a very small difference"
        for count in range(1, _MOST_NAMED + 1):
            if sum(amounts[:count]) > sum(amounts) / 2:
                facts = [self._fact(name, is_short=count > 1) for name in names[:count]]
                return f"mostly because {listed(facts)}"
        return f"for many small reasons, of which the largest is that {self._fact(names[0])}"

    def _strongest(self, direction: int) -> str:
        names = list(self._pushes(direction))
        if not names:
            return ""
        goal = self.verdict if direction > 0 else self.alternative
        effect = "adds most to the novelty" if self.by_guard else f"points most to {goal}"
        return f", and what {effect} is that {self._fact(names[0])}"

    def _fact(self, name: str, is_short: bool = False) -> str:
        value, usual = self.record[name], self.typical.values[name]
        said = value_text(value)
        usually = "no value" if usual is None else value_text(usual)
        if said == usually:  # they differ only in digits that were rounded away
            said, usually = str(value), str(usual)
        if name in self.unknown:
            said = f'the unknown category "{said}"'
        if self.typical.statistic == "mean" and isinstance(usual, float):
            usually = f"about {usually}"
        who = "normal traffic" if self.typical.traffic == "normal" else "the typical record"
        return f"{name} is {said} ({who} has {usually})" if is_short else f"{name} is {said}, where {who} has {usually}"


class _FirstLayer:
    """Sums of weighted inputs. The network and the guard both begin with such a layer."""

    def __init__(self, encoder: Encoder, weights: np.ndarray, biases: np.ndarray, typical: Typical) -> None:
        self.encoder, self.weights = encoder, np.ascontiguousarray(weights)  # a row for each input
        [self.typical_inputs] = encoder.transform(frame_of(encoder, typical.values))
        self.typical_sums = self.typical_inputs @ weights + biases
        self.feature_of_input = encoder.feature_of_input()

    def changes(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features in which one record differs from the typical one, and what each adds to the sums."""
        differences = inputs - self.typical_inputs
        changed = np.flatnonzero(differences)
        features = np.unique(self.feature_of_input[changed])
        belongs = features[:, None] == self.feature_of_input[changed]
        return features, (belongs * differences[changed]) @ self.weights[changed]


class Explainer:
    """Explains any number of records for one detector."""

    def __init__(self, detector: Detector) -> None:
        detector.check_is_dense()
        self.detector = detector
        weights, biases = detector.layers[0]
        self._network = _FirstLayer(detector.encoder, weights.T, biases, detector.typical)

    @cached_property
    def _guard(self) -> _FirstLayer:
        guard = self.detector.guard
        assert guard is not None
        return _FirstLayer(guard.encoder, guard.whitening, -guard.centre @ guard.whitening, self.detector.typical)

    @cached_property
    def _typical_is_alarm(self) -> bool:
        detector = self.detector
        [verdict] = detector.verdicts(frame_of(detector.encoder, detector.typical.values))
        return detector.normal not in (None, verdict)

    def explain(self, frame: Frame, row: int = 0) -> Explanation:
        """`frame` has the detector's features, as for `Detector.measure`."""
        detector, rows = self.detector, np.array([row])
        measures = detector.measure(frame, rows, novelty=detector.cutoff is not None)
        decisions = detector.decide(measures)
        [q], [verdict], [by_guard] = measures.q, decisions.verdicts.tolist(), decisions.unfamiliar.tolist()
        [contributions] = self.contributions(frame, rows, measures.q, decisions, _MOST_ORDERS)
        alternative = self._alternative(q, verdict)
        layer, value_of = self._what_is_explained(verdict, alternative, by_guard)
        [base] = value_of(layer.typical_sums[None])
        value = measures.novelty[0] if by_guard and measures.novelty is not None else q[verdict] - q[alternative]
        names, record = list(detector.encoder.features), values_of(detector.encoder, frame, row)
        return Explanation(
            verdict=detector.classes[verdict],
            alternative=detector.classes[alternative],
            is_alarm=None if detector.normal is None else verdict != detector.normal,
            by_guard=by_guard,
            value=float(value),
            base=float(base),
            needed=self._needed(verdict, by_guard),
            contributions={names[at]: float(contributions[at]) for at in np.argsort(-contributions, kind="stable")},
            record=record,
            unknown=_unknown_categories(detector.encoder, record),
            typical=detector.typical,
            typical_is_alarm=self._typical_is_alarm,
            q_values=dict(zip(detector.classes, q.tolist(), strict=True)),
        )

    def contributions(
        self, frame: Frame, rows: np.ndarray, q: np.ndarray, decisions: Decisions, orders: int = QUICK_ORDERS
    ) -> np.ndarray:
        """A row for each of `rows`, whose Q-values and decisions are given, and a column for each feature."""
        features = self.detector.encoder.features
        _, firsts, copy_of = np.unique(record_keys(frame, features, rows), return_index=True, return_inverse=True)
        found = np.zeros((len(firsts), len(features)))
        for start in range(0, len(firsts), _RECORDS_AT_A_TIME):
            block = firsts[start : start + _RECORDS_AT_A_TIME]
            inputs = {self._network: self._network.encoder.transform(frame, rows[block])}
            if decisions.unfamiliar[block].any():
                inputs[self._guard] = self._guard.encoder.transform(frame, rows[block])
            for place, record in enumerate(block):
                verdict = decisions.verdicts[record]
                alternative = self._alternative(q[record], verdict)
                layer, value_of = self._what_is_explained(verdict, alternative, decisions.unfamiliar[record])
                changed, changes = layer.changes(inputs[layer][place])
                affordable = min(orders, self._orders(len(changed)))
                found[start + place, changed] = shapley_values(layer.typical_sums, changes, value_of, affordable)
        return found[copy_of]

    def _needed(self, verdict: int, by_guard: bool) -> float:
        detector = self.detector
        if by_guard and detector.cutoff is not None:
            return detector.cutoff
        if detector.normal is None:
            return 0.0
        return 0.0 - detector.alarm_threshold if verdict == detector.normal else detector.alarm_threshold

    def _alternative(self, q: np.ndarray, verdict: int) -> int:
        if self.detector.normal not in (None, verdict):
            return int(self.detector.normal)
        return int(np.where(np.arange(len(q)) == verdict, -np.inf, q).argmax())

    def _what_is_explained(self, verdict: int, alternative: int, by_guard: bool) -> tuple[_FirstLayer, ValueOfSums]:
        if by_guard and self.detector.guard:
            return self._guard, self.detector.guard.distance_to_nearest
        return self._network, partial(self._lead, verdict, alternative)

    def _lead(self, verdict: int, alternative: int, sums: np.ndarray) -> np.ndarray:
        q = q_values_from_sums(self.detector.layers, sums)
        return q[:, verdict] - q[:, alternative]

    def _orders(self, features: int) -> int:
        """The most that this network's size allows."""
        products_for_an_order = max(features, 1) * sum(weights.size for weights, _ in self.detector.layers[1:])
        return int(np.clip(_MOST_PRODUCTS / max(products_for_an_order, 1), _FEWEST_ORDERS, _MOST_ORDERS))


def _unknown_categories(encoder: Encoder, record: dict[str, Value]) -> list[str]:
    frame = frame_of(encoder, record)
    texts = [item for item in encoder.inputs if isinstance(item, TextInput) and record[item.name] is not None]
    return [item.name for item in texts if item.positions(frame[item.name].array)[0] < 0]


@dataclass(frozen=True)
class ClassImportance:
    """What moved the network to one verdict, over a sample of the records that got it."""

    records: int  # that got this verdict from the network
    explained: int  # the size of the sample
    mean: dict[str, float]  # each feature's mean contribution, highest first
    top: dict[str, int]  # in how many of the sampled records the feature was the largest reason


def class_importance(detector: Detector, records: Records, seed: int = 0) -> dict[str, ClassImportance]:
    """By verdict, for each class that the network gave to any of the records.

    The guard is left out, because its novelty is in other units than Q-values and cannot be added to them.
    """
    agent = detector.agent_alone()
    explainer, names, rng = Explainer(agent), list(agent.encoder.features), np.random.default_rng(seed)
    measures = agent.measure(records.frame, records.rows)
    verdicts = agent.decide(measures).verdicts
    given = np.unique(verdicts)
    size = np.clip(_MOST_SAMPLED // max(len(given), 1), _FEWEST_SAMPLED_OF_A_CLASS, _MOST_SAMPLED_OF_A_CLASS)
    is_sampled = np.zeros(len(records), dtype=bool)
    for verdict in given:
        is_sampled[rng.permutation(np.flatnonzero(verdicts == verdict))[:size]] = True
    sample, measures = in_memory(view(records.frame, records.rows[is_sampled], names)), measures.where(is_sampled)
    contributions = explainer.contributions(sample, np.arange(len(sample)), measures.q, agent.decide(measures))

    importance = {}
    for verdict in given:
        of_class = contributions[verdicts[is_sampled] == verdict]
        means = of_class.mean(axis=0)
        tops = np.bincount(of_class.argmax(axis=1)[of_class.max(axis=1) > 0], minlength=len(names))
        order = np.argsort(-means, kind="stable")
        importance[agent.classes[verdict]] = ClassImportance(
            records=int((verdicts == verdict).sum()),
            explained=len(of_class),
            mean={names[at]: float(means[at]) for at in order},
            top={names[at]: int(tops[at]) for at in order},
        )
    return importance
