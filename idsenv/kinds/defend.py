"""Learning when to block simulated hosts, which are seen through a detector."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import DEFENDER, DETECTION_KEYS, HOST_KEYS, SPLIT_KEYS, RunConfig, defender_config
from idsenv.kinds.job import Command, LinkedJob
from idsenv.kinds.naming import network_parts, setting_parts
from idsenv.limits import check_size
from idsenv.response import ACTIONS, OBSERVATION, check_can_defend
from idsenv.results import DetectionResult, ResponseResult
from idsenv.user_code import MethodKind
from idsenv.words import as_typed

if TYPE_CHECKING:
    from idsenv.store import Run, StoredDataset, Workspace


class Defend(LinkedJob):
    title = "a defender"
    worker = "worker.tasks:train_defender"
    link_text = "Hosts are seen through"
    result_type = ResponseResult
    model_file = "policy"
    adds_stage = False
    waits_for_parent = True
    empty_json = {"detector": ""}

    kind: Literal["defend"] = "defend"
    detector: str = ""  # its parent's name

    @classmethod
    def may_change(cls, key: str) -> bool:
        return key not in (*SPLIT_KEYS, *DETECTION_KEYS, "game")

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        if not parent.is_active:
            scores = DetectionResult.of(parent).scores["model"]
            alarms = {part: score.alarm for part, score in scores.items() if score.alarm}
            counts = {part: (sum(alarm.matrix[1]), alarm.support) for part, alarm in alarms.items()}
            check_can_defend(bool(alarms), counts)
        return self.model_copy(update={"detector": parent.name}), defender_config(changes, parent.config)

    def methods_used(self, config: RunConfig) -> list[tuple[MethodKind, str]]:
        rules: list[tuple[MethodKind, str]] = [("rule", name) for name in config.own_rules]
        return super().methods_used(config) + rules

    def hidden_sizes(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        return config.widths(len(OBSERVATION))

    def network(self, config: RunConfig, dataset: StoredDataset) -> list[int]:
        return [len(OBSERVATION), *self.hidden_sizes(config, dataset), ACTIONS]

    def numbers_held(self, config: RunConfig, dataset: StoredDataset) -> int:
        return len(OBSERVATION)

    def check(self, config: RunConfig, dataset: StoredDataset) -> None:
        check_size(config, 0, len(OBSERVATION), len(OBSERVATION), ACTIONS)

    def scored_on(self, run: Run) -> str:
        changes = run.config.differences(DEFENDER)
        game = [f"{key}={as_typed(value)}" for key, value in changes.items() if key in HOST_KEYS]
        return ", ".join([f"simulated hosts seen through '{self.detector}'", *game])

    def name(self, run: Run, axes: Sequence[str]) -> str:
        changes = {key: getattr(run.config, key) for key in ("gamma", *axes)} | _changes(run)
        return ", ".join(network_parts(run, "defender") + setting_parts(changes, run.config))

    def command(self, run: Run, workspace: Workspace) -> Command:
        return Command(["defend", str(run.parent)], _changes(run))

    @classmethod
    def methods_text(cls, runs: Sequence[Run]) -> list[str]:
        run = runs[0]
        detector = f"the detector of run {run.parent} ('{cls.of(run).detector}')"
        return [
            f"Simulated hosts were seen through {detector}, with its real errors.",
            "The agent learned, and k alarms and CUSUM were tuned by a grid search, on hosts made of validation "
            "records.",
            *_own_rules_text(runs),
            "Test hosts were made of test records, and every policy of a run was scored on the same hosts.",
            *super().methods_text(runs),
        ]

    def references(self) -> list[str]:
        return ["hammar2021", "page1954"]

    def as_json(self, run: Run) -> dict[str, Any]:
        return self.model_dump(mode="json")


def _changes(run: Run) -> dict[str, Any]:
    return run.config.differences(defender_config({}, run.config))


def _own_rules_text(runs: Sequence[Run]) -> list[str]:
    sentences = []
    for arena in (run.result.arena for run in runs if isinstance(run.result, ResponseResult)):
        for name in arena.own_rules:
            if name in arena.rules:
                sentences.append(f"The rule {name} was tuned by a grid search on the same hosts as CUSUM.")
            else:
                sentences.append(f"The rule {name} was scored as it was written, and was not tuned.")
    return sentences
