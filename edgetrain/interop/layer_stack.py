"""Collecting a chain of linear steps and activations into the layers of a model."""

import math
from collections.abc import Sequence

import numpy as np

from edgetrain.model.heads import HeadName
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import SparseSpec, link_arrays
from edgetrain.ops.activations import RELU, Activation
from edgetrain.ops.weights import MAX_SHIFT, Layer, Links

NO_ACTIVATION = Activation(slope=1.0)


class Unsupported(Exception):
    """Completes the sentence "The graph..."."""


class LayerStack:
    """What has come since the last activation is pending: gain * (matrix @ values) + bias.

    Scaling and shifting fold into the nearest matrix, which keeps its zeros. Before the first
    matrix they become the model's input scaling.
    """

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self._matrices: list[np.ndarray] = []
        self._activations: list[Activation] = []
        self._arrays: dict[str, np.ndarray] = {}
        self._is_int8 = self._is_rounded = False
        self._restart(inputs)

    def _restart(self, width: int) -> None:
        self._matrix: np.ndarray | None = None
        self._gain, self._bias = np.ones(width), np.zeros(width)

    @property
    def width(self) -> int:
        return len(self._bias)

    def scale(self, gain: np.ndarray | float, bias: np.ndarray | float = 0) -> None:
        self._gain, self._bias = self._gain * gain, self._bias * gain + bias

    def _take_input_scaling(self) -> None:
        """Where the gain is zero, only the bias is left pending."""
        gain, bias, used = self._gain, self._bias, self._gain != 0
        offset = np.where(used, -bias / np.where(used, gain, 1), 0)
        self._arrays |= {"input.offset": offset, "input.scale": gain}
        self._gain, self._bias = np.ones_like(gain), np.where(used, 0, bias)

    def multiply(self, matrix: np.ndarray) -> None:
        """`matrix` is [output, input]."""
        if self._matrix is not None:  # multiplying them out would fill in the zeros
            self.close(NO_ACTIVATION)
        if "input.scale" not in self._arrays:
            self._take_input_scaling()
        self._matrix, self._bias = matrix * self._gain, matrix @ self._bias
        self._gain = np.ones(len(matrix))

    def close(self, activation: Activation | None) -> None:
        """Makes a layer of what is pending. The last layer has no activation."""
        if self._matrix is None:
            self.multiply(np.eye(self.width))
        assert self._matrix is not None
        self._arrays[f"layer{len(self._matrices)}.bias"] = self._bias
        self._matrices.append(self._matrix * self._gain[:, None])
        self._activations += [activation] if activation else []
        self._restart(self.width)

    # edgetrain's own int8 export: Floor, a bias, then QuantizeLinear or, at the end, Clip.

    def round_down(self) -> None:
        if "input.scale" not in self._arrays:
            self._bias = self._bias - 0.5  # the runtime adds this itself
            self._take_input_scaling()
            self._is_int8 = True
        elif not self._is_int8 or self._matrix is None or self._bias.any():
            raise Unsupported("uses Floor")
        self._is_rounded = True

    def saturate(self, is_last: bool) -> None:
        if not self._is_rounded or (self._gain != 1).any() or (self._bias % 1).any():
            raise Unsupported("limits or quantises its activations")
        self._is_rounded = False
        if self._matrix is not None:
            self.close(None if is_last else RELU)

    def _as_int8(self, n: int) -> np.ndarray:
        """The least shift that makes a row's weights whole gives the same sums as any other."""
        matrix, shifts = self._matrices[n], np.zeros(len(self._matrices[n]), np.int64)
        for _ in range(MAX_SHIFT):
            shifts += (matrix * 2.0 ** shifts[:, None] % 1).any(axis=1)
        self._arrays[f"layer{n}.shift"], whole = shifts, matrix * 2.0 ** shifts[:, None]
        if (whole % 1).any() or np.abs(whole).max() > 127:
            raise Unsupported("has weights that are not int8")
        return whole

    def pair_with_complement(self) -> None:
        """For outputs [1 - sigmoid(z), sigmoid(z)], which are the softmax of [0, z]."""
        if self._matrix is None or self.width != 1:
            raise Unsupported("joins tensors with Concat")
        self._matrix = np.vstack([0 * self._matrix, self._matrix])
        self._gain, self._bias = np.append(1, self._gain), np.append(0, self._bias)

    def _finish(self, head: HeadName) -> None:
        if not self._is_int8:
            self.close(None)
        gain = self._gain if head == "linear" else self._gain[:1]
        uneven = head != "linear" and (self._bias.any() or np.ptp(self._gain))
        if self._matrix is not None or len(self._activations) != len(self._matrices) - 1 or uneven:
            raise Unsupported("mixes int8 and float layers")
        self._arrays |= {"output.scale": gain, "output.offset": self._bias}

    def model(
        self, schema: Schema, head: HeadName, zero_links: Sequence[Sequence[int]]
    ) -> Model[SparseSpec]:
        """`zero_links` are places that count as links although their weights are zero."""
        self._finish(head)
        arrays, layers = self._arrays, []
        for n, matrix in enumerate(self._matrices):
            matrix = self._as_int8(n) if self._is_int8 else matrix.astype(np.float32)
            noted = [
                place
                for each in zero_links[n : n + 1]
                for place in each
                if 0 <= place < matrix.size
            ]
            places = np.union1d(np.flatnonzero(matrix), np.array(noted, np.intp))
            layers.append(Layer(matrix.shape[1], len(matrix), len(places)))
            links = Links(*np.divmod(places, matrix.shape[1]), matrix.flat[places])
            arrays |= link_arrays(n, layers[n], links)
        shared = not (np.ptp(arrays["input.offset"]) or np.ptp(arrays["input.scale"]))
        spec = SparseSpec(
            schema,
            tuple(layers),
            head,
            "int8" if self._is_int8 else "float32",
            shared,
            activations=() if set(self._activations) <= {RELU} else tuple(self._activations),
        )
        types = spec.array_types().items()
        return Model(
            spec, {k: arrays[k][: math.prod(shape)].astype(kind) for k, (kind, shape) in types}
        )
