"""An evasion test's result: how many attacks are still caught as the attacker's budget grows."""

from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from idsenv.detector.evasion_report import USUAL_BUDGET, Evasion
from idsenv.detector.typical import value_text
from idsenv.rates import Rate
from idsenv.results.result import Result, Table
from idsenv.words import counted, listed

if TYPE_CHECKING:
    from idsenv.store import Run

ONLY_ON_FEATURES = "This is a test on features. It does not prove that such traffic can be sent."
_A_BETTER_SEARCH = "A better search, or other columns, may hide more attacks."
_MOST_COLUMNS_NAMED = 3


def budget_text(evasion: Evasion, budget: float = USUAL_BUDGET) -> str:
    """Such as "up to 20 to duration and 2,330 to src_bytes"."""
    amounts = [f"{value_text(budget * unit)} to {name}" for name, unit in evasion.units.items()]
    if len(amounts) > _MOST_COLUMNS_NAMED:
        named = _MOST_COLUMNS_NAMED - 1
        amounts = [*amounts[:named], f"like amounts to {counted(len(amounts) - named, 'more column')}"]
    return f"up to {listed(amounts)}"


def evasion_sentence(evasion: Evasion) -> str:
    before, after = evasion.recall(0), evasion.recall()
    attacks = counted(evasion.attacks, f"{evasion.part} attack")
    if evasion.sampled < evasion.attacks:
        attacks = f"a sample of {evasion.sampled:,} of {attacks}"
    return (
        f"On {attacks}, the model catches {before} as they are, and {after} when the attacker may add "
        f"{budget_text(evasion)} (budget {USUAL_BUDGET:g})."
    )


class EvasionResult(Result):
    """Its example is a record of the user's. Only the dashboard shows it: no table, report or JSON holds it."""

    empty_json = {"evasion": [], "evasion_columns": []}

    type: Literal["evasion"] = "evasion"
    evasion: Evasion | None = None  # None until the whole search is done
    on_validation: Evasion | None = None  # the same search, for a student whose test scores were held back
    done: float = 0.0  # the share of the search

    @property
    def is_scored(self) -> bool:
        return self.evasion is not None

    @property
    def found(self) -> Evasion:
        assert self.evasion is not None
        return self.evasion

    def without_test(self, why: str) -> Self:
        return self.model_copy(update={"evasion": self.on_validation})

    def without_records(self) -> Self:
        found = self.evasion.model_copy(update={"example": None}) if self.evasion else None
        return self.model_copy(update={"evasion": found, "on_validation": None})

    def conclusion(self, run: Run) -> str:
        return evasion_sentence(self.found)

    def remarks(self, run: Run) -> list[str]:
        remarks = [f"{ONLY_ON_FEATURES} {_A_BETTER_SEARCH}"]
        if self.found.sampled < self.found.attacks:
            remarks.append("The sample favours rare classes, so overall each class counts by its size before sampling.")
        if self.found.derived:
            remarks.append(f"These columns were kept consistent with the changes: {listed(self.found.derived)}.")
        return [*remarks, *self.notes, *run.held_notes]

    def tables(self, run: Run) -> list[Table]:
        found = self.found
        overall = {
            "budget": [f"{budget:g}" for budget in found.budgets],
            "recall": found.curve(),
            "under random tries alone": found.curve(at_random=True),
        }
        headings = [f"budget {budget:g}" for budget in found.budgets]
        classes = [
            {"class": name, "records": own.sampled} | dict(zip(headings, found.curve(name), strict=True))
            for name, own in found.classes.items()
        ]
        columns = {
            "column": found.columns,
            "most added at budget 1": [value_text(unit) for unit in found.units.values()],
            "hidden attacks that needed it": [Rate(found.needed[name], found.evaded).count for name in found.columns],
        }
        return [
            Table(f"Alarm recall on {found.part} attacks, by the attacker's budget", pd.DataFrame(overall)),
            Table("Alarm recall of each class", pd.DataFrame(classes)),
            Table("Columns that the attacker could raise", pd.DataFrame(columns)),
        ]

    def all_figures(self, run: Run) -> pd.DataFrame:
        groups = {None: "all attacks"} | {name: name for name in self.found.classes}
        return pd.DataFrame(
            {"class": title, **self._point(budget, name)}
            for name, title in groups.items()
            for budget in self.found.budgets
        )

    def as_json(self) -> dict[str, Any]:
        if (found := self.evasion) is None:
            return {}
        return {
            "evasion": [
                self._point(budget) | {"classes": {name: found.recall(budget, name).value for name in found.classes}}
                for budget in found.budgets
            ],
            "evasion_columns": [
                {"column": name, "unit": unit, "needed": found.needed[name]} for name, unit in found.units.items()
            ],
        }

    def _point(self, budget: float, of_class: str | None = None) -> dict[str, Any]:
        recall, at_random = (self.found.recall(budget, of_class, at_random) for at_random in (False, True))
        return {"budget": budget, "recall": recall.value, "recall_at_random": at_random.value, "records": recall.total}
