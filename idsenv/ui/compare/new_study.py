"""Setting up a study."""

from functools import partial

import streamlit as st

from idsenv.analysis import ablation
from idsenv.analysis.estimate import study_seconds
from idsenv.analysis.papers import experiments
from idsenv.config import PRESETS, PUBLISHED_RATIOS, RunConfig, as_one_feature, suggested_values
from idsenv.data.attacker import default_controls
from idsenv.methods import baseline_titles
from idsenv.results import DetectionResult
from idsenv.results.metrics import metrics_of
from idsenv.store import StoredDataset, Workspace
from idsenv.store.plan import Grid, Plan, every_algorithm
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.compare import search
from idsenv.ui.frame import refusals
from idsenv.ui.pickers import pick_dataset, pick_metric
from idsenv.ui.text import duration, plain
from idsenv.ui.train import form
from idsenv.ui.train.earlier_choices import check_still_shown, with_earlier_choices
from idsenv.words import as_typed, counted

_RATIOS, _PAPERS_GRID, _OWN = "The five ratios", "Gülmez and Angin's grid", "My own axes"
_ALGORITHMS, _SEARCH = "The algorithms", "Find good settings"
_FEATURES = "The features"
_QUESTIONS = {  # by the name that a link holds
    _RATIOS: "How large should the network be?",
    _ALGORITHMS: "Which algorithm learns best?",
    _FEATURES: ablation.QUESTION,
    _PAPERS_GRID: "Which of Gülmez and Angin's settings is best?",
    _SEARCH: _SEARCH,
    _OWN: "My own question",
}
_SEEDS = 3
_FROM_TRAIN = "as on the Train page"


def new_study(workspace: Workspace) -> None:
    key = address.kept("kind", _RATIOS, list(_QUESTIONS))
    st.pills("Question", list(_QUESTIONS), format_func=_QUESTIONS.__getitem__, required=True, key=key, wrap=True)
    data, start, seeds, others, ranking = st.columns([3, 3, 2, 3, 3])
    with data:
        on_train = workspace.runs.find(address.chosen("Train").get("run"))
        dataset = pick_dataset(workspace, on_train.data.id if on_train else None)
    with st.container():
        dataset = with_earlier_choices(workspace, dataset)
    _keep_train_settings()
    bases, text = _bases(), "Every setting that is not an axis comes from here."
    start.selectbox("Other settings", bases, help=text, key=address.kept("base", _base(), bases))
    text = "Repeats of each setting, each with its own seed and split."
    seeds.number_input("Seeds", step=1, help=text, key=address.kept("seeds", _SEEDS))
    others.multiselect(
        "Baselines",
        list(baseline_titles()),
        format_func=baseline_titles().__getitem__,
        key=address.kept("baselines", [], baseline_titles()),
        placeholder="None",
        help="They get the same inputs and class balancing as the agent.",
    )
    with ranking:
        pick_metric("rank", DetectionResult.ranking_choices(), "")
    _evasion_test(dataset)
    if address.value("kind") == _OWN:
        _own_axes()
    if address.value("kind") == _SEARCH:
        search.ranges_form(_base_config())
    if address.value("kind") == _FEATURES and not _pick_features(dataset):
        return
    with refusals():
        plan = _plan()
        axes = "; ".join(f"{key}: {', '.join(map(str, values))}" for key, values in _grid().items())
        if address.value("kind") == _ALGORITHMS:
            axes = "; ".join(variant.config.learner for variant in plan.variants[: len(every_algorithm())])
        if plan.search:
            axes = search.rounds_text(plan)
        with st.container(horizontal=True, vertical_alignment="center"):
            look = {"type": "primary", "icon": ":material/play_arrow:"}
            actions.button("Start the study", f"study-{dataset.id}", partial(_start, workspace, dataset), **look)
            folds = f"Whole rounds of the folds need {plan.repeats} seeds. " if plan.repeats > _seeds() else ""
            st.markdown(f"**{cost(workspace, dataset, plan)}.** {folds}{plain(axes)}")


def choices_for(base: RunConfig, grid: Grid) -> dict[str, object]:
    """What another page chooses here to open this form on a grid. It has put `base` on the Train page."""
    choices: dict[str, object] = {"new": True, "base": _FROM_TRAIN, "evasion": base.evasion_test}
    choices |= {"controls": [], "rank": "", "kind": _OWN, "axes": list(grid)}
    return choices | {f"values-{key}": ", ".join(map(str, values)) for key, values in grid.items()}


def cost(workspace: Workspace, dataset: StoredDataset, *plans: Plan, done: int = 0) -> str:
    """`done` is how many of the plans' runs need not be queued."""
    recent, size = workspace.runs.all(limit=20), sum(plan.size for plan in plans)
    seconds = sum(study_seconds(dataset, plan, recent) for plan in plans) * (1 - done / size)
    return f"{counted(size - done, 'run')}, about {duration(seconds)}"


