"""Assignments: what the teacher sets as homework. The whole class reads them, and only the teacher changes them."""

import secrets
import time
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel

from idsenv.config import SPLIT_KEYS, RunConfig, preset
from idsenv.data.dataset import Choices, Origin
from idsenv.data.demo import DEMO
from idsenv.errors import UserError
from idsenv.kinds import Train
from idsenv.store.database import Database
from idsenv.store.datasets import Datasets
from idsenv.store.names import MAX_NAME, checked_name, checked_text
from idsenv.store.plan import Grid, Plan
from idsenv.store.run_record import data_identity
from idsenv.store.schema import LOCAL, TEACHER
from idsenv.store.stored_dataset import StoredDataset

MAX_TEXT = 5000
Opens = Literal["Train", "Compare"]


class Assignment(BaseModel):
    id: str
    title: str
    text: str
    dataset_id: str  # the teacher's. Of the demo, each student uses their own copy
    dataset: str  # its name, origin and choices when the assignment was set
    origin: Origin
    choices: Choices
    fixed: dict[str, Any]  # by setting. It always has those that decide the split
    opens: Opens
    grid: dict[str, list[Any]]  # the settings that Compare starts out varying
    deadline: float
    holds_test: bool  # until the deadline

    @property
    def is_open(self) -> bool:
        return time.time() <= self.deadline

    @property
    def is_holding(self) -> bool:
        return self.holds_test and self.is_open

    @property
    def config(self) -> RunConfig:
        """The settings that a student starts from."""
        return preset().changed(self.fixed)

    @property
    def fixed_in_effect(self) -> dict[str, Any]:
        """Without the number of folds, unless there are folds."""
        return {key: value for key, value in self.fixed.items() if key != "folds" or self.fixed["test_on"] == "k-fold"}

    @property
    def split(self) -> tuple[Any, ...]:
        """Equal for assignments that cut the same data in the same way."""
        config = self.config.in_effect()
        return self.choices.fingerprint, *(getattr(config, key) for key in SPLIT_KEYS)

    def is_on(self, dataset_id: str, origin: Origin) -> bool:
        return data_identity(dataset_id, origin) == data_identity(self.dataset_id, self.origin)


