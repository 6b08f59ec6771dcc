"""A button does what it says, and an export or a table shows what is there."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from idsenv.analysis import papers
from idsenv.data import load_dataset
from idsenv.data.reading.layouts import KDD
from idsenv.store.plan import Plan
from tests.browser.actions import button, chart, choose, downloaded, open_tab, press, settle, shows
from tests.support import QUICK, eventually, flows, in_layout

CUT_CELLS = """() => [...document.querySelectorAll(".idsenv-table td")].filter((cell) => {
  const edge = cell.closest(".idsenv-table").getBoundingClientRect().right;
  return cell.scrollWidth > cell.clientWidth || cell.getBoundingClientRect().right > Math.min(edge, innerWidth);
}).map((cell) => cell.textContent)"""


@pytest.fixture
def study(url, workspace):
    """A finished cross-validation on a small file."""
    plan = Plan.of(QUICK.changed({"test_on": "k-fold"}), {"gamma": [0, 0.5]})
    study = workspace.studies.start(workspace.datasets.add(load_dataset(flows(300))), plan)
    eventually(lambda: not workspace.studies.jobs_left(study))
    return study


def test_a_tile_shows_its_count_and_a_map_is_exported_as_it_is_on_screen(page, url, workspace, study):
    run = workspace.runs.of_study(study.id)[0]
    page.goto(f"{url}/Results?run={run.id}")
    tile = page.get_by_test_id("stMetric").filter(has_text="False alarms")
    expect(tile).to_contain_text(run.result.test.alarm.rates["false_alarm_rate"].count)

    page.get_by_role("tab", name="Learning", exact=True).click()
    page.get_by_label("Position").fill("0")
    page.wait_for_function("document.querySelector('[data-chart=map]').shown.title.includes('At the start')")
    card = page.locator("[data-chart=map]")
    card.hover()
    svg, csv = (downloaded(page, card.get_by_text(kind, exact=True)) for kind in ("SVG", "CSV"))
    dots = pd.read_csv(csv)
    title = f"At the start: {(dots.true == dots.verdict).mean():.1%}"
    assert title in svg.read_text()
    assert title in dots.chart[0]
    assert dots.x.tolist() == chart(page, "map").evaluate("plot => plot.data[0].x")


@pytest.mark.lazy_charts
def test_compare_cuts_no_number_on_a_phone_and_adds_what_it_says(page, url, workspace, study):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{url}/Compare?study={study.id}&study.test=true")
    expect(page.locator("td[data-name='test macro-F1']").first).to_be_visible()
    assert page.evaluate(CUT_CELLS) == []

    page.set_viewport_size({"width": 1280, "height": 900})
    open_tab(page, "Test statistics")
    other = page.locator("td[data-name=model]").locator("visible=true").filter(has_text="gamma").inner_text()
    choose(page, "Difference in test", other)
    assert f"less that of {other}<" in downloaded(page, button(page, "Report as HTML")).read_text()

    press(page, "Add 5 repeats")
    assert workspace.studies.get(study.id).plan.repeats == study.plan.repeats + 5


@pytest.mark.lazy_charts
def test_papers_counts_the_stopped_runs_that_it_will_queue(page, url, store, workspace):
    dataset = workspace.datasets.add(load_dataset(in_layout(KDD, 300), in_layout(KDD, 50)))
    with store.database.transaction():  # so that no worker takes a run before the stop
        study = papers.start_experiment(workspace, papers.experiments()["ratios"], dataset, repeats=1)
        workspace.studies.stop(study)
    page.goto(f"{url}/Papers?experiment=ratios&seeds=2")
    shows(page, "it has 300 training records")
    shows(page, f"{2 * study.plan.size} runs, about")
    press(page, "Resume and add the missing seeds")
    shows(page, f"Queued {2 * study.plan.size} more runs")


@pytest.mark.lazy_charts
def test_other_settings_survive_a_reload(page, url):
    page.goto(f"{url}/Train?episodes=2&test_on=k-fold")
    shows(page, "Preset")
    settle(page)
    page.get_by_role("link", name="Compare", exact=True).first.click()
    choose(page, "Other settings", "as on the Train page")
    shows(page, "25 runs, about")
    page.reload()
    shows(page, "Whole rounds of the folds need 5 seeds")

    page.goto(f"{url}/Compare?new=true&base=as+on+the+Train+page")
    shows(page, "so Other settings is now 'recommended'")
