"""A run as the store keeps it: what was asked for, on what data, and what came of it."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from idsenv import __version__
from idsenv.config import BASELINE_KEYS, REWARD_KEYS, SPLIT_KEYS, RunConfig
from idsenv.data.dataset import Choices, Origin
from idsenv.data.protocol import Protocol
from idsenv.detector import Episode
from idsenv.errors import UserError
from idsenv.kinds import KINDS, AnyJob, Job
from idsenv.kinds.taught import Taught
from idsenv.results import AnyResult, DetectionResult
from idsenv.results.metrics import RANDOM_TRIES_ALONE, WHOLE_SEARCH, Metric
from idsenv.store.run_json import run_as_json
from idsenv.user_code import MethodSource

Status = Literal["queued", "running", "finished", "stopped", "failed"]
SearchRole = Literal["trial", "base", "finalist", "baseline"]


OTHER_SPLIT = (
    "This run is not on the assignment's split, so its validation records can be held-back test records, and none is "
    "shown. In a study, only the first repeat has that split."
)


class Held(NamedTuple):
    """An assignment's hold on a student's run or dataset. See `held_back.py`."""

    title: str  # of the assignment
    deadline: float
    why: str  # as a sentence
    hides_records: bool  # its training and validation records can be the assignment's test records

    def check_records(self) -> None:
        if self.hides_records:
            raise UserError(f"{self.why} {OTHER_SPLIT}")


class RunData(BaseModel):
    """What was true of the data when a run was queued. A run is described from this, never from today's dataset."""

    id: str
    name: str
    choices: Choices
    origin: Origin
    layout: str | None
    citation: str | None
    features: int
    official_test: str | None  # the test file's title, if it is a published one
    test_also_in_training: int | None  # None if it was not recorded

    # Known once the data is split.
    protocol: Protocol | None = None
    classes: list[str] = []
    records: dict[str, int] = {}  # how many are in training, validation and test

    @property
    def normal(self) -> str | None:
        return self.choices.labels.normal if self.choices.labels else None


class Training(BaseModel):
    """How a run's weights were made. Runs that share their weights have the same, apart from the scoring time."""

    version: str = __version__
    hidden: list[int] = []
    planned_updates: int = 0
    untrained: Episode | None = None  # episode 0: the first batch, and validation before any update
    updates: int = 0
    train_seconds: float = 0.0
    scoring_microseconds: float | None = None  # for each record. None if it was not measured
    parameters: int | None = None
    records_seen: int | None = None  # with repeats
    rules_scored: int = 1  # how many decision rules have been scored on test with these weights
    guard_can_hold_records: bool = False  # so it is fitted again for a download
    has_own_network: bool = False  # a user's algorithm made one that is not dense ReLU, and so fits no bundle
    reward_function: str | None = None  # the name of one that was given to `train` in Python, and is not registered
    reward_hash: str | None = None  # of that function


class Stage(BaseModel):
    """One period in which a detector's weights were trained. It stays when its run is deleted."""

    run: str
    job: AnyJob
    config: RunConfig | None  # None if it was not recorded
    episodes: int
    updates: int
    classes: list[str]  # the model's, in the order of its outputs
    kept_features: list[str]
    sources: list[MethodSource] = []


