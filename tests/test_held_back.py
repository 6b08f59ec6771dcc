"""While an assignment holds its test back, nothing that a student is given depends on a test score or record."""

import json
import re
import shutil
import time
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from idsenv.analysis.lessons import lessons
from idsenv.data import load_dataset
from idsenv.data.reading.layouts import KDD
from idsenv.data.reading.sources import Source
from idsenv.errors import UserError
from idsenv.kinds import KINDS, Continue, Evade, LinkedJob, Rule
from idsenv.store import Store
from idsenv.store.evasion import evasion_tests, start_hardening
from idsenv.store.plan import Plan
from idsenv.store.schema import TEACHER
from idsenv.ui.frame import PAGES
from idsenv.ui.opened import open_run
from idsenv.ui.server import downloads, hosting
from tests.kinds.test_every_kind import TINY, short_jobs, start  # noqa: F401
from tests.support import QUICK, ROOT, drain, flows, in_layout, saved

CONFIG = QUICK.changed(TINY)
ONLY_IN_TEST = "sctp"  # the protocol of every test record, and of no other
HELD = "held back until the deadline"


def join(store, name):
    return store.workspace(store.classroom.person(store.classroom.join(name)).id)


def hold(store, dataset, **fixed):
    return store.workspace(TEACHER).assignments.set(
        "Week 1", "Why?", dataset, time.time() + 3600, fixed, holds_test=True
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory, short_jobs):  # noqa: F811
    """A student's run of every kind, made before the hold, and then the work of an assignment, made under it."""
    folder = tmp_path_factory.mktemp("held")
    short_jobs.setattr("idsenv.agent.trace._CHAPTERS", (0,))
    store = Store(folder / "home")
    store.classroom.open()
    teacher, student = store.workspace(TEACHER), join(store, "Student")
    classes = ("flood", "scan", "normal")  # so that larger numbers look normal, and an attack can hide
    test_file = saved(flows(300, 2, classes).assign(proto=ONLY_IN_TEST), folder / "test.csv")
    lab = teacher.datasets.add(load_dataset(saved(flows(1500, 0, classes), folder / "lab.csv"), test_file), "lab")
    teacher.datasets.share(lab)
    traffic = student.datasets.add(load_dataset(saved(flows(300, seed=1), folder / "new.csv")))
    runs = {}
    for kind, job in KINDS.items():
        if job.worker:  # the others are stored from Python, outside the class
            runs[kind] = start(student, kind, runs["train"] if issubclass(job, LinkedJob) else None, traffic)
            drain(store)
            runs[kind] = student.runs.current(runs[kind])
    assignment = hold(store, lab)
    attacked = CONFIG.changed({"attacker_controls": "seconds", "evasion_test": True, "novelty_budget": 0.05})
    study = student.studies.start(lab, Plan.of(attacked, {"hidden": ["4", "8"]}, 2, ["naive-bayes"]))
    defenders = student.studies.of_defenders(runs["train"], TINY, {"gamma": [0, 0.9]}, 1)
    runs["evade, held"] = start_hardening(student, runs["train"], ["seconds"], []).test
    runs["more traffic"] = student.linked.start(Continue.with_traffic(traffic), runs["train"], TINY)
    drain(store)
    runs["attacked"] = next(run for run in student.runs.of_study(study.id) if run.is_agent)
    assert {run.status for run in student.runs.all()} == {"finished"}
    ids = {"student": student.id, "runs": {kind: run.id for kind, run in runs.items()}}
    return SimpleNamespace(folder=folder, lab=lab, assignment=assignment, studies=(study, defenders), **ids)


@pytest.fixture
def held_store(world, home):
    shutil.copytree(world.folder / "home", home)
    hosting.the_store.cache_clear()
    yield Store(home)
    hosting.the_store.cache_clear()


@pytest.fixture
def student(held_store, world):
    return held_store.workspace(world.student)


@pytest.fixture
def visit(monkeypatch):
    """Opens a page as that person."""
    monkeypatch.setattr("idsenv.store.pool.Pool.top_up", lambda *_: None)

    def page(workspace, name, **query):
        for module in ("frame", "server.downloads"):
            monkeypatch.setattr(f"idsenv.ui.{module}.workspace_for", lambda _: workspace)
        app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(PAGES[name].path)
        app.query_params.update(query)
        assert not app.run().exception, (name, query)
        return app

    return page


def drawn(app):
    """All that is sent to the browser, the charts' data included, without what differs at every visit."""
    text = "\n".join(str(node.proto) for node in app.main if not hasattr(node, "children"))
    text = "\n".join(
        line
        for line in text.splitlines()
        if not re.search(r"data-visit|data-address|\\\"visit\\\"|^\s*(id|js_content):", line)
    )
    return re.sub(r"/download/[\w-]+", "", text)


def offers(app):
    return {key: offer for key, offer in app.session_state.items() if key.startswith("download-")}


