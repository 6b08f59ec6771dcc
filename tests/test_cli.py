import os
import subprocess

import pandas as pd
import pytest

from idsenv.cli import main
from tests.support import IDSENV, QUICK_FLAGS, flows, saved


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
