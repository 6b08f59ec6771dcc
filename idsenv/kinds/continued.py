"""Training a detector further, on the same records or with newly labelled traffic mixed in."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import ENCODER_KEYS, NETWORK_KEYS, RULE_KEYS, SPLIT_KEYS, RunConfig
from idsenv.data.extend import check_same_columns, check_same_timeouts
from idsenv.errors import UserError
from idsenv.kinds.job import Command, LinkedJob
from idsenv.kinds.naming import network_parts, setting_parts
from idsenv.kinds.taught import Addition, Taught

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace
    from idsenv.store.run_record import Stage

MORE_EPISODES = 40


class Continue(LinkedJob):
    title = "a detector that has learned further"
    worker = "worker.tasks:train_agent"
    link_text = "Continued from"
    trains_detector = True

    kind: Literal["continue"] = "continue"
    added: list[Addition] = []

    @classmethod
    def with_traffic(cls, traffic: StoredDataset | None) -> Self:
        if traffic is None:
            return cls()
        parts, test_parts = traffic.origin.files
        addition = Addition(
            dataset_id=traffic.id, dataset=traffic.name, parts=parts, test_parts=test_parts, choices=traffic.choices
        )
        return cls(added=[addition])

    @classmethod
    def may_change(cls, key: str) -> bool:
        return key not in (*NETWORK_KEYS, *ENCODER_KEYS, *SPLIT_KEYS)

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        """New traffic starts exploration again, since it may bring new classes."""
        detector, stage = workspace.runs.model(parent).detector, _last_full_stage(parent.stages)
        recipe = _recipe(stage, parent.config)
        start = {"episodes": MORE_EPISODES} | {key: getattr(parent.config, key) for key in RULE_KEYS}
        if recipe.applies("epsilon_start"):
            anew = max(recipe.epsilon_start, RunConfig().epsilon_start)
            start["epsilon_start"] = anew if self.added else recipe.epsilon(stage.episodes)
        config = recipe.changed(start | dict(changes))
        for key in RunConfig.model_fields:
            if not self.may_change(key) and getattr(config, key) != getattr(recipe, key):
                raise UserError(
                    f"A continued run keeps its algorithm, network, encoder and split, so {key} cannot change."
                )
        for addition in self.added:
            traffic = workspace.datasets.as_it_was(addition.dataset_id, addition.choices)
            check_same_columns(list(detector.encoder.features), [column.name for column in traffic.summary.columns])
            check_same_timeouts(detector.meter, traffic.origin.meter)
            if not traffic.summary.classes:
                raise UserError(f"'{traffic.name}' has no labels, so there is nothing to learn from it.")
        return self, config

    def teach(self, before: Taught) -> Taught:
        return before._replace(additions=(*before.additions, *self.added))

    @property
    def dataset_ids(self) -> set[str]:
        return {addition.dataset_id for addition in self.added}

    def name(self, run: Run, axes: Sequence[str]) -> str:
        continued = f"continued with {self.added[-1].dataset[:20]}" if self.added else "continued"
        changes = _changes(run)
        changes.pop("epsilon_start", None)  # it goes on from where the parent ended
        return ", ".join([*network_parts(run), continued, *setting_parts(changes, run.config)])

    def command(self, run: Run, workspace: Workspace) -> Command:
        added = [workspace.datasets.word_for(addition.dataset_id) for addition in self.added[-1:]]
        return Command(["continue", str(run.parent), *added], _changes(run))


def _last_full_stage(stages: Sequence[Stage]) -> Stage:
    return next((stage for stage in reversed(stages) if not stage.job.is_brief), stages[-1])


def _recipe(stage: Stage, otherwise: RunConfig) -> RunConfig:
    return stage.config or otherwise


def _changes(run: Run) -> dict[str, Any]:
    """What a continued run sets, against the recipe that it started from."""
    config = run.config
    always = {key: getattr(config, key) for key in ("episodes", "epsilon_start") if config.applies(key)}
    return always | config.differences(_recipe(_last_full_stage(run.lineage), config))
