"""The evasion test, for a model in a script or a notebook."""

from collections.abc import Sequence

from idsenv.data import Split
from idsenv.data.attacker import Attacker
from idsenv.detector import Model
from idsenv.detector.evasion import search
from idsenv.detector.evasion_report import Evasion


def evade(model: Model, split: Split, attacker_controls: str | Sequence[str] | None = None) -> Evasion:
    """Test how many attacks still raise an alarm when an attacker adds to some of their columns.

    It changes numbers in copies of the test attacks. That does not prove that such traffic can be sent.

    Args:
        model: from `train`, `load_model` or `open_run`.
        split: the one that the model was trained on.
        attacker_controls: the columns that the attacker can raise. The default is the model's own setting.

    Returns:
        `recall(budget)`, the share of attacks that are caught. Beside it, `units` is what a budget of 1 adds.
    """
    config = model.report.config
    split.check_is_held_out_from(config)
    if attacker_controls is not None:
        config = config.changed({"attacker_controls": attacker_controls})
    found = search(model.detector, Attacker.fit(split, config.attacker_controls), split.test, config.seed)
    assert found is not None  # nothing stops it
    return found
