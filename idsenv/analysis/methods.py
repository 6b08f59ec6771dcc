"""A methods paragraph: what a reader needs to repeat a run or a study."""

import math
from collections.abc import Sequence

from idsenv.analysis.prose import inputs_prose, listed, settings_prose
from idsenv.config import VARIANT_KEYS, RunConfig, nearest_preset
from idsenv.data.reading.layouts import KDD, UNSW, UNSW_RAW
from idsenv.data.reading.table import Part
from idsenv.detector.guard import FOUND_IN_VIEW
from idsenv.methods import BASELINES, METHODS, OWN_MODEL
from idsenv.references import REFERENCES
from idsenv.settings import fact_of
from idsenv.store import Run
from idsenv.store.plan import varying

PAPERS = {"gulmez-2021": "gulmez2021", "alavizadeh-2022": "alavizadeh2022"}  # each preset's reference
_DATA_WORKS = {KDD.name: "tavallaee2009", UNSW.name: "moustafa2015", UNSW_RAW.name: "moustafa2015"}
_BALANCE_WORKS = {"adversarial": "caminero2019", "smote": "chawla2002"}


def methods(runs: Sequence[Run]) -> str:
    """For finished runs that share their data and protocol. It reads their records alone, never today's dataset."""
    agents = [run for run in runs if run.is_agent]
    baselines = [run for run in runs if run.method in BASELINES]
    sentences = [*_data(runs[0]), *_choices(runs[0])]
    if runs[0].kind == "defend":
        sentences += _response_game(runs[0])
    else:
        sentences += inputs_prose(runs)
    if agents:
        sentences += [*_agents(agents), *_earlier_training(agents), *_rule(agents)]
    if baselines:
        sentences += _baselines(baselines)
    if own_models := dict.fromkeys(run.learner for run in runs if run.method == OWN_MODEL):
        sentences.append(f"These were trained outside idsenv, and scored on the same records: {', '.join(own_models)}.")
    seeds = sorted({(run.config.seed, run.config.split_seed) for run in runs})
    sentences += [
        f"Seeds (training/split) were {listed([f'{seed}/{split}' for seed, split in seeds])}.",
        "The encoder was fitted on training records alone. Each final model was scored once on test.",
    ]
    works = [REFERENCES[key].long for key in cited_works(runs)]
    return " ".join([*sentences, f"References: {'; '.join(works)}."])


def cited_works(runs: Sequence[Run]) -> list[str]:
    """The keys of the references for these runs' methods and data."""
    preset = nearest_preset(runs[0].config)
    keys = [PAPERS[preset]] if preset in PAPERS else list(PAPERS.values())
    if runs[0].kind == "defend":
        keys = ["hammar2021", "page1954"]
    for run in runs:
        keys.append(METHODS[run.method].reference)
        if run.is_agent:
            changed = run.config.in_effect().differences(RunConfig())
            keys += ["raffin2021", *(fact_of(key, "cite") for key in changed if key != "bins")]
        if run.kind != "defend":
            keys.append(fact_of("bins", "cite") if run.config.bins else "")
            keys.append(_BALANCE_WORKS.get(run.class_balance, ""))
            keys.append("ledoit2004" if run.agent_test and run.config.guard == "gaussian" else "")
    keys.append("aouini2022" if runs[0].data.origin.meter else "")
    keys.append(_DATA_WORKS.get(runs[0].data.layout or "", ""))
    return list(filter(None, dict.fromkeys(keys)))


def _files(parts: list[Part]) -> str:
    def described(part: Part) -> str:
        checksum = f", SHA-256 {part.sha256}" if part.sha256 else ""
        sampled = f" sampled from {part.sampled_from:,}" if part.sampled_from else ""
        return f"{part.name} ({part.rows:,} rows{sampled}{checksum}{f'; {part.read_as}' if part.read_as else ''})"

    return ", ".join(map(described, parts))


def _data(run: Run) -> list[str]:
    origin, labels = run.data.origin, run.choices.labels
    assert labels is not None and run.protocol is not None
    data = f"The {'synthetic data' if origin.synthetic else 'data'} was {_files(origin.parts)}"
    if origin.test_parts and run.config.test_on == "dataset":
        data += f", with {_files(origin.test_parts)} for testing"
    counts = ", ".join(f"{count:,} {part}" for part, count in run.records.items())
    sentences = [
        f"{data}.",
        f"The label was '{labels.column}', with classes {', '.join(run.classes)}.",
        f"Test protocol: {run.protocol.text}. Records, for the first seed: {counts}.",
    ]
    is_test_given = run.protocol.name in ("official", "supplied", "by-file")
    if run.protocol.name == "by-time":
        sentences.append(
            "Later records that repeat an earlier one were not scored. Validation records were earlier ones."
        )
    elif run.choices.split != "repeats" or run.protocol.name == "k-fold":
        held_out = "Validation" if is_test_given else "Validation and test"
        sentences.append(f"{held_out} records were distinct, and their copies were removed from training.")
    if is_test_given and (copies := run.data.test_also_in_training) is not None:
        sentences.append(f"The test records were scored as given; {copies:,} of them also occur in the training data.")
    elif is_test_given:
        sentences.append("The test records were scored as given, so some may also occur in training.")
    return sentences


def _choices(run: Run) -> list[str]:
    choices, labels = run.choices, run.choices.labels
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