class Assignments:
    def __init__(self, database: Database, workspace: str, datasets: Datasets) -> None:
        self._db, self._workspace, self._datasets = database, workspace, datasets

    def all(self) -> list[Assignment]:
        """Newest first. Work outside the class has none."""
        if self._workspace == LOCAL:
            return []
        return self._db.documents(Assignment, "SELECT document FROM assignments ORDER BY rowid DESC")

    def dataset_of(self, assignment: Assignment) -> StoredDataset:
        """Its data in this workspace, with today's choices. Those of the assignment may differ."""
        if shared := self._datasets.find(assignment.dataset_id):
            return shared
        return self._datasets.get(DEMO)

    def find(self, assignment_id: str | None) -> Assignment | None:
        return next((assignment for assignment in self.all() if assignment.id == assignment_id), None)

    def get(self, assignment_id: str) -> Assignment:
        if (assignment := self.find(assignment_id)) is None:
            raise UserError("That assignment has been deleted.")
        return assignment

    def current(self, seen: Assignment) -> Assignment:
        """An assignment as it is now, for an action on it."""
        if (assignment := self.find(seen.id)) is None:
            raise UserError(f"The assignment '{seen.title}' has been deleted.")
        return assignment

    def set(
        self,
        title: str,
        text: str,
        dataset: StoredDataset,
        deadline: float,
        fixed: Mapping[str, Any] | None = None,
        opens: Opens = "Train",
        grid: Grid | None = None,
        holds_test: bool = False,
    ) -> Assignment:
        """It shares the dataset with the class. The same assignment, set twice, is set once."""
        self._check_is_teacher()
        if deadline <= time.time():
            raise UserError("That deadline has already passed.")
        fixed, grid = fixed or {}, grid or {}
        config = preset().changed(fixed)
        _check_can_be_done(config, fixed, grid, dataset)
        new = Assignment(
            id=secrets.token_hex(4),
            title=_checked_title(title),
            text=checked_text(text, "The text", MAX_TEXT),
            dataset_id=dataset.id,
            dataset=dataset.name,
            origin=dataset.origin,
            choices=dataset.choices,
            fixed={key: getattr(config, key) for key in (*SPLIT_KEYS, *fixed)},
            opens=opens,
            grid={key: list(values) for key, values in grid.items()},
            deadline=deadline,
            holds_test=holds_test,
        )
        is_demo = dataset.id == self._datasets.get(DEMO).id
        with self._db.transaction():
            for other in self.all():
                if other == new.model_copy(update={"id": other.id}):
                    return other
            if self._datasets.current(dataset).choices != dataset.choices:
                raise UserError(f"The label, columns or split of '{dataset.name}' have just changed. Press again.")
            self._check_beside_others(new)
            if not is_demo:
                self._datasets.share(dataset)
            self._db.rows("INSERT INTO assignments VALUES (?, ?, ?)", new.id, dataset.id, new.model_dump_json())
        return new

    def change(
        self,
        seen: Assignment,
        title: str | None = None,
        text: str | None = None,
        deadline: float | None = None,
        holds_test: bool | None = None,
    ) -> Assignment:
        """Its data and settings cannot change, since work that was handed in rests on them."""
        self._check_is_teacher()
        changes = {
            "title": None if title is None else _checked_title(title),
            "text": None if text is None else checked_text(text, "The text", MAX_TEXT),
            "deadline": deadline,
            "holds_test": holds_test,
        }
        with self._db.transaction():
            changed = self.current(seen).model_copy(update={k: v for k, v in changes.items() if v is not None})
            self._check_beside_others(changed)
            self._db.rows("UPDATE assignments SET document = ? WHERE id = ?", changed.model_dump_json(), seen.id)
        return changed

    def delete(self, seen: Assignment) -> None:
        """Its hand-ins and marks go with it. The dataset stays shared."""
        self._check_is_teacher()
        with self._db.transaction():
            self._db.rows("DELETE FROM assignments WHERE id = ?", self.current(seen).id)

    def _check_is_teacher(self) -> None:
        if self._workspace != TEACHER:
            raise UserError("Only the teacher can set or change an assignment.")

    def _check_beside_others(self, assignment: Assignment) -> None:
        for other in self.all():
            if other.id == assignment.id:
                continue
            if other.title == assignment.title:
                raise UserError(f"Another assignment is already named '{other.title}'. Choose another title.")
            holder = next((one for one in (other, assignment) if one.is_holding), None)
            is_same_data = other.is_on(assignment.dataset_id, assignment.origin)
            if holder and is_same_data and other.is_open and assignment.is_open and other.split != assignment.split:
                raise UserError(
                    f"'{other.title}' splits the same data in another way. While '{holder.title}' holds back test "
                    "scores, the other would train on its test records. Use the same choices and split, or other data."
                )


def _checked_title(title: str) -> str:
    if not title.strip():
        raise UserError("Give the assignment a title.")
    return checked_name(checked_text(title, "The title", MAX_NAME))


def _check_can_be_done(config: RunConfig, fixed: Mapping[str, Any], grid: Grid, dataset: StoredDataset) -> None:
    if clash := [key for key in grid if key in fixed or key in SPLIT_KEYS]:
        raise UserError(f"{RunConfig.model_fields[clash[0]].title} is fixed, so it cannot also be varied.")
    if {"hidden", "hidden_ratio"} <= {*fixed, *grid}:
        raise UserError("The hidden layer sizes and the ratio replace each other, so fix or vary only one of them.")
    for variant in Plan.of(config, grid, repeats=1).variants:
        Train().check(variant.config, dataset)
