import io
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC
from statistics import fmean
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from idsenv.data import load_dataset
from idsenv.errors import UserError
from idsenv.kinds import Baseline, Continue, Rule
from idsenv.store import Store
from idsenv.store.backup import back_up
from idsenv.store.hand_ins import MAX_ANSWER, Snapshot
from idsenv.store.plan import Plan
from idsenv.ui.actions import Press
from idsenv.ui.fields import Sent
from idsenv.ui.frame import PAGES
from idsenv.ui.homework.clock import as_field, from_field
from idsenv.ui.homework.exports import class_csv, reports_zip
from idsenv.ui.homework.setting import ready_assignments
from idsenv.ui.homework.snapshot import describe
from idsenv.ui.homework.student import _hand_in
from idsenv.ui.server.hosting import the_store
from idsenv.ui.text import plain
from tests.forks import Forked
from tests.support import QUICK, ROOT, do_jobs_here, eventually, flows

TINY = QUICK.changed({"episodes": 1, "steps_per_episode": 4, "batch_size": 32})


def briefly(_, work):
    return Snapshot(conclusion="", table=""), f"report of {work.runs[0].id}"


def later():
    return time.time() + 3600


@pytest.fixture
def teacher(store):
    store.classroom.open()
    return store.workspace("teacher")


@pytest.fixture
def lab(teacher):
    return teacher.datasets.add(load_dataset(flows()), "lab")


@pytest.fixture
def assignment(teacher, lab):
    return teacher.assignments.set("First", "Explain.", lab, later(), {"episodes": 1}, holds_test=True)


@pytest.fixture
def ada(store, teacher):
    return joined(store, "Ada")


@pytest.fixture
def run(store, ada, lab, assignment):
    return trained(store, ada, lab)


def joined(store, name, number=""):
    return store.workspace(store.classroom.person(store.classroom.join(name, number=number)).id)


def trained(store, student, dataset, **changes):
    run = student.runs.submit(dataset, TINY.changed(changes))
    do_jobs_here(store)
    return student.runs.get(run.id)


def give(student, assignment, work, answer="Because.", pressed=None, how=briefly, **more):
    return student.hand_ins.give(assignment, work.id, answer, pressed or time.time(), how, **more)[0]


def with_another_test_share(teacher, lab):
    dataset = teacher.datasets.load(lab)
    teacher.datasets.choose(lab, replace(dataset, choices=dataset.choices.model_copy(update={"test_share": 0.3})))


def class_list(store, assignment):
    content = class_csv(store.workspace("teacher"), assignment, store.classroom.students(), ZoneInfo("Asia/Kolkata"))
    return pd.read_csv(io.BytesIO(content), dtype={"number": str}, keep_default_na=False, index_col="name")


def reports(store, assignment):
    content = reports_zip(store.workspace("teacher"), assignment, store.classroom.students(), UTC)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_an_assignment_shares_its_data_and_keeps_it(store, teacher, lab, ada, assignment):
    assert ada.assignments.all() == [assignment] and store.workspace().assignments.all() == []
    assert ada.assignments.dataset_of(assignment).id == lab.id
    assert assignment.fixed["split_seed"] == 0
    again = teacher.assignments.set("First", "Explain.", lab, assignment.deadline, {"episodes": "1"}, holds_test=True)
    assert again == assignment
    for refused, reason in [
        (lambda: teacher.datasets.share(lab, False), "'First' needs 'lab'"),
        (lambda: teacher.datasets.delete(lab), "'First' needs 'lab'"),
        (lambda: teacher.assignments.set("Second", "", lab, later(), {"split_seed": 1}), "in another way"),
        (lambda: teacher.assignments.set("First", "", lab, later()), "already named"),
        (lambda: teacher.assignments.set("Second", "", lab, time.time() - 1), "already passed"),
        (lambda: teacher.assignments.set("Second", "", lab, later(), {"gamma": 0}, grid={"gamma": [1]}), "is fixed"),
        (lambda: ada.assignments.set("Mine", "", lab, later()), "Only the teacher"),
        (lambda: ada.assignments.change(assignment, deadline=later()), "Only the teacher"),
        (lambda: ada.assignments.delete(assignment), "Only the teacher"),
    ]:
        with pytest.raises(UserError, match=reason):
            refused()
    teacher.assignments.change(assignment, holds_test=False)
    second = teacher.assignments.set("Second", "", lab, later(), {"split_seed": 1})
    with pytest.raises(UserError, match="in another way"):
        teacher.assignments.change(assignment, holds_test=True)
    for one in (assignment, second):
        teacher.assignments.delete(one)
    teacher.datasets.delete(lab)


