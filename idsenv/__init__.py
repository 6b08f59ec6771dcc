"""A laboratory for deep Q-learning on network intrusion datasets. docs/api.md lists these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Each name is imported when it is first used, so that `import idsenv` and the command line start at once.
_HOMES = {
    "config": ["RunConfig", "preset"],
    "errors": ["UserError"],
    "data": ["Dataset", "Split", "demo_dataset", "load_dataset", "make_split", "summarise"],
    "detector": ["Detector", "Model", "Report", "Score", "load_model", "recalibrate"],
    "detector.predict": ["predict_file", "predict_files"],
    "detector.explain_row": ["explain"],
    "detector.explanation": ["Explanation"],
    "detector.alerts": ["Alert"],
    "env": ["IntrusionEnv", "Traffic", "ResponseEnv", "BatchedResponseEnv", "Evidence"],
    "env.batched": ["BatchedIntrusionEnv"],
    "agent": ["IntrusionDQN", "make_dqn", "train", "Defender", "defend", "Review"],
    "methods": ["register_reward", "register_algorithm", "register_baseline", "register_rule"],
    "detector.evasion_report": ["Evasion"],
    "api.evasion": ["evade"],
    "api.figures": ["figure"],
    "api.own_models": ["add_to_compare", "score"],
    "api.stored": ["open_dataset", "open_run"],
    "api.studies": ["run_study"],
}
__all__ = [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from idsenv.agent import (
        Defender as Defender,
        IntrusionDQN as IntrusionDQN,
        Review as Review,
        defend as defend,
        make_dqn as make_dqn,
        train as train,
    )
    from idsenv.api.evasion import evade as evade
    from idsenv.api.figures import figure as figure
    from idsenv.api.own_models import add_to_compare as add_to_compare, score as score
    from idsenv.api.stored import open_dataset as open_dataset, open_run as open_run
    from idsenv.api.studies import run_study as run_study
    from idsenv.config import RunConfig as RunConfig, preset as preset
    from idsenv.data import (
        Dataset as Dataset,
        Split as Split,
        demo_dataset as demo_dataset,
        load_dataset as load_dataset,
        make_split as make_split,
        summarise as summarise,
    )
    from idsenv.detector import (
        Alert as Alert,
        Detector as Detector,
        Explanation as Explanation,
        Model as Model,
        Report as Report,
        Score as Score,
        load_model as load_model,
        predict_file as predict_file,
        predict_files as predict_files,
        recalibrate as recalibrate,
    )
    from idsenv.detector.evasion_report import Evasion as Evasion
    from idsenv.detector.explain_row import explain as explain
    from idsenv.env import (
        BatchedResponseEnv as BatchedResponseEnv,
        Evidence as Evidence,
        IntrusionEnv as IntrusionEnv,
        ResponseEnv as ResponseEnv,
        Traffic as Traffic,
    )
    from idsenv.env.batched import BatchedIntrusionEnv as BatchedIntrusionEnv
    from idsenv.errors import UserError as UserError
    from idsenv.methods import (
        register_algorithm as register_algorithm,
        register_baseline as register_baseline,
        register_reward as register_reward,
        register_rule as register_rule,
    )


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"idsenv.{module}"), name)
    if name in _HOMES:
        return import_module(f"idsenv.{name}")
    raise AttributeError(f"module 'idsenv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
