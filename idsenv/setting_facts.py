"""What a setting carries. Every list of settings is made from these facts, so a new setting is written only once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from pydantic import Field

from idsenv.methods import Ability
from idsenv.references import REFERENCES

ANY_OTHER = "any other value"


class Group(StrEnum):
    """The subject of a setting."""

    ALGORITHM = "Algorithm"
    NETWORK = "Network"
    SCHEDULE = "Schedule"
    LEARNING = "Learning"
    DATA = "Data"
    RULE = "Decision rule"
    REWARDS = "Rewards"
    HOSTS = "Hosts"


Role = Literal[
    "split",  # chooses the records
    "encoder",  # makes the inputs
    "network",  # gives the network its shape
    "training",  # changes the weights
    "rule",  # changes the verdicts, and needs no training
    "scoring",  # adds a measurement, and changes neither weights nor verdicts
    "hosts",  # makes the response game
]


@dataclass(frozen=True)
class Facts:
    """What a setting carries beside its title, help text and range."""

    group: Group
    # Its sentence in the Methods text, which must stand alone: a text with {} for the value, a text for each choice,
    # or a function of the value.
    methods: str | Mapping[str, str] | Callable[[Any], str]
    role: Role = "training"
    off: str = ""  # if 0, False or "" switches it off: its name in the sentence "We used no ..."
    needs: tuple[str, ...] = ()  # other settings. Unless one of them is on, this one has no effect
    only_with: Ability | None = None  # an algorithm that lacks this does not use it
    for_baselines: bool = False  # it helps any learner, so a baseline is trained with each value that the agents have
    names_learner: bool = False  # it is part of a name such as "Double DQN"
    is_seed: bool = False
    plain_name: Callable[[Any], str] | None = None  # names a run by its value, in the place of key=value
    cite: str = ""  # a key of REFERENCES, cited when the setting is switched on or is not at its default
    cite_by_choice: Mapping[str, str] = field(default_factory=dict)
    choices: Callable[[], Sequence[str]] | None = None  # if they can grow while the program runs; else use a Literal

    shown: Literal["headline", "common", "when searched"] = "when searched"  # on the Train page
    suggested: Sequence[Any] = ()  # for a study. A switch or a choice suggests all of its values by itself
    step: float = 0.1  # of the buttons beside a decimal number
    example: str = ""  # shown in an empty field

    def sentence(self, value: Any) -> str:
        if callable(self.methods):
            return self.methods(value)
        template = self.methods
        if not isinstance(template, str):
            template = template[value if value in template else ANY_OTHER]
        return template.format(f"{value:.15g}" if isinstance(value, float) else value)


def setting(default: Any, group: Group, title: str, help: str, **options: Any) -> Any:
    """A field of `RunConfig`. The options are the fields of `Facts`, and pydantic's limits such as `ge` and `le`."""
    limits = {name: options.pop(name) for name in ("ge", "gt", "le", "lt", "max_length") if name in options}
    facts = Facts(group, **options)
    if facts.cite:
        help += f" See {REFERENCES[facts.cite].short}."
    new_field = Field(default, title=title, description=help, **limits)
    new_field.metadata.append(facts)
    return new_field
