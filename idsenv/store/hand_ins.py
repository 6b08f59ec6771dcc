"""What students have handed in, kept as it was, and the marks for it. A student reads only their own."""

import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from idsenv.errors import UserError
from idsenv.store import caps
from idsenv.store.assigned_work import Work, check_fits, find_work
from idsenv.store.assignments import Assignment
from idsenv.store.classroom import checked_number
from idsenv.store.codes import new_code
from idsenv.store.database import VISIBLE, Database
from idsenv.store.names import checked_text
from idsenv.store.schema import TEACHER

if TYPE_CHECKING:
    from idsenv.store import Workspace

MAX_ANSWER = 10_000
MAX_MARK = 20
MAX_COMMENT = 2000


class Snapshot(BaseModel):
    """The result of some work when it was handed in. It holds test scores, so only the teacher reads it."""

    conclusion: str
    table: str  # as HTML
    # Empty for work that has no one figure. For a study, these are the means of its best setting on validation.
    metric: str = ""
    validation: float | None = None
    test: float | None = None
    setting: str = ""
    seeds: int | None = None


class Mark(BaseModel):
    receipt: str  # of the hand-in that it was given for
    text: str = ""
    comment: str = ""


class HandIn(BaseModel):
    student: str
    receipt: str
    time: float  # of the press
    last_pressed: float  # the same work may have been sent again
    work_id: str
    work: str  # its title
    runs: list[str]  # a study that has grown is other work
    answer: str
    snapshot: Snapshot | None  # None for the student
    last_mark: Mark | None = None  # it may be for a hand-in that this one replaced

    @property
    def mark(self) -> Mark | None:
        return self.last_mark if self.last_mark and self.last_mark.receipt == self.receipt else None

    def is_late(self, assignment: Assignment) -> bool:
        return self.time > assignment.deadline


# From the teacher's workspace: the result, and the body of the report.
Describe = Callable[["Workspace", Work], tuple[Snapshot, str]]


