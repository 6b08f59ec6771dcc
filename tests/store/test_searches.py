import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from idsenv import figure, register_baseline, run_study
from idsenv.analysis import in_short
from idsenv.analysis.comparison import compare
from idsenv.analysis.search_verdict import Gain
from idsenv.config import RunConfig
from idsenv.data import load_dataset
from idsenv.errors import UserError
from idsenv.methods import METHODS
from idsenv.store import caps
from idsenv.store.plan import Plan
from idsenv.store.queue import Outcome, change_run, with_fields
from idsenv.store.ranges import Range
from idsenv.store.waiting import wait_for
from idsenv.ui.report import study_report
from idsenv.worker.jobs import do_job, settle
from tests.support import QUICK, ROOT, drain, flows

TINY = QUICK.changed({"episodes": 1, "steps_per_episode": 4})
FLAGS = ["--preset", "quick", "--set", "episodes=1", "--set", "steps_per_episode=4"]
RATES = {"learning_rate": ["0.0001..0.1"]}
PLAN = Plan.of(TINY, RATES, repeats=2, trials=4)


@pytest.fixture
def dataset(workspace):
    return workspace.datasets.add(load_dataset(flows(400)), "flows")


def work(store, jobs):
    for _ in range(jobs):
        do_job(store, store.queue.claim())


def second_round(workspace, study):
    return [run for run in workspace.runs.of_study(study.id) if not run.is_trial]


def test_draws_are_seeded_even_readable_and_without_duplicates():
    grid = {"learning_rate": ["1e-4..0.01"], "hidden_layers": ["1..3"], "double": [False, True]}
    trials = Plan.of(TINY, grid, trials=60).search.trials
    assert trials == Plan.of(TINY, grid, trials=60).search.trials
    rates = [config.learning_rate for config in trials]
    assert rates != [
        config.learning_rate for config in Plan.of(TINY.changed({"seed": 1}), grid, trials=60).search.trials
    ]
    assert all(0.0001 <= rate <= 0.01 and rate == float(f"{rate:.2g}") for rate in rates)
    assert 28 <= sum(rate < 0.001 for rate in rates) <= 32  # half of a log scale
    assert len({(config.hidden_layers, config.double) for config in trials}) == 6
    assert len(Plan.of(TINY, {"hidden_layers": ["1..3"]}, trials=20).search.trials) == 3


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("gamma", "0..0.9", [0, 0.45, 0.9]),
        ("epsilon_decay", "0.9..0.99", [0.9, 0.945, 0.99]),
        ("batch_size", "32..512", [32, 130, 510]),
        ("hidden", "4..6", [4, 5, 6]),
        ("reward_missed_attack", "-5..-1", [-5, -3, -1]),
    ],
)
def test_a_range_keeps_its_kind_of_number(key, text, values):
    drawn = [Range.among(key, [text]).at(share) for share in (0, 0.5, 0.99999)]
    assert drawn == values
    assert all(RunConfig().changed({key: value}) for value in drawn)


