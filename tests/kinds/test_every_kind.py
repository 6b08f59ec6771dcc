"""Every kind of run, and every kind started from every other, through every operation.

The cases come from `KINDS`, so a new kind joins by itself. Each operation works, or is refused with a true reason.
"""

import html
import json
import re
import shlex
import shutil
import zipfile
from html import unescape
from typing import NamedTuple

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest
from torch import nn

from idsenv import add_to_compare, make_dqn, make_split, register_algorithm, train
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.repeat import command_for
from idsenv.analysis.tables import comparison_table, curves_table, scores_table
from idsenv.analysis.verdict import findings
from idsenv.cli import main
from idsenv.config import SPLIT_KEYS
from idsenv.data import load_dataset
from idsenv.detector import load_model
from idsenv.errors import UserError
from idsenv.kinds import KINDS, LinkedJob
from idsenv.kinds.taught import Answered
from idsenv.methods import METHODS
from idsenv.store import Assignment, Store
from idsenv.store.assigned_work import Work, check_fits
from idsenv.ui.frame import PAGES
from idsenv.ui.homework.snapshot import describe
from idsenv.ui.report import run_report, study_report
from idsenv.ui.server.hosting import the_store
from idsenv.ui.views import view_of
from tests.support import QUICK, ROOT, drain, flows, saved

TINY = {"episodes": 1, "steps_per_episode": 4, "batch_size": 32}
LINKED = [kind for kind, job in KINDS.items() if issubclass(job, LinkedJob)]
FRESH = [kind for kind in KINDS if kind not in LINKED]
OWN_NETWORK = "own network"  # of the kind train, but what it leaves is no bundle
PAIRS = [(parent, kind) for parent in KINDS for kind in LINKED]


class World(NamedTuple):
    home: object
    folder: object
    runs: dict  # by the kinds from the first run to the last, as a tuple. A refusal is its message
    traffic: object


def start(workspace, kind, parent, traffic):
    """With an example for each field that a job must be given, and for each setting that it may be given."""
    job_type, number = KINDS[kind], len(workspace.runs.listing())
    earlier = parent.taught.answers_on(traffic.origin.parts) if parent else {}
    answers = earlier | {number: "flood", number + 100: "scan"}
    file = {"dataset_id": traffic.id, "dataset": traffic.name, "parts": traffic.origin.parts}
    examples = {
        "baseline": "naive-bayes",
        "most_answers": 1,
        "traffic": Answered(**file, answers=answers, repeats_small_classes=True),
    }
    dataset = workspace.datasets.get("lab")
    if not job_type.worker:  # Python stores it
        split = make_split(workspace.datasets.load(dataset), QUICK)
        model = train(QUICK.changed(TINY), split) if job_type.model_file else lambda inputs: inputs[:, :3]
        return workspace.runs.get(add_to_compare(model, split, "mine"))
    job = job_type(**{name: examples[name] for name in job_type.model_fields if name in examples})
    if parent is None:
        return workspace.runs.submit(dataset, QUICK.changed(TINY), job=job)
    changes = TINY | {"alarm_threshold": number / 100, "attacker_controls": "seconds"}
    return workspace.linked.start(job, parent, {key: value for key, value in changes.items() if job.may_change(key)})


def tanh_dqn(env, config, layer_sizes):
    return make_dqn(env, config, layer_sizes, activation_fn=nn.Tanh)


@pytest.fixture(autouse=True)
def its_algorithm_is_registered():
    register_algorithm(tanh_dqn)
    yield
    METHODS.pop("tanh_dqn", None)


@pytest.fixture(scope="module")
def short_jobs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("idsenv.config.REVIEW_RECIPE", TINY | {"class_balance": "none"})
        patch.setattr("idsenv.agent.defending.TUNING_HOSTS", 100)
        patch.setattr("idsenv.agent.defending.SCORED_HOSTS", 100)
        patch.setattr("idsenv.detector.evasion_moves.RANDOM_TRIES", 20)
        patch.setattr("idsenv.detector.evasion._MOST_ROUNDS", 1)
        yield patch


@pytest.fixture(scope="module")
def world(tmp_path_factory, short_jobs):
    folder = tmp_path_factory.mktemp("kinds")
    short_jobs.setenv("IDSENV_HOME", str(folder / "home"))
    store = Store(folder / "home")
    workspace = store.workspace()
    workspace.datasets.add(load_dataset(flows(1500)), "lab")
    traffic = workspace.datasets.add(load_dataset(saved(flows(300, seed=1), folder / "new.csv")))
    register_algorithm(tanh_dqn)
    dataset, config = workspace.datasets.get("lab"), QUICK.changed(TINY | {"algorithm": "tanh_dqn"})
    own_network = workspace.runs.submit(dataset, config)
    drain(store)
    runs = {(OWN_NETWORK,): workspace.runs.get(own_network.id)}
    for path in [
        *((kind,) for kind in FRESH),
        *(("train", kind) for kind in LINKED),
        *(("train", *pair) for pair in PAIRS),
    ]:
        if len(path) == 3 and path[1] in FRESH:
            path = path[1:]
        if path not in runs:
            try:
                queued = start(workspace, path[-1], runs.get(path[:-1]), traffic)
            except UserError as error:
                runs[path] = str(error)
                continue
            drain(store)
            runs[path] = workspace.runs.get(queued.id)
    return World(folder / "home", folder, runs, traffic)


