"""Every setting of a run, once: its range, its help text and the presets."""

import difflib
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from idsenv.errors import UserError

MAX_WIDTH = 4096
MAX_LAYERS = 8
MAX_STEPS = 1_000_000
PUBLISHED_RATIOS = ("sqrt", "1/2", "2/3", "1", "3/2")

Task = Literal["multiclass", "binary"]
Scaling = Literal["log-standard", "standard", "minmax"]
Balance = Literal["none", "sqrt", "equal"]


def _setting(default: Any, group: str, title: str, text: str, **limits: Any) -> Any:
    return Field(default, title=title, description=text, json_schema_extra={"group": group}, **limits)


def _reward(default: float, title: str, when: str) -> Any:
    return _setting(default, "Rewards", title, f"The reward when {when}.", ge=-1000, le=1000)


class SettingsError(UserError):
    """Impossible settings, by key, so that a form can put each message beside its field."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("\n".join(f"{key}: {problem}" for key, problem in problems.items()))
        self.problems = problems


class RunConfig(BaseModel):
    """The settings of one run. The defaults are the `recommended` preset."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    hidden_ratio: str | None = _setting(
        "2.5", "Headline", "Hidden-neuron ratio",
        "Neurons in each hidden layer, per feature of the dataset: a number, a fraction such as 2/3, or sqrt for the "
        "square root of the number of features.",
    )  # fmt: skip
    gamma: float = _setting(
        0.001, "Headline", "Discount factor (gamma)",
        "How much the next record's value counts in each target. A verdict never changes which record comes next, so "
        "gamma cannot change the best policy: it only makes the targets larger and noisier.",
        ge=0, lt=1,
    )  # fmt: skip
    epsilon_decay: float = _setting(
        0.6, "Headline", "Epsilon decay",
        "Epsilon, the share of verdicts given at random, is multiplied by this after each episode. Near 1 the agent "
        "keeps exploring for longer.",
        gt=0, le=1,
    )  # fmt: skip

    hidden_layers: int = _setting(
        2, "Network", "Hidden layers", "How many hidden layers of the width that the ratio gives.", ge=1, le=MAX_LAYERS
    )
    counted_features: int = _setting(
        400, "Network", "Most features counted",
        "The ratio counts at most this many features, so that a very wide dataset still gets a network that can train.",
        ge=1, le=2000,
    )  # fmt: skip
    hidden: str | None = _setting(
        None, "Network", "Explicit widths", "The width of each hidden layer, such as 100x100. Replaces the ratio."
    )
    dropout: float = _setting(
        0.0, "Network", "Dropout",
        "The share of hidden neurons switched off at random in each update, against overfitting.",
        ge=0, lt=1,
    )  # fmt: skip
    output_relu: bool = _setting(
        False, "Network", "ReLU on the output",
        "Cuts negative Q-values to zero in updates, as Alavizadeh et al. describe. With negative rewards it can "
        "silence every output. Verdicts are read before it.",
    )  # fmt: skip

    episodes: int = _setting(
        80, "Schedule", "Episodes", "How long to train. Each episode adds one point to the curves.", ge=1, le=100_000
    )
    steps_per_episode: int | Literal["pass"] = _setting(
        50, "Schedule", "Steps per episode",
        "A step is one batch of verdicts and one update. Give a number, or pass for once over the training data.",
    )  # fmt: skip
    batch_size: int = _setting(
        500, "Schedule", "Batch size", "Records judged in each step, and records learned from in each update.",
        ge=1, le=100_000,
    )  # fmt: skip
    epsilon_start: float = _setting(
        0.9, "Schedule", "Epsilon at the start", "The share of verdicts given at random in the first episode.",
        ge=0, le=1,
    )  # fmt: skip
    epsilon_min: float = _setting(0.05, "Schedule", "Epsilon floor", "Epsilon never decays below this.", ge=0, le=1)

    learning_rate: float = _setting(
        0.01, "Learning", "Learning rate", "The size of each step of the Adam optimiser.", gt=0
    )
    learning_schedule: Literal["cosine", "constant"] = _setting(
        "cosine", "Learning", "Learning-rate schedule",
        "Cosine lowers the rate smoothly to zero by the last step, which settles the curves.",
    )  # fmt: skip
    weight_decay: float = _setting(
        0.0, "Learning", "L2 strength", "Pulls the weights towards zero, against overfitting.", ge=0, le=1
    )
    replay_size: int = _setting(
        100_000, "Learning", "Replay size", "How many of the latest verdicts are kept to learn from.",
        ge=1, le=10_000_000,
    )  # fmt: skip
    target_update: int = _setting(
        50, "Learning", "Target update", "Steps between copies of the network into the target network.",
        ge=1, le=MAX_STEPS,
    )  # fmt: skip
    seed: int = _setting(
        0, "Learning", "Seed", "Fixes the first weights and every random draw: the same seed gives the same model.",
        ge=0, le=2**31 - 1,
    )  # fmt: skip

    task: Task = _setting(
        "multiclass", "Data", "Task", "Multiclass names the class of each record. Binary only says alarm or no alarm."
    )
    scaling: Scaling = _setting(
        "log-standard", "Data", "Scaling",
        "How numbers are brought to one scale. Log-standard tames byte counts that span many orders of magnitude; "
        "minmax is what both papers use.",
    )  # fmt: skip
    class_balance: Balance = _setting(
        "sqrt", "Data", "Class balance",
        "How often each class is shown: as often as it occurs (none), by the square root of its size, or equally.",
    )  # fmt: skip
    test_on: Literal["dataset", "random"] = _setting(
        "dataset", "Data", "Test records",
        "Dataset uses the test file or the split chosen for the dataset. Random sets any test file aside and holds "
        "out part of the training file, which usually scores far higher.",
    )  # fmt: skip
    split_seed: int = _setting(
        0, "Data", "Split seed", "Fixes which records are held out, apart from the training seed.", ge=0, le=2**31 - 1
    )

    hide: str = _setting(
        "", "Data", "Attacks to hide",
        "Classes or attack names, with semicolons between, to keep out of training and validation. The test then shows "
        "how many attacks are caught that were never seen.",
        max_length=2000,
    )  # fmt: skip

    alarm_threshold: float = _setting(
        0.0, "Decision rule", "Alarm threshold",
        "An alarm is raised when the best attack's Q-value is more than this above normal's. Lower catches more "
        "attacks and raises more false alarms.",
        ge=-1e6, le=1e6,
    )  # fmt: skip
    novelty_budget: float = _setting(
        0.0, "Decision rule", "Novelty budget",
        "The share of normal traffic that the novelty guard may flag as unfamiliar, to catch attacks that the agent "
        "never saw. 0 is off.",
        ge=0, le=0.5,
    )  # fmt: skip

    reward_right_normal: float = _reward(1.0, "Right normal", "a normal record is let through")
    reward_false_alarm: float = _reward(-1.0, "False alarm", "a normal record raises an alarm")
    reward_caught_attack: float = _reward(1.0, "Caught attack", "an attack is given its right class")
    reward_missed_attack: float = _reward(-1.0, "Missed attack", "an attack is let through as normal")
    reward_wrong_class: float = _reward(-1.0, "Wrong attack class", "an attack is taken for another attack")

    @model_validator(mode="before")
    @classmethod
    def _widths_replace_the_default_ratio(cls, values: Any) -> Any:
        return {"hidden_ratio": None, **values} if isinstance(values, dict) and values.get("hidden") else values

    @field_validator("hidden_ratio")
    @classmethod
    def _check_ratio(cls, value: str | None) -> str | None:
        text = (value or "").replace(" ", "").lower()
        is_number = re.fullmatch(r"\d{0,6}\.?\d{1,20}|\d{1,6}/[1-9]\d{0,5}", text) and Fraction(text) > 0
        if text and text != "sqrt" and not is_number:
            raise ValueError("Give a plain number above 0 such as 1.5, a fraction such as 2/3, or sqrt.")
        return text or None

    @field_validator("hidden")
    @classmethod
    def _check_widths(cls, value: str | None) -> str | None:
        text = (value or "").replace(" ", "").lower().replace("×", "x")
        widths = text.split("x")
        if text and (len(widths) > MAX_LAYERS or not all(_is_count(width, MAX_WIDTH) for width in widths)):
            raise ValueError(f"Give up to {MAX_LAYERS} widths from 1 to {MAX_WIDTH:,}, such as 100x100.")
        return text or None

    @field_validator("steps_per_episode", mode="before")
    @classmethod
    def _check_steps(cls, value: Any) -> int | str:
        text = str(value).strip().lower()
        if text != "pass" and not _is_count(text, MAX_STEPS):
            raise ValueError(f"Give a whole number from 1 to {MAX_STEPS:,}, or pass.")
        return text if text == "pass" else int(text)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.hidden is None) == (self.hidden_ratio is None):
            raise SettingsError({"hidden_ratio": "Give either a ratio or explicit widths."})
        if self.epsilon_min > self.epsilon_start:
            raise SettingsError({"epsilon_min": "The floor cannot be above epsilon at the start."})
        if self.replay_size < self.batch_size:
            raise SettingsError({"replay_size": "The replay must hold at least one batch."})
        return self

    def changed(self, changes: Mapping[str, Any]) -> "RunConfig":
        """A checked copy. Setting one of `hidden` and `hidden_ratio` clears the other."""
        values = self.model_dump()
        for key, value in changes.items():
            if key not in values:
                close = difflib.get_close_matches(key, values, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(values)}."
                raise SettingsError({key: f"There is no such setting. {hint}"})
            if key in ("hidden", "hidden_ratio") and value not in (None, ""):
                values.update(hidden=None, hidden_ratio=None)
            values[key] = value
        try:
            return RunConfig(**values)
        except ValidationError as error:
            raise SettingsError(_problems(error)) from None

    def widths(self, n_features: int) -> list[int]:
        """The hidden widths for a dataset. Ratios count source features, not one-hot columns."""
        if self.hidden_ratio is None:
            return [int(width) for width in str(self.hidden).split("x")]
        n_features = min(n_features, self.counted_features)
        exact = math.sqrt(n_features) if self.hidden_ratio == "sqrt" else Fraction(self.hidden_ratio) * n_features
        width = max(1, round(exact))
        if width > MAX_WIDTH:
            raise SettingsError({"hidden_ratio": f"That makes {width:,} neurons a layer; the limit is {MAX_WIDTH:,}."})
        return [width] * self.hidden_layers

    def steps(self, n_records: int) -> int:
        """Steps in one episode, for a training set of this size."""
        if self.steps_per_episode == "pass":
            return math.ceil(n_records / self.batch_size)
        return self.steps_per_episode

    @property
    def hidden_attacks(self) -> list[str]:
        return [name.strip() for name in self.hide.split(";" if ";" in self.hide else ",") if name.strip()]

    def epsilon(self, episodes_done: int) -> float:
        return max(self.epsilon_min, self.epsilon_start * self.epsilon_decay**episodes_done)

    def differences(self, other: "RunConfig") -> dict[str, Any]:
        """The changes that turn `other` into this configuration."""
        return {key: value for key, value in self if value != getattr(other, key) and value is not None}


