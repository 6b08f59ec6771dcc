"""Runs that are too large, refused before they start."""

from idsenv.config import RunConfig, SettingsError
from idsenv.detector.network import parameter_count
from idsenv.memory import check_fits, usable_memory
from idsenv.methods import METHODS

MAX_PARAMETERS = 10_000_000
MAX_BATCH_VALUES = 50_000_000  # batch x neurons: what one update holds in memory
MAX_BATCH_WORK = 4_000_000_000  # batch x parameters: keeps a step, and so Stop, under a second
_OTHER_BYTES_PER_ROW = 100  # its class, its key and its place in the split


def most_rows(config: RunConfig, rows: int) -> int:
    """Hardening adds a copy of each attack, and nearly every record may be one."""
    return 2 * rows if config.harden else rows


def check_size(config: RunConfig, rows: int, features: int, inputs: int, classes: int, held: int = 0) -> None:
    """`held` is how many numbers the learner holds for each record."""
    sizes = [inputs, *config.widths(features), classes]
    parameters = parameter_count(sizes)
    if parameters > MAX_PARAMETERS:
        problem = f"That network has {parameters:,} parameters, too many for memory; the limit is {MAX_PARAMETERS:,}."
        raise SettingsError({"hidden" if config.hidden else "hidden_ratio": problem})
    largest_batch = min(MAX_BATCH_VALUES // sum(sizes), MAX_BATCH_WORK // parameters)
    if config.batch_size > largest_batch:
        problem = f"That batch needs too much memory and time with this network; the limit is {largest_batch:,}."
        raise SettingsError({"batch_size": problem})
    method = METHODS[config.algorithm]
    if config.batch_size < method.smallest_batch:
        raise SettingsError({"batch_size": f"{method.title} needs a batch of at least {method.smallest_batch}."})
    largest_replay = usable_memory() // 2 // (8 * inputs)
    if method.replay_holds_records and config.replay_size > largest_replay:
        raise SettingsError({"replay_size": f"That replay needs too much memory; the limit is {largest_replay:,}."})
    check_fits("Training on", most_rows(config, rows), 4 * held + _OTHER_BYTES_PER_ROW)
