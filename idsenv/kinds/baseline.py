"""Fitting a classifier that the agent is compared with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from idsenv.config import BASELINE_KEYS, RunConfig
from idsenv.kinds.job import Command, Job
from idsenv.kinds.naming import dataset_name, setting_parts
from idsenv.kinds.train import command_on_dataset
from idsenv.methods import METHODS, NETWORK_BATCH, NETWORK_UPDATES
from idsenv.user_code import MethodKind
from idsenv.words import listed

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace

_BALANCING = {
    "none": "no class balancing",
    "sqrt": "class balancing (sqrt) as sample weights",
    "equal": "class balancing (equal) as sample weights",
    "adversarial": "class balancing (equal, in place of adversarial) as sample weights",
    "smote": "SMOTE's synthetic records, with class balancing (equal) as sample weights",
}
_COPIES = 4  # scikit-learn makes its own copies of the inputs, some twice as large


class Baseline(Job):
    title = "a baseline, kept for its scores alone"
    worker = "worker.tasks:fit_classifier"
    model_file = None
    adds_stage = False

    kind: Literal["baseline"] = "baseline"
    baseline: str  # a key of METHODS

    def method(self, config: RunConfig) -> str:
        return self.baseline

    def methods_used(self, config: RunConfig) -> list[tuple[MethodKind, str]]:
        return [("baseline", self.baseline)]

    def is_agent(self, config: RunConfig) -> bool:
        return False

    def learner(self, config: RunConfig) -> str:
        return METHODS[self.baseline].title

    def hidden_sizes(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        return []

    def numbers_held(self, config: RunConfig, dataset: StoredDataset) -> int:
        method, summary = METHODS[self.baseline], dataset.summary
        holds_bins = method.bins == "whole" and not method.most_records
        return _COPIES * (summary.inputs + (summary.hats(config.bins) if holds_bins else 0))

    def name(self, run: Run, axes: Sequence[str]) -> str:
        helped = setting_parts({key: getattr(run.config, key) for key in axes if key in BASELINE_KEYS}, run.config)
        return ", ".join([f"{dataset_name(run)} {run.learner}", *helped, f"seed={run.config.seed}"])

    def command(self, run: Run, workspace: Workspace) -> Command:
        return command_on_dataset("sweep", run, workspace, "--baselines", self.baseline, "--seeds", "1")

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        balancing = listed((_BALANCING[run.config.class_balance] for run in runs), "or")
        sentences = [f"The baselines had the split and encoder that an agent gets, and {balancing}."]
        if any(run.config.harden for run in runs):
            sentences.append("At each hardening budget, the baselines were hardened as an agent is.")
        used = [METHODS[name] for name in dict.fromkeys(run.method for run in runs)]
        for method in used:
            if method.is_built_in:
                verb = "was" if method.is_quick else "had"
                sentences.append(f"The {method.title} baseline {verb} {method.description}.")
        if any(method.is_quick for method in used):
            sentences.append("Options of scikit-learn that are not named here had their defaults.")
        if networks := listed(method.title for method in used if method.is_pytorch_baseline):
            sentences.append(f"Adam trained the {networks} for {NETWORK_UPDATES:,} updates of {NETWORK_BATCH} records.")
        if any(run.config.bins and METHODS[run.method].bins == "none" for run in runs):
            sentences.append("Models made of trees got no bins, since they choose their own borders.")
        return sentences + super().methods_text(runs)

    def as_json(self, run: Run) -> dict[str, Any]:
        return {"kind": "train"}
