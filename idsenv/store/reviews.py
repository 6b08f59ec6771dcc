"""Reviews: a run's questions about new traffic, the answers as they are given, and the run that learns from them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from idsenv.data.answers import as_classes, features_of
from idsenv.data.loading import Loader
from idsenv.data.reading.meter import Meter
from idsenv.data.reading.sources import File
from idsenv.errors import UserError
from idsenv.kinds import Experiment, ReviewRound
from idsenv.kinds.experiment import USUAL_ANSWERS
from idsenv.kinds.taught import Answered
from idsenv.review.questions import MOST_ASKED, ROUND, Question, described, pick_questions
from idsenv.store.database import OWN, Database
from idsenv.store.datasets import StoredDataset
from idsenv.store.run_record import Run

if TYPE_CHECKING:
    from idsenv.store import Workspace

EARLIER = "It was answered in an earlier round."


class Reviews:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._db, self._workspace = database, workspace.id
        self._runs, self._datasets, self._linked = workspace.runs, workspace.datasets, workspace.linked
        self._holds = workspace.holds

    def keep_traffic(self, run: Run, file: File, is_synthetic: bool = False) -> StoredDataset:
        """A file under review is stored, since the runs that learn from it refer to its rows."""
        detector = self._runs.model(self._runs.owned(run)).detector
        meter, scratch = detector.meter or Meter(), self._datasets.scratch
        traffic = Loader(scratch=scratch, meter=meter, common_columns=detector.common_columns).load(file)
        self._holds.check_traffic(traffic.origin)
        features_of(traffic, detector.encoder.features)
        traffic = replace(traffic, origin=traffic.origin.model_copy(update={"synthetic": is_synthetic}))
        known = [*self._under_review(run), *self._datasets.owned()]
        same = (stored for stored in known if stored.origin.files == traffic.origin.files)
        return next(same, None) or self._datasets.add(traffic)

    def pick(self, run: Run, traffic: StoredDataset, count: int = ROUND, with_earlier: bool = False) -> list[Question]:
        self._holds.check_traffic(traffic.origin)
        detector, known = self._runs.model(run).detector, self._datasets.split(run).train
        dataset, earlier = self._datasets.load(traffic), earlier_answers(run, traffic)
        questions = pick_questions(detector, known, dataset, count, earlier, run.config.seed)
        if with_earlier and earlier:
            rows = np.array(list(earlier))[-MOST_ASKED:]
            questions += described(detector, known, dataset, rows, [EARLIER] * len(rows))
        return questions

    def ask(self, run: Run, traffic: StoredDataset) -> None:
        """Store a round's questions, unless this run has them already."""
        if self.questions(self._runs.owned(run), traffic):
            return
        questions, earlier = self.pick(run, traffic, with_earlier=True), earlier_answers(run, traffic)
        if not questions:
            raise UserError("Every distinct record of this file has been asked about.")
        with self._db.transaction():
            for question in questions:
                self._db.rows(
                    "INSERT OR IGNORE INTO questions VALUES (?, ?, ?, ?, ?)",
                    self._runs.owned(run).id,
                    self._datasets.get(traffic.id).id,
                    question.row,
                    question.model_dump_json(),
                    earlier.get(question.row),
                )

    def questions(self, run: Run, traffic: StoredDataset) -> list[tuple[Question, str | None]]:
        """Each with its answer so far, which is empty for a skip."""
        self._holds.check_traffic(traffic.origin)
        if held := self._holds.of(run):  # a question shows the nearest training record
            held.check_records()
        query = "SELECT document, answer FROM questions WHERE run = ? AND dataset = ? ORDER BY rowid"
        return [(self._db.parsed(Question, row[0]), row[1]) for row in self._db.rows(query, run.id, traffic.id)]

    def answers(self, run: Run, traffic: StoredDataset) -> dict[int, str]:
        """A round's answers so far, by row."""
        query = "SELECT row, answer FROM questions WHERE run = ? AND dataset = ? AND answer IS NOT NULL ORDER BY rowid"
        return {row["row"]: row["answer"] for row in self._db.rows(query, run.id, traffic.id)}

    def answer(self, run: Run, traffic: StoredDataset, row: int, text: str, is_new_class: bool = False) -> None:
        """Store one answer. A class that has been confirmed as new may then be given to other records too."""
        confirmed = list(self.answers(run, traffic).values())
        if is_new_class:
            confirmed.append(text)
        name = self.checked(run, traffic, {row: text}, reversed(confirmed))[row]  # the first spelling stays
        query = "UPDATE questions SET answer = ? WHERE run = ? AND dataset = ? AND row = ? RETURNING row"
        with self._db.transaction():
            if not self._db.rows(query, name, self._runs.owned(run).id, traffic.id, row):
                raise UserError(f"The answer was not saved, because the review of '{traffic.name}' has been deleted.")

    def has_answers(self, traffic: StoredDataset) -> bool:
        return bool(self._db.value("SELECT 1 FROM questions WHERE dataset = ? AND answer IS NOT NULL", traffic.id))

    def unlearned(self, run: Run) -> int:
        """How many answers to this run's questions would be lost with it."""
        count = 0
        for traffic in self._under_review(run):
            if not self.learned_by(run, traffic):
                earlier = earlier_answers(run, traffic)
                count += sum(1 for row, name in self.answers(run, traffic).items() if name and name != earlier.get(row))
        return count

    def learned_by(self, run: Run, traffic: StoredDataset) -> Run | None:
        """The run that has learned this round's answers as they are now, or is learning them."""
        answers = earlier_answers(run, traffic) | self.answers(run, traffic)
        if answers == earlier_answers(run, traffic):
            return None
        query = "SELECT id FROM runs WHERE json_extract(document, '$.parent') = ? ORDER BY rowid DESC"
        for row in self._db.rows(query, run.id):
            child = self._runs.get(row["id"])
            if (
                child.job.adds_stage
                and (child.is_active or child.status == "finished")
                and earlier_answers(child, traffic) == answers
            ):
                return child
        return None

    def latest(self) -> tuple[Run, StoredDataset] | None:
        """Where to go on: at the last round that was asked, or at the run that has learned it."""
        query = f"SELECT run, dataset FROM questions JOIN runs ON run = id WHERE {OWN} ORDER BY questions.rowid DESC"
        for row in self._db.rows(f"{query} LIMIT 1", self._workspace):
            run, traffic = self._runs.find(row["run"]), self._datasets.find(row["dataset"])
            if run and traffic:
                return self.learned_by(run, traffic) or run, traffic
        return None

    def learn_round(self, run: Run, traffic: StoredDataset) -> Run:
        """Learn from a round's stored answers, unless a run has learned just these."""
        with self._db.transaction():
            answers = self.answers(run, traffic)
            return self.learned_by(run, traffic) or self.learn(run, traffic, answers, answers.values())

    def learn(
        self, seen: Run, traffic: StoredDataset, answers: Mapping[int, str], new_classes: Iterable[str] = ()
    ) -> Run:
        """Queue the run that learns from these answers, and from all that its parent had."""
        checked = self.checked(seen, traffic, earlier_answers(seen, traffic) | dict(answers), new_classes)
        return self._linked.start(ReviewRound(traffic=_answered(traffic, checked)), seen)

    def experiment(self, seen: Run, traffic: StoredDataset, count: int = USUAL_ANSWERS, since: float = math.inf) -> Run:
        return self._linked.start(Experiment(traffic=_answered(traffic, {}), most_answers=count), seen, since=since)

    def checked(
        self, run: Run, traffic: StoredDataset, answers: Mapping[int, str], new_classes: Iterable[str] = ()
    ) -> dict[int, str]:
        """Each answer as a class of this run's model, or as one of `new_classes`."""
        detector, rows = self._runs.model(run).detector, sum(part.rows for part in traffic.origin.parts)
        return as_classes(answers, rows, detector.labels, detector.classes, new_classes)

    def _under_review(self, run: Run) -> list[StoredDataset]:
        """Also those that have been deleted, and are kept for their answers."""
        rows = self._db.rows("SELECT DISTINCT dataset FROM questions WHERE run = ?", run.id)
        return [traffic for row in rows if (traffic := self._datasets.find(row["dataset"]))]


def earlier_answers(run: Run, traffic: StoredDataset) -> dict[int, str]:
    return run.taught.answers_on(traffic.origin.parts)


def _answered(traffic: StoredDataset, answers: dict[int, str]) -> Answered:
    return Answered(
        dataset_id=traffic.id,
        dataset=traffic.name,
        parts=traffic.origin.parts,
        answers=answers,
        repeats_small_classes=True,
    )
