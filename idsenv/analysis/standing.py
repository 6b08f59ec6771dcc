"""What a reader needs beside one run's test score: the baselines on its split, and why validation says otherwise."""

from idsenv.analysis.comparison import protocol_key
from idsenv.config import BASELINE_KEYS, facts_of
from idsenv.rates import Rate, decimal
from idsenv.results import DetectionResult
from idsenv.results.detection import ranked_figure
from idsenv.store import Run, Workspace
from idsenv.words import listed

_SMALL_GAP = 0.02
_LARGE_UNSEEN_SHARE = 0.01
_ANOTHER_FILE = "validation records come from the training file, and test records from another file"
_BY_CHANCE = "both parts were drawn at random from the same data, so they differ by chance"
_HOW_THE_PARTS_DIFFER = {
    "official": _ANOTHER_FILE,
    "supplied": _ANOTHER_FILE,
    "by-file": "the test records come from files that training never saw",
    "by-time": "the test records are later in time than the training records",
    "reviewed": "both are records of the old data, so neither shows how it does on the reviewed traffic",
    "random": _BY_CHANCE,
    "k-fold": _BY_CHANCE,
    "random-with-repeats": "test records may have copies in training, which makes them easier",
}


def baselines_beside(workspace: Workspace, run: Run) -> list[Run]:
    """The other scored runs that are not agents, and had the same training, validation and test records."""
    found = []
    for line in workspace.runs.listing():
        is_baseline = line.has_scores and not line.is_detector and line.id != run.id
        if not is_baseline or (line.dataset_id, line.split_seed) != (run.data.id, run.config.split_seed):
            continue  # reading a whole run is slow
        if (other := workspace.runs.find(line.id)) and _split_key(other) == _split_key(run):
            found.append(other)
    return found


def against_baselines(run: Run, baselines: list[Run]) -> str:
    """The rival is the best baseline on validation. Baselines have no guard, so the agent is taken without its own."""
    if not baselines:
        return "No baseline has been trained on the same split, so a simpler model may do as well."
    result = DetectionResult.of(run)
    own = ranked_figure(result.without_guard(run.part), run.config.task)
    best = max(baselines, key=Run.ranked_value)
    rivals = best.ranked_value(run.part)
    subject = "Without its guard, it" if result.has_guard else "It"
    if decimal(own) == decimal(rivals):
        standing = "does as well as"
    else:
        standing = "does better than" if own > rivals else "does worse than"
    which = "a baseline" if len(baselines) == 1 else f"the best of {len(baselines)} baseline runs"
    text = (
        f"{subject} {standing} {best.learner}, {which} on the same split: "
        f"{run.part} {run.ranked_name} {decimal(own)} against {decimal(rivals)}."
    )
    ahead = [other.learner for other in baselines if other.ranked_value(run.part) > own]
    if ahead and own >= rivals:
        text += f" That baseline was chosen on validation; on test, this run loses to {listed(ahead)}."
    helping = (key for key in BASELINE_KEYS if facts_of(key).role != "scoring")
    if unequal := [key for key in helping if getattr(best.config, key) != getattr(run.config, key)]:
        text += f" The two differ in {listed(unequal)}."
    return f"{text} With one seed, a small gap may be luck."


def why_test_differs(run: Run) -> str:
    result = DetectionResult.of(run)
    validation, test = run.ranked_value("validation"), run.ranked_value(run.part)
    figures = f"Its {run.ranked_name} is {decimal(validation)} on validation and {decimal(test)} on test"
    if abs(validation - test) < _SMALL_GAP:
        return f"{figures}, so the two agree."
    return f"{figures}: {_main_difference(run, result)}."


def _main_difference(run: Run, result: DetectionResult) -> str:
    assert run.data.protocol is not None
    if result.test.is_alarm_only and not result.validation.is_alarm_only:
        return "validation scores each class, and the test only scores alarm or no alarm"
    unseen = Rate(sum(attack.records for attack in result.attacks if not attack.seen), result.test.records)
    if unseen.value >= _LARGE_UNSEEN_SHARE:
        reason = f"{unseen} of the test records are attacks that training never saw"
        is_another_file = _HOW_THE_PARTS_DIFFER[run.data.protocol.name] is _ANOTHER_FILE
        return f"{reason}, and known attacks can also look different in another file" if is_another_file else reason
    if run.taught.additions:
        return "validation also has records of the added traffic, and the test has only the old records"
    return _HOW_THE_PARTS_DIFFER[run.data.protocol.name]


def _split_key(run: Run) -> str:
    return protocol_key(run.data_key, run.config.in_effect())
