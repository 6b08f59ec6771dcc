"""Testing whether an attacker can hide from a detector. It trains nothing, and keeps its parent's settings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import RunConfig, as_one_feature
from idsenv.data.attacker import checked_controls
from idsenv.data.audit.summary import Summary
from idsenv.errors import UserError
from idsenv.kinds.job import Again, Command, LinkedJob
from idsenv.results import EvasionResult
from idsenv.results.evasion import ONLY_ON_FEATURES
from idsenv.user_code import MethodKind
from idsenv.words import counted, listed

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace

CONTROLS = "attacker_controls"
_MOST_COLUMNS_NAMED = 2
_LONGEST_DETECTOR = 50


class Evade(LinkedJob):
    title = "an evasion test"
    worker = "worker.evading:run_test"
    link_text = "An evasion test of"
    result_type = EvasionResult
    model_file = None
    adds_stage = False
    waits_for_parent = True

    kind: Literal["evade"] = "evade"
    detector: str = ""  # its parent's name
    # Those that are raised. They are not in the run's settings, which say what the model was hardened for.
    columns: list[str] = []
    with_validation: bool = False  # validation attacks are searched too, since test scores were held back

    @classmethod
    def may_change(cls, key: str) -> bool:
        return key == CONTROLS

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        controls = parent.config.changed(changes).attacker_controls
        if others := [key for key in changes if not self.may_change(key)]:
            raise UserError(f"An evasion test takes only {CONTROLS}. It tests the model as it is: {others[0]} stays.")
        if problem := why_untestable(parent):
            raise UserError(problem)
        columns = controls_for(workspace, parent, controls)
        facts = {"detector": parent.name, "columns": columns, "with_validation": parent.held is not None}
        return self.model_copy(update=facts), parent.config

    def again(self, run: Run) -> Again:
        return Again(self.model_copy(update={"with_validation": run.held is not None}), run.parent, run.lineage)

    def can_be_shown(self, run: Run) -> bool:
        """False for a test of test attacks alone, while those are held back."""
        return self.with_validation or not run.held

    def check(self, config: RunConfig, dataset: StoredDataset) -> None:
        """The settings are those of a model that has already passed."""

    def started(self, run: Run, parent: Run) -> Run:
        """Methods describes the model that is tested."""
        facts = {"hidden", "rules_scored", "reward_function", "reward_hash"}
        if not (parent.detection and parent.detection.has_guard):  # it may have had too few records for one
            run = run.model_copy(update={"config": run.config.changed({"novelty_budget": 0})})
        return super().started(run, parent).with_training(**parent.training.model_dump(include=facts))

    def methods_used(self, config: RunConfig) -> list[tuple[MethodKind, str]]:
        return []

    def scored_on(self, run: Run) -> str:
        return f"{run.data.name}, {run.part} attacks with additions to {self._columns_in_short}"

    def name(self, run: Run, axes: Sequence[str]) -> str:
        return f"evasion of {self.detector[:_LONGEST_DETECTOR]}, by {self._columns_in_short}"

    def command(self, run: Run, workspace: Workspace) -> Command:
        return Command(["evade", str(run.parent)], {CONTROLS: controls_text(self.columns)})

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        run, found = runs[0], EvasionResult.of(runs[0]).found
        records = f"all {counted(found.attacks, f'{found.part} attack')}"
        if found.sampled < found.attacks:
            records = f"{found.sampled:,} of {found.attacks:,} {found.part} attacks, sampled and weighted by class"
        units = listed(f"{unit:g} for {name}" for name, unit in found.units.items())
        judge = "the model or its guard" if run.config.novelty_budget else "the model"
        gradient = "" if found.is_random_only else " and a search that followed the model's gradient"
        return [
            f"The model of run {run.parent}, after {run.lineage[-1].updates:,} updates, was given an evasion test on "
            f"copies of {records}.",
            f"At a budget of 1, the most that could be added was {units}: each column's median positive value among "
            "normal training records, or among all of them if it had none there.",
            "Values only rose, and whole numbers stayed whole.",
            f"These columns were kept consistent: {listed(found.derived) or 'none'}.",
            f"At each of the budgets {listed(f'{budget:g}' for budget in found.budgets if budget)}, each record had up "
            f"to {found.random_tries:,} random tries{gradient}.",
            f"An attack counted as caught if {judge} raised an alarm of any class on every try, at that budget and all "
            "smaller ones.",
            ONLY_ON_FEATURES,
        ]

    def progress(self, run: Run) -> tuple[float, str]:
        done = EvasionResult.of(run).done if run.result else 0
        if run.has_result:
            return 1, "The search is done"
        if run.held and not self.can_be_shown(run):
            return done, "Its findings are on test attacks, and are held back. Train again searches validation attacks"
        if run.is_active:
            return done, f"Searching for changes that hide the {run.part} attacks"
        return done, "Stopped. Half a search would flatter the model, so nothing was kept"

    @property
    def _columns_in_short(self) -> str:
        is_short = len(self.columns) <= _MOST_COLUMNS_NAMED
        return listed(self.columns) if is_short else f"{self.columns[0]} and {len(self.columns) - 1} more columns"


def why_untestable(run: Run) -> str | None:
    """For a run that has a detector, or will have one."""
    if run.data.normal is None:
        return "This model has no normal class, so an attack has nothing to pass for."
    alarm = run.detection.score_on(run.part).alarm if run.detection else None
    if alarm and not alarm.support:
        return f"Its {run.part} records hold no attack, so there is nothing to hide."
    return None


def number_features(workspace: Workspace, run: Run) -> list[str]:
    """Those that the user can pick from."""
    return _summary(workspace, run).number_features


def controls_for(workspace: Workspace, run: Run, controls: str = "") -> list[str]:
    """The columns that a value of `attacker_controls` means."""
    summary = _summary(workspace, run)
    # Once more in the dataset's spelling, which gives them the order that the run's command will.
    spelled = run.config.changed({CONTROLS: checked_controls(controls, summary)})
    return checked_controls(spelled.attacker_controls, summary)


def _summary(workspace: Workspace, run: Run) -> Summary:
    return workspace.datasets.as_it_was(run.data.id, run.data.choices).summary


def controls_text(columns: Sequence[str]) -> str:
    """As a value of `attacker_controls`."""
    return "; ".join(map(as_one_feature, columns))
