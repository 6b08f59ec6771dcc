import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    button,
    chart,
    choose,
    downloaded,
    fill,
    open_tab,
    points,
    press,
    settle,
    shows,
    unfold,
    upload,
)
from tests.support import ENDLESS, KDD_TEST, eventually, flows, paused_workers, saved


def test_from_upload_to_the_same_scores_on_the_command_line(real_data, page, url, store, workspace, cli, tmp_path):
    page.goto(f"{url}/Data?add=true")
    upload(page, real_data / "nsl-kdd" / "KDDTrain+_20Percent.txt", KDD_TEST)
    press(page, "Add dataset")
    shows(page, "official test file (KDDTest+)")
    press(page, "Train on it")
    page.get_by_text("2/3", exact=True).click()
    fill(page, "Discount factor (gamma)", 0.01)
    fill(page, "Epsilon decay", 0.9)
    unfold(page, "Schedule")
    fill(page, "Episodes", 30)
    button(page, "Train").click()

    [started] = eventually(workspace.runs.all)
    eventually(lambda: workspace.runs.curves(started)["episode"])
    with paused_workers(store):
        first = eventually(lambda: points(page))
    eventually(lambda: workspace.runs.curves(started)["episode"][-1] > first)
    with paused_workers(store):
        eventually(lambda: points(page) > first)
        page.reload()
        assert eventually(lambda: points(page)) > first
        expect(button(page, "Stop")).to_be_visible()
        expect(page.get_by_label("Epsilon decay", exact=True)).to_have_value("0.9")

    page.get_by_role("link", name="See the results").click(timeout=180_000)
    [run] = cli("runs")
    assert (run["status"], run["hidden"], run["config"]["gamma"]) == ("finished", [27, 27], 0.01)
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(f"{run['test']['accuracy']:.1%}")
    press(page, "Download")
    bundle = downloaded(page, button(page, "Model bundle"))
    assert cli("predict", bundle, KDD_TEST, "--out", tmp_path / "out.csv")["test"] == run["test"]
    assert len(pd.read_csv(downloaded(page, button(page, "Curves as CSV")))) == 30
    assert run["test"]["macro_f1"] in set(pd.read_csv(downloaded(page, button(page, "Scores as CSV")))["value"])


def test_home_trains_and_results_replays_renames_and_deletes(page, url, workspace):
    page.goto(url)
    press(page, "Train on the demo data")
    shows(page, "slow motion")
    eventually(lambda: not workspace.runs.active())
    assert points(page) < 100  # the worker is free, and the page is still on its way
    expect(page.get_by_role("link", name="See the results")).to_be_visible()
    settle(page)
    chart(page, "map").locator(".point").first.click(force=True)
    shows(page, "That dot is a record of")
    page.get_by_role("link", name="See the results").click()
    shows(page, "Test scores: synthetic data")
    page.get_by_text("Validation, by episode").click()
    page.get_by_text("Share of true").click()
    shows(page, "after episode 100")
    page.get_by_role("slider").press("ArrowLeft")
    shows(page, "after episode 99")
    unfold(page, "A matrix for each class")
    expect(chart(page, "class-5")).to_be_visible()

    press(page, "Rename")
    fill(page, "New name", "first try")
    assert eventually(lambda: workspace.runs.all()[0].name == "first try")
    page.keyboard.press("Escape")
    press(page, "Train again")
    expect(page.get_by_label("Epsilon decay", exact=True)).to_have_value("0.97")
    page.get_by_role("link", name="See the results").click()
    press(page, "Delete")
    press(page, "Yes, delete it")
    shows(page, "There are no runs yet")


def test_live_charts_keep_the_zoom_and_leave_the_form_alone(page, url, workspace):
    run = workspace.runs.submit(workspace.datasets.get("demo"), ENDLESS)
    page.emulate_media(reduced_motion="no-preference")  # so that the map's dots glide
    page.goto(f"{url}/Train")
    eventually(lambda: points(page))
    plot = chart(page, "reward")
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 120, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 240, box["y"] + 100, steps=5)
    page.mouse.up()
    zoom = plot.evaluate("plot => { plot.isTheSame = true; return plot.layout.xaxis.range }")
    gamma = page.get_by_label("Discount factor (gamma)", exact=True)
    gamma.fill("1.5")
    for _ in range(2):
        before = points(page)
        eventually(lambda before=before: points(page) > before)
    assert zoom[0] > 0
    assert plot.evaluate("plot => plot.isTheSame && plot.layout.xaxis.range") == zoom
    expect(gamma).to_be_focused()
    expect(gamma).to_have_value("1.5")

    gamma.press("Enter")
    shows(page, "It must be less than 1")
    expect(button(page, "Train")).to_be_disabled()
    press(page, "Stop")
    shows(page, "See the results")
    assert workspace.runs.get(run.id).status == "stopped"


@pytest.mark.lazy_charts
def test_the_data_page_asks_refuses_and_keeps_choices(page, url, workspace, tmp_path):
    page.goto(f"{url}/Data?add=true")
    (tmp_path / "empty.csv").write_text("\n")
    upload(page, tmp_path / "empty.csv")
    press(page, "Add dataset")
    shows(page, "The file is empty")

    page.reload()
    upload(page, saved(flows(classes=("calm", "storm")).rename(columns={"label": "weather"}), tmp_path / "own.csv"))
    press(page, "Add dataset")
    shows(page, "No label column is chosen")
    choose(page, "Label column", "weather")
    press(page, "Change the label")
    open_tab(page, "Columns")
    choose(page, "Normal class", "calm")
    page.keyboard.press("Escape")
    press(page, "Save the normal class")
    open_tab(page, "One feature")
    expect(chart(page, "feature")).to_be_visible()
    open_tab(page, "Split")
    page.get_by_text("with repeats kept").click()
    press(page, "Save split")
    shows(page, "copies left in training")
    open_tab(page, "Preview")
    settle(page)
    choices = workspace.datasets.get("own").choices
    assert (choices.labels.column, choices.labels.normal, choices.split) == ("weather", "calm", "repeats")


@pytest.mark.lazy_charts
def test_a_double_click_on_train_starts_one_run(page, url, workspace):
    page.goto(f"{url}/Train?episodes=4")
    button(page, "Train").dblclick(delay=120)
    shows(page, "See the results")
    assert len(workspace.runs.all()) == 1


def test_a_phone_scrolls_to_the_run_that_home_starts(page, url):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(url)
    press(page, "Train on the demo data")
    expect(chart(page, "map")).to_be_in_viewport()
