"""The parts that default names of runs are made of."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from idsenv.config import NETWORK_KEYS, VARIANT_KEYS, RunConfig, facts_of
from idsenv.methods import METHODS
from idsenv.words import as_typed, layer_sizes

if TYPE_CHECKING:
    from idsenv.store import Run

LONGEST_DATASET = 30
_MOST_SETTINGS_NAMED = 3


def dataset_name(run: Run) -> str:
    return run.data.name[:LONGEST_DATASET]


def network_parts(run: Run, role: str = "") -> list[str]:
    """Such as `demo 30x30`, and then the learner if it is not the usual one."""
    # A run is named before it starts, and a user's algorithm may choose other sizes.
    sizes = layer_sizes(run.training.hidden) if METHODS[run.method].is_built_in else ""
    network = " ".join(filter(None, [dataset_name(run), role, sizes]))
    return [network] if run.learner == RunConfig().learner else [network, run.learner]


def setting_label(key: str, value: object) -> str:
    """Such as `gamma=0.9`, or `without duration`."""
    plain_name = facts_of(key).plain_name
    return plain_name(value) if plain_name else f"{key}={as_typed(value)}"


def setting_parts(changes: Mapping[str, object], config: RunConfig) -> list[str]:
    """Such as `gamma=0.9`, for the settings that `network_parts` does not already tell."""
    unnamed = (*NETWORK_KEYS, *VARIANT_KEYS, *config.unused)
    named = [setting_label(key, value) for key, value in changes.items() if key not in unnamed and value != ""]
    if len(named) > _MOST_SETTINGS_NAMED:
        shown = _MOST_SETTINGS_NAMED - 1
        return [*named[:shown], f"{len(named) - shown} more changes"]
    return named
