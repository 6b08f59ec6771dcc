"""The Methods text: every setting that was in effect, in sentences that stand alone."""

import re

import numpy as np
import pytest

from idsenv.analysis.for_print import bibtex
from idsenv.analysis.methods import methods
from idsenv.config import BASELINE_KEYS, DEFENDER, SPLIT_KEYS, VARIANT_KEYS, RunConfig, choices_of, facts_of
from idsenv.data.protocol import Protocol
from idsenv.detector import Score
from idsenv.kinds import Continue, job_for
from idsenv.methods import METHODS, baseline_titles
from idsenv.results import DetectionResult

SCORE = Score.of(np.array([[8, 2], [1, 9]]), ["Normal", "Attack"], "Normal")
# With these on, every setting that depends on another is in effect.
DETECTOR = RunConfig(gamma=0.5, novelty_budget=0.05, test_on="k-fold")
TEXTS = {"hidden_ratio": "7/3", "hidden": "77x33", "hide": "Flood", "class_weights": "Flood=7", "rules": "my_rule"}
NUMBERS = {"hidden_layers": 7, "folds": 17, "replay_size": 777, "epsilon_start": 0.7654321}
# What the text must have for a choice that it does not call by its own name.
WORDS = {
    "log-standard": "log scale",
    "minmax": "range 0 to 1",
    "none": "as often as they occur|no class balancing",
    "sqrt": "square root|sqrt",
    "adversarial": "adversar",
    "k-fold": "one fold",
    "time": "latest",
    "double": "those of Double DQN",
    "dueling": "had a dueling head",
    "evasion_test": "was given an evasion test",
    "output_relu": "output had a ReLU",
    "confidence_reward": "scaled by the agent's confidence",
}
LEANING = re.compile(r"(?:^|\. )(?:It|Its|They|Their|That|Those|This|Then|From then)\b")


@pytest.fixture
def run_with(workspace):
    """A finished run of any configuration, with made-up scores."""
    template = workspace.runs.submit(workspace.datasets.get("demo"), RunConfig())

    def make(config, method=None, **fields):
        variants = ("model", "agent", "matched") if config.novelty_budget else ("model",)
        made_up = {
            "status": "finished",
            "config": config,
            "job": job_for(method or config.algorithm, config),
            "result": DetectionResult(scores={variant: {"validation": SCORE, "test": SCORE} for variant in variants}),
        }
        return template.model_copy(update=made_up | fields).with_data(
            protocol=Protocol(name="random", text="a made-up protocol")
        )

    return make


def other_values(key, config):
    """Every other choice, or one value that no default has."""
    kind, value = RunConfig.model_fields[key].annotation, getattr(config, key)
    if choices_of(key):
        return [choice for choice in choices_of(key) if choice != value]
    if kind is bool:
        return [not value]
    if key == "steps_per_episode":
        return [77, "pass"]
    return [(TEXTS | NUMBERS).get(key, 0.01234567 if kind is float else 77)]


def new_sentences(before, after):
    """Without the references, whose titles would name many settings."""
    old, new = (set(text.partition(" References:")[0].split(". ")) for text in (before, after))
    return ". ".join(new - old)


def pattern_for(key, value):
    return re.compile(WORDS.get(key if value is True else value) or re.escape(str(value)), re.IGNORECASE)


@pytest.mark.parametrize("method", [*(name for name in METHODS if METHODS[name].is_agent), "svm", "defender"])
def test_each_setting_that_is_changed_is_found_in_the_text(run_with, method):
    fields = {"method": method} if method in baseline_titles() else {}
    base = DEFENDER.changed({"test_on": "k-fold"}) if method == "defender" else DETECTOR
    if method in METHODS and not fields:
        base = base.changed({"algorithm": method})
    keys = [key for key in RunConfig.model_fields if base.applies(key) and key != "game"]
    if fields:
        keys = [*SPLIT_KEYS, *BASELINE_KEYS, "seed"]
    for key in keys:
        needed = {"harden": 10} if key == "attacker_controls" else {}
        first = run_with(base.changed(needed), **fields)
        for value in other_values(key, base):
            second = run_with(base.changed(needed | {key: value}), **fields)
            alone, study = methods([second]), methods([first, second])
            assert pattern_for(key, value).search(new_sentences(methods([first]), alone)), (key, value)
            in_study = second.learner if key in VARIANT_KEYS else "(off, on)" if value is True else value
            said = new_sentences(methods([first]), study)
            assert str(in_study) in said or pattern_for(key, value).search(said), (key, value)
            assert not LEANING.search(f"{alone} {study}"), (key, value)


