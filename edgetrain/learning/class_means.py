"""A last layer that stands for each class by the mean of its samples: et_means.c, bit for bit.

The nearest mean wins, by a distance that discounts the ways in which samples of one class vary.
That rule is linear (Fisher's discriminant), so it is an ordinary layer. A lesson moves one class's
mean and rewrites its row alone: a few make a new class, and the other rows never change.
"""

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.model.learning_spec import MEAN_MEMORY
from edgetrain.ops.fixed_point import BIAS_ONE, WEIGHT_ONE
from edgetrain.ops.op import Arrays

_F = np.float32
_SHRINKAGE = 0.03  # of the mean variance, added to each: no direction is trusted without bound
_BENEFIT = 0.5  # of the distance that a mean of few samples is off by chance, which is forgiven
_MOST_WEIGHT, _MOST_BIAS = 3, 10  # leave a new class room in fixed point
_UNTAUGHT_BIAS = -31
_MOST_ROWS = 20_000


def moved(mean: np.ndarray, count: int, values: np.ndarray) -> tuple[np.ndarray, int]:
    count = min(count + 1, MEAN_MEMORY)
    return mean + (values - mean) / _F(count), count


def _in_turn(terms: np.ndarray) -> np.ndarray:
    """Added up in C's order."""
    return terms.cumsum(axis=-1, dtype=_F)[..., -1]


def row_of(arrays: Arrays, mean: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A class's weights and bias."""
    centre, (unit, doubt) = arrays["mean.centre"], arrays["mean.scale"]
    metric = np.zeros((len(mean), len(mean)), _F)
    metric[np.tril_indices(len(mean))] = arrays["mean.metric"]
    weights = _in_turn((metric + np.tril(metric, -1).T) * (mean - centre)) * unit
    return weights, doubt / _F(count) - _in_turn(weights * (mean + centre)) * _F(0.5)


def on_chip(weights: np.ndarray, bias: np.ndarray, is_fixed: bool) -> tuple[np.ndarray, np.ndarray]:
    """In the chip's own numbers."""
    if not is_fixed:
        return weights.clip(-32767, 32767), bias.clip(-32767, 32767)
    whole = (np.trunc(each.clip(-32767, 32767)) for each in (weights * WEIGHT_ONE, bias * BIAS_ONE))
    return next(whole), next(whole)


def sampled(data: Dataset) -> Dataset:
    step = -(-len(data) // _MOST_ROWS)
    return data.partition(lambda start, stop: np.arange(start, stop) % step > 0)[0]


def _lead(sums: np.ndarray) -> float:
    """How far the winner is usually ahead."""
    ordered = np.sort(sums, axis=1)
    return max(float(np.median(ordered[:, -1] - ordered[:, -2])), 1e-6)


def first_head(
    values: np.ndarray, labels: np.ndarray, logits: np.ndarray, classes: int, is_fixed: bool
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """Its own arrays, weights and biases, from what the training rows feed the last layer. It is
    as sure of itself as the trained layer, whose `logits` those rows gave."""
    width, counts = values.shape[1], np.bincount(labels, minlength=classes)
    means = np.zeros((classes, width))
    np.add.at(means, labels, values / counts[labels, None])
    within = np.cov((values - means[labels]).T, bias=True).reshape(width, width)
    metric = np.linalg.inv(within + np.eye(width) * (_SHRINKAGE * np.trace(within) / width + 1e-9))
    centre = means[counts > 0].mean(axis=0)
    rows = (means[counts > 0] - centre) @ metric
    biases = -0.5 * np.sum(rows * (means[counts > 0] + centre), axis=1)
    sizes = np.abs(biases).max(), np.sum(rows * (means[counts > 0] - centre), axis=1).max() / 2
    gain = 1 / max(np.abs(rows).max() / _MOST_WEIGHT, max(sizes) / _MOST_BIAS, 1e-9)
    unit = np.abs(metric).max() / 32767
    arrays = {
        "mean.count": counts.clip(0, MEAN_MEMORY).astype(np.uint8),
        "mean.values": means.astype(_F),
        "mean.centre": centre.astype(_F),
        "mean.metric": np.round(metric[np.tril_indices(width)] / unit).astype(np.int16),
        "mean.scale": np.array([unit, _BENEFIT * np.sum(metric * within) / 2], _F) * _F(gain),
    }
    weights, bias = np.zeros((classes, width)), np.full(classes, float(_UNTAUGHT_BIAS))
    units = (WEIGHT_ONE, BIAS_ONE) if is_fixed else (1, 1)
    for n in np.flatnonzero(counts):
        row = on_chip(*row_of(arrays, arrays["mean.values"][n], arrays["mean.count"][n]), is_fixed)
        weights[n], bias[n] = row[0] / units[0], row[1] / units[1]
    sureness = min(_lead(logits) / _lead(values @ weights.T + bias), 100)
    return arrays | {"output.scale": np.array([sureness], _F)}, weights, bias
