"""What hardening did for one model, in plain sentences. Each takes the model first, and then its hardened twin."""

from collections.abc import Mapping

import pandas as pd

from idsenv.detector import Score
from idsenv.detector.evasion_report import USUAL_BUDGET, Evasion
from idsenv.rates import Rate, decimal, percent
from idsenv.words import listed

_SMALL = 0.01  # of recall, of macro-F1 or of the false-alarm rate
_MOST_COLUMNS_NAMED = 3


def gain_sentence(own: Evasion, twin: Evasion) -> str:
    clean, attacked, hardened = own.recall(0), own.recall(), twin.recall()
    figures = f"At budget {USUAL_BUDGET:g} the twin catches {hardened}, and this model {attacked}."
    lost, gain = clean.value - attacked.value, hardened.value - attacked.value
    if _differs(attacked, hardened) and gain < 0:
        return f"Hardening made it worse. {figures}"
    if lost < _SMALL:
        return f"The search hid few attacks or none, so hardening had little to win back. {figures}"
    if not _differs(attacked, hardened):
        return f"Hardening made no clear difference. {figures}"
    share = "all" if gain >= lost else percent(gain / lost, 0)
    return f"Hardening won back {share} of the recall that evasion took. {figures}"


def carry_over_sentence(own: Evasion, twin: Evasion) -> str:
    """For tests through columns that the twin was not hardened for."""
    attacked, hardened = own.recall(), twin.recall()
    columns = listed(own.columns) if len(own.columns) <= _MOST_COLUMNS_NAMED else f"{len(own.columns)} other columns"
    figures = (
        f"Through {columns}, which it was not hardened for, the twin catches {hardened} at budget {USUAL_BUDGET:g}, "
        f"against {twin.recall(0)} when nothing is added. This model catches {attacked}."
    )
    if _differs(attacked, hardened) and hardened.value < attacked.value:
        return f"{figures} So the twin does worse there."
    if own.recall(0).value - attacked.value < _SMALL:
        return f"{figures} These columns hardly fool this model, so they cannot show whether hardening carries over."
    if not _differs(attacked, hardened):
        return f"{figures} So hardening did not clearly carry over."
    is_still_fooled = twin.recall(0).value - hardened.value >= _SMALL
    return f"{figures} So the twin does better there{', but can still be fooled' if is_still_fooled else ' too'}."


def cost_sentence(own: Score, twin: Score) -> str:
    before, after = _false_alarms(own), _false_alarms(twin)
    is_costly = own.macro_f1 - twin.macro_f1 > _SMALL or after.value - before.value > _SMALL
    return (
        f"On unchanged records it {'had a cost' if is_costly else 'cost little or nothing'}: macro-F1 went from "
        f"{decimal(own.macro_f1)} to {decimal(twin.macro_f1)}, and false alarms from {before} to {after}."
    )


def cost_table(models: Mapping[str, tuple[Score, Evasion]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": name,
            "clean macro-F1": decimal(score.macro_f1),
            "false alarms": str(_false_alarms(score)),
            "caught at budget 0": str(evasion.recall(0)),
            f"caught at budget {USUAL_BUDGET:g}": str(evasion.recall()),
        }
        for name, (score, evasion) in models.items()
    )


def _false_alarms(score: Score) -> Rate:
    assert score.alarm is not None
    return score.alarm.rates["false_alarm_rate"]


def _differs(first: Rate, second: Rate) -> bool:
    """By more than a point, and by more than so few records could explain."""
    low, high = first.interval
    return abs(first.value - second.value) >= _SMALL and not low <= second.value <= high
