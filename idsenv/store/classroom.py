"""A class: who is in it, how they prove it, and how much each student may use."""

import hashlib
import hmac
import re
import secrets
from typing import Literal, NamedTuple

from idsenv.errors import UserError
from idsenv.store.database import Database
from idsenv.store.names import unused_name
from idsenv.store.schema import TEACHER

MAX_STUDENTS = 200
MAX_STUDENT_NAME = 40
FORM_ID_LENGTH = 32
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike on a projector


class Member(NamedTuple):
    id: str  # of their workspace
    role: Literal["local", "teacher", "student"]
    name: str


class Classroom:
    def __init__(self, database: Database) -> None:
        self._db = database

    def open(self, new_secrets: bool = False) -> None:
        """The code and the teacher's key outlive a restart, so that links handed out keep working."""
        code, key = "".join(secrets.choice(_CODE_LETTERS) for _ in range(8)), secrets.token_urlsafe(24)
        with self._db.transaction():
            verb = "REPLACE" if new_secrets else "INSERT OR IGNORE"
            self._db.rows(f"{verb} INTO secrets VALUES ('code', ?), ('teacher', ?)", f"{code[:4]}-{code[4:]}", key)
            self._db.rows("UPDATE workspaces SET pass = ? WHERE id = ?", _digest(self.teacher_key), TEACHER)

    @property
    def code(self) -> str:
        return str(self._db.value("SELECT value FROM secrets WHERE name = 'code'"))

    @property
    def teacher_key(self) -> str:
        return str(self._db.value("SELECT value FROM secrets WHERE name = 'teacher'"))

    def is_code(self, guess: str) -> bool:
        return secrets.compare_digest(*(re.sub(r"[\s-]", "", text).upper().encode() for text in (guess, self.code)))

    def join(self, name: str, form_id: str = "") -> str:
        """A new student's pass. Only its hash is kept. The same form, sent twice, gives the same pass."""
        name = " ".join(name.split())
        sent = f"{form_id} {name}" if len(form_id) >= FORM_ID_LENGTH else secrets.token_hex(16)
        secret = hmac.new(self.teacher_key.encode(), sent.encode(errors="replace"), "sha256").hexdigest()
        if not 0 < len(name) <= MAX_STUDENT_NAME or not name.isprintable():
            raise UserError(f"Give a name of 1 to {MAX_STUDENT_NAME} characters.")
        with self._db.transaction():
            if self.member(secret):
                return secret
            taken = {student.name for student in self.students()}
            if len(taken) >= MAX_STUDENTS:
                raise UserError(f"The class is full, at {MAX_STUDENTS} students. The teacher can remove some.")
            self._db.rows(
                "INSERT INTO workspaces (id, role, name, pass) VALUES (?, 'student', ?, ?)",
                *(secrets.token_hex(8), unused_name(name, {*taken, "Teacher"}.__contains__), _digest(secret)),
            )
        return secret

    def member(self, secret: str | None) -> Member | None:
        rows = self._db.rows("SELECT id, role, name FROM workspaces WHERE pass = ?", _digest(secret or ""))
        return Member(*rows[0]) if rows and secret else None

    def students(self) -> list[Member]:
        query = "SELECT id, role, name FROM workspaces WHERE role = 'student' AND pass IS NOT NULL ORDER BY name"
        return [Member(*row) for row in self._db.rows(query)]

    def revoke(self, student: Member) -> None:
        self._db.rows("UPDATE workspaces SET pass = NULL WHERE id = ? AND role = 'student'", student.id)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
