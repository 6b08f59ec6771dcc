"""The hidden neurons of a model: how many do the work, what each fires for, and one neuron's own response."""

from functools import partial

import numpy as np
import streamlit as st

from idsenv.detector import Detector
from idsenv.detector.neurons import USEFUL_MEANING, HiddenLayer, Neurons, outputs_of
from idsenv.detector.surface import FeatureGrid
from idsenv.ui import address
from idsenv.ui.charts.neurons import neurons_chart, response_chart
from idsenv.ui.draw import clicked, draw
from idsenv.ui.frame import fragment
from idsenv.ui.text import plain
from idsenv.words import counted, listed

_ON_A_PAGE = 12
_ALL = "All"


def show_neurons(detector: Detector, neurons: Neurons, grid: FeatureGrid, key: str, source: str, records: str) -> None:
    """Its choices belong to the choice `key`. `records` says what the neurons were measured on."""
    if not neurons.layers:
        st.markdown("This network has no hidden layer.")
        return
    st.markdown(f"**{neurons.sentence}**", help=USEFUL_MEANING)
    fragment(partial(_show, detector, neurons, grid, key, source, records), None)


def _show(detector: Detector, neurons: Neurons, grid: FeatureGrid, key: str, source: str, records: str) -> None:
    chart_key = f"neurons-{key}"
    depth, page, neuron = _pick(neurons, f"{key}.layer", clicked(chart_key))
    outputs = outputs_of(detector, grid.frame, depth, neuron)
    st.markdown(plain(_about(neurons, depth, neuron) + ("" if outputs.any() else " It is 0 all over this picture.")))
    rows = neurons_chart(neurons, depth, page, neuron)
    charts = [rows, response_chart(grid, outputs, depth, neuron, rows.height)]
    draw(chart_key, charts, f"{source}. Measured on {records}", columns=2)
    counts = listed(f"{name} {count:,}" for name, count in neurons.sample.items())
    st.caption(
        plain(
            f"Click a row to see its neuron. Each row is shaded by its own highest mean. Measured on {records}, for "
            f"the agent without its guard: {counts}."
        )
    )


def _pick(neurons: Neurons, layer_choice: str, cell: list[float] | None) -> tuple[int, np.ndarray, int]:
    """A layer, one page of its neurons, and one of those. The page is the one that holds the chosen neuron."""
    choice = f"{layer_choice}.group.neuron"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        numbers = range(1, len(neurons.layers) + 1)
        key = address.kept(layer_choice, 1, numbers)
        depth = int(st.segmented_control("Hidden layer", numbers, required=True, key=key) or 1) - 1
        groups = _groups(neurons.layers[depth], list(neurons.sample))
        titles = {name: f"{name} ({len(members):,})" for name, members in groups.items()}
        key = address.kept(f"{layer_choice}.group", _ALL, titles)
        members = groups[st.selectbox("Neurons", list(titles), format_func=titles.__getitem__, key=key, width=250)]

        wanted = address.value(choice, 0) - 1  # people count from 1
        place = members.tolist().index(wanted) if wanted in members.tolist() else 0
        start = place - place % _ON_A_PAGE
        page, neuron = members[start : start + _ON_A_PAGE], int(members[place])
        if cell and cell[0] in range(len(page)):
            neuron = int(page[int(cell[0])])
            address.choose(choice, neuron + 1)
        if len(members) > _ON_A_PAGE:
            starts = range(0, len(members), _ON_A_PAGE)
            pages = {first: f"{first + 1:,} to {min(first + _ON_A_PAGE, len(members)):,}" for first in starts}
            key = address.widget_key(
                f"{layer_choice}.group.page",
                start,
                lambda first: address.choose(choice, int(members[first]) + 1),
                pages,
            )
            st.selectbox("Strongest first", list(pages), format_func=pages.__getitem__, key=key, width=160)
        key = address.widget_key(choice, neuron + 1, lambda number: address.choose(choice, number), page.tolist())
        st.selectbox("Neuron", (page + 1).tolist(), key=key, width=110)
    return depth, page, neuron


def _groups(layer: HiddenLayer, classes: list[str]) -> dict[str, np.ndarray]:
    """The groups that have members, each with its strongest neuron first."""
    fires, favourite = layer.fires_on > 0, layer.firing.argmax(axis=1)
    is_member = {_ALL: np.ones_like(fires), "Useful": layer.is_useful}
    for index, name in enumerate(classes):
        is_member[f"Fire most for {name}"] = fires & (favourite == index)
    is_member["Never fire"] = ~fires
    order = np.lexsort(
        (-layer.strength, -layer.changed.sum(axis=1))
    )  # by the verdicts that it changes, then by strength
    return {name: order[flags[order]] for name, flags in is_member.items() if flags.any()}


def _about(neurons: Neurons, depth: int, neuron: int) -> str:
    layer, classes = neurons.layers[depth], list(neurons.sample)
    if not layer.fires_on[neuron]:
        return f"Neuron {neuron + 1} fires on none of the {counted(neurons.records, 'record')}."
    text = f"Neuron {neuron + 1} fires most for {classes[layer.firing[neuron].argmax()]}."
    changed = layer.changed[neuron]
    if not changed.any():
        return f"{text} When it alone is switched off, no verdict {'changes' if layer.is_exact else 'should change'}."
    worst = classes[changed.argmax()]
    return (
        f"{text} Switching it off changes {'' if layer.is_exact else 'about '}{changed.sum():,} of "
        f"{counted(neurons.records, 'verdict')}, including {changed.max():,} of the "
        f"{neurons.sample[worst]:,} on {worst}."
    )
