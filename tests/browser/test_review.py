"""No press is lost, however slow the server is."""

import threading
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.actions import button, press, settle, shows
from tests.support import QUICK_FLAGS, saved

pytestmark = pytest.mark.lazy_charts


@contextmanager
def slowed(server):
    """It works for a tenth of the time, so that requests pile up and cut each other off."""
    process, is_over = psutil.Process(server.pid), threading.Event()

    def throttle():
        while not is_over.wait(0.04):
            process.suspend()
            is_over.wait(0.36)
            process.resume()

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


@pytest.fixture
def round_(page, url, cli, workspace, demo, tmp_path):
    """A page that shows 25 questions. Gives their run, their traffic and the questions."""
    run = workspace.runs.get(cli("train", "demo", *QUICK_FLAGS)["id"])
    traffic = workspace.reviews.keep_traffic(run, saved(demo.test[:500].drop(columns="label"), tmp_path / "new.csv"))
    workspace.reviews.ask(run, traffic)
    page.goto(f"{url}/Detect?review={traffic.id}&review.run={run.id}")
    expect(page.get_by_role("button", name="Confirm")).to_have_count(25)
    settle(page)
    return run, traffic, [question for question, _ in workspace.reviews.questions(run, traffic)]


def field(page, question):
    return page.get_by_role("combobox", name=f"Class of record {question.row + 1}", exact=True)


def click_down_the_list(buttons):
    """By the page's own timer, since Playwright takes longer than this for a click on a busy computer."""
    buttons.evaluate_all("""async (buttons) => {
      for (const button of buttons) {
        button.click();
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }""")


def test_25_quick_answers_to_a_slow_server_are_there_after_a_reload(page, round_, shared_server, workspace):
    run, traffic, questions = round_
    with slowed(shared_server):
        click_down_the_list(page.get_by_role("button", name="Confirm"))
    page.reload()  # without waiting for the server
    shows(page, "25 of 25 answered")
    expect(page.get_by_text("Saved:")).to_have_count(25)
    assert workspace.reviews.answers(run, traffic) == {question.row: question.verdict for question in questions}


def test_quick_presses_down_a_list_of_buttons_all_count(page, round_, shared_server):
    *_, questions = round_
    page.goto(page.url + "".join(f"&review.run.unsaved-{question.row + 1}=ok" for question in questions))
    discard = page.get_by_role("button", name="Discard it")
    expect(discard).to_have_count(25)
    settle(page)
    with slowed(shared_server):
        click_down_the_list(discard)
    expect(discard).to_have_count(0, timeout=30_000)


def test_a_typed_class_is_kept_and_a_round_is_learned_once(page, url, round_, shared_server, workspace):
    run, traffic, (first, second, third, *_) = round_
    with slowed(shared_server):
        page.get_by_role("button", name="Confirm").first.click()
        field(page, first).fill("(skip)")
        field(page, second).press_sequentially("Back")
    shows(page, "Skipped")
    settle(page)
    page.keyboard.type("up")  # the drawing in between has taken neither the text nor the focus
    button(page, "Learn from these answers").click()
    shows(page, f"The answer 'Backup' for record {second.row + 1} is not saved, so nothing was learned")
    settle(page)
    page.reload()
    press(page, "Add it as a new class")
    field(page, third).fill("backup")
    button(page, "Learn from these answers").click()
    shows(page, "2 of 'Backup'")
    learned, _ = workspace.runs.all()
    assert learned.taught.answered[0].answers == {first.row: "", second.row: "Backup", third.row: "Backup"}

    page.goto(f"{url}/Detect")
    press(page, "Go on with the review of new")
    shows(page, "2 of 'Backup'")
    page.goto(f"{url}/Detect?review={traffic.id}&review.run={run.id}")
    press(page, "See what it learned")
    shows(page, "2 of 'Backup'")
    assert len(workspace.runs.all()) == 2
