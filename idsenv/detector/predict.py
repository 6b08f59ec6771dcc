"""Verdicts and alerts for files of any size, or for a pipe, a block at a time."""

import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field
from threadpoolctl import threadpool_limits

from idsenv.data.dataset import check_labels
from idsenv.data.extend import why_labels_are_too_vague
from idsenv.data.identity import record_keys
from idsenv.data.reading.layouts import KDD, layout_of
from idsenv.data.reading.names import quoted
from idsenv.data.reading.pipe import NAME, Pipe
from idsenv.data.reading.sources import File, Source, may_be_a_table
from idsenv.data.reading.threads import ahead
from idsenv.detector.alerts import WINDOW_SECONDS, Alert, AlertGrouper, alarms_by_hour, is_alerts_file
from idsenv.detector.any_tool import lacks_ports
from idsenv.detector.blocks import frames_for
from idsenv.detector.flow_identity import identify
from idsenv.detector.guard import FOUND_IN_VIEW
from idsenv.detector.metrics import Score, Tally
from idsenv.detector.model import Decisions, Detector, Measures
from idsenv.detector.reasons import ReasonFinder
from idsenv.detector.recalibration import NormalTraffic, taken_as_normal, why_not_advised
from idsenv.detector.report import ScoreVariant
from idsenv.detector.usefulness import FEWEST_TO_JUDGE, Usefulness, with_labels, without_labels
from idsenv.detector.verdict_files import Format, VerdictWriter, is_verdicts_file
from idsenv.errors import UserError
from idsenv.rates import Rate, percent
from idsenv.words import counted

_USUAL_NOVEL_SHARE = 0.05
_UNUSUAL_EXCESS = 0.15
_MOST_NOTES_OF_A_PIPE = 50


class Prediction(BaseModel):
    conclusion: str  # whether the model is of use on this file, in one sentence
    is_of_use: bool | None  # None if this file cannot show it
    rows: int
    counts: dict[str, int]
    unfamiliar: int  # alarms that only the guard raised
    unlike_training: str | None  # how the traffic differs from the training data, if it does
    test: Score | None  # if the file has labels
    agent_test: Score | None  # and the guard is on
    matched_test: Score | None  # the agent alone, with its threshold lowered to the guard's false alarms
    labels_used: int = 0  # of new traffic, in a review of the model
    why_not_recalibrate: str | None  # on this file
    why_not_learnable: str | None  # from this file's labels
    notes: list[str]
    alarms: int = 0
    alerts: int = 0
    alerts_note: str | None = None  # what the alerts could not be grouped by
    alarms_by_hour: dict[datetime, dict[str, int]] = Field({}, exclude=True)  # by class, in UTC; not for a pipe
    failed: list[str] = []  # for each file that could not be scored, its name and the reason
    skipped_lines: int = 0  # of a pipe

    @property
    def scores(self) -> dict[ScoreVariant, Score]:
        found: dict[ScoreVariant, Score | None] = {
            "model": self.test,
            "agent": self.agent_test,
            "matched": self.matched_test,
        }
        return {variant: score for variant, score in found.items() if score}

    @property
    def caveat(self) -> str:
        return f", using {self.labels_used:,} labels of new traffic" if self.labels_used else ""


def predict_file(
    detector: Detector, file: File, out: IO[bytes], on_rows: Callable[[int], object] | None = None
) -> Prediction:
    """Give a verdict on every record of a file of any size.

    Args:
        detector: from a model.
        file: the path of a file in any format that `load_dataset` reads, with or without labels.
        out: a binary file that gets one CSV row for each record: the columns that the model does not use, then its
            own, then those that say which flow it is.
        on_rows: called now and then with the number of records done.

    Returns:
        The count of each verdict and, if the file has labels, the score.
    """
    return predict_files(detector, [file], out, on_rows=on_rows)


