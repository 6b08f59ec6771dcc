"""A table of figures as HTML, for pages and reports. assets/tables.css folds it on a phone, so no number is cut."""

from html import escape

import pandas as pd

from idsenv.rates import cell_text


def html_table(table: pd.DataFrame) -> str:
    """Each cell carries its column's name, which a phone shows in place of the header row."""
    names = [escape(str(name)) for name in table]
    header = "".join(f"<th>{name}</th>" for name in names)
    rows = ("".join(map(_cell, names, row, strict=True)) for row in table.astype(object).to_numpy())
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="idsenv-table"><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>'


def _cell(name: str, value: object) -> str:
    return f'<td data-name="{name}">{"" if pd.isna(value) else escape(cell_text(value))}</td>'
