"""Runs that are too large, refused before they start."""

import psutil

from idsenv.config import RunConfig, SettingsError
from idsenv.detector.network import parameter_count
from idsenv.errors import UserError

MAX_PARAMETERS = 10_000_000
MAX_BATCH_VALUES = 50_000_000  # batch x neurons: what one update holds in memory
MAX_BATCH_WORK = 4_000_000_000  # batch x parameters: keeps a step, and so Stop, under a second


def check_size(config: RunConfig, rows: int, features: int, inputs: int, classes: int) -> None:
    sizes = [inputs, *config.widths(features), classes]
    parameters = parameter_count(sizes)
    if parameters > MAX_PARAMETERS:
        problem = f"That network has {parameters:,} parameters, too many for memory; the limit is {MAX_PARAMETERS:,}."
        raise SettingsError({"hidden" if config.hidden else "hidden_ratio": problem})
    largest_batch = min(MAX_BATCH_VALUES // sum(sizes), MAX_BATCH_WORK // parameters)
    if config.batch_size > largest_batch:
        problem = f"That batch needs too much memory and time with this network; the limit is {largest_batch:,}."
        raise SettingsError({"batch_size": problem})
    needed, available = 4 * rows * inputs, psutil.virtual_memory().total // 2
    if needed > available:
        raise UserError(
            f"The encoded data would take {needed / 1e9:.1f} GB, over half of this computer's memory. "
            "Take a subsample or leave out columns on the Data page."
        )
