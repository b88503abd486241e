"""Noticing that data is in other units than a model was trained on."""

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.request import Request
from edgetrain.model.schema import Range

_FACTOR = 3  # g and m/s^2 are 9.8 apart, degrees and radians 57
_LEAST_VALUES = 10


def channel_ranges(data: Dataset) -> tuple[Range, ...]:
    channels, classes = data.schema.channels, len(data.schema.classes)
    low, high = np.full(channels, np.inf), np.full(channels, -np.inf)
    squares, counts = np.zeros((classes or 1, channels)), np.zeros(classes or 1)
    for x, y in data.chunks():
        samples = x.reshape(len(x), -1, channels).astype(np.float64)
        low, high = (
            np.minimum(low, samples.min(axis=(0, 1))),
            np.maximum(high, samples.max(axis=(0, 1))),
        )
        labels = y[:, 0].astype(np.intp) if classes and y.size else np.zeros(len(x), np.intp)
        np.add.at(squares, labels, (samples**2).mean(axis=1))
        np.add.at(counts, labels, 1)
    sizes = np.sqrt(squares[counts > 0] / counts[counts > 0, None])
    table = zip(low, high, sizes.min(axis=0), sizes.max(axis=0), strict=True)
    return tuple(Range(*(float(f"{value:.5g}") for value in row)) for row in table)


def _is_odd(now: Range, trained: Range, values: int, anomalous: bool) -> bool:
    """An anomaly is meant to be out of range, so for those only faint data is odd."""
    enough, span = values >= _LEAST_VALUES, trained.high - trained.low
    if enough and 0 < now.loudest * _FACTOR < trained.quietest:
        return True
    outside = span > 0 and (now.low > trained.high + span or now.high < trained.low - span)
    loud = enough and now.quietest > trained.loudest * _FACTOR > 0
    return not anomalous and (outside or loud)


def note_other_units(data: Dataset, request: Request) -> None:
    schema = data.schema
    if not schema.ranges:
        return
    values, anomalous = len(data) * schema.inputs // schema.channels, schema.task == "anomaly"
    pairs = list(zip(channel_ranges(data), schema.ranges, strict=True))
    odd = [n for n, pair in enumerate(pairs) if _is_odd(*pair, values, anomalous)]
    # Among hundreds of columns, a few always differ by chance.
    if len(odd) > len(pairs) // 10:
        now, trained = pairs[odd[0]]
        name = schema.column_name(odd[0])
        more = f", and {len(odd) - 1} more columns are as far off" if odd[1:] else ""
        request.warn(
            "units",
            f"column {name!r}",
            f"{name!r} runs from {now.low:.3g} to {now.high:.3g}, but ran from {trained.low:.3g} "
            f"to {trained.high:.3g} in training{more}: other units?",
        )
