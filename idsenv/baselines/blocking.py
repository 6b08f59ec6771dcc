"""Rules that decide when to block a host, and their tuning. `RULES` names the built-in ones beside the user's."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from idsenv.env.hosts import Hosts, first_block
from idsenv.errors import UserError
from idsenv.methods import RULES
from idsenv.response import BUILT_IN_RULES, HostScore
from idsenv.words import counted, listed

Statistic = Callable[[Hosts], np.ndarray]  # a value for each flow of each host

_DRIFTS = np.arange(1, 17) * 0.05
_LIMITS = np.geomspace(0.05, 12, 40).round(2)
_MOST_ALARMS = 16
_MOST_COMBINATIONS = 1000  # of the parameters of a user's rule
_ALLOWED, _IN_TIME, _LATE = 0, 1, 2  # the columns of a `HostScore`'s confusion matrix


class BlockingRule(NamedTuple):
    """Blocks when a statistic reaches a limit, except in a host's last flows, when a block may no longer pay."""

    statistic: Statistic
    limit: float
    last_flows: int = 0
    text: str = ""  # what it was tuned to. Empty if it has nothing to tune

    def blocked_at(self, hosts: Hosts) -> np.ndarray:
        return _unless_too_late(first_block(self.statistic(hosts) >= self.limit), hosts, self.last_flows)


Candidates = Iterator[tuple[BlockingRule, np.ndarray]]  # each way to set a rule, and where it blocks the tuning hosts


def alarms_within(window: int, hosts: Hosts) -> np.ndarray:
    """The alarms among the latest flows, as fail2ban counts failures within its `findtime`."""
    so_far = hosts.alarms.cumsum(axis=1, dtype=np.float32)
    return np.asarray(so_far - np.pad(so_far, ((0, 0), (window, 0)))[:, : hosts.flows])


def cusum(drift: float, hosts: Hosts) -> np.ndarray:
    """Page's cumulative sum: add each flow's evidence less the drift, and never go below zero."""
    sums = (hosts.evidence - np.float32(drift)).cumsum(axis=1)
    return np.asarray(sums - np.minimum(np.minimum.accumulate(sums, axis=1), 0))


def never_rule(hosts: Hosts) -> Candidates:
    rule = BlockingRule(partial(alarms_within, 1), np.inf)
    yield rule, rule.blocked_at(hosts)


def first_alarm_rule(hosts: Hosts) -> Candidates:
    rule = BlockingRule(partial(alarms_within, 1), 1)
    yield rule, rule.blocked_at(hosts)


def k_alarms_rule(hosts: Hosts) -> Candidates:
    windows = np.unique(np.geomspace(1, hosts.flows, 12).round().astype(int)).tolist()
    counts = {f"k = {{:g}}, within {counted(window, 'flow')}": partial(alarms_within, window) for window in windows}
    return _with_each_limit(hosts, counts, range(1, _MOST_ALARMS + 1))


def cusum_rule(hosts: Hosts) -> Candidates:
    sums = {f"a sum of {{:g}}, with drift {drift:.2f}": partial(cusum, drift) for drift in _DRIFTS}
    return _with_each_limit(hosts, sums, _LIMITS)


def tuned_rules(
    hosts: Hosts, own_rules: Sequence[str] = (), should_stop: Callable[[], bool] | None = None
) -> dict[str, BlockingRule]:
    """Each rule that has parameters is the best of a full grid on these hosts."""
    rules = {}
    for name in (*BUILT_IN_RULES, *own_rules):
        builder = RULES[name].load_builder()
        candidates = builder(hosts) if RULES[name].is_built_in else _own_rule(builder, hosts, should_stop)
        rules[name] = _best(candidates, hosts)
    return rules


def blocks_of(rules: dict[str, BlockingRule], hosts: Hosts) -> dict[str, np.ndarray]:
    """Where each rule blocks, and the oracle. That one picks the best moment for each host, and no rule can beat it."""
    never = hosts.returns[:, -1] >= hosts.returns.max(axis=1)
    oracle = np.where(never, hosts.flows, hosts.returns.argmax(axis=1))
    return {name: rule.blocked_at(hosts) for name, rule in rules.items()} | {"oracle": oracle}


