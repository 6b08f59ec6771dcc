"""JSON records: one on each line, as Zeek and Suricata write them, or in one array."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from idsenv.data.reading.layouts import omitted_fields
from idsenv.data.reading.raw import BLOCK_CELLS, MAX_COLUMNS, RawBlock, RawBlocks, as_list_text, clean_names
from idsenv.data.reading.sources import Member
from idsenv.errors import UserError

Record = dict[str, Any]

_CHUNK = 1 << 21  # characters. It is also the longest that one record may be
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff\x1e]*")
_ADVICE = "Save it as CSV, as a JSON array of records, or with one JSON record on each line."
_EVENT, _FLOW_EVENTS = "event_type", ("flow", "netflow")  # in Suricata's eve.json
_SURICATA_EVENTS = {*_FLOW_EVENTS, "alert", "dns", "http", "tls", "stats", "fileinfo"}


def json_blocks(member: Member, encoding: str, notes: list[str]) -> RawBlocks:
    """Read twice: a field may first appear in the last record, and every block needs the same columns."""
    events: Counter[str | None] = Counter()
    fields: dict[str | None, dict[str, None]] = {}
    is_suricata = False
    for records in _chunks(member, encoding):
        is_suricata = is_suricata or any(_is_suricata(record) for record in records)
        by_event: dict[str | None, list[Record]] = {}
        for record in records:
            by_event.setdefault(_flow_event(record), []).append(record)
        for event, alike in by_event.items():
            events[event] += len(alike)
            if len(fields.setdefault(event, {})) <= MAX_COLUMNS:
                fields[event] |= {path: None for path, _ in _columns(alike)}
    event = next((name for name in _FLOW_EVENTS if events[name]), None) if is_suricata else None
    if is_suricata and event is None:
        raise UserError("It is a Suricata log with no flow events. Turn on `flow` under `eve-log` in suricata.yaml.")
    if event and events.total() > events[event]:
        notes.append(f"{member.name}: read its {event} events, and skipped {events.total() - events[event]:,} others.")
    paths = list(fields[event] if event else {path: None for found in fields.values() for path in found})
    paths += omitted_fields(paths)
    names = clean_names(paths)
    total = events[event] if event else events.total()
    for records in _chunks(member, encoding):
        wanted = [record for record in records if not event or _flow_event(record) == event]
        if not wanted:
            continue
        step = BLOCK_CELLS // len(paths)
        for start in range(0, len(wanted), step):
            block = wanted[start : start + step]
            columns = {path: _as_meant(path, values, is_suricata) for path, values in _columns(block)}
            cells = [_cells(columns[path]) if path in columns else pa.nulls(len(block)) for path in paths]
            yield RawBlock(pa.record_batch(cells, names=names), len(block) / total)


def _is_suricata(record: Record) -> bool:
    """Its events keep their details under the event's own name."""
    event = record.get(_EVENT)
    return isinstance(event, str) and event in _SURICATA_EVENTS and isinstance(record.get(event), dict)


def _is_bulk_index_line(record: Record) -> bool:
    """`tshark -T ek` writes one before each packet, for Elasticsearch."""
    return len(record) == 1 and isinstance(record.get("index"), dict)


def _as_meant(path: str, values: list[Any], is_suricata: bool) -> list[Any]:
    """Suricata writes TCP flags in bare hexadecimal, and tshark lists a field's value in each layer."""
    if is_suricata and path.startswith("tcp.tcp_flags"):
        return [f"0x{value}" if isinstance(value, str) else value for value in values]
    if path.startswith(("layers.", "_source.layers.")):
        return [value[0] if isinstance(value, list) and value else value for value in values]
    return values


def _flow_event(record: Record) -> str | None:
    return record[_EVENT] if record.get(_EVENT) in _FLOW_EVENTS else None


def _chunks(member: Member, encoding: str) -> Iterator[list[Record]]:
    decoder, rest, count = json.JSONDecoder(strict=False), "", 0
    with member.source.open() as stream, io.TextIOWrapper(stream, encoding) as text:
        while chunk := text.read(_CHUNK):
            rest += chunk
            position, records = 0, []
            try:
                while (position := _skip(rest, position)) < len(rest):
                    record, position = decoder.raw_decode(rest, position)
                    records.append(record)
            except ValueError, RecursionError:
                pass  # most likely the record goes on in the next chunk
            rest = rest[position:]
            count += len(records)
            _check(records, is_whole_file=count == 1 and len(chunk) < _CHUNK and not rest)
            if len(rest) > _CHUNK:
                raise UserError(f"Record {count + 1:,} is not valid JSON, or is over 2 MB long. {_ADVICE}")
            yield [record for record in records if not _is_bulk_index_line(record)]
    if rest:
        raise UserError(f"Record {count + 1:,} is not valid JSON, so the file may be truncated: '{rest[:60].strip()}'.")


def _skip(text: str, position: int) -> int:
    found = _BETWEEN_RECORDS.match(text, position)
    return found.end() if found else position


def _check(records: list[Any], is_whole_file: bool) -> None:
    if not all(isinstance(record, dict) for record in records) or (records and not any(records)):
        raise UserError(f"It is JSON, but not records with named fields. {_ADVICE}")
    values = records[0].values() if is_whole_file and records else []
    holds_table = any(isinstance(value, list) and value and isinstance(value[0], dict | list) for value in values)
    if holds_table or (values and all(isinstance(value, dict | list) for value in values)):
        raise UserError(f"It is one JSON document that holds a table. {_ADVICE}")


def _columns(records: list[Record], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Nested fields get names such as `flow.bytes`."""
    keys = {key: None for shape in dict.fromkeys(map(tuple, records)) for key in shape}
    for key in list(keys)[: MAX_COLUMNS + 1]:
        values = [record.get(key) for record in records]
        kinds = set(map(type, values))
        if dict in kinds:
            yield from _columns([value if type(value) is dict else {} for value in values], f"{prefix}{key}.")
            values = [None if type(value) is dict else value for value in values]
        if dict not in kinds or kinds - {dict, type(None)}:
            yield prefix + key, values


def _cells(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        with suppress(pa.ArrowInvalid, OverflowError):  # a whole number can be too large to be exact
            return pa.array(values, pa.float64())
    cells = pa.array(values if kinds == {str} else list(map(_text, values)), pa.string())
    return as_list_text(cells) if list in kinds else cells


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        return ",".join(_text(item) or "" for item in value)
    return value if value is None or isinstance(value, str) else json.dumps(value)
