"""A run's configuration: every setting once, the checks, what follows from the settings, and the presets."""

import difflib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any, Literal, Self, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from idsenv.errors import UserError
from idsenv.methods import METHODS, REWARDS, RULES, TABLE, algorithm_names, names_of, not_registered
from idsenv.setting_facts import ANY_OTHER, Facts, Group, setting
from idsenv.user_code import MethodKind
from idsenv.words import listed

__all__ = ["PRESETS", "RunConfig", "SettingsError", "preset"]

PUBLISHED_RATIOS = ("sqrt", "1/2", "2/3", "1", "3/2")
_MOST_CLASS_WEIGHT = 1000


MAX_WIDTH = 4096
MAX_LAYERS = 8
MAX_STEPS = 1_000_000
METHOD_KEYS: tuple[MethodKind, ...] = (
    "algorithm",
    "reward",
)  # the settings that name a method, which may be the user's

Task = Literal["multiclass", "binary"]
Scaling = Literal["log-standard", "standard", "minmax"]
Balance = Literal["none", "sqrt", "equal", "adversarial", "smote"]


def _reward(default: float, title: str, when: str, earned_by: str) -> Any:
    help, methods = f"The reward when {when}.", f"The reward for {earned_by} was {{}}."
    return setting(default, Group.REWARDS, title, help, methods=methods, only_with="rewards", ge=-1000, le=1000)


def _without_in_words(names: str) -> str:
    return f"without {listed(names.split('; '))}" if names else "with all features"


def as_one_feature(name: str) -> str:
    """A feature's name as `without` takes it, where a semicolon would start another."""
    return name.replace(";", "")


