"""Runs that start from another run's model: a new decision rule, or further learning."""

from collections.abc import Mapping
from typing import Any

from idsenv.config import RunConfig
from idsenv.data.extend import check_same_columns
from idsenv.data.split import SPLIT_KEYS
from idsenv.detector import Model
from idsenv.errors import UserError
from idsenv.limits import check_size
from idsenv.store.database import Database
from idsenv.store.datasets import Datasets, StoredDataset
from idsenv.store.queue import change_run
from idsenv.store.run import Addition, Run
from idsenv.store.runs import CURVES, Runs

RULE_KEYS = ("alarm_threshold", "novelty_budget")
MORE_EPISODES = 40
_INHERITED_KEYS = ("hidden", "hidden_ratio", "hidden_layers", "scaling", *SPLIT_KEYS)


class Linked:
    def __init__(self, database: Database, workspace: str) -> None:
        self._db, self._runs, self._datasets = database, Runs(database, workspace), Datasets(database, workspace)

    def apply_rule(self, parent: Run, changes: Mapping[str, Any]) -> Run:
        """Queue the scoring of the same weights under another rule, and count it against all runs that share them."""
        if others := [key for key in changes if key not in RULE_KEYS]:
            raise UserError(f"A rule is {' and '.join(RULE_KEYS)}. Changing {others[0]} needs training.")
        config, origin = self._runs.own(parent).config.changed(changes), parent.weights_of or parent.id
        if self._runs.model(parent).detector.normal is None:
            raise UserError("This model has no normal class, so it has no alarm to adjust.")
        with self._db.transaction():
            family = self._runs.sharing_weights(origin)
            for run in family:
                if run.config == config and (run.is_active or run.has_model):
                    raise UserError(f"That rule has already been applied, as run {run.id}.")
            count = max(run.rules_scored for run in family) + 1
            run = self._submit(parent, config, f"rule {count}", kind="rule", weights_of=origin, rules_scored=count)
            for relative in family:
                change_run(self._db, relative.id, rules_scored=count)
            columns = f"{', '.join(CURVES)}, confusion"
            self._db.rows(f"INSERT INTO episodes SELECT ?, {columns} FROM episodes WHERE run = ?", run.id, parent.id)
        return run

    def keep_learning(self, parent: Run, changes: Mapping[str, Any], added: StoredDataset | None = None) -> Run:
        """Queue more training. New traffic starts exploration again, since it may bring new classes."""
        detector, old = self._runs.model(self._runs.own(parent)).detector, parent.config
        episodes_done = parent.updates * old.episodes // max(parent.planned_updates, 1)
        epsilon = max(old.epsilon_start, RunConfig().epsilon_start) if added else old.epsilon(episodes_done)
        config = old.changed({"episodes": MORE_EPISODES, "epsilon_start": epsilon, **changes})
        if fixed := [key for key in _INHERITED_KEYS if getattr(config, key) != getattr(old, key)]:
            raise UserError(f"A continued run keeps its network, encoder and split, so {fixed[0]} cannot change.")
        additions = parent.additions
        if added:
            check_same_columns(list(detector.encoder.features), [column.name for column in added.summary.columns])
            if not added.summary.classes:
                raise UserError(f"'{added.name}' has no labels, so there is nothing to learn from it.")
            additions = [
                *additions,
                Addition(dataset_id=added.id, dataset=added.name, parts=added.origin.parts, choices=added.choices),
            ]
        check_size(
            config, parent.records["train"], len(detector.encoder.inputs), detector.encoder.width, len(detector.classes)
        )
        return self._submit(parent, config, "continued", kind="continue", additions=additions)

    def parent_model(self, run: Run) -> Model | None:
        if run.parent is None:
            return None
        if (parent := self._runs.find(run.parent)) is None:
            raise UserError(f"Run {run.parent}, which this one starts from, has been deleted.")
        return self._runs.model(parent)

    def _submit(self, parent: Run, config: RunConfig, ending: str, **details: Any) -> Run:
        name = parent.name.rpartition(", rule ")[0] or parent.name
        inherited = {"choices": parent.choices, "hidden": parent.hidden, "additions": parent.additions}
        dataset = self._datasets.get(parent.dataset_id)
        return self._runs.submit(
            dataset, config, name=f"{name[:80]}, {ending}", parent=parent.id, **(inherited | details)
        )
