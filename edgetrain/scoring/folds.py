"""Cross-validation: each part of the data is tested by a model that was trained without it."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.split import deal, hold_out
from edgetrain.errors import DataError


class Fold(NamedTuple):
    train: Dataset
    test: Dataset


def _between(low: int, high: int) -> Callable[[int, int], np.ndarray]:
    return lambda start, stop: (np.arange(start, stop) >= low) & (np.arange(start, stop) < high)


def _in_time(data: Dataset, count: int, gap: int) -> Iterator[Fold]:
    edges = [len(data) * n // (count + 1) for n in range(1, count + 2)]
    for low, high in pairwise(edges):
        yield Fold(
            data.partition(_between(0, low - gap))[1], data.partition(_between(low, high))[1]
        )


def make_folds(data: Dataset, count: int, seed: int) -> Iterator[Fold]:
    """Groups stay whole. A forecast trains on the past, and is tested on the stretch that follows.

    Too little data is refused at once; each fold is made when it is asked for.
    """
    has_named_groups = data.windows and data.windows.samples.groups
    if (forecast := data.schema.forecast) and not has_named_groups:
        gap = math.ceil((forecast.length + forecast.ahead) / forecast.hop)  # rows that overlap
        if len(data) // (count + 1) <= gap + 1:
            raise DataError(f"the data is too short for --folds {count}; give fewer, or more data")
        return _in_time(data, count, gap)
    parts = deal(data, count, seed)
    if len(parts) < count:
        units = "recordings or groups" if data.groups else "rows"
        raise DataError(f"--folds {count} needs as many {units}, not {len(parts)}; give fewer")
    return (Fold(*hold_out(data, groups)) for groups in parts)
