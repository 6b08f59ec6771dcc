"""Stored datasets. Their tables never change; only the name and the choices do."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from idsenv.data import Dataset, Split, Summary, demo_dataset, make_split, summarise
from idsenv.data.dataset import Choices, Origin
from idsenv.data.demo import DEMO
from idsenv.data.extend import extend_split
from idsenv.errors import UserError
from idsenv.files import replacing
from idsenv.store import caps
from idsenv.store.database import OWN, TEACHER, VISIBLE, Database
from idsenv.store.run import Run

MAX_NAME = 100
_SHARED = "json_extract(document, '$.shared') AND (SELECT role FROM workspaces WHERE id = ?1) = 'student'"
_LISTED = f"NOT deleted AND ({OWN} OR {_SHARED})"
_IN_USE = f"id IN (SELECT dataset FROM run_datasets JOIN runs ON run = runs.id WHERE {VISIBLE})"


class StoredDataset(BaseModel):
    id: str
    workspace: str
    name: str
    created: float
    origin: Origin
    choices: Choices
    summary: Summary
    shared: bool = False  # by the teacher, with the class

    @property
    def rows_used(self) -> int:
        return min(self.summary.rows, self.choices.sample or self.summary.rows)


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME:
        raise UserError(f"A name needs 1 to {MAX_NAME} characters.")
    return name


class Datasets:
    def __init__(self, database: Database, workspace: str) -> None:
        self._db, self._workspace = database, workspace

    def all(self) -> list[StoredDataset]:
        """Newest first, and `demo` last."""
        self.get(DEMO)
        return self._select(f"{_LISTED} ORDER BY name = ?, rowid DESC", DEMO)

    def find(self, name: str) -> StoredDataset | None:
        """By name, or by id. Once deleted or unshared, it is still found by id while one's run refers to it."""
        found = self._select(f"{_LISTED} AND ?2 IN (id, name) OR id = ?2 AND {_IN_USE} ORDER BY NOT {OWN}", name)
        if not found and name == DEMO:
            return self.add(demo_dataset(), DEMO)
        return found[0] if found else None

    def get(self, name: str) -> StoredDataset:
        if (found := self.find(name)) is None:
            raise UserError(f"There is no stored dataset '{name}'.")
        return found

    def add(self, dataset: Dataset, name: str | None = None) -> StoredDataset:
        """Store a dataset, or return the stored one that has the same files and choices."""
        name = None if name is None else checked_name(name)
        if twin := self._twin(dataset, name):
            return twin
        identifier = secrets.token_hex(6)
        try:
            with ThreadPoolExecutor(1) as pool:
                writing = pool.submit(self._write_tables, identifier, dataset)
                summary = summarise(dataset)
                writing.result()
            with self._db.transaction():
                if twin := self._twin(dataset, name):  # another process got there first
                    return twin
                stored = StoredDataset(
                    id=identifier,
                    workspace=self._workspace,
                    name=self._free(name, dataset.origin.synthetic) if name else self._unused_name(dataset),
                    created=time.time(),
                    origin=dataset.origin,
                    choices=dataset.choices,
                    summary=summary,
                )
                self._db.rows(
                    "INSERT INTO datasets (id, workspace, name, document) VALUES (?, ?, ?, ?)",
                    *(stored.id, stored.workspace, stored.name, stored.model_dump_json()),
                )
                if caps.is_student(self._db, self._workspace) and not dataset.origin.synthetic:
                    caps.check_storage(self._db, self._workspace)
            return stored
        finally:
            if not self._db.value("SELECT 1 FROM datasets WHERE id = ?", identifier):
                self._remove_tables(identifier)

    def load(self, stored: StoredDataset, choices: Choices | None = None) -> Dataset:
        test = self.table(stored, "test") if stored.origin.test_parts else None
        return Dataset(self.table(stored), test, stored.origin, choices or stored.choices)

    def split(self, run: Run, dataset: Dataset | None = None) -> Split:
        """The records that a run was trained and scored on. `dataset` saves reading its tables again."""
        split = make_split(replace(dataset or self.load(self.get(run.dataset_id)), choices=run.choices), run.config)
        for addition in run.additions:
            split = extend_split(split, self.load(self.get(addition.dataset_id), addition.choices), run.config)
        return split

    def table(self, stored: StoredDataset, part: str = "train", columns: list[str] | None = None) -> pd.DataFrame:
        with pq.ParquetFile(self._db.table_path(stored.id, part)) as file:
            # A column at a time, or Arrow's copy and pandas' copy of the whole table are both held.
            names = columns or file.schema_arrow.names
            frame = pd.DataFrame({name: file.read([name]).column(name).to_pandas() for name in names}, copy=False)
        pa.default_memory_pool().release_unused()
        return frame

    def preview(self, stored: StoredDataset, rows: int = 100) -> pd.DataFrame:
        with pq.ParquetFile(self._db.table_path(stored.id, "train")) as file:
            return next(file.iter_batches(rows)).to_pandas()

    def choose(self, stored: StoredDataset, dataset: Dataset) -> StoredDataset:
        """Keep `dataset`'s choices. Runs already made keep their own."""
        return self._change(stored, choices=dataset.choices, summary=summarise(dataset))

    def rename(self, stored: StoredDataset, name: str) -> StoredDataset:
        name = checked_name(name)
        with self._db.transaction():
            return stored if name == stored.name else self._change(stored, name=self._free(name))

    def share(self, stored: StoredDataset, is_shared: bool = True) -> StoredDataset:
        if self._workspace != TEACHER:
            raise UserError("Only the teacher can share a dataset.")
        return self._change(stored, shared=is_shared)

    def run_count(self, stored: StoredDataset) -> int:
        return int(self._db.value("SELECT count(*) FROM run_datasets WHERE dataset = ?", stored.id))

    def delete(self, stored: StoredDataset) -> None:
        """Take it off the list. Its tables stay for as long as a run refers to them."""
        self._db.rows("UPDATE datasets SET deleted = 1 WHERE id = ?", self._change(stored).id)
        self.drop_unused()

    def drop_unused(self) -> None:
        for row in self._db.rows(
            "DELETE FROM datasets WHERE deleted AND id NOT IN (SELECT dataset FROM run_datasets) RETURNING id"
        ):
            self._remove_tables(row["id"])

    def _select(self, condition: str, *values: str) -> list[StoredDataset]:
        rows = self._db.rows(f"SELECT document FROM datasets WHERE {condition}", self._workspace, *values)
        return [StoredDataset.model_validate_json(row["document"]) for row in rows]

    def _twin(self, dataset: Dataset, name: str | None) -> StoredDataset | None:
        alike = (
            own
            for own in self._select(f"{OWN} AND NOT deleted")
            if (own.origin, own.choices) == (dataset.origin, dataset.choices)
        )
        return next((own for own in alike if name in (None, own.name)), None)

    def _change(self, stored: StoredDataset, **changes: object) -> StoredDataset:
        with self._db.transaction():
            changed = self.get(stored.id).model_copy(update=changes)
            if changed.workspace != self._workspace:
                raise UserError("Only its owner can change this dataset.")
            self._db.rows(
                "UPDATE datasets SET name = ?, document = ? WHERE id = ?",
                changed.name,
                changed.model_dump_json(),
                stored.id,
            )
        return changed

    def _is_taken(self, name: str, may_be_demo: bool = False) -> bool:
        return (name == DEMO and not may_be_demo) or bool(self._select(f"{OWN} AND name = ? AND NOT deleted", name))

    def _free(self, name: str, may_be_demo: bool = False) -> str:
        if self._is_taken(name, may_be_demo):
            raise UserError(f"Another dataset is already named '{name}'. Choose another name, or delete that one.")
        return name

    def _unused_name(self, dataset: Dataset) -> str:
        stem = " ".join(dataset.origin.parts[0].name.rpartition("/")[2].split())[: MAX_NAME - 10]
        for ending in (".gz", ".zip", ".csv", ".txt", ".xlsx", ".arff", ".parquet"):
            stem = stem.removesuffix(ending) or "dataset"
        names = (stem if number == 1 else f"{stem} ({number})" for number in range(1, 100_000))
        return next(name for name in names if not self._is_taken(name))

    def _write_tables(self, identifier: str, dataset: Dataset) -> None:
        for part, frame in {"train": dataset.train, "test": dataset.test}.items():
            if frame is not None:
                table = pa.table(
                    {
                        name: pa.array(column.array if column.dtype != float else column.to_numpy())
                        for name, column in frame.items()
                    }
                )
                with replacing(self._db.table_path(identifier, part)) as file:
                    pq.write_table(table, file, write_statistics=False)

    def _remove_tables(self, identifier: str) -> None:
        for part in ("train", "test"):
            self._db.table_path(identifier, part).unlink(missing_ok=True)
