"""A methods paragraph: what a reader needs to repeat a run or a study. Each sentence stands without the others."""

from collections.abc import Sequence

from idsenv.analysis import robustness
from idsenv.analysis.prose import (
    named,
    own_methods_prose,
    own_methods_summaries,
    settings_prose,
    values_in_effect,
    varied_prose,
)
from idsenv.analysis.search_verdict import UNEQUAL_HELP
from idsenv.config import (
    BASELINE_KEYS,
    HOST_KEYS,
    RULE_KEYS,
    SEED_KEYS,
    SPLIT_KEYS,
    RunConfig,
    facts_of,
    nearest_preset,
)
from idsenv.data.reading.flow_tools import COMMON_MEANING
from idsenv.data.reading.layouts import KDD, UNSW, UNSW_RAW
from idsenv.data.reading.table import Part
from idsenv.detector.guard import FOUND_IN_VIEW
from idsenv.kinds import Job
from idsenv.kinds.naming import setting_label
from idsenv.methods import METHODS
from idsenv.references import REFERENCES
from idsenv.results.metrics import Metric
from idsenv.results.noise import fold_correction
from idsenv.store import Run
from idsenv.words import layer_sizes, listed

PAPERS = {"gulmez-2021": "gulmez2021", "alavizadeh-2022": "alavizadeh2022"}  # each preset's reference
_DATA_WORKS = {KDD.name: "tavallaee2009", UNSW.name: "moustafa2015", UNSW_RAW.name: "moustafa2015"}
# The settings that are said of all runs. Every other one is said of the agents. A baseline is balanced in its own way.
_SHARED_KEYS = tuple(
    key for key in dict.fromkeys((*SPLIT_KEYS, *HOST_KEYS, *BASELINE_KEYS, *SEED_KEYS)) if key != "class_balance"
)


def methods(runs: Sequence[Run], ranked_by: Metric | None = None, search: Sequence[str] = ()) -> str:
    """For finished runs that share their data and protocol. It reads their records alone, never today's dataset.

    `search` are the sentences of `trials.search_prose`, if the runs are a search's.
    """
    agents = [run for run in runs if run.is_agent]
    sentences = [*_data(runs), *_choices(runs[0]), *_inputs(runs), *settings_prose(runs, _SHARED_KEYS)]
    if agents:
        sentences += [*_agents(agents), *_earlier_training(agents), *_rule(agents)]
    sentences += [
        *_each_kind(runs),
        *robustness.methods_prose(runs),
        *own_methods_prose(runs),
        *own_methods_summaries(runs),
        *_search(runs, search),
        *_repeats(runs, ranked_by),
        *_notes(runs),
    ]
    sentences.append(f"The software was idsenv {listed(run.training.version for run in runs)}.")
    works = [REFERENCES[key].long for key in cited_works(runs)]
    return " ".join([*sentences, f"References: {'; '.join(works)}."])


def cited_works(runs: Sequence[Run]) -> list[str]:
    """The keys of the references for these runs' methods and data."""
    preset = nearest_preset(runs[0].config)
    keys = [PAPERS[preset]] if preset in PAPERS else list(PAPERS.values())
    keys = runs[0].job.references() or keys
    for run in runs:
        keys.append(METHODS[run.method].reference)
        if run.is_agent:
            keys.append("raffin2021")
        keys += [_work_for(key, value) for key, value in values_in_effect(run).items()]
    keys.append("nadeau2003" if fold_correction(runs) else "")
    keys.append("aouini2022" if runs[0].data.origin.meter else "")
    keys.append(_DATA_WORKS.get(runs[0].data.layout or "", ""))
    return list(filter(None, dict.fromkeys(keys)))


def _work_for(key: str, value: object) -> str:
    """The reference for a setting with this value. Often empty."""
    facts = facts_of(key)
    if facts.cite_by_choice:
        return facts.cite_by_choice.get(str(value), "")
    is_in_use = bool(value) if facts.off else value != RunConfig.model_fields[key].default
    return facts.cite if is_in_use else ""


def _files(parts: list[Part]) -> str:
    def described(part: Part) -> str:
        checksum = f", SHA-256 {part.sha256}" if part.sha256 else ""
        sampled = f" sampled from {part.sampled_from:,}" if part.sampled_from else ""
        read_as = f"; {part.read_as}" if part.read_as else ""
        return f"{part.name} ({part.rows:,} rows{sampled}{checksum}{read_as})"

    return ", ".join(map(described, parts))


