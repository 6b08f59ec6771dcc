import shutil

import pytest
from playwright.sync_api import expect

from idsenv.analysis.lessons import lessons
from idsenv.store.plan import Plan
from tests.browser.actions import button, chart, choose, downloaded, fill, open_tab, press, shows, unfold
from tests.support import QUICK, eventually


@pytest.mark.lazy_charts
def test_replay_the_quiz_and_a_lesson(page, url, workspace):
    page.goto(f"{url}/Learn")
    shows(page, "Decision 1 of")
    trace = workspace.runs.trace(workspace.runs.all()[0])
    page.set_viewport_size({"width": 390, "height": 700})
    press(page, "Step")
    expect(page.get_by_text(f"= {trace.decisions[1].target:.3f}").first).to_be_in_viewport()
    expect(button(page, "Step")).to_be_in_viewport()
    assert page.locator(".st-key-navigation").bounding_box()["height"] < 60  # one row
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 300)")
    expect(page.get_by_test_id("stMainMenu")).to_be_hidden()
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
    expect(page.get_by_role("link", name="Learn", exact=True)).to_be_in_viewport(ratio=0.99)
    page.set_viewport_size({"width": 1280, "height": 900})
    press(page, "Back")
    press(page, "Play")
    shows(page, "Decision 2 of")
    press(page, "Pause")
    press(page, "Skip to decision 501")
    shows(page, "Decision 501 of")

    open_tab(page, "You be the agent")
    for _ in trace.questions[:10]:
        press(page, "Flood")
    right = sum(question.truth == question.models_verdict for question in trace.questions[:10])
    shows(page, f"You: 2 right. The trained model, on the same records: {right}.")

    lesson = lessons()["split"]
    brief = lesson.model_copy(
        update={"settings": lesson.settings | {"episodes": 3, "steps_per_episode": 20, "batch_size": 100}}
    )
    brief.start(workspace, workspace.datasets.get("demo"))
    open_tab(page, "Lessons")
    choose(page, "Question", lesson.question)
    shows(page, "to a random split, accuracy rose")


@pytest.mark.lazy_charts
def test_a_link_carries_the_whole_configuration(visitor, url):
    page, other = visitor(), visitor()
    page.goto(f"{url}/Train")
    choose(page, "Preset", "alavizadeh-2022")
    fill(page, "Discount factor (gamma)", 0.25)
    unfold(page, "Share these settings")
    link = page.locator("code", has_text="/Train?").inner_text()
    other.goto(link)
    expect(other.get_by_label("Discount factor (gamma)", exact=True)).to_have_value("0.25")
    unfold(other, "Share these settings")
    expect(other.locator("code", has_text="/Train?")).to_have_text(link)
    other.goto(link.replace("gamma=0.25", "gamma=7"))
    shows(other, "The link's settings were not used. gamma: It must be less than 1")


@pytest.mark.lazy_charts  # on the pages. The reports draw their own
def test_reports_open_offline(page, url, workspace, browser, tmp_path):
    study = workspace.studies.start(workspace.datasets.get("demo"), Plan.of(QUICK, {"hidden": [4, 8]}, 2))
    eventually(lambda: not workspace.runs.active())
    page.goto(f"{url}/Results")
    press(page, "Download")
    shutil.copy(downloaded(page, button(page, "Report as HTML")), tmp_path / "run.html")
    page.goto(f"{url}/Compare?study={study.id}")
    shutil.copy(downloaded(page, button(page, "Report as HTML")), tmp_path / "study.html")
    with browser.new_context(offline=True, reduced_motion="reduce") as context:
        reader = context.new_page()
        for name, drawn, text in (("run", "confusion", "idsenv train demo"), ("study", "score", "Best on validation")):
            reader.goto((tmp_path / f"{name}.html").as_uri())
            expect(chart(reader, drawn).locator("svg").first).to_be_visible()
            shows(reader, text)
