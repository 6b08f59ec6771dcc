"""From store format 2 to 3. It works on plain JSON, so that it keeps working when the classes change.

Format 2 kept every kind of run in one flat record. Format 3 has a job, data, a lineage, training and a result.
"""

import json
import sqlite3

from idsenv.released import Json, scores_by_variant, with_later_settings

_COMMON = ("id", "workspace", "name", "created", "status", "error", "stopped_by_teacher", "parent", "config")
_PLACE_IN_STUDY = ("study", "purpose", "variant", "repeat")
_TRAINING = ("version", "hidden", "planned_updates", "untrained", "updates", "train_seconds", "parameters")
_DETECTION = ("matched_threshold", "attacks", "test_roc", "kept_features", "change", "notes")
_ALGORITHMS = ("dqn", "qr-dqn", "ppo", "a2c", "supervised")
_REVIEW_RECIPE = {"episodes": 4, "steps_per_episode": 100, "batch_size": 256, "learning_rate": 0.003}
_NEW_TABLES = (
    "ALTER TABLE jobs ADD COLUMN needs TEXT NOT NULL DEFAULT '[]'",  # hashes of a user's methods
    "ALTER TABLE workspaces ADD COLUMN number TEXT NOT NULL DEFAULT ''",  # a student's, at their university
    "CREATE TABLE assignments (id TEXT PRIMARY KEY, dataset TEXT NOT NULL REFERENCES datasets, document TEXT NOT NULL)",
    """CREATE TABLE hand_ins (
        assignment TEXT NOT NULL REFERENCES assignments ON DELETE CASCADE,
        workspace TEXT NOT NULL REFERENCES workspaces,
        document TEXT NOT NULL,
        report BLOB NOT NULL,
        PRIMARY KEY (assignment, workspace)
    )""",
)


def migrate(connection: sqlite3.Connection) -> None:
    datasets, studies, runs = (
        {row[0]: json.loads(row[1]) for row in connection.execute(f"SELECT id, document FROM {table}")}
        for table in ("datasets", "studies", "runs")
    )
    for work in [*studies.values(), *runs.values()]:
        for data in [work, *work.get("additions", [])]:
            _keep_split(data["choices"], datasets.get(data["dataset_id"]))
    for study in studies.values():
        for variant in study["plan"]["variants"]:
            _as_it_was_trained(variant)
    for run in runs.values():
        _as_it_was_trained(run)
        run["data"]["origin"].pop("may_hold_out_common_flows", None)
    for dataset in datasets.values():
        dataset["origin"].pop("may_hold_out_common_flows", None)
    new_runs = {identifier: _new_run(run, runs) for identifier, run in runs.items()}
    for table, documents in {"datasets": datasets, "studies": studies, "runs": new_runs}.items():
        changes = [(json.dumps(document), identifier) for identifier, document in documents.items()]
        connection.executemany(f"UPDATE {table} SET document = ? WHERE id = ?", changes)
    for statement in _NEW_TABLES:
        connection.execute(statement)


def _keep_split(choices: Json, dataset: Json | None) -> None:
    """How records were held out used to depend on the dataset. Now each run and study says it for itself."""
    is_from_first_release = dataset is not None and dataset["origin"].get("may_hold_out_common_flows")
    choices["held_out_as"] = "0.1.0" if is_from_first_release else "0.2.0"


def _as_it_was_trained(run_or_variant: Json) -> None:
    """Every setting gets the value that it really had."""
    config = run_or_variant["config"] = with_later_settings(run_or_variant["config"])
    if run_or_variant.pop("ignores_balance", False):
        config["class_balance"] = "none"
    if run_or_variant["method"] == "qr-dqn":  # which ignored it
        config["weight_decay"] = 0.0


def _new_run(old: Json, runs: dict[str, Json]) -> Json:
    trained = runs.get(old["weights_of"], old) if old["kind"] == "rule" else old  # a rule counted its records wrongly
    data = {"id": old["dataset_id"], "name": old["dataset"], "records": trained["records"]}
    training = _some(old, (*_TRAINING, "records_seen", "rules_scored"))
    lineage = _lineage(old, runs)
    job = _job(old)
    if old["kind"] in ("continue", "review"):
        job = lineage.pop()["job"]
    return _some(old, (*_COMMON, *_PLACE_IN_STUDY)) | {
        "job": job,
        "data": old["data"] | data | _some(old, ("choices", "classes")) | {"protocol": _protocol(old, runs)},
        "lineage": lineage,
        "training": training | {"guard_can_hold_records": old["version"] == "0.1.0"},
        "result": _result(old),
    }