def path_of(parent, kind):
    if parent is None:
        return (kind,)
    return (parent, kind) if parent in FRESH else ("train", parent, kind)


# A run can start only from a detector. The other pairs have a test of their own.
POSSIBLE = [
    *((None, kind) for kind in [*FRESH, OWN_NETWORK]),
    *(pair for pair in PAIRS if KINDS[pair[0]].model_file == "bundle"),
]


@pytest.fixture(params=POSSIBLE, ids=lambda pair: f"{pair[1]} of {pair[0]}" if pair[0] else pair[1])
def run(request, world, home):
    """In a copy of the store, which the test may change."""
    shutil.copytree(world.home, home)
    return world.runs[path_of(*request.param)]


@pytest.fixture
def workspace(run, store):
    return store.workspace()


@pytest.fixture
def store(run, home):
    return Store(home)


def refusal(capsys, *arguments):
    """The command's message if it is refused, and otherwise None. Any other end fails the test."""
    capsys.readouterr()
    code = main(list(map(str, arguments)))
    message = capsys.readouterr().err
    assert code in (0, 2), message
    return message if code else None


@pytest.mark.parametrize(("parent", "kind"), [pair for pair in PAIRS if pair not in POSSIBLE])
def test_a_run_without_a_detector_is_refused_as_a_parent(world, parent, kind):
    assert KINDS[parent].title in world.runs[path_of(parent, kind)]


def test_a_network_that_fits_no_bundle_is_refused_wherever_one_is_needed(world, home, capsys):
    shutil.copytree(world.home, home)
    workspace, run = Store(home).workspace(), world.runs[OWN_NETWORK,]
    assert not run.has_model and not next(line for line in workspace.runs.listing() if line.id == run.id).has_model
    assert run.training.hidden == [] and "ReLU" not in methods([run]) and run.sources[0].hash in methods([run])
    assert "learning rate was" not in methods([run]) and "learning rate (" in methods([run])
    for kind in LINKED:
        with pytest.raises(UserError, match="dense ReLU"):
            start(workspace, kind, run, world.traffic)
    download, more = world.folder / "network.zip", [world.folder / "new.csv", "--out", world.folder / "out.csv"]
    assert refusal(capsys, "export", run.id, download) is None
    assert "dense ReLU" in refusal(capsys, "predict", download, *more)
    assert "dense ReLU" in refusal(capsys, "review", run.id, *more)


def test_every_kind_is_handed_in_unless_it_used_further_records(world, home):
    shutil.copytree(world.home, home)
    workspace, lab = Store(home).workspace(), world.runs["train",].data
    data = {"dataset_id": lab.id, "dataset": lab.name, "origin": lab.origin, "choices": lab.choices}
    fixed = {key: getattr(QUICK, key) for key in SPLIT_KEYS}
    assignment = Assignment.model_construct(**data, fixed=fixed)
    for kind in KINDS:
        run = world.runs[path_of("train" if kind in LINKED else None, kind)]
        if world.traffic.id in run.dataset_ids:
            with pytest.raises(UserError, match="records that are not in 'lab'"):
                check_fits(Work([run], None), assignment)
        else:
            check_fits(Work([run], None), assignment)
            snapshot, report = describe(workspace, Work([run], None))
            assert snapshot.test == (run.ranked_value("test") if run.ranked_name else None)
            assert snapshot.conclusion and run.name in unescape(report)


def test_it_is_printed_reported_compared_and_exported(run, workspace, world, cli, capsys, tmp_path):
    assert run.status == "finished", run.error
    assert run.as_json().keys() == world.runs["train",].as_json().keys()
    printed = {what: cli("print", run.id, what)["text"] for what in ("results", "settings", "methods", "bibtex")}
    assert r"\toprule" in printed["results"] and r"\toprule" in printed["settings"] and "@" in printed["bibtex"]
    assert f"{len(workspace.datasets.split(run).test):,} test" in printed["methods"]
    assert f"{workspace.datasets.split(run).facts.records['train']:,} train" in printed["methods"]
    report = run_report(workspace, run)
    assert run.name in report and len(scores_table(run))
    assert_tooltips_have_formats(report)
    assert len(curves_table(run, workspace.runs.curves(run))) == len(workspace.runs.curves(run)["episode"])

    chosen = [run, world.runs["train",], world.runs["baseline",]]
    if run.ranked_name:
        comparisons = compare(chosen, by_name=True)
        assert all(findings(comparison) and len(comparison_table(comparison, True)) for comparison in comparisons)
        report = study_report(workspace, "Chosen runs", chosen, True, True)
        assert run.name in report
        assert_tooltips_have_formats(report)
    else:
        with pytest.raises(UserError, match=run.job.title):
            compare(chosen)

    message = refusal(capsys, "export", run.id, tmp_path / "model.zip")
    if run.job.model_file is None:
        assert run.job.title in message
    elif run.model_file == "network":
        assert zipfile.ZipFile(tmp_path / "model.zip").namelist() == ["model.zip", "encoder.json", "README.md"]
    elif run.is_detector:
        assert load_model(tmp_path / "model.zip").detector.score(workspace.datasets.split(run).test) == run.result.test
    else:
        assert "policy.pth" in zipfile.ZipFile(tmp_path / "model.zip").namelist()


