"""An assignment's two downloads: a list of the whole class, and every report."""

import io
import re
import unicodedata
import zipfile
from datetime import datetime, tzinfo
from html import escape

import pandas as pd

from idsenv.csv_files import csv_bytes
from idsenv.store import Assignment, Workspace
from idsenv.store.classroom import Person
from idsenv.store.hand_ins import HandIn
from idsenv.store.names import unused_name
from idsenv.ui.homework.clock import time_text
from idsenv.ui.report import PLOTLY, report_page

_COLUMNS = ["name", "number", "time", "late", "what", "metric", "validation", "test", "seeds", "best setting"]
_COLUMNS += ["mark", "comment", "answer", "receipt"]


def class_table(teacher: Workspace, assignment: Assignment, students: list[Person], zone: tzinfo) -> pd.DataFrame:
    """Every student has a row, whether or not they have handed in."""
    hand_ins, numbers = teacher.hand_ins.all(assignment), teacher.hand_ins.numbers()
    rows = []
    for student in students:
        row: dict[str, object] = {"name": student.name, "number": numbers[student.id]}
        if hand_in := hand_ins.get(student.id):
            assert hand_in.snapshot is not None
            row |= hand_in.snapshot.model_dump(include={"metric", "validation", "test", "seeds"}) | {
                "time": datetime.fromtimestamp(hand_in.time, zone).isoformat(timespec="seconds"),
                "late": "yes" if hand_in.is_late(assignment) else "no",
                "what": hand_in.work,
                "best setting": hand_in.snapshot.setting,
                "mark": hand_in.mark.text if hand_in.mark else "",
                "comment": hand_in.mark.comment if hand_in.mark else "",
                "answer": hand_in.answer,
                "receipt": hand_in.receipt,
            }
        rows.append(row)
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"seeds": "Int64"})


def class_csv(teacher: Workspace, assignment: Assignment, students: list[Person], zone: tzinfo) -> bytes:
    return csv_bytes(class_table(teacher, teacher.assignments.current(assignment), students, zone))


def reports_zip(teacher: Workspace, assignment: Assignment, students: list[Person], zone: tzinfo) -> bytes:
    assignment, numbers = teacher.assignments.current(assignment), teacher.hand_ins.numbers()
    reports = {hand_in.student: (hand_in, body) for hand_in, body in teacher.hand_ins.with_reports(assignment)}
    file, taken = io.BytesIO(), set[str]()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for student in students:
            if student.id in reports:
                hand_in, body = reports[student.id]
                name = unused_name(_file_name(student.name), lambda wanted: wanted.casefold() in taken)
                taken.add(name.casefold())
                opening = _opening(assignment, student.name, numbers[student.id], hand_in, zone)
                page = report_page(f"{student.name}: {assignment.title}", opening + body, holds_plotly=False)
                archive.writestr(f"{name}.html", page)
        archive.write(PLOTLY, PLOTLY.name)
    return file.getvalue()


def receipt_text(hand_in: HandIn, assignment: Assignment, zone: tzinfo) -> str:
    late = ", which is late" if hand_in.is_late(assignment) else ""
    when = time_text(hand_in.time, zone, with_seconds=True)
    return f"Receipt {hand_in.receipt}: the {hand_in.work} was handed in on {when}{late}."


def _opening(assignment: Assignment, name: str, number: str, hand_in: HandIn, zone: tzinfo) -> str:
    who = f"{name} ({number})" if number else name
    return (
        f"<h1><bdi>{escape(who)}</bdi>: {escape(assignment.title)}</h1>"
        f'<p class="quiet">{escape(receipt_text(hand_in, assignment, zone))}</p>'
        f'<p dir="auto" style="white-space: pre-wrap">{escape(hand_in.answer)}</p><hr>'
    )


def _file_name(name: str) -> str:
    """Letters of any script stay. What a file system would refuse, or read as a folder or a device, does not."""
    letters = unicodedata.normalize("NFC", name)
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" or letter in " -'" else "_" for letter in letters)
    kept = kept.encode()[:200].decode(errors="ignore")
    return f"{kept}_" if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)[\d¹²³]", kept) else kept
