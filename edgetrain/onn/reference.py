"""The forward pass in plain float64 NumPy: slow, obvious, and free of numba.

The kernels and the exported C are both checked against it.
"""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgetrain.model.onn_spec import LIMITER_PEAK, LIN_CUT, Constants, OnnSpec, operators


def psi(name: str, k: Constants, w: np.ndarray, y: np.ndarray) -> np.ndarray:
    return {
        "linear": lambda: w * y,
        "cubic": lambda: k.cubic * w * y**3,
        "sine": lambda: np.sin(k.sine * w * y),
        "exp": lambda: np.expm1(w * y),
        "sinh": lambda: np.sinh(k.sinh * w * y),
        "sinc": lambda: k.sinc_amplitude * k.sinc * w * np.sinc(k.sinc * w * y / np.pi),
        "chirp": lambda: np.sin(k.chirp * w * y**2),
    }[name]()


def _neuron(spec: OnnSpec, number: int, w: np.ndarray, bias: float, y: np.ndarray) -> np.ndarray:
    """`w` is (maps, taps), and `y` is (maps, rows, columns, taps)."""
    pool, activation, nodal = operators(number)
    values = psi(nodal, spec.constants, w[:, None, None], y)
    pooled = values.sum(-1) if pool == "sum" else np.sort(values)[..., (w.shape[1] - 1) // 2]
    z = pooled.sum(0)
    if spec.limiter:
        z *= LIMITER_PEAK / max(LIMITER_PEAK, np.abs(z).max())
    return np.tanh(z + bias) if activation == "tanh" else np.clip((z + bias) / LIN_CUT, -1, 1)


def padded(spec: OnnSpec, maps: np.ndarray, mid_grey: int) -> np.ndarray:
    _, height, width = maps.shape
    below = spec.heights(height)[0] - height - spec.top_margin
    right = spec.sides(width)[0] - width - spec.margin
    border = ((0, 0), (spec.top_margin, below), (spec.margin, right))
    if spec.padding == "edge":
        return np.pad(maps, border, "edge")
    return np.pad(maps, border, constant_values=mid_grey)


def resampled(maps: np.ndarray, how: str) -> np.ndarray:
    if how == "down":
        return maps.reshape(len(maps), maps.shape[1] // 2, 2, -1, 2).max((2, 4))
    return maps.repeat(2, 1).repeat(2, 2) if how == "up" else maps


def forward(spec: OnnSpec, arrays: Mapping[str, np.ndarray], picture: np.ndarray) -> np.ndarray:
    """From brightness 0 to 1 to the same, both as (rows, columns, channels)."""
    height, width, _ = picture.shape
    y = picture.astype(np.float64).transpose(2, 0, 1)
    if spec.scaling == "per-picture":
        y = (y - y.min()) / np.ptp(y) if np.ptp(y) else np.full_like(y, 0.5)
    sizes = list(zip(spec.heights(height), spec.sides(width), strict=True))
    y = padded(spec, 2 * y - 1, 0)
    for n, (layer, (rows, columns)) in enumerate(zip(spec.layers, sizes, strict=True)):
        powers = np.concatenate([y[:, :rows, :columns] ** (q + 1) for q in range(layer.order)])
        windows = sliding_window_view(powers, (spec.kernel_rows(n), layer.kernel), (1, 2))
        windows = windows.reshape(*windows.shape[:3], -1)
        weights = arrays[f"layer{n}.weight"].reshape(layer.neurons, len(powers), -1)
        neurons = zip(layer.sets, weights.astype(np.float64), arrays[f"layer{n}.bias"], strict=True)
        y = resampled(np.stack([_neuron(spec, *each, windows) for each in neurons]), layer.resample)
    return (y.transpose(1, 2, 0) + 1) / 2
