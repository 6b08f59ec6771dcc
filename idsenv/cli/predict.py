"""`idsenv predict`."""

import os
import signal
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO

from idsenv.cli.runs import describe_score
from idsenv.console import answer, columns, progress_lines, say, table_lines
from idsenv.data.reading.pipe import Pipe
from idsenv.detector import load_model
from idsenv.detector.alerts import WINDOW_SECONDS, Alert, is_alerts_file
from idsenv.detector.predict import Prediction, files_in, predict_files
from idsenv.detector.verdict_files import Format, is_verdicts_file
from idsenv.errors import UserError
from idsenv.files import output_file
from idsenv.results.score_tables import guard_note, guard_table
from idsenv.words import counted

_STANDARD = "-"
_SOME_INPUT_WAS_BAD, _INTERRUPTED = 1, 130
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def predict(options: Namespace) -> int:
    detector = load_model(options.model).detector
    if not (options.out or options.alerts or options.json):
        options.out = _STANDARD
    if options.reasons and not (options.out or options.alerts):
        raise UserError("Reasons are written with the verdicts or the alerts. Add --out or --alerts.")
    _check_outputs(options)
    report = progress_lines()
    with ExitStack() as stack:
        pipe = _pipe(options.files, stack)
        traffic = pipe or _files(options)
        is_live = pipe is not None
        out = _output(stack, options.out, "a file of verdicts", is_verdicts_file, is_live)
        alerts = _output(stack, options.alerts, "a file of alerts", is_alerts_file, is_live)

        def write_alert(alert: Alert) -> None:
            assert alerts is not None
            alerts.write(alert.json_line())
            alerts.flush()

        signals = stack.enter_context(_stopped_by_signals(pipe)) if pipe else []
        prediction = predict_files(
            detector,
            traffic,
            out,
            out_format=_format(options),
            on_alert=write_alert if alerts else None,
            window=WINDOW_SECONDS if options.window is None else options.window,
            reasons=options.reasons,
            on_rows=None if pipe else lambda rows: report(None, f"{rows:,} records judged"),
        )
    for problem in prediction.failed:
        say(f"idsenv: {problem}")
    value = prediction.model_dump(exclude=set() if prediction.test else {"test"})
    with redirect_stdout(sys.stderr if _STANDARD in (options.out, options.alerts) else sys.stdout):
        answer(options.json, value, lambda: _describe(prediction, options))
    if signals:
        return _INTERRUPTED
    return _SOME_INPUT_WAS_BAD if prediction.failed or prediction.skipped_lines else 0


def _pipe(files: list[str], stack: ExitStack) -> Pipe | None:
    """Standard input, or a named pipe such as the shell's `<(...)`."""
    if not any(name == _STANDARD or Path(name).is_fifo() for name in files):
        return None
    if len(files) > 1:
        raise UserError("A pipe may never end, so it must be the only input.")
    is_standard = files[0] == _STANDARD
    # Without a buffer, since Python cannot exit while a thread waits inside one.
    stream = open(sys.stdin.fileno() if is_standard else files[0], "rb", buffering=0, closefd=not is_standard)  # noqa: SIM115
    return Pipe(stack.enter_context(stream), lambda problem: say(f"idsenv: {problem}"))


def _files(options: Namespace) -> list[Path]:
    """A folder may hold the model, and the empty file that the shell has made for standard output."""
    outputs = {_identity(name, sys.stdout) for name in (options.out, options.alerts, _STANDARD) if name}
    model = _identity(options.model, sys.stdin)
    files = []
    for given in map(Path, options.files):
        if not given.is_dir():
            files.append(given)
            continue
        for path in files_in(given):
            identity = _identity(str(path), sys.stdin)
            if identity is None or (identity != model and (identity not in outputs or path.stat().st_size)):
                files.append(path)
    return files


def _check_outputs(options: Namespace) -> None:
    if options.out and options.alerts and Path(options.out).resolve() == Path(options.alerts).resolve():
        raise UserError("Verdicts and alerts cannot go to the same place. Give --out and --alerts different names.")
    inputs = {_identity(name, sys.stdin) for name in (options.model, *options.files)} - {None}
    for option, name in (("--out", options.out), ("--alerts", options.alerts)):
        if name and _identity(name, sys.stdout) in inputs:
            raise UserError(f"{option} would overwrite {name}, which is an input. Choose another name.")


def _identity(name: str, standard: IO[str]) -> tuple[int, int] | None:
    """Equal for two names of one ordinary file. `-` stands for the `standard` stream."""
    with suppress(OSError):
        found = os.fstat(standard.fileno()) if name == _STANDARD else Path(name).stat()
        if stat.S_ISREG(found.st_mode):
            return found.st_dev, found.st_ino
    return None


def _output(
    stack: ExitStack, name: str | None, kind: str, is_of_kind: Callable[[Path], bool], is_live: bool
) -> IO[bytes] | None:
    if name == _STANDARD:
        return sys.stdout.buffer
    return stack.enter_context(output_file(name, kind, is_of_kind, is_live)) if name else None


def _format(options: Namespace) -> Format:
    by_suffix: Format = "jsonl" if Path(options.out or "").suffix.lower() in _JSON_SUFFIXES else "csv"
    return options.format or by_suffix


@contextmanager
def _stopped_by_signals(pipe: Pipe) -> Iterator[list[int]]:
    """Ctrl-C or `kill` ends the pipe, so that open alerts and the summary are still written. A second one ends all."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)
        pipe.stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _describe(prediction: Prediction, options: Namespace) -> Iterator[str]:
    def place(name: str) -> str:
        return "standard output" if name == _STANDARD else name

    verdicts, alerts = counted(prediction.rows, "verdict"), counted(prediction.alerts, "alert")
    yield prediction.conclusion
    yield f"Wrote {verdicts} to {place(options.out)}:" if options.out else f"Gave {verdicts}:"
    yield from columns((name, f"{count:,}") for name, count in prediction.counts.items())
    if options.alerts:
        yield f"Wrote {alerts} to {place(options.alerts)}."
    elif prediction.alerts:
        yield f"The alarms make {alerts}. To get them, add --alerts alerts.jsonl."
    if options.reasons:
        yield "The reasons are quick estimates, so close ones can change places. `idsenv explain` is more exact."
    if prediction.unfamiliar:
        yield f"{prediction.unfamiliar:,} of the alarms are unfamiliar traffic, whose class is only a best guess."
    if prediction.test:
        yield f"Against the file's own labels{prediction.caveat}:"
        yield from describe_score(prediction.test)
    if prediction.agent_test:
        yield from table_lines(guard_table(prediction.scores))
        yield guard_note(prediction.scores)
    alerts_note = prediction.alerts_note if options.alerts else None
    yield from (f"Note: {note}" for note in [*prediction.notes, alerts_note, prediction.unlike_training] if note)
    if prediction.failed:
        yield f"{counted(len(prediction.failed), 'file')} could not be scored."