class SettingsError(UserError):
    """Impossible settings, by key, so that a form can put each message beside its field."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("\n".join(f"{key}: {problem}" for key, problem in problems.items()))
        self.problems = problems


class RunConfig(BaseModel):
    """The settings of one run. The defaults are the `recommended` preset, and docs/settings.md lists them all.

    Examples:
        >>> RunConfig(gamma=0.9).changed({"double": True})
        RunConfig(gamma=0.9, double=True)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    hidden_ratio: str | None = setting(
        "2", Group.NETWORK, "Hidden-neuron ratio",
        "Neurons in each hidden layer, per feature of the dataset: a number, a fraction such as 2/3, or sqrt for the "
        "square root of the number of features.",
        methods="The hidden-neuron ratio, which sets a hidden layer's width from the number of features, was {}.",
        role="network", shown="headline", suggested=PUBLISHED_RATIOS,
    )  # fmt: skip
    gamma: float = setting(
        0.0, Group.LEARNING, "Discount factor (gamma)",
        "How much future rewards count. In detection, a verdict never changes which record comes next, so gamma cannot "
        "change the best policy. It does on the Defend page, where blocking a host costs now and pays later.",
        methods="The discount factor was {}.",
        ge=0, lt=1,
        only_with="rewards", shown="headline", suggested=(0, 0.5, 0.9), step=0.05,
    )  # fmt: skip
    epsilon_decay: float = setting(
        0.6, Group.SCHEDULE, "Epsilon decay",
        "Epsilon, the share of verdicts given at random, is multiplied by this after each episode. Near 1 the agent "
        "keeps exploring for longer.",
        methods="Epsilon was multiplied by {} after each episode.",
        gt=0, le=1,
        only_with="Q-learning", shown="headline", suggested=(0.3, 0.8, 0.99), step=0.05,
    )  # fmt: skip

    algorithm: str = setting(
        "dqn", Group.ALGORITHM, "Algorithm",
        "What learns. Besides the DQN: QR-DQN (Dabney et al., 2018), PPO (Schulman et al., 2017) and A2C (Mnih et al., "
        "2016). Supervised is the same network told each record's class, which shows what reinforcement learning adds.",
        methods=lambda name: f"The {METHODS[name].title} was {METHODS[name].description}.",
        role="network", names_learner=True, choices=algorithm_names, shown="common",
    )  # fmt: skip
    double: bool = setting(
        False, Group.ALGORITHM, "Double DQN",
        "The network picks the next action, and the target network values it. This counters overestimated targets, "
        "so it matters only with a high gamma.",
        methods="The targets were those of Double DQN.",
        off="Double DQN targets", cite="hasselt2016",
        only_with="DQN variants", names_learner=True,
    )  # fmt: skip
    dueling: bool = setting(
        False, Group.ALGORITHM, "Dueling head",
        "The last layer gives one value for the state and an advantage for each action, which add up to the Q-values.",
        methods="The network had a dueling head.",
        off="dueling head", cite="wang2016",
        only_with="DQN variants", names_learner=True,
    )  # fmt: skip
    replay: Literal["uniform", "prioritised"] = setting(
        "uniform", Group.ALGORITHM, "Replay",
        "Prioritised replay learns more often from the steps with the largest error, and weighs them less to make up.",
        methods={
            "uniform": "The DQN sampled its replay buffer uniformly.",
            "prioritised": "The DQN used prioritised replay.",
        },
        cite="schaul2016",
        only_with="DQN variants", names_learner=True,
    )  # fmt: skip
    loss: Literal["squared", "huber"] = setting(
        "squared", Group.ALGORITHM, "Loss",
        "Huber loss grows only linearly for errors above 1. It is steadier, but it cancels unequal rewards.",
        methods={
            "squared": "The DQN minimised the squared error.",
            "huber": "The DQN minimised the Huber loss.",
        },
        cite="huber1964",
        only_with="DQN variants", names_learner=True,
    )  # fmt: skip

    hidden_layers: int = setting(
        2, Group.NETWORK, "Hidden layers",
        "How many hidden layers of the width that the ratio gives.",
        methods="The number of hidden layers was {}.",
        needs=("hidden_ratio",), ge=1, le=MAX_LAYERS,
        role="network",
    )  # fmt: skip
    counted_features: int = setting(
        400, Group.NETWORK, "Most features counted",
        "The ratio counts at most this many features, so that a very wide dataset still gets a network that can train.",
        methods="The hidden-neuron ratio counted at most {:,} features.",
        needs=("hidden_ratio",), ge=1, le=2000,
        role="network",
    )  # fmt: skip
    hidden: str | None = setting(
        None, Group.NETWORK, "Hidden layer sizes",
        "The width of each hidden layer, such as 100x100. Replaces the ratio.",
        methods="The hidden layer sizes were set to {}.",
        role="network", suggested=("16", "64", "64x64"), example="100x100",
    )  # fmt: skip
    dropout: float = setting(
        0.0, Group.NETWORK, "Dropout",
        "The share of hidden neurons switched off at random in each update, against overfitting.",
        methods="The agent's dropout rate was {}.",
        off="dropout in the agent", ge=0, lt=1,
        only_with="dropout", suggested=(0, 0.2, 0.4),
    )  # fmt: skip
    output_relu: bool = setting(
        False, Group.NETWORK, "ReLU on the output",
        "Cuts negative Q-values to zero in updates, as Alavizadeh et al. describe. With negative rewards it can "
        "silence every output. Verdicts are read before it.",
        methods="The network's output had a ReLU during updates.",
        off="ReLU on the output",
        only_with="DQN variants",
    )  # fmt: skip

    episodes: int = setting(
        40, Group.SCHEDULE, "Episodes",
        "How long to train, like the epochs of supervised learning. Each episode adds one point to the curves.",
        methods="The number of episodes was set to {:,}.",
        ge=1, le=100_000,
        shown="common",
    )  # fmt: skip
    steps_per_episode: int | Literal["pass"] = setting(
        100, Group.SCHEDULE, "Steps per episode",
        "A step is one batch of verdicts and one update. Give a number, or pass for once over the training data.",
        methods={
            "pass": "Each episode had as many steps as one pass over the training records takes.",
            ANY_OTHER: "Each episode had {:,} steps.",
        },
    )  # fmt: skip
    batch_size: int = setting(
        256, Group.SCHEDULE, "Batch size",
        "Records judged in each step, and records learned from in each update.",
        methods="The agent learned in batches of {:,}.",
        ge=1, le=100_000,
    )  # fmt: skip
    epsilon_start: float = setting(
        0.9, Group.SCHEDULE, "Epsilon at the start",
        "The share of verdicts given at random in the first episode.",
        methods="Epsilon started at {}.",
        ge=0, le=1,
        only_with="Q-learning",
    )  # fmt: skip
    epsilon_min: float = setting(
        0.2, Group.SCHEDULE, "Epsilon floor",
        "Epsilon never decays below this.",
        methods="Epsilon never fell below {}.",
        ge=0, le=1,
        only_with="Q-learning",
    )  # fmt: skip

    learning_rate: float = setting(
        0.004, Group.LEARNING, "Learning rate",
        "The size of each step of the Adam optimiser.",
        methods="The agent's learning rate was {}.",
        gt=0,
        shown="common", suggested=(0.001, 0.003, 0.01), step=0.001,
    )  # fmt: skip
    learning_schedule: Literal["cosine", "constant"] = setting(
        "cosine", Group.LEARNING, "Learning-rate schedule",
        "Cosine lowers the rate smoothly to zero by the last step, which settles the curves.",
        methods={
            "cosine": "The agent's learning rate fell to zero on a cosine schedule.",
            "constant": "The agent's learning rate stayed constant.",
        },
    )  # fmt: skip
    weight_decay: float = setting(
        0.0001, Group.LEARNING, "L2 strength",
        "Pulls the weights towards zero, against overfitting.",
        methods="The agent's L2 strength was {}.",
        off="L2 penalty for the agent", ge=0, le=1,
        step=0.00001,
    )  # fmt: skip
    replay_size: int = setting(
        100_000, Group.LEARNING, "Replay size",
        "How many of the latest verdicts are kept to learn from.",
        methods="The replay buffer held up to {:,} transitions.",
        ge=1, le=10_000_000,
        only_with="Q-learning",
    )  # fmt: skip
    target_update: int = setting(
        50, Group.LEARNING, "Target update",
        "Steps between copies of the network into the target network.",
        methods="The target network was updated every {:,} steps.",
        needs=("gamma",), ge=1, le=MAX_STEPS,
        only_with="Q-learning",
    )  # fmt: skip
    seed: int = setting(
        0, Group.LEARNING, "Seed",
        "Fixes the first weights and every random draw: the same seed gives the same model.",
        methods="The training seed was {}.",
        ge=0, le=2**31 - 1,
        is_seed=True,
    )  # fmt: skip

    task: Task = setting(
        "multiclass", Group.DATA, "Task",
        "Multiclass names the class of each record. Binary only says alarm or no alarm.",
        methods={
            "multiclass": "The task was multiclass: to name the class of each record.",
            "binary": "The task was binary: to tell attacks from normal records.",
        },
        role="split",
        shown="common",
    )  # fmt: skip
    scaling: Scaling = setting(
        "log-standard", Group.DATA, "Scaling",
        "How numbers are brought to one scale. Log-standard tames byte counts that span many orders of magnitude; "
        "minmax is what both papers use.",
        methods={
            "log-standard": "Numbers were put on a signed log scale and standardised.",
            "standard": "Numbers were standardised.",
            "minmax": "Numbers were scaled to the range 0 to 1.",
        },
        role="encoder", for_baselines=True,
    )  # fmt: skip
    bins: int = setting(
        24, Group.DATA, "Bins",
        "Each number is also cut into up to this many ranges, and each edge between them gets an input. The network "
        "can then draw sharp borders, as a tree does. 0 is off.",
        methods="Each number also had a piecewise-linear encoding, with up to {} bins.",
        off="binning of numbers", cite="gorishniy2022", ge=0, le=128,
        role="encoder", for_baselines=True, suggested=(0, 8, 24),
    )  # fmt: skip
    bin_edges: Literal["tree", "quantiles"] = setting(
        "tree", Group.DATA, "Bin edges",
        "A small decision tree puts the edges where they part the classes. Quantiles ignore the classes, so a rare "
        "class may get no bin of its own.",
        methods={
            "tree": "A decision tree on each number alone chose the edges of its bins, by entropy, on up to 8,000 "
            "training records drawn by the square root of their class's size.",
            "quantiles": "The edges of the bins were quantiles of the training records.",
        },
        needs=("bins",), role="encoder", for_baselines=True,
    )  # fmt: skip
    without: str = setting(
        "", Group.DATA, "Features to leave out",
        "Features that the model must do without, with semicolons between. The records are split as with all features, "
        "and the hidden layers keep their size. As an axis of a study, it shows which features matter.",
        methods="These features were left out: {}.",
        off="removal of features by hand", max_length=2000,
        role="encoder", for_baselines=True, plain_name=_without_in_words,
    )  # fmt: skip
    top_features: int = setting(
        0, Group.DATA, "Top features",
        "Keeps only this many features: those with the most mutual information with the class, on training records. "
        "0 keeps all.",
        methods="We kept at most {:,} features: those with the most mutual information with the class in training.",
        off="feature selection", ge=0, le=2000,
        role="encoder", for_baselines=True, suggested=(5, 10, 0),
    )  # fmt: skip
    class_balance: Balance = setting(
        "sqrt", Group.DATA, "Class balance",
        "How often each class is shown: as often as it occurs (none), by the square root of its size, or equally. "
        "Adversarial adds AE-RL's opponent (Caminero et al., 2019), which learns to show the attacks that the agent "
        "gets wrong. SMOTE (Chawla et al., 2002) adds synthetic records to the small classes, and shows all equally.",
        methods={
            "none": "Training drew the classes as often as they occur in the training set.",
            "sqrt": "The agent was shown each class in proportion to the square root of its size.",
            "equal": "The agent was shown all classes equally often.",
            "adversarial": "The agent was shown all classes equally often, and an adversary added the attacks that "
            "earned it least.",
            "smote": "The agent was shown all classes equally often, after SMOTE had added synthetic records to small "
            "ones.",
        },
        for_baselines=True, suggested=("none", "sqrt", "equal"),
        cite_by_choice={"adversarial": "caminero2019", "smote": "chawla2002"},
    )  # fmt: skip
    harden: float = setting(
        0.0, Group.DATA, "Hardening budget",
        "Also trains on copies of the attacks, with random amounts added to the columns that an attacker controls. "
        "A budget of 1 adds up to a column's usual value in normal traffic. 0 is off.",
        methods="Half of each attack class in training was hardening copies of its records, with additions to the "
        "attacker's columns. Each addition was zero, the limit, uniform or log-uniform, with equal chances. The "
        "limit was {} times the median of the column's positive values among normal training records.",
        off="hardening against evasion", ge=0, le=10_000,
        for_baselines=True, suggested=(0, 10), step=1,
    )  # fmt: skip
    attacker_controls: str = setting(
        "", Group.DATA, "Columns that an attacker controls",
        "The numbers that an attacker can raise in its own flows, with semicolons between, for hardening and the "
        "evasion test. Empty means the duration and what the sender sent, in a known layout.",
        methods={
            "": "The attacker controlled the columns that are usual for the layout.",
            ANY_OTHER: "The attacker controlled these columns: {}.",
        },
        needs=("harden", "evasion_test"), max_length=2000,
        for_baselines=True, example="duration; src_bytes",
    )  # fmt: skip
    evasion_test: bool = setting(
        False, Group.DATA, "Evasion test",
        "After training, measures how many attacks are still caught when an attacker adds to the columns that it "
        "controls. It changes no weight. In a study, Compare then shows which setting is hardest to fool.",
        methods=lambda _: "Each final model was given an evasion test.",
        role="scoring", off="evasion test at the end of training", for_baselines=True,
    )  # fmt: skip
    test_on: Literal["dataset", "random", "k-fold", "time"] = setting(
        "dataset", Group.DATA, "Test records",
        "Dataset uses the test file or the split chosen for the dataset. Random sets any test file aside and holds "
        "out part of the training file, which usually scores far higher. K-fold tests on one fold of the training "
        "file, and a study goes through all folds. Time tests on its latest records.",
        methods={
            "dataset": "The test records were chosen as set for the dataset.",
            "random": "The test records were drawn at random from the training file.",
            "k-fold": "The test records of each run were one fold of the training file.",
            "time": "The test records were the latest ones of the training file.",
        },
        role="split",
    )  # fmt: skip
    folds: int = setting(
        5, Group.DATA, "Folds",
        "How many folds k-fold has. The split seed picks one.",
        methods="The training file was cut into {} folds.",
        role="split", ge=2, le=20,
    )  # fmt: skip
    split_seed: int = setting(
        0, Group.DATA, "Split seed",
        "Fixes which records are held out, apart from the training seed.",
        methods="The split seed was {}.",
        role="split", ge=0, le=2**31 - 1,
        is_seed=True,
    )  # fmt: skip

    hide: str = setting(
        "", Group.DATA, "Attacks to hide",
        "Classes or attack names, with semicolons between, to keep out of training and validation. The test then shows "
        "how many attacks are caught that were never seen.",
        methods="These attacks were kept out of training and validation: {}.",
        role="split", off="hiding of attacks", max_length=2000,
    )  # fmt: skip

    alarm_threshold: float = setting(
        0.0, Group.RULE, "Alarm threshold",
        "An alarm is raised when the best attack's Q-value is more than this above normal's. Lower catches more "
        "attacks and raises more false alarms.",
        methods="The agent's alarm threshold was {}.",
        role="rule", ge=-1e6, le=1e6,
    )  # fmt: skip
    novelty_budget: float = setting(
        0.0, Group.RULE, "Novelty budget",
        "The share of normal traffic that the novelty guard may flag as unfamiliar, to catch attacks that the agent "
        "never saw. 0 is off.",
        methods="The novelty guard was calibrated to flag a share of {} of normal training records.",
        role="rule", off="novelty guard", ge=0, le=0.5,
        step=0.01,
    )  # fmt: skip

    guard: Literal["prototypes", "gaussian"] = setting(
        "prototypes", Group.RULE, "Novelty guard",
        "What stands for normal traffic: many prototypes, or one Gaussian (Ledoit and Wolf, 2004). The Gaussian scores "
        "higher on KDDTest+, but it was found with that file in view.",
        methods={
            "prototypes": "The novelty guard raised alarms by the Mahalanobis distance to the nearest k-means "
            "prototype of normal training records.",
            "gaussian": "The novelty guard raised alarms by the Mahalanobis distance to one Ledoit-Wolf Gaussian of "
            "normal training records.",
        },
        needs=("novelty_budget",),
        cite_by_choice={"gaussian": "ledoit2004"},
    )  # fmt: skip

    reward: str = setting(
        TABLE, Group.REWARDS, "Reward",
        "What gives the rewards: the table of five reward settings, or a function of your own from `--methods`.",
        methods={
            TABLE: "The rewards came from a table.",
            ANY_OTHER: "The rewards came from the user's own function {}.",
        },
        only_with="rewards", choices=lambda: names_of("reward"),
    )  # fmt: skip
    reward_right_normal: float = _reward(
        1.0, "Right normal", "a normal record is let through", "letting a normal record through"
    )
    reward_false_alarm: float = _reward(-1.0, "False alarm", "a normal record raises an alarm", "a false alarm")
    reward_caught_attack: float = _reward(
        1.0, "Caught attack", "an attack is given its right class", "giving an attack its right class"
    )
    reward_missed_attack: float = _reward(
        -1.0, "Missed attack", "an attack is let through as normal", "a missed attack"
    )
    reward_wrong_class: float = _reward(
        -1.0, "Wrong attack class", "an attack is taken for another attack", "taking one attack for another"
    )
    class_weights: str = setting(
        "", Group.REWARDS, "Rewards by class",
        "Multiplies the rewards on some classes' records, as in U2R=5; R2L=3. Baselines get the same weights.",
        methods="Classes were weighted: {}.",
        off="class weights set by hand", cite="lin2020", max_length=2000,
        for_baselines=True, example="U2R=5; R2L=3",
    )  # fmt: skip
    confidence_reward: bool = setting(
        False, Group.REWARDS, "Scale by confidence",
        "Multiplies each reward by the agent's confidence in its action: the softmax of its Q-values.",
        methods="Rewards were scaled by the agent's confidence.",
        off="scaling of rewards by confidence", cite="alavizadeh2022",
        only_with="DQN variants",
    )  # fmt: skip

    game: Literal["detection", "response"] = setting(
        "detection", Group.HOSTS, "Game",
        "`train` plays the detection game, and `defend` plays the response game.",
        methods={
            "detection": "The agent gave a verdict on each record.",
            "response": "After each flow of a simulated host, the agent allowed the host or blocked it.",
        },
        role="hosts",
    )  # fmt: skip
    block_cost: float = setting(
        5.0, Group.HOSTS, "Cost of a block",
        "Paid once, when a host is blocked.",
        methods="Blocking a host cost {}.",
        role="hosts", ge=0, le=1000,
    )  # fmt: skip
    damage_cost: float = setting(
        3.0, Group.HOSTS, "Cost of damage",
        "Paid for each flow of an attacker once its harmless flows are over.",
        methods="Each harmful flow of an attacker cost {}.",
        role="hosts", ge=0, le=1000,
    )  # fmt: skip
    clean_reward: float = setting(
        1.0, Group.HOSTS, "Reward for a clean flow",
        "Earned for each allowed flow of a host that is not taken over.",
        methods="Each allowed flow of a host that was not taken over earned {}.",
        role="hosts", ge=0, le=1000,
    )  # fmt: skip
    attacker_share: float = setting(
        0.3, Group.HOSTS, "Share of attackers",
        "The share of hosts that are taken over, in the first half of their flows.",
        methods="The share of hosts that were taken over, in the first half of their flows, was {}.",
        role="hosts", ge=0.01, le=0.99,
    )  # fmt: skip
    stealth: float = setting(
        0.6, Group.HOSTS, "Stealth",
        "The share of an attacker's flows that are normal records, to hide among.",
        methods="After a takeover, a share of {} of a host's flows were normal records, and the rest were of one "
        "attack class.",
        role="hosts", ge=0, le=1,
    )  # fmt: skip
    host_flows: int = setting(
        40, Group.HOSTS, "Flows of each host",
        "The length of one host's episode.",
        methods="Each host sent up to {} flows.",
        role="hosts", ge=4, le=200,
    )  # fmt: skip
    harmless_flows: int = setting(
        8, Group.HOSTS, "Harmless flows",
        "The flows between a takeover and the first damage. They earn nothing.",
        methods="The first {} flows after a takeover were harmless, and earned nothing.",
        role="hosts", ge=0, le=200,
    )  # fmt: skip
    rules: str = setting(
        "", Group.HOSTS, "Your rules",
        "Blocking rules of your own from `--methods`, with commas between. They are scored beside the built-in ones.",
        methods="The user's own blocking rules were scored too: {}.",
        role="hosts", off="blocking rules but the built-in ones",
    )  # fmt: skip

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return list(self.differences(RunConfig()).items())

    @model_validator(mode="before")
    @classmethod
    def _widths_replace_the_default_ratio(cls, values: Any) -> Any:
        return {"hidden_ratio": None, **values} if isinstance(values, dict) and values.get("hidden") else values

    @field_validator(*METHOD_KEYS)
    @classmethod
    def _check_method_name(cls, name: str, info: ValidationInfo) -> str:
        """A stored run may name a function that is not registered now. `changed` refuses to choose such a one."""
        kind = cast(MethodKind, info.field_name)
        if not name.isidentifier() and name not in names_of(kind):
            raise ValueError(not_registered(kind, name))
        return name

    @field_validator("rules", mode="before")
    @classmethod
    def _check_rules(cls, value: Any) -> str:
        """A built-in rule may be named, and is left out here, since it is always scored."""
        given = value if isinstance(value, list | tuple) else re.split("[,;]", str(value))
        names = {str(name).strip() for name in given} - {""}
        return ",".join(sorted(name for name in names if not RULES[name].is_built_in))

    @field_validator("without", "attacker_controls", mode="before")
    @classmethod
    def _check_features(cls, value: Any) -> str:
        """Sorted, so that the same features in another order are the same setting."""
        is_list = isinstance(value, list | tuple | set)
        names = [as_one_feature(str(name)) for name in value] if is_list else str(value or "").split(";")
        return "; ".join(sorted({name.strip() for name in names} - {""}))

    @field_validator("hidden_ratio")
    @classmethod
    def _check_ratio(cls, value: str | None) -> str | None:
        text = (value or "").replace(" ", "").lower()
        is_number = re.fullmatch(r"\d{0,6}\.?\d{1,20}|\d{1,6}/[1-9]\d{0,5}", text) and Fraction(text) > 0
        if text and text != "sqrt" and not is_number:
            raise ValueError("Give a plain number above 0 such as 1.5, a fraction such as 2/3, or sqrt.")
        return text or None

    @field_validator("hidden")
    @classmethod
    def _check_widths(cls, value: str | None) -> str | None:
        text = (value or "").replace(" ", "").lower().replace("×", "x")
        widths = text.split("x")
        if text and (len(widths) > MAX_LAYERS or not all(_is_count(width, MAX_WIDTH) for width in widths)):
            raise ValueError(f"Give up to {MAX_LAYERS} sizes from 1 to {MAX_WIDTH:,}, such as 100x100.")
        return text or None

    @field_validator("steps_per_episode", mode="before")
    @classmethod
    def _check_steps(cls, value: Any) -> int | str:
        text = str(value).strip().lower()
        if text != "pass" and not _is_count(text, MAX_STEPS):
            raise ValueError(f"Give a whole number from 1 to {MAX_STEPS:,}, or pass.")
        return text if text == "pass" else int(text)

    @field_validator("class_weights", mode="before")
    @classmethod
    def _check_class_weights(cls, value: Any) -> str:
        weights = value if isinstance(value, Mapping) else _parsed_weights(str(value))
        if not all(0 < float(weight) <= _MOST_CLASS_WEIGHT for weight in weights.values()):
            raise ValueError(f"Each weight must be above 0 and at most {_MOST_CLASS_WEIGHT:,}.")
        return "; ".join(f"{name}={float(weight):g}" for name, weight in weights.items())

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.hidden is None) == (self.hidden_ratio is None):
            raise SettingsError({"hidden_ratio": "Give either a ratio or hidden layer sizes."})
        if self.epsilon_min > self.epsilon_start and self.applies("epsilon_min"):
            raise SettingsError({"epsilon_min": "The floor cannot be above epsilon at the start."})
        if self.replay_size < self.batch_size and self.applies("replay_size"):
            raise SettingsError({"replay_size": "The replay must hold at least one batch."})
        return self

    def changed(self, changes: Mapping[str, Any]) -> RunConfig:
        """A checked copy. Setting one of `hidden` and `hidden_ratio` clears the other.

        A low `epsilon_start` takes the floor down with it, unless the floor is given too.
        """
        values = self.model_dump()
        for key, value in changes.items():
            if key not in values:
                close = difflib.get_close_matches(key, values, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(values)}."
                raise SettingsError({key: f"There is no such setting. {hint}"})
            if key in ("hidden", "hidden_ratio") and value not in (None, ""):
                values.update(hidden=None, hidden_ratio=None)
            values[key] = value
        for kind in METHOD_KEYS:
            if values[kind] not in (getattr(self, kind), *names_of(kind)):
                raise SettingsError({kind: not_registered(kind, values[kind])})
        if "epsilon_start" in changes and "epsilon_min" not in changes:
            with suppress(TypeError, ValueError):  # which the checks below explain
                values["epsilon_min"] = min(values["epsilon_min"], max(float(values["epsilon_start"]), 0))
        try:
            return RunConfig(**values)
        except ValidationError as error:
            raise SettingsError(_problems(error)) from None

    def widths(self, n_features: int) -> list[int]:
        """The hidden widths for a dataset. Ratios count source features, not one-hot columns."""
        if self.hidden_ratio is None:
            return [int(width) for width in str(self.hidden).split("x")]
        n_features = min(n_features, self.counted_features, self.top_features or n_features)
        exact = math.sqrt(n_features) if self.hidden_ratio == "sqrt" else Fraction(self.hidden_ratio) * n_features
        width = max(1, round(exact))
        if width > MAX_WIDTH:
            raise SettingsError({"hidden_ratio": f"That makes {width:,} neurons a layer; the limit is {MAX_WIDTH:,}."})
        return [width] * self.hidden_layers

    def steps(self, n_records: int) -> int:
        """Steps in one episode, for a training set of this size."""
        if self.steps_per_episode == "pass":
            return math.ceil(n_records / self.batch_size)
        return self.steps_per_episode

    def method_hashes(self) -> dict[str, str]:
        """Of the user's functions that these settings name, as they are registered now."""
        sources = [METHODS[self.algorithm].source, REWARDS[self.in_effect().reward].source]
        return {source.name: source.hash for source in sources if source}

    @property
    def rollout_steps(self) -> int:
        """The steps that a built-in algorithm plays before each round of updates."""
        return METHODS[self.algorithm].defender_rollout if self.game == "response" else 1

    @property
    def hidden_attacks(self) -> list[str]:
        return [name.strip() for name in self.hide.split(";" if ";" in self.hide else ",") if name.strip()]

    @property
    def left_out(self) -> list[str]:
        return [name.strip() for name in self.without.split(";") if name.strip()]

    @property
    def own_rules(self) -> list[str]:
        return self.rules.split(",") if self.rules else []

    @property
    def weights_by_class(self) -> dict[str, float]:
        return _parsed_weights(self.class_weights)

    @property
    def learner(self) -> str:
        """Such as "PPO" or "Double Dueling DQN"."""
        config = self.in_effect()
        words = ["Double"] if config.double else []
        if config.dueling:
            words.append("Dueling")
        name = " ".join([*words, METHODS[self.algorithm].title])
        if config.replay == "prioritised":
            name += ", prioritised replay"
        return f"{name}, Huber loss" if config.loss == "huber" else name

    @property
    def unused(self) -> tuple[str, ...]:
        """The settings that this algorithm, this reward or this game does not use."""
        not_for_algorithm = _keys_without(METHODS[self.algorithm].abilities)
        not_for_game = DETECTION_KEYS if self.game == "response" else HOST_KEYS
        folds = () if self.test_on == "k-fold" else ("folds",)
        table = () if self.reward == TABLE else REWARD_KEYS
        return not_for_algorithm + not_for_game + folds + table

    @property
    def repeated_seeds(self) -> tuple[str, ...]:
        """The seeds that each repeat of a study raises by one. A defender keeps its detector's split."""
        return ("seed",) if self.game == "response" else SEED_KEYS

    def applies(self, key: str) -> bool:
        return key not in self.unused

    def in_effect(self) -> RunConfig:
        """With the settings that this algorithm does not use at their defaults."""
        return self.model_copy(update={key: _DEFAULTS[key] for key in self.unused})

    def epsilon(self, episodes_done: int) -> float:
        if not self.applies("epsilon_decay"):
            return 0.0
        return max(self.epsilon_min, self.epsilon_start * self.epsilon_decay**episodes_done)

    def differences(self, other: RunConfig) -> dict[str, Any]:
        """The changes that turn `other` into this configuration."""
        return {key: value for key, value in self if value != getattr(other, key) and value is not None}


