"""What an attacker can raise, what follows from it, and training on raised copies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from idsenv import load_dataset, make_split, preset, train
from idsenv.data.answers import with_answers
from idsenv.data.attacker import Attacker, default_controls, other_controls
from idsenv.data.controls import controls_of
from idsenv.data.frames import in_memory
from idsenv.data.reading.flow_tools import COMMON_FEATURES
from idsenv.data.reading.layouts import KDD, KYOTO, UNSW, UNSW_RAW
from idsenv.data.reading.meter import FEATURES
from idsenv.data.training_set import training_set
from idsenv.env.traffic import Episodes, Traffic
from idsenv.errors import UserError

DURATION, PACKETS, BYTES = "Flow Duration", "Tot Fwd Pkts", "TotLen Fwd Pkts"


def with_derived(flows):
    mean = flows[BYTES] / flows[PACKETS]
    return flows.assign(**{
        "Flow Byts/s": (flows[BYTES] + flows["TotLen Bwd Pkts"]) / flows[DURATION] * 1e6,
        "Flow IAT Mean": flows[DURATION] / (flows[PACKETS] + flows["Tot Bwd Pkts"] - 1),
        "Fwd Pkt Len Mean": mean,
        "Subflow Fwd Byts": flows[BYTES],
    })  # fmt: skip


@pytest.fixture(scope="module")
def flows():
    """Synthetic flows under the names of CSE-CIC-IDS2018. A few last no time, so their rate is infinite."""
    rng, names = np.random.default_rng(0), [DURATION, PACKETS, BYTES, "Tot Bwd Pkts", "TotLen Bwd Pkts"]
    table = pd.DataFrame(rng.integers(1, [9000, 9, 900, 9, 900], (400, 5)), columns=names, dtype=float)
    table.loc[::20, DURATION] = 0
    table = with_derived(table)
    table["Fwd Pkt Len Min"], table["Fwd Pkt Len Max"] = table["Fwd Pkt Len Mean"] // 2, table[BYTES]
    return make_split(load_dataset(table.assign(Label=rng.choice(["Benign", "Bot", "DoS"], 400, p=[0.6, 0.3, 0.1]))))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (KDD.columns, ["duration", "src_bytes"]),
        (UNSW.columns, ["dur", "spkts", "sbytes"]),
        (UNSW_RAW.columns, ["dur", "Spkts", "sbytes"]),
        (KYOTO.columns[:14], ["Duration", "Source bytes"]),
        (FEATURES, ["bidirectional_duration_ms", "src2dst_packets", "src2dst_bytes"]),
        (COMMON_FEATURES, ["duration_seconds", "src_packets", "src_ip_bytes"]),
        (["duration", "proto", "packets", "bytes"], []),
        (["temperature", "duration", "src_bytes"], []),
    ],
)
def test_only_a_known_layout_has_defaults(names, expected):
    assert default_controls(names) == expected
    assert not set(other_controls(names, expected)) & set(expected)


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), budget=st.sampled_from([0.1, 1, 100]))
def test_raised_records_keep_to_the_limits_and_stay_consistent(flows, seed, budget):
    attacker, before, rng = Attacker.fit(flows), flows.test.to_frame(), np.random.default_rng(seed)
    additions = rng.uniform(-1, 1, (len(before), 3)) * budget * attacker.units
    after = attacker.raised(before, additions)
    added = (after[attacker.columns] - before[attacker.columns]).to_numpy()
    assert ((added >= 0) & (added <= additions.clip(0)) & (added % 1 == 0)).all() and added.any()
    timed = after[after[DURATION] > 0]
    pd.testing.assert_frame_equal(timed, with_derived(timed))
    assert after["Fwd Pkt Len Mean"].between(after["Fwd Pkt Len Min"], after["Fwd Pkt Len Max"]).all()
    assert after[~added.any(axis=1)].equals(before[~added.any(axis=1)])


@pytest.mark.parametrize("file", ["cicids2017_sample.csv", "unsw_raw_with_header.csv"])
def test_the_formulas_describe_real_files(real_data, file):
    table = in_memory(load_dataset(real_data / "wild" / file).train)
    # These depend on single packets, so they can only move with their formulas.
    inexact = ("Packet Length Mean", "Fwd IAT Total", "Sintpkt")
    exact = [item for item in controls_of(table).formulas if item.relation == "equal" and item.column not in inexact]
    assert len(exact) >= 3
    for formula in exact:
        computed = formula.compute(*(table[name] for name in formula.sources))
        is_close = np.isclose(table[formula.column], computed, rtol=0.02, atol=0.5)
        assert is_close[np.isfinite(computed)].mean() > 0.85, formula.column


def test_a_missing_value_stays_missing_unless_zeek_means_zero():
    zeek = {"duration": [np.nan, 1.5] * 50, "proto": "tcp", "label": ["Benign"] * 50 + ["Scan"] * 50}
    zeek |= {name: np.arange(100) * 7 % 31 for name in ("orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes")}
    table, additions = pd.DataFrame(zeek), np.array([[2.0], [2.0], [0.0]])
    for known, first in ((table, 2), (table[["duration", "orig_pkts", "label"]], np.nan)):
        attacker = Attacker.fit(make_split(load_dataset(known)), "duration")
        np.testing.assert_array_equal(attacker.raised(known[:3], additions)["duration"], [first, 3.5, np.nan])


def test_a_unit_is_the_usual_value_in_normal_training_records(demo_split):
    records = demo_split.train.to_frame().query("true_class == 'Normal' and failed_logins > 0")
    assert Attacker.fit(demo_split, "Failed logins").units.tolist() == [records["failed_logins"].median()]


def test_wrong_columns_are_refused(demo_split):
    unknown = make_split(load_dataset(demo_split.dataset.train[["error_rate", "seconds", "label"]][:300]))
    for split, names, message in (
        (demo_split, "service", "text"),
        (demo_split, "x", "no feature"),
        (unknown, "", "Name"),
    ):
        with pytest.raises(UserError, match=message):
            Attacker.fit(split, names)


@pytest.mark.parametrize("balance", ["none", "adversarial", "smote"])
def test_hardening_adds_a_raised_copy_of_each_attack_which_the_reward_sees(flows, balance):
    config, seen = preset(class_balance=balance, steps_per_episode="pass", without=DURATION), []

    def reward(records, true_classes, verdicts):
        seen.append(records)
        return verdicts == true_classes

    plain, hardened = Traffic.of(flows, config), Traffic.of(flows, config.changed({"harden": 10}), reward=reward)
    copies = np.arange(len(plain.truth), len(hardened.truth))
    assert np.bincount(hardened.truth[copies]).tolist() == [0, *np.bincount(plain.truth)[1:]]
    assert np.array_equal(hardened.records.plain[: len(plain.truth)], plain.records.plain)
    assert np.isin(Episodes(hardened, 200, 1, np.random.default_rng(0)).shown, copies).any()

    hardened.rewards_for(copies, hardened.truth[copies], hardened.truth[copies])
    assert np.array_equal(hardened.encoder.plain(seen[-1]), hardened.records.plain[copies])
    assert seen[-1][DURATION].max() > 9000  # which the model does not read


def test_a_review_hardens_through_a_column_that_the_model_does_not_read(flows):
    config = preset(harden=10, without=DURATION)
    encoder = flows.encoder(config)
    reviewed = with_answers(flows, [(flows.dataset, {1: "Bot"})], encoder.features)
    assert Attacker.fit(reviewed).columns == [DURATION, PACKETS, BYTES]
    assert np.isfinite(training_set(reviewed, config, encoder).inputs.plain).all()


def test_hardening_changes_the_weights_and_not_the_encoder(flows):
    config = preset(episodes=1, steps_per_episode=5)
    plain, hardened = (train(config.changed({"harden": budget}), flows).detector for budget in (0, 10))
    assert plain.encoder == hardened.encoder
    assert not np.array_equal(plain.layers[0][0], hardened.layers[0][0])
