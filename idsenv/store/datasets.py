"""Stored datasets. Their tables never change; only the name and the choices do."""

import hashlib
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from idsenv.data import Dataset, Split, Summary, demo_dataset, make_split, summarise
from idsenv.data.answers import with_answers
from idsenv.data.dataset import Choices
from idsenv.data.demo import DEMO
from idsenv.data.extend import extend_split
from idsenv.data.frames import LazyFrame, in_memory, in_memory_if_small, view
from idsenv.data.labelling import Labelling
from idsenv.data.relabelling import labelled
from idsenv.errors import UserError
from idsenv.store import caps
from idsenv.store.database import OWN, VISIBLE, Database
from idsenv.store.held_back import Holds
from idsenv.store.names import checked_name, name_of_files, unused_name
from idsenv.store.run_record import Run
from idsenv.store.schema import TEACHER
from idsenv.store.stored_dataset import StoredDataset
from idsenv.store.tables import PARTS, Tables

_SHARED = "json_extract(document, '$.shared') AND (SELECT role FROM workspaces WHERE id = ?1) = 'student'"
_LISTED = f"NOT deleted AND ({OWN} OR {_SHARED})"
_USES = "(SELECT run, dataset FROM run_datasets UNION ALL SELECT run, dataset FROM questions WHERE answer IS NOT NULL)"
_IN_USE = f"id IN (SELECT dataset FROM {_USES} JOIN runs ON run = runs.id WHERE {VISIBLE})"