class HandIns:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._db, self._workspace, self._assignments = database, workspace.id, workspace.assignments
        self._teacher = lambda: type(workspace)(database, TEACHER)

    def all(self, assignment: Assignment) -> dict[str, HandIn]:
        """By student."""
        query = f"SELECT document FROM hand_ins WHERE {VISIBLE} AND assignment = ?2"
        found = self._db.documents(HandIn, query, self._workspace, assignment.id)
        return {hand_in.student: self._as_seen(hand_in) for hand_in in found}

    def own(self, assignment: Assignment) -> HandIn | None:
        return self.all(assignment).get(self._workspace)

    def numbers(self) -> dict[str, str]:
        """Student numbers, by student."""
        query = "SELECT id, number FROM workspaces JOIN access ON owner = id WHERE viewer = ?"
        return {row["id"]: row["number"] for row in self._db.rows(query, self._workspace)}

    def give(
        self,
        seen: Assignment,
        work_id: str,
        answer: str,
        pressed: float,
        describe: Describe,
        number: str | None = None,
    ) -> tuple[HandIn, HandIn | None]:
        """The hand-in as it is stored, and the one that was there before. The same one again keeps its receipt."""
        if not caps.is_student(self._db, self._workspace):
            raise UserError("Only a student can hand work in.")
        answer = checked_text(answer, "Nothing was handed in. An answer", MAX_ANSWER)
        number = number and checked_number(number)
        if not (work_id and answer):
            raise UserError("Nothing was handed in. Choose a run or a study, and write an answer.")
        teacher = self._teacher()
        work = find_work(teacher, self._workspace, work_id)
        kept, packed = self._described(seen, work, describe) if work else self._as_handed_in(seen, work_id)
        new = HandIn(
            student=self._workspace, receipt=new_code(2), time=pressed, last_pressed=pressed, answer=answer, **kept
        )
        with self._db.transaction():
            caps.is_student(self._db, self._workspace)  # they may have been removed meanwhile
            if work and not find_work(teacher, self._workspace, work_id):  # and its report may then lack its curves
                raise UserError("Nothing was handed in. That run or study has just been deleted.")
            assignment, old = self._assignments.current(seen), self._stored(seen, self._workspace)
            if old and (old.work_id, old.runs, old.answer) == (new.work_id, new.runs, new.answer):
                new = old.model_copy(update={"last_pressed": max(pressed, old.last_pressed)})
                self._update(assignment, new)
            else:
                if old:
                    _check_can_replace(old, assignment, pressed)
                    new.last_mark = old.last_mark
                values = assignment.id, self._workspace, new.model_dump_json(), packed
                self._db.rows("REPLACE INTO hand_ins VALUES (?, ?, ?, ?)", *values)
            if number is not None:
                self._db.rows("UPDATE workspaces SET number = ? WHERE id = ?", number, self._workspace)
        return self._as_seen(new), old and self._as_seen(old)

    def mark(
        self, seen: Assignment, student: str, receipt: str, text: str | None = None, comment: str | None = None
    ) -> None:
        """A part that is not given stays as it is."""
        self._check_is_teacher()
        changes = {}
        if text is not None:
            changes["text"] = checked_text(text, "Nothing was saved. A mark", MAX_MARK)
        if comment is not None:
            changes["comment"] = checked_text(comment, "Nothing was saved. A comment", MAX_COMMENT)
        with self._db.transaction():
            if (hand_in := self._stored(self._assignments.current(seen), student)) is None:
                raise UserError("Nothing was saved. That student has been removed from the class.")
            if hand_in.receipt != receipt:
                name = self._db.value("SELECT name FROM workspaces WHERE id = ?", student)
                raise UserError(
                    f"Nothing was saved, because {name} has replaced the hand-in {receipt}. Read the new one first. "
                    f"You wrote: {' / '.join(changes.values())}"
                )
            mark = (hand_in.mark or Mark(receipt=receipt)).model_copy(update=changes)
            hand_in.last_mark = mark if mark.text or mark.comment else None
            self._update(seen, hand_in)

    def with_reports(self, assignment: Assignment) -> list[tuple[HandIn, str]]:
        """Each with the body of its report. They are read together, so that they belong together."""
        self._check_is_teacher()
        rows = self._db.rows("SELECT document, report FROM hand_ins WHERE assignment = ?", assignment.id)
        try:
            return [(self._db.parsed(HandIn, document), zlib.decompress(report).decode()) for document, report in rows]
        except zlib.error:
            raise self._db.damaged() from None

    def delete_own(self) -> None:
        """For a student who is being removed."""
        self._db.rows("DELETE FROM hand_ins WHERE workspace = ?", self._workspace)
        self._db.rows("UPDATE workspaces SET number = '' WHERE id = ?", self._workspace)

    def _described(self, seen: Assignment, work: Work, describe: Describe) -> tuple[dict[str, Any], bytes]:
        """What a hand-in keeps of its work, and the packed report. It is too slow to keep other writers waiting for."""
        check_fits(work, self._assignments.current(seen))
        snapshot, report = describe(self._teacher(), work)
        kept = {"work_id": work.id, "work": work.title, "runs": [run.id for run in work.runs], "snapshot": snapshot}
        return kept, zlib.compress(report.encode())

    def _as_handed_in(self, seen: Assignment, work_id: str) -> tuple[dict[str, Any], bytes]:
        """The same for work that has been deleted since it was handed in, so that its answer can still be corrected."""
        query = "SELECT document, report FROM hand_ins WHERE assignment = ? AND workspace = ?"
        for document, packed in self._db.rows(query, self._assignments.current(seen).id, self._workspace):
            if (old := self._db.parsed(HandIn, document)).work_id == work_id:
                return {"work_id": work_id, "work": old.work, "runs": old.runs, "snapshot": old.snapshot}, packed
        raise UserError("Nothing was handed in. That run or study has been deleted.")

    def _as_seen(self, hand_in: HandIn) -> HandIn:
        return hand_in if self._workspace == TEACHER else hand_in.model_copy(update={"snapshot": None})

    def _stored(self, assignment: Assignment, student: str) -> HandIn | None:
        query = "SELECT document FROM hand_ins WHERE assignment = ? AND workspace = ?"
        return next(iter(self._db.documents(HandIn, query, assignment.id, student)), None)

    def _update(self, assignment: Assignment, hand_in: HandIn) -> None:
        query = "UPDATE hand_ins SET document = ? WHERE assignment = ? AND workspace = ?"
        self._db.rows(query, hand_in.model_dump_json(), assignment.id, hand_in.student)

    def _check_is_teacher(self) -> None:
        if self._workspace != TEACHER:
            raise UserError("Only the teacher can give marks, and read the reports that were handed in.")


def check_is_not_stale(stored: HandIn, work_id: str, answer: str) -> None:
    """For a form in which nothing was changed. If it differs from the store, it holds an earlier hand-in."""
    if (work_id, answer.split()) != (stored.work_id, stored.answer.split()):
        raise UserError(
            f"This tab showed an earlier hand-in, so nothing was changed. Your newer one, {stored.receipt}, stays."
        )


def _check_can_replace(old: HandIn, assignment: Assignment, pressed: float) -> None:
    if pressed < old.last_pressed:
        raise UserError(f"You have handed in again since then, so the hand-in with the receipt {old.receipt} stays.")
    if pressed > assignment.deadline:
        raise UserError(f"The deadline has passed, so your hand-in {old.receipt} can no longer be replaced.")
