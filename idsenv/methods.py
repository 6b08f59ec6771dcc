"""Every method, built in or the user's: how it is built, named and cited. All of them come in through `register`.

`METHODS` holds what gives a score for each class: algorithms and baselines. `REWARDS` and `RULES` hold the rest.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from inspect import isfunction, unwrap
from typing import Any, Literal

from idsenv.errors import UserError
from idsenv.user_code import MethodKind, MethodSource, errors_explained, remember_file_of, source_of
from idsenv.words import listed

SVM_RECORDS = 10_000
OWN_MODEL = "own"
TABLE = "table"  # the reward that the five reward settings make
_RESERVED_NAMES = ("agent", "oracle", "none", "all")  # results and options use these beside the names of methods

# What an algorithm can make use of. A setting names the one that it needs, as `only_with`.
Ability = Literal[
    "rewards",  # it learns from rewards, and discounts them
    "Q-learning",  # it explores with epsilon, and has a replay buffer and a target network
    "DQN variants",
    "dropout",
]


@dataclass(frozen=True)
class Method:
    title: str
    reference: str
    builder: str = ""  # as "module:function", imported only when it is used, since torch is slow to import
    kind: MethodKind = "baseline"
    description: str = ""  # for the Methods text
    as_defender: str = ""  # in the place of `description`, if it is built otherwise for the response game
    abilities: tuple[Ability, ...] = ("rewards",)
    loss: str = ""  # its name on the chart, unless the setting `loss` chooses it
    smallest_batch: int = 1
    replay_holds_records: bool = False  # whole, and not as row numbers, which needs far more memory
    updates_per_step: int = 1
    defender_rollout: int = 1  # in the response game, it makes those updates only once in this many steps
    cost: float = 1.0  # about how long it takes, against the DQN or against a typical baseline
    most_records: int | None = None
    # How a baseline gets the bins. Trees need none, since they make their own borders.
    bins: Literal["whole", "in batches", "none"] = "whole"
    is_quick: bool = True

    is_built_in: bool = True
    function: Callable[..., Any] | None = None  # the user's, in the place of `builder`
    fixed_source: MethodSource | None = None  # as it was when its file was read, or when it was sent to a worker

    @property
    def is_agent(self) -> bool:
        """It plays the environment, and so has curves, a guard and a bundle."""
        return self.kind == "algorithm"

    @property
    def source(self) -> MethodSource | None:
        """Of a user's method. It is read each time, since a notebook can change a constant that the function uses."""
        return self.fixed_source or (source_of(self.kind, self.function) if self.function else None)

    @property
    def is_pytorch_baseline(self) -> bool:
        """Whether `NETWORK_UPDATES` and `NETWORK_BATCH` apply to it."""
        return self.builder.startswith("baselines.networks:")

    def load_builder(self) -> Callable[..., Any]:
        if self.function:
            return errors_explained(self.kind, self.function)(self.function)
        if not self.is_built_in:
            raise UserError(not_registered(self.kind, self.title))
        module, name = self.builder.split(":")
        builder: Callable[..., Any] = getattr(import_module(f"idsenv.{module}"), name)
        return builder

    def errors_explained(self) -> AbstractContextManager[None]:
        """Put this around the use of what the builder made, which may be the user's code too."""
        return errors_explained(self.kind, self.function) if self.function else nullcontext()


def users_method(kind: MethodKind, name: str, function: Callable[..., Any] | None = None) -> Method:
    """Its facts follow from its kind alone, so a stored run reads the same whether or not its function is here."""
    abilities: tuple[Ability, ...] = ("rewards", "Q-learning") if kind == "algorithm" else ("rewards",)
    description = f"the user's own {kind}"
    return Method(
        name, "", kind=kind, description=description, abilities=abilities,
        is_quick=False, is_built_in=False, function=function,
    )  # fmt: skip


class MethodTable(dict[str, Method]):
    """A name that is not registered gives a row that can be shown but not built, so that stored runs still open."""

    def __init__(self, kind_if_missing: MethodKind) -> None:
        self.kind_if_missing = kind_if_missing

    def __missing__(self, name: str) -> Method:
        return users_method(self.kind_if_missing, name)


METHODS, REWARDS, RULES = MethodTable("algorithm"), MethodTable("reward"), MethodTable("rule")
TABLES: dict[MethodKind, MethodTable] = {"algorithm": METHODS, "baseline": METHODS, "reward": REWARDS, "rule": RULES}


def register(name: str, method: Method) -> None:
    """A user's method replaces an earlier one of its name, as when a notebook's cell is run again."""
    table = TABLES[method.kind]
    if name in _RESERVED_NAMES or table[name].is_built_in:
        raise UserError(f"idsenv already uses the name {name}. Give your {method.kind} another name.")
    table[name] = method


