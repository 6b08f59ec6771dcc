"""What a study is to run: its settings, its baselines and how many repeats."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pydantic import BaseModel

from idsenv.config import BASELINE_KEYS, HOST_KEYS, SPLIT_KEYS, VARIANT_KEYS, RunConfig, suggested_values
from idsenv.errors import UserError
from idsenv.kinds import Job, job_for
from idsenv.methods import algorithm_names, baseline_titles
from idsenv.store.run_record import Run, SearchRole
from idsenv.store.search import Search

MAX_RUNS = 2000
# Settings that change which records are scored, or what counts as right. Runs that differ in one are never ranked.
PROTOCOL_KEYS = (*SPLIT_KEYS, *HOST_KEYS)

Grid = Mapping[str, Sequence[Any]]


def every_algorithm() -> list[dict[str, Any]]:
    """The settings of the one-click study: the plain DQN, each variant of it alone, and then the other algorithms."""
    plain = {key: getattr(RunConfig(), key) for key in VARIANT_KEYS}
    settings = [plain]
    for key in VARIANT_KEYS:
        if key != "algorithm":
            settings += [plain | {key: value} for value in suggested_values(key) if value != plain[key]]
    return settings + [{"algorithm": name} for name in algorithm_names() if name != plain["algorithm"]]


class Variant(BaseModel):
    """One setting of a study, or one baseline."""

    config: RunConfig
    method: str = "dqn"  # a key of METHODS

    @property
    def job(self) -> Job:
        return job_for(self.method, self.config)

    @property
    def is_agent(self) -> bool:
        return self.job.is_agent(self.config)


class Plan(BaseModel):
    variants: list[Variant]  # of a search: the base settings, the finalists once they are known, and the baselines
    repeats: int
    search: Search | None = None

    @classmethod
    def of(
        cls, base: RunConfig, grid: Grid, repeats: int = 3, baselines: Sequence[str] = (), trials: int | None = None
    ) -> Plan:
        """Every combination of the grid's values, and the baselines under each protocol, balancing and scaling.

        With ranges in the grid and a number of `trials`, it is a search.
        """
        if empty := [key for key, values in grid.items() if not len(values)]:
            raise UserError(f"Give at least one value for {empty[0]}.")
        if "without" in grid and all(
            grid["without"]
        ):  # the model with all features is what the others are held against
            grid = {**grid, "without": ["", *grid["without"]]}
        if {"hidden", "hidden_ratio"} <= grid.keys():
            raise UserError("hidden and hidden_ratio replace each other, so only one of them can be an axis.")
        if search := Search.of(base, grid, trials):
            return cls.of_settings(base, [{}], repeats, baselines).with_search(search).with_repeats(repeats)
        check_count(math.prod(map(len, grid.values())), repeats)
        combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return cls.of_settings(base, combinations, repeats, baselines)

    @classmethod
    def of_settings(
        cls, base: RunConfig, settings: Sequence[Mapping[str, Any]], repeats: int = 3, baselines: Sequence[str] = ()
    ) -> Plan:
        """Each setting is some changes to `base`. Those that differ only in what their algorithm ignores are one."""
        if unknown := [name for name in baselines if name not in baseline_titles()]:
            raise UserError(
                f"There is no baseline '{unknown[0]}'. The baselines are: {', '.join(baseline_titles())}. "
                "To use one of your own, start idsenv with --methods and its file, or register it in Python."
            )
        configs = dict.fromkeys(base.changed(changes).in_effect() for changes in settings)
        variants = [Variant(config=config, method=config.algorithm) for config in configs]
        return cls(variants=variants, repeats=repeats).with_repeats(repeats).with_baselines(baselines)

    def with_baselines(self, baselines: Sequence[str]) -> Plan:
        variants = self.variants + self.missing_baselines(baselines)
        check_count(len(variants), self.repeats)
        return self.model_copy(update={"variants": variants})

    def with_search(self, search: Search) -> Plan:
        return self.model_copy(update={"search": search})

    def with_finalists(self, finalists: list[int]) -> Plan:
        assert self.search is not None
        base, *baselines = self.variants
        variants = [base, *(self.trials[place] for place in finalists), *baselines]
        search = self.search.model_copy(update={"finalists": finalists, "problem": None})
        plan = Plan(variants=variants, repeats=self.repeats, search=search)
        return plan.with_baselines([baseline.method for baseline in baselines])  # a finalist may have other inputs

    def missing_baselines(self, baselines: Sequence[str]) -> list[Variant]:
        conditions: dict[tuple[Any, ...], RunConfig] = {}
        for variant in self.variants:
            if variant.is_agent and variant.config.applies("class_balance"):
                values = tuple(getattr(variant.config, key) for key in (*PROTOCOL_KEYS, *BASELINE_KEYS))
                conditions.setdefault(values, variant.config)
        wanted = [
            Variant(config=config, method=name) for config in conditions.values() for name in dict.fromkeys(baselines)
        ]
        return [variant for variant in wanted if variant not in self.variants]

    @property
    def _folds(self) -> int:
        configs = (variant.config for variant in self.variants if "split_seed" in variant.config.repeated_seeds)
        return math.lcm(*(config.folds for config in configs if config.test_on == "k-fold"))

    def repeats_for(self, at_least: int) -> int:
        """Cross-validation gets whole rounds of its folds."""
        return self._folds * math.ceil(max(self.repeats, at_least) / self._folds)

    @property
    def repeat_numbers(self) -> range:
        """A search's trials have used repeat 0, so its repeats start after that round of folds."""
        first = self._folds if self.search else 0
        return range(first, first + self.repeats)

    @property
    def trials(self) -> list[Variant]:
        configs = self.search.trials if self.search else []
        return [Variant(config=config, method=config.algorithm) for config in configs]

    @property
    def is_in_first_round(self) -> bool:
        return self.search is not None and not self.search.finalists

    def role_of(self, variant: int) -> SearchRole | None:
        """In the round that is being queued."""
        if self.search is None:
            return None
        if self.is_in_first_round:
            return "trial"
        if variant == 0:
            return "base"
        return "finalist" if variant <= len(self.search.finalists) else "baseline"

    def count_missing(self, runs: Sequence[Run]) -> int:
        """How many runs it needs beside these. A trial that failed is not needed once the finalists are chosen."""
        if self.is_in_first_round:
            return self.size - len(runs)
        return self.size - len(self.trials) - len(without_trials(runs))

    def with_repeats(self, at_least: int) -> Plan:
        repeats = self.repeats_for(at_least)
        check_count(self._settings, repeats)
        return self.model_copy(update={"repeats": repeats})

    def grew_from(self, other: Plan) -> bool:
        """Whether it is that plan, perhaps with repeats or baselines added."""
        if self.search and other.search:
            has_baselines = all(variant in self.variants for variant in other.variants)
            return self.search.draws_as(other.search) and has_baselines and self.repeats >= other.repeats
        if self.search or other.search:
            return False
        first, added = self.variants[: len(other.variants)], self.variants[len(other.variants) :]
        are_baselines = all(not variant.is_agent for variant in added)
        return first == other.variants and are_baselines and self.repeats >= other.repeats

    @property
    def axes(self) -> list[str]:
        if self.search:
            return self.search.keys
        return one_key_for_the_learner(varying([variant.config for variant in self.variants if variant.is_agent]))

    @property
    def size(self) -> int:
        return (len(self.search.trials) if self.search else 0) + self._settings * self.repeats

    @property
    def _settings(self) -> int:
        return len(self.variants) + (self.search.finalists_to_come if self.search else 0)


def without_trials(runs: Sequence[Run]) -> list[Run]:
    """Those of a study's runs that are reported."""
    return [run for run in runs if not run.is_trial]


def kept_on_resume(runs: Sequence[Run]) -> list[Run]:
    """Those of a study's runs that resuming leaves alone. It queues the rest of the plan."""
    return [run for run in runs if run.is_active or run.status == "finished"]


def check_count(settings: int, repeats: int) -> None:
    if repeats < 1:
        raise UserError("A study needs at least one seed.")
    if settings * repeats > MAX_RUNS:
        raise UserError(f"That is {settings * repeats:,} runs; the limit for a study is {MAX_RUNS:,}.")


def varying(configs: Sequence[RunConfig]) -> list[str]:
    """The keys that are not the same in all of these, among those that use them."""
    keys = RunConfig.model_fields
    return [key for key in keys if len({getattr(config, key) for config in configs if config.applies(key)}) > 1]


def one_key_for_the_learner(keys: list[str]) -> list[str]:
    """Where the algorithm varies, its name also says which variant of the DQN it is."""
    return [key for key in keys if key == "algorithm" or key not in VARIANT_KEYS] if "algorithm" in keys else keys