def test_the_ready_assignments_can_be_set_on_the_demo_and_each_student_uses_their_own_copy(store, teacher, lab, ada):
    for ready in ready_assignments().values():
        terms = ready.model_dump(exclude={"needs_attacker_columns"}) | {"deadline": later()}
        if ready.needs_attacker_columns:
            with pytest.raises(UserError, match="which columns"):
                teacher.assignments.set(dataset=lab, **terms)
        teacher.assignments.set(dataset=teacher.datasets.get("demo"), **terms)
    assignment = teacher.assignments.set("Demo", "", teacher.datasets.get("demo"), later())
    [own] = ada.datasets.all()
    assert ada.assignments.dataset_of(assignment) == own and own.workspace == ada.id
    assert give(ada, assignment, trained(store, ada, own)).receipt


@pytest.mark.parametrize(("opens", "label"), [("Train", "Train"), ("Compare", "Start the study")])
def test_one_button_starts_work_that_fits_though_the_dataset_has_changed(
    store, teacher, lab, ada, opens, label, monkeypatch
):
    fixed = {"episodes": 1, "steps_per_episode": 4, "split_seed": 2} | ({"hidden": "4x4"} if opens == "Train" else {})
    grid = {"hidden": ["4x4"]} if opens == "Compare" else {}
    assignment = teacher.assignments.set("First", "", lab, later(), fixed, opens, grid, holds_test=True)
    with_another_test_share(teacher, lab)
    monkeypatch.setattr("idsenv.ui.frame.workspace_for", lambda _: ada)
    monkeypatch.setattr("idsenv.ui.train.live.wait_for_first_point", lambda *_: None)
    monkeypatch.setattr("idsenv.store.pool.Pool.top_up", lambda *_: None)
    the_store.cache_clear()
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).run()
    next(button for button in app.button if button.label == f"Open in {opens}").click().run()
    next(button for button in app.button if button.label == label).click()
    assert not app.switch_page(PAGES[opens].path).run().exception
    the_store.cache_clear()
    do_jobs_here(store)
    [work] = ada.studies.all() or ada.runs.all()
    assert give(ada, assignment, work).receipt


def test_the_later_press_wins_and_the_same_hand_in_keeps_its_receipt(teacher, ada, assignment, run):
    now = time.time()
    first = give(ada, assignment, run, pressed=now)
    again = give(ada, assignment, run, " Because. ", pressed=now + 2)
    assert (again.receipt, again.time) == (first.receipt, now)
    with pytest.raises(UserError, match="handed in again since"):
        give(ada, assignment, run, "A slow one.", pressed=now + 1)
    second, replaced = ada.hand_ins.give(assignment, run.id, "Better.", now + 3, briefly)
    assert replaced.receipt == first.receipt != second.receipt
    assert ada.hand_ins.own(assignment) == second
    for answer, reason in [(" ", "write an answer"), ("a" * (MAX_ANSWER + 1), "10,000 characters, and has 10,001")]:
        with pytest.raises(UserError, match=reason):
            give(ada, assignment, run, answer, pressed=now + 4)


def test_a_stale_tab_that_was_not_edited_does_not_put_an_earlier_hand_in_back(ada, assignment, run):
    def press(answer, edited):
        values, about = {"work": run.id, "answer": answer}, {"assignment": assignment.id}
        return _hand_in(ada, Sent(about=about, values=values, edited=edited, button="give"), Press(0, time.time()))

    give(ada, assignment, run, "First.")
    newer = give(ada, assignment, run, "Second.")
    with pytest.raises(UserError, match=f"newer one, {newer.receipt}, stays"):
        press("First.", [])
    assert ada.hand_ins.own(assignment) == newer
    assert "still" in press("Second.", []).message
    assert "replaced" in press("First, but better.", ["answer"]).message


def test_an_answer_can_be_corrected_after_its_run_is_deleted(teacher, ada, assignment, run):
    first = give(ada, assignment, run)
    ada.runs.delete(run)
    second = give(ada, assignment, run, "Corrected.")
    [(stored, report)] = teacher.hand_ins.with_reports(assignment)
    assert (stored.answer, stored.work, report) == ("Corrected.", first.work, f"report of {run.id}")
    assert stored.snapshot and stored.receipt == second.receipt != first.receipt


