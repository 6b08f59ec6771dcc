"""Changing a record on a page, and one record's surface across sizes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from idsenv.analysis.comparison import compare
from idsenv.analysis.sizes import sizes_in
from idsenv.data.encoder import Encoder
from idsenv.detector.typical import frame_of, values_of
from idsenv.ui.opened import open_run
from idsenv.ui.server import hosting
from tests.support import QUICK, drain
from tests.test_inside_tab import page, words


@pytest.fixture
def train(store, workspace, no_workers):
    def trained(*changes):
        runs = [workspace.runs.submit(workspace.datasets.get("demo"), QUICK.changed(one)) for one in changes]
        drain(store)
        return [workspace.runs.get(run.id) for run in runs]

    hosting.the_store.cache_clear()
    yield trained
    hosting.the_store.cache_clear()


def box(app, label):
    return next(box for box in app.selectbox if box.label == label)


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def test_a_change_gives_its_own_verdict_and_stays_with_its_record(train):
    [run] = train({})
    app = page("Results", run=run.id, tab="Inside", **{"run.record": "5", "run.record.across": "bytes_sent"})
    assert "Changed record" not in words(app)
    opened = open_run(hosting.the_store().workspace(), run.id)
    detector, real = opened.detector, values_of(opened.detector.encoder, opened.records["validation"].frame, 5)

    app.number_input[0].set_value(1e6).run()
    [q] = detector.measure(frame_of(detector.encoder, real | {"bytes_sent": 1e6})).q
    assert "Changed record" in words(app) and "to 1,000,000" in words(app)
    assert f"Normal&nbsp;{q[detector.normal]:z.2f}" in words(app)
    up = box(app, "Up").value
    box(app, "Up").select("bytes_sent").run()
    assert (box(app, "Across").value, app.number_input[-1].value) == (up, 1e6)
    assert "Changed record" not in words(press(app, "Back to the real record"))
    assert app.number_input[-1].value == real["bytes_sent"]
    app.number_input[-1].set_value(1e6).run()
    assert "Changed record" not in words(press(app, "Next record"))

    edited = {"run.record": "5", "run.record.changed": json.dumps({"bytes_sent": "many", "other": 1})}
    assert "Changed record" not in words(page("Results", run=run.id, tab="Inside", **edited))
    of_another = edited | {"run.record.changed": json.dumps({"bytes_sent": 1}), "run.record.of": "0"}
    assert "Changed record" not in words(page("Results", run=run.id, tab="Inside", **of_another))


@pytest.mark.parametrize("kind", ["number", "text"])
def test_a_model_of_one_feature_needs_no_run_and_no_other_records(demo_model, kind):
    def script(detector, values):
        from idsenv.ui.inside.record import show_record

        show_record(detector, values, None, "record", "A bundle")

    whole = demo_model.detector
    item = next(item for item in whole.encoder.inputs if item.kind == kind)
    encoder = Encoder(scaling=whole.encoder.scaling, inputs=[item])
    weights = np.random.default_rng(0).normal(size=(len(whole.classes), encoder.width)).astype(np.float32)
    detector = replace(whole, encoder=encoder, layers=[(weights, weights[:, 0].copy())])
    app = AppTest.from_function(script, args=(detector, {item.name: None}), default_timeout=60).run()
    assert "Q-values" in words(app) and "Up" not in [box.label for box in app.selectbox]
    (app.number_input[0].set_value(3.0) if kind == "number" else app.selectbox[1].select(item.categories[0])).run()
    assert f"You changed {item.name} from missing to" in words(app)


def test_sizes_are_shown_on_one_split_with_measured_figures(train):
    small, large, other_split = train({"hidden": "1"}, {"hidden": "30"}, {"hidden": "5", "split_seed": 9})
    assert sizes_in(compare([small, other_split])[0]) is None
    sizes = sizes_in(compare([large, small])[0])
    assert sizes.runs == [small, large]
    recalls = [run.detection.scores["model"]["validation"].per_class[sizes.weakness].recall for run in sizes.runs]
    assert recalls[0] < recalls[1]
    assert all(f"{100 * (1 - recall):.1f}%" in sizes.sentences[0] for recall in recalls)
    assert "More repeats are needed" in sizes.sentences[1]

    text = words(page("Compare", runs=json.dumps([small.id, large.id]), tab="Decision maps"))
    assert f"a validation record of {sizes.weakness}. It was picked because the smallest network" in text
