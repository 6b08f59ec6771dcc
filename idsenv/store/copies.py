"""Copying a database file, and telling a whole one from a damaged one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from idsenv.store import checksum

# Python raises the second when SQLite's message quotes a damaged name.
SQLITE_ERRORS = (sqlite3.DatabaseError, UnicodeDecodeError)
# These come from the computer, and say nothing about the file's content.
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PROTOCOL")


class DamageError(Exception):
    """A database file is missing, or is not as idsenv wrote it."""


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a file that may be damaged. It never creates the file."""
    if not path.exists():
        raise DamageError
    try:
        # By its path, since SQLite refuses the URI of a Windows share.
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
            yield connection
    except SQLITE_ERRORS as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
            raise
        raise DamageError from error


def copy_checked(path: Path, empty_file: Path) -> None:
    """Copy a database as it is at one moment, while others may write to it. It is the copy that is then checked."""
    with opened(path) as source, opened(empty_file) as copy:
        copy.execute("PRAGMA journal_mode = off")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = off")  # again: it came with the source's write-ahead log
        _check(copy)


def is_whole(path: Path) -> bool:
    try:
        with opened(path) as connection:
            _check(connection)
    except DamageError:
        return False
    return True


def changes_in(path: Path) -> int:
    """0 for a file that is too damaged to tell."""
    try:
        with opened(path) as connection:
            return checksum.count_changes(connection)
    except DamageError:
        return 0


def _check(connection: sqlite3.Connection) -> None:
    is_as_written = (
        checksum.format_of(connection) > 0  # SQLite takes a file that is cut very short for a new database
        and connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok"
        and checksum.layout_matches(connection)
        and checksum.rows_match(connection)
    )
    if not is_as_written:
        raise DamageError
