"""A class: who is in it, how they prove it, and how much each student may use."""

import hashlib
import hmac
import secrets
import unicodedata
from typing import Literal, NamedTuple

from idsenv.errors import UserError
from idsenv.store.codes import is_same_code, new_code
from idsenv.store.database import Database
from idsenv.store.names import checked_text
from idsenv.store.schema import TEACHER

MAX_STUDENTS = 200
MAX_STUDENT_NAME = 40
MAX_NUMBER = 30
FORM_ID_LENGTH = 32
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indian scripts


class Person(NamedTuple):
    id: str  # of their workspace
    role: Literal["local", "teacher", "student"]
    name: str


class Classroom:
    def __init__(self, database: Database) -> None:
        self._db = database

    def open(self, new_secrets: bool = False) -> None:
        """The code and the teacher's key outlive a restart, so that links handed out keep working."""
        verb, key = "REPLACE" if new_secrets else "INSERT OR IGNORE", secrets.token_urlsafe(24)
        with self._db.transaction():
            self._db.rows(f"{verb} INTO secrets VALUES ('code', ?), ('teacher', ?)", new_code(2), key)
            if new_secrets:  # whoever had the old link is no longer the teacher
                self._db.rows("UPDATE passes SET is_retired = 1 WHERE workspace = ?", TEACHER)

    @property
    def code(self) -> str:
        return str(self._db.value("SELECT value FROM secrets WHERE name = 'code'"))

    @property
    def teacher_key(self) -> str:
        return str(self._db.value("SELECT value FROM secrets WHERE name = 'teacher'"))

    def is_code(self, guess: str) -> bool:
        return is_same_code(guess, self.code)

    def teachers_pass(self, key: str) -> str | None:
        is_right = secrets.compare_digest(key.encode(errors="replace"), self.teacher_key.encode())
        return self._new_pass(TEACHER) if is_right else None

    def returning_pass(self, personal_code: str) -> str | None:
        """A pass for one more of a student's devices."""
        rows = self._db.rows("SELECT id, code FROM workspaces WHERE role = 'student' AND code IS NOT NULL")
        return next((self._new_pass(row["id"]) for row in rows if is_same_code(personal_code, row["code"])), None)

    def personal_code(self, student_id: str) -> str:
        return str(self._db.value("SELECT code FROM workspaces WHERE id = ?", student_id))

    def join(self, name: str, form_id: str = "", number: str = "") -> str:
        """A new student's pass. Only its hash is kept. The same form, sent twice, gives the same pass."""
        name, number = _checked_name(name), checked_number(number)
        sent = f"{form_id} {name}" if len(form_id) >= FORM_ID_LENGTH else secrets.token_hex(16)
        secret = hmac.new(self.teacher_key.encode(), sent.encode(errors="replace"), "sha256").hexdigest()
        with self._db.transaction():
            if self.person(secret):
                return secret
            taken = [student.name for student in self.students()]
            if any(is_same_name(name, other) for other in (*taken, "Teacher")):
                raise UserError(
                    f"Someone has already joined as '{name}'. If that was you, give your personal code below; the "
                    "teacher can look it up. If not, add something to your name, such as an initial."
                )
            if len(taken) >= MAX_STUDENTS:
                raise UserError(f"The class is full, at {MAX_STUDENTS} students. The teacher can remove some.")
            student = secrets.token_hex(8)
            query = "INSERT INTO workspaces (id, role, name, code, number) VALUES (?, 'student', ?, ?, ?)"
            self._db.rows(query, student, name, new_code(3), number)
            return self._new_pass(student, secret)

    def person(self, secret: str | None) -> Person | None:
        return self._holder(secret, is_retired=False)

    def was_teacher(self, secret: str | None) -> bool:
        """Whether this pass came from a teacher's link that has since been replaced."""
        return self._holder(secret, is_retired=True) is not None

    def sign_out(self, secret: str) -> None:
        self._db.rows("DELETE FROM passes WHERE digest = ?", _digest(secret))

    def students(self) -> list[Person]:
        query = "SELECT id, role, name FROM workspaces WHERE role = 'student' AND code IS NOT NULL ORDER BY name"
        return [Person(*row) for row in self._db.rows(query)]

    def revoke(self, student: Person) -> None:
        with self._db.transaction():
            self._db.rows("UPDATE workspaces SET code = NULL WHERE id = ?", student.id)
            self._db.rows("DELETE FROM passes WHERE workspace = ?", student.id)

    def _new_pass(self, workspace: str, secret: str | None = None) -> str:
        secret = secret or secrets.token_hex(32)
        self._db.rows("INSERT INTO passes VALUES (?, ?, 0)", _digest(secret), workspace)
        return secret

    def _holder(self, secret: str | None, is_retired: bool) -> Person | None:
        query = (
            "SELECT id, role, name FROM workspaces JOIN passes ON workspace = id WHERE digest = ? AND is_retired = ?"
        )
        rows = self._db.rows(query, _digest(secret or ""), is_retired)
        return Person(*rows[0]) if rows and secret else None


def checked_number(number: str) -> str:
    """A student number is text, since it may have letters, or start with a zero."""
    return checked_text(number, "A student number", MAX_NUMBER)


def is_same_name(first: str, second: str) -> bool:
    """Whatever the case, the spacing and the invisible characters."""
    return _name_key(first) == _name_key(second)


def _name_key(name: str) -> list[str]:
    return _without_invisible(unicodedata.normalize("NFKC", name)).casefold().split()


def _without_invisible(text: str, keep: str = "") -> str:
    return "".join(letter for letter in text if unicodedata.category(letter) != "Cf" or letter in keep)


def _checked_name(typed: str) -> str:
    """Marks of writing direction come along when a name is pasted, and are dropped."""
    name = " ".join(_without_invisible(typed, keep=_JOINERS).split())
    if not _name_key(name) or len(name) > MAX_STUDENT_NAME:
        raise UserError(f"Give a name of 1 to {MAX_STUDENT_NAME} characters.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise UserError("That name has a character that cannot be shown. Type it again.")
    return name


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
