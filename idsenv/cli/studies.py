"""`idsenv sweep`, `resume` and `papers`."""

import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from idsenv.analysis import for_print
from idsenv.analysis.comparison import compare
from idsenv.analysis.estimate import study_seconds
from idsenv.analysis.methods import methods
from idsenv.analysis.papers import experiments, start_experiment
from idsenv.analysis.reproduction import as_text, reproduce, why_substitute
from idsenv.analysis.tables import comparison_table, few_records_note, readable
from idsenv.analysis.trials import WHAT_TRIALS_SHOW, search_prose, trials_table
from idsenv.analysis.verdict import findings, verdict
from idsenv.cli.data import dataset_for
from idsenv.cli.runs import config_from, pair, until_done
from idsenv.console import answer, columns, say, table_lines
from idsenv.errors import UserError
from idsenv.methods import quick_baselines
from idsenv.store import Run, Store, Study
from idsenv.store.plan import Plan, without_trials
from idsenv.store.queue import WORKER_DIED
from idsenv.store.waiting import wait_for
from idsenv.words import counted

if TYPE_CHECKING:
    from idsenv.worker.cluster import Cluster


def sweep(options: Namespace) -> int:
    if not (options.grid or options.baselines or options.evasion_test) and options.trials is None:
        raise UserError("Give an axis, such as --grid hidden_ratio=sqrt,1/2,2/3,1,3/2, or ask for --baselines.")
    baselines = options.baselines.split(",") if options.baselines else []
    if options.baselines == "all":
        baselines = quick_baselines()
    base = config_from(options).changed({"evasion_test": True} if options.evasion_test else {})
    plan = Plan.of(base, grid_from(options), options.seeds, baselines, options.trials)
    store = Store()
    with _cluster(options) as cluster:
        dataset = dataset_for(store.workspace(), options)
        study = store.workspace().studies.start(dataset, plan, rank_by=options.rank_by)
        return finish(store, study, cluster, options)


def grid_from(options: Namespace) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for axis in options.grid:
        key, values = pair(axis, "--grid")
        grid.setdefault(key, []).extend(filter(None, map(str.strip, values.split(","))))
    return grid


def resume(options: Namespace) -> int:
    store = Store()
    studies = store.workspace().studies
    with _cluster(options) as cluster:
        study = studies.get(options.study)
        studies.resume(study)
        return finish(store, study, cluster, options)


def papers(options: Namespace) -> int:
    known = experiments()
    if options.experiment is None:
        rows = [(listed.id, listed.paper, listed.data, listed.title) for listed in known.values()]
        answer(options.json, [listed.model_dump() for listed in known.values()], lambda: columns(rows, indent=""))
        return 0
    if options.experiment not in known or options.data is None:
        raise UserError(f"Give an experiment and its data. The experiments are: {', '.join(known)}.")
    store, experiment = Store(), known[options.experiment]
    workspace = store.workspace()
    with _cluster(options) as cluster:
        dataset = dataset_for(workspace, options)
        study = start_experiment(workspace, experiment, dataset, options.seeds)
        runs, code = _complete(store, study, cluster)
    if reason := why_substitute(experiment, dataset, runs):
        say(f"Note: {reason}")
    table = as_text(reproduce(workspace, experiment, dataset, runs))
    answer(options.json, {"study": study.id, "figures": table.to_dict("records")}, lambda: table_lines(table))
    return code


