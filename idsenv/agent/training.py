"""`train()`: the one training path, for the worker, the command line, a cluster and a notebook alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import set_random_seed

from idsenv.agent.building import build_agent
from idsenv.agent.export import stock_dqn_zip
from idsenv.agent.folding import folded, load_folded
from idsenv.agent.own_zip import library_class, own_zip
from idsenv.agent.passes import sparse_product
from idsenv.agent.scoring import can_be_folded, gives_only_actions, own_scores
from idsenv.agent.watching import Callbacks, EpisodeFacts, Watcher, one_run_at_a_time
from idsenv.config import REWARD_KEYS, RunConfig
from idsenv.data import Split
from idsenv.data.inputs import Inputs
from idsenv.data.selection import left_out
from idsenv.detector import Detector, Episode, Model, Report, Score
from idsenv.detector.decision_map import MapFrame, dots_of
from idsenv.detector.evaluation import assemble, change_from, evaluate, forgetting
from idsenv.detector.evasion_after_training import attacker_for, with_evasion_tests
from idsenv.detector.metrics import confusion_matrix
from idsenv.detector.network import Layer, q_values
from idsenv.detector.own_network import OwnNetworkModel
from idsenv.detector.report import AsBuilt, Observer, Scores
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.env.rewards import RewardFunction, name_of
from idsenv.env.traffic import Traffic
from idsenv.errors import UserError
from idsenv.limits import check_size
from idsenv.methods import METHODS, REWARDS, TABLE
from idsenv.user_code import hash_of


def train(
    config: RunConfig,
    split: Split,
    on_episode: Callable[[Episode], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    start: Model | Detector | None = None,
    *,
    callback: Callbacks = None,
    reward: RewardFunction | None = None,
    observer: Observer | None = None,
) -> Model:
    """Train on a split's training records, then score the last weights once on its test records.

    Args:
        config: the settings, from `preset`.
        split: from `make_split`, with the same configuration.
        on_episode: called after each episode, with its reward, loss and validation score.
        should_stop: polled ten times a second. When it gives True, the model so far is scored and returned.
        start: a model or a detector to go on from, whose encoder is kept.
        callback: a Stable-Baselines3 callback, or a list of them.
        reward: replaces the five reward settings. It is a function as `register_reward` takes one, or a function
            of just two names, the true class and the verdict, which is called for each record.
        observer: gets the frames of the decision map.

    Returns:
        The model, with its scores in `report` and its curves in `episodes`.

    Examples:
        >>> from idsenv import demo_dataset, make_split, preset
        >>> def reward(true_class, verdict):
        ...     return 1 if verdict == true_class else -5 if verdict == "Normal" else -1
        >>> model = train(preset(episodes=5), make_split(demo_dataset()), reward=reward)
        >>> model.report.test.accuracy > model.report.test.largest_class_accuracy
        True
    """
    config = split.checked(config)
    earlier_reward = start.report.reward_function if isinstance(start, Model) else None
    if isinstance(start, Model):
        start = start.detector
    if start:
        start.check_is_dense()
    config, reward = _with_reward(config, reward)
    method = METHODS[config.algorithm]
    encoder = start.encoder if start else split.encoder(config)
    if not encoder.features.keys().isdisjoint(left_out(config, split.dataset.features)):
        raise UserError("A model that goes on learning keeps its features. To leave some out, train a new one.")
    check_size(config, len(split.train), len(split.features), encoder.width, len(split.classes), encoder.plain_width)
    attacker = attacker_for(config, split)
    layer_sizes = config.widths(len(encoder.inputs) + len(config.left_out))  # so that `without` changes only the inputs
    inputs = encoder.compact(split.validation.frame, split.validation.rows)
    truth, classes = split.validation.codes(split.classes), split.classes
    episodes: list[Episode] = []
    untrained: list[Episode] = []
    dots = dots_of(truth)
    dot_inputs = Inputs(inputs.plain[dots], inputs.hats)

    def scores_for(records: Inputs) -> np.ndarray:
        return q_values(folded(agent), records, sparse_product) if is_dense else own_scores(agent, records)

    def validate() -> dict[str, Any]:
        q = scores_for(inputs)
        if not np.isfinite(q).all():
            raise watcher.diverged()
        confusion = confusion_matrix(truth, q.argmax(axis=1), len(classes), len(classes))
        score = Score.of(confusion, classes, split.labels.normal)
        return {"validation": score, "greedy_reward": env.traffic.mean_reward(confusion)}

    def map_frame() -> bytes:
        return MapFrame.from_scores(scores_for(dot_inputs), truth[dots]).to_bytes()

    def end_episode(progress: EpisodeFacts) -> None:
        episodes.append(Episode(**progress._asdict(), **validate()))
        if on_episode:
            on_episode(episodes[-1])

    def note_start(scores: dict[str, Any], progress: EpisodeFacts) -> None:
        untrained.append(Episode(**progress._asdict(), **scores))
        if observer:
            observer.record_untrained(untrained[0])

    with one_run_at_a_time(), method.errors_explained():
        in_effect = config.in_effect()
        reward_hash = hash_of(reward) if reward else None
        set_random_seed(config.seed)  # a reward function may be random
        env = BatchedIntrusionEnv(Traffic.of(split, in_effect, encoder, reward))
        agent = build_agent(env, in_effect, layer_sizes)
        is_dense = method.is_built_in or can_be_folded(agent, dot_inputs[:])
        if start:
            load_folded(agent, _inherited(start, classes, _hidden_sizes(folded(agent)) if is_dense else None))
        watcher = Watcher(config, config.steps(len(split.train)), end_episode, should_stop)
        watcher.on_untrained = partial(note_start, validate())
        if observer:
            watcher.film(observer, map_frame)
        watcher.run(agent, callback)
        # Asked again, since a difference may show only once the weights have grown.
        is_dense = method.is_built_in or (is_dense and can_be_folded(agent, dot_inputs[:]))
        layers = folded(agent) if is_dense else []
        detector = assemble(layers, encoder, split, config)
        detector, scores = evaluate(replace(detector, own_network=None if is_dense else scores_for), split)
        scores["notes"] += _notes(config, agent, has_own_reward=reward is not None) + watcher.notes()
        if start:
            if earlier_reward and not reward:
                scores["notes"].append(
                    f"It first learned from the reward function {earlier_reward}, which was not given again. "
                    "A reward that is registered is passed on by itself."
                )
            # Both without their guards, whose budgets may differ.
            before = start.agent_alone().score(split.validation)
            scores["notes"] += forgetting(before, Scores(**scores).without_guard("validation"))
        facts = watcher.facts(layers)
        if not method.is_built_in:
            facts |= _facts_of_own_algorithm(agent, layers, watcher)
        report = Report(
            config=config,
            reward_function=name_of(reward) if reward else None,
            reward_hash=reward_hash,
            method_hashes=config.method_hashes(),
            untrained=untrained[0] if untrained else None,
            kept_features=list(encoder.features) if config.top_features else [],
            change=change_from(start, detector, split) if start else None,
            **facts,
            **scores,
        )
        report = with_evasion_tests(report, detector, attacker, split, should_stop or (lambda: False))
        if is_dense:
            return Model(detector, report, stock_dqn_zip(layers, config), tuple(episodes))
        model_zip, loaded_by = own_zip(agent, method.function), library_class(agent)
        return OwnNetworkModel(detector, report, None, tuple(episodes), model_zip=model_zip, loaded_by=loaded_by)


def _with_reward(config: RunConfig, reward: RewardFunction | None) -> tuple[RunConfig, RewardFunction | None]:
    """A registered function becomes the setting `reward`. Any other is passed on, and takes that setting's place."""
    if reward is None:
        return config, None
    if not config.applies("reward"):
        raise UserError("A supervised network does not learn from rewards. Use class_weights, or another algorithm.")
    if REWARDS[name_of(reward)].function is reward:
        return config.changed({"reward": name_of(reward)}), None
    return config.changed({"reward": TABLE}), reward


