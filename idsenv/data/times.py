"""A column of timestamps as seconds, in whichever way its tool wrote them."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from idsenv.data.audit.leaks import TIME, reason_by_name
from idsenv.data.reading.cells import Column
from idsenv.errors import UserError

NO_TIMESTAMP = "This data has no timestamp, so it cannot be split by time."
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)"


def time_column(reasons: Mapping[str, str]) -> str | None:
    """Among the columns that were found not to be features. One that is named as a time comes first."""
    found = [name for name, reason in reasons.items() if reason == TIME]
    return min(found, key=lambda name: reason_by_name(name) != TIME, default=None)


def time_column_named(names: Iterable[str]) -> str | None:
    return next((name for name in names if reason_by_name(name) == TIME), None)


def seconds_of(name: str, values: Column) -> np.ndarray:
    """Seconds since 1970, or since the start of the data if that is all it says. NaN where there is no time."""
    if isinstance(values, np.ndarray):
        is_known = np.isfinite(values) & (values > 0)
        typical = np.median(values[is_known]) if is_known.any() else 0
        unit = next((unit for unit in (1e9, 1e6, 1e3) if typical > 0.8e9 * unit), 1)
        return np.asarray(np.where(is_known | (typical < 0.8e9), values, np.nan) / unit)  # 0 can stand for never
    texts = pd.Series(values.categories)
    dates = texts.str.extract(_DAY_AND_MONTH).astype(float)
    if dates[0].isna().all():
        seconds = _parsed(texts)
    else:
        day_first, month_first = (
            _parsed(texts.str.replace(_DAY_AND_MONTH, order, regex=True)) for order in (r"\2/\1/\3", r"\1/\2/\3")
        )
        is_proven = dates[0].max() > 12 or dates[1].max() > 12
        if not is_proven and not np.array_equal(day_first.argsort(kind="stable"), month_first.argsort(kind="stable")):
            raise UserError(
                f"Column '{name}' holds dates such as '{texts.iloc[0]}', and nothing shows whether the day or the "
                "month comes first. Save them as year-month-day."
            )
        seconds = month_first if dates[1].max() > 12 else day_first
    return np.asarray(np.append(seconds, np.nan)[values.codes])


def _parsed(texts: pd.Series) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # about formats that it has to guess
        times = pd.to_datetime(texts, errors="coerce", utc=True)
        if (others := times.isna()).any():
            times = times.where(~others, pd.to_datetime(texts[others], errors="coerce", utc=True, format="mixed"))
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