@cache
def facts_of(key: str) -> Facts:
    """Every setting has them: one that was not made by `setting` stops this module from being imported."""
    [facts] = (item for item in RunConfig.model_fields[key].metadata if isinstance(item, Facts))
    return facts


def choices_of(key: str) -> list[str]:
    """Empty unless the setting is one of several names."""
    if choices := facts_of(key).choices:
        return list(choices())
    annotation = RunConfig.model_fields[key].annotation
    return list(get_args(annotation)) if get_origin(annotation) is Literal else []


def suggested_values(key: str) -> list[Any]:
    """The values that a study of this setting starts with."""
    field = RunConfig.model_fields[key]
    if field.annotation is bool:
        return [False, True]
    return list(facts_of(key).suggested) or choices_of(key) or [field.default]


def keys_where(is_wanted: Callable[[Facts], bool]) -> tuple[str, ...]:
    return tuple(key for key in RunConfig.model_fields if is_wanted(facts_of(key)))


@cache
def _keys_without(abilities: tuple[str, ...]) -> tuple[str, ...]:
    return keys_where(lambda facts: facts.only_with is not None and facts.only_with not in abilities)


SPLIT_KEYS = keys_where(lambda facts: facts.role == "split")
ENCODER_KEYS = keys_where(lambda facts: facts.role == "encoder")
NETWORK_KEYS = keys_where(lambda facts: facts.role == "network")
RULE_KEYS = keys_where(lambda facts: facts.role == "rule")
HOST_KEYS = keys_where(lambda facts: facts.role == "hosts")
SEED_KEYS = keys_where(lambda facts: facts.is_seed)
VARIANT_KEYS = keys_where(lambda facts: facts.names_learner)
BASELINE_KEYS = keys_where(lambda facts: facts.for_baselines)
# The table of rewards, which a reward function replaces.
REWARD_KEYS = tuple(key for key in RunConfig.model_fields if key.startswith("reward_"))
# What the response game does not use. It does use its detector's split.
DETECTION_KEYS = keys_where(
    lambda facts: facts.group in (Group.DATA, Group.RULE, Group.REWARDS) and facts.role != "split"
)
_DEFAULTS = {key: field.default for key, field in RunConfig.model_fields.items()}


