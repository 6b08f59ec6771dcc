"""Every action that creates or destroys something: pressed twice, then again from a stale tab. It has one effect."""

import pytest
import requests
from playwright.sync_api import expect

from idsenv.data import load_dataset
from idsenv.data.reading.layouts import KDD
from idsenv.kinds import Continue
from idsenv.store.plan import Plan
from idsenv.store.pool import core_count
from tests.browser.actions import LAZY_CHARTS, button, choose, fill, press, settle, shows, upload, visit
from tests.support import (
    ENDLESS,
    QUICK,
    classroom,
    drain,
    eventually,
    flows,
    in_layout,
    no_new_workers,
    paused_workers,
    saved,
)

pytestmark = pytest.mark.lazy_charts

# Without its timers, a tab keeps showing what it showed, as one in the background does.
NO_TIMERS = "window.setInterval = () => 0"
NOTICES = "[data-testid=stToast], .st-key-notice [data-testid=stAlert]"
HAS_BEGUN_TO_ANSWER = "isFinite(window.answeredAt) && window.answeredAt > window.clickedAt"


class Tabs:
    def __init__(self, page, url):
        self.first, self.stale, self.url = page, page.context.new_page(), url
        self.stale.add_init_script(LAZY_CHARTS)
        for tab in (self.first, self.stale):
            tab.add_init_script(NO_TIMERS)

    def open(self, path, label, prepare=None):
        for page in (self.first, self.stale):
            visit(page, f"{self.url}/{path}")
        for page in (self.first, self.stale):
            settle(page)
            expect(page.locator(NOTICES)).to_have_count(0)  # or the last action's would pass for the next one's
        for page in (self.first, self.stale):
            if prepare:
                prepare(page)
            expect(button(page, label)).to_be_enabled()
            settle(page)

    def press_in_both(self, path, label, says, stale_says, prepare=None):
        self.open(path, label, prepare)
        press_twice(self.first, label)
        shows(self.first, says)
        press_twice(self.stale, label)
        shows(self.stale, stale_says)
        for page in (self.first, self.stale):
            settle(page)
            expect(page.get_by_test_id("stException")).to_have_count(0)


def press_twice(page, label):
    """Two clicks in one place, the second on whatever is there by then."""
    target = button(page, label)
    target.hover()
    box = target.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.evaluate("window.clickedAt = performance.now()")
    page.mouse.click(*place)
    page.wait_for_function(HAS_BEGUN_TO_ANSWER, polling=20)
    page.mouse.click(*place, click_count=2)


@pytest.fixture
def tabs(page, url):
    return Tabs(page, url)


@pytest.fixture
def finished(store, workspace):
    """Three finished runs of one name."""
    runs = [workspace.runs.submit(workspace.datasets.get("demo"), QUICK) for _ in range(3)]
    drain(store)
    return [workspace.runs.rename(run, "same") for run in runs]


def open_menu(page, label):
    """Rename, Delete or Reset. A dataset has them inside Manage."""
    if "/Data" in page.url:
        press(page, "Manage")
    press(page, label)


def ids(things):
    return {thing.id for thing in things}


def test_deleting_and_renaming(finished, tabs, workspace):
    datasets = [workspace.datasets.add(load_dataset(flows(seed=seed))) for seed in range(3)]
    plan = Plan.of(QUICK, {}, 1)
    studies = [workspace.studies.start(workspace.datasets.get("demo"), plan) for _ in range(3)]
    eventually(lambda: not workspace.runs.active())
    for path, things, listing in (
        ("Results?run=", finished, workspace.runs.all),
        ("Data?dataset=", datasets, workspace.datasets.all),
        ("Compare?study=", studies, workspace.studies.all),
    ):
        before, (chosen, other, _) = ids(listing()), things
        said = f"Deleted the {path.partition('?')[2][:-1]} '{chosen.name}'"
        tabs.press_in_both(
            path + chosen.id, "Yes, delete it", said, "has been deleted", lambda p: open_menu(p, "Delete")
        )
        assert ids(listing()) == before - {chosen.id}

        tabs.open(path + other.id, "Manage" if things is datasets else "Rename")
        open_menu(tabs.first, "Rename")
        tabs.first.get_by_label("New name").fill("kept")  # no Enter
        press_twice(tabs.first, "Save name")
        shows(tabs.first, f"Renamed '{other.name}' to 'kept'")
        open_menu(tabs.stale, "Delete")
        press(tabs.stale, "Yes, delete it")
        shows(tabs.stale, "has been renamed to 'kept'")
        assert [thing.id for thing in listing() if thing.name == "kept"] == [other.id]


