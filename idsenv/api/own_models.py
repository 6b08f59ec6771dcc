"""Scoring a model from Python exactly as idsenv scores its runs, and storing it as one."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from idsenv.baselines.fitting import report_of
from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.detector import Model, Report
from idsenv.errors import UserError
from idsenv.kinds import Added, Job, OwnModel
from idsenv.results import DetectionResult
from idsenv.store import Store
from idsenv.store.names import checked_name
from idsenv.store.queue import Outcome


def score(model: Any, split: Split, config: RunConfig | None = None) -> Report:
    """Score a model of your own on a split's validation and test records.

    Args:
        model: a scikit-learn classifier, a Stable-Baselines3 agent or policy, or a function. It gets the inputs that
            `split.arrays` gives, and answers with class indices, class names, or a score for each class.
            A model from `train` is checked to belong to the split, and gives its own report.
        split: the split whose training records the model learned from.
        config: the configuration that was given to `split.arrays` or to the environment, if not the split's.

    Returns:
        A report, with its `validation` and `test` scores.

    Examples:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from idsenv import demo_dataset, make_split
        >>> split = make_split(demo_dataset())
        >>> tree = DecisionTreeClassifier(random_state=0).fit(*split.arrays("train"))
        >>> score(tree, split).validation.accuracy > 0.9
        True
    """
    if isinstance(model, Model):
        _check_belongs(model, split)
        return model.report
    config = split.checked(config) if config else split.config
    return report_of(partial(_verdicts, model, split.classes), split.encoder(config), config, split)


def add_to_compare(
    model: Any, split: Split, name: str, config: RunConfig | None = None, seed: int | None = None
) -> str:
    """Score a model of your own, and store its scores as a run. On Compare, pick it under "Runs that I choose".

    Args:
        model, split, config: as for `score`.
        name: runs with the same name and other seeds count as repeats of one model.
        seed: the seed that it was trained with. The default is the split's, which pairs it with a study's repeat.

    Returns:
        The run's id. A model from `train` is stored with its curves and its download. Any other leaves its scores.
    """
    report = score(model, split, config)
    name, facts = checked_name(name), split.facts
    job: Job
    if isinstance(model, Model):
        _check_is_as_trained(report, seed)
        config, facts = report.config, facts._replace(classes=model.detector.classes)
        reviewed = len(model.detector.answered)
        job = Added(model_name=name, is_continued=report.change is not None, reviewed_records=reviewed)
        episodes, model_file = model.episodes, model.to_bytes(portable=False)
    else:
        config = report.config.changed({"seed": report.config.split_seed if seed is None else seed})
        job, episodes, model_file = OwnModel(model_name=name), (), None
    store = Store()
    workspace = store.workspace()
    dataset = workspace.datasets.stored_for(split.dataset)
    with store.database.transaction():  # claimed as it is queued, so that no worker takes it
        claim = store.queue.claim(only=workspace.runs.submit(dataset, config, job=job).id)
    assert claim is not None
    with claim:
        claim.record_split(facts)
        for episode in episodes:
            claim.record(episode)
        claim.finish(Outcome.of(report, DetectionResult, model_file))
    return claim.run.id


def _check_belongs(model: Model, split: Split) -> None:
    """On another split, it could be tested on its own training records."""
    report, detector = model.report, model.detector
    if split.checked(report.config).split_seed != report.config.split_seed:
        problem = f"it has split_seed={report.config.split_seed}, and the split has {split.config.split_seed}"
    elif detector.encoder != split.encoder(report.config):
        problem = "its encoder was not fitted on these training records"
    elif detector.score(split.validation) != report.validation or detector.score(split.test) != report.test:
        problem = "on these validation and test records, it does not get the scores of its report"
    else:
        return
    raise UserError(f"That model does not belong to this split: {problem}. Give the split that it was trained on.")


def _check_is_as_trained(report: Report, seed: int | None) -> None:
    """A run records the source of its methods as they are now, so that must be what trained it."""
    if seed not in (None, report.config.seed):
        raise UserError(f"That model was trained with seed {report.config.seed}, not {seed}. Leave `seed` out.")
    now = report.config.method_hashes()
    for name, trained_with in report.method_hashes.items():
        if now.get(name) != trained_with:
            raise UserError(
                f"The function {name} has changed since it trained that model, or is not registered here. "
                "Register it as it was, or train the model again."
            )


def _verdicts(model: Any, classes: list[str], inputs: np.ndarray) -> np.ndarray:
    if hasattr(model, "action_space"):
        answers = model.predict(inputs, deterministic=True)[0]
    elif hasattr(model, "predict"):
        answers = np.asarray(model.predict(inputs))
    elif callable(model):
        answers = np.asarray(model(inputs))
    else:
        raise UserError("The model must have a predict method, or be a function.")
    if answers.shape == (len(inputs), len(classes)):
        return np.asarray(answers, dtype=float)
    if answers.dtype == bool and len(classes) > 2:
        raise UserError("The model only says True or False. Score it on a split made with preset(task='binary').")
    are_names = answers.dtype.kind in "OUT"  # NumPy's letters for objects and its two types of string
    known = pd.Index(classes if are_names else range(len(classes)))
    if answers.dtype == bool:
        answers = answers.astype(int)
    verdicts = known.get_indexer(answers.ravel())
    if len(verdicts) != len(inputs) or (verdicts < 0).any():
        raise UserError(
            f"The model must give each record one of these classes, by name or index: {', '.join(classes)}."
        )
    return np.asarray(verdicts)