def _parsed_weights(text: str) -> dict[str, float]:
    pairs = (
        item.rpartition("=") for item in text.split(";" if ";" in text or text.count("=") < 2 else ",") if item.strip()
    )
    weights = {}
    for name, _, weight in pairs:
        if not name.strip() or not re.fullmatch(r"\s*\d*\.?\d+(e-?\d+)?\s*", weight):
            raise ValueError("Give classes and their weights, such as U2R=5; R2L=3.")
        weights[name.strip()] = float(weight)
    return weights


def _is_count(text: str, most: int) -> bool:
    return text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most


def _in_plain_words(kind: str, message: str) -> str:
    not_a_number = {"int_parsing": "It must be a whole number.", "float_parsing": "It must be a number."}
    return not_a_number.get(kind, message.replace("Input should", "It must") + ".")


def _problems(error: ValidationError) -> dict[str, str]:
    problems: dict[str, str] = {}
    for item in error.errors():
        cause = item.get("ctx", {}).get("error")
        if isinstance(cause, SettingsError):
            problems |= cause.problems
        else:
            problems[str(item["loc"][0])] = str(cause or _in_plain_words(item["type"], item["msg"]))
    return problems


_QUICK = RunConfig(
    hidden_ratio="2.5", bins=0, gamma=0.001, episodes=80, steps_per_episode=50, batch_size=500, learning_rate=0.01,
    weight_decay=0, epsilon_min=0.05,
)  # fmt: skip
_AS_IN_BOTH_PAPERS = {"scaling": "minmax", "class_balance": "none", "learning_schedule": "constant"}

