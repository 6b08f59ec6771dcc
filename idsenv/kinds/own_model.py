"""The scores of a model that was trained outside idsenv. Python stores them, so no worker ever gets this job."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from idsenv.config import RunConfig
from idsenv.errors import UserError
from idsenv.kinds.job import Again, Command, Job
from idsenv.kinds.naming import dataset_name
from idsenv.methods import OWN_MODEL
from idsenv.words import listed

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace


class OwnModel(Job):
    title = "a model that was trained outside idsenv, kept for its scores alone"
    worker = ""
    model_file = None
    adds_stage = False
    empty_json = {"model_name": ""}

    kind: Literal["own"] = "own"
    model_name: str  # runs that share it are its repeats

    def method(self, config: RunConfig) -> str:
        return OWN_MODEL

    def learner(self, config: RunConfig) -> str:
        return self.model_name

    def hidden_sizes(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        return []

    def name(self, run: Run, axes: Sequence[str]) -> str:
        return f"{dataset_name(run)} {run.learner}, seed={run.config.seed}"

    def command(self, run: Run, workspace: Workspace) -> Command:
        raise UserError("This model was trained outside idsenv, and added with idsenv.add_to_compare.")

    def again(self, run: Run) -> Again:
        raise UserError("That model was trained outside idsenv, so it cannot be trained again here.")

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        names = listed(run.learner for run in runs)
        return [f"These models were trained outside idsenv, and scored on the same records: {names}."]

    def as_json(self, run: Run) -> dict[str, Any]:
        return {"kind": "train", "model_name": self.model_name}
