"""How long a study will take, from this computer's own runs if it has any."""

from collections.abc import Sequence
from statistics import median

from idsenv.config import RunConfig
from idsenv.detector.network import parameter_count
from idsenv.methods import METHODS
from idsenv.store import Run, StoredDataset
from idsenv.store.plan import Plan
from idsenv.store.pool import core_count

# A fit to one desktop core, which recent runs then scale.
_SECONDS_PER_UPDATE, _SECONDS_PER_PRODUCT = 3e-4, 9e-11
_SECONDS_PER_CELL, _BASELINE_SECONDS_PER_CELL = 3e-8, 7e-7
_SECONDS_PER_RUN, _SECONDS_TO_START_A_WORKER = 0.5, 5
_SECONDS_PER_EVASION_TEST = 3  # on a sample of the attacks, so it does not grow with the records


def study_seconds(dataset: StoredDataset, plan: Plan, recent: Sequence[Run]) -> float:
    summary = dataset.summary
    rows = dataset.rows_used
    paces = [
        run.training.train_seconds / _training_seconds(run.config, run.training.updates, run.training.parameters)
        for run in recent
        if run.method == "dqn" and run.training.parameters and run.training.updates > 100 and run.training.train_seconds
    ]
    seconds = []
    for variant in (*plan.variants, *plan.trials):
        config = variant.config
        parameters = parameter_count(variant.job.network(config, dataset))
        work_seconds = _training_seconds(config, config.episodes * config.steps(rows), parameters)
        if not variant.is_agent:
            work_seconds = _BASELINE_SECONDS_PER_CELL * rows * summary.inputs
        other_seconds = _SECONDS_PER_RUN + _SECONDS_PER_CELL * rows * summary.inputs
        if config.evasion_test:
            other_seconds += _SECONDS_PER_EVASION_TEST
        seconds.append(METHODS[variant.method].cost * work_seconds + other_seconds)
    pace = median(paces) if paces else 1
    repeated, trials = seconds[: len(plan.variants)], seconds[len(plan.variants) :]
    if plan.search:
        repeated += [median(trials)] * plan.search.finalists_to_come
    shared_by_the_cores = (sum(trials) + sum(repeated) * plan.repeats) / core_count()
    return _SECONDS_TO_START_A_WORKER + pace * max(shared_by_the_cores, *seconds)  # at least its longest run


def _training_seconds(config: RunConfig, updates: int, parameters: int) -> float:
    return updates * (_SECONDS_PER_UPDATE + _SECONDS_PER_PRODUCT * config.batch_size * parameters)
