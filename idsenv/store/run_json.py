"""A run as the command line prints it. Every run has every key, whatever its kind."""

from typing import TYPE_CHECKING, Any

from idsenv.kinds import KINDS
from idsenv.kinds.taught import Taught

if TYPE_CHECKING:
    from idsenv.store.run_record import Run

_EMPTY = {
    key: value for job in KINDS.values() for key, value in {**job.empty_json, **job.result_type.empty_json}.items()
}


def run_as_json(run: Run) -> dict[str, Any]:
    values = run.model_dump(mode="json", exclude={"workspace", "job", "lineage", "result"})
    values |= values.pop("training")
    del values["guard_can_hold_records"]
    data, taught = values["data"], run.taught
    protocol = data.pop("protocol") or {}
    del data["choices"]
    values |= {
        "method": run.method,
        "dataset_id": data.pop("id"),
        "dataset": data.pop("name"),
        "classes": data.pop("classes"),
        "records": data.pop("records"),
        "protocol": protocol.get("name"),
        "protocol_text": protocol.get("text"),
        "additions": [addition.model_dump(mode="json", exclude={"choices"}) for addition in taught.additions],
        "answered": [answered.model_dump(mode="json") for answered in taught.answered],
        "first_classes": run.lineage[-1].classes if taught.answered else [],
        "earlier": _earlier(run),
        "notes": run.result.notes if run.result else [],
    }
    return values | _EMPTY | run.job.as_json(run) | (run.result.as_json() if run.result else {})


def _earlier(run: Run) -> list[dict[str, Any]]:
    stages, taught = [], Taught()
    for stage in run.earlier:
        taught = stage.job.teach(taught)
        stages.append(stage.model_dump(mode="json", include={"run", "config", "updates"}))
        stages[-1]["additions"] = len(taught.additions)
    return stages
