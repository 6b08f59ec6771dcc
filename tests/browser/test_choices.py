"""What the user typed or picked stays."""

import re
from contextlib import suppress
from functools import partial

import pytest
from playwright.sync_api import Error, expect

from idsenv.data import load_dataset
from idsenv.kinds import Continue
from tests.browser.actions import button, choose, downloaded, fill, open_tab, press, settle, shows, unfold, upload
from tests.support import QUICK, dashboard, do_jobs_here, drain, eventually, flows, no_new_workers, saved

pytestmark = pytest.mark.lazy_charts


def go(page, name):
    page.locator(".st-key-navigation").get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · idsenv")
    settle(page)


def test_through_other_pages_back_reload_and_restart(page, home, port, store, workspace):
    demo = workspace.datasets.get("demo")
    runs = [workspace.runs.submit(demo, QUICK.changed({"gamma": gamma})) for gamma in (0.1, 0.2)]
    drain(store)

    def picks_are_there():
        for run in runs:
            expect(page.get_by_test_id("stMultiSelect").filter(has_text=run.id)).to_be_visible()
        expect(page.get_by_role("tab", name="Methods")).to_have_attribute("aria-selected", "true")

    with no_new_workers(store), dashboard(home, port=port) as server:
        page.goto(f"{server.url}/Train")
        fill(page, "Epsilon decay", 0.77)
        go(page, "Compare")
        for run in runs:
            choose(page, "Runs", f"{run.name} · {run.id}")
            page.keyboard.press("Escape")
        shows(page, f"the choice “{demo.name} 30x30")
        open_tab(page, "Methods")
        workspace.runs.submit(demo, QUICK)
        do_jobs_here(store)
        page.get_by_text("Show test scores").click()
        settle(page)
        picks_are_there()
        go(page, "Results")
        page.go_back()
        picks_are_there()
        page.reload()
        picks_are_there()
        before = button(page, "Best model").get_attribute("href")
    button(page, "Best model").evaluate("link => link.click()")
    shows(page, "The download failed")
    with no_new_workers(store), dashboard(home, port=port):
        expect(button(page, "Best model")).not_to_have_attribute("href", before)
        picks_are_there()
        assert downloaded(page, button(page, "Best model")).stat().st_size
        go(page, "Train")
        expect(page.get_by_label("Epsilon decay", exact=True)).to_have_value("0.77")


def test_train_uses_what_is_typed_and_train_again_what_the_run_had(page, url, workspace):
    lab = workspace.datasets.add(load_dataset(flows(900)), "lab")
    page.goto(f"{url}/Train?episodes=2")
    page.get_by_label("Hidden-neuron ratio", exact=True).fill("1.25")
    press(page, "Train")
    shows(page, "See the results")
    [run] = workspace.runs.all()
    assert run.config.hidden_ratio == "1.25"

    workspace.datasets.choose(lab, workspace.datasets.load(lab).with_columns(ignore=["seconds"]))
    press(page, "Train")
    shows(page, "have changed since this page was drawn")
    page.get_by_role("link", name="See the results").click()
    press(page, "Train again")
    shows(page, "This uses the label, columns and split of")
    press(page, "Train")
    eventually(lambda: len(workspace.runs.all()) == 2 and not workspace.runs.active())
    assert workspace.runs.all()[0].result.test == run.result.test

    continued = workspace.linked.start(Continue(), run, {"episodes": 1})
    page.evaluate("sessionStorage.clear()")
    page.goto(f"{url}/Train")
    shows(page, continued.name)
    unfold(page, "Schedule")
    expect(page.get_by_label("Epsilon at the start", exact=True)).to_have_value("0.9")


def test_addresses_show_what_they_name_or_say_why_not(visitor, url, workspace):
    page, other = visitor(), visitor()
    lab = workspace.datasets.add(load_dataset(flows()), "lab")
    first, second, gone = (workspace.runs.submit(lab, QUICK.changed({"seed": seed})) for seed in range(3))
    workspace.runs.delete(gone)
    eventually(lambda: not workspace.runs.active())
    page.goto(f"{url}/Results?run={gone.id}")
    shows(page, f"The run {gone.id} has been deleted")
    choose(page, "Run", f"{first.name} · {first.id}")
    go(page, "Detect")
    expect(page).to_have_url(re.compile(second.id))
    go(page, "Results")
    expect(page).to_have_url(re.compile(first.id))

    press(page, "Share")
    link = page.locator("code", has_text="/Train?").inner_text()
    other.goto(link)
    fill(other, "Epsilon decay", 0.33)
    expect(other).to_have_url(re.compile("epsilon_decay=0.33"))
    other.reload()
    expect(other.get_by_label("Epsilon decay", exact=True)).to_have_value("0.33")
    workspace.datasets.delete(lab)
    workspace.datasets.add(load_dataset(flows(seed=5)), "lab")
    other.goto(link)
    shows(other, "Yours has that name, but is made of other files")


