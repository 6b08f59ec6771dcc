import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import DQN
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from idsenv.config import preset
from idsenv.data import make_split
from idsenv.env import IntrusionEnv, Traffic
from idsenv.env.batched import BatchedIntrusionEnv

REWARDS = {"right_normal": 1, "false_alarm": -2, "caught_attack": 3, "missed_attack": -4, "wrong_class": -5}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("task", "actions"), [("binary", 2), ("multiclass", 5)])
def test_both_checkers_pass(task, actions):
    env = gymnasium.make("idsenv/Intrusion-v0", config=preset(task=task), render_mode=None).unwrapped
    check_env(env)
    check_for_sb3(env)
    assert env.action_space.n == actions


def test_each_action_is_rewarded_against_the_record_shown(demo_split):
    env = IntrusionEnv(demo_split, preset(**{f"reward_{name}": value for name, value in REWARDS.items()}))
    truth = {record.tobytes(): code for record, code in zip(env.traffic.records, env.traffic.truth, strict=True)}
    shown, _ = env.reset(seed=0)
    outcomes = set()
    for action in np.random.default_rng(0).integers(5, size=400):
        true = truth[shown.tobytes()]
        if true == 0:
            outcome = "false_alarm" if action else "right_normal"
        else:
            outcome = "caught_attack" if action == true else "wrong_class" if action else "missed_attack"
        shown, reward, terminated, _, info = env.step(action)
        assert (reward, terminated, info["true_class"]) == (REWARDS[outcome], False, true)
        outcomes.add(outcome)
    assert outcomes == set(REWARDS)


def test_the_batched_twin_agrees(demo_split):
    traffic = Traffic.of(demo_split, preset(batch_size=4, steps_per_episode=3))
    single, batched = IntrusionEnv(traffic), BatchedIntrusionEnv(traffic)
    batched.seed(7)
    (shown, _), batch = single.reset(seed=7), batched.reset()
    for step, actions in enumerate(np.random.default_rng(0).integers(5, size=(9, 4)), 1):
        records, (batch, rewards, ends, infos) = batch, batched.step(actions)
        assert ends.all() == (step % 3 == 0) == infos[0].get("TimeLimit.truncated", False)
        assert infos[0] is not infos[1]
        assert not ends.any() or np.array_equal([info["terminal_observation"] for info in infos], batch)
        for record, action, reward in zip(records, actions, rewards, strict=True):
            np.testing.assert_array_equal(shown, record)
            shown, own_reward, _, truncated, _ = single.step(action)
            assert own_reward == reward
            if truncated:
                shown, _ = single.reset()


def test_a_pass_shows_every_record_once(demo):
    config = preset("gulmez-2021")
    env = IntrusionEnv(make_split(demo, config), config)
    shown, truncated = [env.reset(seed=0)[0]], False
    while not truncated:
        record, _, _, truncated, _ = env.step(0)
        shown.append(record)
    assert sorted(map(bytes, shown[:-1])) == sorted(map(bytes, env.traffic.records))


@pytest.mark.parametrize(("balance", "power"), [("none", 1), ("sqrt", 0.5), ("equal", 0)])
def test_class_balance(demo_split, balance, power):
    traffic = Traffic.of(demo_split, preset(class_balance=balance))
    drawn, weights = traffic.truth[traffic.draw_rows(np.random.default_rng(0))], np.bincount(traffic.truth) ** power
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), weights / weights.sum(), atol=0.02)


def test_stock_dqn_learns_on_the_batched_twin(demo_split):
    traffic = Traffic.of(demo_split, preset(batch_size=32, class_balance="none"))
    agent = DQN("MlpPolicy", BatchedIntrusionEnv(traffic), 0.003, 10_000, gamma=0, train_freq=1, seed=0).learn(15_000)
    assert (agent.predict(traffic.records, deterministic=True)[0] == traffic.truth).mean() > 0.9
