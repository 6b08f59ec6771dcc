import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from idsenv.data import load_dataset
from idsenv.detector import load_model
from tests.browser.actions import button, chart, choose, downloaded, open_tab, press, settle, shows, unfold, upload
from tests.support import QUICK, eventually, flows, saved


@pytest.mark.lazy_charts
def test_hide_an_attack_adjust_the_rule_and_keep_learning(page, url, workspace):
    page.goto(f"{url}/Train?episodes=10")
    unfold(page, "Data")
    choose(page, "Attacks to hide", "Port scan")
    page.keyboard.press("Escape")
    press(page, "Train")
    page.get_by_role("link", name="See the results").click()
    shows(page, "Hidden from training: Port scan. Of their 500 test records")
    [run] = workspace.runs.all()

    cells = chart(page, "confusion").locator(".nsewdrag")
    settle(page)
    cells.hover(position={"x": 12, "y": 12}, force=True)
    expect(chart(page, "confusion").locator(".hovertext")).to_be_visible()  # Plotly clicks on what it last hovered
    cells.click(position={"x": 10, "y": 10}, force=True)
    shows(page, f"Normal, called Normal: {run.result.test.confusion[0][0]:,} test records")
    expect(chart(page, "attacks-unseen")).to_be_visible()
    open_tab(page, "Inside")
    expect(chart(page, "contributions")).to_be_visible()
    surface = chart(page, "surface").locator(".nsewdrag")
    surface.scroll_into_view_if_needed()
    settle(page)
    surface.hover(position={"x": 30, "y": 30}, force=True)
    expect(chart(page, "surface").locator(".hovertext")).to_be_visible()
    surface.click(position={"x": 30, "y": 30}, force=True)
    shows(page, "You changed")
    open_tab(page, "Alarms")
    expect(chart(page, "roc")).to_be_visible()
    for _ in range(3):
        page.get_by_role("slider", name="Novelty budget").press("ArrowRight")
        settle(page)
    assert len(workspace.runs.all()) == 1
    press(page, "Apply this rule")
    shows(page, "Test scores, agent plus guard")
    shows(page, "2 rules have been scored on test")
    assert workspace.runs.all()[0].config.novelty_budget == 0.02

    page.get_by_role("link", name="or improve it").click()
    page.get_by_text("Only the training data").click()
    press(page, "Keep learning")
    shows(page, "Continued from run")
    assert eventually(lambda: workspace.runs.all()[0].result.change)


@pytest.mark.lazy_charts
def test_a_model_of_no_use_says_so_and_learns_the_file(page, url, workspace, tmp_path):
    run = workspace.runs.submit(workspace.datasets.add(load_dataset(flows(1500))), QUICK)
    eventually(lambda: not workspace.runs.active())
    away = flows(600, seed=1)
    away["label"] = away["label"].replace({"normal": "flood", "flood": "normal"})
    page.goto(f"{url}/Detect")
    shows(page, "novelty guard is")
    upload(page, saved(away, tmp_path / "away.csv"))
    shows(page, "so do not use it here yet")
    shows(page, "where always alarming gets")
    page.get_by_text("Traffic that I know is normal").click()
    shows(page, "Recalibrating on this file will not help")
    page.get_by_text("A label for every record").click()
    press(page, "Keep learning")
    shows(page, f"Continued from run {run.id}")
    assert [addition.parts[0].name for addition in workspace.runs.all()[0].taught.additions] == ["away.csv"]


@pytest.mark.lazy_charts
def test_detect_with_an_uploaded_bundle(page, url, demo_model, demo, tmp_path):
    page.goto(f"{url}/Detect")
    (tmp_path / "foreign.zip").write_bytes(demo_model.dqn_zip)
    upload(page, tmp_path / "foreign.zip")
    shows(page, "not a model bundle")

    page.reload()
    demo_model.save(tmp_path / "model.zip")
    away = demo.test.assign(packets_received=demo.test["packets_received"] * 300, src_ip="=10.0.0.1")
    upload(page, tmp_path / "model.zip", saved(away, tmp_path / "traffic.csv"))
    shows(page, "unlike the training data")
    verdicts = pd.read_csv(downloaded(page, button(page, "Verdicts as CSV")))
    assert list(verdicts["prediction"]) == [demo_model.detector.classes[n] for n in demo_model.detector.verdicts(away)]
    assert set(verdicts["src_ip"]) == {"'=10.0.0.1"}

    shows(page, "Recalibrate the guard, so that")
    page.locator("input[type=file]").last.set_input_files(saved(away[:900], tmp_path / "local.csv"))
    shows(page, "agent plus guard")
    shows(page, "With its threshold lowered")
    bundle = downloaded(page, button(page, "Recalibrated bundle"))
    assert load_model(bundle).detector.cutoff
    assert "dqn.zip" in zipfile.ZipFile(bundle).namelist()