PRESETS: dict[str, RunConfig] = {
    "recommended": RunConfig(),
    "quick": _QUICK,
    # Small steps, so that there is a way from chance to good to be seen.
    "gradual": _QUICK.changed({
        "episodes": 100, "steps_per_episode": 8, "batch_size": 32, "learning_rate": 0.002, "epsilon_decay": 0.97,
    }),
    "zero-day": _QUICK.changed({"novelty_budget": 0.05}),
    "gulmez-2021": _QUICK.changed({
        **_AS_IN_BOTH_PAPERS, "task": "binary", "hidden_ratio": "2/3", "hidden_layers": 1, "learning_rate": 0.01,
        "weight_decay": 1e-5, "dropout": 0.3, "episodes": 30, "steps_per_episode": "pass", "batch_size": 1000,
        "gamma": 0.9, "epsilon_decay": 0.8,
    }),
    "alavizadeh-2022": _QUICK.changed({
        **_AS_IN_BOTH_PAPERS, "hidden": "100x100", "learning_rate": 0.001, "episodes": 200, "steps_per_episode": 100,
        "gamma": 0.001, "epsilon_decay": 0.99, "epsilon_min": 0,
    }),
}  # fmt: skip

DEFENDER = RunConfig(
    game="response", hidden_ratio="5", gamma=0.9, epsilon_decay=0.75, epsilon_min=0.02, episodes=40,
    steps_per_episode=100, batch_size=128, learning_rate=0.01, weight_decay=0, target_update=25,
)  # fmt: skip