def test_train_warns_before_a_run_that_could_not_be_handed_in(ada, lab, assignment, monkeypatch):
    monkeypatch.setattr("idsenv.ui.frame.workspace_for", lambda _: ada)
    monkeypatch.setattr("idsenv.store.pool.Pool.top_up", lambda *_: None)
    the_store.cache_clear()
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(PAGES["Train"].path)
    app.query_params.update(homework=assignment.id, dataset=lab.id, episodes="2")
    app.run()
    the_store.cache_clear()
    assert "Explain." in [text.value for text in app.text]
    assert plain("is 2, and must be 1") in app.warning[0].value


def test_a_first_hand_in_can_be_late_and_lateness_follows_the_deadline(store, teacher, ada, assignment, run):
    past = teacher.assignments.change(assignment, deadline=time.time() - 1)
    first = give(ada, assignment, run)  # from a page that shows the old deadline
    assert first.is_late(past) and class_list(store, assignment).late.Ada == "yes"
    assert give(ada, assignment, run).receipt == first.receipt
    with pytest.raises(UserError, match="can no longer be replaced"):
        give(ada, assignment, run, "Better.")
    teacher.assignments.change(assignment, deadline=later())
    assert class_list(store, assignment).late.Ada == "no"
    assert give(ada, assignment, run, "Better.").receipt != first.receipt


def test_other_work_is_refused_with_the_difference(store, teacher, lab, ada, assignment, run):
    def linked(job, parent, **changes):
        child = ada.linked.start(job, parent, changes)
        do_jobs_here(store)
        return child

    teacher.assignments.change(assignment, holds_test=False)
    own, longer = ada.datasets.add(load_dataset(flows(seed=1)), "mine"), trained(store, ada, lab, episodes=2)
    with_another_test_share(teacher, lab)
    deleted = trained(store, ada, lab)
    ada.runs.delete(deleted)
    for work, reason in [
        (trained(store, ada, own), "used the dataset 'mine', and the assignment is on 'lab'"),
        (trained(store, ada, ada.datasets.get("lab")), "in the data's test share"),
        (trained(store, ada, lab, split_seed=3), "'Split seed' is 3, and must be 0"),
        (longer, "'Episodes' is 2, and must be 1"),
        (linked(Continue(), longer, episodes=1), "in an earlier stage of its training: 'Episodes' is 2"),
        (linked(Continue(), run, episodes=1), "2 episodes in all"),
        (linked(Continue.with_traffic(own), run, episodes=1), "records that are not in 'lab'"),
        (ada.runs.submit(lab, TINY, job=Baseline(baseline="naive-bayes")), "does not use 'Episodes'"),
        (ada.studies.start(lab, Plan.of(TINY, {"episodes": [1, 2]}, 1)), "'Episodes' is 2"),
        (trained(store, joined(store, "Bo"), lab), "has been deleted"),
        (deleted, "has been deleted"),
        (ada.runs.submit(lab, TINY), "its status is queued"),
        (ada.studies.start(lab, Plan.of(TINY, {}, 2)), "has not finished 2 of its 2 runs"),
    ]:
        with pytest.raises(UserError, match=reason):
            give(ada, assignment, work)
    assert ada.hand_ins.own(assignment) is None
    assert give(ada, assignment, linked(Rule(), run, alarm_threshold=0.5)).receipt  # under the choices as they were


def test_a_study_is_kept_as_it_was_and_scored_by_its_best_setting_on_validation(store, teacher, lab, ada, assignment):
    study = ada.studies.start(lab, Plan.of(TINY, {"learning_rate": [1e-6, 0.05]}, 2, ["naive-bayes"]))
    do_jobs_here(store)
    runs = teacher.runs.of_study(study.id)
    settings = [[run for run in runs if run.variant == variant] for variant in (0, 1)]
    best = max(settings, key=lambda repeats: fmean(run.ranked_value() for run in repeats))
    hand_in = give(ada, assignment, study, "=1+1 <b>", how=describe, number="007")
    ada.studies.delete(study)
    joined(store, "Bo")

    table = class_list(store, assignment)
    row = table.loc["Ada"]
    for part in ("validation", "test"):
        assert float(row[part]) == pytest.approx(fmean(run.ranked_value(part) for run in best))
    assert (row.number, int(row.seeds), row.answer, row.receipt) == ("007", 2, "'=1+1 <b>", hand_in.receipt)
    assert row.time.endswith("+05:30") and set(table.loc["Bo"]) == {""}
    files = reports(store, assignment)
    assert list(files) == ["Ada.html", "plotly.min.js"] and len(files["Ada.html"]) < 500_000
    places = [files["Ada.html"].index(text) for text in (hand_in.receipt, "=1+1 &lt;b&gt;", "test macro-F1")]
    assert places == sorted(places)
    assert back_up(store.database.home) is None


