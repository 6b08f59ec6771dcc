"""Improve it: one question about the user's labels, then the way to adapt the model that suits them."""

from functools import partial
from typing import NamedTuple

import streamlit as st
from pydantic import FiniteFloat
from streamlit.typing import UploadedFile

from idsenv.data.reading.sources import Source
from idsenv.detector import recalibrate
from idsenv.detector.predict import Prediction
from idsenv.detector.recalibration import usual_budget
from idsenv.errors import UserError
from idsenv.kinds import Continue
from idsenv.kinds.continued import MORE_EPISODES
from idsenv.kinds.experiment import USUAL_ANSWERS
from idsenv.review.questions import ROUND
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.pool import complete_bundle
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.detect.cards import RUN, TRAFFIC
from idsenv.ui.detect.verdicts import Chosen, check_not_held
from idsenv.ui.frame import link, refusals
from idsenv.ui.server.downloads import download
from idsenv.ui.server.uploads import source_of, uploader, worked_out
from idsenv.ui.text import plain

_ANSWERS = {
    "few": "None, but I can label a few records",
    "normal": "Traffic that I know is normal",
    "all": "A label for every record",
    "old": "Only the training data",
}
_THIS_FILE = "this"


class TrafficFile(NamedTuple):
    """The file on the page, and what the model made of it before any recalibration."""

    file: UploadedFile | Source  # a source is the synthetic sample
    prediction: Prediction

    @property
    def can_be_learned(self) -> bool:
        return self.prediction.test is not None and not self.prediction.why_not_learnable

    def stored(self, workspace: Workspace, run: Run) -> StoredDataset:
        if isinstance(self.file, Source):
            return workspace.reviews.keep_traffic(run, self.file, is_synthetic=True)
        return workspace.reviews.keep_traffic(run, source_of(self.file))


def improve(workspace: Workspace, chosen: Chosen, traffic: TrafficFile | None) -> Chosen:
    """Gives the model to judge with: the chosen one, or the same with a recalibrated guard."""
    run = chosen.run if chosen.run and chosen.run.workspace == workspace.id else None
    with st.container(border=True, gap="xsmall"):
        key = address.kept("labels", _likely_answer(run, traffic), _ANSWERS)
        question = "**Improve it.** What labels do you have?"
        answer = st.radio(question, list(_ANSWERS), format_func=_ANSWERS.__getitem__, horizontal=True, key=key)
        if answer == "normal":
            return _recalibration(workspace, chosen, traffic)
        if run is None:
            st.markdown(
                "**Train a model of your own.** Only one of your own runs can learn further, because its training "
                "records are mixed in. This model can only be recalibrated, on traffic that you know is normal."
            )
            link("Data", "Add labelled traffic on the Data page")
        elif answer == "few":
            _review(workspace, run, traffic)
        elif answer == "all":
            _learn_new_labels(workspace, run, traffic)
        else:
            _train_longer(workspace, run)
    return chosen


def _likely_answer(run: Run | None, traffic: TrafficFile | None) -> str:
    if run is None:
        return "normal"
    return "all" if traffic and traffic.can_be_learned else "few"


def _review(workspace: Workspace, run: Run, traffic: TrafficFile | None) -> None:
    advice = f"**Do a review.** The model asks about the {ROUND} records that would teach it most, and learns from you."
    if traffic is None:
        st.markdown(f"{advice} First choose a file of traffic above.")
        return

    def review(_: Press) -> Done:
        stored = traffic.stored(workspace, run)
        workspace.reviews.ask(run, stored)
        return Done(choose={TRAFFIC: stored.id, RUN: run.id})

    st.markdown(advice)
    with st.container(horizontal=True):
        look = {"type": "primary", "icon": ":material/rate_review:", "help": "The file is stored as a dataset."}
        actions.button(f"Review {ROUND} records", f"review-{run.id}", review, **look)
        _offer_experiment(workspace, run, traffic)


def _offer_experiment(workspace: Workspace, run: Run, traffic: TrafficFile | None) -> None:
    if traffic is None or not traffic.can_be_learned:
        return

    def experiment(press: Press) -> Done:
        stored = traffic.stored(workspace, run)
        started = workspace.reviews.experiment(run, stored, since=press.drawn)
        return Done(press.started(started), {TRAFFIC: stored.id, RUN: started.id})

    text = f"An experiment: the file's labels give {USUAL_ANSWERS} answers, to chosen records and to random ones."
    actions.button("Measure what a review gains", f"trial-{run.id}", experiment, icon=":material/science:", help=text)


