"""An int8 network's forward pass. et_onn_int8.c gives the same, bit for bit.

Every map holds codes from 0 to 255, as pixels are. A code stands for 32 * code - 4080, and a
product of two such values loses its lowest 12 bits. A nodal function that is not a product is a
table of 65 points over weight times value, with straight lines between them. A neuron's sum plus
its bias, times its multiplier over 2^32, counts 128ths for tanh, and codes for lin-cut.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgetrain.model.model import Model
from edgetrain.model.onn_spec import CURVED, MOST_INPUT, TANH_STEPS, OnnSpec, operators
from edgetrain.onn.reference import padded, resampled

PADDING = 128  # the code nearest to mid-grey
FRACTION_BITS, SEGMENT_BITS, CURVE_REACH, TANH_UNIT = 12, 14, 1 << 19, 128
POWER_OF = {"cubic": 3, "chirp": 2}  # of the value, where it is not the first

TANH = (127.5 * np.tanh((np.arange(TANH_STEPS) + 0.5) / TANH_UNIT) + 128).astype(np.uint8)


def as_codes(pixels: np.ndarray) -> np.ndarray:
    return (np.clip(pixels, 0, 255) + 0.5).astype(np.uint8)


def powers(codes: np.ndarray, order: int) -> np.ndarray:
    """Along a new first axis."""
    result = [codes.astype(np.int32) * 32 - MOST_INPUT]
    while len(result) < order:
        result.append(result[-1] * result[0] >> FRACTION_BITS)
    return np.stack(result)


def _psi(nodal: str, curve: np.ndarray, w: np.ndarray, y: np.ndarray) -> np.ndarray:
    if nodal not in CURVED:
        return w * y
    segment, part = np.divmod(w * y + CURVE_REACH, 1 << SEGMENT_BITS)
    value = curve[segment] + (np.diff(curve)[segment] * part >> SEGMENT_BITS)
    return w * value if nodal == "sinc" else value


def _products(weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """In float64, which holds these whole numbers exactly, and multiplies matrices quickly."""
    values = powers(codes, weights.shape[1]).reshape(-1, *codes.shape[1:]).astype(np.float64)
    windows = sliding_window_view(values, weights.shape[3:], (1, 2))
    flat = weights.reshape(len(weights), len(values), *weights.shape[3:]).astype(np.float64)
    taps = np.ndindex(weights.shape[3:])
    sums = sum(np.tensordot(flat[..., r, t], windows[..., r, t], 1) for r, t in taps)
    return np.asarray(sums, np.int64)


def _operator_sums(model: Model[OnnSpec], n: int, codes: np.ndarray) -> Iterator[np.ndarray]:
    layer, values = model.spec.layers[n], powers(codes, 3)
    curves = dict(zip(layer.curves, model.arrays.get(f"layer{n}.curves", ()), strict=True))
    for number, weights in zip(layer.sets, model.arrays[f"layer{n}.weight"][:, 0], strict=True):
        pool, _, nodal = operators(number)
        curve, pooled = np.array(curves.get(nodal, ()), np.int32), []
        for w, y in zip(weights, values[POWER_OF.get(nodal, 1) - 1], strict=True):
            terms = _psi(nodal, curve, w.astype(np.int32), sliding_window_view(y, w.shape))
            terms = terms.reshape(*terms.shape[:2], -1)
            is_sum = pool == "sum"
            pooled.append(
                terms.sum(-1) if is_sum else np.sort(terms)[..., (w.size - 1) // 2].copy()
            )
        yield np.array(pooled, np.int64).sum(axis=0)


def layer_output(model: Model[OnnSpec], n: int, codes: np.ndarray) -> np.ndarray:
    """Both are (maps, rows, columns)."""
    layer = model.spec.layers[n]
    if layer.is_polynomial:
        sums = _products(model.arrays[f"layer{n}.weight"], codes)
    else:
        sums = np.stack(list(_operator_sums(model, n, codes)))
    bias, multiplier = (
        model.arrays[f"layer{n}.{k}"][:, None, None] for k in ("bias", "multiplier")
    )
    z = (sums + bias) * multiplier >> 32
    upper = TANH[np.minimum(np.where(z < 0, ~z, z), TANH_STEPS - 1)]
    is_tanh = np.array([operators(number).activation == "tanh" for number in layer.sets])
    result = np.where(
        is_tanh[:, None, None], np.where(z < 0, ~upper, upper), (z + 128).clip(0, 255)
    )
    return resampled(result.astype(np.uint8), layer.resample)


def piece_output(model: Model[OnnSpec], codes: np.ndarray, height: int, width: int) -> np.ndarray:
    """From a piece with its surroundings to its `height` by `width` pixels, as maps."""
    sizes = zip(model.spec.heights(height), model.spec.sides(width), strict=True)
    for n, (rows, columns) in enumerate(sizes):
        codes = layer_output(model, n, codes[:, :rows, :columns])
    return codes


def forward(model: Model[OnnSpec], picture: np.ndarray) -> np.ndarray:
    """From (rows, columns, channels) of 0 to 255 to the same."""
    maps = padded(model.spec, as_codes(picture).transpose(2, 0, 1), PADDING)
    return piece_output(model, maps, *picture.shape[:2]).transpose(1, 2, 0)
