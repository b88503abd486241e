"""The description of a sparse MLP, and the arrays that go with it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from edgetrain.model.feature_spec import KINDS, KINDS_PER_CHANNEL, Features
from edgetrain.model.learning_spec import BIAS_ONE, CODE_ONE, MOST_FLOAT, WEIGHT_ONE, Learning
from edgetrain.model.schema import MAX_WIDTH, Schema

Precision = Literal["float32", "int8"]
Head = Literal["softmax", "sigmoid", "linear", "anomaly", "log-softmax"]
ArrayTypes = dict[str, tuple[str, tuple[int, ...]]]  # name -> element type, shape

MAX_SHIFT = 24
INPUT_DEVIATIONS = 8  # either side of the mean, the most that an int8 input spans


class Layer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    inputs: int
    outputs: int
    weights: int

    def __post_init__(self) -> None:
        if not (0 < self.inputs <= MAX_WIDTH and 0 < self.outputs <= MAX_WIDTH):
            raise ValueError(f"a layer must have 1 to {MAX_WIDTH} inputs and outputs")
        if not 0 <= self.weights <= self.pairs:
            raise ValueError(f"{self.weights} weights in a {self.inputs}x{self.outputs} layer")

    @property
    def pairs(self) -> int:
        return self.inputs * self.outputs

    @property
    def is_dense(self) -> bool:
        return self.weights == self.pairs


class Activation(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["relu", "tanh", "sigmoid"] = "relu"
    slope: float = 0.0  # of a ReLU below zero: small if it is leaky, and 1 for no activation at all


RELU = Activation()


class Links(NamedTuple):
    """A layer's weights, ordered by target and then by source."""

    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray


