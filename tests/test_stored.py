"""Opening stored runs and datasets from Python."""

import pytest

from idsenv import UserError, make_split, open_dataset, open_run
from tests.support import QUICK, drain


def test_a_run_opens_by_id_or_name_with_its_own_records(store, workspace):
    demo = workspace.datasets.get("demo")
    run = workspace.runs.submit(demo, QUICK.changed({"episodes": 1, "split_seed": 3}))
    with pytest.raises(UserError, match="has no scores"):
        _ = open_run(run.id).test
    drain(store)
    opened = open_run(run.name)
    assert opened.id == run.id and len(opened.curves) and len(opened.scores)

    records, detector = opened.split.validation.to_frame(), opened.model.detector
    verdicts = [detector.classes[index] for index in detector.verdicts(records)]
    assert (records["true_class"].astype(str) == verdicts).mean() == pytest.approx(opened.validation.accuracy)
    assert records.index.intersection(opened.split.train.to_frame().index).empty
    assert records.equals(make_split(open_dataset(demo.name), opened.config).validation.to_frame())
    assert not records.index.equals(make_split(open_dataset(demo.id)).validation.to_frame().index)


def test_an_unknown_name_gets_the_nearest_one():
    with pytest.raises(UserError, match="Did you mean 'demo'"):
        open_dataset("demmo")
    with pytest.raises(UserError, match="no stored run"):
        open_run("demo")
