"""Choosing a model and some traffic, and showing its verdicts."""

import io
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import streamlit as st
from streamlit.typing import UploadedFile

from idsenv.data.demo import demo_traffic
from idsenv.data.demo_capture import demo_capture
from idsenv.data.reading.layouts import layout_of
from idsenv.data.reading.meter import is_nfstream
from idsenv.data.reading.names import quoted
from idsenv.data.reading.sources import Source
from idsenv.detector import Detector, Model, load_model, predict_files
from idsenv.detector.flow_identity import FIELDS
from idsenv.detector.model import NOT_DENSE
from idsenv.detector.predict import Prediction
from idsenv.store import Run, Workspace
from idsenv.ui import actions, address
from idsenv.ui.charts.runs import bar_chart, confusion_chart
from idsenv.ui.detect.alerts import AlertList, show_alerts
from idsenv.ui.draw import draw
from idsenv.ui.frame import link, refusals
from idsenv.ui.pickers import pick_run
from idsenv.ui.results import scores
from idsenv.ui.server.downloads import download
from idsenv.ui.server.uploads import source_of, uploader, worked_out
from idsenv.ui.text import plain
from idsenv.words import counted

_PREVIEW_ROWS = 1000
_GUESS = "Their class is a best guess."
_CONCLUSION_LOOKS = {
    True: (st.success, ":material/check_circle:"),
    False: (st.warning, ":material/block:"),
    None: (st.info, ":material/help:"),
}


@dataclass(frozen=True)
class Chosen:
    key: str
    name: str
    model: Model
    run: Run | None = None  # if it is a run's own model, unchanged
    is_recalibrated_here: bool = False


class Judged(NamedTuple):
    prediction: Prediction
    preview: pd.DataFrame
    alerts: AlertList
    packed: pa.Buffer  # its CSV
    size: int


def choose_model(workspace: Workspace) -> Chosen | None:
    runs = [run for run in workspace.runs.listing() if run.has_model]
    if (wanted := workspace.runs.find(address.value("run"))) and wanted.model_file == "network":
        actions.warn(f"'{wanted.name}' cannot be used here: {NOT_DENSE}.")
        address.forget("run")
    own_run, a_bundle = "One of my runs", "A bundle"
    sources = [own_run, a_bundle]
    chosen = None
    with refusals():
        key = address.kept("model", own_run if runs else a_bundle, sources)
        if st.segmented_control("Model", sources, required=True, key=key) == a_bundle:
            text = "Only its JSON and its arrays are read. It cannot run code."
            if bundle := uploader("Model bundle", "bundle", help=text):
                model = worked_out(bundle, None, lambda: load_model(source_of(bundle)))
                chosen = Chosen(bundle.file_id, bundle.name, model)
        elif runs:
            run = pick_run(workspace, runs)
            chosen = Chosen(run.id, run.name, workspace.runs.model(run), run)
        else:
            link("Train", "No run has a model yet. Train one")
    if chosen:
        detector = chosen.model.detector
        layout = layout_of(detector.encoder.features)
        needs = f"the {layout.name} layout" if layout else quoted(detector.encoder.features, 5)
        if detector.common_columns:
            needs = "a capture, or the flows of a tool such as Zeek, Suricata, Argus or nfdump"
        guard = "off" if detector.cutoff is None else f"on at {100 * detector.novelty_budget:g}%"
        st.caption(plain(f"It needs {needs}. As stored, its novelty guard is {guard}."))
    return chosen


def check_not_held(workspace: Workspace, upload: UploadedFile | None) -> None:
    """Refuses a file of the data whose test scores are held back."""
    if upload and workspace.holds.now():
        workspace.holds.check_file(worked_out(upload, None, lambda: source_of(upload).checksum, "checksum"))


def sample_for(model: Model) -> Source | None:
    """Synthetic traffic that this model can read: a capture, or flows like the demo's."""
    features = model.detector.encoder.features
    if is_nfstream(features) or model.detector.common_columns:
        return _sample("synthetic sample.pcap")
    flows = _sample("synthetic sample.csv")
    return flows if set(features) <= set(flows.head(1000).decode().splitlines()[0].split(",")) else None


@cache
def _sample(name: str) -> Source:
    return Source.upload(name, demo_capture(seed=1) if name.endswith(".pcap") else demo_traffic())


