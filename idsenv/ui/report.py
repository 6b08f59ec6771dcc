"""A run or a study as one HTML file that opens offline."""

import json
from collections.abc import Sequence
from datetime import date
from html import escape

import pandas as pd

from idsenv import __version__
from idsenv.analysis import tables
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.repeat import command_for
from idsenv.paths import asset
from idsenv.store import Run, Workspace
from idsenv.ui import run_charts, scores, study_charts, zero_day
from idsenv.ui.chart import PLOTLY_FOLDER, Chart, as_data

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; \
style-src 'unsafe-inline'; img-src data: blob:">
<title>{title}</title><style>{style}</style>
<h1>{title}</h1><p class="quiet">{byline}</p>
{body}
<script>{plotly}</script>
<script>{charts}
for (const grid of document.querySelectorAll(".idsenv-charts")) drawCharts(grid, JSON.parse(grid.dataset.charts));
</script></html>
"""


def run_report(workspace: Workspace, run: Run) -> str:
    assert run.test and run.protocol
    figures = {"Test": run.test, "Test, agent alone": run.agent_test, "Validation": run.validation}
    caveats = [
        *run.notes,
        f"{run.rules_scored} decision rules were scored on test with these weights." * (run.rules_scored > 1),
    ]
    matrix = run_charts.confusion_chart(run.test.confusion, run.test.classes, "Test confusion matrix")
    body = [
        _text(f"Scores{', agent plus guard' * bool(run.agent_test)}", "h2"),
        _text(
            f"Protocol: {run.protocol.text}. The run is {run.status}, and is one seed. Always answering the largest "
            f"class scores {run.test.largest_class_accuracy:.4f} on test. {' '.join(caveats)}"
        ),
        _table(tables.side_by_side(figures)),
        _table(tables.before_and_after(run)) if run.change else "",
        _charts([matrix, run_charts.recall_chart(run.test, "Test recall")], 2 if len(run.test.classes) < 8 else 1),
        _table(scores.class_table(run.test)),
    ]
    if run.has_model:
        curves = run_charts.curve_charts(workspace.runs.curves(run, 1000), run.config.episodes, 230)
        body += [_text("Learning", "h2"), _charts(curves, 2)]
    if run.attacks:
        body += [_text("Each attack", "h2"), _charts(zero_day.attack_charts(run), 2)]
    body += [_text("Methods", "h2"), _text(methods([run], workspace.datasets.get(run.dataset_id)))]
    return _page(workspace.runs.owner_name(run), run.name, [*body, _text(command_for(workspace, run), "pre")])


def study_report(workspace: Workspace, title: str, runs: list[Run], with_test: bool) -> str:
    finished = sum(run.status == "finished" for run in runs)
    part, body = "test" if with_test else "validation", [_text(f"{finished} of its {len(runs)} runs finished.")]
    for comparison in compare(runs):
        own = [run for setting in comparison.settings for run in setting.runs]
        grid = [study_charts.grid_chart(comparison)] if len(comparison.keys) > 1 else []
        matrices = study_charts.matrix_charts(comparison, (comparison.agents or comparison.settings)[:4], part)
        body += [
            _text(comparison.title, "h2"),
            _text(f"{comparison.verdict()} {comparison.against_baselines() or ''} Test scores never rank."),
            _table(tables.readable(tables.comparison_table(comparison, with_test))),
            _charts(study_charts.width_charts(comparison, part), 2),
            _charts(study_charts.band_charts(workspace, comparison), 2) if comparison.agents else "",
            _text(f"Confusion matrices on {part}, as shares of the true class", "h3"),
            _charts(matrices, 2 if len(comparison.classes(part)) < 8 else 1),
            _charts([study_charts.class_f1_chart(comparison, part), *grid], 1),
            _text("Methods", "h3"),
            _text(methods(own, workspace.datasets.get(own[0].dataset_id))),
        ]
    return _page(workspace.runs.owner_name(runs[0]), title, body)


def _page(owner: str, title: str, body: list[str]) -> str:
    author = f"{owner}. " * bool(owner)
    return _PAGE.format(
        title=escape(title),
        byline=escape(f"{author}Made with idsenv {__version__} on {date.today()}."),
        style=asset("report.css") + asset("charts.css"),
        body="\n".join(body),
        plotly=(PLOTLY_FOLDER / "plotly.min.js").read_text(encoding="utf-8"),
        charts=asset("charts.js"),
    )


def _text(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _table(table: pd.DataFrame) -> str:
    cells = table.round(4).astype(object).fillna("")
    return f'<div class="table">{cells.to_html(index=False, border=0, escape=True)}</div>'


def _charts(charts: Sequence[Chart], columns: int) -> str:
    return f'<div class="idsenv-charts" data-charts="{escape(json.dumps(as_data(charts, columns)))}"></div>'
