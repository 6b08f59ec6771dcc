"""What a user's reward, algorithm and baseline do inside training."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sb3_contrib import RecurrentPPO
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import idsenv
from idsenv import IntrusionEnv, Traffic, UserError, load_dataset, make_dqn, make_split, train
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.baselines.fitting import fit_baseline
from idsenv.data.frames import in_memory, view
from idsenv.detector.report import Observer
from idsenv.kinds import Continue
from idsenv.methods import METHODS, REWARDS
from tests.support import QUICK, flows, same_weights

TINY = QUICK.changed({"episodes": 2, "steps_per_episode": 10, "batch_size": 32, "hidden": "8x8"})


@pytest.fixture(autouse=True)
def registrations_are_undone():
    before = [(table, set(table)) for table in (METHODS, REWARDS)]
    yield
    for table, names in before:
        for name in set(table) - names:
            del table[name]


@pytest.fixture(scope="module")
def split():
    return make_split(load_dataset(flows(600)), TINY)


def with_algorithm(build, split, changes=None, **options):
    @idsenv.register_algorithm
    def mine(env, config, layer_sizes):
        return build(env, config, layer_sizes)

    return train(TINY.changed({"algorithm": "mine", **(changes or {})}), split, **options)


@pytest.mark.parametrize("balance", ["sqrt", "adversarial", "smote"])
def test_a_reward_equal_to_the_table_gives_the_same_weights(split, balance):
    config = TINY.changed({"class_balance": balance, "class_weights": f"{split.classes[1]}=3"})
    table = Traffic.of(split, TINY).rewards
    by_names = pd.DataFrame(table, split.classes, split.classes).stack()

    @idsenv.register_reward
    def as_the_table(records, true_classes, verdicts):
        return by_names[list(zip(true_classes, verdicts, strict=True))]

    usual, own = train(config, split), train(config, split, reward=as_the_table)
    assert same_weights(usual, own) and own.report.config.reward == "as_the_table" and not own.report.reward_function
    assert [point.greedy_reward for point in own.episodes] == [point.greedy_reward for point in usual.episodes]
    assert same_weights(usual, train(config, split, reward=lambda true, verdict: by_names[true, verdict]))


def test_a_reward_sees_the_training_record_on_show_in_its_own_units(split):
    seen = []

    def watching(records, true_classes, verdicts):
        seen.append((records, true_classes, verdicts))
        return np.arange(len(records)) + 7

    traffic = Traffic.of(split, TINY, reward=watching)
    env = IntrusionEnv(traffic)
    observation, _ = env.reset(seed=0)
    _, reward, _, _, info = env.step(1)
    records, true_classes, verdicts = seen[-1]
    assert (reward, *true_classes, *verdicts) == (7, split.classes[info["true_class"]], split.classes[1])
    assert np.array_equal(traffic.encoder.transform(records)[0], observation)
    training = in_memory(view(split.train.frame, split.train.rows)).drop_duplicates()
    assert all(len(records.merge(training)) == len(records) for records, *_ in seen)


def test_a_random_reward_repeats_with_the_seed(split):
    def noisy(records, true_classes, verdicts):
        return (true_classes == verdicts) + np.random.normal(size=len(records))

    first, second = (train(TINY, split, reward=noisy) for _ in range(2))
    assert same_weights(first, second) and first.episodes[0].greedy_reward == second.episodes[0].greedy_reward


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda count: None, "one number for each record.*gave None"),
        (lambda count: np.ones((count, 1)), "one number for each record.*shape"),
        (lambda count: np.full(count, np.nan), "finite number"),
        (lambda count: ["good"] * count, "must give numbers"),
    ],
)
def test_a_wrong_answer_of_a_reward_is_explained(split, answer, message):
    with pytest.raises(UserError, match=message):
        train(TINY, split, reward=lambda records, true_classes, verdicts: answer(len(records)))


class Squared(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, inputs):
        return inputs * inputs


def stock_dqn(env, config, sizes):
    return DQN("MlpPolicy", env, buffer_size=1000, learning_starts=400, policy_kwargs={"net_arch": [5]})


OWN_NETWORKS = {
    "tanh": lambda env, config, sizes: make_dqn(env, config, sizes, activation_fn=nn.Tanh),
    "extractor": lambda env, config, sizes: make_dqn(env, config, sizes, features_extractor_class=Squared),
    "ppo": lambda env, config, sizes: PPO("MlpPolicy", env, n_steps=8, n_epochs=1, clip_range=lambda _: 0.2),
    "recurrent": lambda env, config, sizes: RecurrentPPO(
        "MlpLstmPolicy", env, n_steps=10, n_epochs=1, batch_size=320, policy_kwargs={"lstm_hidden_size": 4}
    ),
}


def test_a_dense_relu_network_gets_a_bundle_with_its_real_sizes_and_the_seed_of_the_run(split, tmp_path):
    observer = Observer()
    model = with_algorithm(stock_dqn, split, observer=observer)
    assert model.report.as_built.hidden == [5] and not model.report.stopped and len(observer.frames) > 1
    assert [point.number for point in model.episodes] == [1, 2] and model.report.records_seen == 640
    model.save(tmp_path / "model.zip")
    assert idsenv.load_model(tmp_path / "model.zip").detector.score(split.test) == model.report.test
    assert same_weights(model, with_algorithm(stock_dqn, split))
    assert not same_weights(model, with_algorithm(stock_dqn, split, {"seed": 5}))
    assert with_algorithm(stock_dqn, split, start=model).detector.layer_sizes == [5]


def test_an_algorithm_gets_the_settings_of_q_learning(split):
    changes = {"epsilon_start": 0.5, "replay_size": 64}
    assert same_weights(with_algorithm(make_dqn, split, changes), train(TINY.changed(changes), split))


def test_a_network_that_only_looks_like_relu_is_not_folded(split):
    def hooked(env, config, sizes):
        agent = A2C("MlpPolicy", env, policy_kwargs={"activation_fn": nn.ReLU})
        agent.policy.mlp_extractor.policy_net[1].register_forward_hook(lambda _, inputs, outputs: outputs.tanh())
        return agent

    plain = with_algorithm(lambda env, *_: A2C("MlpPolicy", env, policy_kwargs={"activation_fn": nn.ReLU}), split)
    assert not plain.report.has_own_network and with_algorithm(hooked, split).report.has_own_network


@pytest.mark.parametrize("name", OWN_NETWORKS)
def test_any_other_network_keeps_its_scores_and_its_readme_reproduces_them(split, name, tmp_path, monkeypatch):
    model = with_algorithm(OWN_NETWORKS[name], split, {"bins": 4, "novelty_budget": 0.2})
    assert model.report.has_own_network and model.report.test_roc and model.report.has_guard
    assert [point.number for point in model.episodes] == [1, 2]
    assert any("played 24 steps" in note for note in model.report.notes) == (name == "ppo")
    model.save(tmp_path / "model-and-encoder.zip")
    with pytest.raises(UserError, match="not a model bundle"):
        idsenv.load_model(tmp_path / "model-and-encoder.zip")
    with pytest.raises(UserError, match="dense ReLU"):
        train(model.report.config, split, start=model)

    monkeypatch.chdir(tmp_path)
    zipfile.ZipFile("model-and-encoder.zip").extractall()
    in_memory(view(split.test.frame, split.test.rows)).to_csv("traffic.csv", index=False)
    readme, names = (tmp_path / "README.md").read_text(), {}
    exec(re.search("```python(.*)```", readme, re.DOTALL)[1], names)
    assert np.mean(np.array(names["verdicts"]) == split.test.classes) == model.report.agent_test.accuracy
    assert model.report.agent_test.summary in readme and names["model"]._last_obs is None


def test_the_download_leaves_out_whatever_leads_to_the_records(split):
    def holding_the_env(env, config, sizes):
        return PPO("MlpPolicy", env, n_steps=10, n_epochs=1, clip_range=lambda _: 0.2 + 0 * env.num_envs)

    data = zipfile.ZipFile(io.BytesIO(with_algorithm(holding_the_env, split).model_zip)).read("data")
    assert b'"clip_range"' not in data and b"_last_obs" not in data and len(data) < 50_000


def test_stop_ends_a_long_round_of_updates(split):
    def slow(env, config, sizes):
        return PPO("MlpPolicy", env, n_steps=2, n_epochs=1_000_000)

    answers = iter([False, True])
    model = with_algorithm(slow, split, should_stop=lambda: next(answers))
    assert model.report.stopped and model.report.updates


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda env, *_: None, "must return a Stable-Baselines3 model"),
        (lambda env, *_: A2C("MlpPolicy", "CartPole-v1"), "the environment that it gets"),
        (lambda env, *_: A2C("MlpPolicy", VecNormalize(env)), "changes the observations"),
        (lambda env, *_: DQN("MlpPolicy", env, buffer_size=100, learning_starts=10**6), "no update in 20 steps"),
        (lambda env, *_: 1 / 0, r"test_own_methods.py, line \d+: ZeroDivisionError"),
    ],
)
def test_an_algorithm_that_cannot_work_is_explained(split, build, message):
    with pytest.raises(UserError, match=message):
        with_algorithm(build, split)


def fitted(make, split, **changes):
    @idsenv.register_baseline
    def mine(seed):
        return make()

    return fit_baseline("mine", TINY.changed(changes), split, lambda: False)


def test_a_pipeline_gets_the_same_weights_as_a_built_in_baseline(split):
    own = fitted(lambda: make_pipeline(FunctionTransformer(), LogisticRegression(max_iter=500)), split)
    built_in = fit_baseline("logistic-regression", TINY, split, lambda: False)
    assert (own.test, own.test_roc) == (built_in.test, built_in.test_roc)


def test_a_baseline_without_sample_weights_or_scores_is_balanced_by_repeats(split):
    class Plain(BaseEstimator):
        def fit(self, inputs, truth):
            counts.append(np.bincount(truth))
            self.neighbours = KNeighborsClassifier(1).fit(inputs, truth)

        def predict(self, inputs):
            return self.neighbours.predict(inputs)

    counts = []
    report = fitted(Plain, split, class_balance="equal")
    assert set(counts[0]) == {np.bincount(split.train.codes(split.classes)).max()}
    assert report.test.accuracy > report.test.largest_class_accuracy and report.test_roc is None
    assert "takes no sample weights" in report.notes[-1]
    with pytest.raises(UserError, match="must return a scikit-learn classifier"):
        fitted(lambda: None, split)


def test_a_model_with_a_reward_function_is_stored_whole_and_is_no_repeat_of_another_reward(workspace):
    dataset = load_dataset(flows(600))

    def added(penalty, seed):
        config = TINY.changed({"seed": seed, "split_seed": seed})
        split = make_split(dataset, config)
        model = train(config, split, reward=lambda true, verdict: 1 if true == verdict else penalty)
        return model, workspace.runs.get(idsenv.add_to_compare(model, split, "mine"))

    (model, run), (_, repeat), (_, other) = added(-1, 0), added(-1, 1), added(-5, 2)
    assert same_weights(workspace.runs.model(run), model) and run.result.test == model.report.test
    assert workspace.runs.curves(run)["reward"] == [point.reward for point in model.episodes]
    assert sorted(len(group.runs) for group in compare([run, repeat, other])[0].groups) == [1, 2]
    assert run.training.reward_hash in methods([run])
    assert "The reward for" not in methods([run]) and "from a table" not in methods([run])
    with pytest.raises(UserError, match="is not stored"):
        workspace.linked.start(Continue(), run)
    for wrong in (make_split(dataset, TINY.changed({"split_seed": 1})), make_split(load_dataset(flows(600, 1)), TINY)):
        with pytest.raises(UserError, match="does not belong to this split"):
            idsenv.score(model, wrong)


def test_a_model_whose_registered_function_has_changed_is_not_stored(split):
    model = with_algorithm(OWN_NETWORKS["tanh"], split)
    assert idsenv.add_to_compare(model, split, "mine")
    with_algorithm(stock_dqn, split)
    with pytest.raises(UserError, match="has changed"):
        idsenv.add_to_compare(model, split, "mine")