def _is_count(text: str, most: int) -> bool:
    return text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most


def _problems(error: ValidationError) -> dict[str, str]:
    problems: dict[str, str] = {}
    for item in error.errors():
        cause = item.get("ctx", {}).get("error")
        if isinstance(cause, SettingsError):
            problems |= cause.problems
        else:
            problems[str(item["loc"][0])] = str(cause or item["msg"].replace("Input should", "It must") + ".")
    return problems


_AS_IN_BOTH_PAPERS = {"scaling": "minmax", "class_balance": "none", "learning_schedule": "constant"}

PRESETS: dict[str, RunConfig] = {
    "recommended": RunConfig(),
    "zero-day": RunConfig(novelty_budget=0.05),
    "gulmez-2021": RunConfig().changed({
        **_AS_IN_BOTH_PAPERS, "task": "binary", "hidden_ratio": "2/3", "hidden_layers": 1, "learning_rate": 0.01,
        "weight_decay": 1e-5, "dropout": 0.3, "episodes": 30, "steps_per_episode": "pass", "batch_size": 1000,
        "gamma": 0.9, "epsilon_decay": 0.8,
    }),
    "alavizadeh-2022": RunConfig().changed({
        **_AS_IN_BOTH_PAPERS, "hidden": "100x100", "learning_rate": 0.001, "episodes": 200, "steps_per_episode": 100,
        "gamma": 0.001, "epsilon_decay": 0.99, "epsilon_min": 0,
    }),
}  # fmt: skip


def preset(name: str = "recommended", **changes: Any) -> RunConfig:
    """A preset by name, with any settings changed."""
    if name not in PRESETS:
        raise UserError(f"There is no preset named {name!r}. The presets are: {', '.join(PRESETS)}.")
    return PRESETS[name].changed(changes)


def nearest_preset(config: RunConfig) -> str:
    return min(PRESETS, key=lambda name: len(config.differences(PRESETS[name])))