def defender_algorithms() -> list[str]:
    return [name for name in algorithm_names() if "rewards" in METHODS[name].abilities]


def defender_config(changes: Mapping[str, Any], detector: RunConfig | None = None) -> RunConfig:
    """The settings of a response run. It keeps the split of the run that trained its `detector`."""
    split = {key: getattr(detector or DEFENDER, key) for key in SPLIT_KEYS}
    base = DEFENDER.changed(split)
    config = base.changed(changes)
    for key in config.differences(base):
        if key == "reward":
            problem = "A reward function judges verdicts on records, and a defender gives none. Change its costs."
            raise SettingsError({key: problem})
        if key in (*SPLIT_KEYS, *DETECTION_KEYS):
            raise SettingsError({key: "This belongs to the detector, so a defender cannot change it."})
        if key == "game":
            raise SettingsError({key: "A defender plays the response game."})
    if config.algorithm not in defender_algorithms():
        problem = "A supervised network must be told each right answer, and the response game gives only rewards."
        raise SettingsError({"algorithm": problem})
    for name in config.own_rules:
        if name not in names_of("rule"):
            raise SettingsError({"rules": not_registered("rule", name)})
    if config.steps_per_episode == "pass":
        raise SettingsError({"steps_per_episode": "Give a number. Simulated hosts have no end to pass over."})
    return config


