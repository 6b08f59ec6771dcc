"""What a student is not given while an assignment holds back its test scores.

It is taken out where the store is read, so a page that forgets about it gets a refusal and never a figure. Nothing
that is stored changes. Every read looks at the assignments again, so all of it appears at the deadline.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NoReturn, cast

from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.data.dataset import Choices, Origin
from idsenv.data.reading.table import Part
from idsenv.data.records import Records
from idsenv.errors import UserError
from idsenv.store.database import Database
from idsenv.store.run_record import Held, Listed, Run
from idsenv.store.schema import TEACHER

if TYPE_CHECKING:
    from idsenv.store import Assignment, StoredDataset


class Holds:
    """The holds on one workspace. Only a student's has any, and not while a worker is using it."""

    def __init__(self, database: Database, workspace: str, applies: bool) -> None:
        self._db, self._workspace, self._applies = database, workspace, applies

    def now(self) -> list[Assignment]:
        """The assignments that hold their test back. The latest deadline comes first."""
        if not self._applies:
            return []
        from idsenv.store.assignments import Assignment  # which is built on the modules that use this one

        query = "SELECT document FROM assignments WHERE json_extract(document, '$.holds_test')"
        holding = [assignment for assignment in self._db.documents(Assignment, query) if assignment.is_holding]
        return sorted(holding, key=lambda assignment: -assignment.deadline)

    def on(self, dataset: StoredDataset) -> Held | None:
        """For the dataset's own rows: `hides_records` says whether its training table has test records."""
        if not (holding := _sharing_a_file(self.now(), dataset.origin)):
            return None
        return _held(holding, hides_records=not all(_has_test_apart(one, dataset.origin) for one in holding))

    def shown(self, runs: list[Run]) -> list[Run]:
        """The runs as this workspace may see them."""
        if not runs or not (by_dataset := self._by_dataset()):
            return runs
        return [_shown(run, by_dataset) for run in runs]

    def listed(self, runs: list[Listed]) -> list[Listed]:
        if not (by_dataset := self._by_dataset()):
            return runs
        query = "SELECT run, dataset FROM run_datasets JOIN runs ON run = id WHERE workspace = ?"
        held = {row["run"] for row in self._db.rows(query, self._workspace) if row["dataset"] in by_dataset}
        return [run._replace(test_accuracy=None) if run.id in held else run for run in runs]

    def split(self, run: Run, split: Split) -> Split:
        """Without its test records."""
        if (held := self.of(run)) is None:
            return split
        held.check_records()
        return replace(split, test=cast(Records, _NoRecords(held.why)), added_test=None)

    def of(self, run: Run) -> Held | None:
        """As it is now, for a run that was read some time ago."""
        return _held_of(run, self._by_dataset())

    def check_new(self, run: Run) -> None:
        """A study's repeats move the split seed, and a linked run has its parent's. Their records are not shown."""
        if not (by_dataset := self._by_dataset()):
            return
        for dataset_id in run.job.dataset_ids & by_dataset.keys():
            _refuse_as_traffic(by_dataset[dataset_id])
        if not (holding := by_dataset.get(run.data.id)):
            return
        seed = holding[0].config.split_seed if run.parent else run.config.split_seed - run.repeat
        config = run.config.model_copy(update={"split_seed": seed})
        if not any(_keeps_test_out(one, run.data.origin, run.data.choices, config) for one in holding):
            raise UserError(
                f"{_held(holding).why} Another split of this data would train or validate on its test records. "
                "Start from the assignment on Home, and keep its data, label, columns, test protocol and split seed."
            )

    def check_traffic(self, traffic: Origin) -> None:
        """Before a model learns further from it, is asked about it, or is scored on it."""
        _refuse_as_traffic(_sharing_a_file(self.now(), traffic))

    def check_file(self, sha256: str) -> None:
        """The same for an uploaded file. A changed copy of a held file cannot be recognised."""
        _refuse_as_traffic([one for one in self.now() if sha256 in _files(*one.origin.files)])

    def _by_dataset(self) -> dict[str, list[Assignment]]:
        """By the id of each dataset that has a file of the held data. That includes one's own copy of the demo."""
        if not (holding := self.now()):
            return {}
        query = "SELECT id, json_extract(document, '$.origin') FROM datasets WHERE workspace IN (?, ?)"
        origins = {row[0]: self._db.parsed(Origin, row[1]) for row in self._db.rows(query, self._workspace, TEACHER)}
        return {key: found for key, origin in origins.items() if (found := _sharing_a_file(holding, origin))}