@pytest.mark.parametrize("key", RunConfig.model_fields)
def test_a_setting_has_a_sentence_for_each_choice_and_names_any_other_value(key):
    kind, sentence = RunConfig.model_fields[key].annotation, facts_of(key).methods
    if choices := choices_of(key):
        assert len(set(map(facts_of(key).sentence, choices))) == len(choices)
    elif kind is bool:
        assert sentence and facts_of(key).off
    else:
        assert "{" in str(list(sentence.values()) if isinstance(sentence, dict) else sentence)


def test_epsilons_decay_is_never_given_as_the_learning_rates(run_with):
    text = methods([run_with(RunConfig(epsilon_min=floor)) for floor in (0.1, 0.2)])
    assert "Epsilon was multiplied by 0.6 after each episode." in text
    assert "Epsilon started at 0.9." in text
    assert "We varied the epsilon floor (0.1, 0.2)." in text


def test_a_setting_that_had_no_effect_is_not_stated(run_with):
    ppo = methods([run_with(RunConfig(algorithm="ppo", hidden="9x9", dropout=0.3, guard="gaussian"))])
    assert not re.search("epsilon|replay|dropout|ratio|Gaussian|folds|host", ppo.partition("References")[0], re.I)
    assert " its bins" not in methods([run_with(RunConfig(), method="random-forest")])
    without_guard = methods([run_with(RunConfig(novelty_budget=0.05), result=None)])
    assert "calibrated" not in without_guard
    assert re.search(r"We used no [^.]*novelty guard", without_guard)


def test_a_sentence_that_holds_for_some_runs_says_for_which(run_with):
    agents = [run_with(RunConfig(algorithm=name, dropout=0.3)) for name in ("dqn", "qr-dqn", "ppo")]
    text = methods([*agents, run_with(RunConfig(), method="random-forest")])
    assert "For the DQN, the agent's dropout rate was 0.3." in text
    assert "Except for the PPO, epsilon started at 0.9." in text
    assert "Except for the random forest, each number also had a piecewise-linear encoding" in text
    mixed = methods([run_with(RunConfig()), run_with(RunConfig(hidden="9x9"))])
    assert "In some runs, the hidden layer sizes were set to 9x9." in mixed


def test_earlier_training_and_every_baseline_stand_alone(run_with):
    weighted = RunConfig(class_weights="Flood=7", novelty_budget=0.05)
    first = run_with(RunConfig(), id="first")
    second = run_with(weighted, id="second", job=Continue(), lineage=first.stages)
    text = methods([run_with(weighted, job=Continue(), lineage=second.stages)])
    assert "Run second went on from the weights and encoder of run first" in text
    assert "differed from the final model in rewards by class (none)" in text
    assert not LEANING.search(text)
    for name in baseline_titles():
        alone = methods([run_with(RunConfig(), method=name)])
        assert METHODS[name].description and METHODS[name].description in alone
        assert not LEANING.search(alone) and "the same" not in alone


def test_stable_baselines3_is_credited_only_with_its_own(run_with):
    from stable_baselines3 import DQN

    from idsenv.agent.dqn import IntrusionDQN

    assert IntrusionDQN.train is not DQN.train and IntrusionDQN.collect_rollouts is not DQN.collect_rollouts
    sentences = methods([run_with(RunConfig())]).split(". ")
    [theirs] = (sentence for sentence in sentences if sentence.endswith("are Stable-Baselines3's"))
    [ours] = (sentence for sentence in sentences if sentence.endswith("are idsenv's"))
    for part in ("loop", "clipping", "loss"):
        assert part in ours and part not in theirs


def test_the_text_has_each_runs_protocol_and_the_correction_for_folds(run_with):
    runs = [
        run_with(DETECTOR.changed({"split_seed": fold})).with_data(
            protocol=Protocol(name="k-fold", text=f"kept {fold} rows")
        )
        for fold in range(2)
    ]
    text = methods(runs)
    assert "kept 0 rows" in text and "kept 1 rows" in text
    assert "(Nadeau and Bengio, 2003)" in text
    assert "Nadeau" not in methods(runs[:1])


def test_bibtex_has_volume_pages_and_doi_and_no_empty_field(run_with):
    entries = bibtex([run_with(RunConfig())])
    assert "  volume = {518},\n  number = {7540},\n  pages = {529--533},\n" in entries
    assert "  doi = {10.1038/nature14236},\n" in entries
    assert "= {}" not in entries


def test_methods_leaves_out_what_had_no_effect(run_with):
    text = methods([run_with(RunConfig(gamma=0, bins=1))])
    assert "target network was updated" not in text and "its bins" not in text
