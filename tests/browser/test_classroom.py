import http.client
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from idsenv.data import load_dataset
from idsenv.kinds import RecordTrace
from idsenv.store.plan import Plan
from idsenv.store.pool import core_count
from idsenv.ui.frame import PAGES
from tests.browser.actions import button, downloaded, downloaded_url, open_tab, press, settle, shows, upload, visit
from tests.support import (
    ENDLESS,
    IDSENV,
    QUICK,
    ROOT,
    classroom,
    do_jobs_here,
    environment,
    eventually,
    flows,
    no_new_workers,
    paused_workers,
)

MARKUP = "<img src=x id=bad>![a](http://127.0.0.1:9/b) **c** :smile: $d$"


@pytest.fixture
def server(class_server):
    return class_server


def joined(page, server, name, path=""):
    page.goto(f"{server.url}/{path}")
    page.get_by_label("Join code").fill(server.code)
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="Join").click()
    settle(page)
    return page


def workspace_of(store, name):
    return store.workspace(next(student.id for student in store.classroom.students() if student.name == name))


@pytest.mark.lazy_charts
def test_without_the_code_nothing_shows_or_happens(page, server, store):
    for path in [*list(PAGES)[:0:-1], "Train?gamma=0.5"]:
        page.goto(f"{server.url}/{path}")
        expect(page.get_by_role("heading", name="Join the class")).to_be_visible()
    for method, path in (
        ("GET", "media/a.zip"),
        ("GET", "download/a"),
        ("PUT", "_stcore/upload_file/a/b"),
        ("GET", "teacher?key=a"),
    ):
        assert requests.request(method, f"{server.url}/{path}", cookies={"idsenv_pass": "made-up"}).status_code == 403
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{server.port}/_stcore/stream")

    def guess(number):
        return requests.post(f"{server.url}/join", {"code": f"WRONG{number}", "name": "A"})

    answers = list(ThreadPoolExecutor(3).map(guess, range(3)))
    assert [answer.status_code for answer in answers] == [403] * 3
    assert max(answer.elapsed.total_seconds() for answer in answers) > 2  # they waited in turn; load only adds to it
    assert store.classroom.students() == []

    joined(page, server, "A", "Train?gamma=0.5")
    expect(page.get_by_label("Discount factor (gamma)", exact=True)).to_have_value("0.5")
    assert page.evaluate("document.cookie").count("idsenv_pass") == 0


@pytest.mark.lazy_charts
def test_joining_again_opens_ones_own_work_and_nobody_elses(page, visitor, server, store):
    page.goto(f"{server.url}/join?stay=on")
    stay = page.get_by_label("Stay signed in: this device is mine")
    expect(stay).not_to_be_checked()
    stay.check()
    page.get_by_label("Join code").fill("WRONG")
    page.get_by_label("Your name").fill("Ada")
    page.get_by_role("button", name="Join").click()
    shows(page, "That is not the join code")
    expect(stay).to_be_checked()

    for name in ("Ada", "ada"):
        joined(page, server, name, "join")
        expect(page.get_by_role("button", name="Ada").first).to_be_visible()
    stranger = visitor()
    answer = stranger.request.post(f"{server.url}/join", form={"code": server.code, "name": "Ada"})
    assert (answer.status, stranger.context.cookies()) == (403, [])
    assert "give your personal code" in answer.text()
    assert [student.name for student in store.classroom.students()] == ["Ada"]


@pytest.mark.lazy_charts
def test_work_is_private_and_survives_a_restart(visitor, home, port, store, workspace):
    hosts = workspace.runs.submit(workspace.datasets.add(load_dataset(flows()), "host-data"), QUICK)
    with no_new_workers(store), classroom(home, port=port) as server:
        ada, bo = joined(visitor(), server, "A", "Train?episodes=2"), joined(visitor(), server, "B")
        press(ada, "Train")
        eventually(workspace_of(store, "A").runs.all)
        do_jobs_here(store)
        ada.get_by_role("link", name="See the results").click()
        [run] = workspace_of(store, "A").runs.all()
        press(ada, "Download")
        address = downloaded_url(ada, "Model bundle")
        assert (ada.request.get(address).status, bo.request.get(address).status) == (200, 404)
        for run_id in (run.id, hosts.id):
            visit(bo, f"{server.url}/Results?run={run_id}")
            shows(bo, "There are no runs yet")
            visit(bo, f"{server.url}/Train?run={run_id}&again={run_id}&dataset={hosts.data.id}")
            shows(bo, "Choose the settings and press")
            assert "host-data" not in bo.content()
        visit(bo, f"{server.url}/Class")
        shows(bo, "This page is the teacher's")

        ada.keyboard.press("Escape")
        press(ada, "Share")
        link, outsider = ada.locator("code", has_text="/Train?").inner_text(), visitor()
        outsider.goto(link)
        expect(outsider.get_by_label("Join code")).to_have_value("")
        assert run.id not in link
    with no_new_workers(store), classroom(home, port=port):
        ada.goto(f"{server.url}/Results")
        shows(ada, "Test scores")
        expect(ada).to_have_url(re.compile(run.id))