# A short round of learning from answers. It explores much, since a new class is found only by trying it.
REVIEW_RECIPE = {
    "episodes": 4,
    "steps_per_episode": 100,
    "batch_size": 256,
    "learning_rate": 0.003,
    "learning_schedule": "cosine",
    "class_balance": "none",
    "epsilon_start": 0.8,
    "epsilon_decay": 0.8,
    "epsilon_min": 0.4,
    "replay_size": 100_000,
    "evasion_test": False,
}


def review_config(parent: RunConfig) -> RunConfig:
    return parent.changed(REVIEW_RECIPE).in_effect()


def check_is_detection(config: RunConfig) -> None:
    if config.game != "detection":
        raise SettingsError({"game": "The response game needs a trained detector. Train one, and then use defend."})


def preset(name: str = "recommended", **changes: Any) -> RunConfig:
    """A full set of settings to start from.

    Args:
        name: `recommended`, `quick`, `gradual`, `zero-day`, `gulmez-2021` or `alavizadeh-2022`.
        **changes: any settings, by key.

    Returns:
        The checked configuration.

    Examples:
        >>> preset(hidden_ratio="2/3", novelty_budget=0.05)
        RunConfig(hidden_ratio='2/3', novelty_budget=0.05)
    """
    if name not in PRESETS:
        raise UserError(f"There is no preset named {name!r}. The presets are: {', '.join(PRESETS)}.")
    return PRESETS[name].changed(changes)


def nearest_preset(config: RunConfig) -> str:
    return min(PRESETS, key=lambda name: len(config.differences(PRESETS[name])))
