"""One record's decision surface in networks of different sizes, side by side."""

from dataclasses import dataclass

import numpy as np
import streamlit as st

from idsenv.analysis.comparison import Comparison
from idsenv.analysis.sizes import Sizes, sizes_in
from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.detector.explanation import Explainer
from idsenv.detector.neurons import USEFUL_MEANING, neurons_of
from idsenv.detector.surface import RealRecords, grid_over
from idsenv.detector.typical import Value, frame_of, values_of
from idsenv.store import Workspace
from idsenv.store.run_record import OTHER_SPLIT
from idsenv.ui import actions, address
from idsenv.ui.actions import Done
from idsenv.ui.charts.studies import comparison_source
from idsenv.ui.charts.surface import surface_chart
from idsenv.ui.draw import draw
from idsenv.ui.held_back import show_held
from idsenv.ui.inside.what_if import by_importance, how_to_read, pick_feature, shown_features
from idsenv.ui.opened import open_run
from idsenv.ui.text import plain
from idsenv.words import layer_sizes


@dataclass(frozen=True)
class _MeasuredSize:
    detector: Detector
    verdicts: np.ndarray  # on the validation records
    useful: int


def show_sizes(workspace: Workspace, comparison: Comparison, key: str = "study") -> bool:
    """Draws nothing, and gives False, unless the runs differ in size. Its choices belong to the choice `key`."""
    if (sizes := sizes_in(comparison)) is None:
        return False
    largest = sizes.runs[-1]
    if largest.held and largest.held.hides_records:
        show_held(largest.held, OTHER_SPLIT)
        return False
    records = open_run(workspace, largest.id).records["validation"]
    networks = [_network(workspace, run.id, records) for run in sizes.runs]
    if any(one.detector.encoder.features != networks[-1].detector.encoder.features for one in networks):
        st.caption("These sizes read different features, so their decision surfaces cannot be drawn together.")
        return False
    detector, real = networks[-1].detector, _real_records(workspace, largest.id)
    truth = records.codes(detector.classes)
    is_telling = (networks[0].verdicts != truth) & (networks[-1].verdicts == truth)
    examples = _examples(sizes, records, is_telling)
    choice = f"{key}.example"
    turn = address.value(choice, 0) % len(examples)
    position = int(examples[turn])
    values = values_of(detector.encoder, records.frame, records.rows[position])
    features = shown_features(choice, _most_important(largest.id, position, detector, values))

    st.markdown(plain(" ".join(sizes.sentences)))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for place in range(len(features)):
            pick_feature(choice, features, place, list(detector.encoder.features), width=220)
        go_on = Done(choose={choice: (turn + 1) % len(examples)})
        look = {"icon": ":material/skip_next:", "disabled": len(examples) == 1}
        actions.button("Next record", f"example-{key}-{largest.id}-{turn}", lambda _: go_on, **look)
    grid = grid_over(detector.encoder, values, features, real)
    charts = []
    for run, network in zip(sizes.runs, networks, strict=True):
        verdict = network.verdicts[position]
        outcome = "Right" if verdict == truth[position] else "Wrong"
        size = f"{layer_sizes(run.training.hidden)} neurons, {network.useful:,} of {sum(run.training.hidden):,} useful"
        title = f"{outcome}: {detector.classes[verdict]}. {size}"
        charts.append(surface_chart(network.detector, grid, title, f"surface-{run.id}", real, height=260))
    about = f"The star is a validation record of {records.classes[position]}."
    if is_telling[position]:
        about += (
            " It was picked because the smallest network gets it wrong and the largest gets it right, which is true of "
            f"{is_telling.sum():,} of the {len(records):,} validation records."
        )
    else:
        about += " It was picked at random, since there is none that only the smallest network gets wrong."
    source = f"{comparison_source(comparison)}. One seed. {about}"
    draw(f"sizes-{key}", charts, source, columns=2 if len(charts) in (2, 4) else 3)
    left_out = f" Sizes that are not drawn: {sizes.left_out}." if sizes.left_out else ""
    st.caption(plain(f"{about} Each picture is one seed, on the same split.{left_out} {how_to_read(real, charts)}"))
    st.caption(USEFUL_MEANING)
    return True


def _examples(sizes: Sizes, records: Records, is_telling: np.ndarray) -> np.ndarray:
    """In a fixed random order, with the smallest network's weakest class first."""
    found = np.flatnonzero(is_telling) if is_telling.any() else np.arange(len(records))
    found = np.random.default_rng(0).permutation(found)
    is_later = np.asarray(records.classes[found] != sizes.weakness) & is_telling.any()
    return found[np.argsort(is_later, kind="stable")]


# All users share these caches, so pass only the ids of runs that were read through `_workspace`.
@st.cache_resource(max_entries=18, ttl=900, show_spinner="Measuring the networks' neurons")
def _network(_workspace: Workspace, run_id: str, _records: Records) -> _MeasuredSize:
    """`_records` are the run's own validation records."""
    detector = _workspace.runs.model(_workspace.runs.get(run_id)).detector
    return _MeasuredSize(
        detector, detector.verdicts(_records.frame, _records.rows), neurons_of(detector, _records).useful
    )


@st.cache_resource(max_entries=6, ttl=900, show_spinner=False)
def _real_records(_workspace: Workspace, run_id: str) -> RealRecords:
    opened = open_run(_workspace, run_id)
    records = opened.records["validation"]
    return RealRecords.sample(opened.detector.encoder, records.frame, records.rows, records.classes)


@st.cache_resource(max_entries=100, ttl=900, show_spinner=False)
def _most_important(run_id: str, position: int, _detector: Detector, _values: dict[str, Value]) -> list[str]:
    return by_importance(Explainer(_detector).explain(frame_of(_detector.encoder, _values)))