def _some(document: Json, keys: tuple[str, ...]) -> Json:
    return {key: document[key] for key in keys if key in document}


def _protocol(old: Json, runs: dict[str, Json]) -> Json | None:
    """An experiment did not keep that of its model."""
    if old["kind"] != "experiment":
        return old["protocol"]
    return runs.get(old["parent"], {}).get("protocol") or {"name": "reviewed", "text": "not recorded"}


def _job(old: Json) -> Json:
    if old["method"] == "own":
        return {"kind": "own", "model_name": old["model_name"]}
    if old["method"] not in _ALGORITHMS:
        return {"kind": "baseline", "baseline": old["method"]}
    fields = {"rule": ("weights_of",), "defend": ("detector",), "experiment": ("traffic", "most_answers")}
    return _some(old, ("kind", *fields.get(old["kind"], ())))


def _result(old: Json) -> Json | None:
    if old.get("arena"):
        scores = {"validation": old["response_validation"], "test": old["response"]} if old["response"] else {}
        return {"type": "response", "arena": old["arena"], "scores": scores}
    if old.get("review_curve"):
        return {"type": "curve", "points": old["review_curve"]}
    if old["test"]:
        return {"type": "detection", "scores": scores_by_variant(dict(old))} | _some(old, _DETECTION)
    return None


def _lineage(old: Json, runs: dict[str, Json]) -> list[Json]:
    """The stages of the weights that a run worked with. For a run that trained them further, its own is the last."""
    if old["kind"] in ("train", "trace"):
        return []
    source = old
    if old["kind"] in ("defend", "experiment"):
        source = runs.get(old["parent"]) or old | {"id": old["parent"], "config": None, "earlier": []}
    last_run = source.get("weights_of") or source["id"]
    last = {"run": last_run, "config": source["config"], "updates": source["updates"]}
    last["additions"] = len(source["additions"])
    # Format 1 could name the run of a rule's weights as a stage before them.
    stages = [*(stage for stage in source["earlier"] if stage["run"] != last_run), last]
    known = runs | {last_run: runs.get(last_run) or source | {"kind": None}}
    jobs = _jobs_of(stages, old["additions"], old.get("answered", []), known)
    lineage = [_stage(stage, job, known.get(stage["run"])) for stage, job in zip(stages, jobs, strict=True)]
    if old["kind"] in ("continue", "review") and lineage[-2]["run"] not in runs:
        lineage[-2] |= {"classes": old.get("first_classes", []), "kept_features": old.get("kept_features", [])}
    return lineage


def _stage(stage: Json, job: Json, run: Json | None) -> Json:
    config = stage.get("config") and with_later_settings(run["config"] if run else stage["config"])
    share_done = run["updates"] / max(run["planned_updates"], 1) if run else 1
    return {
        "run": stage["run"],
        "job": job,
        "config": config,
        "episodes": int(config["episodes"] * min(share_done, 1)) if config else 0,
        "updates": stage.get("updates", 0),
        "classes": run["classes"] if run else [],
        "kept_features": run.get("kept_features", []) if run else [],
    }


def _jobs_of(stages: list[Json], additions: list[Json], answered: list[Json], runs: dict[str, Json]) -> list[Json]:
    """A run listed all further records together. Each now belongs to the stage that brought it, found from the end."""
    jobs: list[Json] = []
    unplaced = list(answered)
    for place, stage in reversed(list(enumerate(stages))):
        run = runs.get(stage["run"], {})
        has_review_recipe = _REVIEW_RECIPE.items() <= (stage.get("config") or {}).items()
        start = stages[place - 1].get("additions", 0) if place else 0
        added = additions[start : stage.get("additions", 0)]
        if run.get("kind") == "review":
            traffic = run["answered"][-1]
        elif not run.get("kind") and place and answered and has_review_recipe and not added:
            traffic = (unplaced or answered)[-1]
        else:
            first_job = {"kind": "trace" if run.get("kind") == "trace" else "train"}
            jobs.append({"kind": "continue", "added": added} if place or added else first_job)
            continue
        if unplaced and unplaced[-1]["parts"] == traffic["parts"]:
            unplaced.pop()
        jobs.append({"kind": "review", "traffic": traffic})
    return jobs[::-1]