def predict_files(
    detector: Detector,
    files: Iterable[File] | File | IO[bytes] | Pipe,
    out: IO[bytes] | None = None,
    *,
    out_format: Format = "csv",
    on_alert: Callable[[Alert], object] | None = None,
    window: float = WINDOW_SECONDS,
    reasons: int = 0,
    on_rows: Callable[[int], object] | None = None,
) -> Prediction:
    """Give verdicts and alerts for several files, or for a pipe that may never end.

    Args:
        detector: from a model.
        files: paths of files or folders, or a binary stream of lines, such as a process's `stdout`.
        out: a binary file that gets one row for each record.
        out_format: `csv` or `jsonl`.
        on_alert: called with each `Alert` when its window closes.
        window: the seconds for which an alert takes in further alarms.
        reasons: for each verdict and alert, name up to this many features that speak most for it.
        on_rows: called now and then with the number of records done.

    Returns:
        The totals of all the files. `failed` names each bad file. If every file is bad, that is a `UserError`.
    """
    notes: list[str] = []
    failed: list[str] = []
    finder = ReasonFinder(detector, reasons, only_alarms=out is None) if reasons else None
    pipe: Pipe | None = None
    if isinstance(files, Pipe | io.IOBase):
        pipe = files if isinstance(files, Pipe) else Pipe(cast(IO[bytes], files))
        arrivals = _arrivals_of_pipe(detector, pipe, notes)
    else:
        arrivals = _arrivals_of_files(detector, _paths(cast(Iterable[File] | File, files)), notes, failed)
    totals, alerts = _Totals(detector, counts_hours=pipe is None), AlertGrouper(detector.classes, window, on_alert)
    writer = VerdictWriter(detector, out, out_format, notes) if out else None
    measured = ([(block, detector.measure(block.frame)) for block in blocks] for blocks in ahead(arrivals))
    # Reading, judging and writing already keep the cores busy.
    with threadpool_limits(1, "blas"), closing(ahead(measured)) as judged:
        try:
            for blocks in judged:
                for (frame, raw, flows, file), measures in blocks:
                    decisions = detector.decide(measures)
                    why = finder.find(frame, measures, decisions) if finder else None
                    if writer:
                        writer.write(raw, flows, measures, decisions, why.columns(detector, frame) if why else {})
                    totals.add(frame, file, measures, decisions)
                    if detector.normal is not None:
                        is_alarm = decisions.verdicts != detector.normal
                        alerts.add(flows, decisions.verdicts, is_alarm, decisions.unfamiliar, why)
                        totals.add_alarms(flows, decisions.verdicts, is_alarm)
                    if on_rows:
                        on_rows(totals.rows)
                if pipe:
                    alerts.close_due()
        finally:
            if pipe:
                pipe.stop()
                alerts.close_all()  # however it ended, since its lines cannot be read again
    alerts.close_all()
    skipped_lines = pipe.skipped if pipe else 0
    return totals.prediction(notes).model_copy(
        update={"alerts": alerts.count, "failed": failed, "skipped_lines": skipped_lines}
    )


def files_in(folder: Path) -> list[Path]:
    """The files in a folder and below it, without documents, hidden files, and earlier verdicts and alerts."""
    paths = (path for path in sorted(folder.rglob("*")) if may_be_a_table(path.relative_to(folder).as_posix()))
    return [path for path in paths if path.is_file() and not _is_own_output(path)]


def _is_own_output(path: Path) -> bool:
    try:
        has_no_alerts = path.suffix == ".jsonl" and not path.stat().st_size
        return has_no_alerts or is_verdicts_file(path) or is_alerts_file(path)
    except OSError:
        return False  # it is named as a bad file when its turn comes


def _paths(files: Iterable[File] | File) -> list[File]:
    found: list[File] = []
    for file in [files] if isinstance(files, Source | Path | str) else files:
        found += files_in(Path(file)) if not isinstance(file, Source) and Path(file).is_dir() else [file]
    if not found:
        raise UserError("There is no file of traffic to score. Earlier verdicts and alerts in a folder do not count.")
    return list(dict.fromkeys(found))


class _FlowBlock(NamedTuple):
    frame: pd.DataFrame
    raw: pa.RecordBatch
    flows: pa.Table
    file: str  # differs for each file of an archive


def _arrivals_of_files(
    detector: Detector, files: list[File], notes: list[str], failed: list[str]
) -> Iterator[list[_FlowBlock]]:
    for file in files:
        source, rows = Source.of(file), 0
        name = source.name if isinstance(file, Source) else os.fsencode(file).decode(errors="replace")
        if len(files) > 1:
            source = replace(source, name=name)  # two folders may each have a conn.log
        try:
            for frame, raw, member in frames_for(detector, source, notes):
                rows += len(frame)
                yield [_FlowBlock(frame, raw, identify(frame, name, notes), f"{name}/{member}")]
        except UserError as error:
            if len(files) == 1:
                raise
            problem = str(error) if str(error).startswith(name) else f"{name}: {error}"  # it may name a packed file
            failed.append(problem + (f" Its first {rows:,} records were scored." if rows else ""))
    notes[:] = dict.fromkeys(notes)
    if len(failed) == len(files):
        raise UserError("\n".join(["No file could be scored.", *failed]))


