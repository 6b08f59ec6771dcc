import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics

from idsenv.detector.metrics import Tally

CLASSES = ["normal", "a", "b"]


@given(st.lists(st.tuples(st.sampled_from([*CLASSES, "new", "newer"]), st.integers(0, 2)), min_size=2), st.data())
@pytest.mark.filterwarnings("ignore")
def test_every_metric_agrees_with_scikit_learn(pairs, data):
    true, verdicts = (np.array(column) for column in zip(*pairs, strict=True))
    said, cut = np.array(CLASSES)[verdicts], data.draw(st.integers(1, len(pairs) - 1))
    tally = Tally(CLASSES, "normal").add(pd.Categorical(true[:cut]), verdicts[:cut])
    score = tally.add(pd.Categorical(true[cut:]), verdicts[cut:]).score()

    assert score.confusion == metrics.confusion_matrix(true, said, labels=score.classes).tolist()
    assert score.accuracy == pytest.approx(metrics.accuracy_score(true, said))
    assert score.macro_f1 == pytest.approx(metrics.f1_score(true, said, labels=np.unique(true), average="macro"))
    assert score.largest_class_accuracy == pytest.approx(pd.Series(true).value_counts(normalize=True).max())
    against_rest = [(own, true == name, said == name) for name, own in score.per_class.items()]
    for own, is_true, is_said in [*against_rest, (score.alarm, true != "normal", said != "normal")]:
        expected = metrics.precision_recall_fscore_support(is_true, is_said, average="binary")[:3]
        assert (own.precision, own.recall, own.f1) == pytest.approx(expected)
        assert own.accuracy == pytest.approx((is_true == is_said).mean())
        assert own.false_alarm_rate == (None if is_true.all() else pytest.approx(is_said[~is_true].mean()))


def test_without_a_normal_class_there_is_no_alarm():
    score = Tally(["a", "b"], None).add(pd.Categorical(["a"] * 30 + ["b"]), np.zeros(31, int)).score()
    assert (score.alarm, score.rare_classes) == (None, ["b"])
