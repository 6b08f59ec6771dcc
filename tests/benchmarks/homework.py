"""A class of sixty that hands in within one minute, on the synthetic demo."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.ui.homework.snapshot import describe
from tests import support
from tests.benchmarks.measure import chromium_page, row, seconds
from tests.browser.actions import button, downloaded

STUDENTS, SECONDS = 60, 60


def homework(_):
    """Every second student hands in a study of six runs. Threads of this process hand in, with real reports."""
    store = Store()
    store.classroom.open()
    teacher = store.workspace("teacher")
    assignment = teacher.assignments.set("Sizes", "", teacher.datasets.get("demo"), time.time() + 3600, holds_test=True)
    students, works = [], []
    for number in range(STUDENTS):
        student = store.workspace(store.classroom.person(store.classroom.join(f"Student {number:02}")).id)
        demo, plan = student.datasets.get("demo"), Plan.of(support.QUICK, {"hidden": ["4x4", "16x16"]})
        students.append(student)
        works.append(student.studies.start(demo, plan) if number % 2 else student.runs.submit(demo, support.QUICK))
        support.do_jobs_here(store)

    def hand_in(number):
        time.sleep(number * SECONDS / STUDENTS)
        give = students[number].hand_ins.give
        return seconds(lambda: give(assignment, works[number].id, f"Answer {number}.", time.time(), describe))

    with ThreadPoolExecutor(STUDENTS) as pool:
        times = list(pool.map(hand_in, range(STUDENTS)))
    stored = teacher.hand_ins.all(assignment)
    kept = sum(one.id in stored and stored[one.id].answer == f"Answer {n}." for n, one in enumerate(students))
    row("hand-ins kept", f"{kept} of {STUDENTS}")
    for kind, own in {"run": times[::2], "study": times[1::2]}.items():
        row(f"handing in a {kind}: median and longest, s", median(own), max(own))

    with support.no_new_workers(store), support.classroom(store.database.home) as server, chromium_page() as page:
        page.goto(server.teacher)
        page.get_by_text("on this board").wait_for()

        def shows(control, text):
            return seconds(lambda: (control.click(), page.get_by_text(text).wait_for()))

        row("Homework tab, s", shows(page.get_by_role("tab", name="Homework"), "Answer 0."))
        steps = []
        for number in range(1, 6):
            page.get_by_label("Mark, of").fill("A")
            steps.append(shows(button(page, "Save and next"), f"Answer {number}."))
            page.locator("[data-fields][aria-busy=false]").wait_for()
        row("save a mark and go to the next student: median, s", median(steps))
        for label in ("Class list as CSV", "Reports as zip"):
            start = time.perf_counter()
            file = downloaded(page, button(page, label))
            row(f"{label}: s, MB", time.perf_counter() - start, file.stat().st_size / 1e6)
