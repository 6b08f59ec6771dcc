"""Every action that creates or destroys something: pressed twice, then again from a stale tab. It has one effect."""

import json
import re
from contextlib import contextmanager
from urllib.parse import quote

import pytest
import requests

from idsenv.data import load_dataset
from idsenv.data.reading.layouts import KDD
from idsenv.kinds import Continue
from idsenv.store.plan import Plan
from tests.support import QUICK, classroom, dashboard, do_jobs_here, eventually, flows, in_layout, no_new_workers
from tests.visitor import Visitor

AGAIN = "had already been started"


class Tabs:
    def __init__(self, server, secret=None):
        self._server, self._secret = server, secret

    @contextmanager
    def open(self, path):
        page, _, query = path.partition("?")
        with Visitor(self._server, secret=self._secret) as tab:
            tab.open(page, quote(query, safe="=&"))
            yield tab

    def press_in_both(self, path, label, says, stale_says):
        with self.open(path) as first, self.open(path) as stale:
            press_twice(first, label, says)
            press_twice(stale, label, stale_says)


def press_twice(tab, label, says):
    tab.notices.clear()
    tab.press(label, times=2)
    assert says in " ".join(tab.notices), label


@pytest.fixture
def tabs(home, store):
    """No job ends by itself."""
    with no_new_workers(store), dashboard(home) as server:
        yield Tabs(server)
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def lab(workspace):
    return workspace.datasets.add(load_dataset(flows(3000)), "lab")


def ids(things):
    return {thing.id for thing in things}


def test_deleting_and_renaming(tabs, store, workspace, lab):
    runs = [workspace.runs.rename(workspace.runs.submit(lab, QUICK), "same") for _ in range(3)]
    datasets = [workspace.datasets.add(load_dataset(flows(seed=seed))) for seed in range(3)]
    studies = [workspace.studies.start(lab, Plan.of(QUICK, {}, 1)) for _ in range(3)]
    do_jobs_here(store)
    for page, kind, things, listing in (
        ("Results", "run", runs, workspace.runs.all),
        ("Data", "dataset", datasets, workspace.datasets.all),
        ("Compare", "study", studies, workspace.studies.all),
    ):
        before, (chosen, other, _) = ids(listing()), things
        said = f"Deleted the {kind} '{chosen.name}'"
        tabs.press_in_both(f"{page}?{kind}={chosen.id}", "Yes, delete it", said, "has been deleted")
        assert ids(listing()) == before - {chosen.id}

        path = f"{page}?{kind}={other.id}"
        with tabs.open(f"{path}&{kind}.name=kept") as first, tabs.open(path) as stale:
            press_twice(first, "Save name", f"Renamed '{other.name}' to 'kept'")
            press_twice(stale, "Yes, delete it", "has been renamed to 'kept'")
        assert [thing.id for thing in listing() if thing.name == "kept"] == [other.id]


def test_starting_runs(tabs, store, workspace, lab, few_hosts):
    parent, other = (workspace.runs.submit(lab, QUICK) for _ in range(2))
    do_jobs_here(store)
    continued = workspace.linked.start(Continue(), other, {"episodes": 1})
    do_jobs_here(store)
    for path, label, stale_says, parent_id in (
        ("Train?episodes=1", "Train", AGAIN, None),
        (f"Detect?run={parent.id}&labels=old&run.episodes=2", "Keep learning", AGAIN, parent.id),
        (f"Results?run={parent.id}&tab=Alarms&run.threshold=-0.1", "Apply this rule", "already", parent.id),
        (f"Defend?detector={parent.id}&episodes=2", "Train a defender", AGAIN, parent.id),
        (f"Results?run={continued.id}", "Train again", AGAIN, other.id),
    ):
        before = ids(workspace.runs.all())
        tabs.press_in_both(path, label, "Started '", stale_says)
        assert [run.parent for run in workspace.runs.all() if run.id not in before] == [parent_id], label

    do_jobs_here(store)
    [defender] = (run for run in workspace.runs.all() if run.job.kind == "defend")
    tabs.press_in_both(f"Defend?run={defender.id}", "What is gamma for? Train again with gamma 0", "Started '", AGAIN)
    assert [run.config.gamma for run in workspace.runs.all() if run.job.kind == "defend"] == [0, 0.9]

    before, waiting = ids(workspace.runs.active()), workspace.runs.submit(lab, QUICK)
    tabs.press_in_both(f"Train?run={waiting.id}", "Stop", f"Stopped '{waiting.name}'", "had already ended")
    assert ids(workspace.runs.active()) == before


