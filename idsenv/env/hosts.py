"""Simulated hosts, made of real records as a detector sees them. Both response environments share this logic."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from gymnasium import spaces

from idsenv.config import RunConfig
from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.response import OBSERVATION, check_can_defend

ALLOW, BLOCK = 0, 1
_MEAN_RATES = np.array([0.5, 0.2, 0.07], dtype=np.float32)
_MOST_ALARMS_COUNTED = 10
_ALARM_EVIDENCE = 0.5
_GUARD_ALARM = 0.75  # the evidence of an alarm that only the novelty guard raised


def response_spaces() -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(0, 1, (len(OBSERVATION),), np.float32), spaces.Discrete(2)


@dataclass(frozen=True, repr=False)
class Evidence:
    """What a detector makes of some held-out records. Its real errors are in here.

    Each record has a value from 0 to 1, and raises an alarm above 0.5.
    """

    normal: np.ndarray
    attacks: list[np.ndarray]  # for each class of attack

    @classmethod
    def of(cls, detector: Detector, records: Records, part: str = "validation") -> Self:
        """Judge a split's validation or test records. `part` names them in a refusal."""
        is_normal = np.asarray(records.classes == detector.labels.normal)
        check_can_defend(detector.normal is not None, {part: (int(is_normal.sum()), int((~is_normal).sum()))})
        measures = detector.measure(records.frame, records.rows, novelty=detector.cutoff is not None)
        margins = detector.margins(measures.q)[1] - detector.alarm_threshold
        values = np.clip(margins / 4 + 0.5, 0, 1).astype(np.float32)
        values[detector.decide(measures).unfamiliar] = _GUARD_ALARM
        codes = records.classes.codes
        return cls(values[is_normal], [values[codes == code] for code in np.unique(codes[~is_normal])])

    def __repr__(self) -> str:
        return f"<Evidence: {len(self.normal):,} normal records, {sum(map(len, self.attacks)):,} attacks>"


class HostObservations(np.ndarray):
    """What a blocking rule sees after a flow: a row for each host, with the agent's six numbers as its columns.

    It also has the hosts' history by name. None of it holds the truth, or a flow that is still to come.

    Attributes:
        evidence: from 0 to 1, with a row for each host and a column for each flow so far. The latest is the last.
        alarms: the same table, as True where the evidence is above 0.5.
        flows_left: how many flows each host has still to send.
    """

    evidence: np.ndarray
    alarms: np.ndarray
    flows_left: int


