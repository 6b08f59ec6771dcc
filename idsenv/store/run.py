"""A run as the store keeps it."""

from typing import Any, Literal

from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.dataset import Choices
from idsenv.data.split import Protocol
from idsenv.detector import Score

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


class Run(BaseModel):
    id: str
    workspace: str
    name: str
    created: float
    status: Status = "queued"
    error: str | None = None
    method: str = AGENT  # or one of BASELINES
    study: str | None = None
    variant: int = 0  # which of its study's settings
    repeat: int = 0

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
        return self.dataset_id, self.choices.model_dump_json(exclude={"notes"})

    @property
    def has_model(self) -> bool:
        return self.method == AGENT and self.test is not None

    @property
    def normal(self) -> str | None:
        return self.choices.labels.normal if self.choices.labels else None

    def as_json(self) -> dict[str, Any]:
        """As the command line prints it."""
        values = self.model_dump(mode="json", exclude={"choices", "workspace"})
        protocol = values["protocol"] or {}
        return values | {"protocol": protocol.get("name"), "protocol_text": protocol.get("text")}
