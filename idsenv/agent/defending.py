"""`defend()`: training an agent to decide when to block a host, and scoring it beside the rules."""

import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from idsenv.agent.building import build_agent
from idsenv.agent.export import stock_dqn_zip
from idsenv.agent.folding import folded
from idsenv.agent.own_zip import library_class, own_zip
from idsenv.agent.scoring import can_be_folded
from idsenv.agent.training import _facts_of_own_algorithm, train
from idsenv.agent.watching import Callbacks, EpisodeFacts, Watcher, one_run_at_a_time
from idsenv.baselines.blocking import BlockingRule, blocks_of, score_blocks, tuned_rules
from idsenv.config import DEFENDER, RunConfig, defender_config, preset
from idsenv.data import Split, demo_dataset, make_split
from idsenv.detector import Model
from idsenv.detector.bundle import save_model_file
from idsenv.detector.network import Layer, q_values
from idsenv.detector.report import Observer, Point
from idsenv.env.hosts import ALLOW, BLOCK, Evidence, Hosts, first_block, response_spaces
from idsenv.env.response import BatchedResponseEnv, ResponseEnv
from idsenv.limits import check_size
from idsenv.methods import METHODS
from idsenv.response import ACTIONS, LANES, MAP_SHAPE, OBSERVATION, Arena, HostScore, Lane, PolicyFrame
from idsenv.results.response import ResponseReport, ResponseResult

TUNING_HOSTS, SCORED_HOSTS, WATCHED_HOSTS = 4000, 5000, 400
_ATTACKER_LANES = 5

Policy = Callable[[Hosts], np.ndarray]  # whether it would block each host at each flow


@dataclass(frozen=True)
class Defender:
    """A trained blocking policy: its `report`, its curves in `episodes`, and `save` for Stable-Baselines3's zip."""

    layers: list[Layer]  # empty unless its network is dense ReLU
    report: ResponseReport
    dqn_zip: bytes  # or the model's own zip, if `report.own_zip_of` names its class
    episodes: tuple[Point, ...]

    def __repr__(self) -> str:
        return f"<Defender: {self.report!r}>"

    def save(self, path: Path | str) -> None:
        """Write a zip for Stable-Baselines3. Its README.md says how to load it, and describes the observation."""
        save_model_file(self.dqn_zip, path, "policy")