def addresses(world):
    """Every page, and every tab and folded part that can show a run."""
    runs, opened = world.runs, {"every": "true", "scores": "true"}
    yield from (("Results", {"run": run, **opened}) for run in runs.values())
    folded = {"matrices": "true", "importance": "true", "run.inside": "true", "run.dot": "0"}
    for tab in ("Scores", "Learning", "Inside", "Alarms", "Evasion", "Methods"):
        yield (
            "Results",
            {"run": runs["train"], "tab": tab, "records": "Test", "run.cell": '["flood", "flood"]', **folded},
        )
    for kind in ("baseline", "attacked"):
        yield from (("Results", {"run": runs[kind], "tab": tab}) for tab in ("Alarms", "Evasion"))
    study, defenders = world.studies
    for tab in ("Ranking", "Decision maps", "Curves", "Confusion matrices", "Methods", "Test statistics"):
        yield "Compare", {"study": study.id, "tab": tab, "study.test": "true"}
    yield "Compare", {"study": defenders.id, "study.test": "true"}
    yield "Compare", {"runs": json.dumps([runs["train"], runs["baseline"]]), "study.test": "true"}
    yield from ((name, {"run": runs["train"]}) for name in ("Train", "Detect"))
    yield "Defend", {"run": runs["defend"], **opened}
    yield from (("Data", {"dataset": world.lab.id, "tab": tab}) for tab in ("Classes", "Preview"))
    yield from (("Learn", {"dataset": world.lab.id, "tab": tab}) for tab in ("One decision", "You be the agent"))
    yield (
        "Learn",
        {"dataset": world.lab.id, "lesson": next(key for key, one in lessons().items() if one.part == "test")},
    )
    yield from ((name, {}) for name in ("Home", "Papers"))


def sweep(visit, workspace, world):
    seen = {}
    for name, query in addresses(world):
        app = visit(workspace, name, **query)
        assert [error.value for error in app.error] == [], (name, query)
        seen[name, str(query)] = drawn(app)
        for label, offer in offers(app).items():
            key = label, offer.name, query.get("study")
            if key not in seen:
                seen[key] = offer.content()
    return seen


def change_every_test_figure(store, world):
    """In the runs as they are stored."""

    def changed(value, is_test=False):
        if isinstance(value, dict):
            is_test = is_test or value.get("part") == "test"
            on_test = ("test", "test_roc", "change")
            return {key: changed(inner, is_test or key in on_test) for key, inner in value.items()}
        if isinstance(value, list):
            return [changed(inner, is_test) for inner in value]
        if is_test and type(value) in (int, float):
            return value + 1 if isinstance(value, int) else value / 2
        return value

    with store.database.transaction():
        for run_id, document in store.database.rows("SELECT id, document FROM runs"):
            run = json.loads(document)
            run["result"] = changed(run["result"])
            if attacks := run["result"].get("attacks"):
                run["result"]["attacks"] = changed(attacks, is_test=True)
            store.database.rows("UPDATE runs SET document = ? WHERE id = ?", json.dumps(run), run_id)


def test_no_page_or_download_of_a_students_depends_on_the_test(held_store, student, world, visit):
    teacher, first = held_store.workspace(TEACHER), {"run": world.runs["train"]}
    teachers = drawn(visit(teacher, "Results", **first))
    before = sweep(visit, student, world)
    change_every_test_figure(held_store, world)
    after = sweep(visit, student, world)
    assert [key for key in before if before[key] != after[key]] == []
    assert [key for key, seen in before.items() if ONLY_IN_TEST in str(seen)] == []
    assert drawn(visit(teacher, "Results", **first)) != teachers  # so the change would have been seen
    reports = [seen for key, seen in before.items() if key[1].startswith("report-")]
    assert len(reports) == len(world.runs) - 1  # the evasion test from before the hold has nothing to report
    assert not any(re.search(r"On test\b|of the test records|simulated test hosts", report) for report in reports)


def test_the_teacher_sees_the_test_and_the_student_does_at_the_deadline(held_store, student, world, visit):
    teacher = held_store.workspace(TEACHER)
    query = {"run": world.runs["train"], "tab": "Alarms"}
    assert "ROC curve on test records" in drawn(visit(teacher, "Results", **query))
    assert ONLY_IN_TEST in set(open_run(teacher, query["run"]).records["test"].frame["proto"])
    held = drawn(visit(student, "Results", **query))
    assert HELD in held and "of the validation records" in held and "curve on test" not in held
    assert "validation attacks" in drawn(visit(student, "Results", run=query["run"], tab="Evasion"))

    teacher.assignments.change(world.assignment, deadline=time.time() - 1)
    app = visit(student, "Results", **query)
    assert (
        "ROC curve on test records" in drawn(app) and HELD not in drawn(app) and "download-Model bundle" in offers(app)
    )
    assert student.runs.all() == teacher.runs.all()
    assert {test.result.found.part for test in evasion_tests(student, student.runs.get(query["run"]))} == {"test"}


