"""What training tells about itself: a point for each episode, and a report at the end."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, field_validator

from idsenv.config import RunConfig
from idsenv.data.protocol import Protocol
from idsenv.detector.evasion_report import Evasion
from idsenv.detector.held_parts import WithoutTest
from idsenv.detector.metrics import Score
from idsenv.rates import Rate

FALSE_ALARM_STEPS = [round((step / 60) ** 2, 5) for step in range(61)]
RECALL_STEPS = [step / 50 for step in range(1, 51)]
FRAMES, FRAME_CURVE = 60, 2.5  # frames come closer together at the start of a run, where it learns fastest

ScoreVariant = Literal["model", "agent", "matched"]


class VariantNames(NamedTuple):
    title: str
    ending: str  # of a column's name
    prefix: str  # of its keys on the command line
    caught: str  # its field of `AttackCount`


# With the guard on, the model is scored beside the agent alone: as it is, and lowered to the same false alarms.
VARIANTS: dict[ScoreVariant, VariantNames] = {
    "agent": VariantNames("Agent alone", ", agent alone", "agent_", "caught_by_agent"),
    "matched": VariantNames(
        "Agent alone, threshold lowered", ", agent alone, threshold lowered", "matched_", "caught_by_matched"
    ),
    "model": VariantNames("Agent plus guard", "", "", "caught"),
}


class Point(BaseModel):
    """One episode of training, in any game."""

    number: int
    updates: int  # since the run began
    seconds: float
    reward: float  # the mean per step, exploration included
    loss: float  # the algorithm's own
    epsilon: float
    greedy_reward: float  # on validation and without exploration: per record, or a simulated host's whole return


class Episode(Point):
    validation: Score


class Observer:
    """Gets what a run shows while it trains, beyond its curves. This one only keeps it."""

    def __init__(self) -> None:
        self.untrained: Episode | None = None
        self.result: Any = None
        self.frames: dict[int, bytes] = {}

    def record_untrained(self, episode: Episode) -> None:
        self.untrained = episode

    def record_result(self, so_far: Any) -> None:
        self.result = so_far

    def record_frame(self, updates: int, frame: bytes) -> None:
        self.frames[updates] = frame


class AttackCount(BaseModel):
    """One attack name's test records, and how many raised an alarm of any class."""

    name: str
    seen: bool  # in training
    hidden: bool  # unseen because the run hid it
    records: int
    caught: int
    caught_by_agent: int
    caught_by_matched: int | None = None  # by the agent alone, at the guard's false alarms


class Roc(BaseModel):
    """The alarm at every threshold, without any guard. Its steps are fixed, so that repeats can be averaged."""

    auc: float
    average_precision: float
    recall: list[float]  # at each of FALSE_ALARM_STEPS
    precision: list[float]  # at each of RECALL_STEPS


class Change(BaseModel):
    """A continued run against its parent. The old data's score afterwards is the run's own test score."""

    old_before: Score
    new_before: Score | None
    new_after: Score | None