def defend(
    model: Model,
    split: Split,
    changes: Mapping[str, Any] | None = None,
    on_episode: Callable[[Point], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    *,
    callback: Callbacks = None,
    observer: Observer | None = None,
) -> Defender:
    """Learn when to block simulated hosts that are seen through a trained detector.

    The agent learns, and the rules are tuned, on hosts made of validation records. Test hosts are scored once.

    Args:
        model: the detector, from `train`.
        split: the one that the model was trained on.
        changes: to the default defender's settings, such as `{"gamma": 0, "algorithm": "ppo"}`.
            `{"rules": ["two_in_a_row"]}` also scores rules from `register_rule`, on the same hosts.
        on_episode, should_stop, callback, observer: as for `train`.

    Returns:
        The defender. `report.response` has the test scores of the agent and of each rule.

    Examples:
        >>> split = make_split(demo_dataset())
        >>> scores = defend(train(preset(episodes=5), split), split, {"episodes": 10}).report.response
        >>> scores["never"].mean_return < scores["agent"].mean_return < scores["oracle"].mean_return
        True
    """
    split.check_is_held_out_from(model.report.config)
    config = defender_config(changes or {}, model.report.config)
    check_size(config, 0, len(OBSERVATION), len(OBSERVATION), ACTIONS)
    validation = Evidence.of(model.detector, split.validation, "validation")
    test = Evidence.of(model.detector, split.test, "test")
    rng = np.random.default_rng([config.seed, 2])
    points: list[Point] = []

    def end_episode(progress: EpisodeFacts) -> None:
        greedy_return = watched.hosts.mean_return(first_block(policy(watched.hosts)))
        points.append(Point(**progress._asdict(), greedy_reward=greedy_return))
        if on_episode:
            on_episode(points[-1])

    method = METHODS[config.algorithm]
    with one_run_at_a_time(), method.errors_explained():
        np.random.seed(config.seed)
        rules = tuned_rules(Hosts.simulate(validation, config, TUNING_HOSTS, rng), config.own_rules, should_stop)
        watched = _Watched(Hosts.simulate(validation, config, WATCHED_HOSTS, rng), rules)
        agent = build_agent(BatchedResponseEnv(validation, config), config, config.widths(len(OBSERVATION)))
        policy = partial(_blocks_by_layers if method.is_built_in else _blocks_by_predict, agent)
        arena = watched.arena(policy)
        watcher = Watcher(config, config.steps(0), end_episode, should_stop)
        if observer:
            observer.record_result(ResponseResult(arena=arena))
            watcher.film(observer, lambda: watched.frame(policy).to_bytes())
        watcher.run(agent, callback)
        scores = {
            part: _scores(policy, rules, Hosts.simulate(evidence, config, SCORED_HOSTS, rng))
            for part, evidence in (("validation", validation), ("test", test))
        }
        is_dense = method.is_built_in or can_be_folded(agent, _every_flow(watched.hosts))
        layers = folded(agent) if is_dense else []
        facts = watcher.facts(layers)
        if not method.is_built_in:
            facts |= _facts_of_own_algorithm(agent, layers, watcher)
        report = ResponseReport(
            config=config,
            arena=arena,
            scores=scores,
            notes=watcher.notes(),
            own_zip_of=None if is_dense else library_class(agent),
            **facts,
        )
        model_zip = stock_dqn_zip(layers, config, response_spaces()) if is_dense else own_zip(agent, method.function)
        return Defender(layers, report, _with_readme(model_zip, report), tuple(points))


def response_env(evidence: Evidence | None = None, config: RunConfig = DEFENDER, **options: Any) -> ResponseEnv:
    """What `gymnasium.make("idsenv/Response-v0")` calls."""
    return ResponseEnv(evidence or _demo_evidence(), config, **options)


@cache
def _demo_evidence() -> Evidence:
    split = make_split(demo_dataset())
    return Evidence.of(train(preset("quick", episodes=10), split).detector, split.validation)


class _Watched:
    """The validation hosts behind the live charts."""

    def __init__(self, hosts: Hosts, rules: dict[str, BlockingRule]) -> None:
        self.hosts = hosts
        self._tuned_to = {name: rule.text for name, rule in rules.items() if rule.text}
        self._blocks = blocks_of(rules, hosts)
        attackers = np.flatnonzero(hosts.is_attacker)[:_ATTACKER_LANES]
        self._lanes = np.append(attackers, np.flatnonzero(~hosts.is_attacker))[:LANES]
        rows, columns = MAP_SHAPE
        evidence = hosts.observations[:, :, 1:4].mean(axis=2)
        row = np.minimum((evidence * rows).astype(int), rows - 1)
        column = np.arange(hosts.flows) * min(columns, hosts.flows) // hosts.flows
        self._cells = (row * columns + column).ravel()
        flows = np.bincount(self._cells, minlength=rows * columns)
        self._flows_in_cells = np.where(flows, flows, np.nan)

    def arena(self, untrained: Policy) -> Arena:
        hosts, blocks = self.hosts, dict(self._blocks)
        lanes = [
            Lane(
                alarms=np.flatnonzero(hosts.alarms[host]).tolist(),
                takeover=hosts.takeover[host] if hosts.is_attacker[host] else None,
                blocked_at={name: blocked_at[host] for name, blocked_at in blocks.items()},
            )
            for host in self._lanes
        ]
        blocks["agent"] = first_block(untrained(hosts))
        returns = {name: hosts.mean_return(blocked_at) for name, blocked_at in blocks.items()}
        return Arena(rules=self._tuned_to, returns=returns, lanes=lanes)

    def frame(self, policy: Policy) -> PolicyFrame:
        would_block = policy(self.hosts)
        shares = np.bincount(self._cells, would_block.ravel(), len(self._flows_in_cells)) / self._flows_in_cells
        return PolicyFrame(shares.reshape(MAP_SHAPE), first_block(would_block[self._lanes]))


def _every_flow(hosts: Hosts) -> np.ndarray:
    return hosts.observations.reshape(-1, len(OBSERVATION))


def _blocks_by_layers(agent: BaseAlgorithm, hosts: Hosts) -> np.ndarray:
    q = q_values(folded(agent), _every_flow(hosts))
    return np.asarray(q[:, BLOCK] > q[:, ALLOW]).reshape(len(hosts), hosts.flows)


def _blocks_by_predict(agent: BaseAlgorithm, hosts: Hosts) -> np.ndarray:
    """For any policy. It is asked flow by flow, so that a recurrent one remembers each host."""
    was_training, memory = agent.policy.training, None
    would_block = np.empty((len(hosts), hosts.flows), dtype=bool)
    for flow in range(hosts.flows):
        actions, memory = agent.predict(hosts.observations[:, flow].copy(), memory, deterministic=True)
        would_block[:, flow] = actions == BLOCK
    agent.policy.set_training_mode(was_training)
    return would_block


def _scores(policy: Policy, rules: dict[str, BlockingRule], hosts: Hosts) -> dict[str, HostScore]:
    blocks = {"agent": first_block(policy(hosts)), **blocks_of(rules, hosts)}
    return {name: score_blocks(hosts, blocked_at) for name, blocked_at in blocks.items()}


def _with_readme(model_zip: bytes, report: ResponseReport) -> bytes:
    numbered = "\n".join(f"{place}. {meaning}" for place, meaning in enumerate(OBSERVATION))
    readme = (
        "# A blocking policy trained with idsenv\n\n"
        f"{report.download_text}\n\nAction 0 allows a flow, and action 1 blocks the host. "
        f"It learned on simulated hosts of {report.config.host_flows} flows, seen through "
        f"one detector. The observation is six float32 numbers:\n\n{numbered}\n\nA flow raises an alarm if its "
        "evidence is above 0.5. An alarm that only the novelty guard raised has evidence 0.75.\n"
    )
    file = io.BytesIO(model_zip)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("README.md", readme)
    return file.getvalue()
