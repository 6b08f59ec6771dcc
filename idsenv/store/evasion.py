"""A run's evasion tests and its hardened twin: queueing each once, and finding them again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from idsenv.config import RunConfig
from idsenv.data.attacker import other_controls
from idsenv.detector.evasion_report import USUAL_BUDGET
from idsenv.errors import UserError
from idsenv.kinds.evade import CONTROLS, Evade, controls_for, controls_text, number_features
from idsenv.method_changes import changed_since
from idsenv.store.run_record import Run
from idsenv.words import listed

if TYPE_CHECKING:
    from idsenv.store import Workspace


class Hardening(NamedTuple):
    """What there is for one run and one choice of columns. Any of these runs may be active, stopped or failed."""

    test: Run | None
    twin: Run | None
    twin_test: Run | None
    other_test: Run | None  # of the run, through columns that the twin was not hardened for
    twin_other_test: Run | None


def evasion_tests(workspace: Workspace, run: Run) -> list[Run]:
    """Newest first, without those whose findings are held back."""
    return [test for test in workspace.runs.started_from(run, Evade) if Evade.of(test).can_be_shown(test)]


def find_hardening(workspace: Workspace, run: Run, columns: Sequence[str], others: Sequence[str] = ()) -> Hardening:
    """Without `others`, the other columns are those of the twin's latest test that shares none with `columns`."""
    twins = [] if why_no_twin(run) else workspace.runs.trained_alike(run, _twin_config(workspace, run, columns))
    twin = _best(twins)
    tests, twin_tests = evasion_tests(workspace, run), evasion_tests(workspace, twin) if twin else []
    tried = (Evade.of(test).columns for test in twin_tests)
    others = others or next((its for its in tried if set(its).isdisjoint(columns)), [])
    return Hardening(
        _through(tests, columns),
        twin,
        _through(twin_tests, columns),
        _through(tests, others),
        _through(twin_tests, others),
    )


def start_test(workspace: Workspace, run: Run, columns: Sequence[str] = ()) -> Run:
    """Queue a test, unless the same one is active or finished. No columns means those of the run's settings."""
    changes = {CONTROLS: controls_text(columns)} if columns else {}
    with workspace.all_or_nothing():
        _, fields = workspace.linked.prepared(Evade(), run, changes)
        earlier = _through(evasion_tests(workspace, run), fields["job"].columns)
        return earlier if earlier and _is_usable(earlier) else workspace.linked.start(Evade(), run, changes)


def start_hardening(
    workspace: Workspace, seen: Run, columns: Sequence[str] = (), others: Sequence[str] | None = None
) -> Hardening:
    """Queue whatever is missing: the twin, and tests of both models through `columns` and through `others`.

    By default `others` are those that the layout suggests. Where there are none, those two tests are left out.
    """
    with workspace.all_or_nothing():
        run = workspace.runs.owned(seen)
        if problem := why_no_twin(run):
            raise UserError(problem)
        columns = Evade.of(start_test(workspace, run, columns)).columns
        if others is None:
            others = other_controls(number_features(workspace, run), columns)
        others = controls_for(workspace, run, controls_text(others)) if others else []
        if shared := [name for name in others if name in columns]:
            raise UserError(f"The twin is hardened for {listed(shared)}. Pick other columns for the second test.")
        twin = find_hardening(workspace, run, columns).twin
        if not (twin and _is_usable(twin)):
            twin = _start_twin(workspace, run, columns)
        start_test(workspace, twin, columns)
        if others:
            start_test(workspace, run, others)
            start_test(workspace, twin, others)
        return find_hardening(workspace, run, columns, others)


def why_no_twin(run: Run) -> str | None:
    """A twin differs from its run in hardening alone. One of a run with a new rule is trained with that rule."""
    if not run.is_detector:
        return f"This run is {run.job.title}, so it has no hardened twin."
    if not run.opens_on_train:
        return (
            f"Its weights are those of {run.job.again(run).job.title}. Settings alone cannot make them again, so no "
            "twin would differ from it in hardening alone."
        )
    if run.config.harden:
        return f"This model is already hardened, at a budget of {run.config.harden:g}."
    if run.has_result and run.stages[-1].episodes < run.config.episodes:
        return "Its training was stopped early, so a twin would also have learned for longer. Train it again first."
    return None


def _start_twin(workspace: Workspace, run: Run, columns: Sequence[str]) -> Run:
    if changed_since(run.all_sources):
        raise UserError("A method of yours has changed since this run, so a twin would differ in more than hardening.")
    # With the choices as they were, since the two must have the same split.
    dataset = workspace.datasets.as_it_was(run.data.id, run.data.choices)
    return workspace.runs.submit(dataset, _twin_config(workspace, run, columns))


def _twin_config(workspace: Workspace, run: Run, columns: Sequence[str]) -> RunConfig:
    try:
        is_usual = set(columns) == set(controls_for(workspace, run))
    except UserError:  # an unknown table has no usual columns
        is_usual = False
    return run.config.changed({"harden": USUAL_BUDGET, CONTROLS: "" if is_usual else controls_text(columns)})


def _through(tests: Sequence[Run], columns: Sequence[str]) -> Run | None:
    return _best([test for test in tests if set(Evade.of(test).columns) == set(columns)])


def _best(runs: Sequence[Run]) -> Run | None:
    """The newest that finished, or else the newest that is active, or else the newest."""
    return max(runs, key=lambda run: (run.status == "finished", run.is_active, run.created), default=None)


def _is_usable(run: Run) -> bool:
    return run.is_active or run.status == "finished"
