"""Studies whose runs end with an evasion test."""

import json
from statistics import fmean

import pytest
from streamlit.testing.v1 import AppTest
from torch import nn

from idsenv import make_dqn, make_split, register_algorithm, run_study, train
from idsenv.analysis import for_print, in_short, robustness
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.verdict import baseline_leads, findings
from idsenv.data import load_dataset
from idsenv.errors import UserError
from idsenv.kinds import Rule
from idsenv.results.metrics import RANDOM_TRIES_ALONE, WHOLE_SEARCH
from idsenv.store.plan import Plan
from idsenv.ui.report import study_report
from idsenv.ui.server.hosting import the_store
from tests.support import QUICK, ROOT, drain, flows, same_weights

TESTED = QUICK.changed({"evasion_test": True, "attacker_controls": "seconds"})

pytestmark = pytest.mark.usefixtures("no_workers", "short_search")


@pytest.fixture
def dataset(workspace):
    return workspace.datasets.add(load_dataset(flows(600)))


def finished(store, workspace, dataset, plan, **options):
    study = workspace.studies.start(dataset, plan, **options)
    drain(store)
    runs = workspace.runs.of_study(study.id)
    assert [run.error for run in runs if run.status != "finished"] == []
    return study, runs


@pytest.fixture
def compare_page():
    def opened(**address):
        app = AppTest.from_file(ROOT / "app.py", default_timeout=60).switch_page("pages/4_Compare.py")
        app.query_params.update(address)
        assert not app.run().exception
        return app

    the_store.cache_clear()
    yield opened
    the_store.cache_clear()


def test_the_test_changes_no_weight_keeps_no_record_and_is_dropped_whole_when_stopped():
    split = make_split(load_dataset(flows(600, classes=("flood", "normal", "scan"))))
    plain, tested = train(QUICK, split), train(TESTED, split)
    assert same_weights(plain, tested) and plain.report.scores == tested.report.scores
    assert plain.report.evasion_on("test") is None
    for part, score in tested.report.scores["model"].items():
        found = tested.report.evasion_on(part)
        assert found.recall(0).value == pytest.approx(score.alarm.recall)
        assert found.part == part and found.evaded and found.example is None
    episodes = []
    stopped = train(TESTED, split, episodes.append, lambda: len(episodes) == TESTED.episodes).report
    assert stopped.stopped and not stopped.evasion_tests and "evasion test" in stopped.notes[-1]


def test_baselines_meet_the_agent_under_random_tries_alone_and_without_its_guard(
    store, workspace, dataset, compare_page
):
    plan = Plan.of(TESTED.changed({"novelty_budget": 0.2}), {"harden": [0, 10]}, 2)
    study, runs = finished(store, workspace, dataset, plan, rank_by="recall under evasion")
    [before] = compare(runs, rank_by=study.rank_by)
    assert before.metric is WHOLE_SEARCH and [one.key for one in before.beside] == ["false_alarms"]

    workspace.studies.resume(study, baselines=["naive-bayes"])
    drain(store)
    runs = workspace.runs.of_study(study.id)
    assert sorted(run.config.harden for run in runs if not run.is_agent) == [0, 0, 10, 10]
    [after] = compare(runs, rank_by=study.rank_by)
    assert after.metric is RANDOM_TRIES_ALONE and "only with random tries" in after.metric_note
    whole, at_random = robustness.contests(after)
    assert [group.mean for group in whole.ranking.groups] == [group.mean for group in before.groups]
    assert len(at_random.ranking.groups) == 4 and robustness.SAME_SEARCH in " ".join(findings(after))
    lead = baseline_leads(after)[0]
    alone = [run.detection.evasion_tests["agent"]["validation"].recall().value for run in lead.agent.runs]
    assert lead.size == pytest.approx(lead.baseline.mean - fmean(alone))

    assert "Attacks caught on test" not in for_print.study_results(after, False)
    assert for_print.study_results(after, True).count("Attacks caught on test records under") == 2
    for words in ("got the random search alone", "The limit was 10 times", "the baselines were hardened"):
        assert words in methods(after.runs)
    assert in_short.with_evasion(after, "by random tries")[0].startswith("By recall under evasion")
    assert "under random tries alone, raising seconds" in study_report(workspace, "", runs, False, False)
    assert "By recall under evasion" in compare_page(study=study.id).info[0].value

    workspace.linked.start(Rule(), runs[0], {"novelty_budget": 0})
    drain(store)
    ruled = workspace.runs.all()[0].detection
    assert ruled.evasion_on("test").curve(at_random=True) == runs[0].detection.evasion_on("test", True).curve()


def test_it_says_so_when_a_plain_classifier_is_harder_to_fool(store, workspace, dataset):
    seldom_alarms = TESTED.changed({"alarm_threshold": 50})
    _, runs = finished(store, workspace, dataset, Plan.of(seldom_alarms, {}, 2, ["naive-bayes"]))
    [said] = in_short.under_evasion(compare(runs)[0])
    assert said.startswith("By recall under random tries") and "naive Bayes is clearly better" in said


def test_runs_attacked_through_different_columns_are_not_ranked_together(store, workspace, dataset):
    plan = Plan.of(TESTED, {"attacker_controls": ["seconds", "bytes"]}, 1)
    with pytest.raises(UserError, match="different columns"):
        workspace.studies.start(dataset, plan, rank_by="evasion_recall")
    [comparison] = compare(finished(store, workspace, dataset, plan)[1], rank_by="evasion_recall")
    assert comparison.metric.key == "macro_f1" and "different columns" in comparison.metric_note
    assert [len(contest.ranking.groups) for contest in robustness.contests(comparison)] == [1, 1]


def test_a_search_of_a_users_network_on_folds_is_ranked_by_random_tries(store, workspace, dataset):
    @register_algorithm
    def tanh_dqn(env, config, sizes):
        return make_dqn(env, config, sizes, activation_fn=nn.Tanh)

    base = TESTED.changed({"algorithm": "tanh_dqn", "episodes": 1, "test_on": "k-fold", "folds": 2})
    plan = Plan.of(base, {"gamma": ["0.1..0.8"]}, 1, trials=2)
    study, runs = finished(store, workspace, dataset, plan, rank_by="evasion_recall")
    [comparison] = compare(runs, rank_by=study.rank_by)
    assert comparison.metric is RANDOM_TRIES_ALONE and len(comparison.groups) == 3


def test_what_cannot_be_tested_is_refused_before_anything_is_queued(workspace, dataset, cli):
    for controls, reason in {"": "not known which columns", "secnds": "seconds", "label": "label"}.items():
        with pytest.raises(UserError, match=reason):
            run_study(dataset.name, {}, config=QUICK.changed({"attacker_controls": controls}), evasion_test=True)
    with pytest.raises(UserError, match="switch on the evasion test"):
        run_study("demo", {}, rank_by="evasion_recall")
    assert "nothing" in str(cli("sweep", "demo", "--evasion-test", "--set", "attacker_controls=nothing", fails=True))
    assert workspace.runs.all() == [] and workspace.studies.all() == []


def test_the_form_asks_for_the_test_and_its_columns(workspace, compare_page):
    app = compare_page(evasion="true", controls=json.dumps(["seconds"]), seeds="1")
    assert not next(button for button in app.button if button.label == "Start the study").click().run().exception
    configs = [run.config for run in workspace.runs.all()]
    assert {(config.evasion_test, config.attacker_controls) for config in configs} == {(True, "seconds")}
