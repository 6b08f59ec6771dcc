"""What is kept of a run or a study when it is handed in."""

from statistics import fmean

from idsenv.analysis import in_short, tables
from idsenv.analysis.comparison import compare
from idsenv.store import Run, Study, Workspace
from idsenv.store.assigned_work import Work
from idsenv.store.hand_ins import Snapshot
from idsenv.ui.html_table import html_table
from idsenv.ui.report import run_body, study_body


def describe(teacher: Workspace, work: Work) -> tuple[Snapshot, str]:
    if study := work.study:
        return _of_study(study, work.runs), study_body(teacher, study.name, work.runs, True, False, "", study.rank_by)
    return _of_run(work.runs[0]), run_body(teacher, work.runs[0])


def _of_run(run: Run) -> Snapshot:
    assert run.result is not None
    snapshot = Snapshot(conclusion=run.result.conclusion(run), table=html_table(run.result.tables(run)[0].rows))
    if metric := run.job.result_type.ranked_metric(run.config):
        snapshot.metric, snapshot.seeds = metric.title, 1
        snapshot.validation, snapshot.test = run.measured(metric, "validation"), run.measured(metric, "test")
    return snapshot


def _of_study(study: Study, runs: list[Run]) -> Snapshot:
    comparisons = compare(runs, rank_by=study.rank_by)
    answers = (" ".join([in_short.answer(one), *in_short.warnings(one)]) for one in comparisons)
    snapshot = Snapshot(
        conclusion=" ".join(answers),
        table="".join(html_table(tables.readable(tables.comparison_table(one, True))) for one in comparisons),
    )
    if len(comparisons) == 1:  # or else no setting is the best of all
        best = comparisons[0].ranked[0]
        metric = comparisons[0].usual_metric if best.metric.is_time else best.metric
        on_validation, on_test = best.measured(metric), best.measured(metric, "test")
        snapshot.metric, snapshot.setting, snapshot.seeds = metric.title, best.in_words, len(best.runs)
        snapshot.validation, snapshot.test = fmean(on_validation), fmean(on_test) if on_test else None
    return snapshot
