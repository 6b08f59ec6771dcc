import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from idsenv.data import load_dataset
from idsenv.data.reading.layouts import KDD
from idsenv.detector import load_model
from idsenv.store.plan import Plan
from tests.browser.actions import button, chart, choose, downloaded, open_tab, press, settle, shows, unfold, visit
from tests.support import QUICK, eventually, in_layout, paused_workers


@pytest.mark.lazy_charts
def test_one_click_compares_the_five_ratios(page, url, store, workspace):
    page.goto(f"{url}/Compare?base=gradual")
    shows(page, "15 runs, about")
    button(page, "Start the study").click()
    eventually(lambda: [run.status for run in workspace.runs.all()].count("finished") >= 7)
    with paused_workers(store):
        shows(page, "What is the best choice of hidden-neuron ratio?")
        press(page, "Stop")
    press(page, "Resume")
    unfold(page, "The figures behind this answer")
    shows(page, "from 3 paired repeats of 5 settings")
    assert [run.status for run in workspace.runs.all()] == ["finished"] * 15

    table = pd.read_csv(downloaded(page, button(page, "Table as CSV")))
    assert not [name for name in table if name.startswith("test")]
    best = load_model(downloaded(page, button(page, "Best model")))
    assert best.report.config.hidden_ratio == table["hidden_ratio"][0]

    expect(chart(page, "score")).to_be_visible()
    card = page.locator("[data-chart=score]")
    card.hover()
    svg, png, csv = (downloaded(page, card.get_by_text(kind, exact=True)) for kind in ("SVG", "PNG", "CSV"))
    assert [text in svg.read_text() for text in ("hidden_ratio=2/3 (8x8)", "Validation", "synthetic")] == [True] * 3
    assert Image.open(png).width == 2100
    means = pd.read_csv(csv).groupby("setting")["validation macro-F1"].mean()
    assert sorted(means.round(9)) == sorted(table["validation macro-F1"].round(9))

    page.get_by_text("Show test scores").click()
    shows(page, "Test macro-F1: each seed")
    for tab, name in (("Curves", "compare-loss"), ("Confusion matrices", "difference")):
        open_tab(page, tab)
        expect(chart(page, name)).to_be_visible()
    open_tab(page, "Methods")
    shows(page, "We varied the hidden-neuron ratio")
    press(page, "Add 3 repeats")
    assert eventually(lambda: len(workspace.runs.all()) == 30)


def test_grids_chosen_runs_and_papers(page, url, workspace):
    demo = workspace.datasets.get("demo")
    axes = {"gamma": [0, 0.5], "dropout": [0, 0.2]}
    for grid, kind in ((axes, "heatmap"), (axes | {"hidden": [4, 8]}, "scatter")):
        study = workspace.studies.start(demo, Plan.of(QUICK, grid, 1, ["naive-bayes"]))
        eventually(lambda study=study: not workspace.studies.jobs_left(study))
        page.goto(f"{url}/Compare?study={study.id}")
        unfold(page, "The figures behind this answer")
        shows(page, "The best baseline, naive Bayes")
        assert chart(page, "grid").evaluate("plot => plot._fullData[0].type") == kind

    newest = workspace.runs.all()[0]
    visit(page, f"{url}/Results?run={newest.id}")
    settle(page)
    shows(page, "Test scores")
    page.goto(f"{url}/Compare?study=chosen")
    choose(page, "Runs", f"{newest.name} · {newest.id}")
    shows(page, "is the only choice with finished runs")

    visit(page, f"{url}/Papers")
    shows(page, "the project's own figures")
    workspace.datasets.add(load_dataset(in_layout(KDD, 300), in_layout(KDD, 50)))
    page.reload()
    press(page, "Run it here")
    shows(page, "Open it in Compare")
    shows(page, "8 have not been measured here")
