"""A search: settings drawn from ranges and tried once each. The best few are then trained again, on fresh seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel

from idsenv.config import HOST_KEYS, SEED_KEYS, SPLIT_KEYS, RunConfig, SettingsError, facts_of
from idsenv.errors import UserError
from idsenv.results.metrics import Metric
from idsenv.store.ranges import Range
from idsenv.store.run_record import Run
from idsenv.user_code import MethodSource

FINALISTS = 3
MOST_TRIALS = 1000


class Search(BaseModel):
    base: RunConfig
    ranges: dict[str, Range]
    lists: dict[str, list[str]]  # the axes from which each trial takes one value
    drawn: int  # how many settings were drawn, before duplicates were dropped
    trials: list[RunConfig]
    finalists: list[int] = []  # places in `trials`, best first. Empty until the trials have ended
    sources: list[MethodSource] = []  # for the second round: the worker that queues it may lack the user's methods
    problem: str | None = None  # why the second round could not be queued

    @classmethod
    def of(cls, base: RunConfig, grid: Mapping[str, Sequence[Any]], trials: int | None) -> Self | None:
        """None for a plain grid, which has neither ranges nor trials."""
        ranges = {key: found for key, values in grid.items() if (found := Range.among(key, values))}
        if trials is None and not ranges:
            return None
        for key, values in grid.items():
            _check_axis(base, key, ranges[key].ends if key in ranges else values, key in ranges)
        if trials is None:
            raise UserError(
                f"{next(iter(ranges))} has a range, so this is a search, which needs a number of trials.",
                "Add --trials 20, for example.",
            )
        if not ranges:
            raise UserError("Trials are drawn from ranges. Give at least one, such as learning_rate=0.0001..0.01.")
        if not 2 <= trials <= MOST_TRIALS:
            raise UserError(f"A search needs from 2 to {MOST_TRIALS:,} trials.")
        lists = {key: values for key, values in grid.items() if key not in ranges}
        drawn = _draw(ranges, lists, trials, base.seed)
        configs = list(dict.fromkeys(base.changed(changes).in_effect() for changes in drawn))
        for key in ranges:
            if not any(has_effect(key, config) for config in configs):
                raise UserError(f"{key} has no effect with the other settings, so it cannot be searched.")
        if len(configs) < 2:
            raise UserError("Every trial drew the same settings. Ask for more trials, or widen a range.")
        texts = {key: list(map(str, values)) for key, values in lists.items()}
        return cls(base=base.in_effect(), ranges=ranges, lists=texts, drawn=trials, trials=configs)

    @property
    def keys(self) -> list[str]:
        return [*self.ranges, *self.lists]

    @property
    def finalists_to_come(self) -> int:
        return 0 if self.finalists else min(FINALISTS, sum(config != self.base for config in self.trials))

    def draws_as(self, other: Self) -> bool:
        return (self.base, self.ranges, self.trials) == (other.base, other.ranges, other.trials)

    def best(self, runs: Sequence[Run], metric: Metric) -> list[int]:
        """By validation alone. The base settings are trained again in any case, so they take no finalist's place."""

        def best_first(run: Run) -> tuple[float, float]:
            score = run.ranked_value("validation", metric)
            return -score if metric.higher_is_better else score, -run.ranked_value("validation")

        candidates = [run for run in scored_trials(runs, metric) if self.trials[run.variant] != self.base]
        return [run.variant for run in sorted(candidates, key=best_first)[:FINALISTS]]


def scored_trials(runs: Sequence[Run], metric: Metric) -> list[Run]:
    return [run for run in runs if run.is_trial and run.status == "finished" and run.measured(metric) is not None]


def has_effect(key: str, config: RunConfig) -> bool:
    needed = facts_of(key).needs
    return config.applies(key) and (not needed or any(getattr(config, other) for other in needed))


def _check_axis(base: RunConfig, key: str, values: Sequence[Any], is_range: bool) -> None:
    if key in SEED_KEYS:
        raise UserError(f"{key} cannot be searched: the best seed is only the luckiest one.")
    if key in (*SPLIT_KEYS, *HOST_KEYS):
        raise UserError(f"{key} cannot be searched: it changes what is scored, so the trials could not be ranked.")
    for value in values:
        try:
            base.changed({key: value})
        except SettingsError as error:
            if not is_range:
                raise
            raise UserError(f"The range of {key} reaches {value:.15g}, which is not allowed. {error}") from None


def _draw(
    ranges: Mapping[str, Range], lists: Mapping[str, Sequence[Any]], count: int, seed: int
) -> list[dict[str, Any]]:
    """A Halton sequence covers the ranges more evenly than plain random draws do, for any number of trials."""
    from scipy.stats import qmc  # slow to import

    keys = [*ranges, *lists]
    settings = []
    for point in qmc.Halton(len(keys), seed=seed).random(count).tolist():
        shares = dict(zip(keys, point, strict=True))
        from_ranges = {key: its_range.at(shares[key]) for key, its_range in ranges.items()}
        from_lists = {key: values[int(shares[key] * len(values))] for key, values in lists.items()}
        settings.append(from_ranges | from_lists)
    return settings
