import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from idsenv.data import load_dataset
from idsenv.ui.server.hosting import COOKIE
from tests.browser.actions import button, downloaded, shows
from tests.support import QUICK, classroom, do_jobs_here, flows, no_new_workers


def hand_in_form(page, run, answer):
    page.get_by_label("Run or study").select_option(run.id)
    page.get_by_label("Your answer").fill(answer)


@pytest.mark.lazy_charts
def test_the_teacher_gets_exactly_the_last_hand_in_of_each_student(visitor, home, port, store, tmp_path):
    store.classroom.open()
    school = store.workspace("teacher")
    lab = school.datasets.add(load_dataset(flows()), "lab")
    passes = {name: store.classroom.join(name) for name in ("Ada", "Bo", "Cy")}
    ada, bo = (store.workspace(store.classroom.person(passes[name]).id) for name in ("Ada", "Bo"))
    with no_new_workers(store):
        with classroom(home, port=port) as server:
            teacher, tab = visitor(), visitor()
            teacher.request.get(server.teacher, max_redirects=0)
            teacher.goto(f"{server.url}/Class?tab=Homework")
            teacher.get_by_label("Title").fill("Scans")
            teacher.get_by_label("Test scores").select_option("on")
            button(teacher, "Set the assignment").click()
            shows(teacher, "Handed in: 0 of 3 students")
            [assignment] = school.assignments.all()
            assert assignment.is_holding

            first, last, of_bo = (
                one.runs.submit(lab, QUICK.changed({"seed": n})) for n, one in enumerate([ada, ada, bo])
            )
            do_jobs_here(store)
            opened = f"{server.url}/?homework={assignment.id}"
            tab.context.add_cookies([{"name": COOKIE, "value": passes["Bo"], "url": server.url}])
            tab.goto(opened)
            hand_in_form(tab, of_bo, "Bo's answer")
            button(tab, "Hand in").click()
            shows(tab, "Receipt ")

            tab.context.add_cookies([{"name": COOKIE, "value": passes["Ada"], "url": server.url}])
            stale = tab.context.new_page()
            tab.goto(opened)
            stale.goto(server.url)
            button(stale, "Read it and hand in").click()
            expect(stale).to_have_url(opened)
            expect(tab.get_by_label("Your answer")).to_have_value("")
            hand_in_form(stale, last, "Ada's last answer")
            tab.get_by_label("Student number").fill("007")
            hand_in_form(tab, first, "Ada's first answer")
            button(tab, "Hand in").click()
            shows(tab, "Receipt ")
            tab.get_by_label("Your answer").fill("Ada's second answer")
            button(tab, "Replace my hand-in").dblclick()
            shows(tab, "This replaced your hand-in")
            second = ada.hand_ins.own(assignment)
            assert second.answer == "Ada's second answer"
            tab.close()
            button(stale, "Hand in").click()
            shows(stale, f"This replaced your hand-in {second.receipt}")
            stale.close()

        with classroom(home, port=port):
            shows(teacher, "Ada's last answer")
            teacher.get_by_label("Mark, of").press_sequentially("A\n")
            shows(teacher, "Bo's answer")
            expect(teacher.get_by_label("Mark, of")).to_have_value("")
            teacher.get_by_label("Mark, of").fill("B")
            teacher.get_by_text("Bo's answer").click()  # leaving the form saves it too
            shows(teacher, "Marked: 2")
            table = pd.read_csv(downloaded(teacher, button(teacher, "Class list as CSV")), dtype=str).fillna("")
            archive = zipfile.ZipFile(downloaded(teacher, button(teacher, "Reports as zip")))
            teacher.goto("about:blank")

    assert table[["name", "number", "late", "mark", "answer"]].to_numpy().tolist() == [
        ["Ada", "007", "no", "A", "Ada's last answer"],
        ["Bo", "", "no", "B", "Bo's answer"],
        ["Cy", "", "", "", ""],
    ]
    scores = [school.runs.get(run.id).ranked_value("test") for run in (last, of_bo)]
    assert list(map(float, table["test"][:2])) == pytest.approx(scores)
    assert archive.namelist() == ["Ada.html", "Bo.html", "plotly.min.js"]
    assert "Bo&#x27;s answer" in archive.read("Bo.html").decode()
    archive.extract("Ada.html", tmp_path)
    teacher.goto((tmp_path / "Ada.html").as_uri())
    for text in ("Ada's last answer", table["receipt"][0], last.name, "unpack the whole zip"):
        shows(teacher, text)
    archive.extractall(tmp_path)
    teacher.reload()
    expect(teacher.locator(".main-svg").first).to_be_visible()