def _data(runs: Sequence[Run]) -> list[str]:
    run = runs[0]
    origin, labels = run.data.origin, run.data.choices.labels
    assert labels is not None and run.data.protocol is not None
    data = f"The {'synthetic data' if origin.synthetic else 'data'} was {_files(origin.parts)}"
    if origin.test_parts and run.config.test_on == "dataset":
        data += f", with {_files(origin.test_parts)} for testing"
    counts = ", ".join(f"{count:,} {part}" for part, count in run.data.records.items())
    protocols = dict.fromkeys(other.data.protocol.text for other in runs if other.data.protocol)
    heading = "Test protocol" if len(protocols) == 1 else "Test protocol of some runs"
    sentences = [
        f"{data}.",
        f"The label was '{labels.column}', with classes {', '.join(run.data.classes)}.",
        *(f"{heading}: {text}." for text in protocols),
        f"Records, for the first seed: {counts}.",
    ]
    if origin.common_columns:
        sentences.insert(1, f"The records were converted to common columns: {COMMON_MEANING}.")
    is_test_given = run.data.protocol.name in ("official", "supplied", "by-file")
    if run.data.protocol.name == "by-time":
        sentences.append(
            "Later records that repeat an earlier one were not scored. Validation records were from the earlier period."
        )
    elif run.data.choices.split != "repeats" or run.data.protocol.name == "k-fold":
        held_out = "Validation" if is_test_given else "Validation and test"
        sentences.append(f"{held_out} records were distinct, and their copies were removed from training.")
    if is_test_given and (copies := run.data.test_also_in_training) is not None:
        sentences.append(f"The test records were scored as given; {copies:,} of them also occur in the training data.")
    elif is_test_given:
        sentences.append("The test records were scored as given, so some may also occur in training.")
    return sentences


def _choices(run: Run) -> list[str]:
    choices, labels = run.data.choices, run.data.choices.labels
    assert labels is not None
    left_out = "; ".join(f"{name} ({reason})" for name, reason in choices.ignored.items())
    sentences = [f"Columns left out: {left_out or 'none'}."]
    if choices.overruled:
        sentences.append(f"Kept although flagged as leaks: {', '.join(choices.overruled)}.")
    if choices.kinds:
        kinds = ", ".join(f"{name} as {kind}" for name, kind in choices.kinds.items())
        sentences.append(f"Column types that were set: {kinds}.")
    if labels.merged:
        sentences.append(f"Merged classes: {', '.join(f'{old} into {new}' for old, new in labels.merged.items())}.")
    if labels.left_out:
        sentences.append(f"Classes left out: {', '.join(labels.left_out)}.")
    if choices.sample:
        sentences.append(f"A stratified subsample of about {choices.sample:,} records was used.")
    return sentences


def _inputs(runs: Sequence[Run]) -> list[str]:
    if not runs[0].uses("scaling"):
        return []
    sentences = ["The encoder was fitted on training records alone.", "Any text column was one-hot encoded."]
    if any(run.config.without for run in runs):
        sentences.append(
            "Features were left out after the records were split and before any were selected, and a hidden-neuron "
            "ratio still counted all features."
        )
    kept_by_case: dict[tuple[int, str], list[str]] = {}
    for run in runs:
        if run.detection and (kept := run.detection.kept_features):
            kept_by_case.setdefault((len(kept), run.config.without), kept)
    for (count, without), features in kept_by_case.items():
        case = f" {setting_label('without', without)}" if without else ""
        sentences.append(f"For the first seed, the top {count} features{case} were {listed(features)}.")
    return sentences


def _each_kind(runs: Sequence[Run]) -> list[str]:
    by_job_type: dict[type[Job], list[Run]] = {}
    for run in runs:
        by_job_type.setdefault(type(run.job), []).append(run)
    sentences = [sentence for job_type, its_runs in by_job_type.items() for sentence in job_type.methods_text(its_runs)]
    return list(dict.fromkeys(reversed(sentences)))[::-1]  # one that several kinds share comes after them all


def _agents(runs: Sequence[Run]) -> list[str]:
    keys = [key for key in RunConfig.model_fields if key not in (*_SHARED_KEYS, "algorithm")]
    sentences = [*settings_prose(runs, ["algorithm"]), *_networks(runs), *settings_prose(runs, keys)]
    for name, digest in dict.fromkeys((run.training.reward_function, run.training.reward_hash) for run in runs):
        if name:
            learners = listed(run.learner for run in runs if run.training.reward_hash == digest)
            sentences.append(f"The rewards of {learners} came from the user's own function {name} ({digest}).")
    for run in runs:
        if run.status == "stopped":
            sentences.append(f"The training of run {run.id} was stopped early, after {run.training.updates:,} updates.")
    return sentences


def _networks(runs: Sequence[Run]) -> list[str]:
    """Of a user's algorithm, idsenv knows only what it found in the model."""
    built_in = [run for run in runs if METHODS[run.method].is_built_in]
    own = [run for run in runs if not METHODS[run.method].is_built_in]
    sentences = []
    if built_in:
        whose = "The built-in agent's" if own else "The agent's"
        sizes = listed((layer_sizes(run.training.hidden) for run in built_in), "or")
        sentences += [f"{whose} hidden layer sizes were {sizes}, with ReLU.", f"{whose} optimiser was Adam."]
    for run in own:
        if run.training.hidden:
            sentences.append(f"The {run.method} had hidden layer sizes {layer_sizes(run.training.hidden)}, with ReLU.")
    if names := listed(run.method for run in own):
        sentences.append(
            f"The user's code chose the network and optimiser of {names}, and settings of learning applied there only "
            "if that code read them."
        )
    return list(dict.fromkeys(sentences))


