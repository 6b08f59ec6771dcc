"""The Evasion tab of Results, and what it says of a hardened twin."""

import numpy as np
import pytest

from idsenv.analysis.hardening import carry_over_sentence, cost_sentence, gain_sentence
from idsenv.data import load_dataset
from idsenv.detector import Score
from idsenv.detector.evasion_report import BUDGETS, ClassEvasion, Evasion
from idsenv.kinds import Baseline
from idsenv.results.evasion import ONLY_ON_FEATURES, evasion_sentence
from idsenv.store.evasion import evasion_tests, find_hardening
from idsenv.store.queue import end_run, with_fields
from idsenv.ui.charts.evasion import Curve, budget_chart
from idsenv.ui.report import run_report
from idsenv.ui.server import hosting
from tests.support import QUICK, drain, flows, saved
from tests.test_inside_tab import page, words


@pytest.fixture
def dataset(workspace, no_workers, tmp_path):
    hosting.the_store.cache_clear()
    # The classes are swapped, so that larger numbers look normal and an attack can hide.
    table = flows(classes=("flood", "scan", "normal"))
    yield workspace.datasets.add(load_dataset(saved(table, tmp_path / "flows.csv")), "flows")
    hosting.the_store.cache_clear()


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def found(before, after, records=1000):
    caught = [before, *[after] * 4]
    attacks = ClassEvasion(attacks=records, sampled=records, caught=caught, caught_at_random=caught)
    return Evasion(
        part="test",
        units={"bytes": 50},
        derived=[],
        budgets=BUDGETS,
        random_tries=1,
        is_random_only=True,
        classes={"flood": attacks},
        needed={"bytes": before - after},
        example=None,
    )


def test_the_tab_opens_on_the_layouts_columns_if_they_were_tested(workspace, cli, no_workers, short_search):
    hosting.the_store.cache_clear()
    run = cli("train", "demo", "--set", "episodes=1")
    cli("evade", run["id"], "--set", "attacker_controls=seconds")
    usual = cli("evade", run["id"])["evasion_columns"]
    assert len(page("Results", run=run["id"], tab="Evasion").multiselect[0].value) == len(usual) > 1
    hosting.the_store.cache_clear()


def test_from_picking_columns_to_a_hardened_twin(store, workspace, dataset):
    run = workspace.runs.submit(dataset, QUICK)
    drain(store)
    app = page("Results", run=run.id, tab="Evasion")
    assert "It is not known which columns" in words(app) and app.multiselect[0].value == []
    app.multiselect[0].select("seconds").run()
    stale = page("Results", run=run.id, tab="Evasion", **{"run.columns": '["seconds"]'})
    press(press(app, "Run the evasion test"), "Stop")
    assert "was stopped" in words(app)
    press(app, "Run the evasion test")
    press(stale, "Run the evasion test")
    assert [test.status for test in evasion_tests(workspace, run)] == ["queued", "stopped"]
    drain(store)

    test = evasion_tests(workspace, run)[0]
    app = page("Results", run=run.id, tab="Evasion", **{"run.inside": "true"})  # its columns are found again
    assert evasion_sentence(test.result.found) in words(app) and ONLY_ON_FEATURES in words(app)
    assert "so there is no alarm" in words(app)
    app.multiselect[1].select("bytes").run()
    press(app, "Train the hardened twin")
    drain(store)
    app = page("Results", run=run.id, tab="Evasion", **{"run.inside": "true", "run.version": "Before"})
    both = find_hardening(workspace, run, ["seconds"])
    assert gain_sentence(test.result.found, both.twin_test.result.found) in words(app)
    assert "Through bytes, which it was not hardened for" in words(app) and "which raises an alarm" in words(app)

    workspace.runs.delete(both.twin)
    assert "Train the hardened twin" in [button.label for button in app.run().button]
    workspace.runs.delete(run)
    assert "has been deleted" in words(page("Results", run=test.id))
    assert "Recall against budget" in run_report(workspace, test)