def _agents(runs: Sequence[Run]) -> list[str]:
    varied = [key for key in varying([run.config for run in runs]) if key not in ("seed", "split_seed")]
    versions = " and ".join(dict.fromkeys(run.version for run in runs))
    algorithms = (METHODS[name] for name in dict.fromkeys(run.method for run in runs))
    sentences = [f"The {method.title} was {method.description}." for method in algorithms]
    sentences += settings_prose(runs, varied)
    if stopped := [run for run in runs if run.status == "stopped"]:
        sentences.append(f"Training was stopped early, after {stopped[0].updates:,} updates.")
    if len(learners := list(dict.fromkeys(run.learner for run in runs))) > 1:
        sentences.append(f"We compared these learners: {'; '.join(learners)}.")
    if axes := [key for key in varied if key not in VARIANT_KEYS]:
        settings = dict.fromkeys(_settings({key: getattr(run.config, key) for key in axes}) for run in runs)
        if len(settings) < math.prod(len({getattr(run.config, key) for run in runs}) for key in axes):
            sentences.append(f"We tried these settings: {'; '.join(settings)}.")
        else:
            sentences.append(f"We varied {listed([f'the {_title(key)} ({_values(runs, key)})' for key in axes])}.")
    if varied:
        sentences.append("Settings were ranked on validation records alone.")
    return [*sentences, f"The software was idsenv {versions}."]


def _response_game(run: Run) -> list[str]:
    config = run.config
    return [
        f"Simulated hosts were seen through the detector of run {run.parent} ('{run.detector}'), with its real errors.",
        f"Each host sent {config.host_flows} flows, and {config.attacker_share:.0%} of hosts were taken over in their "
        f"first half. From then on, {1 - config.stealth:.0%} of a host's flows were records of one attack class.",
        f"A clean flow earned {config.clean_reward:g} and a block cost {config.block_cost:g}. Each flow cost "
        f"{config.damage_cost:g} once {config.harmless_flows} had passed since a takeover.",
        "The agent learned, and the rules were tuned by a grid search, on hosts made of validation records. Test hosts "
        "were made of test records.",
    ]


def _earlier_training(runs: Sequence[Run]) -> list[str]:
    sentences = []
    for run in (run for run in runs if run.earlier):
        subject = "It" if len(runs) == 1 else f"Run {run.id}"
        for stage in reversed(run.earlier):
            before = f"{subject} went on from the weights and encoder of run {stage.run}"
            if stage.config:
                changes = _settings(stage.config.differences(run.config))
                before += f", which had {stage.updates:,} updates and " + (
                    f"differed in these settings: {changes}" if changes else "the same settings"
                )
            sentences.append(f"{before}.")
            subject = "That run"
    for answered in runs[0].answered:
        sentences.append(
            f"It was given {answered.count:,} labels of new traffic in a review: {_files(answered.parts)}. Those "
            "records and their copies were never scored."
        )
    for addition in runs[0].additions:
        files = _files(addition.parts + addition.test_parts)
        sentences.append(f"Newly labelled traffic was mixed in, apart from its held-out records: {files}.")
    return sentences


def _rule(runs: Sequence[Run]) -> list[str]:
    sentences = []
    for guard, budget in dict.fromkeys((run.config.guard, run.config.novelty_budget) for run in runs if run.agent_test):
        normal = "one Ledoit-Wolf Gaussian" if guard == "gaussian" else "the nearest k-means prototype"
        sentences.append(
            f"A novelty guard also raised alarms, by Mahalanobis distance to {normal} of normal training records. It "
            f"was calibrated to flag {100 * budget:g}% of other normal training records."
        )
    if any(run.protocol and FOUND_IN_VIEW in run.protocol.text for run in runs):
        sentences.append(f"Note that {FOUND_IN_VIEW}, so its scores on that file overestimate.")
    if any(run.matched_test for run in runs):
        sentences.append(
            "It is compared with the agent alone, whose alarm threshold was lowered until it raised as many false "
            "alarms on validation records."
        )
    if (rules := max(run.rules_scored for run in runs)) > 1:
        sentences.append(f"In all, {rules} decision rules were scored on test with these weights.")
    return sentences


def _baselines(runs: Sequence[Run]) -> list[str]:
    balances = list(dict.fromkeys(run.class_balance for run in runs))
    balancing = "no class balancing"
    if balances != ["none"]:
        balancing = f"class balancing ({' or '.join(balances)}) as sample weights"
    names = listed(list(dict.fromkeys(run.learner for run in runs)))
    sentences = [f"The baselines had the same splits and encoder, and {balancing}: {names}."]
    if any(run.config.bins and METHODS[run.method].bins == "none" for run in runs):
        sentences.append("Models made of trees got no bins, since they choose their own borders.")
    networks = [METHODS[name] for name in dict.fromkeys(run.method for run in runs) if not METHODS[name].is_quick]
    return sentences + [f"The {method.title} had {method.description}." for method in networks]


def _title(key: str) -> str:
    title = str(RunConfig.model_fields[key].title).replace(" (gamma)", "")
    return title if title[1].isupper() or title[1].isdigit() else title[0].lower() + title[1:]


def _settings(values: dict[str, object]) -> str:
    return listed([f"{_title(key)} ({value})" for key, value in values.items() if value not in (None, "")])


def _values(runs: Sequence[Run], key: str) -> str:
    values = (getattr(run.config, key) for run in runs if run.config.applies(key))
    return ", ".join(dict.fromkeys(str(value) or "nothing" for value in values if value is not None))
