"""Alarms grouped into alerts: one for a scan, one for a flood, and one for each other pair of hosts.

Alarms are grouped only within one class. A group's window opens at its first alarm. An alarm belongs to a scan if its
source has `MANY_HOSTS` targets or more within such a window, and to a flood if its target has that many sources.
If both hold, the larger number decides. A source with most of a target's alarms is never part of a flood, or a few
false alarms on other clients of a server would hide its one attacker.
"""

import json
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idsenv.detector.reasons import Reasons, commonest_reasons
from idsenv.errors import UserError

WINDOW_SECONDS = 300.0
MANY_HOSTS = 5
MOST_HELD = 250_000  # alarms. With more, every window closes early, so that memory is bounded
_MOST_LISTED = 20
_SECONDS_BETWEEN_LOOKS = 0.5
_LISTED = ("src_ip", "dest_ip", "src_port", "dest_port", "proto", "input_file")


@dataclass(frozen=True)
class Alert:
    """Alarms that belong together. Each list has up to 20 values, and `distinct` says how many there are in all."""

    attack: str  # the class
    alarms: int
    unfamiliar: int  # alarms that only the guard raised, whose class is a best guess
    first: datetime | None  # when its first flow began, in UTC
    last: datetime | None
    values: dict[str, list[Any]]  # of src_ip, dest_ip, src_port, dest_port, proto and input_file
    distinct: dict[str, int]
    record: int  # the position of its first alarm among all the records judged, from 0
    reasons: dict[str, int] | None = None  # if asked for: features, each with the number of alarms it is a reason for

    def eve(self) -> dict[str, Any]:
        """As an event of Suricata's EVE log. What EVE has no field for is under `idsenv`."""
        event: dict[str, Any] = {"timestamp": _eve_time(self.first)} if self.first else {}
        event["event_type"] = "alert"
        for field in ("src_ip", "src_port", "dest_ip", "dest_port", "proto"):
            if self.distinct[field] == 1:  # EVE has room for one
                event[field] = self.values[field][0]
        event["alert"] = {"action": "allowed", "signature": f"idsenv: {self.attack}", "category": self.attack}
        if self.first and self.last:
            event["flow"] = {"start": _eve_time(self.first), "end": _eve_time(self.last)}
        event["idsenv"] = {"count": self.alarms, "unfamiliar": self.unfamiliar}
        for field, values in self.values.items():
            event["idsenv"] |= {f"{field}s": values, f"{field}_count": self.distinct[field]}
        if self.reasons is not None:
            event["idsenv"]["reasons"] = [{"feature": name, "count": count} for name, count in self.reasons.items()]
        return event

    def json_line(self) -> bytes:
        return json.dumps(self.eve()).encode() + b"\n"


