"""The hidden neurons' figures, held against really switching neurons off."""

from dataclasses import replace

import numpy as np
import pytest

from idsenv.data.inputs import Inputs
from idsenv.detector import neurons as module
from idsenv.detector.network import activations
from idsenv.detector.neurons import neurons_of, outputs_of


@pytest.fixture(scope="module")
def agent(demo_model):
    return demo_model.detector.agent_alone().with_rule(alarm_threshold=0.3, novelty_budget=0)


@pytest.fixture(scope="module")
def records(demo_split):
    """So few of each class that all of them are in the sample."""
    return demo_split.validation.where(np.arange(0, len(demo_split.validation), 12)[:200]).alone()


def changed_without(agent, records, off):
    """`off` gives the neurons of each layer."""
    layers = [(weights.copy(), biases) for weights, biases in agent.layers]
    for depth, neurons in off.items():
        layers[depth + 1][0][:, neurons] = 0
    return replace(agent, layers=layers).verdicts(records.frame) != agent.verdicts(records.frame)


def test_each_loss_is_that_of_the_network_without_the_neuron(agent, records):
    neurons = neurons_of(agent, records)
    assert neurons.records == len(records)
    for depth, layer in enumerate(neurons.layers):
        assert layer.is_exact and layer.changed.any()
        for neuron in np.argsort(-layer.strength)[:5]:
            changed = changed_without(agent, records, {depth: [neuron]})
            assert layer.changed[neuron].tolist() == [changed[records.classes == name].sum() for name in neurons.sample]


def test_copies_of_neurons_add_no_useful_ones(agent, records):
    *first, (weights, biases), (last_weights, last_biases) = agent.layers
    copied = (np.tile(weights, (10, 1)), np.tile(biases, 10))
    shared = (np.tile(last_weights, 10) / 10, last_biases)
    before, after = neurons_of(agent, records), neurons_of(replace(agent, layers=[*first, copied, shared]), records)
    assert 0 < before.useful == after.useful < before.total - before.silent


def test_a_network_with_one_verdict_has_no_useful_neuron(agent, records):
    neurons = neurons_of(agent.with_rule(alarm_threshold=100, novelty_budget=0), records)
    assert neurons.useful == 0 and neurons.sentence.startswith("No hidden neuron does useful work")


def test_added_neurons_that_never_fire_are_counted_and_are_not_useful(agent, records):
    *first, (weights, biases), (last_weights, last_biases) = agent.layers
    wider = (np.pad(weights, [(0, 7), (0, 0)]), np.pad(biases, (0, 7), constant_values=-1))
    last = (np.pad(last_weights, [(0, 0), (0, 7)], constant_values=1), last_biases)
    before, after = neurons_of(agent, records), neurons_of(replace(agent, layers=[*first, wider, last]), records)
    assert (after.silent, after.useful) == (before.silent + 7, before.useful)
    assert f"and {after.silent} never fire on the {len(records)} records" in after.sentence


def test_a_layer_too_large_to_try_is_estimated_and_says_so(agent, records, monkeypatch):
    exact = neurons_of(agent, records).layers[-1].changed.sum(axis=1)
    monkeypatch.setattr(module._ForwardPass, "work_of_trying_each", lambda *_: np.inf)
    estimated = neurons_of(agent, records).layers[-1]
    assert not estimated.is_exact
    assert np.corrcoef(exact, estimated.changed.sum(axis=1))[0, 1] > 0.9


def test_the_sample_holds_every_record_of_a_rare_class(agent, demo_split):
    counts = demo_split.validation.classes.value_counts()
    sample = neurons_of(agent, demo_split.validation).sample
    assert sample == {name: min(count, 200) for name, count in counts.items() if count}


def test_one_neurons_outputs_are_those_of_the_whole_pass(agent, records):
    inputs = Inputs(agent.encoder.plain(records.frame), agent.encoder.hats())[:]
    for depth, outputs in enumerate(activations(agent.layers, inputs)[:-1]):
        neuron = int(outputs.std(axis=0).argmax())
        assert outputs_of(agent, records.frame, depth, neuron) == pytest.approx(outputs[:, neuron], abs=1e-4)