def test_starting_runs(finished, tabs, store, workspace):
    def lower_the_threshold(page):
        page.get_by_role("slider", name="Alarm threshold").press("ArrowLeft")

    parent, again = finished[0], "had already been started"
    continued = workspace.linked.start(Continue(), finished[1], {"episodes": 1})
    eventually(lambda: not workspace.runs.active())
    for path, label, stale_says, prepare, parent_id in (
        ("", "Train on the demo data", again, None, None),
        ("Train?episodes=3", "Train", again, None, None),
        (f"Detect?run={parent.id}&labels=old&run.episodes=2", "Keep learning", again, None, parent.id),
        (f"Results?run={parent.id}&tab=Alarms", "Apply this rule", "already", lower_the_threshold, parent.id),
        (f"Defend?detector={parent.id}&episodes=2", "Train a defender", again, None, parent.id),
        (f"Results?run={continued.id}", "Train again", again, None, finished[1].id),
    ):
        before = ids(workspace.runs.all())
        tabs.press_in_both(path, label, "Started '", stale_says, prepare)
        assert [run.parent for run in workspace.runs.all() if run.id not in before] == [parent_id], label

    [defender] = (run for run in workspace.runs.all() if run.job.kind == "defend")
    label = "What is gamma for? Train again with gamma 0"
    tabs.press_in_both(f"Defend?run={defender.id}", label, "Started '", again)
    assert [run.config.gamma for run in workspace.runs.all() if run.job.kind == "defend"] == [0, 0.9]

    for page in (tabs.first, tabs.stale):
        visit(page, f"{tabs.url}/Learn")
    eventually(lambda: workspace.runs.all()[0].job.kind == "trace" and not workspace.runs.active())
    tabs.open("Learn?tab=You+be+the+agent", "Flood")
    assert [run.job.kind for run in workspace.runs.all()].count("trace") == 1
    press_twice(tabs.first, "Flood")
    shows(tabs.first, "Record 2 of 10")
    settle(tabs.first)
    shows(tabs.first, "Record 2 of 10")

    running, other = (workspace.runs.submit(workspace.datasets.get("demo"), ENDLESS) for _ in range(2))
    eventually(lambda: workspace.runs.curves(running)["episode"])
    with paused_workers(store):
        tabs.press_in_both(f"Train?run={running.id}", "Stop", f"Stopped '{running.name}'", "had already ended")
    assert eventually(lambda: ids(workspace.runs.active()) == {other.id})


def test_starting_and_extending_studies(tabs, store, workspace):
    workspace.datasets.add(load_dataset(in_layout(KDD, 300), in_layout(KDD, 50)))
    demo, again = workspace.datasets.get("demo"), "had already been started"
    study = workspace.studies.start(workspace.datasets.add(load_dataset(flows())), Plan.of(QUICK, {}, 1))
    path = f"Compare?study={study.id}"
    eventually(lambda: not workspace.runs.active())
    tabs.press_in_both(path, "Add 3 repeats", "Queued 3 more runs", "already has those runs")
    assert len(workspace.runs.all()) == 4

    # From here on the workers are busy, so that nothing ends by itself.
    eventually(lambda: not workspace.runs.active())
    for _ in range(core_count()):
        workspace.runs.submit(demo, ENDLESS)
    eventually(lambda: store.queue.counts() == (0, core_count()))
    with paused_workers(store):
        tabs.press_in_both(path, "Add baselines", "Queued 28 more runs", "already has those runs")
        tabs.press_in_both(path, "Stop", f"Stopped '{study.name}'", "had already ended")
        tabs.press_in_both(path, "Resume", "Queued 28 more runs", "already has those runs")
        assert len(workspace.runs.of_study(study.id)) == workspace.studies.get(study.id).plan.size == 32

        for path, label, says, added in (
            ("Compare?new=true", "Start the study", "Started '", 1),
            ("Papers", "Run it here", "Started '", 1),
            ("Learn?lesson=gamma", "Find out", "Started '", 2),
            ("Learn?lesson=gamma", "Prepare all lessons", "Started the lessons", 6),
        ):
            before = len(workspace.studies.all())
            tabs.press_in_both(path, label, says, again)
            assert len(workspace.studies.all()) == before + added, label