def write_up(options: Namespace) -> None:
    workspace = Store().workspace()
    study = workspace.studies.find(options.id)
    runs = workspace.runs.of_study(study.id) if study else [workspace.runs.get(options.id)]
    if options.rank_by and not study:
        raise UserError("--rank-by is for a study. One run has nothing to be ranked against.")
    if options.what == "trials":
        if study is None or trials_table(study, runs).empty:
            raise UserError("It has no finished trials. Only a search has trials: see `idsenv sweep --trials`.")
        if options.rank_by:
            raise UserError("Trials are shown by the metric that chose the finalists. Leave out --rank-by.")
        latex = for_print.trials(study, runs)
        answer(options.json, {"text": latex}, lambda: [latex])
        return
    comparisons = compare(runs, rank_by=options.rank_by or study.rank_by) if study else []
    groups = [comparison.runs for comparison in comparisons] if study else [[run] for run in runs if run.has_result]
    if not groups:
        if study and study.plan.search:
            raise UserError("A search is reported from its finalists' runs on fresh seeds, and none has finished yet.")
        raise UserError("It has no finished run, so there is nothing to print yet.")
    if options.what == "results":
        texts = [for_print.study_results(comparison, options.test_scores) for comparison in comparisons]
        texts = texts if study else [for_print.run_results(runs[0])]
    elif options.what == "bibtex":
        texts = [for_print.bibtex([run for group in groups for run in group])]
    elif options.what == "methods" and study:
        texts = [methods(comparison.runs, comparison.metric, search_prose(study, runs)) for comparison in comparisons]
    else:
        write = methods if options.what == "methods" else for_print.settings
        texts = [write(group) for group in groups]
    answer(options.json, {"text": "\n".join(texts)}, lambda: texts)


def _cluster(options: Namespace) -> closing[Cluster] | nullcontext[None]:
    if not options.scheduler:
        return nullcontext()
    try:
        from idsenv.worker.cluster import Cluster
    except ModuleNotFoundError:
        raise UserError('--scheduler needs Dask. In the clone, run: pip install ".[cluster]"') from None
    return closing(Cluster(options.scheduler))


def _complete(store: Store, study: Study, cluster: Cluster | None) -> tuple[list[Run], int]:
    """Wait for a study, keeping workers or the cluster fed. Gives its runs and an exit code."""
    workspace = store.workspace()
    seconds = study_seconds(
        workspace.datasets.as_it_was(study.dataset_id, study.choices), study.plan, workspace.runs.all(limit=20)
    )
    where = f"on {counted(cluster.size(), 'cluster thread')}" if cluster else f"about {seconds:.0f} s"
    say(f"Study {study.id}: {study.plan.size} runs, {where}")

    def work(interrupted: threading.Event) -> None:
        def feed() -> None:
            if interrupted.is_set():
                workspace.studies.stop(study)
            elif cluster:
                cluster.top_up(store, study.id)

        wait_for(store, study, lambda ended: say(f"{ended} of {study.plan.size} ended"), feed, cluster is None)

    _, interrupted = until_done(work)
    runs, study = workspace.runs.of_study(study.id), workspace.studies.current(study)
    problem = study.plan.search.problem if study.plan.search else None
    if problem:
        say(f"The finalists could not be queued. {problem}")
    for error in dict.fromkeys(run.error for run in runs if run.error):
        say(f"{counted(sum(run.error == error for run in runs), 'run')} failed: {error}")
    finished = sum(run.status == "finished" for run in runs)
    is_cut_short = any(run.status == "stopped" or run.error == WORKER_DIED for run in without_trials(runs))
    if is_cut_short or study.plan.is_in_first_round:
        say(f"{finished} of {study.plan.size} runs finished. For the rest: idsenv resume {study.id}")
    if interrupted:
        return runs, 130
    return runs, 0 if finished and not study.plan.is_in_first_round else 2


def finish(store: Store, study: Study, cluster: Cluster | None, options: Namespace) -> int:
    runs, code = _complete(store, study, cluster)
    comparisons = compare(runs, rank_by=study.rank_by)

    trials = trials_table(store.workspace().studies.current(study), runs)

    def text() -> Iterator[str]:
        if not trials.empty:
            yield from (*table_lines(trials), WHAT_TRIALS_SHOW, "")
        for comparison in comparisons:
            yield comparison.title
            yield from table_lines(readable(comparison_table(comparison)))
            if note := few_records_note(comparison, with_test=False):
                yield note
            yield from findings(comparison)
            if comparison.agents:
                yield f"Its best model: idsenv export {comparison.agents[0].best_run.id} model.zip"

    value: dict[str, Any] = {"study": study.id, "runs": [run.as_json() for run in without_trials(runs)]}
    if study.plan.search:
        value["trials"] = trials.to_dict("records")
    value["ranked_by"] = [comparison.metric.key for comparison in comparisons]
    value["verdicts"] = list(map(verdict, comparisons))
    value["findings"] = list(map(findings, comparisons))
    value["contenders"] = [[group.label for group in comparison.contenders] for comparison in comparisons]
    answer(options.json, value, text)
    return code
