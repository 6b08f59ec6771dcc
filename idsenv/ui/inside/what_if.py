"""What if: the decision surface around a record, and the verdict on that record with some values changed."""

import math
import weakref
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from pydantic import FiniteFloat

from idsenv.data.encoder import HUGE, TextInput
from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.detector.explanation import Explanation
from idsenv.detector.surface import Axis, FeatureGrid, RealRecords, TextAxis, grid_over
from idsenv.detector.typical import Value, frame_of, value_text
from idsenv.ui import actions, address
from idsenv.ui.actions import Done
from idsenv.ui.charts.chart import Chart
from idsenv.ui.charts.surface import GUARD_ONLY, surface_chart
from idsenv.ui.draw import clicked, draw
from idsenv.ui.frame import fragment
from idsenv.ui.text import plain
from idsenv.words import listed

_AXES = {"across": "Across", "up": "Up"}  # their names in the address, and on the page
_MOST_Q_VALUES = 6
_OTHER_SCORES = "PPO, A2C and the supervised network have no Q-values. Their score for each class stands in that place."


def what_if(detector: Detector, explanation: Explanation, nearby: Records | None, key: str, source: str) -> None:
    """`key` is the choice that names the record. The axes and the changes belong to it, and go when it changes."""
    real = _sample_of(detector, nearby) if nearby else None
    # The same key can name another record, such as the first alert of another file. A checksum tells them apart.
    owner, checksum = f"{key}.of", f"{zlib.crc32(repr((explanation.record, source)).encode()):x}"
    choices = [f"{key}.{name}" for name in (*_AXES, "changed")]
    if address.value(owner, checksum) != checksum:
        address.forget(owner, *choices)
    first_features = shown_features(key, by_importance(explanation))

    def show() -> None:
        if shown_features(key, by_importance(explanation)) != first_features:
            st.rerun()  # the whole page, since a neuron's response has the same axes
        _show(detector, explanation, real, key, source)
        if any(map(address.value, choices)):
            address.choose(owner, checksum)
        else:
            address.forget(owner)

    fragment(show, None)


def real_grid(detector: Detector, explanation: Explanation, nearby: Records | None, key: str) -> FeatureGrid:
    """Over the two features on show, around the real record."""
    real = _sample_of(detector, nearby) if nearby else None
    return grid_over(detector.encoder, explanation.record, shown_features(key, by_importance(explanation)), real)


def by_importance(explanation: Explanation) -> list[str]:
    """The features, by how far each moved the verdict in either direction."""
    return sorted(explanation.contributions, key=lambda name: -abs(explanation.contributions[name]))


def shown_features(key: str, ranked: list[str]) -> list[str]:
    """The user's two, or else the first two. They always differ, so a model of one feature gives one."""
    chosen = [address.value(f"{key}.{axis}") for axis in _AXES]
    features: list[str] = []
    for name in chosen[: len(ranked)]:
        free = [other for other in ranked if other not in features]
        features.append(name if name in free else next((other for other in free if other not in chosen), free[0]))
    return features


def pick_feature(key: str, features: list[str], place: int, options: list[str], **look: Any) -> None:
    """For one axis. Choosing the other axis's feature swaps the two."""

    def choose(new: str) -> None:
        swapped = [features[place] if name == new else name for name in features]
        swapped[place] = new
        for axis, name in zip(_AXES, swapped, strict=False):
            address.choose(f"{key}.{axis}", name)

    axis, label = list(_AXES.items())[place]
    st.selectbox(label, options, key=address.widget_key(f"{key}.{axis}", features[place], choose), **look)


def how_to_read(real: RealRecords | None, charts: Sequence[Chart]) -> str:
    text = "Each colour is the verdict there, with all other features held at this record's values."
    if any(trace.get("name") == GUARD_ONLY for chart in charts for trace in chart.traces):
        text += " Under the stripes only the guard alarms, and the class is a best guess."
    if real:
        text += (
            f" The dots are the most similar real records{', coloured by their true class' if real.classes else ''}. "
            "Their other features differ, so the colour behind a dot may not be its verdict."
        )
    return text


def _show(detector: Detector, explanation: Explanation, real: RealRecords | None, key: str, source: str) -> None:
    record, ranked = explanation.record, by_importance(explanation)
    features, chart_key = shown_features(key, ranked), f"surface-{key}"

    def grid_now() -> FeatureGrid:
        return grid_over(detector.encoder, record | _changes(detector, record, key), features, real, before=record)

    def change(values: dict[str, Value]) -> None:
        changes = _changes(detector, record, key) | values
        if kept := {name: value for name, value in changes.items() if value not in (None, record[name])}:
            address.choose(f"{key}.changed", kept)
        else:
            address.forget(f"{key}.changed")

    if cell := clicked(chart_key):
        up, across = cell
        change(grid_now().values_near(across, up))
    grid, changes = grid_now(), _changes(detector, record, key)
    said = listed(f"{name} from {value_text(record[name])} to {value_text(new)}" for name, new in changes.items())
    title = f"What if: the verdicts around {'the changed' if changes else 'this'} record"
    before = record if changes else None
    chart = surface_chart(detector, grid, title, real=real, before=before, height=290, clickable=True)
    draw(chart_key, [chart], f"{source.rstrip('. ')}. Changed: {said}" if changes else source)
    with st.container(gap="xsmall"):
        for place, axis in enumerate(grid.axes):
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                pick_feature(key, features, place, ranked, width="stretch", label_visibility="collapsed")
                _value_field(f"{key}.value-{place}", axis, grid.record[axis.name], record[axis.name], change)
        _outcome(detector, explanation, grid.record, said, key)
        st.caption(plain(f"Click the surface, or type a value, to change the record. {how_to_read(real, [chart])}"))


