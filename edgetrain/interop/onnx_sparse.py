"""A sparse MLP as an ONNX graph. Matrices are written whole, with zeros where there is no link."""

import msgspec
import numpy as np
import onnx

from edgetrain.errors import ModelError
from edgetrain.interop.onnx_graph import Graph, ints
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import INPUT_DEVIATIONS, Activation, SparseSpec

NOTES_KEY = "edgetrain"
_MOST_PAIRS = 1 << 28  # a file holds 2 GiB
_ZERO_POINT = 128
_HEADS = {"softmax": "Softmax", "log-softmax": "LogSoftmax", "sigmoid": "Sigmoid"}


class Notes(msgspec.Struct):
    """What the graph cannot say. The predictions do not depend on it."""

    schema: Schema
    zero_links: list[list[int]]  # per layer, the places in its matrix of links that weigh nothing


def _codes(graph: Graph, values: str) -> str:
    """Whole numbers, held to 0..255."""
    unit = np.float32(1), np.uint8(0)
    return graph("DequantizeLinear", graph("QuantizeLinear", values, *unit), *unit)


def _int8_layer(graph: Graph, model: Model[SparseSpec], n: int, values: str) -> str:
    """The chip's shift rounds down, which QuantizeLinear alone would not."""
    steps = np.float32(0.5) ** model.arrays[f"layer{n}.shift"]
    # Unsigned: on x86 without VNNI, onnxruntime clips pairs of uint8 x int8 products to 16 bits.
    matrix = (model.spec.matrix(model.arrays, n).astype(np.int16) + _ZERO_POINT).astype(np.uint8)
    zero_points = np.full(len(steps), _ZERO_POINT, np.uint8)
    weights = graph("DequantizeLinear", matrix, steps, zero_points, axis=0)
    sums = graph("Floor", graph("Gemm", values, weights, transB=1))
    sums = graph("Add", sums, model.arrays[f"layer{n}.bias"].astype(np.float32))
    is_last = n == len(model.spec.layers) - 1
    return graph("Clip", sums, -32768, 32767) if is_last else _codes(graph, sums)


def _activation(graph: Graph, activation: Activation, values: str) -> str:
    if activation.slope:
        return graph("LeakyRelu", values, alpha=activation.slope)
    return graph(activation.kind.capitalize(), values)


def _anomaly_score(graph: Graph, model: Model[SparseSpec], inputs: str, copies: str) -> str:
    scale, threshold = model.arrays["output.scale"]
    if model.spec.precision == "int8":
        inputs = graph("Sub", graph("Mul", inputs, 2 * INPUT_DEVIATIONS / 255), INPUT_DEVIATIONS)
    misses = graph("Sub", graph("Mul", copies, scale), inputs)
    return graph("Div", graph("ReduceSumSquare", misses, axes=[1]), threshold)


def sparse_graph(model: Model[SparseSpec]) -> onnx.ModelProto:
    spec, arrays, schema = model.spec, model.arrays, model.spec.schema
    if spec.features:
        raise ModelError(
            "ONNX export cannot express window features; use --format c for this model"
        )
    if sum(layer.pairs for layer in spec.layers) > _MOST_PAIRS:
        raise ModelError("ONNX stores every zero, and these layers are too wide; use --format c")
    graph, values = Graph("input", ["batch", schema.inputs]), "input"
    if spec.selects_columns:
        values = graph("Gather", values, ints(*arrays["input.column"]), axis=1)
    values = graph("Mul", graph("Sub", values, arrays["input.offset"]), arrays["input.scale"])
    if spec.precision == "int8":
        values = _codes(graph, graph("Floor", graph("Add", values, 0.5)))
    inputs, zero_links = values, []
    for n, layer in enumerate(spec.layers):
        targets, sources, weights = spec.links(arrays, n)
        zero_links.append((targets * layer.inputs + sources)[weights == 0].tolist())
        if spec.precision == "int8" and n < spec.frozen:
            values = _int8_layer(graph, model, n, values)
            continue
        values = graph("Gemm", values, spec.matrix(arrays, n), arrays[f"layer{n}.bias"], transB=1)
        if n < len(spec.layers) - 1:
            values = _activation(graph, spec.activation(n), values)
    if spec.head == "anomaly":
        outputs = _anomaly_score(graph, model, inputs, values)
    elif spec.head == "linear":
        outputs = graph(
            "Add", graph("Mul", values, arrays["output.scale"]), arrays["output.offset"]
        )
    else:
        outputs = graph(_HEADS[spec.head], graph("Mul", values, arrays["output.scale"]))
    graph.output("output", outputs, ["batch", schema.outputs])
    if schema.classes:
        best = graph("ArgMax", values, axis=1, keepdims=0)
        labels = graph("Gather", np.array(schema.classes, object), best)
        graph.output("label", labels, ["batch"], is_text=True)
    return graph.model({NOTES_KEY: msgspec.json.encode(Notes(schema, zero_links)).decode()})