class Run(BaseModel):
    id: str
    workspace: str
    name: str
    created: float
    status: Status = "queued"
    error: str | None = None
    stopped_by_teacher: bool = False

    study: str | None = None
    purpose: str | None = None  # the paper experiment or lesson that its study answers
    variant: int = 0  # which of its study's settings
    repeat: int = 0
    in_search: SearchRole | None = None  # a trial's `variant` is its place among the trials

    job: AnyJob
    data: RunData
    config: RunConfig
    sources: list[MethodSource] = []  # of the user's methods that its own job runs
    parent: str | None = None  # the run whose model this one started from
    lineage: list[Stage] = []  # the stages of that model's weights, oldest first
    training: Training
    result: AnyResult | None = None
    held: Held | None = Field(None, exclude=True)  # set as it is read, with `result` cut to match, and never stored

    @property
    def parts(self) -> tuple[str, ...]:
        """Those that it has scores on."""
        return ("validation",) if self.held else ("validation", "test")

    @property
    def part(self) -> str:
        """The one that its pages, reports and tables lead with."""
        return self.parts[-1]

    @property
    def held_notes(self) -> list[str]:
        return [f"{self.held.why} The scores here are on validation."] if self.held else []

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def is_trial(self) -> bool:
        return self.in_search == "trial"

    @property
    def method(self) -> str:
        """A key of `METHODS`."""
        return self.job.method(self.config)

    @property
    def learner(self) -> str:
        return self.job.learner(self.config)

    @property
    def is_agent(self) -> bool:
        return self.job.is_agent(self.config)

    @property
    def has_result(self) -> bool:
        return self.result is not None and self.result.is_scored

    @property
    def is_detector(self) -> bool:
        """Whether it is of a kind that makes a detector. `has_model` tells whether that can be used."""
        return self.job.model_file == "bundle"

    @property
    def model_file(self) -> str | None:
        """What it leaves to download: a bundle, a policy, or a network that fits no bundle."""
        return "network" if self.is_detector and self.training.has_own_network else self.job.model_file

    @property
    def has_model(self) -> bool:
        """Whether `runs.model` gives its `Detector`. Ask this before anything that needs one."""
        return self.model_file == "bundle" and self.has_result

    @property
    def opens_on_train(self) -> bool:
        """Whether the Train page can make the same model from its settings alone."""
        return self.is_detector and self.job.again(self).job.has_form

    @property
    def detection(self) -> DetectionResult | None:
        """Its scores on records, if it has any."""
        return self.result if isinstance(self.result, DetectionResult) else None

    @property
    def stages(self) -> list[Stage]:
        """Its lineage, and its own stage if it trains a detector. A run that starts from it has these as lineage."""
        if not self.job.adds_stage:
            return self.lineage
        own = Stage(
            run=self.id,
            job=self.job,
            config=self.config,
            episodes=self.training.updates * self.config.episodes // max(self.training.planned_updates, 1),
            updates=self.training.updates,
            classes=self.data.classes,
            kept_features=self.detection.kept_features if self.detection else [],
            sources=self.sources,
        )
        return [*self.lineage, own]

    @property
    def all_sources(self) -> list[MethodSource]:
        """Of the user's methods that made it, including those that trained the weights that it started from."""
        return list(dict.fromkeys([*(source for stage in self.lineage for source in stage.sources), *self.sources]))

    @property
    def hashes(self) -> list[str]:
        return [source.hash for source in self.sources]

    @property
    def earlier(self) -> list[Stage]:
        """The stages that its own weights had before their last one."""
        return self.stages[:-1] if self.is_detector else []

    @property
    def taught(self) -> Taught:
        taught = Taught()
        for job in self._jobs:
            taught = job.teach(taught)
        return taught

    @property
    def data_key(self) -> tuple[str, ...]:
        """Equal for runs that learned from, and were scored on, the same data."""
        further = [*self.taught.additions, *self.taught.answered]
        return self.data.id, self.data.choices.model_dump_json(exclude={"notes"}), *map(repr, further)

    @property
    def dataset_ids(self) -> set[str]:
        return {self.data.id}.union(*(job.dataset_ids for job in self._jobs))

    @property
    def _jobs(self) -> list[Job]:
        return [*(stage.job for stage in self.lineage), self.job]

    def uses(self, key: str) -> bool:
        """Whether a setting had any effect on this run."""
        if self.training.reward_function and key in ("reward", *REWARD_KEYS):
            return False
        is_used = self.is_agent or key in (*SPLIT_KEYS, *BASELINE_KEYS, "seed")
        return is_used and self.config.applies(key)

    def measured(self, metric: Metric, part: str = "validation") -> float | None:
        """None if the run has no such figure."""
        assert self.result is not None
        return metric.measured(self.training) if metric.is_time else self.result.measured(metric, part)

    def ranked_value(self, part: str = "validation", metric: Metric | None = None) -> float:
        """A figure that it is known to have: by default, the one that usually ranks such runs."""
        value = self.measured(metric or self.job.result_type.chosen_metric("", self.config), part)
        assert value is not None
        return value

    @property
    def ranked_name(self) -> str | None:
        return self.job.result_type.ranked_name(self.config)

    def as_json(self) -> dict[str, Any]:
        return run_as_json(self)

    def with_data(self, **changes: Any) -> Run:
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})

    def with_training(self, **changes: Any) -> Run:
        return self.model_copy(update={"training": self.training.model_copy(update=changes)})


def data_identity(dataset_id: str, origin: Origin) -> str:
    """Equal for the same data in any workspace. Each student has a copy of the demo, and the copies are alike."""
    return origin.fingerprint if origin.synthetic else dataset_id


def fair_metric(asked: Metric, runs: Iterable[Run]) -> Metric:
    """If an evasion test could give one of these runs only random tries, then those tries rank them all."""
    tests = (run.detection.evasion_on("validation") for run in runs if run.detection)
    if asked is WHOLE_SEARCH and any(test and test.is_random_only for test in tests):
        return RANDOM_TRIES_ALONE
    return asked


def sources_of(runs: Iterable[Run]) -> list[MethodSource]:
    """Each method of the user's that these runs were made with, once for each hash."""
    return list({(source.kind, source.hash): source for run in runs for source in run.all_sources}.values())


class Listed(NamedTuple):
    """A line about a run, which is quick to read for thousands of them."""

    id: str
    name: str
    status: Status
    kind: str
    created: float
    task: str
    seed: int
    split_seed: int
    dataset_id: str
    validation_macro_f1: float | None
    test_accuracy: float | None
    test_records: int | None
    error: str | None
    protocol: str | None
    study: str | None
    purpose: str | None
    has_own_network: bool | None
    owner: str  # the student's name, when the teacher is looking

    @property
    def job(self) -> type[Job]:
        return KINDS[self.kind]

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def is_detector(self) -> bool:
        return self.job.model_file == "bundle"

    @property
    def has_scores(self) -> bool:
        """On records, as a detector and a baseline have."""
        return self.validation_macro_f1 is not None

    @property
    def has_model(self) -> bool:
        return self.is_detector and self.has_scores and not self.has_own_network

    @property
    def can_be_ranked(self) -> bool:
        return self.job.result_type.ranked_name(RunConfig()) is not None


# Where each field of `Listed`, but the last, is in a run's document.
LISTED_PATHS = (
    "id",
    "name",
    "status",
    "job.kind",
    "created",
    "config.task",
    "config.seed",
    "config.split_seed",
    "data.id",
    "result.scores.model.validation.macro_f1",
    "result.scores.model.test.accuracy",
    "data.records.test",
    "error",
    "data.protocol.text",
    "study",
    "purpose",
    "training.has_own_network",
)
