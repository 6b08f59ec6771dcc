"""Choosing a validation record by its class and by what the model made of it. The address names only the record."""

import numpy as np
import streamlit as st

from idsenv.detector.explanation import Explainer
from idsenv.detector.typical import frame_of
from idsenv.ui import actions, address
from idsenv.ui.actions import Done
from idsenv.ui.opened import Opened

RECORD = "run.record"
_CAUGHT, _OTHER_ATTACK, _MISSED = "Caught", "Called another attack", "Missed"
_PASSED, _FALSE_ALARM = "No alarm", "False alarm"
_RIGHT, _WRONG = "Right", "Wrong"  # where no class is normal
_OUTCOMES = (_CAUGHT, _RIGHT, _OTHER_ATTACK, _FALSE_ALARM, _PASSED, _MISSED, _WRONG)  # the most telling first
_CLASSES_TRIED, _RECORDS_TRIED = 3, 2


class Examples:
    """The validation records, in groups by true class and outcome."""

    def __init__(self, opened: Opened) -> None:
        detector, records = opened.detector, opened.records["validation"]
        verdicts = detector.decide(opened.validation).verdicts
        self._opened = opened
        self.classes = records.classes.remove_unused_categories()
        is_right = records.codes(detector.classes) == verdicts
        cases = {_RIGHT: is_right, _WRONG: ~is_right}
        if detector.normal is not None:
            is_normal, is_alarm = np.asarray(self.classes == detector.labels.normal), verdicts != detector.normal
            cases = {
                _PASSED: is_normal & ~is_alarm,
                _FALSE_ALARM: is_normal & is_alarm,
                _CAUGHT: is_right,
                _OTHER_ATTACK: is_alarm,
                _MISSED: ~is_alarm,
            }
        self._outcomes = np.select(list(cases.values()), [_OUTCOMES.index(name) for name in cases])
        q = np.sort(opened.validation.q, axis=1)
        self._confidence = q[:, -1] - q[:, -2]

    def outcome_of(self, record: int) -> str:
        return _OUTCOMES[self._outcomes[record]]

    def outcomes(self, true_class: str) -> dict[str, int]:
        """Those that occur, with their counts."""
        counts = np.bincount(self._outcomes[self.classes == true_class], minlength=len(_OUTCOMES))
        return {name: int(count) for name, count in zip(_OUTCOMES, counts, strict=True) if count}

    def group(self, true_class: str, outcome: str) -> np.ndarray:
        """The more confident half comes first. Each half is shuffled, since similar records have similar scores."""
        found = np.flatnonzero((self.classes == true_class) & (self._outcomes == _OUTCOMES.index(outcome)))
        found = np.random.default_rng(0).permutation(found)
        confidence = self._confidence[found]
        return found[np.argsort(confidence < np.median(confidence), kind="stable")]

    def first(self, true_class: str, outcome: str = "") -> int:
        """With this outcome, if the class has it."""
        outcomes = self.outcomes(true_class)
        return int(self.group(true_class, outcome if outcome in outcomes else next(iter(outcomes)))[0])

    def telling(self) -> int:
        """A confident alarm, if any is caught. One with a clear reason is preferred, as its surface shows a border."""
        best = self._outcomes.min()
        counts = self.classes[self._outcomes == best].remove_unused_categories().value_counts()
        commonest = counts.nlargest(_CLASSES_TRIED).index
        tried = [int(record) for name in commonest for record in self.group(name, _OUTCOMES[best])[:_RECORDS_TRIED]]
        return next(filter(self._has_clear_reason, tried), tried[0])

    def _has_clear_reason(self, record: int) -> bool:
        """Whether typical values in its two strongest features would change the verdict."""
        detector, records = self._opened.detector, self._opened.records["validation"]
        explanation = Explainer(detector).explain(records.frame, records.rows[record])
        typical = {name: detector.typical.values[name] for name in list(explanation.contributions)[:2]}
        [verdict] = detector.verdicts(frame_of(detector.encoder, explanation.record | typical))
        return bool(detector.classes[verdict] != explanation.verdict)


def pick_record(opened: Opened, run_id: str) -> int:
    """The record's position among the validation records."""
    examples = Examples(opened)
    record: int = address.value(RECORD, -1)
    if record not in range(len(examples.classes)):
        record = examples.telling()
        address.show_default(RECORD, str(record))
    true_class, outcome = examples.classes[record], examples.outcome_of(record)
    counts, group = examples.outcomes(true_class), examples.group(true_class, outcome)
    firsts = {name: examples.first(name, outcome) for name in examples.classes.categories}
    firsts_by_outcome = {name: examples.first(true_class, name) for name in counts}
    following = int(np.roll(group, -1)[group == record][0])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = address.widget_key("run.true-class", true_class, lambda name: address.choose(RECORD, firsts[name]))
        st.selectbox("True class", list(firsts), key=key, width=200)
        key = address.widget_key(
            "run.outcome", outcome, lambda name: address.choose(RECORD, firsts_by_outcome.get(name, record)), counts
        )
        st.segmented_control(
            "Validation records", counts, format_func=lambda name: f"{name} ({counts[name]:,})", required=True, key=key
        )
        go_on = Done(choose={RECORD: str(following)})
        look = {"icon": ":material/skip_next:", "disabled": len(group) == 1}
        actions.button("Next record", f"next-{run_id}-{record}", lambda _: go_on, **look)
    return record
