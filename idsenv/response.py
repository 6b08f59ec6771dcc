"""The response game as plain data: what the agent sees, its rivals, and how a policy did."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from idsenv.errors import UserError
from idsenv.methods import RULES
from idsenv.rates import Rate

BUILT_IN_RULES = tuple(name for name, rule in RULES.items() if rule.is_built_in)  # every defender is compared with them
POLICIES = {
    "agent": "The agent",
    **{name: RULES[name].title for name in BUILT_IN_RULES},
    "oracle": "Oracle: knows the truth",  # which no real network could use
}
OBSERVATION = (
    "this flow's evidence: the detector's alarm margin less its threshold, cut to -2..2 and rescaled to 0..1",
    "the running mean of the evidence, at rate 0.5 and starting from 0",
    "the same at rate 0.2",
    "the same at rate 0.07",
    "the alarms so far, divided by 10 and at most 1",
    "the share of the host's flows that are left, this one included",
)
ACTIONS = 2  # allow and block
MAP_SHAPE = (14, 20)  # steps of evidence, and of time
LANES = 12
FEWEST_RECORDS = 30
_EMPTY_CELL = 255


class HostScore(BaseModel):
    """How one policy did on some simulated hosts."""

    mean_return: float
    innocent_blocked: float  # as a share of the innocent hosts
    stopped_in_time: float  # the share of attackers that were blocked before any damage
    confusion: list[list[int]]  # rows: innocent, attacker. Columns: allowed, blocked before any damage, blocked late

    @property
    def rates(self) -> dict[str, Rate]:
        """The fields that are shares of some hosts, with their counts."""
        innocent, attackers = map(sum, self.confusion)
        return {
            "innocent_blocked": Rate.of_share(self.innocent_blocked, innocent),
            "stopped_in_time": Rate.of_share(self.stopped_in_time, attackers),
        }


class Lane(BaseModel):
    """One simulated host, to show."""

    alarms: list[int]  # the flows that raised one
    takeover: int | None
    blocked_at: dict[str, int]  # by each rule. The number of flows stands for never


class Arena(BaseModel):
    """What is known before the agent learns. It all comes from validation records."""

    rules: dict[str, str]  # each tuned rule, in words
    returns: dict[str, float]  # of the rules and the untrained agent, on the hosts of the agent's learning curve
    lanes: list[Lane]

    @property
    def own_rules(self) -> list[str]:
        """The user's rules that were scored. They need not be registered now."""
        return [name for name in self.returns if name not in POLICIES]

    @property
    def policies(self) -> list[str]:
        return ["agent", *BUILT_IN_RULES, *self.own_rules, "oracle"]


class PolicyFrame(NamedTuple):
    """The agent's policy at one moment of training."""

    blocking: np.ndarray  # the share of flows at which it blocks, by evidence and time. NaN where no flow falls
    blocked_at: np.ndarray  # for each lane

    def to_bytes(self) -> bytes:
        cells = np.where(np.isnan(self.blocking), _EMPTY_CELL, np.round(self.blocking * 100))
        return zlib.compress(np.append(cells, self.blocked_at).astype(np.uint8).tobytes(), 1)

    @classmethod
    def of(cls, packed: bytes) -> Self:
        cells, blocked_at = np.split(np.frombuffer(zlib.decompress(packed), np.uint8), [MAP_SHAPE[0] * MAP_SHAPE[1]])
        return cls(np.where(cells == _EMPTY_CELL, np.nan, cells / 100).reshape(MAP_SHAPE), blocked_at.astype(int))


def policy_title(name: str) -> str:
    """A rule of the user's is known by its own name."""
    return POLICIES.get(name, name)


def check_can_defend(has_normal_class: bool, counts: Mapping[str, tuple[int, int]]) -> None:
    """`counts` gives the normal and the attack records of each held-out part."""
    if not has_normal_class:
        raise UserError(
            "This detector has no normal class, so it raises no alarms and there are no innocent hosts. "
            "Name the normal class of its dataset, and train it again."
        )
    for part, (normal, attacks) in counts.items():
        if min(normal, attacks) < FEWEST_RECORDS:
            raise UserError(
                f"This detector has too few held-out records to simulate hosts: its {part} records are {normal:,} "
                f"normal ones and {attacks:,} attacks, and {FEWEST_RECORDS} of each are needed. Train it on more data."
            )
