"""Tables as LaTeX, and references as BibTeX."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

from idsenv.analysis import robustness, search_verdict, tables
from idsenv.analysis.comparison import Comparison, data_title
from idsenv.analysis.methods import cited_works
from idsenv.analysis.prose import own_methods_prose, values_in_effect
from idsenv.analysis.trials import WHAT_TRIALS_SHOW, trials_table
from idsenv.config import RunConfig
from idsenv.rates import cell_text
from idsenv.references import REFERENCES
from idsenv.results import Table
from idsenv.results.metrics import RANDOM_TRIES_ALONE, WHOLE_SEARCH
from idsenv.store import Run, Study

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # these could be read as options of a line break
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "±": r"$\pm$", "×": r"$\times$", "·": r"$\cdot$",
    "–": "--", "—": "---", "…": r"\dots{}", "“": "``", "”": "''", "’": "'", "ß": r"\ss{}", "ø": r"\o{}", "ł": r"\l{}",
    "ı": r"\i{}", "µ": r"$\mu$",
}  # fmt: skip
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~u.\"rvc", strict=True))
_MOST_COLUMNS = 3  # of figures. More would not fit a page


def escaped(text: object) -> str:
    """It compiles with pdfLaTeX and no packages. A character that the standard fonts lack is given by its number."""

    def character(one: str) -> str:
        letter, *accents = list(unicodedata.normalize("NFD", one))
        if one in _SPECIAL or (one.isascii() and one.isprintable()):
            return _SPECIAL.get(one, one)
        if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
            return f"{{\\{_ACCENTS[accents[0]]}{{{letter}}}}}"
        return f"(U+{ord(one):04X})"

    return "".join(map(character, unicodedata.normalize("NFC", " ".join(str(text).split()))))


def latex_table(table: pd.DataFrame, caption: str, figures: int) -> str:
    """The last `figures` columns are set to the right."""

    def cell(value: object) -> str:
        return "" if pd.isna(value) else escaped(cell_text(value, places=3))

    def heading(name: str) -> str:
        first, _, rest = map(escaped, name.partition(" "))
        return rf"\shortstack[r]{{{first}\\{rest}}}" if rest else first

    widest = table.iloc[:, : table.shape[1] - figures].astype(str).map(len).max()
    wrapped = "p{3.8cm}" if figures else "p{5.5cm}"
    text_columns = "".join(wrapped if length > 22 else "l" for length in widest)
    rows = [" & ".join(map(cell, row)) + r" \\" for row in table.astype(object).to_numpy()]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{{text_columns}{'r' * figures}}}",
        r"\toprule",
        " & ".join(map(heading, table)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def study_results(comparison: Comparison, with_test: bool) -> str:
    table = tables.comparison_table(comparison, with_test)
    figures = _printed_figures(comparison, with_test)
    labels = [f"{group.label}, with the guard" if group.has_guard else group.label for group in comparison.groups]
    shown = tables.readable(table)[[*figures, "repeats"]]
    shown.insert(0, "setting", labels)
    ranked = comparison.metric.heading("validation")
    direction = "" if comparison.metric.higher_is_better else " (lower is better)"
    caption = f"Mean ± standard deviation over the repeats, ranked by {ranked}{direction}. Data: {comparison.title}."
    if comparison.is_search:
        caption += f" {search_verdict.FRESH_SEEDS}"
    caption = " ".join([caption, comparison.metric_note, *own_methods_prose(comparison.runs)])
    latex = latex_table(shown, f"{caption} {tables.few_records_note(comparison, with_test)}", len(figures) + 1)
    if rivals := comparison.rivals("test" if with_test else "validation"):
        latex += "\n" + _as_latex(rivals.table, f"Data: {comparison.title}.")
    part = "test" if with_test else "validation"
    for contest in robustness.contests(comparison, part):
        about = f"{robustness.budget_text(comparison)} {robustness.limits(comparison)} Data: {comparison.title}."
        latex += "\n" + _as_latex(contest.table(part), f"Mean ± standard deviation over the repeats. {about}")
    return f"{latex}\n{_times(table, labels)}"


def _printed_figures(comparison: Comparison, with_test: bool) -> list[str]:
    """The headings of the few figures that fit a page. Those that are read with the ranked one are never dropped."""
    found = tables.compared_figures(comparison, comparison.groups[0], with_test)
    headings = [column.heading for column in found if not column.ending]
    if with_test:  # of the validation figures, only those that ranked the settings are kept
        ranking = headings[: 2 if comparison.metric.read_with else 1]
        headings = ranking + [
            column.heading for column in found if not column.ending and column.records != "validation"
        ]
    if RANDOM_TRIES_ALONE in comparison.evasion_metrics:  # the whole search then has a table of its own
        headings = [heading for heading in headings if not heading.endswith(WHOLE_SEARCH.title)]
    needed = {
        shown.heading(part) for shown in (comparison.metric, *comparison.beside) for part in ("validation", "test")
    }
    return [heading for place, heading in enumerate(headings) if place < _MOST_COLUMNS or heading in needed]


def _times(table: pd.DataFrame, labels: list[str]) -> str:
    times = tables.readable(table)[list(tables.TIMES)].set_axis(["training (seconds)", "scoring (µs/record)"], axis=1)
    times.insert(0, "setting", labels)
    caption = (
        "Clock time to train, and processor time to score one record with its encoding, as mean ± standard deviation. "
        "Both depend on the computer and its other work. A dash means that it was not measured."
    )
    return latex_table(times, caption, len(tables.TIMES))


def trials(study: Study, runs: Sequence[Run]) -> str:
    return latex_table(trials_table(study, runs), f"{WHAT_TRIALS_SHOW} Data: {data_title(runs[0])}.", 1)


def run_results(run: Run) -> str:
    assert run.result is not None
    source = f"{run.learner}, one seed. Data: {data_title(run)}."
    first, *others = run.result.tables(run)
    remarks = " ".join([source, *own_methods_prose([run]), *run.result.remarks(run)])
    return "\n".join([_as_latex(first, remarks), *(_as_latex(table, source) for table in others)])


def settings(runs: Sequence[Run]) -> str:
    rows, in_effect = [], list(map(values_in_effect, runs))
    for key, field in RunConfig.model_fields.items():
        values = dict.fromkeys(its_values[key] for its_values in in_effect if key in its_values)
        if texts := [_value_text(value) for value in values if value != ""]:
            rows.append((field.title, ", ".join(texts)))
    caption = " ".join([f"Settings. Data: {data_title(runs[0])}.", *own_methods_prose(runs)])
    return latex_table(pd.DataFrame(rows, columns=["setting", "value"]), caption, 0)


def bibtex(runs: Sequence[Run]) -> str:
    entries = []
    for key in cited_works(runs):
        work = REFERENCES[key]
        fields = {
            "author": escaped(work.authors),
            "title": f"{{{escaped(work.title)}}}",
            "journal" if work.kind == "article" else "booktitle": escaped(work.venue),
            "volume": work.volume,
            "number": work.number,
            "pages": work.pages,
            "year": work.year,
            "doi": work.doi,
        }
        lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
        entries.append(f"@{work.kind}{{{key},\n" + "".join(lines) + "}\n")
    return "\n".join(entries)


def _as_latex(table: Table, source: str) -> str:
    rows = tables.readable(table.rows)
    return latex_table(rows, f"{table.caption}. {source}", rows.shape[1] - 1)


def _value_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
