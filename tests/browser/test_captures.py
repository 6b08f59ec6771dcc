import gzip

import pandas as pd
import pytest
from playwright.sync_api import expect

from idsenv.data.demo_capture import ATTACKER, demo_capture
from tests.browser.actions import button, chart, downloaded, press, settle, shows, upload
from tests.support import QUICK, eventually


@pytest.mark.lazy_charts
def test_three_captures_make_a_model_that_scores_a_fourth_and_learns_from_answers(page, url, workspace, tmp_path):
    files = [tmp_path / f"day {number}.pcap" for number in range(4)]
    for number, file in enumerate(files):
        file.write_bytes(gzip.compress(demo_capture(number)))
    page.goto(f"{url}/Data?add=true")
    upload(page, files[:3])
    shows(page, "A capture has no labels")
    page.get_by_role("combobox", name="Attackers").click()
    page.get_by_role("option", name=f"{ATTACKER} · 1,200 flows").click()
    attackers = page.get_by_role("textbox", name="Attackers")
    expect(attackers).to_have_value(ATTACKER)
    settle(page)
    # It is no host's address, but its letters come in this order in the attacker's line of the list.
    page.get_by_role("combobox", name="Attackers").press_sequentially("203.0.113.60")
    page.keyboard.press("Enter")
    expect(attackers).to_have_value(f"{ATTACKER}, 203.0.113.60")
    settle(page)
    press(page, "Add dataset")
    shows(page, f"attacks are the flows from or to {ATTACKER} or 203.0.113.60")
    dataset = eventually(lambda: workspace.datasets.find("day (3 files)"))
    assert (list(dataset.summary.classes), dataset.summary.classes["Attack"]) == (["Normal", "Attack"], 1200)
    workspace.runs.submit(dataset, QUICK)
    eventually(lambda: not workspace.runs.active())

    page.goto(f"{url}/Detect")
    upload(page, files[3])
    shows(page, "Verdicts on 1,")
    expect(chart(page, "by-hour")).to_be_visible()
    alerts = pd.read_json(downloaded(page, button(page, "Alerts as JSON lines")), lines=True)
    assert ATTACKER in set(alerts["src_ip"])
    shows(page, f"{len(alerts)} alert")
    wide, alert_table = page.viewport_size, page.locator(".st-key-alerts .idsenv-table")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(alert_table).to_contain_text(ATTACKER)
    eventually(lambda: alert_table.evaluate("table => table.scrollWidth <= table.clientWidth"))
    page.set_viewport_size(wide)
    page.get_by_text("I can label a few records").click()
    press(page, "Review 25 records")
    press(page, "Confirm")
    shows(page, "1 of 25 answered")
    rows = [question.row + 1 for question, _ in workspace.reviews.questions(*workspace.reviews.latest())]
    for row, text in ((rows[1], "(skip)"), (rows[2], "Backup")):
        page.get_by_role("combobox", name=f"Class of record {row}", exact=True).fill(text)
        page.keyboard.press("Enter")
    press(page, "Add it as a new class")
    shows(page, "3 of 25 answered")
    page.reload()
    shows(page, "3 of 25 answered")
    button(page, "Learn from these answers").dblclick(delay=120)
    shows(page, "With 2 answers, the model changed its verdict")
    assert [run.data.classes[2:] for run in workspace.runs.all()] == [["Backup"], []]
    press(page, "Next round")
    shows(page, "Change an earlier answer (3)")