@pytest.mark.lazy_charts
def test_the_teacher_shares_sees_and_stops(visitor, server, store, workspace):
    workspace.datasets.add(load_dataset(flows()), "host-data")
    teacher, student = visitor(), joined(visitor(), server, "A")
    teacher.goto(server.teacher)
    shows(teacher, server.code)
    expect(teacher).not_to_have_url(re.compile("key="))
    store.workspace("teacher").datasets.add(load_dataset(flows(seed=1)), "lab")
    open_tab(teacher, "Shared datasets")
    assert "host-data" not in teacher.content()
    press(teacher, "Share")
    shows(teacher, "lab is shared.")

    student.goto(f"{server.url}/Data")
    shows(student, "Label: label")
    expect(button(student, "Manage")).to_have_count(0)
    theirs, own = workspace_of(store, "A"), store.workspace("teacher")
    blockers = [own.runs.submit(own.datasets.get("demo"), ENDLESS) for _ in range(core_count())]
    eventually(lambda: store.queue.counts()[1] == core_count())
    with paused_workers(store):
        press(student, "Train on it")
        press(student, "Train")
        shows(student, "number 1 in the queue")
        open_tab(teacher, "Queue")
        shows(teacher, "A: lab")
        press(teacher, "Stop all")
    eventually(lambda: not own.runs.active())
    assert {own.runs.get(run.id).status for run in [*blockers, *theirs.runs.all()]} == {"stopped"}

    cookies = {cookie["name"]: cookie["value"] for cookie in student.context.cookies()}
    too_large = {"Content-Length": str(60 << 20)}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(
        "PUT", "/_stcore/upload_file/a/b", headers=too_large | {"Cookie": f"idsenv_pass={cookies['idsenv_pass']}"}
    )
    assert connection.getresponse().status == 413


def test_markup_in_names_stays_text(visitor, server, store, tmp_path):
    def assert_is_text(page):
        settle(page)
        assert (
            page.locator("#bad, [src*='127.0.0.1:9'], [href*='127.0.0.1:9'], .katex, strong:text-is('c')").count() == 0
        )
        assert "😄" not in page.inner_text("body")

    name = "<img src=x id=bad> **c** :smile:"
    student, teacher = joined(visitor(), server, name, "Data?add=true"), visitor()
    frame = flows(900, classes=("normal", MARKUP, "=1+1")).rename(columns={"port": MARKUP})
    file = {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": frame.to_csv(index=False).encode()}
    upload(
        student,
        file,
        {**file, "buffer": frame.assign(label="<a href='http://127.0.0.1:9'>new</a>").to_csv(index=False).encode()},
    )
    press(student, "Add dataset")
    shows(student, "<a href=")
    theirs = workspace_of(store, name)
    dataset = theirs.datasets.all()[0]
    theirs.studies.start(dataset, Plan.of(QUICK, {"gamma": [0, 0.5]}, 1), MARKUP)
    run = theirs.runs.rename(theirs.runs.submit(dataset, QUICK, job=RecordTrace()), MARKUP)
    eventually(lambda: not theirs.runs.active())

    teacher.goto(server.teacher)
    settle(teacher)
    for page, path in [
        (teacher, "Class"),
        *(
            (student, path)
            for path in ("Data", "Train", "Compare", f"Learn?dataset={dataset.id}", f"Results?run={run.id}")
        ),
    ]:
        visit(page, f"{server.url}/{path}")
        expect(page).to_have_title(f"{path.partition('?')[0]} · idsenv")
        settle(page)
        expect(page.get_by_role("tab").or_(page.locator(".js-plotly-plot")).first).to_be_visible()
        for position in range(page.get_by_role("tab").count()):
            page.get_by_role("tab").nth(position).click()
            assert_is_text(page)
        assert_is_text(page)
    shows(student, name)
    press(student, "Download")
    shutil.copy(downloaded(student, button(student, "Report as HTML")), tmp_path / "report.html")
    student.goto((tmp_path / "report.html").as_uri())
    expect(student.locator("h1")).to_have_text(MARKUP)
    expect(student.locator(".ytick text", has_text="<img src=").first).to_be_visible()
    assert student.locator("#bad, [href*='127.0.0.1:9']").count() == 0


@pytest.mark.parametrize(
    "start",
    [
        [*IDSENV, "app", "--address", "127.0.0.2"],
        [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.address", "127.0.0.2"],
    ],
)
def test_only_classroom_may_choose_an_address(start, home):
    done = subprocess.run(start, env=environment(home), capture_output=True, text=True, timeout=60)
    assert done.returncode
    assert "--classroom" in done.stderr
