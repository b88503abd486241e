"""From float32 to int8.

Activations are codes 0 to 255. Each neuron has its own step per code, which is folded into the
weights that read it. The step is chosen a power of two times that of the neuron's weights, so a
chip rescales with one shift and needs neither a multiplier nor a table of them.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.data.statistics import Statistics
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import INPUT_DEVIATIONS, MAX_SHIFT, SparseSpec
from edgetrain.sparse.inference import Network

_CALIBRATION_ROWS = 8192
_OUTPUT_HEADROOM = 4
_WEIGHT_MAX, _CODE_MAX, _INT16_MAX = 127, 255, 32767


class _Level(NamedTuple):
    peak: np.ndarray
    mean: np.ndarray


def _calibrate(network: Network, data: Dataset) -> list[_Level]:
    """The size of every neuron's values, inputs first, on rows from all over the data."""
    levels = [_Level(np.zeros(width), np.zeros(width)) for width in network.spec.widths]
    size, rows = min(64, network.chunk_rows), 0
    for start in range(0, len(data), size * -(-len(data) // _CALIBRATION_ROWS)):
        values = network.scaled(data.x.read(start, start + size))
        rows += len(values)
        for n, (peak, sums) in enumerate(levels):
            values = network.layer(n - 1, values) if n else values
            np.maximum(peak, np.abs(values).max(axis=0), out=peak)
            sums += values.sum(axis=0)
    return [_Level(peak, sums / rows) for peak, sums in levels]


def _input_range(inputs: Statistics, shared: bool) -> tuple[np.ndarray, np.ndarray]:
    """The lowest value and the codes per unit, as the chip will hold them."""
    if shared:
        low, high = inputs.low.min(keepdims=True), inputs.high.max(keepdims=True)
    else:
        reach = INPUT_DEVIATIONS * inputs.deviation  # or an outlier would coarsen its column
        low = np.maximum(inputs.low, inputs.mean - reach)
        high = np.minimum(inputs.high, inputs.mean + reach)
    span = np.where(high - low > 1e-30, high - low, np.inf)
    return low.astype(np.float32), (_CODE_MAX / span).astype(np.float32)


def quantize(model: Model[SparseSpec], data: Dataset, inputs: Statistics) -> Model[SparseSpec]:
    """`data` is what the model was trained on, and `inputs` its statistics."""
    spec, arrays = model.spec, dict(model.arrays)
    levels = _calibrate(Network(model), data)
    low, codes_per_unit = _input_range(inputs, spec.shared_scaling)
    # What a layer reads is code * step + zero.
    factor = np.broadcast_to(arrays["input.scale"], spec.widths[0]).astype(np.float64)
    step = factor / np.where(codes_per_unit > 0, codes_per_unit, np.inf)
    zero = (low.astype(np.float64) - arrays["input.offset"]) * factor
    arrays["input.offset"], arrays["input.scale"] = low, codes_per_unit
    for n, layer in enumerate(spec.layers):
        targets, sources, weights = spec.links(model.arrays, n)
        per_code, peak = weights * step[sources], levels[n + 1].peak
        bias = arrays[f"layer{n}.bias"] + np.bincount(
            targets, weights * zero[sources], layer.outputs
        )
        unit = np.full(layer.outputs, 1e-30)  # of each row's weights
        np.maximum.at(unit, targets, np.abs(per_code) / _WEIGHT_MAX)
        mean_code = (levels[n].mean - zero) / np.where(step > 0, step, np.inf)
        least_step = np.abs(bias) / (_INT16_MAX * 0.9)
        if n == len(spec.layers) - 1:  # one step for all, so that the largest sum is the class
            common = max((peak * _OUTPUT_HEADROOM / _INT16_MAX).max(), least_step.max(), unit.max())
            step = np.full(layer.outputs, common)
            shift = np.minimum(np.floor(np.log2(step / unit)), MAX_SHIFT)
            alive = np.ones(layer.outputs, bool)
        else:
            least_step = np.maximum(least_step, peak / _CODE_MAX)
            shift = np.clip(np.ceil(np.log2(np.maximum(least_step / unit, 1))), 0, MAX_SHIFT)
            step = np.maximum(unit * 2**shift, least_step)
            alive = peak > 0
        unit = step / 2**shift
        codes = np.round(per_code / unit[targets]) * alive[targets]
        # The bias takes up what rounding the weights changes on average, and the shift's floor.
        lost = (per_code - codes * unit[targets]) * mean_code[sources]
        bias = (bias + np.bincount(targets, lost, layer.outputs)) / step + (1 - 2**-shift) / 2
        arrays[f"layer{n}.weight"] = codes.astype(np.int8)
        arrays[f"layer{n}.bias"] = (np.round(bias).clip(-_INT16_MAX, _INT16_MAX) * alive).astype(
            np.int16
        )
        arrays[f"layer{n}.shift"] = shift.astype(np.uint8)
        step, zero = step * alive, np.zeros(layer.outputs)
    arrays["output.scale"] = (arrays["output.scale"] * step[0]).astype(np.float32)
    return Model(replace(spec, precision="int8"), arrays, model.origin)
