"""Where the dashboard's own files and the user's store are."""

import os
from functools import cache
from pathlib import Path

from platformdirs import user_data_path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the dashboard inside the package; a checkout has it beside the package.
DASHBOARD = PACKAGE / "dashboard" if (PACKAGE / "dashboard").is_dir() else PACKAGE.parent


@cache
def asset(name: str) -> str:
    return (DASHBOARD / "assets" / name).read_text(encoding="utf-8")


def store_home() -> Path:
    return Path(os.environ.get("IDSENV_HOME") or user_data_path("idsenv", appauthor=False)).expanduser().resolve()
