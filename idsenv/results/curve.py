"""A review experiment's result: scores on new traffic, by the number of answers that were given."""

from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from idsenv.rates import decimal, percent
from idsenv.results.result import Result, Table

if TYPE_CHECKING:
    from idsenv.store import Run

HOW_IT_WAS_SCORED = (
    "One seed. The file's labels answer for one half of its distinct records, and the other half is only scored. Each "
    "score uses that many labels of the new traffic, so it cannot be compared with one from an official protocol."
)
_HEADINGS = {
    "macro_f1": "macro-F1",
    "false_alarms": "false alarms",
    "old_validation_accuracy": "old validation accuracy",
}


class ReviewPoint(BaseModel):
    """A score on the half of new traffic that is never asked about, after so many labels of the other half."""

    picked: str  # "chosen" or "random"
    answers: int
    accuracy: float
    macro_f1: float
    false_alarms: float | None
    old_validation_accuracy: float


class CurveResult(Result):
    empty_json = {"review_curve": []}

    type: Literal["curve"] = "curve"
    points: list[ReviewPoint]  # at least one

    def without_test(self, why: str) -> Self:
        """It is scored on new traffic and on validation alone."""
        return self

    def conclusion(self, run: Run) -> str:
        chosen = [point for point in self.points if point.picked == "chosen"]
        first, last = chosen[0], chosen[-1]
        if not last.answers:
            return f"Before any answer, macro-F1 on the new traffic is {decimal(first.macro_f1)}."
        text = (
            f"With {last.answers:,} answers on records that the model chose, macro-F1 on the new traffic went from "
            f"{decimal(first.macro_f1)} to {decimal(last.macro_f1)}."
        )
        for point in self.points:
            if point.picked == "random" and point.answers == last.answers:
                text += f" With as many random records, it went to {decimal(point.macro_f1)}."
        before, after = percent(first.old_validation_accuracy), percent(last.old_validation_accuracy)
        return f"{text} Accuracy on the old validation records went from {before} to {after}."

    def remarks(self, run: Run) -> list[str]:
        return [HOW_IT_WAS_SCORED, *self.notes]

    def tables(self, run: Run) -> list[Table]:
        return [
            Table("Scores on new traffic, by the number of answers", self.all_figures(run).rename(columns=_HEADINGS))
        ]

    def all_figures(self, run: Run) -> pd.DataFrame:
        return pd.DataFrame(map(dict, self.points))

    def as_json(self) -> dict[str, Any]:
        return {"review_curve": [point.model_dump() for point in self.points]}
