import re
import zipfile

import pytest
from playwright.sync_api import expect

from idsenv.kinds import Defend
from tests.browser.actions import button, chart, choose, downloaded, fill, press, settle, shows, unfold, visit
from tests.support import QUICK, eventually


def skip_slow_motion(page, workspace):
    eventually(lambda: not workspace.runs.active())
    visit(page, page.url.replace("run.slow=true", "run.slow=false"))
    settle(page)


def test_one_button_trains_a_detector_and_a_defender(page, url, workspace):
    page.goto(f"{url}/Defend?episodes=12")
    button(page, "Train a defender").dblclick(delay=120)
    expect(chart(page, "policy")).to_be_visible()
    skip_slow_motion(page, workspace)
    shows(page, "The best rule is")
    page.get_by_label("Position").fill("3")
    shows(page, "Flow 3 of 40")
    assert [run.job.kind for run in workspace.runs.all()] == ["defend", "train"]
    choose(page, "Second policy", "CUSUM")
    unfold(page, "Scores of every policy")
    shows(page, "Simulated test hosts. Policy: CUSUM")
    press(page, "Download")
    assert "README.md" in zipfile.ZipFile(downloaded(page, button(page, "Policy for Stable-Baselines3"))).namelist()
    assert "simulated test hosts" in downloaded(page, button(page, "Report as HTML")).read_text()
    page.keyboard.press("Escape")

    fill(page, "Discount factor (gamma)", 0)
    page.reload()
    press(page, "Train a defender")
    shows(page, "with gamma 0.9:")
    skip_slow_motion(page, workspace)
    newest, first, detector = workspace.runs.all()
    assert (newest.parent, newest.result.scores["test"]["agent"].stopped_in_time) == (detector.id, 0)

    shows(page, "a simple rule does better than the agent")
    press(page, "Earlier defenders")
    expect(page.get_by_text(f"Detector: {detector.name}")).to_have_count(2)
    page.get_by_test_id("stPopoverBody").get_by_role("button").locator("visible=true").last.click()
    shows(page, "What is gamma for? Train again with gamma 0")
    expect(page).to_have_url(re.compile(f"run={first.id}"))


@pytest.mark.lazy_charts
def test_gamma_0_repeats_the_run_on_show_whatever_the_form_holds(page, url, workspace):
    detector = workspace.runs.submit(workspace.datasets.get("demo"), QUICK)
    shown = workspace.linked.start(Defend(), detector, {"episodes": 2, "stealth": 0.3, "learning_rate": 0.002})
    eventually(lambda: not workspace.runs.active())
    page.goto(f"{url}/Defend?run={shown.id}")
    choose(page, "Detector", "A new one, on the demo")
    press(page, "Hosts and costs")
    page.get_by_label("Episodes", exact=True).fill("3")
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("episodes=3"))
    settle(page)
    expect(page.get_by_label("Episodes", exact=True)).to_be_hidden()

    label = "What is gamma for? Train again with gamma 0"
    press(page, label)
    shows(page, "Started '")
    again, _, _ = workspace.runs.all()
    assert (again.parent, again.config) == (detector.id, shown.config.changed({"gamma": 0}))

    page.goto(f"{url}/Defend?run={shown.id}")
    expect(button(page, label)).to_be_visible()
    settle(page)
    workspace.runs.delete(detector)
    press(page, label)
    shows(page, "which this one starts from, has been deleted")
    expect(button(page, label)).to_have_count(0)
    assert len(workspace.runs.all()) == 2
