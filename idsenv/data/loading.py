"""From files to a dataset: reading, sampling, finding the test file, and the first choices."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from idsenv.data.audit.find_label import find_labels
from idsenv.data.audit.leaks import IN_SOME_FILES
from idsenv.data.dataset import Choices, Dataset, Origin, conformed_names, first_choices
from idsenv.data.frames import in_memory_if_small, view
from idsenv.data.identity import official_test
from idsenv.data.labelling import Labelling
from idsenv.data.labels import Labels
from idsenv.data.reading.common_columns import LABEL, Converter, label_columns_of, with_one_label
from idsenv.data.reading.flow_tools import flow_tool_of
from idsenv.data.reading.layouts import OFFICIAL_TESTS, UNSW, UNSW_TEST, UNSW_TRAINING_ROWS, layout_of
from idsenv.data.reading.meter import Meter
from idsenv.data.reading.names import check_same_meter, is_cic, match_names, quoted
from idsenv.data.reading.sampler import RARE_CLASS_KEEPS, Sampler
from idsenv.data.reading.sources import MAX_UNPACKED_BYTES, Budget, File, Member, Source, blamed_on, unpack
from idsenv.data.reading.table import LoadedTable, Part, Progress, member_columns, read_table
from idsenv.data.relabelling import rule_note
from idsenv.errors import UserError
from idsenv.memory import check_fits

type Given = File | Sequence[File] | pd.DataFrame

# Some of the CIC family's files have these, and others do not.
_OPTIONAL_CIC_COLUMNS = ("Source Port", "Destination Port", "Protocol", "SimillarHTTP", "Inbound")


def load_dataset(
    train: Given,
    test: Given | None = None,
    *,
    label: str | None = None,
    sample: int | None = None,
    class_per_file: bool = False,
    attackers: Sequence[str] = (),
    attack_times: Sequence[tuple[str, str]] = (),
    meter: Meter | None = None,
    common_columns: bool = False,
) -> Dataset:
    """Read a training file (or several, or a data frame) and an optional test file, and leave out what leaks.

    Args:
        train: a path, a list of paths or a pandas data frame. A packet capture is read as its flows.
        test: the same, for the test records. Without it, distinct records are held out.
        label: the label column, if the wrong one or none is found.
        sample: keep only this many training records, with the classes in proportion and no rare one lost.
        class_per_file: give the records of a file without labels the file's name as their class.
        attackers: addresses or networks. Their flows are labelled as attacks, and all others as normal.
        attack_times: the start and end of each attack, such as `("2024-03-01 14:00", "2024-03-01 14:30")`, in UTC.
        meter: the flow meter's timeouts, for packet captures.
        common_columns: keep only what every flow tool gives, in one set of units. The files may then be from
            different tools, and the model scores those of any tool.

    Returns:
        A dataset whose `train` and `test` are data frames in memory.
    """
    labelling = Labelling(class_per_file, [attackers] if isinstance(attackers, str) else attackers, attack_times)
    dataset = Loader(label, sample, labelling, meter=meter or Meter(), common_columns=common_columns).load(train, test)
    check_fits("Holding", len(dataset.train), 8 * len(dataset.train.columns))
    return dataset.in_memory()


@dataclass(frozen=True)
class Loader:
    """As `load_dataset`, but a large table stays on disk, in the folder `scratch`."""

    label: str | None = None
    sample: int | None = None
    labelling: Labelling = field(default_factory=Labelling)
    ignore: Sequence[str] = ()  # columns to leave out, which then need not be in every file
    scratch: Path | None = None
    on_progress: Progress | None = None
    meter: Meter = field(default_factory=Meter)
    common_columns: bool = False
    label_rules: Mapping[int, Labels] = field(default_factory=dict)  # by a file's `id`, where the files' labels differ

    def load(self, train: Given, test: Given | None = None) -> Dataset:
        if self.sample is not None and self.sample < 1:
            raise UserError("A sample needs at least one record.")
        train_files = _sources(train, self.meter)
        test_files = [] if test is None else _sources(test, self.meter)
        budget = Budget.of(train_files + test_files)
        training = [member for file in train_files for member in unpack(file, budget)]
        testing = [member for file in test_files for member in unpack(file, budget)]
        return self._with_label_rules(training + testing)._load(training, testing)

    def _load(self, training: list[Member], testing: list[Member]) -> Dataset:
        notes: list[str] = []
        first, second = self._read_both(training, testing, notes)
        if self.labelling.has_conditions:
            notes.append(rule_note(self.labelling))
        if self.on_progress:
            self.on_progress(1.0, "Looking for the label, leaks and equal records")
        choices = self._with_partial_columns(first_choices(first.frame, self.label, first.parts), first)
        if choices.labels:
            notes += first.spellings.notes(choices.labels.column)
        tables = [first, second] if second else [first]
        if self.common_columns and any("dst_port" in one.partial or "dst_port" not in one.frame for one in tables):
            notes.append("The destination port is not a feature, since not every file has it.")
            if "dst_port" in first.frame:
                choices = choices.model_copy(update={"ignored": choices.ignored | {"dst_port": IN_SOME_FILES}})
        meter = self.meter if any(member.is_capture for member in training + testing) else None
        origin = Origin(parts=first.parts, notes=first.notes + notes, meter=meter, common_columns=self.common_columns)
        if second is None:
            return Dataset(first.frame, None, origin, choices).with_columns(ignore=self.ignore)
        origin = origin.model_copy(update={"test_parts": second.parts, "notes": first.notes + second.notes + notes})
        check_same_meter(first.frame.columns, second.frame.columns, f"The test file {second.parts[0].name}")
        whole = view(second.frame, names=[name for name in second.frame if name not in second.partial])
        test_frame = in_memory_if_small(view(whole, names=conformed_names(whole, list(first.frame), choices.labels)))
        return Dataset(first.frame, test_frame, origin, choices).with_columns(ignore=self.ignore)

    def _with_label_rules(self, members: list[Member]) -> Loader:
        """Files of different tools or datasets spell their labels differently, so each gets a rule of its own."""
        if not self.common_columns or len(members) == 1:
            return self
        headers = [member_columns(member) for member in members]
        tools = [flow_tool_of(names) for names in headers]
        kinds = {(tool and tool.name, *label_columns_of(names)) for tool, names in zip(tools, headers, strict=True)}
        if len(kinds) == 1:
            return self
        rules = {}
        for member, names in zip(members, headers, strict=True):
            label = self.label if self.label and match_names([self.label], names) else None
            if label or label_columns_of(names):
                table = read_table([member], None, None, self.scratch, self.on_progress, self._converter)
                with blamed_on(member):
                    if labels := find_labels(table.frame, label, []):
                        rules[id(member)] = labels
        if self.label and not any(match_names([self.label], names) for names in headers):
            raise UserError(f"None of the files has a column '{self.label}'.")
        return replace(self, label=LABEL, label_rules=rules) if rules else self

    def _converter(self, member: Member, notes: list[str]) -> Converter:
        rule = self.label_rules.get(id(member))
        return Converter(
            member.name,
            notes,
            label_columns=[self.label] if self.label else [],
            needs_times=bool(self.labelling.windows),
            relabel=partial(with_one_label, labels=rule) if rule else None,
        )

    def _read_both(
        self, training: list[Member], testing: list[Member], notes: list[str]
    ) -> tuple[LoadedTable, LoadedTable | None]:
        """Pooled with the training files, a test file would give scores that are too high. So look for one."""
        if not testing and any(_is_named(member, "train") for member in training):
            testing = [member for member in training if _is_named(member, "test")]
            training = _without(training, testing, notes)
        first = self._read(training, self.sample)
        if not testing and len(training) > 1:
            testing = [
                member for member, part in zip(training, first.parts, strict=True) if self._is_official(member, part)
            ]
            if testing:
                training = _without(training, testing, notes)
                first = self._read(training, self.sample)
        if not testing:
            return first, None
        second = self._read(testing)
        sizes = sum(part.sampled_from or part.rows for part in first.parts), len(second.frame)
        if layout_of(first.frame.columns) is UNSW and sizes == (UNSW_TEST.rows, UNSW_TRAINING_ROWS):
            notes.append(
                "UNSW-NB15's training and test files were under each other's names, and have been swapped back."
            )
            return self._read(testing, self.sample), self._read(training)
        return first, second

    def _read(self, members: list[Member], sample: int | None = None) -> LoadedTable:
        sampler = Sampler(sample, self.label) if sample else None
        converter = self._converter if self.common_columns else None
        table = read_table(members, sampler, self.labelling, self.scratch, self.on_progress, converter, self.label)
        if sampler is None:
            return replace(table, frame=in_memory_if_small(table.frame))
        labels = find_labels(table.frame, self.label, [])
        rows = sampler.choose(table.frame[labels.column], labels.classes(table.frame)) if labels else sampler.choose()
        borders = np.cumsum([0, *(part.rows for part in table.parts)])
        counts = np.diff(np.searchsorted(rows, borders)).tolist()  # of each file's rows in the sample
        parts = []
        for part, count in zip(table.parts, counts, strict=True):
            sampled_from = None if count == part.sampled_from else part.sampled_from
            parts.append(part.model_copy(update={"rows": count, "sampled_from": sampled_from}))
        read = sum(part.sampled_from or 0 for part in table.parts)
        if len(rows) < read:
            kind = "stratified" if labels else "random"
            note = f"This is a {kind} sample of {len(rows):,} of the {read:,} records."
            if sampler.has_other_shares:
                note += f" A rare class keeps up to {RARE_CLASS_KEEPS}, so the classes' shares differ from the file's."
            table.notes.append(note)
        return replace(table, frame=in_memory_if_small(view(table.frame, rows)), parts=parts)

    def _is_official(self, member: Member, part: Part) -> bool:
        if (part.sampled_from or part.rows) not in {test.rows for test in OFFICIAL_TESTS}:
            return False
        frame = self._read([member]).frame
        labels = find_labels(frame, self.label, [])
        return bool(labels and official_test(frame, labels))

    def _with_partial_columns(self, choices: Choices, table: LoadedTable) -> Choices:
        """Files may differ only in columns that are left out anyway."""
        optional = _OPTIONAL_CIC_COLUMNS if is_cic(table.frame.columns) else _OPTIONAL_CIC_COLUMNS[:1]
        if self.common_columns:
            optional = ("dst_port",)
        excused = match_names([*optional, *self.ignore], table.partial).values()
        ignored = choices.ignored | dict.fromkeys(excused, IN_SOME_FILES)
        for name, file in table.partial.items():
            if name not in ignored:
                raise UserError(
                    f"{file} lacks '{name}', which another file has. All files need the same features and label.",
                    "" if choices.labels and name == choices.labels.column else "--ignore COLUMN leaves a column out.",
                )
        return choices.model_copy(update={"ignored": ignored})


def source_of_frame(frame: pd.DataFrame) -> Source:
    """As a file's bytes, so that it is cleaned by the same rules."""
    mixed = dict.fromkeys(frame.select_dtypes("object", exclude="str").columns, "str")
    content = frame.astype(mixed).rename(columns=str).to_parquet(index=False)
    return Source.upload("data frame", content, MAX_UNPACKED_BYTES)


def _sources(given: Given, meter: Meter) -> list[Source]:
    if isinstance(given, pd.DataFrame):
        return [source_of_frame(given)]
    if not isinstance(given, File | list | tuple) or not given:
        raise UserError("Give a file, a list of files or a pandas DataFrame.")
    files = [given] if isinstance(given, File) else given
    return [replace(Source.of(file), meter=meter) for file in files]


def _without(training: list[Member], tests: list[Member], notes: list[str]) -> list[Member]:
    if len(tests) > 1:
        raise UserError(
            f"There are several test files among the training files: {quoted(test.name for test in tests)}. "
            "Give the training file and one test file separately."
        )
    notes += [
        f"{test.name} came with the training data. It is used as the test file, and not trained on." for test in tests
    ]
    return [member for member in training if member not in tests]


def _is_named(member: Member, word: str) -> bool:
    """`KDDTest+.txt` and `flows_testing.csv` are named "test". `latest.csv` and `pentest.csv` are not."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", member.name)
    found = {name.lower().removesuffix("set").removesuffix("ing") for name in words}
    return found & {"train", "test"} == {word}
