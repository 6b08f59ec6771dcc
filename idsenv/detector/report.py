"""What training tells about itself: a point for each episode, and a report at the end."""

from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.split import Protocol
from idsenv.detector.metrics import Score


class Episode(BaseModel):
    number: int
    updates: int  # since the run began
    seconds: float
    reward: float  # the mean per record, exploration included
    loss: float  # the mean squared Bellman error
    epsilon: float
    validation: Score


class Report(BaseModel):
    config: RunConfig
    protocol: Protocol
    parameters: int | None
    updates: int
    train_seconds: float  # first step to last, live reporting included
    stopped: bool
    validation: Score
    test: Score
