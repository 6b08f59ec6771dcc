"""Settings as sentences. A sentence is left out when the runs differ in a setting that it would name."""

from collections.abc import Sequence
from typing import Any

from idsenv.config import RunConfig
from idsenv.store import Run
from idsenv.store.names import layer_sizes
from idsenv.store.plan import varying

_SCALINGS = {
    "log-standard": "Numbers were put on a signed log scale and standardised",
    "standard": "Numbers were standardised",
    "minmax": "Numbers were scaled to the range 0 to 1",
}
_BALANCES = {
    "none": "Classes were shown as often as they occur.",
    "sqrt": "Classes were shown in proportion to the square root of their size.",
    "equal": "Classes were shown equally often.",
    "adversarial": "Classes were shown equally often, and an adversary added the attacks that earned the agent least.",
    "smote": "SMOTE added synthetic training records to the small classes, which were then all shown equally often.",
}
# Each is said only if its setting is on.
_OPTIONS = {
    "dropout": "Dropout was {dropout:g}.",
    "weight_decay": "The L2 strength was {weight_decay:g}.",
    "output_relu": "The output had a ReLU during updates.",
    "double": "Targets were those of Double DQN.",
    "dueling": "The network had a dueling head.",
    "confidence_reward": "Rewards were scaled by the agent's confidence.",
    "class_weights": "Classes were weighted: {class_weights}.",
    "alarm_threshold": "The alarm threshold was {alarm_threshold:g}.",
}


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def inputs_prose(runs: Sequence[Run]) -> list[str]:
    config, varied = runs[0].config, varying([run.config for run in runs])
    sentences = []
    if config.hide:
        sentences.append(f"These attacks were kept out of training and validation: {listed(config.hidden_attacks)}.")
    if config.top_features and "top_features" not in varied:
        sentences.append(
            f"We kept the {len(runs[0].kept_features)} features with the most mutual information with the class, on "
            f"training records. For the first seed, they were {listed(runs[0].kept_features)}."
        )
    if "scaling" not in varied:
        sentences.append(f"{_SCALINGS[config.scaling]}, and text was one-hot encoded.")
    if config.bins and "bins" not in varied:
        sentences.append(f"Each number also had a piecewise-linear encoding, with up to {config.bins} quantile bins.")
    return sentences


def settings_prose(runs: Sequence[Run], varied: Sequence[str]) -> list[str]:
    shared: dict[str, Any] = {
        key: value for run in runs for key, value in run.config if run.config.applies(key) and key not in varied
    }
    sizes = listed(list(dict.fromkeys(layer_sizes(run.hidden) for run in runs)))
    sentences = []
    for template in [f"The hidden layer sizes were {sizes}, with ReLU.", *_templates(shared)]:
        try:
            sentences.append(template.format_map(shared))
        except KeyError:
            continue
    return sentences


def _templates(shared: dict[str, Any]) -> list[str]:
    steps = (
        "one pass over the training records"
        if shared.get("steps_per_episode") == "pass"
        else "{steps_per_episode} steps"
    )
    schedules = {"cosine": ", which fell to zero on a cosine", "constant": ", which stayed constant"}
    replay = "prioritised replay" if shared.get("replay") == "prioritised" else "replay"
    templates = [
        "Training had {episodes:,} episodes.",
        f"An episode was {steps}, in batches of {{batch_size:,}}.",
        "Adam had a learning rate of {learning_rate:g}" + schedules.get(shared.get("learning_schedule", ""), "") + ".",
        "The discount factor was {gamma:g}.",
        "Epsilon started at {epsilon_start:g}, and never fell below {epsilon_min:g}.",
        "It was multiplied by {epsilon_decay:g} after each episode.",
        f"The {replay} held {{replay_size:,}} steps.",
        "The target network was copied every {target_update:,} updates.",
        {"squared": "The DQN minimised the squared error.", "huber": "The DQN minimised the Huber loss."}.get(
            shared.get("loss", ""), ""
        ),
        _BALANCES.get(shared.get("class_balance", ""), ""),
        _rewards(shared),
    ]
    return [*filter(None, templates), *(template for key, template in _OPTIONS.items() if shared.get(key))]


def _rewards(shared: dict[str, Any]) -> str:
    keys = [key for key in RunConfig.model_fields if key.startswith("reward_")]
    if all(shared.get(key) == RunConfig.model_fields[key].default for key in keys):
        return "A right verdict earned +1 and a wrong one -1."
    rewards = [f"{{{key}:+g}} for a {str(RunConfig.model_fields[key].title).lower()}" for key in keys if key in shared]
    return f"Rewards were {listed(rewards)}." if rewards else ""