def test_a_mark_belongs_to_its_receipt_and_to_its_student(store, teacher, ada, assignment, run):
    bo, first = joined(store, "Bo", "02"), give(ada, assignment, run, number="1")
    teacher.hand_ins.mark(assignment, ada.id, first.receipt, "B+", "Why?")
    teacher.hand_ins.mark(assignment, ada.id, first.receipt, "A")
    own = ada.hand_ins.own(assignment)
    assert (own.mark.text, own.mark.comment) == ("A", "Why?")
    assert own.snapshot is None and first.snapshot is None and give(ada, assignment, run).snapshot is None
    assert bo.hand_ins.all(assignment) == {} and bo.hand_ins.numbers() == {bo.id: "02"}
    for student in (ada, bo):
        with pytest.raises(UserError, match="Only the teacher"):
            student.hand_ins.with_reports(assignment)
        with pytest.raises(UserError, match="Only the teacher"):
            student.hand_ins.mark(assignment, ada.id, first.receipt, "A+")

    assert give(ada, assignment, run, "Better.").mark is None
    assert list(class_list(store, assignment).loc["Ada", ["number", "mark"]]) == ["1", ""]
    with pytest.raises(UserError, match=r"Ada has replaced .* You wrote: C"):
        teacher.hand_ins.mark(assignment, ada.id, first.receipt, "C")
    store.remove_student(store.classroom.students()[0])
    assert teacher.hand_ins.all(assignment) == {}


def test_a_deadline_is_typed_in_the_browsers_zone():
    zone = ZoneInfo("Europe/Berlin")
    moments = [from_field(text, zone) for text in ("2030-01-01T12:00", "2030-07-01T12:00")]
    assert [as_field(moment, UTC)[-5:] for moment in moments] == ["11:00", "10:00"]
    for text in ("", "0030-01-01T12:00", "20300-01-01T12:00"):
        with pytest.raises(UserError, match="deadline"):
            from_field(text, zone)


def test_sixty_students_who_hand_in_at_once_lose_nothing(store, teacher, lab, home):
    assignment = teacher.assignments.set("All", "", lab, later())
    awkward = ["../a", "..\\a", "CON", "a:b", "A*B", "李明", "plotly.min.js"]
    students = [joined(store, name) for name in [*awkward, *(f"S{number}" for number in range(60 - len(awkward)))]]
    runs, model = {one.id: f"run-{one.id}" for one in students}, trained(store, students[0], lab)
    for student, run in runs.items():  # copies, since sixty trainings would show nothing more
        copy = model.model_copy(update={"id": run, "workspace": student}).model_dump_json()
        store.database.rows("INSERT INTO runs (id, workspace, document) VALUES (?, ?, ?)", run, student, copy)
    other = Forked([sys.executable, "-m", "tests.store.test_homework", str(home), *list(runs)[::2]])
    eventually(lambda: (home / "ready").exists() or other.poll() is not None)
    hand_in_together(store, list(runs)[1::2])
    assert other.wait() == 0

    stored = teacher.hand_ins.with_reports(assignment)
    assert {one.student: (one.answer, report) for one, report in stored} == {
        student: (f"last of {student}", f"report of {run}") for student, run in runs.items()
    }
    files = reports(store, assignment)
    assert len({name.casefold() for name in files}) == 61
    assert {"___a.html", "___a (2).html", "CON_.html", "A_B.html", "a_b (2).html", "李明.html"} <= set(files)
    assert back_up(home) is None  # which checks the checksum


def hand_in_together(store, students):
    def twice(identifier):
        student = store.workspace(identifier)
        for answer in ("first", f"last of {identifier}"):
            give(student, student.assignments.all()[0], student.runs.listing()[0], answer)

    with ThreadPoolExecutor(len(students)) as pool:
        list(pool.map(twice, students))


if __name__ == "__main__":
    second_store = Store(sys.argv[1])
    (second_store.database.home / "ready").touch()
    hand_in_together(second_store, sys.argv[2:])
