"""A test file among the training files, and what a change of one choice does to the others."""

import zipfile

import pytest

from idsenv.config import SettingsError, preset
from idsenv.data import load_dataset, make_split, summarise
from idsenv.data.extend import extend_split
from idsenv.env import IntrusionEnv, Traffic
from idsenv.errors import UserError
from tests.support import KDD_TEST, KDD_TRAIN, QUICK, flows, saved


def test_an_official_test_file_in_an_archive_is_known_by_its_records(nsl_kdd, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.write(KDD_TEST, "a.txt")
        archive.write(KDD_TRAIN, "b.txt")
    found, apart = (summarise(dataset) for dataset in (load_dataset(tmp_path / "both.zip"), nsl_kdd))
    assert found.notes[0].startswith("a.txt came with the training data")
    assert found.model_dump(exclude={"notes"}) == apart.model_dump(exclude={"notes"})


@pytest.mark.parametrize(
    ("names", "test"),
    [
        (["lab_train", "lab_test"], ["lab_test.csv"]),
        (["TestingSet", "TrainingSet"], ["TestingSet.csv"]),
        (["train", "latest", "pentest"], []),
        (["test1", "test2"], []),
    ],
)
def test_a_test_file_is_known_by_its_name_beside_a_training_file(tmp_path, names, test):
    dataset = load_dataset([saved(flows(seed=seed), tmp_path / f"{name}.csv") for seed, name in enumerate(names)])
    assert [part.name for part in dataset.origin.test_parts] == test
    assert len(dataset.train) == 300 * (len(names) - len(test))


def test_a_merge_into_a_renamed_class_follows_it():
    dataset = load_dataset(flows()).with_classes(merged={"flood": "DoS", "scan": "Flood"})
    assert list(summarise(dataset).classes) == ["normal", "DoS"]
    swapped = {"flood": "scan", "scan": "flood"}
    assert dataset.with_classes(merged=swapped).choices.labels.merged == swapped


def test_hiding_every_attack_is_refused_before_it_is_queued(workspace):
    dataset = workspace.datasets.add(load_dataset(flows()))
    assert dataset.trained_classes(preset(hide="Scan")) == ["normal", "flood"]
    with pytest.raises(SettingsError, match="Hide fewer"):
        workspace.runs.submit(dataset, preset(hide="scan; flood"))


def test_a_continued_runs_records_are_found_in_the_users_files(tmp_path):
    frames = {"a.csv": flows(), "b.csv": flows(seed=1), "new.csv": flows(seed=2)}
    first, second, new = (saved(frame, tmp_path / name) for name, frame in frames.items())
    records = extend_split(make_split(load_dataset([first, second])), load_dataset(new), QUICK).validation
    places = records.places()
    assert set(places["file"]) == set(frames)
    found = [frames[name]["seconds"][number - 1] for name, number in places.to_numpy()]
    assert found == list(records.frame["seconds"].iloc[records.rows])


@pytest.mark.parametrize("change", [{"task": "binary"}, {"test_on": "random"}, {"hide": "Flood"}])
def test_a_split_and_a_configuration_must_agree(demo, demo_split, change):
    from idsenv.agent import train

    other = QUICK.changed(change)
    for config, split in ((other, demo_split), (QUICK, make_split(demo, other))):
        with pytest.raises(UserError, match="make_split"):
            train(config, split)
        with pytest.raises(UserError, match="make_split"):
            IntrusionEnv(split, config)
    assert dict(IntrusionEnv(split).traffic.config).items() >= change.items()


def test_an_environment_on_shared_traffic_uses_its_own_configuration(demo_split):
    traffic = Traffic.of(demo_split)
    own = IntrusionEnv(traffic, preset(reward_missed_attack=-5)).traffic
    assert (own.rewards.min(), own.records.plain is traffic.records.plain) == (-5, True)
