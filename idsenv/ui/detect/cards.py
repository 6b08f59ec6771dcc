"""A round of review: a card for each question. An answer is shown as saved only from the store."""

from contextlib import suppress
from functools import partial
from html import escape

import streamlit as st

from idsenv.data.answers import UnknownAnswerError, features_of
from idsenv.detector.typical import Value, values_of
from idsenv.errors import UserError
from idsenv.review.questions import Question
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.reviews import EARLIER
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.frame import refusals
from idsenv.ui.inside.record import show_record
from idsenv.ui.opened import ONE_SPLIT_AT_A_TIME, open_run
from idsenv.ui.text import plain

TRAFFIC, RUN = "review", "review.run"
_SKIP = "(skip)"
_EXPLAINED = f"{RUN}.why"  # the number of the one record whose card is open


def show_round(
    workspace: Workspace, run: Run, traffic: StoredDataset, questions: list[tuple[Question, str | None]]
) -> None:
    new = [(question, answer) for question, answer in questions if question.why != EARLIER]
    classes = dict.fromkeys([*run.data.classes, *(answer for _, answer in questions if answer), _SKIP])
    with st.container(key="review-bar", horizontal=True, vertical_alignment="center"):
        done = sum(answer is not None for _, answer in new)
        label, advice = "Learn from these answers", "Answers are saved as you give them. To name a new class, type it."
        if workspace.reviews.learned_by(run, traffic):
            label, advice = "See what it learned", "A run has already been given these answers."
        st.markdown(f"**{done} of {len(new)} answered.** {advice}")
        learn = partial(_learn, workspace, run, traffic)
        actions.button(label, f"learn-{run.id}-{traffic.id}", learn, type="primary", icon=":material/school:")
    for question, answer in new:
        _card(workspace, run, traffic, question, answer)
    if earlier := [(question, answer) for question, answer in questions if question.why == EARLIER]:
        folded = st.expander(
            f"Change an earlier answer ({len(earlier)})", key=address.kept("earlier", False), on_change="rerun"
        )
        if folded.open:
            with folded:
                for question, answer in earlier:
                    _card(workspace, run, traffic, question, answer)
    options = "".join(f'<option value="{escape(name)}"></option>' for name in classes)
    st.html(f'<datalist id="review-classes">{options}</datalist>')


def _card(workspace: Workspace, run: Run, traffic: StoredDataset, question: Question, answer: str | None) -> None:
    name, row = f"answer-{run.id}-{traffic.id}-{question.row}", question.row

    def save(text: str, _: Press, is_new_class: bool = False) -> Done:
        # The card keeps a refused answer, since a notice would be gone with the next one.
        address.choose(_unsaved(row), text, "Detect")
        with suppress(UnknownAnswerError):
            workspace.reviews.answer(run, traffic, row, "" if text == _SKIP else text, is_new_class)
            address.forget(_unsaved(row), page="Detect")
        return Done()

    with st.container(border=True, key=f"question-{row}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(_description(question))
            controls = (
                f'<button value="{escape(question.verdict)}"><span>Confirm</span></button>'
                f'<input list="review-classes" aria-label="Class of record {row + 1}" autocomplete="off" '
                'placeholder="Or give its class">'
            )
            actions.form(name, controls, save)
            st.html(f'<p class="idsenv-answer">{_saved(answer)}</p>', width="content")
            is_open = address.value(_EXPLAINED, 0) == row + 1
            turned = Done(forget=(_EXPLAINED,)) if is_open else Done(choose={_EXPLAINED: row + 1})
            actions.button("Hide" if is_open else "Why?", f"why-{name}", lambda _: turned, type="tertiary", width=48)
        if text := address.value(_unsaved(row)):
            with st.container(horizontal=True, vertical_alignment="center"):
                reason, may_be_new = _why_unsaved(workspace, run, traffic, row, text)
                st.error(plain(f"Not saved. {reason}"), icon=":material/error:")
                if may_be_new:
                    add = partial(save, text, is_new_class=True)
                    note = "Every class but the normal one raises an alarm."
                    actions.button("Add it as a new class", f"add-{name}", add, icon=":material/add:", help=note)
                actions.button("Discard it", f"discard-{name}", lambda _: Done(forget=(_unsaved(row),)))
        if is_open:
            with refusals():  # the other cards must still be drawn
                _explain(workspace, run, traffic, row)


def _explain(workspace: Workspace, run: Run, traffic: StoredDataset, row: int) -> None:
    opened, values = open_run(workspace, run.id), _values(workspace, run.id, traffic.id, row)
    source = f"Record {row + 1:,} of {traffic.name}, judged by '{run.name}'"
    show_record(opened.detector, values, opened.records["validation"], _EXPLAINED, source)


@st.cache_data(max_entries=200, ttl=900, show_spinner=False)
def _values(_workspace: Workspace, run_id: str, traffic_id: str, row: int) -> dict[str, Value]:
    """From the file, since a card's numbers are rounded."""
    encoder = open_run(_workspace, run_id).detector.encoder
    with ONE_SPLIT_AT_A_TIME:
        traffic = _workspace.datasets.load(_workspace.datasets.get(traffic_id))
        return values_of(encoder, features_of(traffic, encoder.features), row)


def _description(question: Question) -> str:
    def cells(values: dict[str, str]) -> str:
        return " · ".join(f"{escape(key)} <b>{escape(text or 'missing')}</b>" for key, text in values.items())

    unusual = {key: question.record[key] for key in question.unusual}
    return (
        f"<div class='idsenv-question'><p>Record {question.row + 1:,} is called <b>{escape(question.verdict)}</b>. "
        f"{escape(question.why)}</p><p>{cells(question.context)}</p><p>Most unusual: {cells(unusual)}</p>"
        f"<details><summary>The whole record</summary>{cells(question.record)}</details></div>"
    )


def _saved(answer: str | None) -> str:
    if answer is None:
        return "No answer yet"
    return f"Saved: <b>{escape(answer)}</b>" if answer else "<b>Skipped</b>"


def _unsaved(row: int) -> str:
    """The choice that holds what was typed for a record, until it is saved or discarded."""
    return f"{RUN}.unsaved-{row + 1}"


def _why_unsaved(workspace: Workspace, run: Run, traffic: StoredDataset, row: int, text: str) -> tuple[str, bool]:
    """The reason, and whether the user may confirm the text as a new class."""
    try:
        workspace.reviews.checked(run, traffic, {row: "" if text == _SKIP else text})
    except UnknownAnswerError as error:
        return str(error), error.may_be_new
    return f"The answer '{text}' did not reach the store. Give it again.", False


def _learn(workspace: Workspace, run: Run, traffic: StoredDataset, press: Press) -> Done:
    for question, _ in workspace.reviews.questions(run, traffic):
        if text := address.value(_unsaved(question.row)):
            raise UserError(
                f"The answer '{text}' for record {question.row + 1:,} is not saved, so nothing was learned. "
                "Correct it or discard it first."
            )
    learning = workspace.reviews.learn_round(run, traffic)
    return Done(press.started(learning), {RUN: learning.id})
