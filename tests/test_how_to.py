"""The worked example of docs/own-methods.md, run as a reader would type it."""

import re
import shlex
import sys

from tests.support import ROOT

PAGE = (ROOT / "docs" / "own-methods.md").read_text("utf-8")
SHORT = ["--set", "episodes=2", "--set", "steps_per_episode=10"]


def test_the_worked_example_compares_and_names_each_method(cli, tmp_path, monkeypatch, no_workers, few_hosts):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_methods", raising=False)
    [source] = re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)
    assert len(source.splitlines()) <= 30
    (tmp_path / "my_methods.py").write_text(source)
    commands = [shlex.split(line) for line in re.findall(r"^idsenv (.*)", PAGE, re.MULTILINE)]
    sweep, print_results, print_methods, train, defend = commands

    def with_id(command, word, stored_id):
        return [stored_id if part == word else part for part in command]

    study = cli(*sweep, *SHORT)
    assert [run["status"] for run in study["runs"]] == ["finished"] * 15
    latex = cli(*with_id(print_results, "STUDY", study["study"]))["text"]
    methods = cli(*with_id(print_methods, "STUDY", study["study"]))["text"]
    for name in ("by_bytes", "tanh_dqn", "extra_trees"):
        assert name.replace("_", r"\_") in latex
        assert name in methods
    assert "The DQN with tanh in the place of ReLU" in methods
    assert "In the runs with reward (table)" in methods

    detector = cli(*train, *SHORT)
    defender = cli(*with_id(defend, "RUN", detector["id"]), *SHORT)
    assert {"two_in_a_row", "cusum"} <= set(defender["response"])
