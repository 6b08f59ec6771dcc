"""A model as Stable-Baselines3 saves it, without any record. It is pickle, so idsenv never loads it again."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import cloudpickle
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from idsenv.agent.sb3_internals import unsaved_attributes
from idsenv.data import Dataset, Split
from idsenv.data.inputs import Inputs
from idsenv.data.records import Records
from idsenv.env.traffic import Traffic
from idsenv.errors import UserError
from idsenv.user_code import modules_used_by

_LIBRARIES = ("stable_baselines3", "sb3_contrib")
_LAST_RECORDS = ["_last_obs", "_last_original_obs", "_last_lstm_states"]
_NEEDED_TO_LOAD = ("policy_class", "policy_kwargs")


def own_zip(agent: BaseAlgorithm, builder: Any) -> bytes:
    """Classes from the file of the user's `builder` are saved whole, so that the zip loads without that file."""
    modules, _ = modules_used_by(builder)
    with _saved_whole(modules):
        with_records = [name for name in _attributes(agent) if _leads_to_records(getattr(agent, name))]
        if set(with_records) & set(_NEEDED_TO_LOAD):
            raise UserError(
                "The model's policy refers to the environment or the data, so its download would hold the training "
                "records. Give the policy only the numbers that it needs."
            )
        # A schedule is needed only to learn, and may need idsenv to load.
        schedules = [name for name in ("learning_rate", "lr_schedule") if callable(getattr(agent, name))]
        file = io.BytesIO()
        agent.save(file, exclude=[*_LAST_RECORDS, *with_records, *schedules])
    return file.getvalue()


def library_class(agent: BaseAlgorithm) -> str:
    """Such as `stable_baselines3.DQN`: the nearest class of the libraries, which can load a subclass's file too."""
    nearest = next(cls for cls in type(agent).__mro__ if cls.__module__.startswith(_LIBRARIES))
    return f"{nearest.__module__.split('.')[0]}.{nearest.__name__}"


def _attributes(agent: BaseAlgorithm) -> list[str]:
    return [name for name in vars(agent) if name not in unsaved_attributes(agent)]


class _RecordFinder(cloudpickle.Pickler):
    """Goes wherever saving would go, which includes the variables that a lambda uses."""

    has_found = False

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, VecEnv | Traffic | Split | Dataset | Records | Inputs):
            return None
        self.has_found = True
        return "records"


def _leads_to_records(value: Any) -> bool:
    finder = _RecordFinder(io.BytesIO())
    finder.dump(value)
    return finder.has_found


@contextmanager
def _saved_whole(modules: set[ModuleType]) -> Iterator[None]:
    added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
