"""How a user's methods come in, reach a worker, and are recorded. Their use in training is tested with the agent."""

import linecache
import runpy
import sys

import pytest
from streamlit.testing.v1 import AppTest

import idsenv
from idsenv import UserError
from idsenv.analysis import for_print
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.repeat import command_for, method_note
from idsenv.analysis.verdict import findings
from idsenv.method_transport import load_methods_file, pack_methods, unpack_methods
from idsenv.methods import METHODS, REWARDS, TABLES
from idsenv.store.backup import back_up
from idsenv.store.held_methods import holding
from idsenv.store.plan import Plan
from idsenv.store.pool import Pool
from idsenv.ui.frame import PAGES
from idsenv.ui.report import study_report
from idsenv.ui.server.hosting import the_store
from tests.support import QUICK, ROOT, drain

TINY = QUICK.changed({"episodes": 1, "steps_per_episode": 5})
FILE = """\
import numpy as np
import idsenv
from costs import penalty

PRIZE = 1.0

@idsenv.register_reward
def by_cost(records, true_classes, verdicts):
    return np.where(verdicts == true_classes, PRIZE, penalty())

@idsenv.register_reward
def broken(records, true_classes, verdicts):
    return 1 / 0

@idsenv.register_algorithm
def my_dqn(env, config, layer_sizes):
    return idsenv.make_dqn(env, config, layer_sizes)

@idsenv.register_baseline
def stump(seed):
    import depths
    from sklearn.tree import DecisionTreeClassifier
    return DecisionTreeClassifier(max_depth=depths.DEPTH, random_state=seed)
"""