def _earlier_training(runs: Sequence[Run]) -> list[str]:
    sentences = []
    for run in runs:
        subject, final = ("The model", "the final model") if len(runs) == 1 else (f"Run {run.id}", f"run {run.id}")
        # A run that only examines a detector has that detector's settings, and so tells its history too.
        for stage in reversed(run.stages[:-1] if run.config.game == "detection" else []):
            before = f"{subject} went on from the weights and encoder of run {stage.run}"
            if stage.config:
                differences = stage.config.differences(run.config).items()
                changes = named({key: value for key, value in differences if key not in RULE_KEYS})
                recipe = f"differed from {final} in {changes}" if changes else f"the same settings as {final}"
                before += f", which had {stage.updates:,} updates and {recipe}"
            sentences.append(f"{before}.")
            subject = f"Run {stage.run}"
    for answered in runs[0].taught.answered:
        sentences.append(
            f"The model was given {answered.count:,} labels of new traffic in a review, and those records and their "
            f"copies were never scored: {_files(answered.parts)}."
        )
    if runs[0].taught.answered and runs[0].taught.answered[-1].repeats_small_classes:
        sentences.append(
            "The labels from review were repeated up to half the number of old records, and each small class was "
            "repeated up to the weight of two such labels, or of a quarter of them all if that was less."
        )
    for addition in runs[0].taught.additions:
        files = _files(addition.parts + addition.test_parts)
        sentences.append(f"Newly labelled traffic was mixed in, apart from its held-out records: {files}.")
    return sentences


def _rule(runs: Sequence[Run]) -> list[str]:
    sentences = []
    if any(run.data.protocol and FOUND_IN_VIEW in run.data.protocol.text for run in runs):
        sentences.append(f"Note that {FOUND_IN_VIEW}, so its scores on that file overestimate.")
    if any(run.detection and "matched" in run.detection.scores for run in runs):
        sentences.append(
            "The agent with its novelty guard was compared with the agent alone, whose alarm threshold was lowered "
            "until it raised as many false alarms on validation records."
        )
    if (rules := max(run.training.rules_scored for run in runs)) > 1:
        sentences.append(f"In all, {rules} decision rules were scored on test with one model's weights.")
    return sentences


def _notes(runs: Sequence[Run]) -> list[str]:
    """What the first seed said of itself, such as the rows that could not be tested."""
    first_seeds = (run for run in runs if run.config.split_seed == runs[0].config.split_seed)
    notes = dict.fromkeys(note for run in first_seeds if run.result for note in run.result.notes)
    return [f"{'A note of the run' if len(runs) == 1 else 'A note of a first repeat'}: {note}" for note in notes]


def _search(runs: Sequence[Run], described: Sequence[str]) -> list[str]:
    roles, sentences = {run.in_search for run in runs}, list(described)
    if "trial" in roles:
        sentences.append("A trial of a search is one of many, so a high score of it is partly luck.")
    if "finalist" in roles and not described:
        sentences.append("The settings were chosen on validation by a search, and then trained again on fresh seeds.")
    if "finalist" in roles and not all(run.is_agent for run in runs):
        sentences.append(UNEQUAL_HELP)
    return sentences


def _ranking(ranked_by: Metric) -> str:
    order = "highest" if ranked_by.higher_is_better else "lowest"
    return f"The ranking was by the mean {ranked_by.heading('validation')}, {order} first."


def _repeats(runs: Sequence[Run], ranked_by: Metric | None) -> list[str]:
    sentences = varied_prose(runs)
    if len(learners := dict.fromkeys(run.learner for run in runs if run.is_agent)) > 1:
        sentences.append(f"We compared these learners: {'; '.join(learners)}.")
    if sentences and not (ranked_by and ranked_by.is_time):
        sentences.append("Settings were ranked on validation records alone.")
    if ranked_by:
        sentences.append(_ranking(ranked_by))
    if len({run.config.without for run in runs}) > 2:
        sentences.append("Intervals for the effect of leaving features out had a Bonferroni correction.")
    seeds = sorted({(run.config.seed, run.config.split_seed) for run in runs})
    if len(seeds) > 1:
        sentences.append(f"Seeds (training/split) were {listed(f'{seed}/{split}' for seed, split in seeds)}.")
    if fold_correction(runs):
        sentences.append(f"Intervals were widened for the overlap of folds ({REFERENCES['nadeau2003'].short}).")
    return sentences
