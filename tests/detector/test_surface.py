"""The grid over two features, and the picture of it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from idsenv.data.encoder import Encoder
from idsenv.detector.guard import fit_guard
from idsenv.detector.surface import RealRecords, grid_over
from idsenv.detector.typical import frame_of, values_of
from idsenv.ui.charts.surface import GUARD_ONLY, grid_layout, grid_table, record_mark, surface_chart

TABLE = pd.DataFrame(
    {
        "bytes": np.geomspace(1, 1e6, 200).round(),
        "share": np.linspace(0, 1, 200),
        "flag": np.arange(200) % 2.0,
        "constant": np.zeros(200),
        "service": pd.Categorical([f"<b>{number % 20}" for number in range(200)]),
    }
)
KINDS = dict.fromkeys(TABLE, "number") | {"service": "text"}
ENCODER = Encoder.fit(TABLE, None, KINDS, "log-standard")
REAL = RealRecords.sample(ENCODER, TABLE)
RECORD = values_of(ENCODER, TABLE, 77)


def test_axes_follow_the_kind_of_feature():
    size, share = grid_over(ENCODER, RECORD, ["bytes", "share"], REAL).axes
    assert all(value % 1 == 0 for value in size.values)
    assert size.ticks() == [1, 10, 100, 1000, 1e4, 1e5, 1e6]
    assert share.ticks() == [0, 0.2, 0.4, 0.6, 0.8, 1]
    flag, service = grid_over(ENCODER, RECORD, ["flag", "service"], REAL).axes
    assert flag.values == [0, 1]
    assert RECORD["service"] in service.values
    assert len(service.values) < 20


@pytest.mark.parametrize("real", [REAL, None])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("bytes", value) for value in (None, np.inf, -5.5, 1e99)],
        *[("service", value) for value in (None, "new")],
        ("constant", 0.0),
    ],
)
def test_any_value_has_a_cell_of_its_own(name, value, real):
    record = RECORD | {name: value}
    for features in ([name], [name, "share"], ["share", name]):
        grid = grid_over(ENCODER, record, features, real)
        mark = record_mark(grid)
        assert grid.values_near(*mark["x"], *mark["y"]) == {feature: record[feature] for feature in features}
        assert (ENCODER.plain(grid.frame) == ENCODER.plain(frame_of(ENCODER, record))).all(axis=1).any()
        assert "<b>" not in json.dumps(grid_layout(grid), allow_nan=False)
        json.dumps(grid_table(grid, {}), allow_nan=False)


def test_the_nearest_records_are_judged_on_the_held_features():
    assert REAL.nearest(grid_over(ENCODER, RECORD | {"bytes": 1.0}, ["bytes", "flag"]), 1).tolist() == [77]


def test_each_cell_shows_the_verdict_of_the_whole_rule(demo_model, demo_split):
    records, encoder = demo_split.validation, demo_model.detector.encoder
    guard = fit_guard(encoder.without_bins(), records.frame, records.rows[records.classes == "Normal"], "gaussian")
    detector = replace(demo_model.detector, guard=guard).with_rule(1e6, 0.05)
    real = RealRecords.sample(detector.encoder, records.frame, records.rows, records.classes)
    features = list(detector.encoder.features)[:2]
    grid = grid_over(detector.encoder, detector.typical.values, features, real)
    chart = surface_chart(detector, grid, "Surface", real=real)
    table = pd.DataFrame(chart.table)
    for _, cell in table.sample(8, random_state=0).iterrows():
        [verdict] = detector.verdicts(frame_of(detector.encoder, grid.record | dict(cell[features])))
        assert detector.classes[verdict] == cell["verdict"]
    assert (table["only the guard"] == (table["verdict"] != detector.labels.normal)).all()
    assert GUARD_ONLY in [trace.get("name") for trace in chart.traces]
    assert len(json.dumps(vars(chart), allow_nan=False)) < 120_000
