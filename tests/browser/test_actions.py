"""A real double click, and a real stale tab. tests/test_pressed_twice.py takes every action through the same."""

import pytest
from playwright.sync_api import expect

from idsenv.data import load_dataset
from tests.browser.actions import LAZY_CHARTS, button, press, settle, shows, upload, visit
from tests.support import (
    eventually,
    flows,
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


def open_menu(page, label):
    press(page, "Manage")
    press(page, label)


def test_adding_deleting_and_renaming_a_dataset(tabs, workspace, tmp_path):
    other, file = workspace.datasets.add(load_dataset(flows(seed=1))), saved(flows(), tmp_path / "lab.csv")
    tabs.press_in_both(
        "Data?add=true", "Add dataset", "Added 'lab'", "already here, as 'lab'", lambda p: upload(p, file)
    )
    path, said = f"Data?dataset={workspace.datasets.get('lab').id}", "Deleted the dataset 'lab'"
    tabs.press_in_both(path, "Yes, delete it", said, "has been deleted", lambda p: open_menu(p, "Delete"))

    open_menu(tabs.first, "Rename")
    tabs.first.get_by_label("New name").fill("kept")  # no Enter
    press_twice(tabs.first, "Save name")
    shows(tabs.first, f"Renamed '{other.name}' to 'kept'")
    assert [dataset.name for dataset in workspace.datasets.all()] == ["kept", "demo"]


def test_a_button_that_leads_to_another_page_or_another_question(tabs, workspace):
    tabs.press_in_both("", "Train on the demo data", "Started '", "had already been started")
    assert len(workspace.runs.all()) == 1

    for page in (tabs.first, tabs.stale):
        visit(page, f"{tabs.url}/Learn")
    eventually(lambda: workspace.runs.all()[0].job.kind == "trace" and not workspace.runs.active())
    tabs.open("Learn?tab=You+be+the+agent", "Flood")
    assert [run.job.kind for run in workspace.runs.all()].count("trace") == 1
    press_twice(tabs.first, "Flood")
    shows(tabs.first, "Record 2 of 10")
    settle(tabs.first)
    shows(tabs.first, "Record 2 of 10")
