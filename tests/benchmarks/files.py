"""Import and scoring, file to file, against `pandas.read_csv`."""

import secrets
from functools import partial

from tests.benchmarks.measure import process, read_csv, row, side_by_side, tenfold
from tests.support import IDSENV, KDD_TRAIN, command


def files(folder):
    home, model = folder / "files", folder / "model.zip"
    command(home, "export", command(home, "train", KDD_TRAIN)["id"], model)
    row("input", "command", "seconds", "x read_csv", "peak MB", "x read_csv")
    for path in (KDD_TRAIN, tenfold(folder)):
        (plain_seconds, plain_peak), *ours = side_by_side(
            partial(read_csv, path),
            lambda path=path: process(*IDSENV, "import", path, IDSENV_HOME=str(folder / secrets.token_hex(4))),
            partial(process, *IDSENV, "predict", model, path, "--out", folder / "out.csv"),
        )
        row(path.name, "read_csv", plain_seconds, 1, round(plain_peak), 1)
        for name, (elapsed, peak) in zip(("import", "predict"), ours, strict=True):
            row(path.name, name, elapsed, elapsed / plain_seconds, round(peak), peak / plain_peak)
