"""Cutting recordings into windows."""

import logging
from collections import Counter

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.options import ReadOptions
from edgetrain.data.row_file import RowFile, chunk_rows
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import MAX_WIDTH, Window

_log = logging.getLogger(__name__)
_USUAL_LENGTH, _LONGEST_SECONDS, _LONGEST_GESTURE = 200, 5, 512
_PARTS = 8  # of a recording that would otherwise have to be all training or all test


def find_edges(samples: Dataset, starts: np.ndarray) -> np.ndarray:
    """Where each recording begins, given that so does a new class or group; then the end."""
    found = [starts, np.array([len(samples)])]
    marks = (samples.groups, samples.y if samples.schema.task != "regress" else None)
    for file in filter(None, marks):
        for start in range(0, len(samples), rows := chunk_rows(1)):
            values = file.read(start, start + rows + 1)
            found.append(start + 1 + np.flatnonzero((values[1:] != values[:-1]).any(axis=1)))
    return np.unique(np.concatenate(found)).astype(np.int64)


def are_gestures(lengths: np.ndarray) -> bool:
    """Short takes of about one length, each of which is one event."""
    short, long = np.quantile(lengths, [0.1, 0.9])
    return bool(len(lengths) >= 8 and long <= min(_LONGEST_GESTURE, 1.25 * short))


def choose_window(
    options: ReadOptions, lengths: np.ndarray, channels: int, rate: float | None
) -> Window | None:
    """None for a window of one sample, which is a plain row."""
    if options.window:
        length = options.window.samples(rate)
    elif are_gestures(lengths):
        length = int(np.quantile(lengths, 0.1, method="higher"))
    else:
        in_time = max(16, round(_LONGEST_SECONDS * rate)) if rate else _USUAL_LENGTH
        length = min(_USUAL_LENGTH, in_time, MAX_WIDTH // channels, int(np.median(lengths)))
    if length == 1:
        return None
    # A hop with many divisors lets a model for a small chip merge samples.
    half = length // 2
    hop = options.hop.samples(rate) if options.hop else half - half % 12 if half > 36 else half
    if length * channels > MAX_WIDTH or hop > MAX_WIDTH:
        raise OptionError(f"--window or --hop is too long; give at most {MAX_WIDTH // channels:,}")
    return Window(length, hop, rate)


def subdivide(samples: Dataset, edges: np.ndarray, window: Window) -> np.ndarray:
    """Cuts up the recordings of a class that has too few to hold any out."""
    labels = [samples.y.read(start, start + 1).tobytes() for start in edges[:-1]]
    counts = Counter(labels) if samples.schema.task != "regress" else {}
    found = [edges]
    for label, start, stop in zip(labels, edges, edges[1:], strict=False):
        if counts.get(label, len(labels)) < 4:
            parts = min(_PARTS, max(1, (stop - start) // window.length))
            size = (stop - start) // window.length // parts * window.length
            found.append(start + size * np.arange(1, parts))
    return np.unique(np.concatenate(found))


def cut_windows(name: str, samples: Dataset, edges: np.ndarray, window: Window) -> Dataset:
    """Each window has the target of its last sample, and its group or else its recording."""
    lengths, (length, hop) = np.diff(edges), (window.length, window.hop)
    if lengths.max() < length:
        raise DataError(
            f"no recording in {name} has the {length} samples of a window: time, label or group "
            f"changes within {lengths.max()}; give longer ones, or train with a shorter --window"
        )
    if short := np.count_nonzero(lengths < length):
        _log.warning("%d of %d recordings are shorter than a window: skipped", short, len(lengths))
    schema = samples.schema.with_window(window)
    x, y, groups = RowFile("f4", schema.inputs), RowFile("f4", samples.y.width), RowFile("i4", 1)
    step = hop * chunk_rows(max(schema.inputs, hop * schema.channels))
    for n in np.flatnonzero(lengths >= length):
        group = samples.groups.read(edges[n], edges[n] + 1)[0, 0] if samples.groups else n
        for start in range(edges[n], edges[n + 1] - length + 1, step):
            values, targets = samples.read(start, min(start + step - hop + length, edges[n + 1]))
            views = np.lib.stride_tricks.sliding_window_view(values, length, axis=0)[::hop]
            x.append(views.transpose(0, 2, 1))
            y.append(targets[length - 1 :: hop])
            groups.append(np.full(len(views), group))
    return Dataset(schema, x, y, groups)
