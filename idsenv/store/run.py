"""A run as the store keeps it."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.dataset import Choices
from idsenv.data.split import Protocol
from idsenv.data.table import Part
from idsenv.detector import Score
from idsenv.detector.report import Scores

Status = Literal["queued", "running", "finished", "stopped", "failed"]

AGENT = "dqn"
SVM_RECORDS = 10_000
BASELINES = {
    "logistic-regression": "logistic regression",
    "svm": f"RBF SVM (on at most {SVM_RECORDS:,} records)",
    "random-forest": "random forest",
    "gradient-boosting": "gradient boosting (histogram)",
    "adaboost": "AdaBoost",
    "naive-bayes": "naive Bayes",
    "mlp": "MLP",
}


class Addition(BaseModel):
    """Newly labelled traffic that a continued run was given."""

    dataset_id: str
    dataset: str
    parts: list[Part]
    choices: Choices


class Listed(NamedTuple):
    """A line about a run, which is quick to read for thousands of them."""

    id: str
    name: str
    status: Status
    method: str
    kind: str
    created: float
    task: str
    seed: int
    validation_macro_f1: float | None
    test_accuracy: float | None
    protocol: str | None
    owner: str  # the student's name, when the teacher is looking


class Run(Scores):
    id: str
    workspace: str
    name: str
    created: float
    status: Status = "queued"
    error: str | None = None
    stopped_by_teacher: bool = False
    method: str = AGENT  # or one of BASELINES
    study: str | None = None
    variant: int = 0  # which of its study's settings
    repeat: int = 0

    kind: Literal["train", "rule", "continue", "trace"] = "train"
    parent: str | None = None  # the run whose model this one started from
    weights_of: str | None = None  # for a rule: the run that trained its weights
    rules_scored: int = 1  # how many decision rules have been scored on test with these weights
    additions: list[Addition] = []

    dataset_id: str
    dataset: str
    choices: Choices
    config: RunConfig
    hidden: list[int]

    # Known once the data is split.
    protocol: Protocol | None = None
    classes: list[str] = []
    planned_updates: int = 0
    records: dict[str, int] = {}  # how many are in training, validation and test

    # Known at the end.
    updates: int = 0
    train_seconds: float = 0.0
    parameters: int | None = None
    validation: Score | None = None
    test: Score | None = None

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def data_key(self) -> tuple[str, ...]:
        """Equal for runs that learned from, and were scored on, the same data."""
        return self.dataset_id, self.choices.model_dump_json(exclude={"notes"}), *map(repr, self.additions)

    @property
    def has_model(self) -> bool:
        return self.method == AGENT and self.test is not None

    @property
    def normal(self) -> str | None:
        return self.choices.labels.normal if self.choices.labels else None

    def as_json(self) -> dict[str, Any]:
        """As the command line prints it."""
        values = self.model_dump(
            mode="json", exclude={"choices": True, "workspace": True, "additions": {"__all__": {"choices"}}}
        )
        protocol = values["protocol"] or {}
        return values | {
            "protocol": protocol.get("name"),
            "protocol_text": protocol.get("text"),
            "caught": self.caught(),
        }
