"""How inputs and targets are brought to unit size, and classes to equal weight."""

from dataclasses import dataclass, replace

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.statistics import Statistics, column_statistics
from edgetrain.ops.anomaly import INPUT_DEVIATIONS

_PIXEL_COLUMNS = 32
_SPREADS_IN_A_RANGE = 4
_MOST_MAGNIFIED = 16  # or in int8 the quiet pixels' weights would leave the others no bits
# The spread granted to an input that never moved: a share of its value, or of 1 if that is 0.
_STEADY = 0.01


@dataclass(frozen=True)
class Scaling:
    """value = (raw - centre) * factor, with one (centre, factor) row per column."""

    x: np.ndarray
    y: np.ndarray
    shared: bool  # all inputs have one factor, so a chip needs no table of them
    inputs: Statistics


def _share_one_range(columns: Statistics) -> bool:
    """True for pixels: most columns span much of one range, and the rest are all but blank."""
    spans = columns.high - columns.low
    varying = spans > 0
    narrow = varying & (spans < (columns.high.max() - columns.low.min()) / 8)
    blank = columns.mean - columns.low.min() < spans / 10
    many = varying.sum() >= _PIXEL_COLUMNS
    return bool(many and blank[narrow].all() and narrow.sum() <= varying.sum() / 10)


def _pairs(centre: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    factor = 1 / np.where(deviation > 1e-30, deviation, 1)
    return np.column_stack([centre, factor]).astype(np.float32)


def fit_scaling(data: Dataset, shared: bool | None = None) -> Scaling:
    inputs, targets = column_statistics(data.x), column_statistics(data.y)
    deviation = inputs.deviation
    if shared is None:
        shared = _share_one_range(inputs)
    if shared:
        deviation = np.full_like(deviation, np.sqrt(np.mean(deviation**2)))
    return Scaling(
        _pairs(inputs.mean, deviation), _pairs(targets.mean, targets.deviation), shared, inputs
    )


def weighed(scaling: Scaling) -> Scaling:
    """For a penalised linear model of pixels: a factor for each, which ends up in its weights.

    Under one factor the penalty silences the quiet pixels. Under one for each spread, a pixel that
    is blank in all rows but one would shout. The mean of spread and range lies between.
    """
    inputs = scaling.inputs
    deviation = np.sqrt(inputs.deviation * (inputs.high - inputs.low) / _SPREADS_IN_A_RANGE)
    least = 1 / (_MOST_MAGNIFIED * scaling.x[:, 1])
    return replace(scaling, x=_pairs(inputs.mean, np.maximum(deviation, least)))


def widened(scaling: Scaling) -> Scaling:
    """For anomalies: with room in int8 for values far from any that training saw, and with a
    spread so small for an input that never moved that any real change in it stands out."""
    mean, is_steady = scaling.inputs.mean, scaling.inputs.deviation <= 1e-30
    pairs = scaling.x.copy()
    pairs[is_steady] = _pairs(mean, _STEADY * np.where(mean, np.abs(mean), 1))[is_steady]
    deviation = 1 / pairs[:, 1].astype(np.float64)
    reach = INPUT_DEVIATIONS * deviation
    return replace(
        scaling, x=pairs, y=pairs, inputs=Statistics(mean, deviation, mean - reach, mean + reach)
    )


def balancing_weights(data: Dataset) -> np.ndarray:
    """Per class, so that each class that is present counts alike and the mean weight is 1."""
    counts = data.class_counts()
    return counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))


def with_doubling(scaling: Scaling) -> Scaling:
    """Inputs that share a range from zero get a power of two as their int8 scale, which a chip
    applies with one addition. Whole numbers lose nothing by it, and others at most a bit."""
    inputs = scaling.inputs
    if not scaling.shared or inputs.low.min() != 0 or not 1 <= inputs.high.max() <= 255:
        return scaling
    high = np.full_like(inputs.high, 255 / 2 ** np.floor(np.log2(255 / inputs.high.max())))
    return replace(scaling, inputs=Statistics(inputs.mean, inputs.deviation, inputs.low, high))