def test_starting_and_extending_studies(tabs, store, workspace, lab):
    workspace.datasets.add(load_dataset(in_layout(KDD, 300), in_layout(KDD, 50)))
    study = workspace.studies.start(lab, Plan.of(QUICK, {}, 1))
    path, has_them = f"Compare?study={study.id}", "already has those runs"
    do_jobs_here(store)
    tabs.press_in_both(path, "Add 3 repeats", "Queued 3 more runs", has_them)
    assert len(workspace.runs.all()) == 4

    do_jobs_here(store)
    tabs.press_in_both(path, "Add baselines", "Queued 28 more runs", has_them)
    tabs.press_in_both(path, "Stop", f"Stopped '{study.name}'", "had already ended")
    tabs.press_in_both(path, "Resume", "Queued 28 more runs", has_them)
    assert len(workspace.runs.of_study(study.id)) == workspace.studies.get(study.id).plan.size == 32

    lesson = f"Learn?tab=Lessons&lesson=gamma&dataset={workspace.datasets.get('demo').id}"
    for path, label, says, added in (
        ("Compare?new=true", "Start the study", "Started '", 1),
        ("Papers", "Run it here", "Started '", 1),
        (lesson, "Find out", "Started '", 2),
        (lesson, "Prepare all lessons", "Started the lessons", 6),
    ):
        before = len(workspace.studies.all())
        tabs.press_in_both(path, label, says, AGAIN)
        assert len(workspace.studies.all()) == before + added, label


def test_changing_a_dataset(tabs, workspace, lab):
    def choices():
        return workspace.datasets.get("lab").choices

    path = f"Data?dataset={lab.id}"
    edits = '&dataset.columns={"port":{"Role":"left out"}}&dataset.classes={"scan":{"Counts as":"flood"}}&merge=true'
    tabs.press_in_both(f"{path}&tab=Columns{edits}", "Save columns", "Saved the columns", "no change to save")
    tabs.press_in_both(f"{path}&tab=Classes{edits}", "Save classes", "Saved the classes", "no change to save")

    split = f"{path}&tab=Split"
    with tabs.open(f"{split}&dataset.split=repeats") as first, tabs.open(f"{split}&dataset.sample=500") as stale:
        press_twice(first, "Save split", "Saved the split of 'lab'")
        press_twice(stale, "Save split", "Saved the split of 'lab'")
    kept = {"split": "repeats", "sample": 500, "ignored": {"port": "left out by choice"}}
    assert (choices().model_dump(include=set(kept)), choices().labels.merged) == (kept, {"scan": "flood"})

    other_label = f"{path}&tab=Columns&dataset.label=proto"
    with tabs.open(other_label):
        assert choices().labels.column == "label"  # it asks first
    tabs.press_in_both(other_label, "Change the label", "Saved the label", "Nothing was saved")
    assert (choices().sample, "port" in choices().ignored, choices().labels.column) == (500, True, "proto")
    tabs.press_in_both(path, "Yes, reset it", "Saved the first", "Nothing was reset")
    assert (choices().sample, choices().split, choices().labels.column) == (None, "distinct", "proto")


def test_the_class(home, store):
    with no_new_workers(store), classroom(home) as server:
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', requests.get(f"{server.url}/join").text)
        form = dict(hidden) | {"code": server.code, "name": "A"}
        assert [requests.post(f"{server.url}/join", form, allow_redirects=False).status_code for _ in "12"] == [303] * 2
        for name in "BC":
            store.classroom.join(name)
        first, second, _ = students = store.classroom.students()
        assert [member.name for member in students] == ["A", "B", "C"]

        tabs = Tabs(server, store.classroom.teachers_pass(store.classroom.teacher_key))
        theirs = [store.workspace(member.id) for member in (first, second)]
        runs = [own.runs.submit(own.datasets.get("demo"), QUICK) for own in theirs for _ in range(2)]
        tabs.press_in_both("Class?tab=Queue", "Stop theirs", "runs of A", "had already ended")
        assert eventually(lambda: not theirs[0].runs.active())
        assert theirs[1].runs.get(runs[-1].id).is_active
        tabs.press_in_both("Class?tab=Queue", "Stop all", "of the class", "had already ended")

        path, label = (
            f"Class?tab=Students&remove={json.dumps([first.id])}",
            "Yes, remove them and delete all their work",
        )
        with tabs.open(path) as tab, tabs.open(path) as stale:
            store.classroom.join("AA")  # which moves the others down the list
            press_twice(tab, label, "Removed 'A'")
            press_twice(stale, label, "had already been removed")
        assert [member.name for member in store.classroom.students()] == ["AA", "B", "C"]
    assert "Traceback" not in server.log.read_text()
