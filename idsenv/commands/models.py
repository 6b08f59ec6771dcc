"""`idsenv predict`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from idsenv.commands.runs import describe_score
from idsenv.console import answer, columns
from idsenv.detector import load_model, predict_file
from idsenv.detector.predict import Prediction
from idsenv.errors import UserError
from idsenv.files import replacing


def predict(options: Namespace) -> None:
    detector = load_model(options.model).detector
    with replacing(_out(options)) as file:
        prediction = predict_file(detector, options.file, file)
    value = prediction.model_dump(exclude=set() if prediction.test else {"test"})
    answer(options.json, value, lambda: _describe(prediction, options.out))


def _out(options: Namespace) -> Path:
    out = Path(options.out)
    if out.exists() and any(Path(given).exists() and out.samefile(given) for given in (options.model, options.file)):
        raise UserError(f"--out would overwrite {out}, which is an input. Choose another name.")
    return out


def _describe(prediction: Prediction, out: str) -> Iterator[str]:
    yield f"Wrote {prediction.rows:,} verdicts to {out}:"
    yield from columns((name, f"{count:,}") for name, count in prediction.counts.items())
    if prediction.test:
        yield "Against the file's own labels:"
        yield from describe_score(prediction.test)
    yield from (f"Note: {note}" for note in prediction.notes)