def _start(workspace: Workspace, dataset: StoredDataset, press: Press) -> Done:
    plan = _plan()
    check_still_shown(workspace, dataset)
    study = workspace.studies.start(dataset, plan, since=press.drawn, rank_by=address.value("rank"))
    return Done(press.started(study), {"study": study.id}, forget=("new",))


def _plan() -> Plan:
    """From the form as it is now, which may be newer than its last drawing."""
    base = _base_config()
    seeds, baselines = _seeds(), address.value("baselines", [])
    if address.value("kind") == _ALGORITHMS:
        return Plan.of_settings(base, every_algorithm(), seeds, baselines)
    if address.value("kind") == _SEARCH:
        return Plan.of(base, search.chosen_ranges(base), seeds, baselines, search.chosen_trials())
    return Plan.of(base, _grid(), seeds, baselines)


def _base_config() -> RunConfig:
    base = PRESETS.get(_base()) or form.current()
    if not _asks_for_evasion():
        return base
    columns = address.value("controls", [])
    return base.changed({"evasion_test": True} | ({"attacker_controls": columns} if columns else {}))


def _asks_for_evasion() -> bool:
    return bool(address.value("evasion", False)) or _ranks_by_evasion()


def _ranks_by_evasion() -> bool:
    return address.value("rank") in [one.key for one in metrics_of("evasion", "ranking")]


def _evasion_test(dataset: StoredDataset) -> None:
    label, summary = "Test each run for evasion", dataset.summary
    text = "After its training, each model is attacked. For hardening, choose My own question and the axis harden."
    switch, picker = st.columns([1, 3], vertical_alignment="center")
    if _ranks_by_evasion():
        switch.toggle(label, True, disabled=True, help="This ranking needs the test.")
    else:
        switch.toggle(label, help=text, key=address.kept("evasion", False))
    if not _asks_for_evasion():
        return
    numbers = list(map(as_one_feature, summary.number_features))
    usual = default_controls(summary.number_features)
    otherwise = (PRESETS.get(_base()) or form.current()).attacker_controls or ", ".join(usual)
    key = address.kept("controls", [], numbers)
    if any(name not in numbers for name in address.value("controls", [])):  # they were chosen for another dataset
        address.choose("controls", [name for name in address.value("controls", []) if name in numbers])
    picker.multiselect(
        "Columns that an attacker can raise",
        numbers,
        key=key,
        placeholder=otherwise or "Choose them, such as the duration and the bytes sent",
    )


def _seeds() -> int:
    return int(address.value("seeds", _SEEDS))


def _keep_train_settings() -> None:
    """A reload forgets the Train page. So while its settings are the base, this page's address holds them too."""
    if not form.is_filled():
        form.restore(address.value("base.settings", {}, dict[str, str]))
    chosen = address.value("base")
    if chosen and chosen not in _bases():
        actions.warn(f"The settings '{chosen}' are not available here, so Other settings is now '{_base()}'.")
        address.forget("base")
    elif chosen == _FROM_TRAIN:
        address.choose("base.settings", form.as_typed())


def _bases() -> list[str]:
    return [*PRESETS, _FROM_TRAIN] if form.is_filled() else list(PRESETS)


def _base() -> str:
    usual = "gulmez-2021" if address.value("kind") == _PAPERS_GRID else "recommended"
    chosen = address.value("base")
    return str(chosen) if chosen in _bases() else usual


def _grid() -> Grid:
    if address.value("kind") == _PAPERS_GRID:
        return experiments()["grid"].grid
    if address.value("kind") == _FEATURES:
        return {"without": address.value("without", [])}
    if address.value("kind") != _OWN:
        return {"hidden_ratio": PUBLISHED_RATIOS}
    keys = [key for key in address.value("axes", ["gamma"]) if key in form.FIELDS]
    return {key: [value.strip() for value in _values_text(key).split(",") if value.strip()] for key in keys}


def _values_text(key: str) -> str:
    texts = (str(value).lower() if isinstance(value, bool) else as_typed(value) for value in suggested_values(key))
    suggested = ", ".join(texts)
    return str(address.value(f"values-{key}", suggested))


def _pick_features(dataset: StoredDataset) -> list[str]:
    features = list(map(as_one_feature, dataset.summary.features))
    return st.multiselect(
        "Features to leave out, one at a time",
        features,
        key=address.kept("without", [], features),
        placeholder="Choose at least one",
        help="Each is compared with the model that has all features, on the same records.",
    )


def _own_axes() -> None:
    keys, text = list(form.FIELDS), "Several axes make a grid of every combination."
    for key in st.multiselect("Axes", keys, help=text, key=address.kept("axes", ["gamma"], keys)):
        label, meaning = f"Values of {key}, with commas between", form.FIELDS[key].description
        st.text_input(label, help=meaning, key=address.kept(f"values-{key}", _values_text(key)))
