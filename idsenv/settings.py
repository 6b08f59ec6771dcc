"""Every setting of a run, once: its range, its help text and its role. `config.RunConfig` adds the checks."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from idsenv.references import REFERENCES

MAX_WIDTH = 4096
MAX_LAYERS = 8
MAX_STEPS = 1_000_000

Task = Literal["multiclass", "binary"]
Scaling = Literal["log-standard", "standard", "minmax"]
Balance = Literal["none", "sqrt", "equal", "adversarial", "smote"]
Algorithm = Literal["dqn", "qr-dqn", "ppo", "a2c", "supervised"]
# A split setting chooses the records, a training setting changes the weights, and a rule setting changes neither.
# A hosts setting makes the response game.
Role = Literal["split", "training", "rule", "hosts"]


def _setting(
    default: Any, group: str, title: str, text: str, role: Role = "training", cite: str = "", **limits: Any
) -> Any:
    description = f"{text} See {REFERENCES[cite].short}." if cite else text
    facts: dict[str, Any] = {"group": group, "role": role, "cite": cite}
    return Field(default, title=title, description=description, json_schema_extra=facts, **limits)


def _reward(default: float, title: str, when: str) -> Any:
    return _setting(default, "Rewards", title, f"The reward when {when}.", ge=-1000, le=1000)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    hidden_ratio: str | None = _setting(
        "2", "Headline", "Hidden-neuron ratio",
        "Neurons in each hidden layer, per feature of the dataset: a number, a fraction such as 2/3, or sqrt for the "
        "square root of the number of features.",
    )  # fmt: skip
    gamma: float = _setting(
        0.001, "Headline", "Discount factor (gamma)",
        "How much future rewards count. In detection, a verdict never changes which record comes next, so gamma cannot "
        "change the best policy. It does on the Defend page, where blocking a host costs now and pays later.",
        ge=0, lt=1,
    )  # fmt: skip
    epsilon_decay: float = _setting(
        0.6, "Headline", "Epsilon decay",
        "Epsilon, the share of verdicts given at random, is multiplied by this after each episode. Near 1 the agent "
        "keeps exploring for longer.",
        gt=0, le=1,
    )  # fmt: skip

    algorithm: Algorithm = _setting(
        "dqn", "Algorithm", "Algorithm",
        "What learns. Besides the DQN: QR-DQN (Dabney et al., 2018), PPO (Schulman et al., 2017) and A2C (Mnih et al., "
        "2016). Supervised is the same network told each record's class, which shows what reinforcement learning adds.",
    )  # fmt: skip
    double: bool = _setting(
        False, "Algorithm", "Double DQN",
        "The network picks the next action, and the target network values it. This counters overestimated targets, "
        "so it matters only with a high gamma.",
        cite="hasselt2016",
    )  # fmt: skip
    dueling: bool = _setting(
        False, "Algorithm", "Dueling head",
        "The last layer gives one value for the state and an advantage for each action, which add up to the Q-values.",
        cite="wang2016",
    )  # fmt: skip
    replay: Literal["uniform", "prioritised"] = _setting(
        "uniform", "Algorithm", "Replay",
        "Prioritised replay learns more often from the steps with the largest error, and weighs them less to make up.",
        cite="schaul2016",
    )  # fmt: skip
    loss: Literal["squared", "huber"] = _setting(
        "squared", "Algorithm", "Loss",
        "Huber loss grows only linearly for errors above 1. It is steadier, but it cancels unequal rewards.",
        cite="huber1964",
    )  # fmt: skip

    hidden_layers: int = _setting(
        2, "Network", "Hidden layers", "How many hidden layers of the width that the ratio gives.", ge=1, le=MAX_LAYERS
    )
    counted_features: int = _setting(
        400, "Network", "Most features counted",
        "The ratio counts at most this many features, so that a very wide dataset still gets a network that can train.",
        ge=1, le=2000,
    )  # fmt: skip
    hidden: str | None = _setting(
        None, "Network", "Hidden layer sizes", "The width of each hidden layer, such as 100x100. Replaces the ratio."
    )
    dropout: float = _setting(
        0.0, "Network", "Dropout",
        "The share of hidden neurons switched off at random in each update, against overfitting.",
        ge=0, lt=1,
    )  # fmt: skip
    output_relu: bool = _setting(
        False, "Network", "ReLU on the output",
        "Cuts negative Q-values to zero in updates, as Alavizadeh et al. describe. With negative rewards it can "
        "silence every output. Verdicts are read before it.",
    )  # fmt: skip

    episodes: int = _setting(
        80, "Schedule", "Episodes", "How long to train. Each episode adds one point to the curves.", ge=1, le=100_000
    )
    steps_per_episode: int | Literal["pass"] = _setting(
        110, "Schedule", "Steps per episode",
        "A step is one batch of verdicts and one update. Give a number, or pass for once over the training data.",
    )  # fmt: skip
    batch_size: int = _setting(
        256, "Schedule", "Batch size", "Records judged in each step, and records learned from in each update.",
        ge=1, le=100_000,
    )  # fmt: skip
    epsilon_start: float = _setting(
        0.9, "Schedule", "Epsilon at the start", "The share of verdicts given at random in the first episode.",
        ge=0, le=1,
    )  # fmt: skip
    epsilon_min: float = _setting(0.2, "Schedule", "Epsilon floor", "Epsilon never decays below this.", ge=0, le=1)

    learning_rate: float = _setting(
        0.002, "Learning", "Learning rate", "The size of each step of the Adam optimiser.", gt=0
    )
    learning_schedule: Literal["cosine", "constant"] = _setting(
        "cosine", "Learning", "Learning-rate schedule",
        "Cosine lowers the rate smoothly to zero by the last step, which settles the curves.",
    )  # fmt: skip
    weight_decay: float = _setting(
        0.0, "Learning", "L2 strength", "Pulls the weights towards zero, against overfitting.", ge=0, le=1
    )
    replay_size: int = _setting(
        100_000, "Learning", "Replay size", "How many of the latest verdicts are kept to learn from.",
        ge=1, le=10_000_000,
    )  # fmt: skip
    target_update: int = _setting(
        50, "Learning", "Target update", "Steps between copies of the network into the target network.",
        ge=1, le=MAX_STEPS,
    )  # fmt: skip
    seed: int = _setting(
        0, "Learning", "Seed", "Fixes the first weights and every random draw: the same seed gives the same model.",
        ge=0, le=2**31 - 1,
    )  # fmt: skip

    task: Task = _setting(
        "multiclass",
        "Data",
        "Task",
        "Multiclass names the class of each record. Binary only says alarm or no alarm.",
        "split",
    )
    scaling: Scaling = _setting(
        "log-standard", "Data", "Scaling",
        "How numbers are brought to one scale. Log-standard tames byte counts that span many orders of magnitude; "
        "minmax is what both papers use.",
    )  # fmt: skip
    bins: int = _setting(
        24, "Data", "Bins",
        "Each number also gets up to this many inputs, one for each range between its quantiles. The network can then "
        "draw sharp borders, as a tree does. 0 is off.",
        cite="gorishniy2022", ge=0, le=128,
    )  # fmt: skip
    top_features: int = _setting(
        0, "Data", "Top features",
        "Keeps only this many features: those with the most mutual information with the class, on training records. "
        "0 keeps all.",
        ge=0, le=2000,
    )  # fmt: skip
    class_balance: Balance = _setting(
        "sqrt", "Data", "Class balance",
        "How often each class is shown: as often as it occurs (none), by the square root of its size, or equally. "
        "Adversarial adds AE-RL's opponent (Caminero et al., 2019), which learns to show the attacks that the agent "
        "gets wrong. SMOTE (Chawla et al., 2002) adds synthetic records to the small classes, and shows all equally.",
    )  # fmt: skip
    test_on: Literal["dataset", "random", "k-fold", "time"] = _setting(
        "dataset", "Data", "Test records",
        "Dataset uses the test file or the split chosen for the dataset. Random sets any test file aside and holds "
        "out part of the training file, which usually scores far higher. K-fold tests on one fold of the training "
        "file, and a study goes through all folds. Time tests on its latest records.",
        "split",
    )  # fmt: skip
    folds: int = _setting(
        5, "Data", "Folds", "How many folds k-fold has. The split seed picks one.", "split", ge=2, le=20
    )
    split_seed: int = _setting(
        0,
        "Data",
        "Split seed",
        "Fixes which records are held out, apart from the training seed.",
        "split",
        ge=0,
        le=2**31 - 1,
    )

    hide: str = _setting(
        "", "Data", "Attacks to hide",
        "Classes or attack names, with semicolons between, to keep out of training and validation. The test then shows "
        "how many attacks are caught that were never seen.",
        "split", max_length=2000,
    )  # fmt: skip

    alarm_threshold: float = _setting(
        0.0, "Decision rule", "Alarm threshold",
        "An alarm is raised when the best attack's Q-value is more than this above normal's. Lower catches more "
        "attacks and raises more false alarms.",
        "rule", ge=-1e6, le=1e6,
    )  # fmt: skip
    novelty_budget: float = _setting(
        0.0, "Decision rule", "Novelty budget",
        "The share of normal traffic that the novelty guard may flag as unfamiliar, to catch attacks that the agent "
        "never saw. 0 is off.",
        "rule", ge=0, le=0.5,
    )  # fmt: skip

    guard: Literal["prototypes", "gaussian"] = _setting(
        "prototypes", "Decision rule", "Novelty guard",
        "What stands for normal traffic: many prototypes, or one Gaussian (Ledoit and Wolf, 2004). The Gaussian scores "
        "higher on KDDTest+, but it was found with that file in view.",
    )  # fmt: skip

    reward_right_normal: float = _reward(1.0, "Right normal", "a normal record is let through")
    reward_false_alarm: float = _reward(-1.0, "False alarm", "a normal record raises an alarm")
    reward_caught_attack: float = _reward(1.0, "Caught attack", "an attack is given its right class")
    reward_missed_attack: float = _reward(-1.0, "Missed attack", "an attack is let through as normal")
    reward_wrong_class: float = _reward(-1.0, "Wrong attack class", "an attack is taken for another attack")
    class_weights: str = _setting(
        "", "Rewards", "Rewards by class",
        "Multiplies the rewards on some classes' records, as in U2R=5; R2L=3. Baselines get the same weights.",
        cite="lin2020", max_length=2000,
    )  # fmt: skip
    confidence_reward: bool = _setting(
        False, "Rewards", "Scale by confidence",
        "Multiplies each reward by the agent's confidence in its action: the softmax of its Q-values.",
        cite="alavizadeh2022",
    )  # fmt: skip

    game: Literal["detection", "response"] = _setting(
        "detection", "Hosts", "Game", "`train` plays the detection game, and `defend` plays the response game.", "hosts"
    )
    block_cost: float = _setting(
        5.0, "Hosts", "Cost of a block", "Paid once, when a host is blocked.", "hosts", ge=0, le=1000
    )
    damage_cost: float = _setting(
        3.0, "Hosts", "Cost of damage", "Paid for each flow of an attacker once its harmless flows are over.", "hosts",
        ge=0, le=1000,
    )  # fmt: skip
    clean_reward: float = _setting(
        1.0, "Hosts", "Reward for a clean flow", "Earned for each allowed flow of a host that is not taken over.",
        "hosts", ge=0, le=1000,
    )  # fmt: skip
    attacker_share: float = _setting(
        0.3, "Hosts", "Share of attackers", "The share of hosts that are taken over, in the first half of their flows.",
        "hosts", ge=0.01, le=0.99,
    )  # fmt: skip
    stealth: float = _setting(
        0.6, "Hosts", "Stealth", "The share of an attacker's flows that are normal records, to hide among.", "hosts",
        ge=0, le=1,
    )  # fmt: skip
    host_flows: int = _setting(
        40, "Hosts", "Flows of each host", "The length of one host's episode.", "hosts", ge=4, le=200
    )
    harmless_flows: int = _setting(
        8, "Hosts", "Harmless flows", "The flows between a takeover and the first damage. They earn nothing.", "hosts",
        ge=0, le=200,
    )  # fmt: skip


def fact_of(key: str, fact: Literal["group", "role", "cite"]) -> str:
    facts = Settings.model_fields[key].json_schema_extra
    assert isinstance(facts, dict)
    return str(facts[fact])


SPLIT_KEYS = tuple(key for key in Settings.model_fields if fact_of(key, "role") == "split")
RULE_KEYS = tuple(key for key in Settings.model_fields if fact_of(key, "role") == "rule")
HOST_KEYS = tuple(key for key in Settings.model_fields if fact_of(key, "role") == "hosts")
DETECTION_KEYS = tuple(
    key
    for key in Settings.model_fields
    if fact_of(key, "group") in ("Data", "Decision rule", "Rewards") and key not in SPLIT_KEYS
)
ENCODER_KEYS = ("scaling", "bins", "top_features")
# Settings that help any learner. A baseline is trained with each value that the agents have.
BASELINE_KEYS = ("class_balance", "class_weights", *ENCODER_KEYS)
