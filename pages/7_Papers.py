"""Do the published results hold?"""

import streamlit as st

from idsenv.analysis import papers
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import PAPERS
from idsenv.files import csv_bytes
from idsenv.store import Run
from idsenv.ui.chart import draw
from idsenv.ui.compare import follow
from idsenv.ui.downloads import download
from idsenv.ui.frame import link, open_page, refusals
from idsenv.ui.pickers import pick
from idsenv.ui.study_charts import band_charts, matrix_charts
from idsenv.ui.study_form import cost
from idsenv.ui.text import plain

workspace = open_page("Papers")
experiments = papers.experiments()

left, right = st.columns([2, 1])
with left:
    titles = {key: f"{PAPERS[own.paper].split(',')[0]}: {own.title}" for key, own in experiments.items()}
    experiment = experiments[pick("experiment", "Experiment", titles)]
fitting = {own.id: own for own in workspace.datasets.all() if experiment.fits(own)}
names = {key: own.name + " (a stand-in)" * (not experiment.is_papers_data(own)) for key, own in fitting.items()}
with right:
    real = max(
        fitting, key=lambda key: (experiment.is_papers_data(fitting[key]), fitting[key].summary.test_rows), default=None
    )
    dataset = fitting[pick("data", experiment.data, names, real)] if fitting else None
study = papers.study_of(workspace, experiment, dataset) if dataset else None

st.markdown(f"{experiment.about} :gray[{plain(PAPERS[experiment.paper])}.]")
with st.container(horizontal=True, vertical_alignment="center"):
    if dataset is None:
        st.markdown(f"To measure it, first add {experiment.data} with its test file.", width="content")
        link("Data", "Go to Data")
    elif study:
        link("Compare", "Is any difference more than noise? Open it in Compare", study=study.id)
    else:
        is_pressed = st.button("Run it here", type="primary", icon=":material/play_arrow:")
        st.markdown(f"{cost(workspace, dataset, experiment.plan())}.")
        if is_pressed:
            with refusals():
                papers.start_experiment(workspace, experiment, dataset)
                st.rerun()


def show(runs: list[Run]) -> None:
    table = papers.reproduction_table(workspace, experiment, dataset, runs)
    st.markdown(papers.tally(table))
    st.dataframe(table, hide_index=True, height=min(38 + 35 * len(table), 740))
    st.caption(
        f"Measured figures are test means ± standard deviations over the finished seeds. Reproduced means within "
        f"{papers.CLOSE} of the published figure, on the paper's own protocol. A random split tests on attacks "
        "like those in training, so it is no substitute for the official file."
    )
    download("Table as CSV", f"{experiment.id}.csv", lambda: csv_bytes(table))
    for comparison in compare(runs)[:1] if experiment.charts else []:
        st.caption(plain(f"Curves, and test matrices as shares of the true class: {comparison.title}."))
        draw("bands", band_charts(workspace, comparison, ["reward", "loss"]), columns=2)
        draw("matrices", matrix_charts(comparison, sorted(comparison.settings, key=lambda own: own.style), "test"), 3)


if study:
    follow(workspace, study, show)
else:
    show([])

st.subheader("What we had to assume")
st.markdown("\n".join(f"- {line}" for line in papers.assumptions(experiment.paper)))
