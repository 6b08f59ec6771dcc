"""The SQLite file: its schema, its format version and its transactions."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from idsenv.errors import UserError

T = TypeVar("T")

FORMAT = 1
LOCAL, TEACHER = "local", "teacher"
# Conditions for queries whose first value is the workspace that asks.
OWN = "workspace = ?1"
VISIBLE = "workspace IN (SELECT owner FROM access WHERE viewer = ?1)"

_RESERVE_BYTES = 1 << 20
_ABANDONED_SECONDS = 3600
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    pass TEXT UNIQUE,
    served REAL NOT NULL DEFAULT 0
);
INSERT INTO workspaces (id, role, name) VALUES ('{LOCAL}', 'local', ''), ('{TEACHER}', 'teacher', 'Teacher');
CREATE VIEW access (viewer, owner) AS
    SELECT id, id FROM workspaces UNION ALL SELECT '{TEACHER}', id FROM workspaces WHERE role = 'student';
CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE datasets (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces,
    name TEXT NOT NULL,
    deleted INTEGER NOT NULL DEFAULT 0,
    document TEXT NOT NULL
);
CREATE UNIQUE INDEX dataset_names ON datasets (workspace, name) WHERE NOT deleted;
CREATE TABLE studies (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces,
    document TEXT NOT NULL
);
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces,
    study TEXT REFERENCES studies,
    document TEXT NOT NULL
);
CREATE TABLE run_datasets (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    dataset TEXT NOT NULL REFERENCES datasets,
    PRIMARY KEY (run, dataset)
) WITHOUT ROWID;
CREATE INDEX runs_by_dataset ON run_datasets (dataset);
CREATE INDEX runs_by_workspace ON runs (workspace);
CREATE INDEX runs_by_study ON runs (study);
CREATE TABLE episodes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    episode INTEGER NOT NULL,
    updates INTEGER NOT NULL,
    seconds REAL NOT NULL,
    reward REAL NOT NULL,
    loss REAL NOT NULL,
    epsilon REAL NOT NULL,
    accuracy REAL NOT NULL,
    macro_f1 REAL NOT NULL,
    confusion BLOB NOT NULL,
    PRIMARY KEY (run, episode)
) WITHOUT ROWID;
CREATE TABLE traces (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, document TEXT NOT NULL);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    workspace TEXT NOT NULL REFERENCES workspaces,
    study TEXT,
    priority INTEGER NOT NULL,
    run TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    claimed INTEGER NOT NULL DEFAULT 0,
    stop INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX claimed_jobs ON jobs (claimed);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """One connection, shared by a process's threads, and the folders beside it."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._mutex = threading.RLock()
        try:
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection = sqlite3.connect(home / "store.db", 30, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self.retrying(self._prepare)
        except (OSError, sqlite3.Error) as error:
            raise UserError(f"The store in {home} cannot be opened ({error}). IDSENV_HOME names its folder.") from None

    def _prepare(self) -> None:
        if (version := self.value("PRAGMA user_version")) > FORMAT:
            self._connection.close()
            raise UserError(
                f"The store in {self.home} has format {version}, from a newer idsenv; this one reads up to {FORMAT}. "
                "Nothing was changed. Upgrade idsenv, or set IDSENV_HOME to another folder."
            )
        for folder in ("datasets", "models", "locks"):
            (self.home / folder).mkdir(exist_ok=True)
        if not version:
            with self.lock("schema"):
                if not self.value("PRAGMA user_version"):
                    self._connection.executescript("PRAGMA journal_mode = WAL;" + _SCHEMA)
        self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;")
        self.keep_reserve()

    def keep_reserve(self) -> None:
        """Set some disk space aside, whenever there is room again."""
        reserve = self.home / "reserve"
        if not reserve.exists() and shutil.disk_usage(self.home).free > 10 * _RESERVE_BYTES:
            with suppress(OSError):
                reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # random, or a file system may compress it away

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._using():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """The first cell of a result, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. An inner transaction joins the outer one."""
        with self._using():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield

    @contextmanager
    def _using(self) -> Iterator[None]:
        """When the disk fills, give up the reserve, so that the failure can be recorded and things deleted."""
        with self._mutex:
            try:
                yield
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                    raise
                (self.home / "reserve").unlink(missing_ok=True)
                raise sqlite3.OperationalError(
                    "the disk is full or failing; free some space, and nothing stored is lost"
                ) from None

    def retrying(self, action: Callable[[], T]) -> T:
        """For what must work even on a full disk: the first try frees the reserve."""
        try:
            return action()
        except sqlite3.OperationalError:
            return action()

    def tidy(self) -> None:
        """Remove what killed processes left half-written."""
        for path in self.home.glob("*/*.part"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()

    def model_path(self, run_id: str) -> Path:
        return self.home / "models" / f"{run_id}.zip"

    def table_path(self, dataset_id: str, part: str) -> Path:
        return self.home / "datasets" / f"{dataset_id}.{part}.parquet"

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the system releases when its holder dies, however it dies."""
        return FileLock(self.home / "locks" / f"{name}.lock", thread_local=False)

    def is_held(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True
