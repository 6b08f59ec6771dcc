"""The public names: each is documented, its examples run, and the notebook runs."""

import ast
import doctest
import inspect
import json
from importlib import import_module

import pytest
from sklearn.tree import DecisionTreeClassifier

import idsenv
from idsenv.analysis.comparison import compare
from tests.support import QUICK, ROOT

WITH_EXAMPLES = [path for path in sorted((ROOT / "idsenv").rglob("*.py")) if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_in_docstrings_run(path, no_workers):
    results = doctest.testmod(import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
    assert results.attempted and not results.failed


@pytest.mark.parametrize("name", idsenv.__all__)
def test_each_public_name_is_documented(name):
    public = getattr(idsenv, name)
    assert f"`{name}" in (ROOT / "docs" / "api.md").read_text("utf-8")
    arguments = inspect.signature(public).parameters if inspect.isfunction(public) else []
    assert public.__doc__ and [argument for argument in arguments if argument not in public.__doc__] == []


def test_each_repr_is_short(demo, demo_split, demo_model):
    things = [demo, demo_split, demo_model, demo_model.report, demo_model.report.test, demo_model.detector, QUICK]
    assert [repr(thing) for thing in things if len(repr(thing)) > 200] == []


def test_a_model_of_ones_own_joins_a_comparison(demo_split, workspace, no_workers):
    runs = idsenv.run_study("demo", {"gamma": [0]}, seeds=1, config=QUICK)
    tree = DecisionTreeClassifier(random_state=0).fit(*demo_split.arrays("train"))
    added = workspace.runs.get(idsenv.add_to_compare(tree, demo_split, "my tree"))
    assert added.result.validation.accuracy == pytest.approx(tree.score(*demo_split.arrays("validation")))
    [comparison] = compare([added, workspace.runs.get(runs["run"][0])])
    assert "my tree" in str(idsenv.figure(runs).layout) + " ".join(group.label for group in comparison.groups)
    with pytest.raises(idsenv.UserError, match="one of these classes"):
        idsenv.score(lambda inputs: inputs[:, 0] + 0.5, demo_split)


def test_the_notebook_runs(tmp_path, monkeypatch):
    """In this process, since a kernel and its workers would each take seconds to import torch."""
    monkeypatch.chdir(tmp_path)
    cells, names, shown = json.loads((ROOT / "docs" / "example.ipynb").read_text("utf-8"))["cells"], {}, []
    for source in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        *statements, last = ast.parse(source.replace("episodes=10", "episodes=2")).body
        exec("\n".join(map(ast.unparse, statements)), names)
        if isinstance(last, ast.Expr):
            shown.append(eval(ast.unparse(last), names))
        else:
            exec(ast.unparse(last), names)
    assert [type(value).__name__ for value in shown] == ["Split", "Figure", "Figure", "Score"]
