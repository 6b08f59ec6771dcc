"""Synthetic files of CIC-IDS2017's size and columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tests.support import DATA

_ROWS_AT_ONCE = 50_000


def cic_sized(folder, rows=2_800_000, files=8):
    """Rows of the real sample, drawn at random. Each measurement is scaled a little, so that the records differ."""
    paths = [folder / f"{rows}-day-{number}.csv" for number in range(files)]
    if all(path.exists() for path in paths):
        return paths
    real = pd.read_csv(DATA / "wild" / "cicids2017_multiclass.csv.gz", encoding_errors="replace").iloc[:, -79:]
    label, rng = real.columns[-1], np.random.default_rng(0)
    # As in the whole dataset, four fifths are benign, and one class has about ten records.
    chance = real[label].map(1 / real[label].value_counts()) * np.where(real[label] == "BENIGN", 52, 1)
    chance[real[label] == real[label].value_counts().idxmin()] *= 700 / rows
    for path in paths:
        with path.open("wb") as file:
            file.write((",".join(real.columns) + "\n").encode())
            for _ in range(rows // files // _ROWS_AT_ONCE):
                drawn = real.iloc[rng.choice(len(real), _ROWS_AT_ONCE, p=chance / chance.sum())]
                options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
                pyarrow.csv.write_csv(pa.table({name: _scaled(drawn[name], rng) for name in real}), file, options)
    return paths


def _scaled(column, rng):
    if column.dtype.kind not in "if" or column.nunique() < 100 or "Port" in column.name:
        return pa.array(column)
    values = column.to_numpy() * rng.uniform(0.95, 1.05, len(column))
    return pa.array(values.astype(np.int64) if column.dtype.kind == "i" else values.round(4))
