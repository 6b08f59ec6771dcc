"""The sections of the Detect page."""

import io
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa
import streamlit as st
from pydantic import FiniteFloat
from streamlit.runtime.uploaded_file_manager import UploadedFile

from idsenv.data.reading.layouts import layout_of
from idsenv.data.reading.names import quoted
from idsenv.detector import Model, load_model, predict_file, recalibrate
from idsenv.detector.predict import Prediction
from idsenv.detector.recalibration import DEFAULT_BUDGET
from idsenv.errors import UserError
from idsenv.methods import METHODS
from idsenv.store import Workspace
from idsenv.store.pool import complete_bundle
from idsenv.ui import address
from idsenv.ui.charts.runs import bar_chart, confusion_chart
from idsenv.ui.draw import draw
from idsenv.ui.frame import link, refusals
from idsenv.ui.pickers import pick_run
from idsenv.ui.results import scores
from idsenv.ui.server.downloads import download
from idsenv.ui.server.uploads import source_of, uploader, worked_out
from idsenv.ui.text import plain, share

_PREVIEW_ROWS = 1000
_GUESS = "Their class is a best guess."


@dataclass(frozen=True)
class Chosen:
    key: str
    name: str
    model: Model


def choose_model(workspace: Workspace) -> Chosen | None:
    runs = [run for run in workspace.runs.listing() if METHODS[run.method].is_agent and run.test_accuracy is not None]
    kinds = ["One of my runs", "A bundle"]
    chosen = None
    with refusals():
        if (
            st.segmented_control("Model", kinds, required=True, key=address.kept("model", kinds[not runs], kinds))
            != kinds[0]
        ):
            if bundle := uploader(
                "Model bundle", "bundle", help="Only its JSON and its arrays are read. It cannot run code."
            ):
                model = worked_out(bundle, None, lambda: load_model(source_of(bundle)))
                chosen = Chosen(bundle.file_id, bundle.name, model)
        elif runs:
            run = pick_run(workspace, runs)
            chosen = Chosen(run.id, run.name, workspace.runs.model(run))
        else:
            link("Train", "No run has a model yet. Train one")
    if chosen:
        detector = chosen.model.detector
        layout = layout_of(detector.encoder.features)
        needs = f"the {layout.name} layout" if layout else quoted(detector.encoder.features, 5)
        guard = "off" if detector.cutoff is None else f"on at {share(detector.novelty_budget)}"
        st.caption(plain(f"It needs {needs}. As stored, its novelty guard is {guard}."))
    return chosen


def offer_recalibration(chosen: Chosen) -> Chosen:
    """The model to use: the chosen one, or the same with a guard fitted to the user's normal traffic."""
    with st.expander("Another network? Recalibrate the guard on its normal traffic"):
        left, right = st.columns([2, 1])
        with left:
            text = "A few hundred records will do. Labelled attacks are set aside."
            file = uploader("Normal traffic", "normal-traffic", help=text)
        usual = 100 * (chosen.model.detector.novelty_budget or DEFAULT_BUDGET)
        key = address.kept("percent", usual, kind=FiniteFloat)
        percent = right.number_input("Share of it to flag, in %", step=1.0, format="%g", key=key)
        if file:
            key = f"{chosen.key} {file.file_id} {percent}"
            with refusals(), st.spinner("Fitting the guard"):
                if not 0 < percent <= 50:
                    raise UserError("The share to flag must be above 0% and at most 50%.")
                model = worked_out(file, key, partial(recalibrate, chosen.model, source_of(file), percent / 100))
                chosen = Chosen(key, f"{chosen.name}, recalibrated", model)
                st.success(
                    plain(f"{chosen.model.report.notes[0]} The verdicts below use it, with a budget of {percent:g}%.")
                )
                download("Recalibrated bundle", "idsenv-recalibrated.zip", partial(complete_bundle, chosen.model))
    return chosen


def show_verdicts(chosen: Chosen, file: UploadedFile) -> None:
    prediction, preview, packed, size = worked_out(file, chosen.key, partial(_judge, chosen.model, file))
    _summary(prediction, f"The records of {file.name}, judged by '{chosen.name}'")
    with st.container(horizontal=True, vertical_alignment="center"):
        download("Verdicts as CSV", "verdicts.csv", lambda: pa.decompress(packed, size, "zstd", asbytes=True))
        st.caption(f"The first {len(preview):,} of {prediction.rows:,} records. The CSV has them all, in order.")
    said = list(preview.columns[preview.columns.get_loc("prediction") :])
    numbers = {name: preview[name].astype(float).round(3) for name in said if name not in ("prediction", "unfamiliar")}
    st.dataframe(preview.assign(**numbers), hide_index=True)


def _judge(model: Model, file: UploadedFile) -> tuple[Prediction, pd.DataFrame, pa.Buffer, int]:
    """The prediction, its first rows, and its CSV packed, with the size that it unpacks to."""
    out = io.BytesIO()
    with st.spinner("Judging the records"), st.empty():
        prediction = predict_file(model.detector, source_of(file), out, lambda rows: st.caption(f"{rows:,} so far"))
        st.empty()
    out.seek(0)
    preview = pd.read_csv(out, nrows=_PREVIEW_ROWS, dtype="str", keep_default_na=False)
    return prediction, preview, pa.compress(out.getbuffer(), "zstd"), out.seek(0, io.SEEK_END)


def _summary(prediction: Prediction, source: str) -> None:
    if prediction.unlike_training:
        st.warning(plain(prediction.unlike_training), icon=":material/travel_explore:")
    texts = [f"{count:,}" for count in prediction.counts.values()]
    charts = [
        bar_chart("counts", f"Verdicts on {prediction.rows:,} records", dict(prediction.counts), texts, "records")
    ]
    if score := prediction.test:
        st.markdown(f"**Against the file's own labels{', agent plus guard' if prediction.agent_test else ''}**")
        scores.headline(score)
        charts.append(confusion_chart(score.confusion, score.classes, "Confusion matrix, against the file's labels"))
    scores.guard_comparison(prediction)
    draw("verdicts", charts, source, columns=1 if score and len(score.classes) > 9 else 2)
    guessed = f"{prediction.unfamiliar:,} alarm(s) are unfamiliar traffic that only the guard flagged. " + _GUESS
    for note in ([guessed] if prediction.unfamiliar else []) + prediction.notes:
        st.caption(plain(note))
