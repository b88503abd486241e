"""What export, firmware and verification need to know about sparse MLPs."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from edgetrain.bridge.device import Device
from edgetrain.memory.learning_chip import learning_chip_plan
from edgetrain.memory.plan import MemoryPlan
from edgetrain.memory.sparse_chip import sparse_chip_plan, stored_densely, tiled
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import Layer, SparseSpec
from edgetrain.sparse.features import whole_scaling
from edgetrain.sparse.inference import Network
from firmware_gen import learning
from firmware_gen.board import Extras
from firmware_gen.text import c_number, c_string, shipped

TEMPLATE = "sparse"
FLOAT_TOLERANCE = 1e-5
LAYER_CODE_BYTES = 160  # to describe and call a layer on the Mega, where that takes most
_WINDOW_CODE_AND_STACK, _ANOMALY_CODE, _ACTIVATION_CODE = (
    (4096, 224),
    512,
    1024,
)  # the most on any board


def _has_other_activations(spec: SparseSpec) -> bool:
    return bool(spec.activations) or spec.head == "log-softmax"


def runtime(spec: SparseSpec) -> dict[str, str]:
    kernels = ("et_int8.c", "et_dot.h") if spec.precision == "int8" else ("et_float.c",)
    names = ["et.h", "et_table.h", "et_convert.c", "et_label.c", *kernels]
    names += ["et_window.h", "et_window.c", "et_window_float.c"] if spec.features else []
    names += ["et_activation.c"] if _has_other_activations(spec) else []
    names += learning.runtime_names(spec)
    return shipped("runtime", *names, *["et_anomaly.c"] * (spec.head == "anomaly"))


def _label_bytes(label: str) -> bytes:
    return label.replace("\0", " ").encode() + b"\0"


def tables(model: Model[SparseSpec]) -> dict[str, np.ndarray]:
    spec, result = model.spec, dict(model.arrays) | learning.tables(model)
    for n, layer in enumerate(spec.layers[: spec.frozen]):
        targets, sources, weights = links = spec.links(model.arrays, n)
        if stored_densely(layer, spec.precision):
            result[f"layer{n}.weight"] = np.zeros((layer.outputs, layer.inputs), weights.dtype)
            result[f"layer{n}.weight"][targets, sources] = weights
        else:
            result[f"layer{n}.index"], result[f"layer{n}.count"] = tiled(layer, links)
    if spec.features and spec.precision == "int8":
        scaling = whole_scaling(result["input.offset"], result["input.scale"])
        result["input.offset"], result["input.scale"] = scaling
    result["labels"] = np.frombuffer(b"".join(map(_label_bytes, spec.schema.classes)), np.uint8)
    return result


def _describe_inputs(model: Model[SparseSpec]) -> Iterator[str]:
    spec, arrays = model.spec, model.arrays
    if spec.features:
        for n, scaling in enumerate(
            zip(arrays["channel.offset"], arrays["channel.scale"], strict=True)
        ):
            offset, scale = map(c_number, scaling)
            yield f"{n} {c_string(spec.schema.column_name(n))}, offset {offset}, scale {scale}"
        return
    own_codes = spec.precision == "int8" and not spec.shared_scaling
    columns = arrays["input.column"].tolist() if spec.selects_columns else range(spec.widths[0])
    slots = {column: slot for slot, column in enumerate(columns)}
    for column in range(spec.schema.inputs if own_codes or spec.schema.columns else 0):
        line = f"{column} {c_string(spec.schema.column_name(column))}"
        if column not in slots:
            line += ", not read"
        elif own_codes:
            for part in ("offset", "scale"):
                line += f", {part} {c_number(arrays[f'input.{part}'][slots[column]])}"
        yield line


def template_values(model: Model[SparseSpec]) -> dict[str, object]:
    return learning.template_values(model) | {
        "int8": model.spec.precision == "int8",
        "anomaly": model.spec.head == "anomaly",
        "window": model.spec.schema.window,
        "inputs": list(_describe_inputs(model)),
    }


def extras(layers: int, schema: Schema) -> Extras:
    """Each layer's call, the app's array of outputs, and the code and stack for any features."""
    code, stack = _WINDOW_CODE_AND_STACK if schema.window else (0, 0)
    code += _ANOMALY_CODE * (schema.task == "anomaly")
    return Extras(LAYER_CODE_BYTES * layers + code, 4 * schema.outputs, stack)


def firmware_extras(spec: SparseSpec) -> Extras:
    usual = extras(len(spec.layers), spec.schema)
    return usual._replace(flash=usual.flash + _ACTIVATION_CODE * _has_other_activations(spec))


def dense_plan(spec: SparseSpec) -> MemoryPlan:
    layers = tuple(Layer(layer.inputs, layer.outputs, layer.pairs) for layer in spec.layers)
    plan = learning_chip_plan if spec.learning else sparse_chip_plan
    return plan(replace(spec, layers=layers))


def probes(model: Model[SparseSpec]) -> np.ndarray:
    """Made-up rows that span the range of the inputs."""
    spec, arrays = model.spec, model.arrays
    if spec.features:
        shape = (2, spec.schema.inputs // spec.schema.channels, spec.schema.channels)
        codes = np.random.default_rng(0).uniform(-1000, 1000, shape)
        scale = np.where(arrays["channel.scale"] == 0, 1, arrays["channel.scale"])
        return (codes / scale + arrays["channel.offset"]).reshape(2, -1).astype(np.float32)
    low, high = (0, 255) if spec.precision == "int8" else (-1, 1)
    scaled = np.random.default_rng(0).uniform(low, high, (2, spec.widths[0]))
    scale = np.where(arrays["input.scale"] == 0, 1, arrays["input.scale"])
    rows = np.zeros((2, spec.schema.inputs), np.float32)
    rows[:, arrays.get("input.column", slice(None))] = scaled / scale + arrays["input.offset"]
    return rows


def _is_whole_numbers(spec: SparseSpec) -> bool:
    if spec.learning and spec.learning.arithmetic == "float":
        return False
    return spec.precision == "int8" or not spec.frozen


def agreement(device: Device, model: Model[SparseSpec], samples: np.ndarray) -> Iterator[bool]:
    """Per row, whether the board gives Python's outputs, class and label."""
    network, classes = Network(model), model.spec.schema.classes
    tolerance = 0 if _is_whole_numbers(model.spec) else FLOAT_TOLERANCE
    all_sums = network.sums(samples)
    for row, sums, expected in zip(samples, all_sums, network.outputs(all_sums), strict=True):
        result, outputs, label = device.predict(row)
        if not classes:
            right_class = (result, label) == (0, "")
        else:
            near_ties = np.flatnonzero(sums >= sums.max() - tolerance)
            winners = near_ties if tolerance else near_ties[:1]
            right_class = result in winners and label == classes[result].replace("\0", " ")
        allowed = tolerance * np.maximum(1, np.abs(expected))
        yield right_class and bool((np.abs(outputs - expected) <= allowed).all())
