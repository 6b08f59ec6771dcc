"""The one benchmark command: `python -m tests.benchmarks [SECTION ...]`. It prints tables, and asserts nothing."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = {
    **dict.fromkeys(["updates", "variants", "defender", "sooner", "worker", "scale", "study"], "training"),
    **dict.fromkeys(["files", "memory", "captures", "review_round"], "files"),
    **dict.fromkeys(["first_point", "watched", "refresh", "decision_map", "compare", "classroom"], "pages"),
    **dict.fromkeys(["features", "more_features"], "features"),
    "papers": "published",
    "lab": "lab",
    **dict.fromkeys(
        [
            "algorithms",
            "defending",
            "reviewing",
            "zero_day",
            "boosting",
            "forest",
            "hidden",
            "continuing",
            "another_network",
        ],
        "quality",
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    with tempfile.TemporaryDirectory(prefix="idsenv-benchmark-") as folder:
        for name in parser.parse_args().sections or SECTIONS:
            os.environ["IDSENV_HOME"] = str(Path(folder, name, "home"))
            print(f"\n## {name}", flush=True)
            getattr(import_module(f"tests.benchmarks.{SECTIONS[name]}"), name)(Path(folder))


main()
