"""Times in the browser's time zone, which need not be the server's."""

from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st

from idsenv.errors import UserError

_YEARS = range(2000, 2200)


def browser_zone() -> tzinfo:
    try:
        return ZoneInfo(st.context.timezone or "")
    except ZoneInfoNotFoundError, ValueError:  # this server does not know the name
        return timezone(-timedelta(minutes=st.context.timezone_offset or 0))


def time_text(moment: float, zone: tzinfo, with_seconds: bool = False) -> str:
    clock = "%H:%M:%S" if with_seconds else "%H:%M"
    return f"{datetime.fromtimestamp(moment, zone):%a %d %b %Y, {clock}} ({zone})"


def as_field(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%dT%H:%M}"


def from_field(text: str, zone: tzinfo) -> float:
    try:
        typed = datetime.fromisoformat(text)
    except ValueError:
        raise UserError("Give the deadline's date and time.") from None
    if typed.year not in _YEARS:
        raise UserError(f"The deadline is in the year {typed.year}. Check its date.")
    return typed.replace(tzinfo=zone).timestamp()
