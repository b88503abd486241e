"""The losses. Each takes the last layer's sums, writes their gradient, and returns the loss.

Arrays are [output, sample] for one tile. `errors` arrives holding the targets. `importance` is
each sample's share of the batch's loss, and zero for a lane without a sample.
"""

import math

import numpy as np

from edgetrain.training.jit import inline
from edgetrain.training.simd import Lanes, exp, load, splat, store, total, where_greater


@inline
def cross_entropy(
    sums: np.ndarray, errors: np.ndarray, importance: np.ndarray, tile: Lanes
) -> float:
    """Of the softmax. Uses `sums` as scratch."""
    peak = load(sums, 0, tile)
    for at in range(len(tile), len(sums), len(tile)):
        value = load(sums, at, tile)
        peak = where_greater(value, peak, value, peak)
    divisor = wanted = splat(0, tile)
    for at in range(0, len(sums), len(tile)):
        value = load(sums, at, tile) - peak
        wanted += load(errors, at, tile) * value
        power = exp(where_greater(-40, value, -40, value))  # keeps subnormals out of the gradient
        divisor += power
        store(sums, at, power)
    share, reciprocal = load(importance, 0, tile), 1 / divisor
    for at in range(0, len(sums), len(tile)):
        store(errors, at, (load(sums, at, tile) * reciprocal - load(errors, at, tile)) * share)
    store(sums, 0, divisor)
    loss = -total(wanted * share)
    for lane in range(len(tile)):
        loss += importance[lane] * math.log(sums[lane])
    return loss


@inline
def squared_error(
    sums: np.ndarray, errors: np.ndarray, importance: np.ndarray, sigmoid: bool, tile: Lanes
) -> float:
    """Half the squared distance to the targets, of the sums or of their sigmoids."""
    share, squares = load(importance, 0, tile), splat(0, tile)
    for at in range(0, len(sums), len(tile)):
        value, slope = load(sums, at, tile), share
        if sigmoid:
            value = 1 / (1 + exp(0 - where_greater(-20, value, -20, value)))
            slope = slope * value * (1 - value)
        miss = value - load(errors, at, tile)
        squares += miss * miss
        store(errors, at, miss * slope)
    return total(squares * share) / 2