@dataclass(frozen=True)
class Hosts:
    """Whole episodes, with a row for each host and a column for each flow. A block only cuts a row short."""

    evidence: np.ndarray
    takeover: np.ndarray  # the first flow under an attacker's control; for an innocent host, the number of flows
    config: RunConfig

    @classmethod
    def simulate(cls, evidence: Evidence, config: RunConfig, count: int, rng: np.random.Generator) -> Self:
        flows = config.host_flows
        # Evenly spread draws, so that even a few hundred hosts have the right share of attackers, early and late.
        draws = (rng.permutation(count) + rng.random()) / count / config.attacker_share
        takeover = np.where(draws < 1, (draws * (flows // 2)).astype(int), flows)
        values = rng.choice(evidence.normal, (count, flows))
        is_attack = (np.arange(flows) >= takeover[:, None]) & (rng.random((count, flows)) >= config.stealth)
        attack_class = rng.integers(len(evidence.attacks), size=count)
        for number, attacks in enumerate(evidence.attacks):
            places = is_attack & (attack_class == number)[:, None]
            values[places] = rng.choice(attacks, np.count_nonzero(places))
        return cls(values, takeover, config)

    def __len__(self) -> int:
        return len(self.takeover)

    @property
    def flows(self) -> int:
        return self.config.host_flows

    @property
    def is_attacker(self) -> np.ndarray:
        return self.takeover < self.flows

    @property
    def alarms(self) -> np.ndarray:
        return self.evidence > _ALARM_EVIDENCE

    @cached_property
    def observations(self) -> np.ndarray:
        """What the agent sees at each flow of each host, in the order of `OBSERVATION`. It never holds the truth."""
        flow = np.arange(self.flows)
        seen = np.empty((len(self), self.flows, len(OBSERVATION)), dtype=np.float32)
        seen[:, :, 0] = self.evidence
        for place, rate in enumerate(_MEAN_RATES, 1):
            weights = np.triu(rate * (1 - rate) ** np.abs(flow - flow[:, None]))  # of each flow, in each later mean
            seen[:, :, place] = np.minimum(self.evidence @ weights.astype(np.float32), 1)
        seen[:, :, 4] = np.minimum(self.alarms.cumsum(axis=1, dtype=np.float32) / _MOST_ALARMS_COUNTED, 1)
        seen[:, :, 5] = 1 - flow / self.flows
        return seen

    def seen_after(self, flow: int) -> HostObservations:
        """Copies, so that a rule can neither change the hosts nor reach their later flows."""
        seen = self.observations[:, flow].copy().view(HostObservations)
        seen.evidence = self.evidence[:, : flow + 1].copy()
        seen.alarms = seen.evidence > _ALARM_EVIDENCE
        seen.flows_left = self.flows - flow - 1
        return seen

    @cached_property
    def rewards(self) -> np.ndarray:
        """What allowing each flow earns."""
        config = self.config
        since = np.arange(self.flows) - self.takeover[:, None]  # flows since the takeover
        damage = np.where(since >= config.harmless_flows, np.float32(-config.damage_cost), np.float32(0))
        return np.where(since < 0, np.float32(config.clean_reward), damage)

    @cached_property
    def returns(self) -> np.ndarray:
        """Each host's return if it is blocked at each flow. The last column is for never blocking."""
        returns = np.pad(self.rewards.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
        returns[:, :-1] -= self.config.block_cost
        return returns

    def mean_return(self, blocked_at: np.ndarray) -> float:
        return float(self.returns[np.arange(len(self)), blocked_at].mean())


def first_block(would_block: np.ndarray) -> np.ndarray:
    """For each host, the first flow at which a policy blocks, or the number of flows if it never does."""
    return np.where(would_block.any(axis=1), would_block.argmax(axis=1), would_block.shape[1])


class HostEpisodes:
    """Follows `size` hosts at a time. A host that is blocked, or has sent its last flow, gives way to a new one."""

    def __init__(self, evidence: Evidence, config: RunConfig, size: int, rng: np.random.Generator) -> None:
        self._evidence, self._config, self.rng = evidence, config, rng
        self._observations = np.empty((0, len(OBSERVATION)), dtype=np.float32)
        self._rewards = np.empty(0, dtype=np.float32)
        self._places = np.empty(0, dtype=np.int64)  # of the flows on show, among those of all hosts in a row
        self._used = 0
        self._size = size
        self._places = self._new_hosts(size)

    @property
    def shown(self) -> np.ndarray:
        return self._observations.take(self._places, axis=0)

    def restart(self) -> None:
        self._places = self._new_hosts(self._size)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each action's reward, and whether its host's episode is over."""
        is_blocked = actions == BLOCK
        rewards = np.where(is_blocked, np.float32(-self._config.block_cost), self._rewards.take(self._places))
        is_over = is_blocked | ((self._places + 1) % self._config.host_flows == 0)
        starts = self._new_hosts(int(is_over.sum()))
        self._places += 1
        self._places[is_over] = starts
        return rewards, is_over

    def _new_hosts(self, count: int) -> np.ndarray:
        """The places of their first flows. Hosts are simulated many at a time, and none is used twice."""
        flows = self._config.host_flows
        if (self._used + count) * flows > len(self._rewards):
            hosts = Hosts.simulate(self._evidence, self._config, 8 * self._size, self.rng)
            on_show = (self._places - self._places % flows)[:, None] + np.arange(flows)
            observations = np.concatenate([self._observations[on_show], hosts.observations])
            self._observations = observations.reshape(-1, len(OBSERVATION))
            self._rewards = np.concatenate([self._rewards[on_show.ravel()], hosts.rewards.ravel()])
            self._used = len(self._places)
            self._places = np.arange(self._used) * flows + self._places % flows
        self._used += count
        return np.arange(self._used - count, self._used) * flows
