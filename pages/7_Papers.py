"""Do the published results hold?"""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from idsenv.analysis import papers, reproduction
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import PAPERS
from idsenv.analysis.papers import PaperExperiment
from idsenv.csv_files import csv_bytes
from idsenv.errors import UserError
from idsenv.references import REFERENCES
from idsenv.store import Run, StoredDataset, Study, Workspace
from idsenv.store.plan import kept_on_resume
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.studies import band_charts, comparison_source, matrix_charts
from idsenv.ui.compare.comparison import follow
from idsenv.ui.compare.new_study import cost
from idsenv.ui.draw import draw
from idsenv.ui.frame import link, refusals, run_page
from idsenv.ui.held_back import show_held
from idsenv.ui.pickers import pick
from idsenv.ui.results.scores import figures_table
from idsenv.ui.server.downloads import download
from idsenv.ui.text import plain

SEEDS = 3
HOW_TO_READ = (
    f"Measured figures are test means ± standard deviations over the finished seeds. Reproduced means within "
    f"{reproduction.CLOSE} of the published figure, on the paper's own protocol. A random split tests on attacks "
    "like those in training, so it cannot replace the official file."
)


def show(workspace: Workspace) -> None:
    experiments = papers.experiments()
    left, right = st.columns([2, 1])
    with left:
        titles = {key: f"{REFERENCES[PAPERS[item.paper]].short}: {item.title}" for key, item in experiments.items()}
        experiment = experiments[pick("experiment", "Experiment", titles)]
    with right:
        dataset = pick_data(workspace, experiment)
    held = workspace.holds.on(dataset) if dataset else None
    study = papers.study_of(workspace, experiment, dataset) if dataset and not held else None
    runs = workspace.runs.of_study(study.id) if study else []

    conclusion = st.empty()
    st.markdown(f"{experiment.about} :gray[{plain(REFERENCES[PAPERS[experiment.paper]].long)}.]")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if dataset is None:
            st.markdown(f"To measure it, first add {experiment.data} with its test file.", width="content")
            link("Data", "Go to Data", add="true")
        elif held:
            show_held(held, "A reproduction compares test scores, so yours waits until then.")
        else:
            run_controls(workspace, experiment, dataset, study, len(kept_on_resume(runs)))
    with st.container():
        if reason := reproduction.why_substitute(experiment, dataset, runs):
            st.info(plain(reason if study else f"About your file, and not about the figures below: {reason}"))
    if study:
        follow(workspace, study, partial(figures, conclusion, workspace, experiment, dataset))
    elif recorded := papers.recorded(experiment):
        outcome, _, table = recorded.strip().partition("\n\n")
        whose = ":orange-badge[recorded] These are the project's own figures, not this computer's."
        conclusion.info(f"{whose} {outcome}", icon=":material/article:")
        st.markdown(table)
        st.caption(HOW_TO_READ)
    else:
        figures(conclusion, workspace, experiment, dataset, [])
    st.subheader("What we had to assume")
    st.markdown("\n".join(f"- {line}" for line in papers.assumptions(experiment)))


def run_controls(
    workspace: Workspace, experiment: PaperExperiment, dataset: StoredDataset, study: Study | None, done: int
) -> None:
    """`done` counts the runs of the study that a press would not queue again."""
    text = "Repeats of each setting, each with its own seed and split."
    seeds = st.number_input("Seeds", step=1, help=text, width=140, key=address.kept("seeds", SEEDS))
    name, action = f"{experiment.id}-{dataset.id}", partial(start, workspace, experiment, dataset)
    with refusals():
        if study is None or seeds > study.plan.repeats:
            plan = study.plan.with_repeats(seeds) if study else experiment.plan(seeds)
            price, label = cost(workspace, dataset, plan, done=done), "Run it here"
            if study:
                label = "Add the missing seeds" if done == study.plan.size else "Resume and add the missing seeds"
            actions.button(label, name, action, type="primary", icon=":material/play_arrow:")
            st.markdown(f"{price}.", width="content")
    if study:
        link("Compare", "Is any difference more than noise? Open it in Compare", study=study.id)


def pick_data(workspace: Workspace, experiment: PaperExperiment) -> StoredDataset | None:
    fitting = {dataset.id: dataset for dataset in workspace.datasets.all() if experiment.fits(dataset)}
    if not fitting:
        return None
    real = [key for key, dataset in fitting.items() if not experiment.differences(dataset.facts)]
    names = {
        key: dataset.name if key in real else f"{dataset.name} (a substitute file)" for key, dataset in fitting.items()
    }
    best = max(fitting, key=lambda key: (key in real, fitting[key].summary.test_rows))
    return fitting[pick("data", experiment.data, names, best)]


def start(workspace: Workspace, experiment: PaperExperiment, dataset: StoredDataset, press: Press) -> Done:
    workspace.datasets.check_unchanged(dataset)
    if held := workspace.holds.on(dataset):
        raise UserError(held.why)
    seeds = address.value("seeds", SEEDS)
    if study := papers.study_of(workspace, experiment, dataset):
        added = workspace.studies.resume(study, seeds)
        return Done(f"Queued {added} more runs of '{study.name}'." if added else press.started(study))
    return Done(press.started(papers.start_experiment(workspace, experiment, dataset, seeds, press.drawn)))


def figures(
    conclusion: DeltaGenerator,
    workspace: Workspace,
    experiment: PaperExperiment,
    dataset: StoredDataset | None,
    runs: list[Run],
) -> None:
    """`conclusion` is a place at the top of the page."""
    lines = reproduction.reproduce(workspace, experiment, dataset, runs)
    conclusion.info(reproduction.tally(lines), icon=":material/article:")
    figures_table(reproduction.as_text(lines))
    st.caption(HOW_TO_READ)
    download("Table as CSV", f"{experiment.id}.csv", lambda: csv_bytes(reproduction.as_numbers(lines)))
    comparisons = compare(runs) if experiment.charts else []
    if comparisons:
        comparison = comparisons[0]
        source = comparison_source(comparison)
        st.caption(plain(f"Curves, and test matrices as shares of the true class: {comparison.title}."))
        draw("bands", band_charts(workspace, comparison, ["reward", "loss"]), source, columns=2)
        draw("matrices", matrix_charts(comparison, comparison.in_plan_order, "test"), source, columns=3)


run_page("Papers", show)
