"""Everything that can be scored, in one table: how each is trained, named and cited.

Each takes a record's inputs and gives a score for each class. The algorithms come first, then the baselines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

SVM_RECORDS = 10_000
OWN_MODEL = "own"

_DQN_ONLY = ("double", "dueling", "replay", "loss", "confidence_reward", "output_relu")
_Q_LEARNING = ("epsilon_decay", "epsilon_start", "epsilon_min", "replay_size", "target_update")
_REWARDS = tuple(
    f"reward_{name}" for name in ("right_normal", "false_alarm", "caught_attack", "missed_attack", "wrong_class")
)


@dataclass(frozen=True)
class Method:
    title: str
    reference: str
    builder: str = ""  # as "module:function", imported only when it is used, since torch is slow to import
    is_agent: bool = False  # it plays the environment, and so has curves, a guard and a bundle
    description: str = ""  # for the Methods text
    unused: tuple[str, ...] = ()  # the settings that do not apply to this algorithm
    updates_per_step: int = 1
    cost: float = 1.0  # about how long it takes, against the DQN or against a typical baseline
    most_records: int | None = None

    def load_builder(self) -> Callable[..., Any]:
        module, name = self.builder.split(":")
        builder: Callable[..., Any] = getattr(import_module(f"idsenv.{module}"), name)
        return builder


def _algorithm(title: str, reference: str, builder: str, description: str, **facts: Any) -> Method:
    return Method(title, reference, f"agent.algorithms:{builder}", True, description, **facts)


def _classifier(title: str, builder: str, **facts: Any) -> Method:
    return Method(title, "pedregosa2011", f"baselines.classifiers:{builder}", **facts)


METHODS = {
    "dqn": _algorithm(
        "DQN", "mnih2015", "dqn",
        "a subclass of Stable-Baselines3's DQN. The policy network, optimiser, target network, replay buffer and "
        "training loop are Stable-Baselines3's. The epsilon draw for each record, the loss and its variants, and a "
        "faster forward and backward pass are idsenv's",
    ),
    "qr-dqn": _algorithm(
        "QR-DQN", "dabney2018", "qr_dqn", "sb3-contrib's QRDQN, unmodified, with 16 quantiles",
        unused=(*_DQN_ONLY, "dropout"), cost=3,
    ),
    "ppo": _algorithm(
        "PPO", "schulman2017", "ppo",
        "Stable-Baselines3's PPO, unmodified, with rollouts of one step, four epochs on each and an entropy bonus of "
        "0.3",
        unused=(*_DQN_ONLY, *_Q_LEARNING, "dropout"), updates_per_step=4, cost=8,
    ),
    "a2c": _algorithm(
        "A2C", "mnih2016", "a2c",
        "Stable-Baselines3's A2C, unmodified, with rollouts of one step, Adam and an entropy bonus of 0.6",
        unused=(*_DQN_ONLY, *_Q_LEARNING, "dropout"), cost=3,
    ),
    "supervised": _algorithm(
        "supervised network", "rumelhart1986", "supervised",
        "the DQN's network and batches, told each record's class and trained on the cross-entropy",
        unused=(*_DQN_ONLY, *_Q_LEARNING, *_REWARDS, "gamma"),
    ),
    "logistic-regression": _classifier("logistic regression", "logistic_regression"),
    "svm": _classifier(f"RBF SVM (on at most {SVM_RECORDS:,} records)", "svm", most_records=SVM_RECORDS),
    "random-forest": _classifier("random forest", "random_forest"),
    "gradient-boosting": _classifier("gradient boosting (histogram)", "gradient_boosting"),
    "adaboost": _classifier("AdaBoost", "adaboost"),
    "naive-bayes": _classifier("naive Bayes", "naive_bayes"),
    "mlp": _classifier("MLP", "mlp"),
    OWN_MODEL: Method("your own model", ""),
}  # fmt: skip

BASELINES = {name: method.title for name, method in METHODS.items() if method.builder and not method.is_agent}
