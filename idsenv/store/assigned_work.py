"""A student's run or study, and whether it is what an assignment asks for."""

from typing import TYPE_CHECKING, Any, NamedTuple

from idsenv.config import RunConfig, facts_of
from idsenv.errors import UserError
from idsenv.store.assignments import Assignment
from idsenv.store.run_record import Run
from idsenv.store.studies import Study
from idsenv.words import as_typed, listed

if TYPE_CHECKING:
    from idsenv.store import Workspace

_CHOICES = {
    "labels": "label or classes",
    "ignored": "columns",
    "kinds": "types of column",
    "sample": "subsample",
    "split": "split",
    "test_share": "test share",
    "test_parts": "test files",
}


class Work(NamedTuple):
    """One run, or a study with all of its runs."""

    runs: list[Run]
    study: Study | None

    @property
    def id(self) -> str:
        return (self.study or self.runs[0]).id

    @property
    def name(self) -> str:
        return (self.study or self.runs[0]).name

    @property
    def title(self) -> str:
        return f"study '{self.name}'" if self.study else f"run '{self.name}'"


def find_work(workspace: Workspace, owner: str, identifier: str) -> Work | None:
    if (study := workspace.studies.find(identifier)) and study.workspace == owner:
        return Work(workspace.runs.of_study(study.id), study)
    run = workspace.runs.find(identifier)
    return Work([run], None) if run and run.workspace == owner else None


def check_fits(work: Work, assignment: Assignment) -> None:
    problem = _why_unfinished(work) or _why_other_data(work, assignment) or _why_other_settings(work, assignment)
    if problem:
        raise UserError(f"Nothing was handed in. The {work.title} {problem}.")


def differences(settings: dict[str, Any], assignment: Assignment) -> list[str]:
    """A clause for each of these settings that the assignment fixes at another value."""
    return [
        f"{_title(key)} is {_text(settings[key])}, and must be {_text(value)}"
        for key, value in assignment.fixed_in_effect.items()
        if settings.get(key, value) != value
    ]


def _why_unfinished(work: Work) -> str | None:
    if work.study:
        missing = work.study.plan.count_missing([run for run in work.runs if run.status == "finished"])
        return f"has not finished {missing} of its {work.study.plan.size} runs" if missing > 0 else None
    status = work.runs[0].status
    return None if status == "finished" else f"has not finished: its status is {status}"


def _why_other_data(work: Work, assignment: Assignment) -> str | None:
    wanted = assignment.choices
    for run in work.runs:
        choices = run.data.choices
        if not assignment.is_on(run.data.id, run.data.origin):
            whose = "the teacher's " if run.data.name == assignment.dataset else ""
            return f"used the dataset '{run.data.name}', and the assignment is on {whose}'{assignment.dataset}'"
        if choices.fingerprint != wanted.fingerprint:
            differing = (title for key, title in _CHOICES.items() if getattr(choices, key) != getattr(wanted, key))
            return f"differs from the assignment in the data's {listed(differing)}"
        if choices.held_out_as != wanted.held_out_as:
            return f"has its test records held out as in idsenv {choices.held_out_as}, and so has another split"
        if run.dataset_ids != {run.data.id} or any(run.taught):
            return f"also used records that are not in '{assignment.dataset}'"
    return None


def _why_other_settings(work: Work, assignment: Assignment) -> str | None:
    """A baseline beside the agents need not use a fixed setting, but some part of the work must."""
    wanted = assignment.fixed_in_effect
    unused = dict(wanted)
    for run in work.runs:
        if any(stage.config is None for stage in run.lineage):
            return "started from a model whose settings were not recorded"
        for when, values in _settings_used(run, run.repeat if work.study else 0):
            for key in wanted.keys() & values.keys():
                unused.pop(key, None)
            if found := differences(values, assignment):
                return f"has other settings than the assignment fixes{when}: {'; '.join(found)}"
        episodes = sum(stage.config.episodes for stage in run.stages if stage.config)
        if len(run.stages) > 1 and wanted.get("episodes", episodes) != episodes:
            return f"was trained for {episodes} episodes in all, and the assignment fixes {wanted['episodes']}"
    if unused:
        return f"does not use {listed(map(_title, unused))}, which the assignment fixes"
    return None


def _settings_used(run: Run, repeat: int) -> list[tuple[str, dict[str, Any]]]:
    """Its own, and those that made the weights that it started from. Each repeat of a study raises the seeds by one."""
    own = {key: value - repeat if key in run.config.repeated_seeds else value for key, value in run.config}
    used = [("", {key: value for key, value in own.items() if run.uses(key)})]
    for stage in run.lineage:
        earlier = run.model_copy(update={"job": stage.job, "config": stage.config})
        shaped = (key for key in own if earlier.uses(key) and facts_of(key).role not in ("rule", "scoring"))
        used.append((", in an earlier stage of its training", {key: getattr(stage.config, key) for key in shaped}))
    return used


def _title(key: str) -> str:
    return f"'{RunConfig.model_fields[key].title}'"


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value in (None, "") else as_typed(value)
