"""The alerts of a file of traffic: the largest as a table, alarms for each hour, and all of them to download."""

import heapq
import zlib

import pandas as pd
import streamlit as st

from idsenv.data.reading.sources import Source
from idsenv.detector import Detector
from idsenv.detector.alerts import WINDOW_SECONDS, Alert
from idsenv.detector.explanation import Explanation
from idsenv.detector.file_records import FileRecords, read_again
from idsenv.detector.predict import Prediction
from idsenv.ui import address
from idsenv.ui.charts.traffic import alarms_for_each_hour
from idsenv.ui.draw import draw
from idsenv.ui.inside.neurons import show_neurons
from idsenv.ui.inside.record import show_record
from idsenv.ui.inside.what_if import real_grid
from idsenv.ui.results.scores import figures_table
from idsenv.ui.server.downloads import download
from idsenv.ui.text import plain
from idsenv.words import counted

_MOST_SHOWN, _PORTS_SHOWN = 200, 3
_ALERT = "alert"


class AlertList:
    """A file can give very many alerts, so all are kept packed, and only the largest as objects."""

    def __init__(self) -> None:
        self._largest: list[tuple[int, int, Alert]] = []
        self._packer = zlib.compressobj(1)
        self._packed = bytearray()
        self._count = 0
        self._records: FileRecords | None = None

    def add(self, alert: Alert) -> None:
        self._count += 1
        self._packed += self._packer.compress(alert.json_line())
        heapq.heappush(self._largest, (alert.alarms, -self._count, alert))
        if len(self._largest) > _MOST_SHOWN:
            heapq.heappop(self._largest)

    def largest(self) -> list[Alert]:
        return [alert for _, _, alert in sorted(self._largest, reverse=True)]

    def records(self, detector: Detector, file: Source, rows: int) -> FileRecords:
        """The first alarm of each of the largest. The file is read again once, when the user first asks."""
        if self._records is None:
            with st.spinner("Finding the records of the alerts"):
                self._records = read_again(detector, file, [alert.record for alert in self.largest()], rows)
        return self._records

    def json_lines(self) -> bytes:
        return zlib.decompress(self._packed + self._packer.copy().flush())


def show_alerts(alerts: AlertList, prediction: Prediction, detector: Detector, file: Source, source: str) -> None:
    if not prediction.alerts:
        st.markdown("**No alerts.** No record raised an alarm.")
        return
    largest = alerts.largest()
    text = f"**{counted(prediction.alerts, 'alert')}** from {counted(prediction.alarms, 'alarm')}"
    text += f". These are the {len(largest)} largest." if len(largest) < prediction.alerts else ", the largest first."
    meaning = (
        f"An alert groups the alarms of one class, source and target within {WINDOW_SECONDS / 60:g} minutes. A source "
        "with many targets is one alert, and so is a target with many sources."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(text, help=meaning, width="content")
        download("Alerts as JSON lines", "alerts.jsonl", alerts.json_lines)
    table = pd.DataFrame(map(_row, largest)).dropna(axis="columns", how="all")
    with st.container(key="alerts"):
        figures_table(table)
    if prediction.alerts_note:
        st.caption(plain(prediction.alerts_note))
    if alert := _pick_alert(largest):
        found = alerts.records(detector, file, prediction.rows)
        which = "the only alarm" if alert.alarms == 1 else f"the first of the {alert.alarms:,} alarms"
        about = f"Record {alert.record + 1:,} of {file.name}, {which} of this alert."
        with st.container(border=True):
            explanation = show_record(found.detector, found.values[alert.record], found.labelled, _ALERT, source, about)
            _neurons(found, explanation, source)
    if prediction.alarms_by_hour:
        draw("alarms", [alarms_for_each_hour(prediction.alarms_by_hour, list(prediction.counts))], source)


def _neurons(found: FileRecords, explanation: Explanation, source: str) -> None:
    folded = st.expander("The neurons", key=address.kept("neurons", False), on_change="rerun")
    if folded.open:
        with folded:
            with st.spinner("Switching the neurons off"):
                neurons = found.neurons
            grid = real_grid(found.detector, explanation, found.labelled, _ALERT)
            records = f"this file's records of each {'true class' if found.labelled else 'verdict'}"
            show_neurons(found.detector, neurons, grid, _ALERT, source, records)


def _pick_alert(alerts: list[Alert]) -> Alert | None:
    """The address names an alert by the number of its first record."""
    by_number = {alert.record + 1: alert for alert in alerts}
    titles = {number: _title(alert) for number, alert in by_number.items()}
    number = st.selectbox(
        "Explain an alert",
        titles,
        index=None,
        format_func=titles.__getitem__,
        placeholder="Why was it raised? Choose an alert",
        label_visibility="collapsed",
        key=address.kept(_ALERT, None, titles, kind=int),
    )
    return None if number is None else by_number[number]


def _title(alert: Alert) -> str:
    source, target = _hosts(alert, "src_ip"), _hosts(alert, "dest_ip")
    hosts = f" from {source} to {target}" if source and target else ""
    return f"{alert.attack}: {counted(alert.alarms, 'alarm')}{hosts}, starting at record {alert.record + 1:,}"


def _row(alert: Alert) -> dict[str, object]:
    ports = ", ".join(map(str, alert.values["dest_port"]))
    if alert.distinct["dest_port"] > _PORTS_SHOWN:
        ports = f"{alert.distinct['dest_port']:,} ports"
    return {
        "Class": f"{alert.attack} (a guess)" if alert.unfamiliar == alert.alarms else alert.attack,
        "Alarms": f"{alert.alarms:,}",
        "Source": _hosts(alert, "src_ip"),
        "Target": _hosts(alert, "dest_ip"),
        "Target ports": ports or None,
        "Protocol": ", ".join(alert.values["proto"]) or None,
        "First (UTC)": alert.first and f"{alert.first:%Y-%m-%d %H:%M:%S}",
        "Last (UTC)": alert.last and f"{alert.last:%H:%M:%S}",
    }


def _hosts(alert: Alert, field: str) -> str | None:
    if alert.distinct[field] > 1:
        return f"{alert.distinct[field]:,} hosts"
    return next(iter(alert.values[field]), None)