def _register_function[Function: Callable[..., Any]](kind: MethodKind, function: Function) -> Function:
    if not isfunction(unwrap(function)) or not function.__name__.isidentifier():
        raise UserError(f"Put @idsenv.register_{kind} above a function made with def, since it is known by its name.")
    remember_file_of(function)
    register(function.__name__, users_method(kind, function.__name__, function))
    return function


def register_reward[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function a value of the setting `reward`, under its own name.

    Args:
        function: gets a data frame of records, and arrays of their true classes and verdicts. Gives a reward for each.

    Returns:
        The same function.

    Examples:
        >>> @register_reward
        ... def right_or_wrong(records, true_classes, verdicts):
        ...     return (verdicts == true_classes) * 2.0 - 1
    """
    return _register_function("reward", function)


def register_algorithm[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function a value of the setting `algorithm`, under its own name.

    Args:
        function: gets the environment, the settings and the hidden layer sizes. Gives a Stable-Baselines3 model.

    Returns:
        The same function.

    Examples:
        >>> from stable_baselines3 import A2C
        >>> @register_algorithm
        ... def plain_a2c(env, config, layer_sizes):
        ...     return A2C("MlpPolicy", env, policy_kwargs={"net_arch": layer_sizes}, seed=config.seed)
    """
    return _register_function("algorithm", function)


def register_baseline[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function a baseline of studies, under its own name.

    Args:
        function: gets the seed. Gives a scikit-learn classifier that has not been fitted.

    Returns:
        The same function.

    Examples:
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> @register_baseline
        ... def extra_trees(seed):
        ...     return ExtraTreesClassifier(random_state=seed)
    """
    return _register_function("baseline", function)


def register_rule[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function a blocking rule of the response game, under its own name.

    Args:
        function: gets the observations after a flow, with one row for each host. Gives whether to block each host.
            `observations.evidence` and `observations.alarms` have a column for each flow so far. A further parameter
            whose default is a list of values is tuned on validation hosts.

    Returns:
        The same function.

    Examples:
        >>> @register_rule
        ... def in_a_row(observations, count=(2, 3, 4)):
        ...     return observations.alarms[:, -count:].sum(axis=1) == count
    """
    return _register_function("rule", function)


def names_of(kind: MethodKind) -> list[str]:
    return [name for name, method in TABLES[kind].items() if method.kind == kind and name != OWN_MODEL]


def not_registered(kind: MethodKind, name: str) -> str:
    return (
        f"There is no {kind} named {name!r} here. It must be {listed(map(repr, names_of(kind)), 'or')}. "
        "To use one of your own, start idsenv with --methods and its file, or register it in Python."
    )


def check_registered(kind: MethodKind, name: str) -> None:
    if name not in names_of(kind):
        raise UserError(not_registered(kind, name))


def _algorithm(title: str, reference: str, builder: str, description: str, **facts: Any) -> Method:
    return Method(title, reference, f"agent.algorithms:{builder}", "algorithm", description, **facts)


def _classifier(title: str, builder: str, description: str, **facts: Any) -> Method:
    description = f"scikit-learn's {description}"
    return Method(title, "pedregosa2011", f"baselines.classifiers:{builder}", description=description, **facts)


def _network(title: str, builder: str, description: str, reference: str = "paszke2019") -> Method:
    facts: dict[str, Any] = {"description": description, "bins": "in batches", "is_quick": False, "cost": 3}
    return Method(title, reference, f"baselines.{builder}", **facts)


_BUILT_IN_METHODS = {
    "dqn": _algorithm(
        "DQN", "mnih2015", "dqn",
        "idsenv's subclass of Stable-Baselines3's DQN. The DQN's Q-network, target network and replay storage are "
        "Stable-Baselines3's. The DQN's loop that acts and remembers, its epsilon schedule and draws, sampling from "
        "replay, targets, loss, forward and backward pass and gradient clipping at norm 10 are idsenv's",
        abilities=("rewards", "Q-learning", "DQN variants", "dropout"),
    ),
    "qr-dqn": _algorithm(
        "QR-DQN", "dabney2018", "qr_dqn", "sb3-contrib's QRDQN, with 16 quantiles and idsenv's epsilon schedule",
        abilities=("rewards", "Q-learning"), loss="quantile regression", replay_holds_records=True, cost=3,
    ),
    "ppo": _algorithm(
        "PPO", "schulman2017", "ppo",
        "Stable-Baselines3's PPO, unmodified, with rollouts of one step, four epochs on each and an entropy bonus of "
        "0.3",
        as_defender="Stable-Baselines3's PPO, unmodified, with rollouts of 20 steps, four epochs on each and an "
        "entropy bonus of 0.1",
        loss="policy and value", smallest_batch=2, updates_per_step=4, defender_rollout=20, cost=8,
    ),
    "a2c": _algorithm(
        "A2C", "mnih2016", "a2c",
        "Stable-Baselines3's A2C, unmodified, with rollouts of one step, Adam and an entropy bonus of 0.6",
        as_defender="Stable-Baselines3's A2C, unmodified, with rollouts of 20 steps, normalised advantages, Adam and "
        "an entropy bonus of 0.3",
        loss="policy and value", defender_rollout=20, cost=3,
    ),
    "supervised": _algorithm(
        "supervised network", "rumelhart1986", "supervised",
        "a Stable-Baselines3 Q-network that was told each record's class, and that idsenv's own loop trained on the "
        "cross-entropy, with gradient clipping at norm 10",
        abilities=("dropout",), loss="cross-entropy",
    ),
    "logistic-regression": _classifier(
        "logistic regression", "logistic_regression", "LogisticRegression, with up to 500 iterations"
    ),
    "svm": _classifier(f"RBF SVM (on at most {SVM_RECORDS:,} records)", "svm", "SVC", most_records=SVM_RECORDS),
    "random-forest": _classifier("random forest", "random_forest", "RandomForestClassifier", bins="none"),
    "gradient-boosting": _classifier(
        "gradient boosting (histogram)", "gradient_boosting",
        "HistGradientBoostingClassifier, with an L2 strength of 1 and no early stopping", bins="none",
    ),
    "adaboost": _classifier("AdaBoost", "adaboost", "AdaBoostClassifier", bins="none"),
    "naive-bayes": _classifier("naive Bayes", "naive_bayes", "GaussianNB"),
    "mlp": _classifier("MLP", "mlp", "MLPClassifier"),
    "dnn": _network("fully connected DNN", "networks:dnn", "hidden layers of 256, 128 and 64, and dropout of 0.1"),
    "cnn": _network(
        "CNN", "networks:cnn",
        "the inputs as a row of at most 128 places, two convolutions of 16 and 32 filters with pooling, and a dense "
        "layer of 64",
    ),
    "bilstm": _network("BiLSTM", "networks:bilstm", "the inputs cut into 16 steps, and 32 units in each direction"),
    "cnn-bilstm": _network(
        "CNN-BiLSTM", "networks:cnn_bilstm",
        "a convolution of 32 filters, pooled to 16 steps, and then a BiLSTM with 32 units in each direction",
    ),
    "vae": _network(
        "variational autoencoder", "networks:vae",
        "a hidden layer of 64 and 16 latent values, trained together with a classifier of those values",
    ),
    "dbn": _network(
        "deep belief network", "networks:dbn",
        "restricted Boltzmann machines of 100 and 50 units, trained one after the other on 20,000 records, and then "
        "fine-tuned as a classifier",
    ),
    "som": _network(
        "self-organising map", "kohonen:SelfOrganisingMap",
        "MiniSom's map of 15 by 15 nodes, trained on 20,000 records, in which a node answers with the classes of the "
        "training records that are nearest to it",
        "kohonen1982",
    ),
    OWN_MODEL: Method("your own model", ""),
}  # fmt: skip
_BUILT_IN_REWARDS = {TABLE: Method("table of rewards", "", kind="reward")}
_BUILT_IN_RULES = {
    "never": Method("Never block", "", "baselines.blocking:never_rule", kind="rule"),
    "first-alarm": Method("Block at the first alarm", "", "baselines.blocking:first_alarm_rule", kind="rule"),
    "k-alarms": Method("Block at k alarms", "", "baselines.blocking:k_alarms_rule", kind="rule"),
    "cusum": Method("CUSUM", "", "baselines.blocking:cusum_rule", kind="rule"),
}
for _name, _method in (_BUILT_IN_METHODS | _BUILT_IN_REWARDS | _BUILT_IN_RULES).items():
    register(_name, _method)

NETWORK_UPDATES, NETWORK_BATCH = 1500, 256  # for the baselines on PyTorch, with Adam at its usual rate


# These lists are functions, so that they include a row that is added while the program runs.
def algorithm_names() -> list[str]:
    return names_of("algorithm")


def baseline_titles() -> dict[str, str]:
    return {name: METHODS[name].title for name in names_of("baseline")}


def quick_baselines() -> list[str]:
    return [name for name in baseline_titles() if METHODS[name].is_quick]
