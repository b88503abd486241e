"""Judging recipes on rows that they did not train on."""

import math
from typing import NamedTuple

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.split import split
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.inference import Network
from edgetrain.sparse.scaling import Scaling, balancing_weights, fit_scaling

_PARTS = 5
_ENOUGH_HELD_OUT = 500
_MOST_ROWS = 60_000  # so that the search takes no longer for larger data
_BUCKETS = 20
_NARROW = 0.25  # of the mean lead of one class over the next


class Fold(NamedTuple):
    train: Dataset
    held_out: Dataset
    scaling: Scaling


def _fold(data: Dataset, held_out: np.ndarray, shared_scaling: bool) -> Fold:
    flags = iter(held_out)
    train, rest = data.partition(2, lambda y: np.fromiter(flags, int, len(y)))
    return Fold(train, rest, fit_scaling(train, shared_scaling))


def make_folds(data: Dataset, seed: int, shared_scaling: bool) -> list[Fold]:
    """Up to five stratified folds: as many as it takes to hold out enough rows in all."""
    if len(data) > _MOST_ROWS:
        _, data = split(data, _MOST_ROWS / len(data), seed)
    labels = data.y.read(0, len(data))[:, 0] if data.schema.classes else np.zeros(len(data))
    by_class = np.lexsort((np.random.default_rng(seed).permutation(len(data)), labels))
    part = np.empty(len(data), np.uint8)
    part[by_class] = np.arange(len(data)) % _PARTS
    count = min(_PARTS, math.ceil(_ENOUGH_HELD_OUT * _PARTS / len(data)))
    return [_fold(data, part == n, shared_scaling) for n in range(count)]


def _soft_errors(network: Network, data: Dataset) -> np.ndarray:
    """Per row, 1 if clearly wrong, 0 if clearly right, and in between for a narrow decision.

    That is steadier than the error rate, and unlike cross-entropy it does not depend on how sure
    of itself the model is, so it ranks models as their accuracy on many rows would.
    """
    parts = []
    for x, y in data.chunks():
        sums, true = (
            network.sums(x).astype(np.float64),
            (np.arange(len(y)), y[:, 0].astype(np.intp)),
        )
        right = sums[true]
        sums[true] = -np.inf
        parts.append(right - sums.max(axis=1))
    margins = np.concatenate(parts)
    return (1 - np.tanh(margins / (_NARROW * np.abs(margins).mean() + 1e-30))) / 2


def validation_losses(model: Model[SparseSpec], fold: Fold, balanced: bool) -> np.ndarray:
    """The mean loss, dealt into buckets of rows whose spread tells how far to trust it."""
    network, data = Network(model), fold.held_out
    if model.spec.schema.classes:
        losses = _soft_errors(network, data)
    else:
        misses = (network.outputs(network.sums(x)) - y for x, y in data.chunks())
        losses = np.concatenate([((m * fold.scaling.y[:, 1]) ** 2).mean(axis=1) for m in misses])
    if balanced:
        losses *= balancing_weights(data)[data.y.read(0, len(data))[:, 0].astype(np.intp)]
    return np.bincount(np.arange(len(data)) % _BUCKETS, losses, _BUCKETS) / len(data)


def standard_error(a: np.ndarray, b: np.ndarray) -> float:
    """Of the difference between two mean losses on the same rows."""
    return float(np.std(a - b, ddof=1) * math.sqrt(_BUCKETS))