class Scores(BaseModel):
    """What is measured of a model at the end of its training."""

    scores: dict[ScoreVariant, dict[str, Score]]  # then by part. Only "model" is there while the guard is off
    matched_threshold: float | None = None  # gives the agent alone the guard's false alarms on validation
    attacks: list[AttackCount] = []
    test_roc: Roc | None = None
    kept_features: list[str] = []  # if `top_features` chose them
    change: Change | None = None
    # With the setting `evasion_test`, and then by part. The "agent" without its guard gets only the random tries.
    # They have no example, since a bundle must hold no record.
    evasion_tests: dict[ScoreVariant, dict[str, Evasion]] = {}
    notes: list[str] = []

    @field_validator("scores")
    @classmethod
    def _check_parts(cls, scores: dict[ScoreVariant, dict[str, Score]]) -> dict[ScoreVariant, dict[str, Score]]:
        if "model" not in scores or any(parts.keys() != {"validation", "test"} for parts in scores.values()):
            raise ValueError("the model needs a validation and a test score")
        return scores

    @property
    def validation(self) -> Score:
        return self.scores["model"]["validation"]

    @property
    def test(self) -> Score:
        return self.scores["model"]["test"]

    @property
    def has_test(self) -> bool:
        return "test" in self.scores["model"]

    def without_test(self, why: str) -> Self:
        """Without all that was measured on test. Its notes stay: they count records, and quote no test score."""
        return self.model_copy(
            update={
                "scores": {variant: WithoutTest(parts, why) for variant, parts in self.scores.items()},
                "evasion_tests": {variant: WithoutTest(parts, why) for variant, parts in self.evasion_tests.items()},
                "attacks": [],
                "test_roc": None,
                "change": None,
            }
        )

    @property
    def has_guard(self) -> bool:
        return "agent" in self.scores

    def on(self, part: str) -> dict[ScoreVariant, Score]:
        return {variant: parts[part] for variant, parts in self.scores.items()}

    def without_guard(self, part: str) -> Score:
        return self.scores.get("agent", self.scores["model"])[part]

    def evasion_on(self, part: str, without_guard: bool = False) -> Evasion | None:
        """None unless the run was trained with `evasion_test`, and those records have attacks."""
        variant: ScoreVariant = "agent" if without_guard and self.has_guard else "model"
        return self.evasion_tests.get(variant, {}).get(part)

    def caught(self) -> dict[str, dict[str, float]]:
        """The share of test attacks caught, by whether training saw their name."""
        groups = {
            "seen": [attack for attack in self.attacks if attack.seen],
            "unseen": [attack for attack in self.attacks if not attack.seen],
            "hidden": [attack for attack in self.attacks if attack.hidden],
        }
        shares: dict[str, dict[str, float]] = {}
        for name, group in groups.items():
            if records := sum(attack.records for attack in group):
                shares[name] = {"records": records}
                for key in ("caught", "caught_by_agent", "caught_by_matched"):
                    if getattr(group[0], key) is not None:
                        shares[name][key] = sum(getattr(attack, key) for attack in group) / records
        return shares

    def caught_rates(self, group: str) -> dict[str, Rate]:
        """One group of `caught`, with its counts. Empty if the test records have none of that group."""
        shares = self.caught().get(group, {})
        return {key: Rate.of_share(share, shares["records"]) for key, share in shares.items() if key != "records"}


class AsBuilt(BaseModel):
    """A user's algorithm need not have the layers of the settings, or make one update at each step."""

    hidden: list[int]  # empty if it has its own network
    planned_updates: int


class Report(Scores):
    """A model's settings and its scores. With the guard on, `agent_test` and `matched_test` stand beside `test`."""

    config: RunConfig
    reward_function: str | None = None  # the name of the user's own, which took the place of the reward settings
    reward_hash: str | None = None  # of that function's source, if it was given to `train` and not registered
    protocol: Protocol
    has_own_network: bool = False  # one that is not dense ReLU, and so fits no bundle
    as_built: AsBuilt | None = None  # of a user's algorithm
    method_hashes: dict[str, str] = {}  # of the user's registered functions, by name
    parameters: int | None
    updates: int
    train_seconds: float  # first step to last, live reporting included
    scoring_microseconds: float | None = None  # for each record, with encoding and any guard
    stopped: bool
    records_seen: int | None = None  # in training, with repeats
    untrained: Episode | None = None  # episode 0: the first batch, and validation before any update

    @property
    def agent_test(self) -> Score | None:
        return self.on("test").get("agent")

    @property
    def matched_test(self) -> Score | None:
        return self.on("test").get("matched")

    def __repr__(self) -> str:
        part = "test" if self.has_test else "validation"
        return f"<Report: {part} {self.scores['model'][part].summary}; {self.protocol.text}>"

    def __str__(self) -> str:
        notes = filter(None, [*self.notes, self.test.few_records_note("test records")])
        return "\n".join([repr(self), *(f"Note: {note}" for note in notes)])