@pytest.mark.parametrize(
    ("axes", "trials", "reason"),
    [
        (["gamma=0..0.5"], None, "--trials 20"),
        (["gamma=0,0.5"], 5, "Give at least one"),
        ([], 5, "Give at least one"),
        (["gamma=0.5..0"], 5, "lower number to a higher"),
        (["gamma=0..1"], 5, "reaches 1, which is not allowed"),
        (["gamma=0..x"], 5, "two numbers"),
        (["gamma=0..0.5,0.9"], 5, "either one range"),
        (["gamma=0..0.5"], 0, "from 2 to"),
        (["gama=0..0.5"], 5, "Did you mean gamma"),
        (["episodes=1.5..4"], 5, "whole number"),
        (["loss=1..4"], 5, "not a number"),
        (["seed=0..9"], 5, "luckiest"),
        (["folds=2..9"], 5, "changes what is scored"),
        (["gamma=0..0.5", "task=binary,multiclass"], 5, "changes what is scored"),
        (["gamma=0..0.5", "algorithm=supervised"], 5, "no effect"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(cli, workspace, axes, trials, reason):
    options = [f"--grid={axis}" for axis in axes] + ([] if trials is None else ["--trials", trials])
    assert reason in cli("sweep", "demo", *options, fails=True)
    assert workspace.studies.all() == []


def test_the_last_trial_queues_the_best_on_validation_with_fresh_seeds(store, workspace, dataset):
    study = workspace.studies.start(dataset, PLAN)
    work(store, 3)
    assert second_round(workspace, study) == []
    for run in workspace.runs.of_study(study.id)[:3]:  # the first is best on test, and worst on validation
        scores = run.result.scores["model"]
        low, high = (0.0, 1.0) if run.variant == 0 else (1 - run.variant / 1000, 0.0)
        scores["validation"] = scores["validation"].model_copy(update={"macro_f1": low})
        scores["test"] = scores["test"].model_copy(update={"macro_f1": high})
        change_run(store.database, run.id, with_fields(result=run.result))
    work(store, 1)
    assert workspace.studies.get(study.id).plan.search.finalists == [1, 2, 3]
    again = second_round(workspace, study)
    assert [run.in_search for run in again] == ["base", "finalist", "finalist", "finalist"] * 2
    assert [run.config.learning_rate for run in again[1:4]] == [trial.learning_rate for trial in PLAN.search.trials[1:]]
    assert {(run.config.seed, run.config.split_seed) for run in again} == {(1, 1), (2, 2)}
    assert workspace.studies.resume(study) == 0
    assert workspace.studies.start(dataset, PLAN, since=0).id == study.id
    assert workspace.studies.resume(study, repeats=3) == 4
    assert workspace.studies.start(dataset, PLAN, since=0).id == study.id
    workspace.studies.delete(study)
    assert workspace.runs.all() == [] and store.queue.counts() == (0, 0)


def test_folds_of_the_second_round_are_one_whole_fresh_round():
    plan = Plan.of(TINY.changed({"test_on": "k-fold", "folds": 3}), RATES, repeats=2, trials=4)
    assert list(plan.repeat_numbers) == [3, 4, 5]


def test_a_diverged_trial_and_a_killed_worker_do_not_hold_up_the_search(store, workspace, dataset, no_workers):
    study = workspace.studies.start(dataset, PLAN)
    work(store, 2)
    with store.queue.claim() as claim:
        claim.fail("It diverged.")
    with store.queue.claim():
        pass  # its worker dies
    assert workspace.studies.resume(study) == 0  # which is the first to notice
    assert sorted(workspace.studies.get(study.id).plan.search.finalists) == [0, 1]
    ended = []
    wait_for(store, study, ended.append)
    assert ended == [4]
    assert [run.status for run in second_round(workspace, study)] == ["finished"] * 6
    assert workspace.studies.resume(study) == 0


def test_stop_holds_back_the_second_round_even_if_the_last_trial_still_finishes(store, workspace, dataset):
    study = workspace.studies.start(dataset, PLAN)
    work(store, 1)
    workspace.studies.stop(study)
    assert store.queue.counts() == (0, 0)
    assert workspace.studies.resume(study) == 3
    work(store, 2)
    last = store.queue.claim()
    workspace.studies.stop(study)
    result = workspace.runs.of_study(study.id)[0].result
    settle(last, lambda: Outcome(result=result, is_complete=True))
    assert store.queue.counts() == (0, 0)
    assert workspace.studies.resume(study) == 8


def test_a_refused_second_round_loses_no_trial_and_can_be_resumed(store, workspace, dataset, monkeypatch):
    study = workspace.studies.start(dataset, PLAN)
    with monkeypatch.context() as patch:
        patch.setattr(caps, "is_student", lambda *_: True)
        patch.setattr(caps, "QUEUED_RUNS", 5)
        drain(store)
        with pytest.raises(UserError, match="5 runs queued"):
            workspace.studies.resume(study)
    assert [run.status for run in workspace.runs.of_study(study.id)] == ["finished"] * 4
    assert "5 runs queued" in workspace.studies.get(study.id).plan.search.problem
    assert workspace.studies.resume(study) == 8
    assert workspace.studies.get(study.id).plan.search.problem is None


def test_a_worker_that_lacks_the_users_baseline_can_queue_it(store, workspace, dataset):
    @register_baseline
    def not_in_the_worker(seed):
        raise NotImplementedError

    study = workspace.studies.start(dataset, Plan.of(TINY, RATES, 1, ["not_in_the_worker"], trials=2))
    source = METHODS.pop("not_in_the_worker").source
    work(store, 2)
    assert [run.sources for run in second_round(workspace, study)] == [[], [], [], [source]]


def test_only_the_second_round_is_reported(cli, workspace, dataset, no_workers):
    options = ["--grid", "learning_rate=0.0001..0.1", "--trials", 4, "--seeds", 2, "--baselines", "naive-bayes"]
    found = cli("sweep", "flows", *FLAGS, *options)
    assert len(found["runs"]) == 10 and {run["config"]["seed"] for run in found["runs"]} == {1, 2}
    assert [set(trial) for trial in found["trials"]] == [{"trial", "role", "learning_rate", "validation macro-F1"}] * 4
    assert "not searched" in " ".join(found["findings"][0])
    methods = cli("print", found["study"], "methods")["text"]
    for words in ("from 0.0001 to 0.1, on a log scale", "Halton", "4 trials", "3 best trials", "not searched"):
        assert words in methods
    assert "search" in cli("print", found["runs"][2]["id"], "methods")["text"]
    results = cli("print", found["study"], "results", "--test-scores")["text"]
    scores_table = results.partition(r"\end{table}")[0]
    assert scores_table.count(r"$\pm$") == 1 + 5 * 3 and "(base settings)" in results and "fresh seeds" in results
    assert cli("print", found["study"], "trials")["text"].count("& finalist &") == 3

    study, runs = workspace.studies.get(found["study"]), workspace.runs.of_study(found["study"])
    assert "trials-learning_rate" in study_report(workspace, study.name, runs, True, False)
    [comparison] = compare(runs)
    assert "the search" in in_short.answer(comparison)
    gain = Gain.of(comparison)
    [base] = (group for group in comparison.groups if group.first.in_search == "base")
    assert gain.size == pytest.approx(np.mean(gain.finalist.scores) - np.mean(base.scores))


def test_a_search_from_python_and_of_defenders(cli, no_workers):
    runs = run_study("demo", {"learning_rate": "0.0001..0.1"}, seeds=1, config=TINY, trials=2)
    assert len(runs) == 3 and len(runs.attrs["trials"]) == 2
    assert figure(runs, "trials-learning_rate").layout.xaxis.type == "log"
    small = ["--set", "episodes=1", "--set", "steps_per_episode=2", "--set", "host_flows=4", "--seeds", 1]
    found = cli("defend", runs["run"][0], "--grid", "gamma=0..0.8", "--trials", 2, *small)
    assert [(run["status"], run["config"]["seed"]) for run in found["runs"]] == [("finished", 1)] * 3


def test_compare_offers_a_search_that_needs_no_typing(store, workspace, dataset):
    app = AppTest.from_file(ROOT / "app.py", default_timeout=60).switch_page("pages/4_Compare.py")
    app.query_params["kind"] = "Find good settings"
    app.run()
    assert not app.exception and not app.error
    assert any("First 16 trials" in text.value for text in app.markdown)
