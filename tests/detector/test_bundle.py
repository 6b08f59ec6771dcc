import csv
import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from idsenv.data.reading import text
from idsenv.data.reading.sources import Source
from idsenv.detector import load_model, predict_file
from idsenv.errors import UserError
from tests.support import same_weights, saved


def members(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def bundle_of(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Source.upload("model.zip", file.getvalue())


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def test_a_bundle_round_trips_without_reading_the_pickled_part(demo_model):
    loaded = load_model(bundle_of(members(demo_model) | {"dqn.zip": b"never opened"}))
    assert same_weights(loaded, demo_model)
    assert (loaded.report, loaded.detector.encoder) == (demo_model.report, demo_model.detector.encoder)


def test_stock_dqn_gives_the_same_verdicts_without_idsenv(demo_model, demo, tmp_path):
    for name, content in members(demo_model).items():
        (tmp_path / name).write_bytes(content)
    saved(demo.test, tmp_path / "traffic.csv")
    expected = [demo_model.detector.classes[code] for code in demo_model.detector.verdicts(demo.test)]
    for snippet in re.findall(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL):
        script = f"import json, sys\nsys.modules['idsenv'] = None\n{snippet}\nprint(json.dumps(list(verdicts)))"
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert json.loads(done.stdout or "0") == expected, done.stderr


def test_stock_dqn_holds_no_training_rows(demo_model):
    with zipfile.ZipFile(io.BytesIO(demo_model.dqn_zip)) as archive:
        data = archive.read("data").decode()
    assert "idsenv" not in data
    assert [json.loads(data)[key] for key in ("_last_obs", "_last_original_obs", "num_timesteps")] == [None, None, 0]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the bundle ran code",)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"detector.json": b"{"}, "damaged"),
        ({"detector.json": b"[]"}, "damaged"),
        ({"detector.json": b'{"format": 99}'}, "newer idsenv"),
        ({"weights.npz": b"junk"}, "damaged"),
        ({"weights.npz": npz(weights_0=np.array([Trap()], dtype=object))}, "damaged"),
        ({"weights.npz": npz(weights_0=np.ones((5, 3)), biases_0=np.ones(5))}, "do not fit"),
        ({"weights.npz": npz(weights_0=np.full((5, 19), np.nan), biases_0=np.ones(5))}, "finite"),
    ],
)
def test_a_damaged_bundle_is_refused(demo_model, changes, cause):
    with pytest.raises(UserError, match=cause):
        load_model(bundle_of(members(demo_model) | changes))


def test_a_foreign_file_is_refused(demo_model):
    for content in (demo_model.dqn_zip, b"", demo_model.to_bytes()[:2000]):
        with pytest.raises(UserError, match="not a model bundle"):
            load_model(Source.upload("other.zip", content))


def test_a_file_in_many_blocks_scores_as_the_test_did(demo_model, demo, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 14)
    frame = demo.test[demo.test.columns[::-1]].rename(columns=str.upper).assign(host=np.arange(len(demo.test)))
    out, progress = io.BytesIO(), []
    prediction = predict_file(demo_model.detector, saved(frame, tmp_path / "in.csv"), out, progress.append)
    written = pd.read_csv(io.BytesIO(out.getvalue()))
    assert len(progress) > 10
    assert prediction.test == demo_model.report.test
    assert list(written["host"]) == list(frame["host"])
    assert written["prediction"].value_counts().to_dict() == {k: n for k, n in prediction.counts.items() if n}


def test_users_text_cannot_become_a_formula(demo_model, demo, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "-5", "007", "a=b"]
    out = io.BytesIO()
    frame = demo.test.head(7).drop(columns="label").assign(**{"=name": cells, "prediction": "mine"})
    assert predict_file(demo_model.detector, saved(frame, tmp_path / "in.csv"), out).test is None
    rows = list(csv.DictReader(io.StringIO(out.getvalue().decode())))
    assert [row["'=name"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'+cmd|x", "'-2+3", "-5", "007", "a=b"]
    assert {row["input_prediction"] for row in rows} == {"mine"}


def test_a_missing_column_is_named(demo_model, demo, tmp_path):
    with pytest.raises(UserError, match=r"lacks 'seconds'. The model needs these 12 columns: 'protocol'"):
        predict_file(demo_model.detector, saved(demo.test.drop(columns="seconds"), tmp_path / "in.csv"), io.BytesIO())
