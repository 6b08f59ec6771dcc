import shlex

import numpy as np
import pytest

from idsenv.analysis.figures import Figure
from idsenv.analysis.lessons import lessons
from idsenv.analysis.repeat import command_for
from idsenv.data import load_dataset
from idsenv.kinds import Continue, RecordTrace
from idsenv.store.plan import Plan
from tests.support import QUICK, drain, flows


def test_the_trace_is_what_a_real_agent_did(store, workspace):
    demo = workspace.datasets.get("demo")
    workspace.runs.submit(demo, QUICK.changed({"gamma": 0.5}), job=RecordTrace())
    drain(store)
    run = workspace.runs.latest_trace(demo)
    trace = workspace.runs.trace(run)
    for step in trace.decisions:
        assert step.record["label"] == trace.classes[step.truth]
        assert step.draw < step.epsilon or step.action == np.argmax(step.q_before)
        assert step.reward == (1 if step.action == step.truth else -1)
        assert step.target == pytest.approx(step.reward + 0.5 * step.best_next, abs=1e-5)
        assert step.q_after != step.q_before
    first, late = trace.decisions[0], trace.decisions[-12:]
    assert abs(first.q_after[first.action] - first.target) < abs(first.q_before[first.action] - first.target)
    assert sum(np.argmax(step.q_before) == step.truth for step in late) >= 9
    assert {question.truth for question in trace.questions} == set(range(5))


FINDINGS = {
    "gamma": "last loss rose",
    "exploration": "last reward fell",
    "width": "macro-F1 rose",
    "accuracy": "Data theft recall rose",
    "split": "accuracy rose",
    "costs": "attacks caught rose",
}


@pytest.mark.parametrize("name", [name for name in lessons() if name != "evasion"])
def test_a_lesson_shows_its_effect_on_the_demo_and_says_only_what_its_runs_show(store, workspace, name, monkeypatch):
    monkeypatch.setattr("idsenv.analysis.lessons._REPEATS", 4)
    shorter = lessons()[name].settings | {"episodes": 8 if name != "accuracy" else 40, "batch_size": 100}
    lesson = lessons()[name].model_copy(update={"settings": shorter, "in_response_game": None})
    demo = workspace.datasets.get("demo")
    study = lesson.start(workspace, demo)
    assert lesson.observe(workspace, workspace.runs.of_study(study.id))[1] == []
    drain(store)
    table, sentences = lesson.observe(workspace, workspace.runs.of_study(lesson.study(workspace, demo).id))
    assert FINDINGS[name] in " ".join(sentences)
    table = table.set_index("")
    for (key, *pair), sentence in zip(lesson.contrasts, sentences, strict=True):
        title = Figure.of(key).title(workspace.runs.of_study(study.id)[0], lesson.part)
        first, second = (table[title].iloc[n].split()[0] for n in pair)
        assert sentence.endswith(f": {first} to {second}.")
        assert (" rose" if float(first) > float(second) else " fell") not in sentence or first == second


def test_the_gamma_lesson_also_plays_the_response_game(store, workspace, monkeypatch, few_hosts):
    monkeypatch.setattr("idsenv.analysis.lessons._REPEATS", 3)
    monkeypatch.setattr("idsenv.analysis.lessons._DETECTOR", QUICK.changed({"episodes": 15}))
    lesson, demo = lessons()["gamma"], workspace.datasets.get("demo")
    ends = {"values": [0, 0.9], "names": ["gamma 0", "gamma 0.9"], "contrasts": [("mean_return", 0, 1)]}
    second = lesson.in_response_game.model_copy(update=ends | {"settings": {"episodes": 10}})
    lesson = lesson.model_copy(update={"settings": {"episodes": 1}, "in_response_game": second})
    lesson.start(workspace, demo)
    drain(store)
    defenders = workspace.runs.of_study(second.study(workspace, demo).id)
    assert "return rose" in second.observe(workspace, defenders)[1][0]
    assert "return needs more seeds" in second.observe(workspace, defenders[:2])[1][0]
    assert sum(plan.size for plan in lesson.all_plans(demo)) == len(workspace.runs.all())


def test_every_runs_command_repeats_it(store, workspace, cli, no_workers):
    stored = workspace.datasets.add(load_dataset(flows(3000)), "lab (2)")
    config = QUICK.changed({"hidden": "9x5", "hide": "scan", "seed": 3})
    study = workspace.studies.start(stored, Plan.of(config, {}, 1, ["naive-bayes"]))
    drain(store)
    first = workspace.runs.of_study(study.id)[0]
    workspace.linked.start(
        Continue.with_traffic(workspace.datasets.add(load_dataset(flows(seed=9)), "$(new)")), first, {"episodes": 2}
    )
    drain(store)
    workspace.datasets.choose(stored, workspace.datasets.load(stored).with_columns(ignore=["seconds"]))
    for run in workspace.runs.all():
        again = cli(*shlex.split(command_for(workspace, run))[1:])
        assert again.get("runs", [again])[-1]["test"] == run.result.test.model_dump()


def test_one_seed_of_the_lesson_on_hiding_shows_evasion_and_hardening(store, workspace, monkeypatch, short_search):
    monkeypatch.setattr("idsenv.analysis.lessons._REPEATS", 1)
    lesson = lessons()["evasion"]
    study = lesson.start(workspace, workspace.datasets.get("demo"))
    drain(store)
    table, _ = lesson.observe(workspace, workspace.runs.of_study(study.id))
    plain, hardened = map(float, table["recall under evasion"])
    assert plain + 0.05 < min(hardened, float(table["attacks caught"][0]))


def test_the_lesson_on_hiding_is_not_offered_where_the_attackers_columns_are_unknown(workspace):
    unknown = workspace.datasets.add(load_dataset(flows()))
    assert "what an attacker can raise" in lessons()["evasion"].why_unfit(unknown)
    assert lessons()["evasion"].fits(workspace.datasets.get("demo"))
