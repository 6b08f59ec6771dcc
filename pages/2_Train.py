"""What do the settings mean, and is it learning?"""

from functools import partial

import streamlit as st

from idsenv.config import METHOD_KEYS, RunConfig, preset
from idsenv.methods import names_of
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.frame import run_page
from idsenv.ui.home import recording
from idsenv.ui.homework import reminder
from idsenv.ui.own_methods import show_changes
from idsenv.ui.pickers import pick_dataset, run_to_show
from idsenv.ui.train import form, slow_motion
from idsenv.ui.train.earlier_choices import CHOICES_OF, check_still_shown, with_earlier_choices
from idsenv.ui.train.live import live_panel, show_learning, wait_for_first_point
from idsenv.ui.train.share import follow_link, share_link

NEW_DATA = "new_data"  # the user has come from the Data page


def show(workspace: Workspace) -> None:
    follow_link(workspace)
    recent = workspace.runs.singles(20)
    run = watched_run(workspace, recent)
    if repeated := workspace.runs.find(address.value("again")):
        form.fill(repeated.config)
        address.choose("dataset", repeated.data.id)
        address.choose(CHOICES_OF, repeated.id)
    elif not form.is_filled():
        fresh = (other.config for other in [run, *recent] if other and other.opens_on_train)
        form.fill(next(filter(has_its_methods, fresh), preset()))
    if address.value(NEW_DATA) and form.holds(preset("gradual")):
        form.fill(preset())  # Home's run takes small steps so that it can be watched, and real data needs more
    address.forget("again", NEW_DATA)

    reminder.show_task(workspace)
    controls, watch = st.columns([1, 2.1], gap="medium")
    with controls, st.container(key="settings"):
        settings(workspace, run)
    with watch, st.container(key="watch"):
        if run:
            if run.all_sources:
                with st.container():
                    show_changes([run])
            live_panel(workspace, run, show_learning)
        else:
            st.info("Choose the settings and press **Train**. Reward, loss and the confusion matrix appear here.")
            recording()


def has_its_methods(config: RunConfig) -> bool:
    return all(getattr(config, kind) in names_of(kind) for kind in METHOD_KEYS)


def watched_run(workspace: Workspace, recent: list[Run]) -> Run | None:
    return run_to_show(workspace, lambda run: run.is_detector, (run for run in recent if not run.job.is_incidental))


def settings(workspace: Workspace, run: Run | None) -> None:
    left, right = st.columns(2)
    with left:
        dataset = pick_dataset(workspace, run.data.id if run else None, longest=20)
    with st.container():
        dataset = with_earlier_choices(workspace, dataset)
        config, problems = form.read(dataset)
        look = {"type": "primary", "icon": ":material/play_arrow:", "width": "stretch", "disabled": not config}
        actions.button("Train", f"train-{dataset.id}", partial(train, workspace, dataset), **look)
        text = f"Shows the training over {slow_motion.SECONDS} seconds. The model is the same."
        st.toggle("Slow motion", key=address.kept("slow", False), help=text)
        if problems:
            st.caption(form.summary_of(problems))
        elif config:
            reminder.warn_of_other_settings(workspace, config)
    with right:
        form.preset_picker(config)
    form.settings(dataset, config, problems)
    if config:
        # Only once it is open, since a browser takes most of a second to load Streamlit's box for code.
        folded = st.expander("Share these settings", key="share", icon=":material/link:", on_change="rerun")
        if folded.open:
            with folded:
                share_link(dataset, config)


def train(workspace: Workspace, dataset: StoredDataset, press: Press) -> Done:
    config = form.current()
    check_still_shown(workspace, dataset)
    run = workspace.runs.submit_once(dataset, config, press.drawn)
    wait_for_first_point(workspace, run)
    return Done(
        press.started(run), {"dataset": dataset.id, "run": run.id, slow_motion.CHOICE: address.value("slow", False)}
    )


run_page("Train", show)
