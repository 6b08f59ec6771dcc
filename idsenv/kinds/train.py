"""Training an agent from the start."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from idsenv.config import PRESETS, SEED_KEYS, RunConfig, nearest_preset
from idsenv.kinds.job import Command, Job
from idsenv.kinds.naming import network_parts, setting_parts

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace


class Train(Job):
    title = "a detector"
    worker = "worker.tasks:train_agent"
    has_form = True

    kind: Literal["train"] = "train"

    def name(self, run: Run, axes: Sequence[str]) -> str:
        """Such as `demo 30x30, gamma=0.9`."""
        config, parts = run.config, network_parts(run)
        preset = nearest_preset(config)
        if PRESETS[preset] != RunConfig():
            parts.append(preset)
        changes = {key: getattr(config, key) for key in axes} | config.differences(PRESETS[preset])
        if not run.study:
            return ", ".join(parts + setting_parts(changes, config))
        changes = {key: value for key, value in changes.items() if key not in SEED_KEYS}  # they move together
        return ", ".join([*parts, *setting_parts(changes, config), f"seed={config.seed}"])

    def command(self, run: Run, workspace: Workspace) -> Command:
        return command_on_dataset("train", run, workspace)


def command_on_dataset(verb: str, run: Run, workspace: Workspace, *options: str) -> Command:
    """For a run that needs nothing but its dataset and its settings."""
    preset = nearest_preset(run.config)
    words = [verb, workspace.datasets.word_for(run.data.id), "--preset", preset, *options]
    if workspace.datasets.get(run.data.id).choices != run.data.choices.for_new_runs():
        words += ["--choices-of", run.id]
    return Command(words, run.config.differences(PRESETS[preset]))
