"""What every type of result can tell. The command line, exports, reports and Compare know results only through this."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import pandas as pd
from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.errors import UserError
from idsenv.results.metrics import Metric

if TYPE_CHECKING:
    from idsenv.store import Run


class Table(NamedTuple):
    """For the terminal, LaTeX and reports. The first column names each row, and the others are figures."""

    caption: str
    rows: pd.DataFrame


class ComparedColumn(NamedTuple):
    """One figure in the table of a comparison."""

    records: str  # validation, test, or unseen for the test attacks that training never saw
    title: str
    ending: str = ""  # names the variant, if the figure is not of the whole model

    @property
    def heading(self) -> str:
        return f"{self.records} {self.title}{self.ending}"


class Rivals(NamedTuple):
    """Plain rules that were scored in the same run as the agent."""

    in_short: str  # who is ahead, as a clause without figures
    verdict: str
    table: Table
    values: dict[str, float]  # each one's mean of the ranked value


class Result(BaseModel):
    # The stored curves that mean something for this result, each with its name in an export.
    curve_names: ClassVar[Mapping[str, str]] = {}
    compared_curves: ClassVar[tuple[str, ...]] = ()  # those that Compare draws
    empty_json: ClassVar[Mapping[str, Any]] = {}  # the keys of `as_json`, as a run without such a result has them

    notes: list[str] = []

    @classmethod
    def of(cls, run: Run) -> Self:
        """A run's result, for code that has been chosen by this type."""
        assert isinstance(run.result, cls)
        return run.result

    @property
    def is_scored(self) -> bool:
        """False while it holds only what a running job has shown so far."""
        return True

    @classmethod
    def ranked_metric(cls, config: RunConfig) -> Metric | None:
        """The figure that ranks such runs against each other. None if they cannot be ranked."""
        return None

    @classmethod
    def ranked_name(cls, config: RunConfig) -> str | None:
        ranked = cls.ranked_metric(config)
        return ranked.title if ranked else None

    @classmethod
    def ranking_choices(cls) -> list[Metric]:
        """Every figure that the user can rank such runs by."""
        return []

    @classmethod
    def chosen_metric(cls, name: str, config: RunConfig) -> Metric:
        """The one that the user named, or the usual one for an empty name."""
        if not name and (usual := cls.ranked_metric(config)):
            return usual
        key = name.strip().lower().replace("-", "_").replace(" ", "_")
        for choice in cls.ranking_choices():
            if key in (choice.key, *choice.other_keys):
                return choice
        keys = ", ".join(" or ".join([choice.key, *choice.other_keys]) for choice in cls.ranking_choices())
        raise UserError(f"These runs cannot be ranked by '{name}'. Choose one of: {keys}.")

    def score_on(self, part: str) -> Any:
        """What its metrics are read from, on validation or on test."""
        raise UserError("This kind of run has no single score on validation or on test.")

    def measured(self, metric: Metric, part: str) -> float | None:
        """None if it has no such figure."""
        return None if metric.subject == "evasion" else metric.measured(self.score_on(part))

    def compared_figures(self, first: Sequence[Metric], with_test: bool) -> dict[ComparedColumn, float]:
        """The columns of a comparison's table: those of the `first` metrics, and then the usual ones."""
        return {}

    @classmethod
    def rivals(cls, runs: Sequence[Run], part: str) -> Rivals | None:
        """For one run, or for the repeats of one."""
        return None

    @classmethod
    def latest_point(cls, run: Run, curves: Mapping[str, list[float]]) -> str:
        """How a run that is learning does on validation, from its last episode."""
        return ""

    @abstractmethod
    def without_test(self, why: str) -> Self:
        """A copy with nothing that was measured on test. Asking it for a test figure raises `why` as a `UserError`."""

    def without_records(self) -> Self:
        """A copy that holds no record of the data."""
        return self

    @abstractmethod
    def conclusion(self, run: Run) -> str:
        """What was found, in one or two plain sentences."""

    def remarks(self, run: Run) -> list[str]:
        """What else a reader must know beside the tables."""
        return self.notes

    @abstractmethod
    def tables(self, run: Run) -> list[Table]:
        """The figures behind the conclusion."""

    @abstractmethod
    def all_figures(self, run: Run) -> pd.DataFrame:
        """Every figure as a plain number, for a spreadsheet."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """Its keys among those of a run on the command line."""
