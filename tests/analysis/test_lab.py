import re

from idsenv.analysis.lessons import lessons
from idsenv.config import preset
from tests.support import ROOT


def test_the_labs_gamma_step_trains_the_agents_of_the_gamma_lesson():
    """Shorter training gives another answer. `python -m tests.benchmarks lab` prints what Compare says of each."""
    sheet = (ROOT / "docs" / "lab.md").read_text(encoding="utf-8")
    step = sheet[sheet.index("Change gamma") :]
    name = re.search(r"Other settings\*\* to `([\w-]+)`", step)[1]
    values = re.search(r"with commas between\*\*, type `([\d., ]+)`", step)[1]
    in_the_lab = {preset(name, gamma=value) for value in values.split(", ")}
    assert in_the_lab <= {variant.config for variant in lessons()["gamma"].plan.variants}
