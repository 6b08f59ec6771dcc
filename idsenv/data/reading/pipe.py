"""Lines from a pipe that may never end. Those that arrive together become a small file, for the readers of files."""

import csv
import json
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import IO, Any

from idsenv.data.reading.cells import looks_like_number
from idsenv.data.reading.names import match_names
from idsenv.data.reading.packets import is_capture
from idsenv.data.reading.sources import Source
from idsenv.errors import UserError

NumberedLine = tuple[int, bytes]  # a named tuple is too slow to make for every line

NAME = "-"
_WAIT_SECONDS = 0.2  # for more lines, before those that have come are read
_READ_BYTES, _PIECE_BYTES, _LONGEST_LINE = 1 << 16, 3 << 20, 1 << 20
_MOST_BAD_FIRST_LINES = 20
_LEAST_SHARE_OF_FIELDS = 1 / 3
_ZEEK_HEADER = (b"#separator", b"#set_separator", b"#empty_field", b"#unset_field", b"#path", b"#fields", b"#types")
_SURICATA_EVENT = re.compile(rb'"event_type"\s*:\s*"(\w+)".*"\1"\s*:\s*\{')
_NO_HEADER = (
    "The pipe starts without a header, so its columns have no names. `tail` leaves the header out unless it starts at "
    "the first line: use `tail -n +1 -F FILE`."
)


