"""The int16 arithmetic of et_learn_fixed.c, bit for bit. Whole numbers are held in int64."""

from typing import Literal

import numpy as np

Arithmetic = Literal["fixed", "float"]  # what a chip learns in

WEIGHT_ONE, BIAS_ONE, VALUE_ONE = 4096, 1024, 256  # how many units of an int16 make 1

_MOST = 2**15 - 1


def saturated(wide: np.ndarray) -> np.ndarray:
    return np.clip(wide, -_MOST - 1, _MOST)


def wrapped(total: np.ndarray) -> np.ndarray:
    """As a 32-bit accumulator holds it."""
    return total.astype(np.int32).astype(np.int64)


def from_float(values: np.ndarray) -> np.ndarray:
    """To the nearest unit, halves away from zero."""
    sizes = np.fmin(np.floor(np.abs(values.astype(np.float64)) * VALUE_ONE + 0.5), _MOST)
    return np.copysign(sizes, values).astype(np.int64)


def neuron_values(totals: np.ndarray, biases: np.ndarray) -> np.ndarray:
    return saturated(wrapped(totals + biases.astype(np.int64) * 1024 + 2048) >> 12)
