import json

import pytest
from sklearn.tree import DecisionTreeClassifier

from idsenv.agent import train
from idsenv.data import Encoder, load_dataset, make_split, summarise
from idsenv.errors import UserError
from tests.support import DATA, QUICK

EXPECTED = json.loads((DATA / "expected.json").read_text(encoding="utf-8")) if DATA.is_dir() else {"absent": {}}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_reads_as_expected_and_trains(real_data, name):
    expected = EXPECTED[name]
    if expected.get("refused"):
        with pytest.raises(UserError, match=r"'dur' holds '5\.864\.748'\. A spreadsheet|header does not fit.*counters"):
            load_dataset(real_data / name)
        return
    dataset = load_dataset(real_data / name)
    summary = summarise(dataset)
    assert (summary.rows, summary.classes, summary.normal) == (
        expected["rows"],
        expected["classes"],
        expected["normal"],
    )
    assert set(expected["never_features"]) <= set(summary.ignored)
    if len(summary.classes) > 1:
        config = QUICK.changed({"class_balance": "none", "episodes": 8})
        split = make_split(dataset, config)
        tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(*split.arrays("train"))
        floor = tree.score(*split.arrays("test")) - 0.05 - 2 / len(split.test) ** 0.5
        assert train(config, split).report.test.accuracy > floor
    if "Fridge" in name:
        assert round(summary.best_accuracy, 2) == 0.58


def test_nsl_kdd(nsl_kdd):
    split, summary = make_split(nsl_kdd), summarise(nsl_kdd)
    assert (len(split.features), Encoder.fit(nsl_kdd.train, None, split.features, "minmax").width) == (41, 122)
    assert (len(summary.test_only_names), sum(summary.test_only_names.values())) == (17, 3750)


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("nsl-kdd/KDDTest+.txt", "official"),
        ("wild/nslkdd_42col_NSL_KDD_Test.csv", "official"),
        ("wild/nslkdd_header_kdd_test.csv", "supplied"),
        ("wild/nslkdd_KDDTest+.xlsx", "supplied"),
    ],
)
def test_the_official_file_is_known_by_its_records(real_data, name, protocol):
    split = make_split(load_dataset(real_data / "nsl-kdd/KDDTrain+_20Percent.txt", real_data / name))
    assert split.protocol.name == protocol
    assert set(split.test.classes) == {"Normal", "DoS", "Probe", "R2L", "U2R"}


def listed(folder):
    path = DATA / folder / "expected.json"
    return {f"{folder}/{name}": right for name, right in json.loads(path.read_text()).items()} if path.exists() else {}


REPORTED = listed("reported") | listed("more") or {"absent": {}}


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_file_reads_as_expected(real_data, cli, name):
    expected = REPORTED[name]
    if "stray_cell" in name:
        assert "1048576 is filled" in cli("inspect", real_data / name, fails=True)
        return
    found = cli("inspect", real_data / name, *expected.get("options", []))
    found["normal_rows"] = found["classes"].get(found["normal"])
    for key in {"rows", "normal_rows", "classes", "label"} & expected.keys():
        assert found[key] == expected[key], key
    assert set(expected.get("features", [])) <= set(found["features"])
    assert not set(expected.get("never_features", [])) & set(found["features"])
    first = load_dataset(real_data / name).train.iloc[0]
    assert all(first[column] == value for column, value in expected.get("first", {}).items())
    assert all(str(first[column]) != f"{value:.1f}" for column, value in expected.get("not_first", {}).items())