def forget_methods():
    for table in TABLES.values():
        for name in [name for name, method in table.items() if not method.is_built_in]:
            del table[name]
    for name in ("mine", "costs", "depths"):
        sys.modules.pop(name, None)
    linecache.clearcache()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes the file with some changes, and loads it as a new process would."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        forget_methods()
        files = {"mine.py": FILE, "costs.py": "def penalty():\n    return -1.0\n", "depths.py": "DEPTH = 2\n"}
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace(old, new))
        load_methods_file(tmp_path / "mine.py")
        return {method.source.name: method.source.hash for method in pack_methods()}

    yield load
    forget_methods()


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("PRIZE = 1.0", "PRIZE = 2.0", {"by_cost"}),
        ("return -1.0", "return -3.0", {"by_cost"}),
        ("DEPTH = 2", "DEPTH = 3", {"stump"}),
        ("1 / 0", "2 / 0", {"broken"}),
        ("import idsenv\n", "import idsenv\nimport json  # a remark\n\nOTHER = 3\n", set()),
    ],
)
def test_a_hash_changes_with_what_the_function_uses_and_nothing_else(load, old, new, changed):
    before, after = load(), load(old, new)
    assert {name for name in before if before[name] != after[name]} == changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("PRIZE = 1.0", "PRIZE = = 1", "In mine.py, line 5: SyntaxError"),
        ("PRIZE = 1.0", "PRIZE = unknown", "In mine.py, line 5: NameError"),
        ("def penalty():", "def penalty(:", "In costs.py, line 1: SyntaxError"),
        ("def my_dqn", "def dqn", "line 15: .*already uses the name dqn"),
        ("@idsenv", "# idsenv", "mine.py registers no method"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(load, old, new, message):
    with pytest.raises(UserError, match=message):
        load(old, new)


def test_a_script_is_recorded_as_it_was_run_and_with_its_present_constants(tmp_path, load):
    script = tmp_path / "script.py"
    script.write_text(
        "import idsenv, numpy\nrng = numpy.random.default_rng()\nSCALE = 1\n"
        "@idsenv.register_reward\ndef noisy(records, true_classes, verdicts):\n    return Noise().draw()\n"
        "class Noise:\n    def draw(self):\n        return SCALE * rng.random()\n"
    )
    function = runpy.run_path(str(script), run_name="__main__")["noisy"]
    first = REWARDS["noisy"].source
    script.write_text("# edited\n")
    function(None, None, None)
    assert REWARDS["noisy"].source == first and "return SCALE * rng.random()" in first.text
    function.__globals__["SCALE"] = 2
    assert REWARDS["noisy"].source.hash != first.hash


def test_a_method_that_cannot_be_sent_says_so_and_spoils_no_other(load):
    load("PRIZE = 1.0", "import threading\nPRIZE = threading.Lock()")
    packed = pack_methods()
    unpack_methods(packed, [METHODS["stump"].source])
    with pytest.raises(UserError, match=r"by_cost of mine\.py could not be sent to a worker: .*lock"):
        unpack_methods(packed, [REWARDS["by_cost"].source])


def test_real_workers_run_the_code_as_it_was_loaded_and_a_failure_stays_in_its_run(
    load, tmp_path, workspace, monkeypatch
):
    monkeypatch.setattr("idsenv.store.waiting.core_count", lambda: 1)
    load()
    for name in ("mine.py", "costs.py", "depths.py"):
        (tmp_path / name).write_text("raise SystemExit\n")
    table = idsenv.run_study("demo", {"reward": ["by_cost", "broken"]}, 1, TINY, ["stump"])
    runs = {run.sources[0].name: run for run in workspace.runs.of_study(table.attrs["study"])}
    assert runs["by_cost"].status == runs["stump"].status == "finished"
    assert "mine.py, line 13: ZeroDivisionError" in runs["broken"].error


def test_a_job_waits_only_while_some_program_has_its_methods(load, store, workspace, monkeypatch):
    hashes = load()
    demo = workspace.datasets.get("demo")
    own, plain = (workspace.runs.submit(demo, TINY.changed({"reward": name})) for name in ("by_cost", "table"))
    with store.queue.claim(hashes=[hashes["broken"]]) as claim:
        assert claim.run.id == plain.id
        claim.fail("enough")
    assert store.queue.claim(hashes=[]) is None

    started = []
    monkeypatch.setattr(Pool, "_start", lambda pool, slot: started.append(pool.hashes))
    Pool(store.database, []).top_up(2, least=1)  # a dashboard without the methods leaves the slots free
    Pool(store.database).top_up(2, least=1)
    assert started == [list(hashes.values())]

    monkeypatch.setattr("idsenv.store.queue._SECONDS_TO_OFFER_METHODS", 0)
    with holding(store.database, hashes.values()):
        assert workspace.runs.get(own.id).status == "queued"
    assert "Start idsenv with --methods mine.py" in workspace.runs.get(own.id).error


def page(name, **query):
    the_store.cache_clear()
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(PAGES[name][0])
    app.query_params.update(query)
    assert not app.run().exception
    return app


def test_compare_offers_a_method_under_its_exact_name(load, store):
    load("by_cost", "byCost")
    app = page("Compare", kind="My own axes", axes='["reward", "double"]')
    assert [field.value for field in app.text_input] == ["table, byCost, broken", "false, true"]
    assert not app.error


def test_a_study_outlives_its_methods_and_is_never_mixed_with_changed_code(load, store, workspace):
    hashes, demo = load(), workspace.datasets.get("demo")
    config = TINY.changed({"algorithm": "my_dqn", "reward": "by_cost"})
    study = workspace.studies.start(demo, Plan.of(config, {}, 1, ["stump"]))
    drain(store)
    runs = agent, baseline = workspace.runs.of_study(study.id)

    def described():
        [comparison] = compare(runs)
        return " ".join(findings(comparison)), methods(runs), for_print.study_results(comparison, True)

    verdict, text, latex = with_methods = described()
    assert "my_dqn" in verdict and "stump" in verdict
    assert f"the reward by_cost ({hashes['by_cost']})" in text and rf"by\_cost ({hashes['by_cost']})" in latex
    assert command_for(workspace, agent).endswith("--methods mine.py") and not method_note(agent)

    load("PRIZE = 1.0", "PRIZE = 2.0")
    with pytest.raises(UserError, match=r"(?s)by_cost has changed.*- PRIZE = 1.0\n\+ PRIZE = 2.0"):
        workspace.studies.resume(study, repeats=2)
    assert workspace.studies.current(study).plan.repeats == 1 and "has changed" in method_note(agent)
    assert "+ PRIZE = 2.0" in page("Train", run=agent.id, again=agent.id).code[-1].value
    newer = workspace.runs.submit_once(demo, config.changed({"seed": 1}), 0)
    drain(store)
    [both] = compare([agent, workspace.runs.current(newer)])
    assert [hashes["by_cost"] in group.label for group in both.in_plan_order] == [True, False]
    load()
    assert workspace.runs.submit_once(demo, newer.config, 0).id != newer.id
    drain(store)

    forget_methods()
    assert described() == with_methods and not baseline.is_agent and back_up(store.database.home) is None
    assert "no reward named 'by_cost' here" in method_note(agent)
    assert "PRIZE = 1.0" in study_report(workspace, study.name, runs, True, False)
    assert workspace.runs.model(agent).report.config == config
    assert any("PRIZE = 1.0" in code.value for code in page("Results", run=agent.id, tab="Methods").code)
    for name, query in [("Compare", {"study": study.id}), ("Train", {}), ("Detect", {})]:
        assert not page(name, **query).error
    for start in (lambda: workspace.studies.resume(study, repeats=2), lambda: workspace.linked.repeat(baseline)):
        with pytest.raises(UserError, match="--methods"):
            start()
