"""A copy of store.db beside it. Every other file of the store holds one thing; this one holds the list of all."""

import logging
import shutil
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from idsenv.data.audit.summary import Summary
from idsenv.errors import UserError
from idsenv.files import ScratchFile, replacing_path
from idsenv.review.questions import Question
from idsenv.store.assignments import Assignment
from idsenv.store.checksum import format_of
from idsenv.store.copies import DamageError, changes_in, copy_checked, opened
from idsenv.store.database import BACKUP_NAME, RESTORE_ADVICE, Database, has_lost_changes, is_in_use, lock_in
from idsenv.store.hand_ins import HandIn
from idsenv.store.run_record import Run
from idsenv.store.schema import FORMAT, upgrade
from idsenv.store.stored_dataset import StoredDataset
from idsenv.store.studies import Study
from idsenv.trace import Trace

DOCUMENTS: dict[str, type[BaseModel]] = {
    "datasets": StoredDataset,
    "summaries": Summary,
    "studies": Study,
    "runs": Run,
    "traces": Trace,
    "questions": Question,
    "assignments": Assignment,
    "hand_ins": HandIn,
}
_SPARE_BYTES = 10_000_000  # a backup must not take the room that running work needs


class Restored(NamedTuple):
    backup_time: float
    runs: int
    unlisted_models: list[Path]  # made after the backup


def back_up(home: Path) -> str | None:
    """Copy store.db if it has changed. If that fails, the last backup stays, and the reason is logged and returned."""
    try:
        with lock_in(home, "backup"):  # or a slow copy could replace a later one
            _replace_backup(home)
    except DamageError:
        reason = f"{home / 'store.db'} is damaged. {RESTORE_ADVICE}"
    except (OSError, sqlite3.Error) as error:
        reason = f"{home / BACKUP_NAME} could not be written: {getattr(error, 'strerror', None) or error}."
    else:
        return None
    problem = f"No backup was made. {reason}"
    logging.getLogger(__name__).warning("%s", problem)
    return problem


def _replace_backup(home: Path) -> None:
    original, backup = home / "store.db", home / BACKUP_NAME
    if has_lost_changes(home):
        raise DamageError
    if 0 < changes_in(backup) == changes_in(original):
        return
    size = sum(path.stat().st_size for path in (original, home / "store.db-wal") if path.exists())
    if shutil.disk_usage(home).free < size + _SPARE_BYTES:
        raise OSError("the disk has too little free space")
    with replacing_path(backup) as partial:
        _copy_readable(original, partial)


def restore(home: Path) -> Restored:
    """Put the backup in the place of a damaged store.db, which is kept under another name."""
    original = home / "store.db"
    try:
        if _is_readable(original) and not has_lost_changes(home):
            raise UserError(f"{original} is not damaged, so nothing was changed.")
        backup = _best_backup(home)
    except sqlite3.Error as error:
        raise UserError(f"The store in {home} could not be checked ({error}), so nothing was changed.") from None
    if is_in_use(home):
        raise UserError("A dashboard or a run is still using the store. Close it first.")
    with replacing_path(original) as partial:
        shutil.copyfile(backup, partial)
        for path in home.glob("store.db*"):
            if path != partial:
                path.rename(_unused_path(home / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{path.name}"))
    database = Database(home)  # which upgrades a backup of an older format
    # A run that had not ended at the time of the backup will fail or be trained again. Either would remove its model.
    for job in database.rows("SELECT run FROM jobs"):
        if (model := database.model_path(job["run"])).exists():
            model.rename(_unused_path(model.with_stem(f"unlisted-{model.stem}")))
    runs = {row["id"] for row in database.rows("SELECT id FROM runs")}
    unlisted = sorted(path for path in home.glob("models/*.zip") if path.stem not in runs)
    return Restored(backup.stat().st_mtime, len(runs), unlisted)


def _best_backup(home: Path) -> Path:
    """The backup, or else the latest copy that a migration kept."""
    for path in (home / BACKUP_NAME, *sorted(home.glob("store-format-*.db"), reverse=True)):
        if _is_readable(path):
            return path
    raise UserError(
        f"There is no usable backup at {home / BACKUP_NAME}. Each file in {home / 'models'} still works with "
        f"`idsenv predict`. To start a new store, rename the folder {home}."
    )


def _is_readable(path: Path) -> bool:
    if not path.exists():
        return False
    scratch = ScratchFile(path.parent)
    try:
        _copy_readable(path, scratch.path)
    except DamageError:
        return False
    return True


def _copy_readable(path: Path, empty_file: Path) -> None:
    """Copy a database, and do with the copy all that its readers would: upgrade it, and read every document."""
    copy_checked(path, empty_file)
    with opened(empty_file) as copy:
        if format_of(copy) > FORMAT:
            raise UserError(f"{path} is from a newer idsenv. Nothing was changed. Use that version.")
        copy.execute("PRAGMA journal_mode = memory")
        copy.execute("BEGIN IMMEDIATE")  # never committed, so the copy keeps its format
        upgrade(copy)
        for table, kind in DOCUMENTS.items():
            for [document] in copy.execute(f"SELECT document FROM {table}"):
                try:
                    kind.model_validate_json(document)
                except ValidationError as error:
                    raise DamageError from error


def _unused_path(wanted: Path) -> Path:
    while wanted.exists():
        wanted = wanted.with_stem(f"{wanted.stem}-again")
    return wanted
