"""The search for additions that hide an attack."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from idsenv.data.attacker import Attacker
from idsenv.detector import evasion
from idsenv.detector.alarm_strength import AlarmStrength, tried
from idsenv.detector.evasion import Judge, SampledAttacks, search, search_at_random
from idsenv.detector.evasion_report import BUDGETS, ClassEvasion, Evasion
from idsenv.errors import UserError


@pytest.fixture(scope="module", autouse=True)
def few_attacks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evasion, "MOST_ATTACKS", 60)
        yield


@pytest.fixture(scope="module")
def attacker(demo_split):
    return Attacker.fit(demo_split, "seconds; bytes_sent; bytes_received; packets_received; recent_connections")


@pytest.fixture(scope="module")
def found(demo_model, attacker, demo_split, few_attacks):
    return search(demo_model.detector, attacker, demo_split.test)


def test_recall_never_rises_and_the_whole_search_is_stronger_than_its_random_tries(found):
    for own in found.classes.values():
        assert own.caught == sorted(own.caught, reverse=True)
        assert own.caught_at_random == sorted(own.caught_at_random, reverse=True)
        assert own.caught[0] == own.caught_at_random[0]
        assert np.less_equal(own.caught, own.caught_at_random).all()
    assert any(own.caught != own.caught_at_random for own in found.classes.values())
    assert max(found.needed.values()) <= found.evaded <= sum(found.needed.values())
    assert Evasion.model_validate_json(found.model_dump_json()) == found


def test_every_success_keeps_to_its_limits_and_needs_each_of_its_columns(demo_model, attacker, demo_split, monkeypatch):
    monkeypatch.setattr(evasion, "_report", lambda _, found, __: found)
    detector = demo_model.detector.with_rule(0.1, 0.02)
    successes = search(detector, attacker, demo_split.test)
    successes.drop_needless_additions()
    rows = successes.evaded_rows
    before, additions = successes.attacks.frame.iloc[rows], successes.additions[rows]
    after = attacker.raised(before, additions)
    assert len(rows) > 5
    assert (detector.verdicts(before) != detector.normal).all()
    assert (detector.verdicts(after) == detector.normal).all()
    assert ((additions >= 0) & (additions <= successes.budgets[rows, None] * attacker.units)).all()
    assert (after[list(attacker.whole)].fillna(0) % 1 == 0).all(axis=None)
    for column, spared in enumerate(1 - np.eye(len(attacker.columns))):
        is_used = additions[:, column] > 0
        assert (detector.verdicts(attacker.raised(before, additions * spared))[is_used] != detector.normal).all()


def test_the_example_is_a_held_out_attack_that_gets_through(found, demo_model, demo_split):
    example, detector = found.example, demo_model.detector
    records = pd.concat([demo_split.test.frame.iloc[[example.row]]] * 2, ignore_index=True)
    for name in example.changed:
        assert records.loc[0, name] == example.before[name]
        records.loc[1, name] = example.after[name]
    assert example.row in demo_split.test.rows
    assert set(example.changed) <= {*found.columns, *found.derived}
    assert [detector.classes[code] for code in detector.verdicts(records)] == [
        example.verdict_before,
        example.verdict_after,
    ]
    assert example.verdict_before != example.verdict_after == demo_split.labels.normal


def test_the_guard_must_be_passed_too(demo_model, attacker, demo_split):
    blind = demo_model.detector.with_rule(1e6, 0)
    alone, guarded = (search(own, attacker, demo_split.test) for own in (blind, blind.with_rule(1e6, 0.05)))
    assert (alone.recall(0).hits, alone.example) == (0, None)
    assert guarded.recall(0).hits > guarded.recall(100).hits > 0


@pytest.mark.parametrize("rule", [(0.2, 0), (1e6, 0.05), (0, 0.05)])
def test_the_quick_strength_follows_the_verdicts_and_its_gradient_follows_it(rule, demo_model, attacker, demo_split):
    detector = demo_model.detector.with_rule(*rule)
    attacks = SampledAttacks(Judge.of(detector), attacker, demo_split.test)
    rows, strength = np.arange(len(attacks.rows)), AlarmStrength(detector, attacker, attacks.frame)
    tries = np.random.default_rng(0).random((len(rows), 1, len(attacker.columns))) ** 4 * attacker.units
    alarms = detector.verdicts(tried(attacker, attacks.frame, rows, tries)) != detector.normal
    assert 0 < alarms.mean() < 1
    assert ((strength(rows, tries)[:, 0] > 0) == alarms).all()
    real = strength(rows, tries * 1.01) - strength(rows, tries)
    assert np.corrcoef(real[:, 0], strength.changes(rows, tries[:, 0], tries * 1.01)[:, 0])[0, 1] > 0.95


def test_a_model_that_only_gives_verdicts_gets_the_same_random_tries(found, demo_model, attacker, demo_split):
    detector = demo_model.detector
    other = search(replace(detector, layers=[], own_network=detector.q_values), attacker, demo_split.test)
    assert (other.is_random_only, found.is_random_only) == (True, False)
    assert [own.caught for own in other.classes.values()] == [own.caught_at_random for own in found.classes.values()]


def test_each_class_counts_by_its_size_before_sampling(found, demo_split):
    assert found.sampled < found.attacks == (demo_split.test.classes != demo_split.labels.normal).sum()
    steps = len(BUDGETS)
    classes = {
        "common": ClassEvasion(attacks=900, sampled=50, caught=[50] * steps, caught_at_random=[50] * steps),
        "rare": ClassEvasion(attacks=100, sampled=50, caught=[0] * steps, caught_at_random=[0] * steps),
    }
    assert found.model_copy(update={"classes": classes}).recall().value == 0.9


def test_a_search_can_be_stopped_and_needs_attacks(demo_model, attacker, demo_split):
    detector, test = demo_model.detector, demo_split.test
    assert search(detector, attacker, test, should_stop=lambda: True) is None
    assert search_at_random(Judge.of(detector), attacker, test, should_stop=lambda: True) is None
    with pytest.raises(UserError, match="no attacks"):
        search(detector, attacker, test.where(np.asarray(test.classes == demo_split.labels.normal)))
