"""Cutting recordings into windows."""

from dataclasses import replace

import numpy as np

from edgetrain.data.dataset import Dataset, Windows
from edgetrain.data.labels import is_background
from edgetrain.data.options import ReadOptions
from edgetrain.data.recordings.gestures import Gestures, spans_to_cut, suitable_length
from edgetrain.data.request import Request
from edgetrain.data.row_file import RowFile, RowView, chunk_rows
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import MAX_WIDTH, Schema, Window

_USUAL_LENGTH, _LONGEST_SECONDS = 200, 5
LONGEST_GESTURE = 512  # samples
_SHORTEST = 8  # to which a window shrinks for the sake of a class
_FEW_RECORDINGS = 4  # of a class; with fewer, each is cut into stretches that can be held out
_STRETCHES = 8
_MOST_LOST = 0.03  # of a class's samples, to the usual window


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
    return bool(len(lengths) >= 8 and long <= min(LONGEST_GESTURE, 1.25 * short))


def classes_of(samples: Dataset, edges: np.ndarray) -> np.ndarray:
    """Of each recording. Without classes, all have the same."""
    if samples.schema.task == "regress" or not samples.y.width:
        return np.zeros(len(edges) - 1)
    return np.array([samples.y.read(start, start + 1)[0, 0] for start in edges[:-1]])


