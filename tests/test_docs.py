"""The docs' snippets run, their links lead somewhere, and the settings page is `RunConfig`.

`python -m tests.test_docs` writes that page again.
"""

import re
import tomllib

import pytest

from idsenv.config import PRESETS, RunConfig, choices_of
from idsenv.methods import METHODS, algorithm_names
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = ROOT / "docs" / "settings.md"
SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def settings_page():
    lines = [
        "# Settings\n",
        "Use a key with `--set KEY=VALUE` or `preset(name, KEY=VALUE)`. Setting one of `hidden` and",
        "`hidden_ratio` clears the other. A blank cell is the same as `recommended`, the default preset.\n",
        f"| Key | Meaning | Range | {' | '.join(f'`{name}`' for name in PRESETS)} |",
        "|---" * (3 + len(PRESETS)) + "|",
    ]
    for key, field in RunConfig.model_fields.items():
        limits = [
            f"{sign} {getattr(m, name):,}" for m in field.metadata for name, sign in SIGNS.items() if hasattr(m, name)
        ]
        limits += choices_of(key)
        first, *others = (
            "unset" if (value := getattr(own, key)) in (None, "") else str(value) for own in PRESETS.values()
        )
        cells = [f"`{key}`", field.description, ", ".join(limits), first, *("" if v == first else v for v in others)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current():
    assert SETTINGS.read_text(encoding="utf-8") == settings_page()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_the_snippets_run(page, tmp_path, monkeypatch, capsys, no_workers):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
    assert re.search("Normal|Flood|Port scan|Password guess|Data theft|on validation", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_students_are_sent_to_controls_that_exist():
    files = [*(ROOT / "idsenv").rglob("*.py"), *(ROOT / "pages").glob("*.py"), ROOT / "assets" / "join.html"]
    source = "".join(file.read_text("utf-8") for file in files).lower()
    labels = re.findall(r"\*\*(.+?)\*\*", (ROOT / "docs" / "lab.md").read_text("utf-8"))
    for ready in tomllib.loads((ROOT / "assets" / "assignments.toml").read_text("utf-8")).values():
        labels += re.findall(r'"(.+?)"', ready["text"])
    not_in_one_piece = {"bold", "Values of gamma, with commas between"}
    assert [label for label in labels if label.lower() not in source and label not in not_in_one_piece] == []


def test_only_the_teachers_guide_links_to_the_answers():
    linking = [page.name for page in PAGES if "answers.md)" in page.read_text("utf-8")]
    assert linking == ["teaching.md"]


def test_the_glossary_explains_every_algorithm():
    glossary = (ROOT / "assets" / "glossary.md").read_text("utf-8")
    assert [name for name in algorithm_names() if f"**{METHODS[name].title}**" not in glossary] == []


if __name__ == "__main__":
    SETTINGS.write_text(settings_page(), encoding="utf-8")
