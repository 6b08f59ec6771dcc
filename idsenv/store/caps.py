"""What one student may use, so that nobody starves the rest of the class."""

from contextlib import suppress

from idsenv.detector.network import parameter_count
from idsenv.errors import UserError
from idsenv.limits import most_rows
from idsenv.methods import METHODS
from idsenv.store.database import Database
from idsenv.store.run_record import Run
from idsenv.store.stored_dataset import StoredDataset

UPLOAD_MB = 50
UNPACKED_MB = 100
UPLOAD_MB_IN_TEN_MINUTES = 200
STORAGE_MB = 200
QUEUED_RUNS = 40
EPISODES = 1000
UPDATES = 30_000
SLOWER_UPDATES = 10_000  # for QR-DQN, PPO and A2C
WORK = 500_000_000_000  # updates x batch x parameters; `recommended` on CIC-IDS2017 is half of it
ENCODED_CELLS = 100_000_000
_BYTES_PER_RUN = 50_000  # its curves and scores


def is_student(database: Database, workspace: str) -> bool:
    [row] = database.rows("SELECT role, code FROM workspaces WHERE id = ?", workspace)
    if row["role"] == "student" and row["code"] is None:
        raise UserError("You have been removed from the class.")
    return bool(row["role"] == "student")


def stored_megabytes(database: Database, workspace: str) -> float:
    runs = database.rows("SELECT id FROM runs WHERE workspace = ?", workspace)
    files = [database.model_path(row["id"]) for row in runs]
    for row in database.rows("SELECT id FROM datasets WHERE workspace = ?", workspace):
        files += [database.table_path(row["id"], part) for part in ("train", "test")]
    size = _BYTES_PER_RUN * len(runs)
    for file in files:
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size / 1e6


def check_storage(database: Database, workspace: str) -> None:
    if stored_megabytes(database, workspace) > STORAGE_MB:
        raise UserError(f"A student may store {STORAGE_MB} MB. Delete some runs or datasets first.")


def check_queue(database: Database, workspace: str) -> None:
    if database.value("SELECT count(*) FROM jobs WHERE workspace = ?", workspace) >= QUEUED_RUNS:
        raise UserError(
            f"A student may have {QUEUED_RUNS} runs queued at once. Ask for fewer, or wait for some to end."
        )


def check_run(database: Database, dataset: StoredDataset, run: Run) -> None:
    check_queue(database, run.workspace)
    check_storage(database, run.workspace)
    config, rows = run.config, dataset.rows_used
    is_slow = run.is_agent and METHODS[run.method].cost > 1
    parameters = parameter_count(run.job.network(config, dataset))
    most = min(SLOWER_UPDATES if is_slow else UPDATES, WORK // (config.batch_size * parameters))
    if (updates := config.episodes * config.steps(rows)) > most or config.episodes > EPISODES:
        raise UserError(
            f"That is {updates:,} updates in {config.episodes:,} episodes. With this network and batch, a student's "
            f"run may have {most:,} updates, in at most {EPISODES:,} episodes. "
            "Lower the episodes, steps, batch or hidden layer sizes."
        )
    if most_rows(config, rows) * min(dataset.summary.inputs, run.job.numbers_held(config, dataset)) > ENCODED_CELLS:
        raise UserError("That dataset is too large for a student's run. Use a subsample, or fewer columns.")
