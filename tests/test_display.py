"""How numbers and names are written on charts and pages."""

import re

import pytest

from idsenv.kinds.naming import setting_label
from idsenv.store.names import MAX_NAME, unused_name
from idsenv.ui.charts.chart import Chart, as_data
from idsenv.ui.text import shortened
from tests.support import ROOT


@pytest.mark.parametrize(
    ("values", "axis", "digits"),
    [
        ([0, 0.1234567, None], {}, ",.4~r"),
        ([123_456, 7.0], {}, ",d"),
        ([0.1234567], {"tickformat": ".0%"}, ".1%"),
        (["2020-01-01 10:00"], {"type": "date"}, None),
    ],
)
def test_a_tooltip_is_rounded_but_a_count_is_whole(values, axis, digits):
    chart = Chart("id", "title", [{"x": values, "y": values}], {}, {"xaxis": axis, "yaxis": axis})
    [drawn] = as_data([chart], "source", 1)["charts"]
    assert [drawn["layout"][name].get("hoverformat") for name in ("xaxis", "yaxis")] == [digits, digits]


def test_every_number_in_a_tooltip_has_a_format():
    """The axes give one to x and y. Any other number needs its own."""
    sources = "".join(file.read_text() for file in (ROOT / "idsenv" / "ui").rglob("*.py"))
    assert set(re.findall(r"%\{([\w.\[\]]+)\}", sources)) <= {"x", "y", "text"}


def test_a_whole_number_has_no_decimal_point():
    labels = [setting_label("harden", value) for value in (10.0, 0.0, 10.05, 1e-05)]
    assert labels == ["harden=10", "harden=0", "harden=10.05", "harden=1e-05"]


@pytest.mark.parametrize("middle", ["attacker_controls=duration; src_bytes, " * 4, "x" * 200 + ", "])
def test_a_long_name_keeps_its_seed(middle):
    name = unused_name(f"demo 30x30, {middle}seed=12", lambda name: not name.endswith("(2)"))
    assert len(name) <= MAX_NAME and name.startswith("demo 30x30")
    assert name.endswith("… seed=12 (2)") and "seed=12" in shortened(name, 30)