def test_a_baseline_shows_only_the_test_that_it_carries(store, workspace, dataset):
    job, tested = (
        Baseline(baseline="naive-bayes"),
        QUICK.changed({"evasion_test": True, "attacker_controls": "seconds"}),
    )
    without, carrying = (workspace.runs.submit(dataset, config, job=job) for config in (QUICK, tested))
    drain(store)
    assert "keeps its scores but not its model" in page("Results", run=without.id, tab="Evasion").info[0].value
    evasion = workspace.runs.get(carrying.id).result.evasion_on("test")
    assert evasion_sentence(evasion) in words(page("Results", run=carrying.id, tab="Evasion"))


def test_train_offers_the_columns_that_hold_numbers(dataset):
    app = page("Train", dataset=dataset.id, harden="10", attacker_controls="seconds")
    [picker] = [box for box in app.multiselect if box.label == "Columns that an attacker controls"]
    assert picker.value == ["seconds"] and "bytes" in picker.options and "proto" not in picker.options


@pytest.mark.parametrize(
    ("own", "twin", "gain", "carry_over"),
    [
        (found(1000, 600), found(1000, 900), "won back 75%", "can still be fooled"),
        (found(990, 600), found(1000, 1000), "won back all", "better there too"),
        (found(1000, 600), found(1000, 605), "no clear difference", "did not clearly carry over"),
        (found(10, 6, 10), found(10, 7, 10), "no clear difference", "did not clearly carry over"),
        (found(1000, 600), found(1000, 400), "made it worse", "does worse"),
        (found(1000, 1000), found(1000, 1000), "little to win back", "cannot show"),
    ],
)
def test_hardening_gets_no_more_credit_than_it_earned(own, twin, gain, carry_over):
    assert gain in gain_sentence(own, twin) and carry_over in carry_over_sentence(own, twin)


def test_more_false_alarms_are_called_a_cost():
    matrices = np.array([[[1000, 0], [0, 9000]], [[985, 15], [0, 9000]]])
    own, twin = (Score.of(matrix, ["normal", "flood"], "normal") for matrix in matrices)
    assert "had a cost" in cost_sentence(own, twin) and "little or nothing" in cost_sentence(twin, own)


def test_a_curve_of_several_seeds_has_their_mean_and_range():
    [trace] = budget_chart("recall", "Recall", [Curve("model", [found(1000, 600), found(1000, 800)], 0)]).traces
    assert trace["x"] == [-2, -1, 0, 1, 2] and trace["y"] == pytest.approx([1, 0.7, 0.7, 0.7, 0.7])
    assert trace["error_y"]["array"][-1] == pytest.approx(0.1) and "bytes: up to +500" in trace["hovertext"][3]


def test_a_miss_in_a_rare_class_is_not_rounded_to_a_perfect_recall():
    evasion = found(10, 9, records=10)
    evasion.classes["scan"] = ClassEvasion(attacks=90_000, sampled=100, caught=[100] * 5, caught_at_random=[100] * 5)
    assert evasion.recall(0).value == 1 > evasion.recall(10).value


def test_a_twin_that_failed_or_was_stopped_gives_no_figures(store, workspace, dataset):
    run = workspace.runs.submit(dataset, QUICK.changed({"evasion_test": True, "attacker_controls": "seconds"}))
    drain(store)
    app = press(press(page("Results", run=run.id, tab="Evasion"), "Train the hardened twin"), "Stop")
    assert "was stopped" in words(app) and not workspace.runs.active()
    press(app, "Train the hardened twin")
    twin = find_hardening(workspace, run, ["seconds"]).twin
    end_run(store.database, twin.id, with_fields(status="failed", error="No memory."))
    drain(store)
    assert "Training the twin failed" in app.run().error[0].value
    assert "Train the hardened twin" in [button.label for button in app.button]