def _recalibration(workspace: Workspace, chosen: Chosen, traffic: TrafficFile | None) -> Chosen:
    if traffic and traffic.prediction.why_not_recalibrate:
        st.markdown(
            f"**Recalibrating on this file will not help.** {plain(traffic.prediction.why_not_recalibrate)} "
            "Teach the agent with labels instead, or try another file of normal traffic here."
        )
    else:
        st.markdown(
            "**Recalibrate the guard**, so that it knows what is normal on your network. The agent does not change, "
            "so its own false alarms stay."
        )
    left, right = st.columns([2, 1])
    with left:
        text = "A few hundred records will do. Labelled attacks are set aside."
        file = uploader("Normal traffic", "normal-traffic", help=text)
    key = address.kept("percent", 100 * usual_budget(chosen.model.detector), kind=FiniteFloat)
    percent = right.number_input("Share of it to flag, in %", step=1.0, format="%g", key=key)
    if file:
        key = f"{chosen.key} {file.file_id} {percent}"
        with refusals(), st.spinner("Fitting the guard"):
            if not 0 < percent <= 50:
                raise UserError("The share to flag must be above 0% and at most 50%.")
            check_not_held(workspace, file)
            model = worked_out(file, key, partial(recalibrate, chosen.model, source_of(file), percent / 100))
            chosen = Chosen(key, f"{chosen.name}, recalibrated", model, is_recalibrated_here=True)
            use = f"The verdicts here use it, with a budget of {percent:g}%. It is not stored, "
            if model.report.has_test:
                st.success(plain(f"{model.report.notes[0]} {use}so download it to keep it."))
                download("Recalibrated bundle", "idsenv-recalibrated.zip", partial(complete_bundle, model))
            else:
                st.success(
                    plain(f"{model.report.notes[0]} {use}and its download has test scores, which are held back.")
                )
    return chosen


def _learn_new_labels(workspace: Workspace, run: Run, traffic: TrafficFile | None) -> None:
    if traffic and traffic.prediction.why_not_learnable:
        st.markdown(f"**It cannot learn from this file.** {plain(traffic.prediction.why_not_learnable)}")
    elif traffic and not traffic.can_be_learned:
        st.markdown(f"**{plain(traffic.file.name)} has no labels to learn from.** Choose a labelled file or dataset.")
    else:
        st.markdown(
            "**Let it keep learning.** A new, linked run learns the labelled traffic together with its old records, "
            "and is scored before and after on records that it was not given."
        )
    others = (one for one in workspace.datasets.all() if one.id != run.data.id and one.summary.classes)
    datasets = {one.id: one for one in others if not workspace.holds.on(one)}
    names = {_THIS_FILE: f"This file: {traffic.file.name}"} if traffic and traffic.can_be_learned else {}
    names |= {dataset.id: dataset.name for dataset in datasets.values()}
    if not names:
        link("Data", "Choose a labelled file above, or add one on the Data page")
        return

    def start(press: Press) -> Done:
        if added := datasets.get(str(wanted)):
            workspace.datasets.check_unchanged(added)
        elif traffic:
            added = traffic.stored(workspace, run)
        return _keep_learning(workspace, run, added, press)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = "It needs the same columns, and may bring new classes. Datasets from the Data page are listed too."
        is_other_file_on_show = traffic is not None and _THIS_FILE not in names
        key = address.kept("run.added", None if is_other_file_on_show else next(iter(names)), names, str)
        label = "Newly labelled traffic"
        wanted = st.selectbox(label, list(names), None, format_func=names.__getitem__, help=text, key=key)
        if wanted:
            _keep_learning_controls(run, start)
        _offer_experiment(workspace, run, traffic)


def _train_longer(workspace: Workspace, run: Run) -> None:
    st.markdown(
        "**Train it for longer**, as a new, linked run. That helps if its learning curves were still rising. "
        "It learns nothing about new traffic."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _keep_learning_controls(run, partial(_keep_learning, workspace, run, None))


def _keep_learning_controls(run: Run, start: actions.Action) -> None:
    st.number_input("More episodes", step=1, width=170, key=address.kept("run.episodes", MORE_EPISODES))
    actions.button("Keep learning", f"continue-{run.id}", start, type="primary", icon=":material/play_arrow:")


def _keep_learning(workspace: Workspace, run: Run, added: StoredDataset | None, press: Press) -> Done:
    changes = {"episodes": address.value("run.episodes", MORE_EPISODES)}
    continued = workspace.linked.start(Continue.with_traffic(added), run, changes, press.drawn)
    return Done(press.started(continued), {"run": continued.id}, page="Results")