def test_a_download_that_was_offered_before_the_hold_is_refused(held_store, student, world, visit):
    assignments = held_store.workspace(TEACHER).assignments
    assignments.change(world.assignment, holds_test=False)
    offer = offers(visit(student, "Results", run=world.runs["train"]))["download-Scores as CSV"]
    request = SimpleNamespace(path_params={"token": offer.token}, cookies={})
    assert b'\n"test",' in downloads.serve_download(request).body
    assignments.change(world.assignment, holds_test=True)
    assert downloads.serve_download(request).status_code == 404


def test_code_that_asks_for_the_test_is_refused_with_the_reason(student, world):
    run, defender, attacked = (student.runs.get(world.runs[kind]) for kind in ("train", "defend", "attacked"))
    traffic = Source.of(world.folder / "test.csv")
    for ask in (
        lambda: run.result.test,
        lambda: run.ranked_value("test"),
        lambda: defender.ranked_value("test"),
        lambda: attacked.result.evasion_on("test"),
        lambda: student.runs.model(run).report.test,
        lambda: student.runs.model(run).to_bytes(),
        lambda: student.runs.model_file(run),
        lambda: student.datasets.split(run).test.frame,
        lambda: open_run(student, run.id).test,
        lambda: student.holds.check_file(traffic.checksum),
        lambda: student.reviews.keep_traffic(run, traffic),
        lambda: student.reviews.ask(run, world.lab),
        lambda: student.reviews.experiment(run, world.lab),
        lambda: student.linked.start(Continue.with_traffic(world.lab), run),
        lambda: student.runs.submit(student.datasets.add(load_dataset(traffic)), CONFIG),
    ):
        with pytest.raises(UserError, match=f"{HELD} of 'Week 1'"):
            ask()
    assert {line.test_accuracy for line in student.runs.listing()} == {None}


def test_a_students_own_copy_of_the_demo_is_held_and_other_data_is_not(held_store, world):
    other = join(held_store, "Another")
    assignments = held_store.workspace(TEACHER).assignments
    assert other.holds.on(other.datasets.get("demo")) is None
    assignments.delete(world.assignment)
    hold(held_store, held_store.workspace(TEACHER).datasets.get("demo"))
    assert other.holds.on(other.datasets.get("demo")) and other.holds.on(world.lab) is None


def test_a_paper_is_not_reproduced_on_held_data(held_store, student, visit):
    teacher = held_store.workspace(TEACHER)
    kdd = teacher.datasets.add(load_dataset(in_layout(KDD, 300), in_layout(KDD, 100)), "kdd")
    teacher.assignments.set("Week 2", "Why?", kdd, time.time() + 3600, holds_test=True)
    app = visit(student, "Papers", data=kdd.id)
    assert "yours waits until then" in drawn(app) and "Run it here" not in drawn(app) and not app.error


def test_another_split_cannot_show_test_records_as_validation(store, tmp_path, visit, short_jobs):  # noqa: F811
    hosting.the_store.cache_clear()
    store.classroom.open()
    teacher, student = store.workspace(TEACHER), join(store, "Student")
    file = saved(flows(600, classes=("flood", "scan", "normal")), tmp_path / "one.csv")
    lab = teacher.datasets.share(teacher.datasets.add(load_dataset(file), "lab"))
    older = student.runs.submit(lab, CONFIG.changed({"split_seed": 7}))
    hold(store, lab)
    resized = student.datasets.add(load_dataset(file).with_choices(test_share=0.1))
    for dataset, changes in [(lab, {"split_seed": 1}), (lab, {"test_on": "k-fold"}), (resized, {})]:
        with pytest.raises(UserError, match="Another split"):
            student.runs.submit(dataset, CONFIG.changed(changes))
        with pytest.raises(UserError, match="Another split"):
            student.studies.start(dataset, Plan.of(CONFIG.changed(changes), {}, 2))
    study = student.studies.start(lab, Plan.of(CONFIG.changed({"task": "binary"}), {}, 2))
    drain(store)
    first, second = student.runs.of_study(study.id)
    assert len(student.datasets.split(first).validation)
    attack = student.linked.start(Evade(), student.runs.current(older), {"attacker_controls": "seconds"})
    student.linked.start(Rule(), second, {"alarm_threshold": 0.1})
    drain(store)
    assert student.runs.current(attack).result.found.example is None
    for ask in (lambda: student.datasets.split(second), lambda: open_run(student, older.id)):
        with pytest.raises(UserError, match="not on the assignment's split"):
            ask()
    with pytest.raises(UserError, match=HELD):
        student.datasets.preview(lab)
    pages = [("Results", {"run": older.id, "tab": tab}) for tab in ("Inside", "Alarms", "Evasion")]
    for name, query in [*pages, *(("Data", {"dataset": lab.id, "tab": tab}) for tab in ("Preview", "One feature"))]:
        app = visit(student, name, **query)
        assert not app.error and not app.dataframe and HELD in app.info[-1].value
    hosting.the_store.cache_clear()