def _serving_all(length: int, lengths: np.ndarray, classes: np.ndarray) -> int:
    """Shorter, if a class would not have a window to train on and another to test on."""
    for own in (lengths[classes == each] for each in np.unique(classes)):
        if (own // length).sum() < 2:
            shorter = int(np.median(own)) if len(own) >= 4 else int(own.max()) // 4
            length = min(length, max(_SHORTEST, shorter))
    return length


def _keeping_takes(length: int, lengths: np.ndarray, classes: np.ndarray) -> int:
    """Shorter, if a class would lose much in takes that are too short for a window. Each take
    counts by its samples, so that scraps between pauses decide nothing."""
    fitting = length
    for own in (np.sort(lengths[classes == each]) for each in np.unique(classes)):
        fitting = min(fitting, int(own[own.cumsum().searchsorted(_MOST_LOST * own.sum())]))
    return max(fitting, min(length, max(_SHORTEST, length // 4)))


def _are_single_windows(lengths: np.ndarray, length: int) -> bool:
    return are_gestures(lengths) and bool(np.median(lengths) <= 1.25 * length)


def _hop_for_events(length: int) -> int:
    """On a stream, several windows must show each gesture near their middle."""
    most = max(1, length // 9)
    return most - most % 12 if most >= 12 else max(n for n in (1, 2, 4, 6, 8) if n <= most)


def choose_window(
    options: ReadOptions,
    samples: Dataset,
    edges: np.ndarray,
    rate: float | None,
    take: int,
    gestures: Gestures,
) -> Window | None:
    """None for a window of one sample, a plain row. `take` is the length of all takes, if known."""
    lengths, channels = np.diff(edges), samples.schema.channels
    if options.window or take:
        length = options.window.samples(rate) if options.window else take
    elif gestures:
        length = min(suitable_length(gestures), int(np.median(lengths)), MAX_WIDTH // channels)
    elif are_gestures(lengths):
        length = int(np.quantile(lengths, 0.1, method="higher"))
        classes = classes_of(samples, edges)
        longest = [lengths[classes == each].max() for each in np.unique(classes)]
        length = min(length, max(_SHORTEST, int(min(longest))))
    else:
        in_time = max(16, round(_LONGEST_SECONDS * rate)) if rate else _USUAL_LENGTH
        length = min(_USUAL_LENGTH, in_time, MAX_WIDTH // channels, int(np.median(lengths)))
        classes = classes_of(samples, edges)
        length = _keeping_takes(_serving_all(length, lengths, classes), lengths, classes)
    if length == 1:
        return None
    # A hop with many divisors lets a model for a small chip merge samples.
    half = length // 2
    hop = options.hop.samples(rate) if options.hop else half - half % 12 if half > 36 else half
    has_background = options.background or any(map(is_background, samples.schema.classes))
    if not options.hop and has_background and (gestures or _are_single_windows(lengths, length)):
        hop = _hop_for_events(length)
    if length * channels > MAX_WIDTH or hop > MAX_WIDTH:
        raise OptionError(f"--window or --hop is too long; give at most {MAX_WIDTH // channels:,}")
    return Window(length, hop, rate)


def _stretches(spans: np.ndarray, needed: int, unit: int) -> np.ndarray:
    """Where to cut these spans: at multiples of `unit`, leaving `needed` samples in each piece."""
    cuts = [np.empty(0, np.int64)]
    for start, stop in spans:
        units = (stop - start - needed) // unit + 1
        count = min(_STRETCHES, max(1, units))
        cuts.append(start + units // count * unit * np.arange(1, count))
    return np.concatenate(cuts)


def _pieces(
    samples: Dataset, edges: np.ndarray, spans: np.ndarray, schema: Schema, ahead: int, divide: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The `edges` of `Windows`, the group of each piece between them, and its `cut_from`."""
    shape, is_few = schema.cut, np.zeros(len(edges) - 1, bool)
    assert shape
    if divide and not samples.groups:
        _, which, counts = np.unique(classes_of(samples, edges), False, True, True)
        is_few = counts[which] < _FEW_RECORDINGS
    # A forecast loses a window's length at each cut, so its stretches are longer.
    unit = shape.hop * -(-(4 * (shape.length + ahead) if ahead else shape.length) // shape.hop)
    to_cut = spans[is_few[edges.searchsorted(spans[:, 0], "right") - 1]]
    cuts = _stretches(to_cut, shape.length + ahead, unit)
    pieces = np.unique(np.concatenate([edges, spans.ravel(), cuts]))
    wholes = edges.searchsorted(pieces[:-1], "right") - 1
    groups = np.cumsum((np.diff(wholes, prepend=-1) > 0) | is_few[wholes]) - 1
    return pieces, groups, np.where(is_few[wholes], wholes, -1) if is_few.any() else None


def cut_windows(
    name: str,
    samples: Dataset,
    edges: np.ndarray,
    schema: Schema,
    request: Request,
    gestures: Gestures,
    *,
    ahead: int = 0,
    divide: bool = False,
) -> Dataset:
    """Each window has the target `ahead` of its end, and its group or else its recording. With
    `divide`, a class with few recordings gets a group for each stretch of them."""
    shape = schema.cut
    assert shape
    lengths, length, hop, needed = np.diff(edges), shape.length, shape.hop, shape.length + ahead
    if lengths.max() < needed:
        raise DataError(
            f"no recording in {name} has the {needed} samples of a window: time, label or group "
            f"changes within {lengths.max()}; give longer ones, or train with a shorter --window"
        )
    if len(short := np.flatnonzero(lengths < needed)):
        place = samples.place(edges[short[0]])
        message = (
            f"{len(short)} of {len(lengths)} recordings are shorter than a window: skipped, first "
            f"{place}"
        )
        request.warn("short-recording", place, message)
    spans = spans_to_cut(edges, gestures, length)
    pieces, group_of_piece, cut_from = _pieces(samples, edges, spans, schema, ahead, divide)
    firsts, lasts, targets = (RowFile(np.int64, 1) for _ in range(3))
    groups = RowFile(np.int32, 1)
    counts = np.maximum(0, (spans[:, 1] - spans[:, 0] - needed) // hop + 1)
    ends = np.cumsum(counts)  # of each span's windows
    for start in range(0, ends[-1], size := chunk_rows(1)):
        numbers = np.arange(start, min(start + size, ends[-1]))
        span = ends.searchsorted(numbers, "right")
        at = spans[span, 0] + hop * (numbers - (ends - counts)[span])
        firsts.append(at)
        lasts.append(at + length - 1)
        targets.append(at + needed - 1)
        groups.append(group_of_piece[pieces.searchsorted(at, "right") - 1])
    return replace(
        samples,
        schema=schema,
        x=Windows(samples, firsts, length, pieces, cut_from),
        y=samples.y.select(targets),
        groups=samples.groups.select(firsts) if samples.groups else groups,
        lines=samples.lines and _spanned(samples.lines.select(firsts), samples.lines.select(lasts)),
    )


def _spanned(firsts: RowView, lasts: RowView) -> RowFile:
    """The file and line of each window's first sample, and the line of its last."""
    lines = RowFile(np.int32, 3)
    for span in firsts.spans():
        lines.append(np.hstack([firsts.read(*span)[:, :2], lasts.read(*span)[:, 2:]]))
    return lines
