"""`detector.onnx`: the encoder, the network and the decision rule as one graph over the raw feature columns."""

import re
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from idsenv.data.encoder import CLIP, HUGE, Encoder, NumberInput
from idsenv.detector.model import Detector

_OPSET, _IR_VERSION = 20, 9
_OUTPUTS = ("prediction", "q_values", "unfamiliar", "novelty")


class _Graph:
    """`graph("Add", x, 1.0)` adds a node and gives its output's name. Anything but a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"\tnode {len(self.nodes)}"  # no column's name has a tab in it
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, dtype=np.int64 if isinstance(value, int | list) else None)
        self.constants.append(numpy_helper.from_array(array, f"\tconstant {len(self.constants)}"))
        return str(self.constants[-1].name)


def onnx_bytes(detector: Detector) -> bytes:
    graph, features = _Graph(), detector.encoder.features
    prediction, q_values, is_unfamiliar, novelty = (name + ("_" if name in features else "") for name in _OUTPUTS)
    inputs = q = _encode(graph, detector.encoder)
    if len((ramps := detector.encoder.ramps()).sources):
        rising = graph(
            "Mul", graph("Sub", graph("Gather", inputs, ramps.sources.tolist(), axis=1), ramps.middles), ramps.slopes
        )
        q = graph("Concat", inputs, graph("Clip", rising, _single(-0.5), _single(0.5)), axis=1)
    for depth, (weights, biases) in enumerate(detector.layers):
        q = graph("Gemm", graph("Relu", q) if depth else q, _single(weights), _single(biases), transB=1)
    outputs: dict[str, tuple[int, list[Any]]] = {
        prediction: (TensorProto.STRING, ["N"]),
        graph("Identity", q, output=q_values): (TensorProto.FLOAT, ["N", len(detector.classes)]),
    }

    if detector.normal is None:
        verdict = graph("ArgMax", q, axis=1, keepdims=0)
    else:
        attacks = graph("Where", np.arange(len(detector.classes)) == detector.normal, _single(-np.inf), q)
        margin = graph("Sub", graph("ReduceMax", attacks, [1], keepdims=0), graph("Gather", q, detector.normal, axis=1))
        alarm = graph("Greater", margin, _single(detector.alarm_threshold))
        if (guard := detector.guard) and detector.cutoff is not None:
            own_inputs = inputs if guard.encoder == detector.encoder.without_bins() else _encode(graph, guard.encoder)
            white = graph("MatMul", graph("Sub", own_inputs, _single(guard.centre)), _single(guard.whitening))
            offsets = graph(
                "Gemm", white, _single(-2 * guard.prototypes), _single((guard.prototypes**2).sum(1)), transB=1
            )
            squared = graph(
                "Add", graph("ReduceSumSquare", white, [1], keepdims=0), graph("ReduceMin", offsets, [1], keepdims=0)
            )
            is_far = graph("Greater", graph("Sqrt", graph("Relu", squared), output=novelty), _single(detector.cutoff))
            alarm = graph("Or", alarm, graph("And", graph("Not", alarm), is_far, output=is_unfamiliar))
            outputs |= {is_unfamiliar: (TensorProto.BOOL, ["N"]), novelty: (TensorProto.FLOAT, ["N"])}
        verdict = graph("Where", alarm, graph("ArgMax", attacks, axis=1, keepdims=0), detector.normal)
    graph("Gather", np.array(detector.classes, dtype=object), verdict, output=prediction)

    types = {"number": TensorProto.DOUBLE, "text": TensorProto.STRING, "cased text": TensorProto.STRING}
    whole = helper.make_graph(
        graph.nodes,
        "idsenv detector",
        [helper.make_tensor_value_info(name, types[kind], ["N"]) for name, kind in features.items()],
        [helper.make_tensor_value_info(name, *kind_and_shape) for name, kind_and_shape in outputs.items()],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return bytes(
        helper.make_model(
            whole, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="idsenv"
        ).SerializeToString()
    )


def _single(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=np.float32)


def _encode(graph: _Graph, encoder: Encoder) -> str:
    columns = []
    for item in encoder.inputs:
        if isinstance(item, NumberInput):
            columns += [_scale(graph, item, encoder), *([graph("IsNaN", item.name)] if item.flags_gaps else [])]
        else:
            # A pattern, because ONNX's own lower-casing depends on the computer's locale.
            ignore_case = "(?i)" if item.kind == "text" else ""
            patterns = (rf"{ignore_case}\s*{_literal(category)}\s*" for category in item.categories)
            columns += [graph("RegexFullMatch", item.name, pattern=pattern) for pattern in patterns]
    return graph(
        "Concat", *(graph("Unsqueeze", graph("Cast", column, to=TensorProto.FLOAT), [1]) for column in columns), axis=1
    )


def _literal(category: str) -> str:
    """A whole number also matches as a program prints its float."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", category) + (r"(\.0)?" if category.lstrip("-").isdecimal() else "")


def _scale(graph: _Graph, item: NumberInput, encoder: Encoder) -> str:
    x = graph("Where", graph("IsNaN", item.name), item.fill, item.name)
    x = graph("Where", graph("Equal", x, np.inf), item.high, graph("Where", graph("Equal", x, -np.inf), item.low, x))
    x = graph("Clip", x, -HUGE, HUGE)
    if encoder.scaling == "log-standard":
        x = graph("Mul", graph("Sign", x), graph("Log", graph("Add", graph("Abs", x), 1.0)))
    return graph("Clip", graph("Div", graph("Sub", x, item.centre), item.scale), -CLIP, CLIP)
