"""Running a sparse MLP in NumPy. For int8 this is the C runtime's arithmetic, bit for bit."""

import numpy as np

from edgetrain.model.learning_spec import BIAS_ONE, VALUE_ONE, WEIGHT_ONE
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import INPUT_DEVIATIONS, Activation, SparseSpec
from edgetrain.sparse import fixed_point
from edgetrain.sparse.features import compute_features, feature_codes, stored_samples

_F = np.float32
_CHUNK_VALUES = 1 << 15  # of the widest layer, so that memory stays flat however many rows come


def exp_nonpositive(x: np.ndarray) -> np.ndarray:
    """e^x for x <= 0 from float32 additions and products alone, which C rounds as NumPy does."""
    x = np.maximum(x, _F(-60))  # far from subnormals, which some chips flush to zero
    halvings = (x * _F(-1.442695) + _F(0.5)).astype(np.int32)
    rest = x + halvings.astype(_F) * _F(0.6931472)
    series = _F(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1):
        series = series * rest + _F(coefficient)
    return np.ldexp(series, -halvings)


def _sigmoid(values: np.ndarray) -> np.ndarray:
    small = exp_nonpositive(-np.abs(values))
    return np.where(values < 0, small, _F(1)) / (small + _F(1))


def _activated(values: np.ndarray, activation: Activation) -> np.ndarray:
    if activation.kind == "relu":
        return np.where(values < 0, values * _F(activation.slope), values)
    return np.tanh(values) if activation.kind == "tanh" else _sigmoid(values)


class Network:
    """A model made ready to run. Arrays passed in and out have one row per sample."""

    def __init__(self, model: Model[SparseSpec]) -> None:
        import scipy.sparse  # slow to load, and commands that only plan never get here

        self.spec, self._arrays = model.spec, model.arrays
        self._int8 = self.spec.precision == "int8"
        self._fixed = bool(self.spec.learning and self.spec.learning.arithmetic == "fixed")
        self._matrices = []
        for n, layer in enumerate(self.spec.layers):
            targets, sources, weights = self.spec.links(model.arrays, n)
            if n < self.spec.frozen:
                weights = weights.astype(np.int32 if self._int8 else _F)
            elif self._fixed:
                weights = (weights * (self.spec.weight_gain(n) * WEIGHT_ONE)).astype(np.int64)
            entries = (weights, (targets, sources))
            self._matrices.append(scipy.sparse.csr_array(entries, (layer.outputs, layer.inputs)))
        self.chunk_rows = max(16, _CHUNK_VALUES // max(self.spec.schema.inputs, *self.spec.widths))

    @np.errstate(over="ignore")
    def scaled(self, x: np.ndarray) -> np.ndarray:
        """What the first layer reads: floats, or for int8 the codes 0 to 255."""
        if self.spec.features:
            scaling = self._arrays["channel.offset"], self._arrays["channel.scale"]
            samples = stored_samples(x, *scaling, self.spec.features.merge)
            x = compute_features(samples, self._arrays["input.column"])
            if self._int8:
                return feature_codes(x, self._arrays["input.offset"], self._arrays["input.scale"])
        elif self.spec.selects_columns:
            x = x[:, self._arrays["input.column"]]
        values = (x.astype(_F) - self._arrays["input.offset"]) * self._arrays["input.scale"]
        return np.clip(values + _F(0.5), 0, 255).astype(np.uint8) if self._int8 else values

    def layer(self, n: int, values: np.ndarray) -> np.ndarray:
        bias, is_last = self._arrays[f"layer{n}.bias"], n == len(self._matrices) - 1
        if self._fixed and n >= self.spec.frozen:
            whole = fixed_point.from_float(values / _F(self.spec.weight_gain(n)))
            whole = fixed_point.neuron_values((self._matrices[n] @ whole.T).T, bias * BIAS_ONE)
            return (whole if is_last else np.maximum(whole, 0)).astype(_F) / VALUE_ONE
        sums = (self._matrices[n] @ values.T).T
        if not self._int8 or n >= self.spec.frozen:
            return sums + bias if is_last else _activated(sums + bias, self.spec.activation(n))
        kind = np.iinfo(np.int16 if is_last else np.uint8)
        rescaled = (sums >> self._arrays[f"layer{n}.shift"]) + bias
        return np.clip(rescaled, kind.min, kind.max).astype(kind.dtype)

    @np.errstate(over="ignore", invalid="ignore")  # huge values give inf or NaN, as in C
    def sums(self, x: np.ndarray) -> np.ndarray:
        """The last layer's values, int16 for an int8 model. The first largest is the class.

        For an anomaly model, how far each copy misses its input, in float32 deviations.
        """
        parts = []
        for start in range(0, len(x), self.chunk_rows):
            values = inputs = self.scaled(x[start : start + self.chunk_rows])
            for n in range(len(self._matrices)):
                values = self.layer(n, values)
            parts.append(self._misses(inputs, values) if self.spec.head == "anomaly" else values)
        return np.concatenate(parts)

    def _misses(self, inputs: np.ndarray, copies: np.ndarray) -> np.ndarray:
        if self._fixed:
            inputs = fixed_point.from_float(inputs).astype(_F) / VALUE_ONE
        elif self._int8:
            inputs = inputs.astype(_F) * _F(2 * INPUT_DEVIATIONS / 255) - _F(INPUT_DEVIATIONS)
        return copies.astype(_F) * self._arrays["output.scale"][0] - inputs

    @np.errstate(over="ignore", invalid="ignore")
    def outputs(self, sums: np.ndarray) -> np.ndarray:
        """Class probabilities, predictions in the target's units, or a score: over 1 is odd."""
        if self.spec.head == "anomaly":
            return (sums * sums).cumsum(axis=1)[:, -1:] / self._arrays["output.scale"][1]
        values = sums.astype(_F) * self._arrays["output.scale"]
        if self.spec.head == "linear":
            return values + self._arrays["output.offset"]
        if self.spec.head == "sigmoid":
            return _sigmoid(values)
        values -= values.max(axis=1, keepdims=True)
        powers = exp_nonpositive(values)
        if self.spec.head == "log-softmax":
            return values - np.log(powers.sum(axis=1, keepdims=True))
        return powers / powers.cumsum(axis=1)[:, -1:]  # cumsum adds in order, as C does
