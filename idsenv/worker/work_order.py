"""What the work of a run is given."""

from collections.abc import Callable
from dataclasses import dataclass

from idsenv.data import Dataset, Split
from idsenv.detector import Model
from idsenv.detector.report import Observer, Point
from idsenv.errors import UserError
from idsenv.store import Run


@dataclass(frozen=True)
class WorkOrder:
    """All that a job needs. One without a parent can be done on another computer."""

    run: Run
    split: Split
    on_episode: Callable[[Point], None]
    should_stop: Callable[[], bool]
    observer: Observer
    parent: Model | None = None
    datasets: Callable[[str], Dataset] | None = None  # by id

    @property
    def parent_model(self) -> Model:
        if self.parent is None:
            raise UserError(f"This run is {self.run.job.title}, and needs its detector. It cannot run on a cluster.")
        return self.parent