def test_dataset_choices_can_be_cleared(page, url, workspace, tmp_path):
    addresses = [f"10.0.{number // 250}.{number % 250}" for number in range(900)]
    page.goto(f"{url}/Data?add=true")
    upload(page, saved(flows(900).rename(columns={"label": "kind"}).assign(target=addresses), tmp_path / "lab.csv"))
    press(page, "Add dataset")
    shows(page, "If it is not the label, choose another column")
    assert "--label" not in page.inner_text("body")
    choose(page, "Its label", "kind")
    press(page, "Add dataset")
    open_tab(page, "Split")
    fill(page, "Stratified subsample", 400)
    page.reload()
    press(page, "Save split")
    shows(page, "Runs use a subsample of about 400")
    fill(page, "Stratified subsample", "")
    press(page, "Save split")
    open_tab(page, "Columns")
    choose(page, "Normal class", "scan")
    page.keyboard.press("Escape")
    assert workspace.datasets.get("lab").choices.labels.merged == {}  # picking saves nothing
    press(page, "Save the normal class")
    eventually(lambda: workspace.datasets.get("lab").choices.labels.merged == {"scan": "normal"})
    settle(page)
    page.get_by_test_id("stMultiSelect").get_by_label(re.compile("Clear")).click()
    settle(page)
    press(page, "Save the normal class")
    shows(page, "Normal: none")
    choices = workspace.datasets.get("lab").choices
    assert (choices.sample, choices.labels.normal, choices.labels.column) == (None, None, "kind")


def test_back_always_finds_the_page_as_it_was_left(page, url):
    page.goto(f"{url}/Train?episodes=1")
    press(page, "Train")
    shows(page, "See the results")
    ratio = page.get_by_label("Hidden-neuron ratio", exact=True)
    steps = page.evaluate("history.length")
    for typed in ("1.15", "1.25"):
        fill(page, "Hidden-neuron ratio", typed)
        go(page, "Results")
        expect(page).to_have_url(re.compile(r"Results\?run="))
        page.go_back()
        expect(ratio).to_have_value(typed)
    assert page.evaluate("history.length") == steps + 1  # neither a choice nor a default is a step of its own
    assert page.evaluate("history.pushState === History.prototype.pushState")

    settle(page)
    first_run = page.url
    press(page, "Train")
    expect(page).not_to_have_url(first_run)
    page.go_back()
    expect(page).to_have_url(first_run)

    settle(page)
    page.get_by_role("link", name="See the results").click()
    expect(button(page, "Train again")).to_be_visible()
    settle(page)
    results = page.url
    press(page, "Train again")
    expect(page).to_have_url(re.compile("Train.*episodes=1"))
    page.go_back()
    expect(page).to_have_url(results)


def test_fields_whose_code_arrives_late_still_get_their_values(page, url):
    late = []
    page.route(re.compile("(Number|Text)Input"), lambda route: late.append(route))
    page.goto(f"{url}/Train?gamma=0.25&episodes=1", wait_until="commit")
    unfold(page, "Schedule")  # the page is drawn a second time before the fields exist
    page.unroute_all(behavior="ignoreErrors")
    for route in late:
        with suppress(Error):
            route.continue_()
    expect(page.get_by_label("Epsilon at the start", exact=True)).to_have_value("0.9")
    press(page, "Train")
    expect(page).to_have_url(re.compile("gamma=0.25&"))


def test_a_click_before_the_page_has_answered_keeps_the_preset_whole(page, url):
    held, is_holding = [], False

    def slow_link(browser_end):
        def answer(message):
            held.append(partial(browser_end.send, message))
            while held and not is_holding:
                held.pop(0)()

        browser_end.connect_to_server().on_message(answer)

    page.route_web_socket(re.compile("stream"), slow_link)
    page.goto(f"{url}/Train")
    expect(page.get_by_label("Epsilon decay", exact=True)).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="Preset").click()
    is_holding = True
    page.get_by_role("option", name="gulmez-2021").click()
    while not any(b"idsenvAddress = " in send.args[0] for send in held):  # the end of the server's answer
        page.evaluate("new Promise(requestAnimationFrame)")
    is_holding = False
    page.get_by_text("Slow motion").click()
    expect(page).to_have_url(re.compile("slow=true"))
    settle(page)
    expect(page.get_by_role("combobox", name=re.compile("Preset"))).to_have_value("gulmez-2021")
