"""Judging recipes on rows that they did not train on."""

import math
from typing import NamedTuple

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.split import split
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.inference import Network
from edgetrain.sparse.scaling import Scaling, fit_scaling

_PARTS = 5
_ENOUGH_HELD_OUT = 500
_MOST_ROWS = 60_000  # so that the search takes no longer for larger data


class Fold(NamedTuple):
    train: Dataset
    held_out: Dataset
    scaling: Scaling


def make_folds(data: Dataset, seed: int, shared_scaling: bool) -> list[Fold]:
    """Up to five stratified folds: as many as it takes to hold out enough rows in all."""
    if len(data) > _MOST_ROWS:
        _, data = split(data, _MOST_ROWS / len(data), seed)
    rng, folds = np.random.default_rng(seed), []
    count = min(_PARTS, math.ceil(_ENOUGH_HELD_OUT * _PARTS / len(data)))
    labels = data.y.read(0, len(data))[:, 0] if data.schema.classes else np.zeros(len(data))
    part = np.empty(len(data), np.uint8)
    part[np.lexsort((rng.permutation(len(data)), labels))] = np.arange(len(data)) % _PARTS
    for n in range(count):
        flags = iter(part == n)
        train, held_out = data.partition(2, lambda y, flags=flags: np.fromiter(flags, int, len(y)))  # type: ignore[misc]
        folds.append(Fold(train, held_out, fit_scaling(train, shared_scaling)))
    return folds


def validation_loss(model: Model[SparseSpec], fold: Fold, balanced: bool) -> float:
    """Lower is better. For quantities, the squared error over their variance. For classes, the
    error rate plus half the Brier score, which steadies it when few rows are held out."""
    network, total = Network(model), 0.0
    counts = fold.held_out.class_counts() if model.spec.schema.classes else np.ones(0)
    weights = (
        counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1)) if balanced else None
    )
    for x, y in fold.held_out.chunks():
        sums = network.sums(x)
        outputs = network.outputs(sums).astype(np.float64)
        if not len(counts):
            total += (((outputs - y) * fold.scaling.y[:, 1]) ** 2).mean(axis=1).sum()
            continue
        labels = y[:, 0].astype(np.intp)
        outputs[np.arange(len(y)), labels] -= 1
        losses = (sums.argmax(axis=1) != labels) + (outputs**2).sum(axis=1) / 2
        total += losses.sum() if weights is None else losses @ weights[labels]
    return float(total / len(fold.held_out))
