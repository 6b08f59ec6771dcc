"""A short round of learning from a few answers about new traffic."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from idsenv.config import RULE_KEYS, RunConfig, review_config
from idsenv.errors import UserError
from idsenv.kinds.job import Command, LinkedJob
from idsenv.kinds.naming import LONGEST_DATASET, network_parts, setting_parts
from idsenv.kinds.taught import Answered, Taught

if TYPE_CHECKING:
    from idsenv.store import Run, Workspace


class ReviewRound(LinkedJob):
    title = "a detector that has learned from a review"
    worker = "worker.tasks:train_agent"
    link_text = "Taught by a review of"
    is_brief = True
    trains_detector = True

    kind: Literal["review"] = "review"
    traffic: Answered  # with the answers of earlier rounds on the same file

    def after(self, parent: Run, changes: Mapping[str, Any], workspace: Workspace) -> tuple[Self, RunConfig]:
        answers, earlier = self.traffic.answers, parent.taught.answers_on(self.traffic.parts)
        is_new = any(name != earlier.get(row, "") for row, name in answers.items())
        if not is_new or not self.traffic.count:
            raise UserError("There is no new answer to learn from. Give a class for at least one record.")
        return self, review_config(parent.config)

    def teach(self, before: Taught) -> Taught:
        other_files = [one for one in before.answered if one.parts != self.traffic.parts]
        return before._replace(answered=(*other_files, self.traffic))

    @property
    def dataset_ids(self) -> set[str]:
        return {self.traffic.dataset_id}

    def name(self, run: Run, axes: Sequence[str]) -> str:
        answers = f"{self.traffic.count} answers on {self.traffic.dataset[:LONGEST_DATASET]}"
        rule = {key: value for key, value in run.config.differences(RunConfig()).items() if key in RULE_KEYS}
        return ", ".join([network_parts(run)[0], answers, *setting_parts(rule, run.config)])

    def command(self, run: Run, workspace: Workspace) -> Command:
        classes_before = run.lineage[-1].classes
        words = ["review", str(run.parent), self.traffic.parts[0].name, "--answers", "ASK.csv"]
        for name in dict.fromkeys(self.traffic.answers.values()):
            if name and name not in classes_before:
                words += ["--new-class", name]
        return Command(words)