def _changes(detector: Detector, record: dict[str, Value], key: str) -> dict[str, Value]:
    """Those in the address that this model can take, since a link may have been edited."""
    given = address.value(f"{key}.changed", {}, dict[str, FiniteFloat | str])
    changes: dict[str, Value] = {}
    for item in detector.encoder.inputs:
        value = given.get(item.name)
        is_valid = value in item.categories if isinstance(item, TextInput) else isinstance(value, float)
        if is_valid and value != record[item.name]:
            changes[item.name] = value
    return changes


def _value_field(name: str, axis: Axis, shown: Value, real: Value, change: Callable[[dict[str, Value]], None]) -> None:
    """Emptying the field brings back the real record's value."""
    label = plain(f"Value of {axis.name}")
    look: dict[str, Any] = {"label_visibility": "collapsed", "width": 150}
    if isinstance(axis, TextAxis):
        [own] = axis.item.positions(axis.column([real]))  # a file's "TCP" may be the model's "tcp"
        others = [word for position, word in enumerate(axis.item.categories) if position != own]
        options = {value_text(value): value for value in [*others, real]}
        key = address.widget_key(name, value_text(shown), lambda new: change({axis.name: options.get(new)}), axis.name)
        st.selectbox(label, sorted(options), key=key, **look)
        return
    number = shown if isinstance(shown, float) and abs(shown) <= HUGE else None
    span = axis.numbers[-1] - axis.numbers[0]
    step = 1.0 if axis.is_whole else min(1.0, 10.0 ** math.floor(math.log10(span) - 1))
    key = address.widget_key(name, number, lambda new: change({axis.name: new}), axis.name)
    st.number_input(label, value=None, step=step, format="%g", placeholder=value_text(real), key=key, **look)


def _outcome(detector: Detector, explanation: Explanation, values: dict[str, Value], changed: str, key: str) -> None:
    """The verdict and the Q-values, in one place whether or not the record is changed."""
    measures = detector.measure(frame_of(detector.encoder, values), novelty=detector.cutoff is not None)
    [index], [by_guard] = detector.decide(measures)
    q_values = dict(zip(detector.classes, measures.q[0].tolist(), strict=True))
    verdict = detector.classes[index]
    ranked = sorted(q_values, key=lambda name: (name != verdict, name != explanation.verdict, -q_values[name]))
    figures = []
    for name in [name for name in q_values if name in ranked[:_MOST_Q_VALUES]]:
        figure = f"{plain(name)}&nbsp;{q_values[name]:z.2f}"
        was = f"&nbsp;(was&nbsp;{explanation.q_values[name]:z.2f})" if changed else ""
        figures.append(f"**{figure}**{was}" if name == verdict else figure + was)
    others = f" · {len(q_values) - len(figures)} more" if len(q_values) > len(figures) else ""
    with st.container(gap="xsmall"):
        if changed:
            now, before = _verdict_text(verdict, by_guard), _verdict_text(explanation.verdict, explanation.by_guard)
            outcome = f"is still {now}" if now == before else f"goes from {before} to {now}"
            st.markdown(f":orange-badge[Changed record] The verdict {outcome}. You changed {plain(changed)}.")
            if detector.encoder.outside(frame_of(detector.encoder, values))[0]:
                st.caption("This record has a value outside the training range, so the model can only guess here.")
        st.markdown(f"Q-values: {' · '.join(figures)}{others}", help=_OTHER_SCORES)
        if changed:
            back = Done(forget=(f"{key}.changed",))
            actions.button("Back to the real record", f"real-{key}", lambda _: back, icon=":material/undo:")


def _verdict_text(verdict: str, by_guard: bool) -> str:
    return "**an alarm of the guard alone**" if by_guard else f"**{plain(verdict)}**"


def _sample_of(detector: Detector, records: Records) -> RealRecords:
    """The last one is kept, since every click draws the page again. The weak reference lets the records be freed."""
    real: RealRecords
    if last := st.session_state.get("real-records"):
        last_records, real = last
        if last_records() is records and real.encoder is detector.encoder:
            return real
    real = RealRecords.sample(detector.encoder, records.frame, records.rows, records.classes)
    st.session_state["real-records"] = weakref.ref(records), real
    return real
