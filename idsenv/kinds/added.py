"""A model that `idsenv.train` made in Python, with its curves and file. Python stores it, so no worker gets it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from idsenv.config import RunConfig
from idsenv.errors import UserError
from idsenv.kinds.job import Command, Job
from idsenv.kinds.naming import dataset_name
from idsenv.words import listed

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace


class Added(Job):
    title = "a detector that was trained in Python"
    worker = ""
    empty_json = {"model_name": ""}

    kind: Literal["added"] = "added"
    model_name: str  # runs that share it, their settings and their reward are its repeats
    is_continued: bool = False  # it went on from an earlier model
    reviewed_records: int = 0

    def learner(self, config: RunConfig) -> str:
        return self.model_name

    def name(self, run: Run, axes: Sequence[str]) -> str:
        return f"{dataset_name(run)} {self.model_name}, seed={run.config.seed}"

    def command(self, run: Run, workspace: Workspace) -> Command:
        raise UserError(f"This is {self.title}, and added with idsenv.add_to_compare.")

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        names = listed(f"{run.learner} ({run.config.learner})" for run in runs)
        sentences = [f"These models were trained with idsenv's Python function train: {names}."]
        for job in map(cls.of, runs):
            if job.is_continued:
                sentences.append(
                    f"The model {job.model_name} went on from an earlier model. Only the settings of its last period "
                    "of training were recorded."
                )
            if job.reviewed_records:
                sentences.append(
                    f"The model {job.model_name} was also given {job.reviewed_records:,} labels of new traffic in a "
                    "review."
                )
        return sentences + super().methods_text(runs)

    def as_json(self, run: Run) -> dict[str, Any]:
        return {"kind": "train", "model_name": self.model_name}
