"""Refusing a run before it is queued."""

from idsenv.config import RunConfig, SettingsError
from idsenv.data.sampling import class_weights
from idsenv.data.times import NO_TIMESTAMP, time_column
from idsenv.detector.network import parameter_count
from idsenv.detector.response import OBSERVATION
from idsenv.errors import UserError
from idsenv.limits import check_size
from idsenv.methods import METHODS
from idsenv.store import caps
from idsenv.store.database import Database
from idsenv.store.run_record import Run
from idsenv.store.stored_dataset import StoredDataset


def check_run(dataset: StoredDataset, config: RunConfig, method: str | None = None) -> None:
    """Refuse what is already known not to work, before it is queued."""
    summary = dataset.summary
    if config.game == "response":
        check_size(config, 0, len(OBSERVATION), len(OBSERVATION), 2)
        return
    if problem := summary.why_untrainable(config.task):
        raise UserError(problem)
    if config.test_on == "time" and not time_column(dataset.choices.ignored | dataset.choices.overruled):
        raise SettingsError({"test_on": NO_TIMESTAMP})
    learner, inputs = METHODS[method or config.algorithm], summary.inputs + summary.ramps(config.bins)
    held = summary.inputs
    if not learner.is_agent:  # scikit-learn makes its own copies, some twice as large
        held = 4 * (inputs if learner.bins == "whole" and not learner.most_records else summary.inputs)
    classes = dataset.trained_classes(config)
    check_size(config, dataset.rows_used, len(summary.features), inputs, len(classes), held)
    if config.task == "binary" and len(summary.classes) > 2:
        classes = [str(summary.normal), "Attack"]
    class_weights(config, classes)


def check_caps(database: Database, dataset: StoredDataset, run: Run) -> None:
    summary = dataset.summary
    caps.check_queue(database, run.workspace)
    caps.check_storage(database, run.workspace)
    inputs = len(OBSERVATION) if run.kind == "defend" else summary.inputs
    ramps = 0 if run.kind == "defend" else summary.ramps(run.config.bins)
    parameters = parameter_count([inputs + ramps, *run.hidden, len(summary.classes)])
    caps.check_run_size(
        run.config,
        dataset.rows_used,
        inputs,
        max(parameters, 1),
        run.is_agent and METHODS[run.method].cost > 1,
    )