def _arrivals_of_pipe(detector: Detector, pipe: Pipe, notes: list[str]) -> Iterator[list[_FlowBlock]]:
    kinds_of_note: set[str] = set()

    def read_file(piece: Source) -> list[_FlowBlock]:
        its_notes: list[str] = []
        frames = frames_for(detector, piece, its_notes)
        blocks = [_FlowBlock(frame, raw, identify(frame, NAME, its_notes), NAME) for frame, raw, _ in frames]
        for note in its_notes:
            kind = re.sub(r"\d[\d,]* \w+", "", note)  # without its count, which is of this piece alone
            if kind not in kinds_of_note and len(kinds_of_note) < _MOST_NOTES_OF_A_PIPE:
                kinds_of_note.add(kind)
                notes.append(note if kind == note else f"At least once in the pipe: {note.removeprefix(f'{NAME}: ')}")
        return blocks

    yield from pipe.read(read_file, detector.encoder.features)
    if pipe.never_given:
        notes.append(f"No line had {quoted(pipe.never_given)}, which the model uses, so they were read as missing.")
    if pipe.other_events:
        notes.append(f"Skipped {counted(pipe.other_events, 'Suricata event')} of other types.")
    if pipe.skipped:
        notes.append(f"Skipped {counted(pipe.skipped, 'line')} that could not be read.")