class _NoRecords:
    """Stands where a split's test records were."""

    def __init__(self, why: str) -> None:
        self._why = why

    def __getattr__(self, name: str) -> NoReturn:
        raise UserError(self._why)

    def __len__(self) -> NoReturn:
        raise UserError(self._why)


def _shown(run: Run, by_dataset: dict[str, list[Assignment]]) -> Run:
    if (held := _held_of(run, by_dataset)) is None:
        return run
    result = run.result.without_test(held.why) if run.result else None
    if result and held.hides_records:
        result = result.without_records()
    return run.model_copy(update={"held": held, "result": result})


def _held_of(run: Run, by_dataset: dict[str, list[Assignment]]) -> Held | None:
    used = run.dataset_ids & by_dataset.keys()
    if not used:
        return None
    holding = [assignment for dataset_id in used for assignment in by_dataset[dataset_id]]
    is_clean = used == {run.data.id} and any(
        _keeps_test_out(one, run.data.origin, run.data.choices, run.config) for one in holding
    )
    return _held(holding, hides_records=not is_clean)


def _held(holding: Sequence[Assignment], hides_records: bool = False) -> Held:
    last = max(holding, key=lambda assignment: assignment.deadline)
    until = datetime.fromtimestamp(last.deadline, UTC)
    why = (
        f"This data's test scores and test records are held back until the deadline of '{last.title}', "
        f"{until:%Y-%m-%d %H:%M} UTC."
    )
    return Held(last.title, last.deadline, why, hides_records)


def _refuse_as_traffic(holding: Sequence[Assignment]) -> None:
    if holding:
        raise UserError(f"{_held(holding).why} Until then, its files cannot be used as traffic.")


def _keeps_test_out(assignment: Assignment, origin: Origin, choices: Choices, config: RunConfig) -> bool:
    """Whether such a run's training and validation records are free of the assignment's test records."""
    if _has_test_apart(assignment, origin):
        return True
    is_same_data = origin.fingerprint == assignment.origin.fingerprint
    return is_same_data and _test_cut(origin, choices, config) == _test_cut(
        assignment.origin, assignment.choices, assignment.config
    )


def _has_test_apart(assignment: Assignment, origin: Origin) -> bool:
    """Whether the held test is a file of its own, which this training table lacks. No split of it can reach that."""
    test_files = _files(assignment.origin.test_parts)
    return bool(test_files) and assignment.config.test_on == "dataset" and test_files.isdisjoint(_files(origin.parts))


def _test_cut(origin: Origin, choices: Choices, config: RunConfig) -> tuple[Any, ...]:
    """What decides which rows are the test. The task and the hidden attacks do not."""
    is_by_file = config.test_on == "dataset" and (bool(origin.test_parts) or choices.split == "by-file")
    seed = None if is_by_file or config.test_on == "time" else config.split_seed
    return choices.fingerprint, choices.held_out_as, config.test_on, config.in_effect().folds, seed


def _sharing_a_file(holding: Iterable[Assignment], origin: Origin) -> list[Assignment]:
    return [one for one in holding if _files(*one.origin.files) & _files(*origin.files)]


def _files(*parts: Iterable[Part]) -> set[str]:
    """The demo is made and not read, so its parts have no hash."""
    return {part.sha256 or f"{part.name} {part.rows}" for some in parts for part in some}