class Datasets:
    def __init__(self, database: Database, workspace: str, holds: Holds) -> None:
        self._db, self._workspace, self._tables, self._holds = database, workspace, Tables(database), holds
        # Where a large import waits. The system's own folder may be in memory.
        self.scratch = database.home / "datasets"

    def all(self) -> list[StoredDataset]:
        """Newest first, and `demo` last."""
        self.get(DEMO)
        return self._select(f"{_LISTED} ORDER BY name = ?, rowid DESC", DEMO)

    def owned(self) -> list[StoredDataset]:
        """Without those that are shared with this workspace."""
        return self._select(f"{OWN} AND NOT deleted")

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

    def current(self, seen: StoredDataset) -> StoredDataset:
        """A dataset as it is now, for an action on it."""
        listed = self._select(f"{_LISTED} AND id = ?2", seen.id)
        if not listed:
            raise UserError(f"The dataset '{seen.name}' has been deleted, or is no longer shared.")
        return listed[0]

    def check_unchanged(self, seen: StoredDataset) -> None:
        """Before work starts on a dataset that a page showed some time ago."""
        now = self.find(seen.id)
        if now is None:
            raise UserError(f"The dataset '{seen.name}' has been deleted, or is no longer shared.")
        if now.choices != seen.choices:
            raise UserError(
                f"The label, columns or split of '{seen.name}' have changed since this page was drawn, so nothing was "
                "started. Press again to use them as they are now."
            )

    def as_it_was(self, dataset_id: str, choices: Choices) -> StoredDataset:
        """A dataset under the choices that a run or a study was made with."""
        stored = self.get(dataset_id)
        if stored.choices == choices.for_new_runs():
            return stored.model_copy(update={"choices": choices})
        query = "SELECT document FROM summaries WHERE dataset = ? AND choices = ?"
        kept = self._db.documents(Summary, query, stored.id, _digest(choices))
        summary = kept[0] if kept else summarise(self.load(stored, choices))
        earlier = stored.model_copy(update={"choices": choices, "summary": summary})
        if not kept:
            self._keep_summary(earlier)
        return earlier

    def add(self, dataset: Dataset, name: str | None = None) -> StoredDataset:
        """Store a dataset, or return the stored one that has the same files and choices."""
        name = None if name is None else checked_name(name)
        for stored in self._select(OWN):
            if stored.origin.files == dataset.origin.files:
                self._tables.repair(stored, dataset)
        if twin := self.twin(dataset, name):
            return twin
        identifier = secrets.token_hex(6)
        try:
            with ThreadPoolExecutor(1) as pool:
                writing = pool.submit(self._tables.write, identifier, dataset)
                summary = summarise(dataset)
                writing.result()
            with self._db.transaction():
                if twin := self.twin(dataset, name):  # another process got there first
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
                    stored.id,
                    stored.workspace,
                    stored.name,
                    stored.model_dump_json(),
                )
                if caps.is_student(self._db, self._workspace) and not dataset.origin.synthetic:
                    caps.check_storage(self._db, self._workspace)
            return stored
        finally:
            if not self._db.value("SELECT 1 FROM datasets WHERE id = ?", identifier):
                for part in PARTS:
                    self._db.table_path(identifier, part).unlink(missing_ok=True)

    def add_labelled(self, stored: StoredDataset, labelling: Labelling, name: str | None = None) -> StoredDataset:
        """A copy of a dataset, labelled by a rule. Its own tables cannot change, since runs may rest on them."""
        dataset = labelled(self.load(stored), labelling)
        usual_name = unused_name(f"{stored.name}, labelled", self._is_taken)
        return self.twin(dataset, name) or self.add(dataset, name or usual_name)

    def stored_for(self, dataset: Dataset, name: str | None = None) -> StoredDataset:
        """A dataset from Python in the store, with its own choices. The same files are not stored twice."""
        self.get(DEMO)
        for stored in self.owned():
            if stored.origin == dataset.origin and name in (None, stored.name):
                return self.as_it_was(stored.id, dataset.choices)
        return self.add(dataset, name)

    def load(self, stored: StoredDataset, choices: Choices | None = None) -> Dataset:
        """A small table is read at once. A large one stays on disk, and is read where it is used."""
        train = in_memory_if_small(self._tables.open(stored, "train"))
        test = in_memory_if_small(self._tables.open(stored, "test")) if stored.origin.test_parts else None
        return Dataset(train, test, stored.origin, choices or stored.choices)

    def on_disk(self, stored: StoredDataset) -> LazyFrame:
        """The training table, for reading a few of its columns."""
        if (held := self._holds.on(stored)) and held.hides_records:
            raise UserError(held.why)
        return self._tables.open(stored, "train")

    def split(self, run: Run, dataset: Dataset | None = None) -> Split:
        """The records that a run was trained and scored on. `dataset` saves reading its tables again."""
        return self._holds.split(run, self._whole_split(run, dataset))

    def _whole_split(self, run: Run, dataset: Dataset | None) -> Split:
        split = make_split(replace(dataset or self.load(self.get(run.data.id)), choices=run.data.choices), run.config)
        if not run.lineage:
            return split
        taught, before = run.taught, run.lineage[-1]
        for addition in taught.additions:
            split = extend_split(split, self.load(self.get(addition.dataset_id), addition.choices), run.config)
        if taught.answered:
            features = {name: split.features[name] for name in before.kept_features or split.features_for(run.config)}
            answered = [(self.load(self.get(one.dataset_id)), one.answers) for one in taught.answered]
            is_brief = run.stages[-1].job.is_brief
            repeats_small_classes = taught.answered[-1].repeats_small_classes
            split = with_answers(split, answered, features, is_brief, repeats_small_classes)
        return split.with_classes_first(before.classes)

    def word_for(self, dataset_id: str) -> str:
        """For a command: its name if that is safe in every shell and still leads to it, else its id."""
        name = self.get(dataset_id).name
        named = self.find(name)
        return name if named and named.id == dataset_id and re.fullmatch(r"\w[\w +.,()=-]*", name) else dataset_id

    def preview(self, stored: StoredDataset, rows: int = 100) -> pd.DataFrame:
        frame = self.on_disk(stored)
        return in_memory(view(frame, np.arange(min(rows, len(frame)))))

    def choose(self, stored: StoredDataset, dataset: Dataset) -> StoredDataset:
        """Keep `dataset`'s choices in the place of `stored`'s. Runs already made keep their own."""
        summary = summarise(dataset)
        with self._db.transaction():
            if self._own(stored).choices != stored.choices:
                raise UserError(f"'{stored.name}' was changed in another tab at the same time. Nothing was saved.")
            self._keep_summary(stored)
            return self._change(stored, choices=dataset.choices, summary=summary)

    def rename(self, stored: StoredDataset, name: str) -> StoredDataset:
        name = checked_name(name)
        with self._db.transaction():
            now = self._own(stored)
            return now if name == now.name else self._change(stored, name=self._free(name))

    def share(self, stored: StoredDataset, is_shared: bool = True) -> StoredDataset:
        if self._workspace != TEACHER:
            raise UserError("Only the teacher can share a dataset.")
        with self._db.transaction():
            if not is_shared:
                self._check_is_not_assigned(stored)
            return self._change(stored, shared=is_shared)

    def run_count(self, stored: StoredDataset) -> int:
        return int(self._db.value("SELECT count(*) FROM run_datasets WHERE dataset = ?", stored.id))

    def delete(self, stored: StoredDataset) -> None:
        """Take it off the list. Its tables stay for as long as a run, or an answer in a review, refers to them."""
        with self._db.transaction():
            self._check_is_not_assigned(self._own(stored))
            self._db.rows("UPDATE datasets SET deleted = 1 WHERE id = ?", self._change(stored).id)
            self.drop_unused()

    def drop_unused(self) -> None:
        unused = f"FROM datasets WHERE deleted AND id NOT IN (SELECT dataset FROM {_USES})"
        with self._db.transaction():
            for row in self._db.rows(f"SELECT id {unused}"):
                for part in PARTS:
                    self._db.remove_after_commit(self._db.table_path(row["id"], part))
            self._db.rows(f"DELETE {unused}")

    def twin(self, dataset: Dataset, name: str | None = None) -> StoredDataset | None:
        """The stored dataset with the same files and choices, and with that name if one is given."""
        for stored in self.owned():
            is_same = stored.origin.files == dataset.origin.files and stored.choices == dataset.choices
            if is_same and name in (None, stored.name):
                return stored
        return None

    def _select(self, condition: str, *values: str) -> list[StoredDataset]:
        query = f"SELECT document FROM datasets WHERE {condition}"
        return self._db.documents(StoredDataset, query, self._workspace, *values)

    def _keep_summary(self, stored: StoredDataset) -> None:
        self._db.rows(
            "INSERT OR IGNORE INTO summaries SELECT id, ?, ? FROM datasets WHERE id = ?",
            _digest(stored.choices),
            stored.summary.model_dump_json(),
            stored.id,
        )

    def _check_is_not_assigned(self, stored: StoredDataset) -> None:
        query = "SELECT json_extract(document, '$.title') FROM assignments WHERE dataset = ?"
        if title := self._db.value(query, stored.id):
            raise UserError(f"The assignment '{title}' needs '{stored.name}'. Delete the assignment first, on Class.")

    def _own(self, seen: StoredDataset) -> StoredDataset:
        if seen.workspace != self._workspace:
            raise UserError("Only its owner can change this dataset.")
        return self.current(seen)

    def _change(self, stored: StoredDataset, **changes: object) -> StoredDataset:
        with self._db.transaction():
            changed = self._own(stored).model_copy(update=changes)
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
        return unused_name(name_of_files([part.name for part in dataset.origin.parts]), self._is_taken)


def _digest(choices: Choices) -> str:
    return hashlib.sha256(choices.model_dump_json(exclude={"held_out_as"}).encode()).hexdigest()