class _Totals:
    def __init__(self, detector: Detector, counts_hours: bool) -> None:
        self._detector, self._counts_hours = detector, counts_hours
        self._by_hour: Counter[tuple[datetime, int]] = Counter()
        self._alarms = self._without_time = self._without_address = 0
        self._counts = np.zeros(len(detector.classes), dtype=np.int64)
        self._tally = Tally(detector.classes, detector.labels.normal)
        self._agents_tally = Tally(detector.classes, detector.labels.normal)
        self._matched_tally = Tally(detector.classes, detector.labels.normal)
        self._usual_share = _USUAL_NOVEL_SHARE if detector.cutoff is None else detector.novelty_budget
        self._usual_novelty = detector.guard.cutoff(self._usual_share) if detector.guard else None
        self.rows = self._unfamiliar = self._outside = self._let_through = self._novel = self._answered = 0
        self._normal_traffic = NormalTraffic(detector)
        self._without_port = 0

    def add(self, frame: pd.DataFrame, file: str, measures: Measures, decisions: Decisions) -> None:
        detector = self._detector
        agents = detector.agent_alone().decide(measures).verdicts if decisions.unfamiliar.any() else decisions.verdicts
        self.rows += len(frame)
        self._without_port += len(frame) if lacks_ports(detector, frame) else 0
        self._counts += np.bincount(decisions.verdicts, minlength=len(self._counts))
        self._unfamiliar += int(decisions.unfamiliar.sum())
        self._outside += int(detector.encoder.outside(frame).sum())
        normal_rows = np.flatnonzero(taken_as_normal(detector, frame))
        self._normal_traffic.add(frame, normal_rows, agents[normal_rows])
        if self._usual_novelty is not None and measures.novelty is not None:
            let_through = measures.novelty[agents == detector.normal]
            self._let_through += len(let_through)
            self._novel += int((let_through > self._usual_novelty).sum())
        if detector.labels.column in frame:
            true = detector.labels.classes(frame)
            if detector.answered:
                keys = record_keys(frame, detector.encoder.features)
                is_answered = np.isin(keys, np.array(detector.answered, np.uint64))
                self._answered += int((is_answered & true.notna()).sum())
                true[is_answered] = np.nan
            self._tally.add(true, decisions.verdicts, file)
            self._agents_tally.add(true, agents, file)
            if matched := detector.matched_agent():
                self._matched_tally.add(true, matched.decide(measures).verdicts, file)

    def add_alarms(self, flows: pa.Table, verdicts: np.ndarray, is_alarm: np.ndarray) -> None:
        has_no_address = np.asarray(flows["src_ip"].is_null()) & np.asarray(flows["dest_ip"].is_null())
        self._alarms += int(is_alarm.sum())
        self._without_address += int((is_alarm & has_no_address).sum())
        self._without_time += int((is_alarm & np.asarray(flows["time_utc"].is_null())).sum())
        if self._counts_hours:
            self._by_hour += alarms_by_hour(flows, verdicts, is_alarm)

    def prediction(self, notes: list[str]) -> Prediction:
        detector, score = self._detector, self._score(notes)
        why_not_recalibrate = why_not_advised(detector, self._normal_traffic, are_labelled=score is not None)
        difference = self._difference(advises_recalibration=not why_not_recalibrate)
        usefulness = self._usefulness(score, is_unlike_training=difference is not None)
        by_hour: dict[datetime, dict[str, int]] = {}
        for (hour, verdict), count in sorted(self._by_hour.items()):
            by_hour.setdefault(hour, {})[detector.classes[verdict]] = count
        return Prediction(
            conclusion=usefulness.sentence,
            is_of_use=usefulness.is_of_use,
            rows=self.rows,
            counts=dict(zip(detector.classes, self._counts.tolist(), strict=True)),
            unfamiliar=self._unfamiliar,
            unlike_training=difference,
            test=score,
            agent_test=self._agents_tally.score() if score and detector.cutoff is not None else None,
            matched_test=self._matched_tally.score() if score and self._matched_tally.total else None,
            labels_used=len(detector.answered),
            why_not_recalibrate=why_not_recalibrate,
            why_not_learnable=why_labels_are_too_vague(self._tally.names, detector.classes),
            notes=notes,
            alarms=self._alarms,
            alerts_note=self._alerts_note(),
            alarms_by_hour=by_hour,
        )

    def _alerts_note(self) -> str | None:
        if self._detector.normal is None:
            return "This model has no normal class, so it raises no alarms and gives no alerts."
        lacks = [
            ("address", "host", self._without_address),
            ("date and time", "time", self._without_time),
        ]
        sentences = [
            f"There is no {field} for {'any alarm' if count == self._alarms else counted(count, 'alarm')}, so they "
            f"are not grouped by {key}."
            for field, key, count in lacks
            if count
        ]
        return " ".join(sentences) or None

    def _usefulness(self, score: Score | None, is_unlike_training: bool) -> Usefulness:
        if score:
            return with_labels(score)
        if self._without_port * 2 > self.rows:
            return Usefulness(
                False, "It learned from destination ports, which this traffic lacks, so do not use it here."
            )
        normal = self._detector.normal
        alarms = None if normal is None else Rate(self.rows - int(self._counts[normal]), self.rows)
        return without_labels(alarms, is_unlike_training)

    def _score(self, notes: list[str]) -> Score | None:
        if not self._tally.total:
            return None
        try:
            check_labels(self._detector.labels, self._tally.names, "The file")
        except UserError as error:
            notes.append(f"{error} So it is not scored.")
            return None
        if self._detector.is_recalibrated:
            notes.append(
                "The guard was recalibrated. If this file holds the records it was given, its scores are too high."
            )
        guard = self._detector.guard if self._detector.cutoff is not None else None
        if guard and guard.is_gaussian and layout_of(guard.encoder.features) is KDD:
            notes.append(f"If this file is KDDTest+ or part of it, its scores are too high: {FOUND_IN_VIEW}.")
        if labels := len(self._detector.answered):
            notes.append(
                f"This score uses {labels:,} labels of new traffic, so it is not that of an official protocol. "
                f"The answered records and their copies are not scored: {self._answered:,} of this file."
            )
        if unlabelled := self.rows - self._tally.total - self._answered:
            notes.append(f"Not scored: {counted(unlabelled, 'record')} with no label, or one that was left out.")
        score = self._tally.score()
        if score.is_alarm_only:
            notes.append("The model or a file does not name classes of attack, so only the alarm is scored.")
        elif unknown := self._tally.names[len(self._counts) :]:
            notes.append(f"The model has no class for {quoted(unknown)}, so only an alarm can catch those records.")
        return score

    def _difference(self, advises_recalibration: bool) -> str | None:
        signs, usual_outside = [], self._detector.usual_outside
        novel, outside = Rate(self._novel, self._let_through), Rate(self._outside, self.rows)
        if self._let_through >= FEWEST_TO_JUDGE and novel.value > self._usual_share + _UNUSUAL_EXCESS:
            signs.append(
                f"{novel} of the records that the agent calls normal are far from the normal traffic it "
                f"knows, where {100 * self._usual_share:g}% is usual"
            )
        if self.rows >= FEWEST_TO_JUDGE and outside.value > 2 * usual_outside + 0.1:
            signs.append(
                f"{outside} of the records have a value outside the training range, where {percent(usual_outside)} "
                "is usual"
            )
        if not signs:
            return None
        text = (
            f"This traffic is unlike the training data: {'; '.join(signs)}. It holds new attacks or comes from another "
            "network, so expect more mistakes on it than on validation records."
        )
        if advises_recalibration and not self._detector.is_recalibrated:
            text += " For another network, recalibrate the guard on its normal traffic."
        return text