class Pipe:
    """Zeek text, JSON lines or CSV, with one record on each line. A bad line is skipped, and `on_problem` is told."""

    def __init__(self, stream: IO[bytes], on_problem: Callable[[str], object] | None = None) -> None:
        self._stream, self._on_problem = stream, on_problem
        self._is_stopped = False
        self._is_json = False
        self._needed: list[str] = []
        self._event = "flow"  # of a Suricata log, only this type is read
        self.never_given: list[str] = []  # needed fields that were read as missing, and that no JSON line has had
        self.skipped = self.other_events = self._failed_alone = 0
        self._unseen: set[str] = set()
        self._header = b""
        self._zeek_header: dict[bytes, bytes] = {}
        self._separator, self._width = b"", 0
        self._has_started = False  # whether its format is known
        self._has_records = False  # whether any line could be read
        self._last_reason = ""

    def stop(self) -> None:
        """End as if the pipe had closed. A signal handler or another thread may call this."""
        self._is_stopped = True

    def read[T](self, read_file: Callable[[Source], list[T]], needed: Iterable[str]) -> Iterator[list[T]]:
        """What `read_file` makes of the lines. While the pipe is quiet, it gives an empty list five times a second.

        `needed` are the columns that `read_file` looks for.
        """
        self._needed = list(needed)
        self._unseen = set(self._needed)
        if any(name.startswith("netflow.") for name in self._needed):
            self._event = "netflow"
        count = 0
        for texts in self._arrivals():
            found: list[T] = []
            lines, start = list(enumerate(texts, count + 1)), 0
            for comment in [place for place, text in enumerate(texts) if text[:1] == b"#"]:
                found += self._read_records(lines[start:comment], read_file)  # under the header that they came with
                self._take_comment(texts[comment])
                start = comment + 1
            count += len(texts)
            yield found + self._read_records(lines[start:], read_file)
        if not self._has_records and not self._is_stopped:
            raise self._no_records()

    def _arrivals(self) -> Iterator[list[bytes]]:
        """The whole lines that have come since the last time."""
        chunks: Queue[bytes | OSError] = Queue(_PIECE_BYTES // _READ_BYTES)
        threading.Thread(target=self._fill, args=[chunks], daemon=True).start()
        unfinished, is_first, has_ended = b"", True, False
        while not has_ended and not self._is_stopped:
            content = bytearray(unfinished)
            deadline = time.monotonic() + _WAIT_SECONDS
            with suppress(Empty):
                while not has_ended and len(content) < _PIECE_BYTES:
                    chunk = chunks.get(timeout=max(deadline - time.monotonic(), 0))
                    if isinstance(chunk, OSError):
                        raise chunk
                    content += chunk
                    has_ended = not chunk
            if is_first and content:
                _refuse_binary(bytes(content[:512]))
                content, is_first = content.removeprefix(b"\xef\xbb\xbf"), False
            lines = bytes(content).split(b"\n")
            unfinished = b"" if has_ended else lines.pop()[:_LONGEST_LINE]
            yield lines

    def _fill(self, chunks: Queue[bytes | OSError]) -> None:
        """In a thread, because only Unix can wait for a pipe with a time limit."""
        read = getattr(self._stream, "read1", self._stream.read)  # either gives what is there, and waits for no more
        chunk: bytes | OSError
        while not self._is_stopped:
            try:
                chunk = read(_READ_BYTES)
            except OSError as error:
                chunk = error
            while not self._is_stopped:
                with suppress(Full):
                    chunks.put(chunk, timeout=_WAIT_SECONDS)
                    break
            if not chunk or isinstance(chunk, OSError):
                return

    def _take_comment(self, text: bytes) -> None:
        """Zeek writes its header again after each rotation, and the fields may have changed."""
        key = next((key for key in _ZEEK_HEADER if text.startswith(key)), None)
        if key is None:
            return
        self._zeek_header[key] = text + b"\n"
        if key == b"#fields":
            self._zeek_header.pop(b"#types", None)
            self._separator = text[len(key) : len(key) + 1]
            self._width = text.rstrip().count(self._separator)
            self._has_started, self._is_json = True, False
        if b"#fields" in self._zeek_header:
            lines = {b"#separator": b"#separator \\x09\n"} | self._zeek_header
            self._header = b"".join(lines.get(name, b"") for name in _ZEEK_HEADER)

    def _start(self, lines: list[NumberedLine]) -> None:
        """Tell the format from the first lines. A header has no numbers."""
        texts = [text for _, text in lines[:100]]
        first = texts[0]
        self._has_started = True
        self._is_json = any(text.lstrip().startswith(b"{") for text in texts[:2])  # the first may be cut
        if self._is_json:
            return
        self._separator = max((b"\t", b";", b"|", b","), key=first.count)
        if self._separator not in first:
            self._separator = b" "
        cells = self._cells(first)
        if any(map(looks_like_number, cells)):
            self._width = Counter(len(self._cells(text)) for text in texts).most_common(1)[0][0]
        else:
            self._header, self._width = first + b"\n", len(cells)

    def _read_records[T](self, lines: list[NumberedLine], read_file: Callable[[Source], list[T]]) -> list[T]:
        lines = [line for line in lines if line[1].strip()]
        if not lines:
            return []
        if not self._has_started:
            self._start(lines)
        found = self._read_halves(self._json_records(lines) if self._is_json else self._rows(lines), read_file)
        if self.skipped and not self._has_records and not self._can_name_columns:
            raise self._no_records()
        return found

    @property
    def _can_name_columns(self) -> bool:
        return self._is_json or bool(self._header)

    def _json_records(self, lines: list[NumberedLine]) -> list[NumberedLine]:
        records = []
        for line in lines:
            text = line[1].strip()
            if not (text.startswith(b"{") and text.endswith(b"}")):
                self._skip(line, "It is not one JSON record.")
            elif (found := _SURICATA_EVENT.search(text)) and found[1].decode() != self._event:
                self.other_events += 1
            else:
                records.append(line)
        return records

    def _rows(self, lines: list[NumberedLine]) -> list[NumberedLine]:
        """Without repeats of the header, and without lines that could spoil the lines around them."""
        rows, header, separator, separators = [], self._header[:-1], self._separator, self._width - 1
        has_quotes = not self._zeek_header
        for line in lines:
            text = line[1]
            if text == header:
                continue
            if has_quotes and b'"' in text and text.count(b'"') % 2:
                self._skip(line, "A quote is left open.")
            elif text.count(separator) == separators or self._is_as_wide(text):
                rows.append(line)
            else:
                self._skip(line, f"It does not have {self._width} fields, as the others do.")
        return rows

    def _is_as_wide(self, text: bytes) -> bool:
        """A quoted cell may hold the separator, and a row may end in one."""
        cells = self._cells(text)
        return len(cells) == self._width or (len(cells) == self._width + 1 and not cells[-1].strip())

    def _cells(self, text: bytes) -> list[str]:
        try:
            return next(csv.reader([text.decode("latin-1")], delimiter=self._separator.decode("latin-1")))
        except csv.Error, ValueError, TypeError:
            return []

    def _read_halves[T](self, lines: list[NumberedLine], read_file: Callable[[Source], list[T]]) -> list[T]:
        """Lines that cannot be read are halved, until the bad ones are alone."""
        if not lines:
            return []
        try:
            found = read_file(Source.upload(NAME, self._as_file(lines)))
        except UserError as error:
            if len(lines) == 1:
                self._skip(lines[0], str(error).removeprefix(f"{NAME}: "))
                self._give_up_if_nothing_fits()
                return []
        else:
            self._has_records = True
            return found
        middle = len(lines) // 2
        return self._read_halves(lines[:middle], read_file) + self._read_halves(lines[middle:], read_file)

    def _as_file(self, lines: list[NumberedLine]) -> bytes:
        content = b"\n".join([text for _, text in lines]) + b"\n"
        return self._with_needed_fields(content, lines[0][1]) if self._is_json else self._header + content

    def _with_needed_fields(self, content: bytes, first: bytes) -> bytes:
        """JSON leaves out a field that has no value, so a few lines can lack one that the whole log has."""
        try:
            found = match_names(self._needed, _field_names(json.loads(first)))
        except ValueError, RecursionError:
            return content
        if len(found) < _LEAST_SHARE_OF_FIELDS * len(self._needed):
            return content  # it is another kind of log
        absent = [name for name in self._needed if name not in found]
        self._unseen = {name for name in self._unseen - found.keys() if _as_key(name.rpartition(".")[2]) not in content}
        self.never_given = [name for name in absent if name in self._unseen]
        return content.replace(b"{", b"{" + b"".join(_as_key(name) + b":null," for name in absent), 1)

    def _skip(self, line: NumberedLine, reason: str) -> None:
        number, _ = line
        self.skipped += 1
        is_new = self._has_records or reason != self._last_reason
        self._last_reason = reason
        if self._on_problem and is_new and (self._has_records or self._can_name_columns):
            self._on_problem(f"Line {number:,} was skipped: {reason}")

    def _give_up_if_nothing_fits(self) -> None:
        """If the first lines all fail, the fault is not in the lines."""
        self._failed_alone += 1
        if not self._has_records and self._failed_alone >= _MOST_BAD_FIRST_LINES:
            raise self._no_records()

    def _no_records(self) -> UserError:
        if self.skipped and not self._can_name_columns:
            return UserError(_NO_HEADER)
        return UserError(f"The pipe gave no records that can be read. {self._last_reason}".rstrip())


def _field_names(record: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        yield from _field_names(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def _as_key(name: str) -> bytes:
    return json.dumps(name).encode()


def _refuse_binary(head: bytes) -> None:
    if is_capture(head):
        raise UserError("A packet capture cannot come through a pipe, since it is read twice. Give it as a file.")
    if b"\0" in head:
        raise UserError("A pipe must carry lines of text, and this is binary or UTF-16. Give it as a file.")