def judged(chosen: Chosen, file: UploadedFile | Source) -> Judged:
    """A model's verdicts are kept beside those of its recalibrated copy, since the page uses both."""
    detector = chosen.model.detector
    key = "judged after recalibration" if chosen.is_recalibrated_here else "judged"
    if not isinstance(file, Source):
        return worked_out(file, chosen.key, lambda: _judge(detector, source_of(file)), key)
    if st.session_state.get(key, [None])[0] != chosen.key:
        st.session_state[key] = chosen.key, _judge(detector, file)
    result: Judged = st.session_state[key][1]
    return result


def show_conclusion(chosen: Chosen, result: Judged, judge: Detector, file: UploadedFile | Source, source: str) -> None:
    """`judge` gave the verdicts. It is the chosen model, or its recalibrated copy."""
    prediction = result.prediction
    show, icon = _CONCLUSION_LOOKS[prediction.is_of_use]
    text = f"**{plain(prediction.conclusion)}**"
    if prediction.test and chosen.run and file.name in _files_learned(chosen.run):
        show, icon = _CONCLUSION_LOOKS[None]
        text += " But it was trained on a file of this name. If this is that file, these scores are too high."
    show(text, icon=icon)
    if prediction.unlike_training:
        st.caption(plain(prediction.unlike_training))
    if chosen.model.detector.normal is not None:
        show_alerts(result.alerts, prediction, judge, file if isinstance(file, Source) else source_of(file), source)
    if prediction.test:
        scores.file_tiles(prediction.test)
        guard = ", agent plus guard" if prediction.agent_test else ""
        note = prediction.test.few_records_note()
        st.caption(plain(f"Against the file's own labels{prediction.caveat}{guard}. {note}"))


def _files_learned(run: Run) -> set[str]:
    added = [part for addition in run.taught.additions for part in addition.parts]
    return {part.name for part in [*run.data.origin.parts, *added]}


def show_verdicts(result: Judged, source: str) -> None:
    prediction, preview, _, packed, size = result
    _evidence(prediction, source)
    with st.container(horizontal=True, vertical_alignment="center"):
        download("Verdicts as CSV", "verdicts.csv", lambda: pa.decompress(packed, size, "zstd", asbytes=True))
        st.caption(f"The first {len(preview):,} of {prediction.rows:,} records. The CSV has them all, in order.")
    said = [name for name in preview.columns[preview.columns.get_loc("prediction") :] if name not in FIELDS]
    numbers = {name: preview[name].astype(float).round(3) for name in said if name not in ("prediction", "unfamiliar")}
    flow = [name for name in FIELDS if name != "input_file" and (preview[name] != "").any()]
    own = [name for name in preview if name not in FIELDS and name not in said]
    st.dataframe(preview.assign(**numbers)[flow + said + own], hide_index=True)


def _judge(detector: Detector, file: Source) -> Judged:
    out, alerts = io.BytesIO(), AlertList()
    with st.spinner("Judging the records"), st.empty():
        prediction = predict_files(
            detector, [file], out, on_alert=alerts.add, on_rows=lambda rows: st.caption(f"{rows:,} so far")
        )
        st.empty()
    out.seek(0)
    preview = pd.read_csv(out, nrows=_PREVIEW_ROWS, dtype="str", keep_default_na=False)
    csv = pa.py_buffer(out.getbuffer())
    return Judged(prediction, preview, alerts, pa.compress(csv, "zstd"), csv.size)


def _evidence(prediction: Prediction, source: str) -> None:
    texts = [f"{count:,}" for count in prediction.counts.values()]
    charts = [
        bar_chart("counts", f"Verdicts on {prediction.rows:,} records", dict(prediction.counts), texts, "records")
    ]
    if score := prediction.test:
        charts.append(confusion_chart(score.confusion, score.classes, "Confusion matrix, against the file's labels"))
    scores.guard_comparison(prediction.scores)
    draw("verdicts", charts, source, columns=1 if score and len(score.classes) > 9 else 2)
    guessed = f"The guard alone raised {counted(prediction.unfamiliar, 'alarm')}, for unfamiliar traffic. " + _GUESS
    for note in ([guessed] if prediction.unfamiliar else []) + prediction.notes:
        st.caption(plain(note))
