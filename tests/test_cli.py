import os
import subprocess

import pandas as pd
import pytest

from idsenv.cli import main
from idsenv.data import demo_dataset
from idsenv.store.plan import Plan
from idsenv.store.pool import Pool
from tests.support import ENDLESS, IDSENV, QUICK_FLAGS, eventually, flows, saved


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(flows().assign(id=range(300)), "train.csv")
    saved(flows(90, seed=1, classes=("normal", "flood", "worm")).assign(proto="new"), "test.csv")


def test_from_a_file_to_verdicts(cli, files):
    inspected = cli("inspect", "train.csv")
    assert (inspected["rows"], inspected["label"], inspected["normal"]) == (300, "label", "normal")
    assert (inspected["features"], list(inspected["ignored"])) == (["seconds", "bytes", "port", "proto"], ["id"])
    assert cli("import", "train.csv", "--test", "test.csv", "--name", "lab")["name"] == "lab"

    run = cli("train", "lab", "--seed", 4, "--set", "hidden_ratio=3/2", *QUICK_FLAGS)
    assert (run["status"], run["hidden"], run["protocol"], run["updates"]) == ("finished", [6, 6], "supplied", 80)
    assert (run["config"]["seed"], run["test"]["classes"][-1]) == (4, "worm")
    assert cli("runs") == [run]

    cli("export", run["id"], "model.zip")
    predicted = cli("predict", "model.zip", "test.csv", "--out", "out.csv")
    assert (predicted["rows"], predicted["test"]) == (90, run["test"])
    assert (pd.read_csv("out.csv").eval("prediction == label")).mean() == run["test"]["accuracy"]
    assert "overwrite" in cli("predict", "model.zip", "test.csv", "--out", "test.csv", fails=True)
    saved(flows().drop(columns="port"), "short.csv")
    assert "lacks 'port'" in cli("predict", "model.zip", "short.csv", "--out", "out.csv", fails=True)
    assert len(pd.read_csv("out.csv")) == 90


def test_plain_output(files, capsys):
    assert main(["train", "train.csv", "--ignore", "port", *QUICK_FLAGS]) == main(["runs"]) == 0
    assert capsys.readouterr().out.count("random split, 20% of distinct records") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere.csv", "neither a file nor a stored dataset"),
        ("train train.csv --set gamma=2", "gamma: It must be less than 1"),
        ("train train.csv --set gama=0.5", "Did you mean gamma"),
        ("train train.csv --set gamma", "KEY=VALUE"),
        ("train demo --preset best", "The presets are"),
        ("train demo --test test.csv", "go with a file"),
        ("train demo --set hidden=4000x4000", "too many for memory"),
        ("inspect nowhere.csv", "cannot be read"),
        ("inspect .", "cannot be read"),
        ("inspect train.csv --label answer", "no column 'answer'"),
        ("inspect train.csv --normal fine", "no class 'fine'"),
        ("export abc out.zip", "no run 'abc'"),
        ("predict train.csv test.csv --out out.csv", "not a model bundle"),
    ],
)
def test_a_mistake_exits_2_with_a_message(cli, files, arguments, message):
    assert message in cli(*arguments.split(), fails=True)
    assert cli("runs") == []


def test_an_ascii_console_is_enough(tmp_path):
    path = saved(flows(classes=("normal", "攻撃\x1b[2J")), tmp_path / "flöws.csv")
    plain = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}
    done = subprocess.run([*IDSENV, "inspect", path], env=plain, capture_output=True, check=True)
    assert rb"\u653b\u6483?[2J" in done.stdout


def test_no_command_replaces_a_file_of_the_store_or_of_another_kind(cli, home, tmp_path):
    run, traffic = cli("train", "demo", *QUICK_FLAGS)["id"], saved(demo_dataset().test, tmp_path / "traffic.csv")
    model, verdicts, thesis = tmp_path / "model.zip", tmp_path / "out.csv", tmp_path / "thesis.csv"
    thesis.write_text("a,b\n1,2\n")
    commands = {model: ["export", run], verdicts: ["predict", model, traffic, "--out"]}
    for out, arguments in [*commands.items()] * 2:  # the second time, each replaces its own kind
        cli(*arguments, out)
    for own, arguments in commands.items():
        for path in {model, verdicts, thesis, home / "store.db", home / "models" / f"{run}.zip"} - {own}:
            before = path.read_bytes()
            assert path.name in cli(*arguments, path, fails=True)
            assert path.read_bytes() == before

    (link := tmp_path / "link.csv").symlink_to(verdicts)
    verdicts.chmod(0o600)
    cli(*commands[verdicts], link)
    assert (link.is_symlink(), verdicts.stat().st_mode & 0o777, list(tmp_path.glob("*.part"))) == (True, 0o600, [])


def test_stop_ends_a_run_or_a_study_and_keeps_the_model(cli, store, workspace):
    demo = workspace.datasets.get("demo")
    run, study = workspace.runs.submit(demo, ENDLESS), workspace.studies.start(demo, Plan.of(ENDLESS, {}, 2))
    assert [run["status"] for run in cli("stop", study.id)["runs"]] == ["stopped"] * 2
    Pool(store.database).top_up(1)
    eventually(lambda: workspace.runs.curves(run)["episode"])
    for stopped in (cli("stop", run.id), cli("stop", run.id)):
        assert (stopped["status"], stopped["test"] is not None) == ("stopped", True)
    assert "no run or study" in cli("stop", "nothing", fails=True)
