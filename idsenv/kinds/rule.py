"""Scoring the same weights under another decision rule. It trains nothing, so it adds no stage."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import RULE_KEYS, RunConfig
from idsenv.errors import UserError
from idsenv.kinds.job import Again, Command, LinkedJob
from idsenv.user_code import MethodKind

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace


class Rule(LinkedJob):
    title = "a detector with a new rule"
    worker = "worker.tasks:apply_rule"
    link_text = "A new rule for"
    adds_stage = False
    shares_weights = True
    empty_json = {"weights_of": None}

    kind: Literal["rule"] = "rule"
    weights_of: str = ""  # the run that trained them

    @classmethod
    def may_change(cls, key: str) -> bool:
        return key in RULE_KEYS

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        if others := [key for key in changes if not self.may_change(key)]:
            raise UserError(f"A rule is {' and '.join(RULE_KEYS)}. Changing {others[0]} needs training.")
        config, weights_of = parent.config.changed(changes), parent.stages[-1].run
        if workspace.runs.model(parent).detector.normal is None:
            raise UserError("This model has no normal class, so it has no alarm to adjust.")
        for run in workspace.runs.sharing_weights(weights_of):
            if run.config == config and (run.is_active or run.has_model):
                raise UserError(f"That rule has already been applied, as '{run.name}' (run {run.id}).")
        return self.model_copy(update={"weights_of": weights_of}), config

    def methods_used(self, config: RunConfig) -> list[tuple[MethodKind, str]]:
        return []

    def name(self, run: Run, axes: Sequence[str]) -> str:
        """As the run that would get these weights and this rule in one go."""
        job, parent, lineage = self.again(run)
        return job.name(run.model_copy(update={"job": job, "parent": parent, "lineage": lineage}), axes)

    def command(self, run: Run, workspace: Workspace) -> Command:
        return Command(["rule", str(run.parent)], {key: getattr(run.config, key) for key in RULE_KEYS})

    def again(self, run: Run) -> Again:
        """Scoring once more would give the same, so the last stage of the weights is trained again with this rule."""
        *before, last = run.lineage
        return Again(last.job, before[-1].run if before else None, before)

    def progress(self, run: Run) -> tuple[float, str] | None:
        return (0, "Scoring the same weights under the new rule") if run.is_active else None

    def as_json(self, run: Run) -> dict[str, Any]:
        return {"kind": self.kind, "weights_of": self.weights_of}