def _hidden_sizes(layers: list[Layer]) -> list[int]:
    return [len(biases) for _, biases in layers[:-1]]


def _facts_of_own_algorithm(agent: BaseAlgorithm, layers: list[Layer], watcher: Watcher) -> dict[str, Any]:
    share_done = min(max(watcher.steps_done, 1) / watcher.planned_steps, 1)
    as_built = AsBuilt(hidden=_hidden_sizes(layers), planned_updates=round(watcher.updates / share_done))
    facts: dict[str, Any] = {"as_built": as_built}
    if not layers:
        named = agent.policy.named_parameters()
        parameters = sum(parameter.numel() for name, parameter in named if "_target." not in name)
        facts |= {"has_own_network": True, "parameters": parameters}
    return facts


def _inherited(detector: Detector, classes: list[str], layer_sizes: list[int] | None) -> list[Layer]:
    """A detector's layers, with a row for each new class. That starts as the mean of the known attacks."""
    known = detector.classes
    if classes[: len(known)] != known or detector.layer_sizes != layer_sizes:
        raise UserError("A model can only go on with its own hidden layer sizes, and with its own classes first.")
    attacks = [index for index in range(len(known)) if index != detector.normal]

    def with_new_classes(rows: np.ndarray) -> np.ndarray:
        mean_attack = rows[attacks].mean(axis=0, keepdims=True)
        return np.concatenate([rows, mean_attack.repeat(len(classes) - len(known), axis=0)])

    weights, biases = detector.layers[-1]
    return [*detector.layers[:-1], (with_new_classes(weights), with_new_classes(biases))]


def _notes(config: RunConfig, agent: BaseAlgorithm, has_own_reward: bool) -> list[str]:
    notes = []
    unused = list(config.differences(config.in_effect()))
    if config.applies("reward") and (replaced := [key for key in unused if key in REWARD_KEYS]):
        notes.append(f"These settings do not apply to the reward {config.reward}: {', '.join(replaced)}.")
        unused = [key for key in unused if key not in replaced]
    if unused:
        notes.append(f"These settings do not apply to {METHODS[config.algorithm].title}: {', '.join(unused)}.")
    if has_own_reward:
        notes.append("It was trained with a reward function of the user's, in the place of the reward settings.")
    if config.class_balance == "smote" and config.in_effect().reward != TABLE:
        notes.append("For each of SMOTE's synthetic records, the reward saw the nearest real record of the same class.")
    if gives_only_actions(agent):
        notes.append("Its policy gives verdicts and no scores, so its ROC curve has only one point.")
    return notes
