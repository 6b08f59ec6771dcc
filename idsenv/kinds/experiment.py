"""A review in which a file's own labels answer, to show what answers are worth."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import RunConfig, review_config
from idsenv.errors import UserError
from idsenv.kinds.job import Command, LinkedJob
from idsenv.kinds.naming import LONGEST_DATASET, dataset_name
from idsenv.kinds.taught import Answered
from idsenv.results import CurveResult
from idsenv.review.questions import MOST_ASKED, ROUND
from idsenv.words import as_typed

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace

USUAL_ANSWERS = 100


class Experiment(LinkedJob):
    title = "a review experiment, which keeps only its curve"
    worker = "worker.tasks:run_experiment"
    link_text = "An experiment on"
    result_type = CurveResult
    model_file = None
    adds_stage = False
    trains_detector = True
    empty_json = {"traffic": None, "most_answers": 0}

    kind: Literal["experiment"] = "experiment"
    traffic: Answered  # the labelled file
    most_answers: int = USUAL_ANSWERS

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        most = USUAL_ANSWERS if workspace.role == "student" else MOST_ASKED
        has_labels = workspace.datasets.get(self.traffic.dataset_id).summary.classes
        if not has_labels or not 1 <= self.most_answers <= most:
            raise UserError(f"The experiment needs a file with labels, and uses 1 to {most:,} of them.")
        return self, parent.config

    @property
    def dataset_ids(self) -> set[str]:
        return {self.traffic.dataset_id}

    def scored_on(self, run: Run) -> str:
        return f"half of the distinct records of {self.traffic.dataset}"

    def name(self, run: Run, axes: Sequence[str]) -> str:
        return f"{dataset_name(run)}, review experiment on {self.traffic.dataset[:LONGEST_DATASET]}"

    def command(self, run: Run, workspace: Workspace) -> Command:
        file = self.traffic.parts[0].name
        return Command(["review", str(run.parent), file, "--experiment", "--count", str(self.most_answers)])

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        run, job = runs[0], cls.of(runs[0])
        recipe = review_config(run.config).differences(run.config)
        changed = "; ".join(f"{RunConfig.model_fields[key].title}: {as_typed(value)}" for key, value in recipe.items())
        return [
            f"The model of run {run.parent} was then given up to {job.most_answers:,} labels of "
            f"{job.traffic.parts[0].name}, in rounds of {ROUND}.",
            "The labels came from one random half of that file's distinct records, and the other half was only scored.",
            "One copy of the model chose the records to be labelled, and another got random ones.",
            f"Each round of learning had the first model's settings, except for these. {changed or 'None differed'}.",
        ]

    def progress(self, run: Run) -> tuple[float, str]:
        answers = CurveResult.of(run).points[-1].answers if run.result else 0
        return answers / self.most_answers, f"{answers} of {self.most_answers} answers"

    def as_json(self, run: Run) -> dict[str, Any]:
        """It has no test scores, and so no protocol."""
        return self.model_dump(mode="json") | {"protocol": None, "protocol_text": None}
