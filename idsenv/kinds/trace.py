"""Training a small agent and recording its decisions, for the Learn page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from idsenv.kinds.job import Command, Job
from idsenv.kinds.naming import dataset_name
from idsenv.kinds.train import command_on_dataset

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace


class RecordTrace(Job):
    title = "a recording for Learn"
    worker = "worker.tasks:train_and_record"
    is_incidental = True

    kind: Literal["trace"] = "trace"

    def name(self, run: Run, axes: Sequence[str]) -> str:
        return f"{dataset_name(run)}, recorded for Learn"

    def command(self, run: Run, workspace: Workspace) -> Command:
        return command_on_dataset("train", run, workspace)
