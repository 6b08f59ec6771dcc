"""The user's blocking rules, and defenders that are not the DQN."""

import zipfile

import numpy as np
import pytest
from stable_baselines3 import DQN, PPO

import idsenv
from idsenv import UserError, defend
from idsenv.baselines.blocking import tuned_rules
from idsenv.config import DEFENDER, defender_config
from idsenv.env.hosts import Hosts
from idsenv.methods import METHODS, RULES

SHORT = {"episodes": 2, "steps_per_episode": 5}
HOSTS = Hosts(np.array([[0, 1, 1, 0], [1, 0, 1, 0]], np.float32), np.array([1, 4]), DEFENDER.changed({"host_flows": 4}))


@pytest.fixture(autouse=True)
def few_hosts_and_no_lasting_methods(monkeypatch):
    monkeypatch.setattr("idsenv.agent.defending.TUNING_HOSTS", 200)
    monkeypatch.setattr("idsenv.agent.defending.SCORED_HOSTS", 500)
    before = [(table, dict(table)) for table in (METHODS, RULES)]
    yield
    for table, rows in before:
        table.clear()
        table.update(rows)


def any_alarm(observations):
    return observations[:, 0] > 0.5


def two_in_a_row(observations):
    return observations.alarms[:, -2:].sum(axis=1) == 2


def my_cusum(observations, drift=(0.25, 0.5), limit=(0.5, 2.0)):
    total = 0
    for evidence in observations.evidence.T:
        total = np.maximum(total + evidence - drift, 0)
    return total >= limit


def tanh_ppo(env, config, layer_sizes):
    return PPO("MlpPolicy", env, n_steps=5, batch_size=640, policy_kwargs={"net_arch": [7]})


def test_copies_of_built_in_rules_get_the_same_tuning_and_figures(demo_model, demo_split, monkeypatch):
    monkeypatch.setattr("idsenv.baselines.blocking._DRIFTS", [0.25, 0.5])
    monkeypatch.setattr("idsenv.baselines.blocking._LIMITS", [0.5, 2.0])
    for rule in (any_alarm, my_cusum):
        idsenv.register_rule(rule)
    report = defend(demo_model, demo_split, SHORT | {"rules": ["my_cusum", "any_alarm"]}).report
    for scores in report.scores.values():
        assert scores["any_alarm"] == scores["first-alarm"] != scores["cusum"] == scores["my_cusum"]
    assert "my_cusum" in report.arena.rules and "any_alarm" not in report.arena.rules
    alone = defend(demo_model, demo_split, SHORT).report.response
    assert alone == {name: report.response[name] for name in alone}


def test_a_rule_sees_the_past_alone_and_cannot_change_it():
    seen = []

    @idsenv.register_rule
    def meddler(observations):
        seen.append((observations.shape, observations.evidence.shape, observations.flows_left))
        assert vars(observations).keys() == {"evidence", "alarms", "flows_left"} and observations.evidence.base is None
        observations.evidence[:] = observations[:] = 0
        return [False, 0]

    idsenv.register_rule(two_in_a_row)
    rules = tuned_rules(HOSTS, ["meddler", "two_in_a_row"])
    assert seen == [((2, 6), (2, flow), 4 - flow) for flow in (1, 2, 3, 4)]
    assert rules["two_in_a_row"].blocked_at(HOSTS).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (lambda seen: None, "each of the 2 hosts. It gave None"),
        (lambda seen: seen.alarms, r"It gave the shape \(2, 1\)"),
        (lambda seen: seen[:, 1], "It gave other values"),
        (lambda seen: ["block", "allow"], "It gave other values"),
        (lambda seen: seen.takeover, r"failed in test_own_defence.py, line \d+: AttributeError"),
    ],
)
def test_a_wrong_answer_is_explained(answer, why):
    @idsenv.register_rule
    def wrong(observations):
        return answer(observations)

    with pytest.raises(UserError, match=why):
        tuned_rules(HOSTS, ["wrong"])


def test_what_a_defender_cannot_use_is_refused():
    with pytest.raises(UserError, match="There is no rule named 'missing'"):
        defender_config({"rules": "cusum,missing"})
    with pytest.raises(UserError, match="must be told each right answer"):
        defender_config({"algorithm": "supervised"})


@pytest.mark.parametrize(("algorithm", "episodes"), [("ppo", 6), ("a2c", 24), ("qr-dqn", 10)])
def test_each_algorithm_learns_to_block(algorithm, episodes, demo_model, demo_split, tmp_path):
    defender = defend(demo_model, demo_split, {"algorithm": algorithm, "episodes": episodes})
    returns = {name: score.mean_return for name, score in defender.report.response_validation.items()}
    assert returns["agent"] > returns["never"] + 0.8 * (returns["cusum"] - returns["never"])
    defender.save(tmp_path / "policy.zip")
    quiet_and_loud = np.array([[0, 0, 0, 0, 0, 0.5], [1, 0.9, 0.8, 0.6, 0.9, 0.5]], np.float32)
    assert DQN.load(tmp_path / "policy.zip").predict(quiet_and_loud, deterministic=True)[0].tolist() == [0, 1]


def test_a_stored_defender_names_its_methods_and_opens_without_them(cli, workspace, tmp_path, no_workers):
    idsenv.register_rule(two_in_a_row)
    idsenv.register_algorithm(tanh_ppo)
    parent = cli("train", "demo", "--set", "episodes=2")
    options = ["--set", "episodes=2", "--set", "steps_per_episode=5", "--rules", "two_in_a_row"]
    run = cli("defend", parent["id"], *options, "--set", "algorithm=tanh_ppo")
    assert "two_in_a_row" in run["response"]
    study = cli("defend", parent["id"], *options, "--grid", "algorithm=a2c,tanh_ppo", "--seeds", 2)
    assert "“two_in_a_row”, which was not tuned," in study["findings"][0][-1]
    a2c = next(one for one in workspace.runs.all() if one.config.algorithm == "a2c")
    assert a2c.training.updates == a2c.training.planned_updates == 1
    assert "rollouts of 20 steps" in cli("print", a2c.id, "methods")["text"]

    rule_hash = RULES.pop("two_in_a_row").source.hash
    del METHODS["tanh_ppo"]
    methods = cli("print", run["id"], "methods")["text"]
    assert rule_hash in methods and "two_in_a_row was scored as it was written" in methods
    assert r"two\_in\_a\_row" in cli("print", study["study"], "results")["text"]
    cli("export", run["id"], tmp_path / "policy.zip")
    assert "stable_baselines3.PPO.load" in zipfile.ZipFile(tmp_path / "policy.zip").read("README.md").decode()
    assert PPO.load(tmp_path / "policy.zip").policy.net_arch == [7]
