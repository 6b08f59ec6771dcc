"""Settings as sentences. Each setting has its own in `idsenv.config`, and each stands without the others."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from idsenv.config import SEED_KEYS, VARIANT_KEYS, RunConfig, facts_of
from idsenv.methods import METHODS
from idsenv.setting_facts import Group
from idsenv.store import Run
from idsenv.store.run_record import sources_of
from idsenv.words import as_typed, listed


def values_in_effect(run: Run) -> dict[str, Any]:
    """The settings that had an effect on this run, with the values that they really had."""
    values = dict(run.config)
    if run.result and not run.detection:  # it scored no model of its own, and its kind says what it did
        del values["evasion_test"]
    elif not (run.detection and run.detection.has_guard):  # a guard that was asked for may have had too few records
        values["novelty_budget"] = 0.0
    if run.config.bins == 1:  # one bin has no edge inside it
        values["bins"] = 0
    if METHODS[run.method].bins == "none":
        del values["bins"], values["bin_edges"]
    if run.config.task == "binary":  # there is only one class of attack
        del values["reward_wrong_class"]
    in_effect = {}
    for key, value in values.items():
        needed = facts_of(key).needs
        if run.uses(key) and value is not None and (not needed or any(values.get(other) for other in needed)):
            in_effect[key] = value
    return in_effect


def settings_prose(runs: Sequence[Run], keys: Iterable[str]) -> list[str]:
    """What these runs had for each of the settings. `varied_prose` gives the numbers that differ between them."""
    all_values = list(map(values_in_effect, runs))
    sentences, switched_off, offered = [], [], {}
    for key in keys:
        runs_by_value: dict[Any, list[Run]] = {}
        for run, values in zip(runs, all_values, strict=True):
            if key in values:
                runs_by_value.setdefault(values[key], []).append(run)
        facts = facts_of(key)
        if len(runs_by_value) > 1 and isinstance(facts.methods, str):
            # A technique is described even where its amount varies.
            amounts = listed((f"{value:g}" for value in runs_by_value if value and isinstance(value, float)), "or")
            if facts.off and amounts:
                sentences.append(f"In the runs with {facts.off}, {_in_lower_case(facts.sentence(amounts))}")
            continue
        for value, all_its_runs in runs_by_value.items():
            its_runs = [run for run in all_its_runs if not _is_only_offered(key, run)]
            if len(its_runs) < len(all_its_runs) and len(runs_by_value) == 1:
                offered[key] = value
            if not its_runs:
                continue
            if facts.off and not value:
                switched_off.append(facts.off)
            else:
                sentences.append(_only_for(its_runs, runs, _sentence(key, value, its_runs[0].config)))
    if switched_off:
        sentences.append(f"We used no {listed(switched_off, 'or')}.")
    if offered:
        sentences.append(f"The user's code was given these settings, and was free to ignore them: {named(offered)}.")
    return sentences


def _is_only_offered(key: str, run: Run) -> bool:
    """A user's algorithm gets the settings of the network and of learning, but may not read them."""
    facts = facts_of(key)
    is_for_the_model = facts.group in (Group.NETWORK, Group.LEARNING) or facts.only_with == "Q-learning"
    return is_for_the_model and not facts.is_seed and not METHODS[run.method].is_built_in


def varied_prose(runs: Sequence[Run]) -> list[str]:
    """The settings that differ between these runs, apart from seeds and learners: as a grid, or else one by one."""
    all_values = list(map(values_in_effect, runs))
    axes = {}
    for key in RunConfig.model_fields:
        tried = list(dict.fromkeys(values[key] for values in all_values if key in values))
        if len(tried) > 1 and key not in (*SEED_KEYS, *VARIANT_KEYS):
            axes[key] = tried
    if not axes:
        return []
    # A baseline has only some of an agent's settings, so it is no further point of the grid.
    ranked = [values for run, values in zip(runs, all_values, strict=True) if run.is_agent] or all_values
    settings = dict.fromkeys(named({key: values[key] for key in axes if key in values}) for values in ranked)
    is_whole = all(set(tried) <= {values.get(key) for values in ranked} for key, tried in axes.items())
    if is_whole and len(settings) < math.prod(map(len, axes.values())):
        return [f"We tried these settings: {'; '.join(filter(None, settings))}."]
    named_axes = (f"the {setting_title(key)} ({', '.join(map(value_text, tried))})" for key, tried in axes.items())
    return [f"We varied {listed(named_axes)}."]


def own_methods_prose(runs: Sequence[Run]) -> list[str]:
    """Which code each method of the user's had."""
    described = [f"the {source.kind} {source.name} ({source.hash})" for source in sources_of(runs)]
    if not described:
        return []
    return [f"The user's own methods, each with the start of its source's SHA-256, were {listed(described)}."]


def own_methods_summaries(runs: Sequence[Run]) -> list[str]:
    """What each method of the user's does, in the words of its docstring."""
    described = [source for source in sources_of(runs) if source.summary]
    sentences = (
        f"The author describes {source.name} as follows: “{source.summary.rstrip('.')}”." for source in described
    )
    return list(dict.fromkeys(sentences))


def named(values: dict[str, Any]) -> str:
    """Such as "dropout (0.3) and batch size (100)"."""
    return listed(f"{setting_title(key)} ({value_text(value)})" for key, value in values.items())


def _sentence(key: str, value: Any, config: RunConfig) -> str:
    method = METHODS[config.algorithm]
    if key == "algorithm" and config.game == "response" and method.as_defender:
        return f"The {method.title} was {method.as_defender}."
    return facts_of(key).sentence(value)


def _only_for(some: Sequence[Run], runs: Sequence[Run], sentence: str) -> str:
    """A sentence that is true of only some of the runs says of which."""
    if len(some) == len(runs):
        return sentence
    methods = {run.method for run in some}
    if sum(run.method in methods for run in runs) > len(some):
        return f"{_which_runs(some, runs)}, {_in_lower_case(sentence)}"
    titles = [METHODS[run.method].title for run in some]
    if len(methods) == 1 and sentence.startswith(f"The {titles[0]} "):
        return sentence
    other_titles = [METHODS[run.method].title for run in runs if run.method not in methods]
    if len(set(other_titles)) < len(methods):
        return f"Except for the {listed(other_titles)}, {_in_lower_case(sentence)}"
    return f"For the {listed(titles)}, {_in_lower_case(sentence)}"


def _which_runs(some: Sequence[Run], runs: Sequence[Run]) -> str:
    """Names their reward and algorithm, where those are what sets them apart."""
    for keys in (["reward"], ["reward", "algorithm"]):
        shared = {key: getattr(some[0].config, key) for key in keys}
        alike = [run for run in runs if all(getattr(run.config, key) == value for key, value in shared.items())]
        if [run.id for run in alike] == [run.id for run in some]:
            return f"In the runs with {named(shared)}"
    return "In some runs"


def setting_title(key: str) -> str:
    return _in_lower_case(str(RunConfig.model_fields[key].title).replace(" (gamma)", ""))


def _in_lower_case(text: str) -> str:
    """Only the first letter, and not that of a name such as ReLU or L2."""
    is_plain_word = text.split()[0][1:].islower()
    return text[0].lower() + text[1:] if is_plain_word else text


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return as_typed(value) or "none"
