"""A copy of store.db beside it. Every other file of the store holds one thing; this one holds the list of all."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from idsenv.errors import UserError
from idsenv.files import replacing_path
from idsenv.store.database import BACKUP_NAME, is_in_use

_DOCUMENT_TABLES = ("datasets", "studies", "runs", "traces")


class Restored(NamedTuple):
    backup_time: float
    runs: int
    unlisted_models: list[Path]  # made after the backup


def back_up(home: Path, at_most_every: float = 0) -> None:
    """Copy store.db if it has changed. A damaged database, or a disk with little room, leaves the last copy alone."""
    original, backup = home / "store.db", home / BACKUP_NAME
    with suppress(OSError, sqlite3.Error):
        copied = backup.stat().st_mtime if backup.exists() else 0
        files = [path.stat() for path in (original, home / "store.db-wal") if path.exists()]
        has_changed = any(file.st_size and file.st_mtime >= copied for file in files)
        has_room = shutil.disk_usage(home).free > 10 * sum(file.st_size for file in files)
        if not has_changed or not has_room or time.time() - copied < at_most_every:
            return
        with closing(_connect(original)) as source, replacing_path(backup) as partial:
            source.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # from here on, losing the log loses nothing
            with closing(sqlite3.connect(partial)) as copy:
                copy.execute("PRAGMA journal_mode = off")
                source.backup(copy)
                copy.execute("PRAGMA journal_mode = delete")
                _check(copy)


def restore(home: Path) -> Restored:
    """Put the backup in the place of a damaged store.db, which is kept under another name."""
    original, backup = home / "store.db", home / BACKUP_NAME
    if _is_sound(original):
        raise UserError(f"{original} is not damaged, so nothing was changed.")
    if not _is_sound(backup):
        raise UserError(
            f"There is no usable backup at {backup}. Each file in {home / 'models'} still works with `idsenv predict`. "
            f"To start a new store, rename the folder {home}."
        )
    if is_in_use(home):
        raise UserError("A dashboard or a run is still using the store. Close it first.")
    for path in home.glob("store.db*"):
        path.rename(home / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{path.name}")
    with replacing_path(original) as partial:
        shutil.copyfile(backup, partial)
    with closing(_connect(original)) as connection:
        runs = {row[0] for row in connection.execute("SELECT id FROM runs")}
    unlisted = sorted(path for path in home.glob("models/*.zip") if path.stem not in runs)
    return Restored(backup.stat().st_mtime, len(runs), unlisted)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=1, uri=True)  # never creates the file


def _is_sound(path: Path) -> bool:
    try:
        with closing(_connect(path)) as connection:
            _check(connection)
    except sqlite3.DatabaseError as error:
        return getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
    return True


def _check(connection: sqlite3.Connection) -> None:
    is_sound = connection.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
    # SQLite's own check does not look inside a long text.
    for table in _DOCUMENT_TABLES:
        broken = f"SELECT 1 FROM {table} WHERE NOT json_valid(document) OR instr(CAST(document AS BLOB), x'00')"
        is_sound = is_sound and not connection.execute(broken).fetchone()
    if not is_sound:
        raise sqlite3.DatabaseError("the database is damaged")
