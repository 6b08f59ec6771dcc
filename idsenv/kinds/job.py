"""What every kind of run can answer. The rest of idsenv asks a job these questions, and never which kind it is."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel

from idsenv.config import METHOD_KEYS, RunConfig, SettingsError, check_is_detection
from idsenv.data.attacker import checked_controls
from idsenv.data.sampling import class_weights
from idsenv.data.selection import left_out
from idsenv.data.times import NO_TIMESTAMP, time_column
from idsenv.errors import UserError
from idsenv.kinds.taught import Taught
from idsenv.limits import check_size
from idsenv.results import DetectionResult, Result
from idsenv.user_code import MethodKind

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace
    from idsenv.store.run_record import Stage


class Command(NamedTuple):
    """The words after `idsenv`, and the settings to give with `--set`."""

    words: list[str]
    changes: Mapping[str, Any] = {}


class Again(NamedTuple):
    """The work that repeats a run, with the run's own settings."""

    job: Job
    parent: str | None
    lineage: list[Stage]


class Job(BaseModel):
    """What was asked for. This class describes an agent that learns to detect, and each kind says how it differs."""

    title: ClassVar[str]  # as in "Run 1f2e3d4c is a baseline"
    worker: ClassVar[str]  # "module:function". Only a worker imports it, since torch is slow to import
    link_text: ClassVar[str] = "Started from"  # before the name of its parent, if it has one
    result_type: ClassVar[type[Result]] = DetectionResult
    model_file: ClassVar[Literal["bundle", "policy"] | None] = "bundle"  # what it leaves to download
    adds_stage: ClassVar[bool] = True  # it trains a detector's weights
    is_brief: ClassVar[bool] = False  # its recipe suits this stage alone, and is not passed on
    is_incidental: ClassVar[bool] = False  # a page made it for its own use, so no page opens on it
    has_form: ClassVar[bool] = False  # the Train page can make it from its settings alone
    empty_json: ClassVar[Mapping[str, Any]] = {}  # its own keys of `as_json`, as runs of other kinds have them

    kind: str

    @classmethod
    def of(cls, run: Run) -> Self:
        """A run's job, for code that has been chosen by this kind."""
        assert isinstance(run.job, cls)
        return run.job

    def method(self, config: RunConfig) -> str:
        """A key of `METHODS`."""
        return config.algorithm

    def methods_used(self, config: RunConfig) -> list[tuple[MethodKind, str]]:
        """The kind and name of each method that its worker must have."""
        if not self.is_agent(config):
            return []
        return [(kind, getattr(config, kind)) for kind in METHOD_KEYS if config.applies(kind)]

    def learner(self, config: RunConfig) -> str:
        """Such as "Double DQN" or "random forest"."""
        return config.learner

    def hidden_sizes(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        return config.widths(len(dataset.summary.features))

    def network(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        """About how wide each layer will be, from the inputs to the outputs."""
        summary = dataset.summary
        return [summary.inputs + summary.hats(config.bins), *self.hidden_sizes(config, dataset), len(summary.classes)]

    def numbers_held(self, config: RunConfig, dataset: StoredDataset) -> int:
        """For each training record."""
        return dataset.summary.inputs

    def check(self, config: RunConfig, dataset: StoredDataset) -> None:
        """Refuse what is already known not to work, before it is queued."""
        check_is_detection(config)
        summary = dataset.summary
        if problem := summary.why_untrainable(config.task):
            raise UserError(problem)
        left_out(config, summary.features)  # which refuses a wrong name
        if config.harden or config.evasion_test:
            checked_controls(config.attacker_controls, summary)
        if config.test_on == "time" and not time_column(dataset.choices.ignored | dataset.choices.overruled):
            raise SettingsError({"test_on": NO_TIMESTAMP})
        classes, inputs = dataset.trained_classes(config), summary.inputs + summary.hats(config.bins)
        held = self.numbers_held(config, dataset)
        check_size(config, dataset.rows_used, len(summary.features), inputs, len(classes), held)
        if config.task == "binary" and len(summary.classes) > 2:
            classes = [str(summary.normal), "Attack"]
        class_weights(config, classes)

    def teach(self, before: Taught) -> Taught:
        """The further records that the weights have learned from, once this job is done."""
        return before

    @property
    def dataset_ids(self) -> set[str]:
        """The datasets that it needs, beside the run's own."""
        return set()

    def scored_on(self, run: Run) -> str | None:
        """If it is not scored on its dataset's held-out records: on what. Only runs that agree are ranked together."""
        return None

    @abstractmethod
    def name(self, run: Run, axes: Sequence[str]) -> str:
        """A default name, which says what is special about the run. `axes` are the settings that its study varies."""

    @abstractmethod
    def command(self, run: Run, workspace: Workspace) -> Command:
        """What repeats the run on the command line."""

    def again(self, run: Run) -> Again:
        return Again(self, run.parent, run.lineage)

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        """What Methods says of runs of this kind, beyond their data and settings."""
        return ["Each final model was scored once on test."]

    def references(self) -> list[str]:
        """The works that describe its game, if they are not the two papers on detection."""
        return []

    def progress(self, run: Run) -> tuple[float, str] | None:
        """The share that is done and a text, for a job whose episodes do not tell that."""
        return None

    def as_json(self, run: Run) -> dict[str, Any]:
        """Its keys among those of a run on the command line."""
        return {"kind": self.kind}

    def is_agent(self, config: RunConfig) -> bool:
        return self.method(config) == config.algorithm


class LinkedJob(Job):
    """A job that starts from another run's detector."""

    shares_weights: ClassVar[bool] = False  # it scores its parent's weights again, and so has the same curves
    trains_detector: ClassVar[bool] = False  # its parent learns further, and so needs its reward
    waits_for_parent: ClassVar[bool] = False  # it can be queued while its parent is still training

    @classmethod
    def may_change(cls, key: str) -> bool:
        """Whether the user may give this setting."""
        return False

    @abstractmethod
    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        """This job and its settings, to start from that parent. It refuses what cannot work there."""

    def started(self, run: Run, parent: Run) -> Run:
        """The run as its worker begins it. One that waited was queued before its parent's last stage was known."""
        return run.model_copy(update={"lineage": parent.stages}) if self.waits_for_parent else run

    def check(self, config: RunConfig, dataset: StoredDataset) -> None:
        """New traffic may have brought the classes that the class weights name, so training checks those."""
        super().check(config.changed({"class_weights": ""}), dataset)
