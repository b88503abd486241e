"""Per-column statistics, gathered in one pass."""

from typing import NamedTuple

import numpy as np

from edgetrain.data.row_file import RowSource


class Statistics(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray


def column_statistics(file: RowSource) -> Statistics:
    origin = file.read(0, 1)[0].astype(np.float64)  # sums about a real row lose no precision
    sums, squares, low, high = np.zeros((4, file.width))
    for chunk in file.chunks():
        values = chunk - origin
        sums += values.sum(axis=0)
        squares += np.einsum("ij,ij->j", values, values)
        low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
    mean = sums / file.rows
    deviation = np.sqrt(np.maximum(squares / file.rows - mean**2, 0))
    return Statistics(origin + mean, deviation, origin + low, origin + high)
