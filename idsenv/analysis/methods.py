"""A methods paragraph: what a reader needs to repeat a run or a study."""

from collections.abc import Sequence

from idsenv import __version__
from idsenv.config import RunConfig, nearest_preset
from idsenv.data.table import Part
from idsenv.store import Run, StoredDataset
from idsenv.store.run import AGENT, BASELINES
from idsenv.store.studies import varying

PAPERS = {
    "gulmez-2021": 'Gülmez and Angin, "A Study on the Efficacy of Deep Reinforcement Learning for Intrusion '
    'Detection", 2021',
    "alavizadeh-2022": 'Alavizadeh, Alavizadeh and Jang-Jaccard, "Deep Q-Learning Based Reinforcement Learning '
    'Approach for Network Intrusion Detection", 2022',
}


def methods(runs: Sequence[Run], dataset: StoredDataset) -> str:
    """For finished runs that share their data and protocol."""
    agents = [run for run in runs if run.method == AGENT]
    sentences = [*_data(runs[0], dataset), *(_agent(agents) if agents else [])]
    if baselines := dict.fromkeys(BASELINES[run.method] for run in runs if run.method != AGENT):
        sentences.append(f"Baselines from scikit-learn had the same splits and encoder: {', '.join(baselines)}.")
    seeds = sorted({(run.config.seed, run.config.split_seed) for run in runs})
    sentences += [
        f"Seeds (training/split) were {', '.join(f'{seed}/{split}' for seed, split in seeds)}.",
        "The encoder was fitted on training records alone. Each final model was scored once on test.",
    ]
    preset = nearest_preset(runs[0].config)
    papers = [PAPERS[preset]] if preset in PAPERS else list(PAPERS.values())
    return " ".join([*sentences, f"References: {'; '.join(filter(None, [*papers, dataset.summary.citation]))}."])


def _files(parts: list[Part]) -> str:
    return ", ".join(
        f"{part.name} ({part.rows:,} rows{f', SHA-256 {part.sha256}' * bool(part.sha256)})" for part in parts
    )


def _data(run: Run, dataset: StoredDataset) -> list[str]:
    origin, choices, labels = dataset.origin, run.choices, run.choices.labels
    assert labels is not None and run.protocol is not None
    uses_test_file = origin.test_parts and run.config.test_on == "dataset"
    counts = ", ".join(f"{count:,} {part}" for part, count in run.records.items())
    left_out = "; ".join(f"{name} ({reason})" for name, reason in choices.ignored.items()) or "none"
    is_given = not run.protocol.name.startswith("random")
    held_out = "Validation" if is_given else "Validation and test"
    kinds = ", ".join(f"{name} as {kind}" for name, kind in choices.kinds.items())
    optional = {
        f"Kept although flagged as leaks: {', '.join(choices.overruled)}.": choices.overruled,
        f"Types set by choice: {kinds}.": choices.kinds,
        f"Merged classes: {', '.join(f'{old} into {new}' for old, new in labels.merged.items())}.": labels.merged,
        f"Classes left out: {', '.join(labels.left_out)}.": labels.left_out,
        f"A stratified subsample of about {choices.sample or 0:,} records was used.": choices.sample,
        f"{held_out} records were distinct, and their copies were removed from training.": choices.split != "repeats",
        f"The test records were scored as given; {dataset.summary.test_also_in_training:,} of them also occur in the "
        "training data.": is_given and dataset.choices == choices,
        "The test records were scored as given, so some may also occur in training.": is_given
        and dataset.choices != choices,
    }
    return [
        f"The {'synthetic ' * origin.synthetic}data was {_files(origin.parts)}"
        + (f", with {_files(origin.test_parts)} for testing." if uses_test_file else "."),
        f"The label was '{labels.column}', with classes {', '.join(run.classes)}.",
        f"Columns left out: {left_out}.",
        f"Test protocol: {run.protocol.text}. Records, for the first seed: {counts}.",
        *(sentence for sentence, applies in optional.items() if applies),
    ]


def _agent(runs: Sequence[Run]) -> list[str]:
    keys = [key for key in RunConfig.model_fields if key not in ("seed", "split_seed")]
    varied = [key for key in varying([run.config for run in runs]) if key in keys]
    fixed = [
        f"{key}={value}"
        for key, value in runs[0].config
        if key in keys and key not in varied and value not in (None, "")
    ]
    widths = ", ".join(dict.fromkeys("x".join(map(str, run.hidden)) for run in runs))
    sentences = [
        f"A deep Q-network (Stable-Baselines3, through idsenv {__version__}) with hidden widths {widths} was trained "
        f"with Adam on the squared Bellman error, with {', '.join(fixed)}."
    ]
    if stopped := [run for run in runs if run.status == "stopped"]:
        sentences.append(f"Training was stopped early, after {stopped[0].updates:,} updates.")
    if (first := runs[0]).parent and first.kind == "continue":
        added = "".join(f", with {_files(addition.parts)} mixed in" for addition in first.additions)
        sentences.append(f"It went on from the weights and encoder of run {first.parent} (see its own methods){added}.")
    if any(run.agent_test for run in runs):
        sentences.append(
            "A novelty guard also raised alarms, by Mahalanobis distance to the nearest k-means prototype of normal "
            "training records, calibrated on other normal training records."
        )
    if first.rules_scored > 1:
        sentences.append(f"In all, {first.rules_scored} decision rules were scored on test with these weights.")
    if varied:
        axes = (
            f"{key} in {{{', '.join(dict.fromkeys(str(getattr(run.config, key)) for run in runs))}}}" for key in varied
        )
        sentences.append(f"We varied {' and '.join(axes)}, and ranked settings on validation records alone.")
    return sentences
