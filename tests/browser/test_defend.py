import zipfile

from playwright.sync_api import expect

from tests.browser.actions import button, chart, choose, downloaded, fill, press, shows
from tests.support import eventually


def test_one_button_trains_a_detector_and_a_defender(page, url, workspace):
    page.goto(f"{url}/Defend")
    button(page, "Train a defender").dblclick(delay=120)
    expect(chart(page, "policy")).to_be_visible()
    shows(page, "The best rule is")
    page.get_by_label("Position").fill("3")
    shows(page, "Flow 3 of 40")
    assert [run.kind for run in workspace.runs.all()] == ["defend", "train"]
    choose(page, "Policy on the right", "CUSUM")
    shows(page, "Simulated test hosts. Policy: CUSUM")
    press(page, "Download")
    assert "README.md" in zipfile.ZipFile(downloaded(page, button(page, "Policy for Stable-Baselines3"))).namelist()
    assert "simulated test hosts" in downloaded(page, button(page, "Report as HTML")).read_text()
    page.keyboard.press("Escape")

    fill(page, "Discount factor (gamma)", 0)
    page.reload()
    press(page, "Train a defender")
    shows(page, "with gamma 0.9:")
    eventually(lambda: not workspace.runs.active())
    newest, _, detector = workspace.runs.all()
    assert (newest.parent, newest.response["agent"].stopped_in_time) == (detector.id, 0)
