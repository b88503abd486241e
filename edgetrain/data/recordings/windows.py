"""Cutting recordings into windows."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from edgetrain.data.dataset import Dataset, Windows
from edgetrain.data.options import ReadOptions
from edgetrain.data.row_file import RowFile, RowView, chunk_rows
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
        for start, stop in file.spans():
            values = file.read(start, stop + 1)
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
    firsts, lasts, groups = RowFile(np.int64, 1), RowFile(np.int64, 1), RowFile(np.int32, 1)
    counts = np.maximum(0, (lengths - length) // hop + 1)
    ends = np.cumsum(counts)  # of each recording's windows
    for start in range(0, ends[-1], size := chunk_rows(1)):
        numbers = np.arange(start, min(start + size, ends[-1]))
        recordings = ends.searchsorted(numbers, "right")
        at = edges[recordings] + hop * (numbers - (ends - counts)[recordings])
        firsts.append(at)
        lasts.append(at + length - 1)
        groups.append(recordings)
    return replace(
        samples,
        schema=samples.schema.with_window(window),
        x=Windows(samples, firsts, length, edges),
        y=samples.y.select(lasts),
        groups=samples.groups.select(firsts) if samples.groups else groups,
        lines=samples.lines and _spanned(samples.lines.select(firsts), samples.lines.select(lasts)),
    )


def _spanned(firsts: RowView, lasts: RowView) -> RowFile:
    """The file and line of each window's first sample, and the line of its last."""
    lines = RowFile(np.int32, 3)
    for span in firsts.spans():
        lines.append(np.hstack([firsts.read(*span)[:, :2], lasts.read(*span)[:, 2:]]))
    return lines