def is_alerts_file(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline(1 << 16)
    return first.startswith(b"{") and b'"event_type": "alert"' in first and b'"idsenv": {"count"' in first


class AlertGrouper:
    """Holds alarms until their window closes, and then gives each alert to `on_alert`."""

    def __init__(self, classes: list[str], window: float, on_alert: Callable[[Alert], object] | None) -> None:
        if not 0 < window < math.inf:
            raise UserError("The window of an alert must be a number of seconds above 0.")
        self._classes, self._window, self._on_alert = classes, window, on_alert
        self._held: list[pa.Table] = []
        self._traffic_clock = 0.0  # the latest time of any record so far
        self._next_look = 0.0
        self._records = 0
        self._feature_names: list[str] = []  # once reasons are given
        self.count = 0

    def add(
        self,
        flows: pa.Table,
        verdicts: np.ndarray,
        is_alarm: np.ndarray,
        unfamiliar: np.ndarray,
        reasons: Reasons | None = None,
    ) -> None:
        seconds = pc.fill_null(flows["time_utc"].cast(pa.int64()), 0).to_numpy() / 1e6
        clock = np.maximum(np.maximum.accumulate(seconds), self._traffic_clock)
        self._traffic_clock = float(clock[-1])
        self._records += len(verdicts)
        if not is_alarm.any():
            return
        facts = {
            "verdict": verdicts,
            "unfamiliar": unfamiliar,
            "record": np.arange(self._records - len(verdicts), self._records),
            "seconds": seconds,  # 0 for no time, so those alarms share one window
            "traffic_clock": clock,
            "arrived": np.full(len(verdicts), time.monotonic()),
        }
        if reasons:
            self._feature_names = reasons.names
            facts["reasons"] = pa.FixedSizeListArray.from_arrays(reasons.features.ravel(), reasons.features.shape[1])
        alarms = pa.table({name: flows[name] for name in flows.column_names} | facts).filter(is_alarm)
        self._held.append(alarms)
        if sum(map(len, self._held)) >= MOST_HELD:
            self.close_all()

    def close_all(self) -> None:
        self._close(math.inf, math.inf)

    def close_due(self) -> None:
        """For a pipe: close a window once that much time has passed since its first alarm came, here or in the traffic.

        It counts from when the alarm came, and not from the flow's own time, because tools log a flow after it ends.
        """
        now = time.monotonic()
        if not self._held or now < self._next_look:
            return
        arrived, clock = now - self._window, self._traffic_clock - self._window
        oldest = self._held[0]
        if oldest["arrived"][0].as_py() <= arrived or oldest["traffic_clock"][0].as_py() <= clock:
            self._close(arrived, clock)
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def _close(self, arrived_by: float, clock_by: float) -> None:
        if not self._held:
            return
        alarms = pa.concat_tables(self._held).combine_chunks()
        groups = _groups(alarms, self._window)
        is_old = (alarms["arrived"].to_numpy() <= arrived_by) | (alarms["traffic_clock"].to_numpy() <= clock_by)
        due = np.unique(groups[is_old])
        is_due = np.isin(groups, due)
        self._held = [] if is_due.all() else [alarms.filter(~is_due)]
        self.count += len(due)
        if self._on_alert:
            closed = alarms.append_column("group", pa.array(groups)).filter(is_due)
            reasons = self._reasons(closed)
            for batch in _summaries(closed).to_batches(1000):
                for summary in batch.to_pylist():
                    self._on_alert(self._alert(summary, reasons))

    def _reasons(self, alarms: pa.Table) -> dict[int, dict[str, int]]:
        if not self._feature_names or not len(alarms):
            return {}
        features = pc.list_flatten(alarms["reasons"]).to_numpy().reshape(len(alarms), -1)
        return commonest_reasons(alarms["group"].to_numpy(), features, self._feature_names)

    def _alert(self, summary: dict[str, Any], reasons: dict[int, dict[str, int]]) -> Alert:
        first, last = summary["time_utc_min"], summary["time_utc_max"]
        return Alert(
            attack=self._classes[summary["verdict_min"]],
            alarms=summary["verdict_count"],
            unfamiliar=summary["unfamiliar_sum"],
            first=first and first.replace(tzinfo=UTC),
            last=last and last.replace(tzinfo=UTC),
            values={field: sorted(summary[f"{field}_distinct"]) for field in _LISTED},
            distinct={field: summary[f"{field}_count"] for field in _LISTED},
            record=summary["record_min"],
            reasons=reasons.get(summary["group"], {}) if self._feature_names else None,
        )


def alarms_by_hour(flows: pa.Table, verdicts: np.ndarray, is_alarm: np.ndarray) -> Counter[tuple[datetime, int]]:
    """The number of alarms for each hour and verdict."""
    alarms = pa.table({"hour": flows["time_utc"], "verdict": verdicts}).filter(is_alarm).drop_null()
    alarms = alarms.set_column(0, "hour", pc.floor_temporal(alarms["hour"], unit="hour"))
    counts = alarms.group_by(["hour", "verdict"], use_threads=False).aggregate([([], "count_all")])
    return Counter({(row["hour"], row["verdict"]): row["count_all"] for row in counts.to_pylist()})


def _groups(alarms: pa.Table, window: float) -> np.ndarray:
    """For each alarm, the number of its alert."""
    verdicts, seconds = alarms["verdict"].to_numpy(), alarms["seconds"].to_numpy()
    sources, targets = _codes(alarms["src_ip"]), _codes(alarms["dest_ip"])
    targets_of_source = _distinct_in_group(targets, _windows([verdicts, sources], seconds, window))
    at_target = _windows([verdicts, targets], seconds, window)
    sources_of_target = _distinct_in_group(sources, at_target)
    from_same_source = pd.Series(sources).groupby([at_target, sources]).transform("size").to_numpy()
    is_main_source = 2 * from_same_source > np.bincount(at_target)[at_target]
    is_scan = (targets_of_source >= MANY_HOSTS) & (targets_of_source >= sources_of_target)
    is_flood = (sources_of_target >= MANY_HOSTS) & ~is_scan & ~is_main_source
    any_host = -1
    keys = [verdicts, np.where(is_flood, any_host, sources), np.where(is_scan, any_host, targets)]
    return _windows(keys, seconds, window)


def _codes(addresses: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(addresses.combine_chunks().dictionary_encode(null_encoding="encode").indices)


def _windows(keys: list[np.ndarray], seconds: np.ndarray, window: float) -> np.ndarray:
    """Number the alarms that have equal keys and lie in one window, which opens at the first of them."""
    order = np.lexsort([seconds, *keys])
    opens = np.any([np.diff(key[order], prepend=-2) != 0 for key in keys], axis=0).tolist()
    opened = 0.0
    for position, moment in enumerate(seconds[order].tolist()):
        if opens[position] or moment >= opened + window:
            opens[position], opened = True, moment
    groups = np.empty(len(order), dtype=np.int64)
    groups[order] = np.cumsum(opens)
    return groups


def _distinct_in_group(hosts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Series(hosts).groupby(groups).transform("nunique"))


def _summaries(alarms: pa.Table) -> pa.Table:
    """One row for each alert, in the order of their first alarms."""
    alarms = alarms.set_column(alarms.column_names.index("proto"), "proto", pc.utf8_upper(alarms["proto"]))
    figures = [
        ("verdict", "min"),
        ("verdict", "count"),
        ("unfamiliar", "sum"),
        ("record", "min"),
        ("time_utc", "min"),
        ("time_utc", "max"),
    ]
    lists = [(field, "distinct") for field in _LISTED]
    summaries = alarms.group_by("group", use_threads=False).aggregate([*figures, *lists])
    columns = {name: summaries[name] for name in summaries.column_names}
    for field in _LISTED:
        columns[f"{field}_count"] = pc.list_value_length(columns[f"{field}_distinct"])
        columns[f"{field}_distinct"] = pc.list_slice(columns[f"{field}_distinct"], 0, _MOST_LISTED)
    return pa.table(columns).sort_by("time_utc_min")


def _eve_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%f%z")
