"""A run or a study as one HTML file that opens offline."""

import json
from collections.abc import Sequence
from datetime import date
from functools import partial
from html import escape
from typing import Any

from idsenv import __version__
from idsenv.analysis import robustness, tables
from idsenv.analysis.comparison import compare, data_title
from idsenv.analysis.methods import methods
from idsenv.analysis.repeat import command_for
from idsenv.analysis.trials import WHAT_TRIALS_SHOW, finished_trials, search_prose
from idsenv.analysis.verdict import findings
from idsenv.paths import asset
from idsenv.store import Run, Workspace
from idsenv.store.run_record import sources_of
from idsenv.ui.charts import studies as study_charts
from idsenv.ui.charts.chart import PLOTLY_FOLDER, Chart, as_data, scripts
from idsenv.ui.charts.on_test import roc_charts
from idsenv.ui.charts.robustness import robustness_charts
from idsenv.ui.charts.runs import run_source
from idsenv.ui.charts.search import trial_charts, trials_source
from idsenv.ui.html_table import html_table
from idsenv.ui.views import view_of

PLOTLY = PLOTLY_FOLDER / "plotly.min.js"
_MOST_MATRICES = 12
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'{beside}; \
style-src 'unsafe-inline'; img-src data: blob:">
<title>{title}</title><style>{style}</style>
{body}
{plotly}
<script>{charts}
for (const grid of document.querySelectorAll(".idsenv-charts")) {{
  if (window.Plotly) drawCharts(grid, JSON.parse(grid.dataset.charts));
  else grid.textContent = "To see these charts, unpack the whole zip, so that plotly.min.js is beside this file.";
}}
</script></html>
"""


def run_report(workspace: Workspace, run: Run) -> str:
    return report_page(run.name, run_body(workspace, run))


def study_report(workspace: Workspace, title: str, runs: list[Run], *choices: Any, **named: Any) -> str:
    """The choices are those of `study_body`."""
    return report_page(title, study_body(workspace, title, runs, *choices, **named))


def report_page(title: str, body: str, holds_plotly: bool = True) -> str:
    """Many reports in one folder can share one copy of plotly.js, which is most of each file."""
    inside = holds_plotly and f"<script>{PLOTLY.read_text(encoding='utf-8')}</script>"
    return _PAGE.format(
        title=escape(title),
        beside="" if holds_plotly else " 'self' file:",
        style=asset("report.css") + asset("charts.css") + asset("tables.css"),
        body=body,
        plotly=inside or f'<script src="{PLOTLY.name}"></script>',
        charts=scripts(),
    )


def run_body(workspace: Workspace, run: Run) -> str:
    assert run.result is not None
    charts = partial(_charts, run_source(run))
    body = [
        _text(run.result.conclusion(run)),
        _text(f"The run is {run.status}, and is one seed. Data: {data_title(run)}."),
    ]
    for table in run.result.tables(run):
        body += [_text(table.caption, "h2"), html_table(table.rows)]
    body += map(_text, run.result.remarks(run))
    for group in view_of(run).report_charts(workspace, run):
        body += [_text(group.heading, "h2"), charts(group.charts, group.columns)]
    body += [_text("Methods", "h2"), _text(methods([run])), _text(command_for(workspace, run), "pre")]
    body += _sources([run])
    return _with_heading(workspace.runs.owner_name(run), run.name, body)


def study_body(
    workspace: Workspace,
    title: str,
    runs: list[Run],
    with_test: bool,
    by_name: bool,
    against: str = "",
    rank_by: str = "",
) -> str:
    """`against` is the label of the model that differences on test are measured from."""
    finished = sum(run.status == "finished" for run in runs)
    part, body = "test" if with_test else "validation", [_text(f"{finished} of its {len(runs)} runs finished.")]
    body += map(_text, dict.fromkeys(note for run in runs for note in run.held_notes))
    study = None if by_name else workspace.studies.find(runs[0].study)
    for comparison in compare(runs, by_name, rank_by):
        charts = partial(_charts, study_charts.comparison_source(comparison))
        grid = [study_charts.grid_chart(comparison)] if comparison.is_grid else []
        drawn = comparison.groups[:_MOST_MATRICES]
        caveats = study_charts.caveats(comparison, with_test)
        omitted = f"Only the best {len(drawn)} of {len(comparison.groups)} are drawn. Compare shows the others."
        body += [
            _text(comparison.title, "h2"),
            _text(" ".join([*findings(comparison), "Test scores never rank.", caveats])),
            html_table(tables.readable(tables.comparison_table(comparison, with_test))),
            charts(study_charts.ranking_charts(comparison, part), 1),
            charts(study_charts.band_charts(workspace, comparison), 2) if comparison.agents else "",
        ]
        if curves := robustness_charts(comparison, part):
            body += [_text("Evasion", "h3"), charts(curves, min(2, len(curves)))]
            for table in (contest.table(part) for contest in robustness.contests(comparison, part)):
                body += [_text(f"{table.caption}."), html_table(tables.readable(table.rows))]
            body.append(_text(robustness.limits(comparison)))
        if rivals := comparison.rivals(part):
            body += [_text(rivals.table.caption, "h3"), html_table(tables.readable(rivals.table.rows))]
        if comparison.classes(part):
            body += [
                _text(f"Confusion matrices on {part}, as shares of the true class", "h3"),
                _text(omitted) if len(drawn) < len(comparison.groups) else "",
                charts(
                    study_charts.matrix_charts(comparison, drawn, part), 2 if len(comparison.classes(part)) < 8 else 1
                ),
                charts([study_charts.class_f1_chart(comparison, part), *grid], 1),
            ]
        if with_test and len(comparison.groups) > 1:
            reference = tables.reference_model(comparison, against)
            body += [
                _text(tables.differences_title(comparison, reference), "h3"),
                html_table(tables.differences_on_test(comparison, reference)),
                _text(tables.WHAT_THE_INTERVAL_COVERS),
                charts(roc_charts(comparison), 2),
            ]
        if study and (trials := finished_trials(study, runs)):
            body += [_text("Trials", "h3"), _text(WHAT_TRIALS_SHOW)]
            body.append(_charts(trials_source(trials), trial_charts(study, trials), 2))
        body += [_text("Methods", "h3"), _text(methods(comparison.runs, comparison.metric, search_prose(study, runs)))]
        body += _sources(comparison.runs)
    return _with_heading(workspace.runs.owner_name(runs[0]), title, body)


def _sources(runs: Sequence[Run]) -> list[str]:
    parts = []
    for source in sources_of(runs):
        title = _text(f"Source of the {source.kind} {source.name} ({source.hash})", "summary")
        parts.append(f"<details>{title}{_text(source.text, 'pre')}</details>")
    return parts


def _with_heading(owner: str, title: str, body: list[str]) -> str:
    author = f"By {owner}. " if owner else ""
    byline = escape(f"{author}Made with idsenv {__version__} on {date.today()}.")
    return "\n".join([_text(title, "h1"), f'<p class="quiet">{byline}</p>', *body])


def _text(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _charts(source: str, charts: Sequence[Chart], columns: int) -> str:
    return f'<div class="idsenv-charts" data-charts="{escape(json.dumps(as_data(charts, source, columns)))}"></div>'
