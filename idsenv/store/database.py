"""The SQLite file: opening it, its transactions, and what to say when it fails."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, ValidationError

from idsenv.errors import StoreError, UserError, damaged_file
from idsenv.files import remove_partial_files, replacing_path
from idsenv.store import checksum
from idsenv.store.copies import SQLITE_ERRORS, DamageError, changes_in, copy_checked, is_whole
from idsenv.store.schema import FORMAT, upgrade

# Conditions for queries whose first value is the workspace that asks.
OWN = "workspace = ?1"
VISIBLE = "workspace IN (SELECT owner FROM access WHERE viewer = ?1)"
BACKUP_NAME = "store-backup.db"
RESTORE_ADVICE = "Close the dashboard, and run `idsenv restore` to go back to its latest backup."

_RESERVE_BYTES = 1 << 20
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "afs",
    "afp",
    "ceph",
    "lustre",
    "gpfs",
    "beegfs",
    "9p",
    "fuse.",
    "webdav",
)


class Database:
    """One connection, shared by a process's threads, and the folders beside it."""

    def __init__(self, home: Path) -> None:
        self.home, self.path = home, home / "store.db"
        self._mutex = threading.RLock()
        self._after_commit: list[Callable[[], object]] = []
        try:
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.check_present()
            self._connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self.retrying(self._prepare)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store in {home} cannot be opened ({error}). IDSENV_HOME names its folder.") from None

    def _prepare(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > FORMAT:
            self._connection.close()
            raise UserError(
                f"The store in {self.home} has format {version}, from a newer idsenv; this one reads up to {FORMAT}. "
                "Nothing was changed. Upgrade idsenv, or set IDSENV_HOME to another folder. "
                "If no newer idsenv has used it, store.db is damaged: run `idsenv restore`."
            )
        for folder in (self.home, self.home / "datasets", self.home / "models", self.home / "locks"):
            folder.mkdir(exist_ok=True)
            remove_partial_files(folder)
        # A write-ahead log needs memory that its processes share, which a network folder cannot give.
        journal = "delete" if is_on_network(self.home) else "wal"
        with self._using():
            if has_lost_changes(self.home):
                raise self.damaged()
            if version < FORMAT or self.value("PRAGMA journal_mode") != journal:
                with self.lock("schema"):
                    self._upgrade(journal)
            if not checksum.layout_matches(self._connection):
                raise self.damaged()
            checksum.follow_changes(self._connection)
        self.rows("PRAGMA foreign_keys = ON")
        self.rows(f"PRAGMA synchronous = {'NORMAL' if journal == 'wal' else 'FULL'}")
        self.keep_reserve()

    def _upgrade(self, journal: str) -> None:
        version = self.value("PRAGMA user_version")  # again, since another process may have just upgraded it
        is_new = version == 0 and not self._had_work() and not self.value("SELECT 1 FROM sqlite_master")
        if version < FORMAT and not is_new:
            if version > 0 and is_in_use(self.home):
                raise UserError(
                    f"An older idsenv is still using the store in {self.home}. Close its dashboard and let its runs "
                    "end. The store is then upgraded."
                )
            with replacing_path(self.home / f"store-format-{version}.db") as partial:
                copy_checked(self.path, partial)
        self.rows(f"PRAGMA journal_mode = {journal}")
        with self.transaction():
            upgrade(self._connection)

    def check_present(self) -> None:
        """SQLite takes a missing or empty file for a new database, which would hide all earlier work."""
        if not (self.path.exists() and self.path.stat().st_size) and self._had_work():
            raise self.damaged()

    def _had_work(self) -> bool:
        return (self.home / BACKUP_NAME).exists() or any(self.home.glob("datasets/*.parquet"))

    def damaged(self) -> StoreError:
        return damaged_file(self.path, "the list of datasets and runs", f"Nothing was changed. {RESTORE_ADVICE}")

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

    def documents[Document: BaseModel](self, kind: type[Document], query: str, *values: Any) -> list[Document]:
        """The JSON documents in a result's first column."""
        return [self.parsed(kind, row[0]) for row in self.rows(query, *values)]

    def parsed[Document: BaseModel](self, kind: type[Document], document: str) -> Document:
        try:
            return kind.model_validate_json(document)
        except ValidationError:
            raise self.damaged() from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. An inner transaction joins the outer one."""
        with self._using():
            if self._connection.in_transaction:
                yield
                return
            self._after_commit = []
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield
            for action in self._after_commit:
                action()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Inside a transaction: a part that is undone alone if it fails."""
        actions_before = len(self._after_commit)
        self.rows("SAVEPOINT part")
        try:
            yield
        except Exception:
            if self._connection.in_transaction:  # a full disk may have ended it
                self.rows("ROLLBACK TO part")
            del self._after_commit[actions_before:]
            raise
        self.rows("RELEASE part")

    def remove_after_commit(self, path: Path) -> None:
        """Inside a transaction: a file goes only once nothing refers to it any more."""
        self._after_commit.append(lambda: path.unlink(missing_ok=True))

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._mutex:
            try:
                yield
            except sqlite3.IntegrityError, sqlite3.ProgrammingError:
                raise  # our own mistake, and not the file's
            except (*SQLITE_ERRORS, DamageError) as error:
                raise self._explained(error) from error

    def _explained(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or not code or "malformed" in str(error):
            return self.damaged()
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            (self.home / "reserve").unlink(missing_ok=True)  # so that the failure can be recorded, and things deleted
            cause = (
                "the disk is full" if code == "SQLITE_FULL" else "the disk is full or failing, or a quota is reached"
            )
            return StoreError(f"{self.path} cannot be written: {cause}. Free some space. Nothing stored is lost.")
        return StoreError(f"{self.path} cannot be used: {error} ({code}).")

    def retrying[T](self, action: Callable[[], T]) -> T:
        """For what must work even on a full disk: the first try frees the reserve."""
        try:
            return action()
        except StoreError:
            return action()

    def model_path(self, run_id: str) -> Path:
        return self.home / "models" / f"{run_id}.zip"

    def table_path(self, dataset_id: str, part: str) -> Path:
        return self.home / "datasets" / f"{dataset_id}.{part}.parquet"

    def lock(self, name: str) -> BaseFileLock:
        return lock_in(self.home, name)

    def is_held(self, name: str) -> bool:
        return _is_held(Path(self.lock(name).lock_file))


def lock_in(home: Path, name: str) -> BaseFileLock:
    """A lock that the system releases when its holder dies, however it dies."""
    return FileLock(home / "locks" / f"{name}.lock", thread_local=False)


def has_lost_changes(home: Path) -> bool:
    """Whether store.db is older than its backup. SQLite drops the rest of a damaged write-ahead log in silence."""
    backed_up = changes_in(home / BACKUP_NAME)  # first, since both may grow meanwhile
    return changes_in(home / "store.db") < backed_up and is_whole(home / BACKUP_NAME)


def is_in_use(home: Path) -> bool:
    """Whether a dashboard or a worker is running on this store."""
    return any(_is_held(path) for path in home.glob("locks/*-*.lock"))


def is_on_network(folder: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    if not mounts:
        return folder.drive.startswith("\\\\")  # a Windows share without a drive letter
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.lower().startswith(_NETWORK_FILE_SYSTEMS) or "remote" in mount.opts.split(",")


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True