def test_adding_and_changing_a_dataset(tabs, workspace, tmp_path):
    file = saved(flows(900), tmp_path / "lab.csv")
    tabs.press_in_both(
        "Data?add=true", "Add dataset", "Added 'lab'", "already here, as 'lab'", lambda p: upload(p, file)
    )
    lab, _ = workspace.datasets.all()

    def choices():
        return workspace.datasets.get("lab").choices

    path = f"Data?dataset={lab.id}"
    edits = '&dataset.columns={"port":{"Role":"left out"}}&dataset.classes={"scan":{"Counts as":"flood"}}&merge=true'
    tabs.press_in_both(f"{path}&tab=Columns{edits}", "Save columns", "Saved the columns", "no change to save")
    tabs.press_in_both(f"{path}&tab=Classes{edits}", "Save classes", "Saved the classes", "no change to save")

    tabs.open(f"{path}&tab=Split", "Save split")
    tabs.first.get_by_text("with repeats kept").click()
    press_twice(tabs.first, "Save split")
    shows(tabs.first, "Saved the split of 'lab'")
    fill(tabs.stale, "Stratified subsample", 500)
    press_twice(tabs.stale, "Save split")
    shows(tabs.stale, "Runs use a subsample of about 500")
    kept = {"split": "repeats", "sample": 500, "ignored": {"port": "left out by choice"}}
    assert (choices().model_dump(include=set(kept)), choices().labels.merged) == (kept, {"scan": "flood"})

    def other_label(page):
        choose(page, "Label column", "proto")
        assert choices().labels.column == "label"  # it asks first

    tabs.press_in_both(f"{path}&tab=Columns", "Change the label", "Saved the label", "Nothing was saved", other_label)
    assert (choices().sample, "port" in choices().ignored, choices().labels.column) == (500, True, "proto")
    tabs.press_in_both(path, "Yes, reset it", "Saved the first", "Nothing was reset", lambda p: open_menu(p, "Reset"))
    assert (choices().sample, choices().split, choices().labels.column) == (None, "distinct", "proto")


def test_the_class(visitor, home, port, store):
    with no_new_workers(store), classroom(home, port=port) as server:
        student = visitor()
        student.goto(f"{server.url}/join?code={server.code}&name=A")
        form = student.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
        assert [requests.post(f"{server.url}/join", form, allow_redirects=False).status_code for _ in "12"] == [303] * 2
        for name in "BC":
            store.classroom.join(name)
        first, second, _ = students = store.classroom.students()
        assert [member.name for member in students] == ["A", "B", "C"]

        tabs = Tabs(visitor(), server.url)
        tabs.first.goto(server.teacher)
        expect(tabs.first.locator("code").first).to_have_text(server.url)
        assert tabs.first.locator("code").first.inner_text().strip() == server.url
        settle(tabs.first)
        theirs = [store.workspace(member.id) for member in (first, second)]
        runs = [own.runs.submit(own.datasets.get("demo"), QUICK) for own in theirs for _ in range(2)]
        tabs.press_in_both("Class?tab=Queue", "Stop theirs", "runs of A", "had already ended")
        assert eventually(lambda: not theirs[0].runs.active())
        assert theirs[1].runs.get(runs[-1].id).is_active
        tabs.press_in_both("Class?tab=Queue", "Stop all", "of the class", "had already ended")

        def pick_a(page):
            choose(page, "Students to remove", "A")
            page.keyboard.press("Escape")
            press(page, "Remove them")
            store.classroom.join(f"late {len(store.classroom.students())}")

        label = "Yes, remove them and delete all their work"
        tabs.press_in_both("Class?tab=Students", label, "Removed 'A'", "had already been removed", pick_a)
        assert [member.name for member in store.classroom.students()] == ["B", "C", "late 3", "late 4"]
    assert "Traceback" not in server.log.read_text()
