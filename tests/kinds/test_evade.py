"""The evasion test as a run, and a run's hardened twin. `test_every_kind` takes it through every operation."""

import json
import shutil

import pytest

from idsenv import evade, make_split, open_run
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import scores_table
from idsenv.data import load_dataset
from idsenv.errors import UserError
from idsenv.kinds import Continue, Evade, Rule
from idsenv.results.evasion import ONLY_ON_FEATURES
from idsenv.store import Store
from idsenv.store.evasion import evasion_tests, find_hardening, start_hardening, start_test, why_no_twin
from idsenv.store.queue import Claim
from idsenv.ui.report import run_report
from tests.support import QUICK, drain, flows

SECONDS = ["seconds"]
CONFIG = QUICK.changed({"episodes": 2, "learning_rate": 0.02})


@pytest.fixture(scope="module")
def short_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("idsenv.detector.evasion_moves.RANDOM_TRIES", 20)
        patch.setattr("idsenv.detector.evasion._MOST_ROUNDS", 1)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory, short_search):
    """The normal flows are the longest, so an attack can hide by lasting longer."""
    store = Store(tmp_path_factory.mktemp("evade") / "home")
    workspace = store.workspace()
    dataset = workspace.datasets.add(load_dataset(flows(400, classes=("flood", "scan", "normal"))), "lab")
    run = workspace.runs.submit(dataset, CONFIG)
    start_test(workspace, run, SECONDS)  # which waits for it
    drain(store)
    return store.database.home, workspace.runs.get(run.id)


@pytest.fixture
def store(trained, home):
    shutil.copytree(trained[0], home)
    return Store(home)


@pytest.fixture
def run(trained):
    return trained[1]


def test_the_command_python_and_a_test_that_waited_agree(workspace, run, cli):
    [waited] = evasion_tests(workspace, run)
    opened, printed = open_run(run.id), cli("evade", run.id, "--set", "attacker_controls=Seconds")
    found = evade(opened.model, opened.split, SECONDS)
    assert found == waited.result.evasion and waited.lineage == run.stages
    recalls = {point["budget"]: point["recall"] for point in printed["evasion"]}
    assert recalls == {budget: found.recall(budget).value for budget in found.budgets}
    assert recalls[0] == pytest.approx(run.result.test.alarm.recall) and recalls[10] < recalls[0]
    sentence = waited.result.conclusion(waited)
    assert f"{10 * found.units['seconds']:.4g} to seconds" in sentence and found.recall(10).count in sentence
    with pytest.raises(UserError, match="split_seed"):
        evade(opened.model, make_split(opened.split.dataset, CONFIG.changed({"split_seed": 1})), SECONDS)


def test_the_example_record_is_in_nothing_that_is_passed_on_and_no_student_finds_it(store, workspace, run):
    [test] = evasion_tests(workspace, run)
    value = str(test.result.evasion.example.before["seconds"])
    report = run_report(workspace, test)
    assert value in test.model_dump_json() and ONLY_ON_FEATURES in report
    for text in (report[: report.index("<script>")], json.dumps(test.as_json()), scores_table(test).to_csv()):
        assert value not in text
    store.classroom.open()
    student = store.workspace(store.classroom.person(store.classroom.join("Student 1")).id)
    assert evasion_tests(student, run) == []


def test_what_cannot_be_tested_is_refused_before_it_is_queued(workspace, run, cli):
    for setting, reason in {
        "attacker_controls=": "not known which columns",
        "attacker_controls=proto": "holds text",
        "attacker_controls=second": "no feature 'second'",
        "harden=10": "takes only attacker_controls",
    }.items():
        assert reason in cli("evade", run.id, "--set", setting, fails=True)
    assert len(workspace.runs.all()) == 2
    no_normal = workspace.datasets.add(load_dataset(flows(90, classes=("flood", "scan"))))
    with pytest.raises(UserError, match="no normal class"):
        start_test(workspace, workspace.runs.submit(no_normal, CONFIG), SECONDS)


def test_a_model_without_test_attacks_is_refused(store, workspace):
    dataset = workspace.datasets.add(load_dataset(flows(90), flows(30, seed=1, classes=("normal",))))
    run = workspace.runs.submit(dataset, CONFIG)
    waiting = start_test(workspace, run, SECONDS)
    drain(store)
    assert "no attacks" in workspace.runs.get(waiting.id).error
    with pytest.raises(UserError, match="hold no attack"):
        start_test(workspace, run, SECONDS)


def test_a_stopped_test_keeps_no_figure_and_can_be_started_again(store, workspace, run, monkeypatch):
    record = Claim.record_result
    monkeypatch.setattr(Claim, "record_result", lambda claim, so_far: (record(claim, so_far), claim.interrupted.set()))
    queued = start_test(workspace, run, ["bytes"])
    drain(store)
    stopped = workspace.runs.get(queued.id)
    assert stopped.status == "stopped" and not stopped.has_result and stopped.as_json()["evasion"] == []
    assert 0 < stopped.job.progress(stopped)[0] < 1
    assert start_test(workspace, run, ["bytes"]).id != stopped.id


def test_the_twin_and_its_tests_are_queued_once_and_found_again(store, workspace, run):
    ruled = workspace.linked.start(Rule(), run, {"novelty_budget": 0.1})
    drain(store)
    before = len(workspace.runs.all())
    with pytest.raises(UserError, match="hardened for seconds"):
        start_hardening(workspace, ruled, SECONDS, ["bytes", "seconds"])
    queued = start_hardening(workspace, ruled, SECONDS, ["bytes"])
    assert start_hardening(workspace, ruled, SECONDS, ["bytes"]) == queued
    drain(store)
    done = find_hardening(workspace, workspace.runs.get(ruled.id), SECONDS)
    assert [(one.id, one.status) for one in done] == [(one.id, "finished") for one in queued]
    assert start_hardening(workspace, ruled, SECONDS) == done and len(workspace.runs.all()) == before + 5
    assert done.twin.config.differences(ruled.config) == {"harden": 10, "attacker_controls": "seconds"}
    assert done.twin.data_key == ruled.data_key and "already hardened" in why_no_twin(done.twin)

    described = methods([done.twin_other_test])
    assert "controlled these columns: seconds" in described and "for bytes" in described
    denied = " ".join(sentence for sentence in described.split(". ") if sentence.startswith("We used no"))
    assert "or its guard" in described and "guard" not in denied and "evasion" not in denied

    workspace.runs.delete(done.twin)
    assert start_hardening(workspace, ruled, SECONDS).twin.id != done.twin.id


def test_a_run_that_settings_alone_do_not_make_has_no_twin(store, workspace, run):
    further = workspace.linked.start(Continue(), run, {"episodes": 1})
    with pytest.raises(UserError, match=Continue.title):
        start_hardening(workspace, further, SECONDS)
    assert Evade.title in why_no_twin(evasion_tests(workspace, run)[0])
    assert "stopped early" in why_no_twin(run.with_training(updates=run.training.updates - 1))
