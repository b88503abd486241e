"""Takes that begin and end with their gesture, as when a button is held, and so differ in length.

A window must hold a long one whole. On a stream the sensor rests before and after a short one.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edgetrain.data.bursts import is_resting
from edgetrain.data.dataset import Dataset
from edgetrain.data.recordings.windows import LONGEST_GESTURE, are_gestures, classes_of
from edgetrain.data.row_file import RowFile
from edgetrain.data.statistics import column_statistics

_LEAST_TAKES, _MOST_JUDGED = 4, 50  # of a class
_SHORTEST = 8  # samples; fewer are a scrap between two pauses
_POINTS = 16  # to which takes are brought, to compare their shapes
_COMMON_SHAPE = 0.2  # of their variance; gestures have about half, and ongoing movements none


def _shape(take: np.ndarray) -> np.ndarray:
    places = np.linspace(0, len(take) - 1, _POINTS).round().astype(int)
    return (take[places] - take.mean(axis=0)).ravel()


def _common_share(shapes: np.ndarray) -> float:
    """How much of them their mean explains, beyond chance."""
    return 1 - shapes.var(axis=0, ddof=1).sum() / (np.square(shapes).mean(axis=0).sum() + 1e-30)


def trimmed_length(samples: Dataset, edges: np.ndarray, background: tuple[str, ...] | None) -> int:
    """Of a window that holds nine gestures in ten whole; or 0 if the takes are not trimmed.

    Takes of a gesture have one shape once they are equally long. Those of an ongoing movement,
    such as walking, begin anywhere in its rhythm.
    """
    names, lengths = samples.schema.classes, np.diff(edges)
    if not names or not samples.y.width or are_gestures(lengths):
        return 0
    classes = classes_of(samples, edges)
    by_class = [
        np.flatnonzero((classes == label) & (lengths >= _SHORTEST))
        for label, name in enumerate(names)
        if not is_resting(name, background)
    ]
    by_class = [takes for takes in by_class if len(takes) >= _LEAST_TAKES]
    own_lengths = lengths[np.concatenate(by_class)] if by_class else None
    if own_lengths is None or are_gestures(own_lengths):
        return 0
    if max(np.median(lengths[takes]) for takes in by_class) > LONGEST_GESTURE:
        return 0
    scale = column_statistics(samples.x).deviation + 1e-30

    def shapes(takes: np.ndarray) -> np.ndarray:
        short = takes[lengths[takes] <= LONGEST_GESTURE][:_MOST_JUDGED]
        return np.array([_shape(samples.x.read(edges[n], edges[n + 1]) / scale) for n in short])

    if np.median([_common_share(shapes(takes)) for takes in by_class]) < _COMMON_SHAPE:
        return 0
    return min(LONGEST_GESTURE, 4 * math.ceil(np.quantile(own_lengths, 0.9) / 4))


def lengthened(samples: Dataset, edges: np.ndarray, length: int) -> tuple[Dataset, np.ndarray]:
    """A shorter take lies in the middle of `length`, between repeats of its two end samples."""
    if np.diff(edges).min() >= length:  # a long recording need not be copied
        return samples, edges
    sources = {"x": samples.x, "y": samples.y, "groups": samples.groups, "lines": samples.lines}
    files = {name: (old, RowFile(old.dtype, old.width)) for name, old in sources.items() if old}
    new_edges = [0]
    for start, stop in pairwise(edges.tolist()):
        missing = max(0, length - (stop - start)) if stop - start >= _SHORTEST else 0
        for old, new in files.values():
            if missing:
                margins = (missing // 2, missing - missing // 2), (0, 0)
                new.append(np.pad(old.read(start, stop), margins, "edge"))
            else:
                for chunk in old.chunks_between(start, stop):
                    new.append(chunk)
        new_edges.append(new_edges[-1] + stop - start + missing)
    parts = {name: new for name, (_, new) in files.items()}
    return replace(samples, **parts), np.array(new_edges)  # type: ignore[arg-type]
