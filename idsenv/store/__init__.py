"""SQLite and files: the only link between pages and workers."""

from contextlib import AbstractContextManager
from pathlib import Path

from idsenv.paths import store_home
from idsenv.store.assignments import Assignment, Assignments
from idsenv.store.classroom import Classroom, Person
from idsenv.store.database import Database
from idsenv.store.datasets import Datasets, StoredDataset
from idsenv.store.hand_ins import HandIns
from idsenv.store.held_back import Holds
from idsenv.store.linked import Linked
from idsenv.store.queue import Claim, Queue
from idsenv.store.reviews import Reviews
from idsenv.store.run_record import Run
from idsenv.store.runs import Runs
from idsenv.store.schema import LOCAL
from idsenv.store.studies import Studies, Study

__all__ = ["Assignment", "Claim", "Run", "Store", "StoredDataset", "Study", "Workspace"]


class Workspace:
    """What one person may see and do. Every read goes through one."""

    def __init__(self, database: Database, identifier: str, is_worker: bool = False) -> None:
        """A worker reads whole runs and splits, also those whose test is held back from their owner."""
        found = database.rows("SELECT id, role, name FROM workspaces WHERE id = ?", identifier)
        if not found:  # no workspace is ever deleted
            raise database.damaged()
        self.id, self.role, self.name = found[0]
        self.holds = Holds(database, identifier, applies=self.role == "student" and not is_worker)
        self.datasets = Datasets(database, identifier, self.holds)
        self.assignments = Assignments(database, identifier, self.datasets)
        self.runs = Runs(database, identifier, self.holds)
        self.linked = Linked(database, self)
        self.reviews = Reviews(database, self)
        self.studies = Studies(database, self)
        self.hand_ins = HandIns(database, self)
        self._db = database

    def all_or_nothing(self) -> AbstractContextManager[None]:
        """For an action that queues several runs or studies: if one is refused, none is queued."""
        return self._db.transaction()


class Store:
    def __init__(self, home: Path | str | None = None) -> None:
        self.database = Database(Path(home).resolve() if home else store_home())
        self.queue = Queue(self.database)
        self.classroom = Classroom(self.database)

    def workspace(self, identifier: str = LOCAL, is_worker: bool = False) -> Workspace:
        return Workspace(self.database, identifier, is_worker)

    def remove_student(self, student: Person) -> bool:
        """Their pass stops working, and everything of theirs is deleted. False if they had been removed already."""
        with self.database.transaction():
            if student not in self.classroom.students():
                return False
            theirs = self.workspace(student.id)
            for study in theirs.studies.all():
                theirs.studies.delete(study)
            for run in theirs.runs.all():
                theirs.runs.delete(run)
            for dataset in theirs.datasets.owned():
                theirs.datasets.delete(dataset)
            theirs.hand_ins.delete_own()
            self.classroom.revoke(student)
        return True
