"""`without` as an axis: which features matter."""

import numpy as np
import pandas as pd
import pytest

from idsenv import load_dataset, make_split, open_run, train
from idsenv.analysis import ablation, in_short
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import comparison_table
from idsenv.errors import UserError
from idsenv.store.plan import Plan
from tests.support import QUICK, drain


@pytest.fixture(scope="module")
def dataset():
    """Only `signal` tells the classes apart."""
    random = np.random.default_rng(0)
    is_attack = random.random(400) < 0.5
    columns = {name: random.normal(size=400) for name in ("signal", "noise", "hum")}
    columns["signal"] += 4 * is_attack
    return load_dataset(pd.DataFrame(columns | {"label": np.where(is_attack, "attack", "normal")}))


def test_a_study_finds_the_feature_that_matters(store, workspace, dataset):
    plan = Plan.of(QUICK.changed({"episodes": 2}), {"without": ["signal", "noise"]}, 3, ["naive-bayes"])
    study = workspace.studies.start(workspace.datasets.stored_for(dataset), plan)
    drain(store)
    runs = workspace.runs.of_study(study.id)
    [comparison] = compare(runs)

    assert in_short.question(comparison) == "Which features matter?"
    assert "clearly worse without “signal”; the change without “noise” could be luck" in in_short.answer(comparison)
    table = comparison_table(comparison)
    assert set(table["reading"].dropna()) - {""} == {"clearly worse", "could be luck"}
    assert ablation.effects(comparison)[0].loss > 0.3
    assert "Bonferroni" in methods(comparison.runs, comparison.metric)
    assert len({tuple(run.training.hidden) for run in runs if run.is_agent}) == 1
    for baseline in (run for run in runs if not run.is_agent):
        assert (baseline.ranked_value() < 0.7) == ("without signal" in baseline.name)

    whole, lacking = (
        open_run(next(run.id for run in runs if run.is_agent and run.config.without == without and not run.repeat))
        for without in ("", "noise")
    )
    records = lacking.split.test.to_frame()
    assert records.equals(whole.split.test.to_frame())
    detector = lacking.model.detector
    verdicts = np.array(detector.classes)[detector.verdicts(records[["signal", "hum"]])]
    assert (verdicts == records["true_class"]).mean() == pytest.approx(lacking.test.accuracy)


@pytest.mark.parametrize(
    ("without", "message"),
    [
        ("signl", "The nearest name is 'signal'"),
        ("signal,noise", "Put semicolons"),
        ("signal; Signal", "twice"),
        (["signal", "noise", "hum"], "every feature"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_is_queued(workspace, dataset, without, message):
    with pytest.raises(UserError, match=message):
        workspace.studies.start(workspace.datasets.stored_for(dataset), Plan.of(QUICK, {"without": [without]}))
    assert not workspace.runs.all()


def test_a_model_that_goes_on_learning_keeps_its_features(dataset):
    config, split = QUICK.changed({"episodes": 1, "without": "hum"}), make_split(dataset)
    model = train(config, split)
    assert list(train(config, split, start=model).detector.encoder.features) == ["signal", "noise"]
    with pytest.raises(UserError, match="keeps its features"):
        train(config.changed({"without": "noise"}), split, start=model)
