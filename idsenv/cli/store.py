"""`idsenv stop` and `idsenv restore`."""

import time
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime

from idsenv.console import answer
from idsenv.errors import UserError
from idsenv.paths import store_home
from idsenv.store import Store, Study, Workspace
from idsenv.store.backup import restore

_POLL_SECONDS = 0.05


def stop(options: Namespace) -> None:
    """It waits for the end, so that the model so far can be exported at once."""
    workspace = Store().workspace()
    if study := workspace.studies.find(options.id):
        _stop_study(workspace, study, options)
        return
    if (run := workspace.runs.find(options.id)) is None:
        raise UserError(f"There is no run or study '{options.id}'.", "`idsenv runs` lists the runs.")
    was_active = run.is_active
    workspace.runs.stop(run)
    while (run := workspace.runs.current(run)).is_active:
        time.sleep(_POLL_SECONDS)
    said = f"'{run.name}' is {run.status}." if was_active else f"'{run.name}' had already ended: it is {run.status}."
    if run.job.model_file and run.has_result:
        said += f" Save its model: idsenv export {run.id} model.zip"
    answer(options.json, run.as_json(), lambda: [said])


def _stop_study(workspace: Workspace, study: Study, options: Namespace) -> None:
    stopped = workspace.studies.stop(study)
    while any(run.is_active for run in workspace.runs.of_study(study.id)):
        time.sleep(_POLL_SECONDS)
    runs = workspace.runs.of_study(study.id)
    finished = sum(run.status == "finished" for run in runs)
    missing = study.plan.count_missing([run for run in runs if run.status == "finished"])
    said = f"Stopped '{study.name}'." if stopped else f"'{study.name}' had already ended."
    said += f" {finished} of its {study.plan.size} runs are finished."
    if missing:
        said += f" For the rest: idsenv resume {study.id}"
    status = "stopped" if missing else "finished"
    value = {"id": study.id, "study": study.id, "status": status, "runs": [run.as_json() for run in runs]}
    answer(options.json, value, lambda: [said])


def restore_backup(options: Namespace) -> None:
    restored = restore(store_home())
    made = datetime.fromtimestamp(restored.backup_time).strftime("%Y-%m-%d %H:%M")
    models = list(map(str, restored.unlisted_models))

    def text() -> Iterator[str]:
        yield f"Restored the backup of {made}. Runs in it: {restored.runs}. The damaged file is kept beside it."
        if models:
            yield "These models are newer than the backup. They are not listed, but `idsenv predict` can use them:"
            yield from (f"  {path}" for path in models)

    answer(options.json, {"backup": made, "runs": restored.runs, "unlisted_models": models}, text)