class SparseSpec(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="family", tag="sparse"
):
    """Hidden layers end in an activation; `head` turns the last one's sums into outputs.

    The first layer may read fewer columns than the schema has; `input.column` then lists them.
    With a window it reads features instead, and `input.column` holds their numbers.

    An anomaly model's last layer copies the first one's inputs, in standard deviations. Its one
    output is the sum of the squared misses, divided by a threshold.
    """

    schema: Schema
    layers: tuple[Layer, ...]
    head: Head
    precision: Precision = "float32"
    shared_scaling: bool = False  # one offset and scale for all inputs, as suits pixels
    features: Features | None = None
    activations: tuple[Activation, ...] = ()  # of an imported float32 model; empty if all are ReLU
    learning: Learning | None = None  # of a model that the chip can train

    def __post_init__(self) -> None:
        window, is_anomaly = self.schema.window, self.head == "anomaly"
        if bool(window) != bool(self.features) or is_anomaly != (self.schema.task == "anomaly"):
            raise ValueError("the features or the head do not suit the data")
        if (self.activations or self.head == "log-softmax") and self.precision == "int8":
            raise ValueError("int8 has only ReLU, and no log-softmax")
        if len(self.activations) not in (0, len(self.layers) - 1):
            raise ValueError("there must be an activation for each hidden layer")
        if window and self.features:
            merge = self.features.merge
            if not 0 < merge <= window.length or window.hop % merge or self.shared_scaling:
                raise ValueError("the samples cannot be merged or scaled so")
        if (
            not self.layers
            or self.layers[0].inputs > self.columns
            or self.widths[-1] != (self.widths[0] if is_anomaly else self.schema.outputs)
            or any(before.outputs != after.inputs for before, after in pairwise(self.layers))
        ):
            raise ValueError("the layers do not lead from the inputs to the outputs")
        if self.learning and not self._can_learn(self.learning):
            raise ValueError("the layers cannot learn so")

    def _can_learn(self, learning: Learning) -> bool:
        if self.activations or self.head == "log-softmax":
            return False
        if self.head == "linear" and learning.replay_rows:
            return False
        if learning.frozen:
            return learning.frozen == len(self.layers) - 1 and self.head != "anomaly"
        return self.precision == "float32" and not (self.selects_columns and not self.features)

    @property
    def frozen(self) -> int:
        """How many layers, from the first, a chip keeps in flash."""
        return self.learning.frozen if self.learning else len(self.layers)

    @property
    def replay_shape(self) -> tuple[int, int, int]:
        """Classes, rows for each, and the values that the first learnt layer reads."""
        rows = self.learning.replay_rows if self.learning else 0
        return (self.schema.outputs if rows else 0, rows, self.widths[self.frozen])

    def weight_gain(self, n: int) -> int:
        """From a learnt layer's weights in the model to those on the chip."""
        return CODE_ONE if n == self.frozen and self.precision == "int8" else 1

    @property
    def weights(self) -> int:
        return sum(layer.weights for layer in self.layers)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.layers[0].inputs, *(layer.outputs for layer in self.layers))

    @property
    def columns(self) -> int:
        """How many there are for the first layer to choose from."""
        return self.schema.channels * KINDS_PER_CHANNEL if self.features else self.schema.inputs

    @property
    def selects_columns(self) -> bool:
        return self.layers[0].inputs < self.columns

    def activation(self, n: int) -> Activation:
        return self.activations[n] if self.activations else RELU

    def column_name(self, column: int) -> str:
        if not self.features:
            return self.schema.column_name(column)
        channel, kind = divmod(column, KINDS_PER_CHANNEL)
        return f"{self.schema.column_name(channel)} {KINDS[kind]}"

    def array_types(self) -> ArrayTypes:
        reads = self.layers[0].inputs
        scaling = ("float32", (1 if self.shared_scaling else reads,))
        types: ArrayTypes = {"input.offset": scaling, "input.scale": scaling}
        if self.selects_columns:
            types["input.column"] = ("uint16", (reads,))
        if self.features:
            types["channel.offset"] = types["channel.scale"] = ("float32", (self.schema.channels,))
        for n, layer in enumerate(self.layers):
            int8 = self.precision == "int8" and n < self.frozen
            types[f"layer{n}.weight"] = ("int8" if int8 else "float32", (layer.weights,))
            types[f"layer{n}.bias"] = ("int16" if int8 else "float32", (layer.outputs,))
            if int8:
                types[f"layer{n}.shift"] = ("uint8", (layer.outputs,))
            if not layer.is_dense:
                types[f"layer{n}.row_start"] = ("uint32", (layer.outputs + 1,))
                types[f"layer{n}.source"] = ("uint16", (layer.weights,))
        if self.head == "linear":
            types["output.scale"] = types["output.offset"] = ("float32", (self.schema.outputs,))
        else:  # an anomaly model's threshold follows its scale
            types["output.scale"] = ("float32", (2 if self.head == "anomaly" else 1,))
        if self.learning:
            types["learning.steps"] = types["learning.random"] = ("uint32", (1,))
            if self.learning.replay_rows:
                types["replay.stored"] = ("uint8", self.replay_shape[:1])
                types["replay.rows"] = ("int8", self.replay_shape)
        return types

    def links(self, arrays: Mapping[str, np.ndarray], n: int) -> Links:
        layer, weights = self.layers[n], arrays[f"layer{n}.weight"]
        if layer.is_dense:
            return Links(*np.divmod(np.arange(layer.pairs), layer.inputs), weights)
        degrees = np.diff(arrays[f"layer{n}.row_start"]).astype(np.intp)
        targets = np.repeat(np.arange(layer.outputs), degrees)
        return Links(targets, arrays[f"layer{n}.source"].astype(np.intp), weights)

    def matrix(self, arrays: Mapping[str, np.ndarray], n: int) -> np.ndarray:
        """Layer n's weights as [output, input], zeros included."""
        targets, sources, weights = self.links(arrays, n)
        matrix = np.zeros((self.layers[n].outputs, self.layers[n].inputs), weights.dtype)
        matrix[targets, sources] = weights
        return matrix

    def check(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Raises ValueError for a value that would lead numba or C out of bounds."""
        if self.selects_columns and not _rising_below(arrays["input.column"], self.columns):
            raise ValueError("input.column is out of order or range")
        if self.features and (arrays["input.column"] % KINDS_PER_CHANNEL >= len(KINDS)).any():
            raise ValueError("input.column names a feature that this version does not have")
        if self.head == "anomaly" and arrays["output.scale"][1] <= 0:
            raise ValueError("the threshold is not positive")
        if self.learning:
            self._check_learnt(arrays, self.learning)
        for n, layer in enumerate(self.layers):
            if f"layer{n}.shift" in arrays and arrays[f"layer{n}.shift"].max() > MAX_SHIFT:
                raise ValueError(f"layer{n}.shift exceeds {MAX_SHIFT}")
            if layer.is_dense:
                continue
            starts = arrays[f"layer{n}.row_start"]
            if starts[0] or starts[-1] != layer.weights or (starts[1:] < starts[:-1]).any():
                raise ValueError(f"layer{n}.row_start is out of order or range")
            targets, sources, _ = self.links(arrays, n)
            pairs = targets * layer.inputs + sources
            if (sources >= layer.inputs).any() or not _rising_below(pairs, layer.pairs):
                raise ValueError(f"layer{n}.source is out of order or range")

    def _check_learnt(self, arrays: Mapping[str, np.ndarray], learning: Learning) -> None:
        if learning.replay_rows and arrays["replay.stored"].max() > learning.replay_rows:
            raise ValueError("replay.stored exceeds the rows that there are")
        if self.head != "linear" and arrays["output.scale"][0] <= 0:
            raise ValueError("output.scale is not positive")
        for n in range(learning.frozen, len(self.layers)):
            for part, gain, one in (
                ("weight", self.weight_gain(n), WEIGHT_ONE),
                ("bias", 1, BIAS_ONE),
            ):
                values = arrays[f"layer{n}.{part}"].astype(np.float64) * gain
                held = values.clip(-MOST_FLOAT, MOST_FLOAT)
                if learning.arithmetic == "fixed":
                    held = np.round(values * one).clip(-(2**15), 2**15 - 1) / one
                if (held != values).any():
                    raise ValueError(f"layer{n}.{part} has a value that the chip cannot hold")


def _rising_below(values: np.ndarray, end: int) -> bool:
    return bool((values[1:] > values[:-1]).all() and (values < end).all())


def link_arrays(n: int, layer: Layer, links: Links) -> dict[str, np.ndarray]:
    """The arrays that store `links`, given in any order, as layer `n`."""
    order = np.lexsort((links.sources, links.targets))
    arrays = {f"layer{n}.weight": links.weights[order]}
    if not layer.is_dense:
        starts = np.searchsorted(links.targets[order], np.arange(layer.outputs + 1))
        arrays[f"layer{n}.row_start"] = starts.astype(np.uint32)
        arrays[f"layer{n}.source"] = links.sources[order].astype(np.uint16)
    return arrays
