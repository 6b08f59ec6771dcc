"""The kinds of run. Each is one module, and `AnyJob` is the only list of them."""

from typing import Annotated, get_args

from pydantic import Field

from idsenv.config import RunConfig
from idsenv.kinds.added import Added
from idsenv.kinds.baseline import Baseline
from idsenv.kinds.continued import Continue
from idsenv.kinds.defend import Defend
from idsenv.kinds.evade import Evade
from idsenv.kinds.experiment import Experiment
from idsenv.kinds.job import Job, LinkedJob
from idsenv.kinds.own_model import OwnModel
from idsenv.kinds.review import ReviewRound
from idsenv.kinds.rule import Rule
from idsenv.kinds.trace import RecordTrace
from idsenv.kinds.train import Train
from idsenv.methods import METHODS

__all__ = [
    "KINDS",
    "Added",
    "AnyJob",
    "Baseline",
    "Continue",
    "Defend",
    "Evade",
    "Experiment",
    "Job",
    "LinkedJob",
    "OwnModel",
    "RecordTrace",
    "ReviewRound",
    "Rule",
    "Train",
    "job_for",
]

_Jobs = Train | Baseline | OwnModel | Added | RecordTrace | Rule | Continue | ReviewRound | Experiment | Defend | Evade
AnyJob = Annotated[_Jobs, Field(discriminator="kind")]
KINDS: dict[str, type[Job]] = {job.model_fields["kind"].default: job for job in get_args(_Jobs)}


def job_for(method: str, config: RunConfig) -> Job:
    """What one setting of a study asks for."""
    if config.game == "response":
        return Defend()
    # A user's method may not be registered now, and then only the settings tell which kind it is.
    is_agent = METHODS[method].is_agent if METHODS[method].is_built_in else method == config.algorithm
    return Train() if is_agent else Baseline(baseline=method)
