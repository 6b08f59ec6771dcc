"""Printing. Results go to standard output and everything else to standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from idsenv.rates import cell_text


def say(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def progress_lines(every_seconds: float = 2) -> Callable[[float | None, str], None]:
    """Says how far long work has come. Quick work says nothing."""
    said = time.monotonic()

    def report(done: float | None, text: str) -> None:
        nonlocal said
        if time.monotonic() - said > every_seconds:
            said = time.monotonic()
            say(text if done is None else f"{done:.0%}  {text}")

    return report


def answer(as_json: bool, value: Any, text: Callable[[], Iterable[str]]) -> None:
    print(json.dumps(value) if as_json else _printable("\n".join(text())), flush=True)


def columns(rows: Iterable[Sequence[object]], indent: str = "  ") -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def table_lines(table: Any) -> list[str]:
    """A data frame, with fractions to four places."""
    cells = table.astype(object).fillna("").map(cell_text).to_numpy()
    return columns([list(table), *cells])


def _printable(text: str) -> str:
    """A file's text must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