def score_blocks(hosts: Hosts, blocked_at: np.ndarray) -> HostScore:
    is_late = blocked_at > hosts.takeover + hosts.config.harmless_flows
    outcome = np.select([blocked_at == hosts.flows, is_late], [_ALLOWED, _LATE], default=_IN_TIME)
    innocent = np.bincount(outcome[~hosts.is_attacker], minlength=3)
    attackers = np.bincount(outcome[hosts.is_attacker], minlength=3)
    return HostScore(
        mean_return=hosts.mean_return(blocked_at),
        innocent_blocked=(innocent[_IN_TIME] + innocent[_LATE]) / max(innocent.sum(), 1),
        stopped_in_time=attackers[_IN_TIME] / max(attackers.sum(), 1),
        confusion=[innocent.tolist(), attackers.tolist()],
    )


def _best(candidates: Candidates, hosts: Hosts) -> BlockingRule:
    """Like the agent, a tuned rule may use the time that is left."""
    tried = []
    for rule, blocked_at in candidates:
        choices = [0, 2, hosts.flows // 8, hosts.flows // 4] if rule.text else [0]
        for last_flows in dict.fromkeys(choices):
            mean_return = hosts.mean_return(_unless_too_late(blocked_at, hosts, last_flows))
            ending = f", but not in the last {counted(last_flows, 'flow')}" if last_flows else ""
            tried.append((mean_return, rule._replace(last_flows=last_flows, text=rule.text + ending)))
    _, best = max(tried, key=lambda return_and_rule: return_and_rule[0])
    return best


def _with_each_limit(hosts: Hosts, statistics: Mapping[str, Statistic], limits: Iterable[float]) -> Candidates:
    for text, statistic in statistics.items():
        # The highest value so far, with a row for each flow. The flows at which it is under the limit precede a block.
        highest = np.ascontiguousarray(np.maximum.accumulate(statistic(hosts), axis=1).T)
        for limit in limits:
            blocked_at = (highest < np.float32(limit)).sum(axis=0, dtype=np.int16)
            yield BlockingRule(statistic, float(limit), text=text.format(limit)), blocked_at


def _own_rule(function: Callable[..., Any], hosts: Hosts, should_stop: Callable[[], bool] | None) -> Candidates:
    """A function of the user's, with each combination of the values that its parameters list as their defaults."""
    grid = _grid_of(function)
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        text = listed(f"{name} = {_short(value)}" for name, value in values.items())
        rule = BlockingRule(partial(_answers, function, values), 1, text=text)
        yield rule, rule.blocked_at(hosts)
        if should_stop and should_stop():
            return


def _grid_of(function: Callable[..., Any]) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    grid = {name: values for name, values in defaults.items() if isinstance(values, list | tuple | range | np.ndarray)}
    combinations = math.prod(map(len, grid.values()))
    if not 1 <= combinations <= _MOST_COMBINATIONS:
        raise UserError(
            f"The rule {function.__name__} has {combinations:,} combinations of {listed(grid)} to try. "
            f"It must have from 1 to {_MOST_COMBINATIONS:,}."
        )
    return grid


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _answers(function: Callable[..., Any], values: Mapping[str, Any], hosts: Hosts) -> np.ndarray:
    """Whether it would block each host at each flow. It is asked flow by flow, so that it cannot look ahead."""
    would_block = np.empty((len(hosts), hosts.flows), dtype=bool)
    for flow in range(hosts.flows):
        answer = function(hosts.seen_after(flow), **values)
        would_block[:, flow] = _checked(answer, function, len(hosts))
    return would_block


def _checked(answer: Any, function: Callable[..., Any], hosts: int) -> np.ndarray:
    blocks = np.asarray(answer, dtype=None if isinstance(answer, np.ndarray) else object)
    if blocks.shape != (hosts,):
        given = f"the shape {blocks.shape}" if blocks.ndim else repr(answer)
    elif blocks.dtype != bool and not np.isin(blocks, [0, 1]).all():
        given = "other values"
    else:
        return blocks
    code = inspect.unwrap(function).__code__
    raise UserError(
        f"The rule {function.__name__}, in {Path(code.co_filename).name}, line {code.co_firstlineno}, must give one "
        f"True or False for each of the {hosts:,} hosts. It gave {given}."
    )


def _unless_too_late(blocked_at: np.ndarray, hosts: Hosts, last_flows: int) -> np.ndarray:
    return np.where(blocked_at < hosts.flows - last_flows, blocked_at, hosts.flows)