def test_its_pages_show_it_or_say_why_not(run, workspace):
    def shown(page, **query):
        the_store.cache_clear()
        app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(PAGES[page][0])
        app.query_params.update(query)
        app.run()
        assert not app.exception and not app.error
        return " ".join(warning.value for warning in app.warning).replace("\\", "")

    assert "deleted" not in shown("Results", run=run.id)
    for page in ("Train", "Defend"):
        is_its_page = view_of(run).page == page and run.job.model_file
        assert (run.job.title in shown(page, run=run.id)) != bool(is_its_page)
    warning = shown("Compare", runs=json.dumps([run.id]))
    assert "deleted" not in warning and (run.job.title in warning) == (run.ranked_name is None)


def test_learning_further_after_a_review_goes_back_to_the_full_recipe(world):
    first, reviewed, further = (
        world.runs[path] for path in (("train",), ("train", "review"), ("train", "review", "continue"))
    )
    assert [run.config.class_balance for run in (first, reviewed, further)] == ["sqrt", "none", "sqrt"]


def same_result(first, second):
    return first.result.model_dump(exclude={"change", "notes"}) == second.result.model_dump(exclude={"change", "notes"})


def test_it_is_repeated_stopped_and_deleted(run, store, workspace, world, capsys, monkeypatch, tmp_path):
    assert not workspace.runs.stop(run)
    command = command_for(workspace, run)
    weights_job = run.lineage[-1].job if getattr(run.job, "shares_weights", False) else run.job
    if not weights_job.worker:
        assert command.startswith("# ") == (not run.job.worker)
        with pytest.raises(UserError, match=r"(outside idsenv|in Python), so .* cannot be trained again"):
            workspace.linked.repeat(run)
        return

    stopped = workspace.linked.repeat(run)
    assert workspace.linked.repeat(run).id == stopped.id and workspace.runs.stop(stopped)
    assert "no finished run" in refusal(capsys, "print", stopped.id, "results")
    assert "has no" in refusal(capsys, "export", stopped.id, tmp_path / "model.zip")
    again = workspace.linked.repeat(run)
    drain(store)
    assert same_result(workspace.runs.get(again.id), run)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("idsenv.cli.studies.wait_for", lambda store, *_: drain(store))
    shutil.copy(world.folder / "new.csv", tmp_path)
    for source in run.sources:  # the command names the user's file
        (tmp_path / source.file).write_text(f"import idsenv\n{source.text}idsenv.register_{source.kind}({source.name})")
    for answered in run.taught.answered:
        sheet = {"row": [row + 1 for row in answered.answers], "answer": list(answered.answers.values())}
        saved(pd.DataFrame(sheet), tmp_path / "ASK.csv")
    if run.job.model_file == "bundle" and not run.job.adds_stage:  # its command scores nothing new
        assert "already been applied" in refusal(capsys, *shlex.split(command)[1:])
    else:
        assert refusal(capsys, *shlex.split(command)[1:]) is None
        assert any(same_result(made, run) for made in workspace.runs.all(2) if made.id != again.id)

    if run.parent:
        for stage in {run.parent, *(stage.run for stage in run.lineage)}:
            workspace.runs.delete(workspace.runs.get(stage))
        assert refusal(capsys, "print", run.id, "methods") is None
        if run.job.again(run).parent:
            with pytest.raises(UserError, match="has been deleted"):
                workspace.linked.repeat(run)
    workspace.runs.delete(run)
    assert "There is no run" in refusal(capsys, "print", run.id, "methods")
    assert not store.database.model_path(run.id).exists()


def assert_tooltips_have_formats(report):
    for grid in re.findall(r'<div class="idsenv-charts" data-charts="(.*?)">', report):
        for chart in json.loads(html.unescape(grid))["charts"]:
            assert chart["layout"]["xaxis"]["hoverformat"] and chart["layout"]["yaxis"]["hoverformat"]
            for trace in chart["traces"]:
                if "z" in trace:  # which has no axis
                    assert "hoverinfo" in trace or "hovertemplate" in trace, chart["id"]
