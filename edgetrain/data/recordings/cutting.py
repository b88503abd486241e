"""Deciding whether samples are recordings, and cutting them as the options or a model say."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgetrain.data.collect import Gathered
from edgetrain.data.dataset import Dataset
from edgetrain.data.recordings import windows
from edgetrain.data.recordings.forecasts import with_own_targets
from edgetrain.data.recordings.gestures import Gestures, find_gestures
from edgetrain.data.recordings.rates import at_model_rate, at_one_rate
from edgetrain.data.recordings.trimmed import lengthened, trimmed_length
from edgetrain.data.request import Request
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import MAX_WIDTH, Schema
from edgetrain.units import Span

_SENSOR_RATE, _LONG_RUN = 10, 64  # a table this fast, whose label holds this long, is a recording
_SHORT_RUN = 16  # is enough, if pauses cut the table into like takes


class Stream(NamedTuple):
    """Labelled samples, not cut into windows. Part n lies from `edges[n]` up to `edges[n + 1]`."""

    samples: Dataset
    edges: np.ndarray
    pauses: np.ndarray  # for each part, whether it begins a recording, and not just a new label


def _recording_edges(found: Gathered, samples: Dataset, request: Request) -> np.ndarray | None:
    """None if the rows stand alone."""
    options, starts = request.options, found.timeline.starts
    if options.window == Span(1) and not options.ahead:
        return None
    if found.rows.is_recorded or options.window or options.hop:
        return windows.find_edges(samples, starts)
    if (
        options.rate or found.timeline.rate or 0
    ) < _SENSOR_RATE or samples.schema.task == "regress":
        return None
    edges = windows.find_edges(samples, starts)
    are_takes = windows.are_gestures(np.diff(starts, append=len(samples)))
    return edges if np.median(np.diff(edges)) >= (_SHORT_RUN if are_takes else _LONG_RUN) else None


def _gestures(
    name: str, samples: Dataset, edges: np.ndarray, rate: float | None, request: Request
) -> Gestures:
    """A --hop asks for windows all along each take."""
    if request.options.hop:
        return {}
    classes = windows.classes_of(samples, edges)
    if found := find_gestures(samples, edges, classes, rate, request.options.background):
        message = (
            f"Found {sum(map(len, found.values())):,} gestures in {len(found):,} long takes, and "
            "left out the rest between them."
        )
        request.tell("gestures", name, message)
    return found


def _cut(
    name: str,
    samples: Dataset,
    edges: np.ndarray,
    schema: Schema,
    request: Request,
    gestures: Gestures,
) -> Dataset:
    """For training: says what was read, and leaves something of each class to hold out."""
    shape = schema.cut
    assert shape
    request.tell(
        "recordings",
        name,
        f"Read {len(samples):,} samples of {samples.schema.channels} channels"
        + (f" at {shape.rate:g} Hz" if shape.rate else "")
        + f" in {len(edges) - 1:,} recordings; --window {shape.length} --hop {shape.hop}.",
    )
    ahead = schema.forecast.ahead if schema.forecast else 0
    data = windows.cut_windows(
        name, samples, edges, schema, request, gestures, ahead=ahead, divide=True
    )
    if schema.classes:
        counts = data.class_counts()
        for n in np.flatnonzero((counts == 0) & (samples.class_counts() > 0)):
            message = (
                f"no recording of {schema.classes[n]!r} in {name} has the {shape.length} samples "
                "of a window, so that class cannot be learnt; give longer ones, or a shorter "
                "--window"
            )
            if np.count_nonzero(counts) < 2 or not request.schema:
                raise DataError(message)
            request.warn("empty-class", name, message)
    return data


def _trimmed(samples: Dataset, edges: np.ndarray, rate: float | None, request: Request) -> int:
    """The window for takes that are trimmed to their gestures, or else 0."""
    options, most = request.options, MAX_WIDTH // samples.schema.channels
    if options.ahead or not (length := trimmed_length(samples, edges, options.background)):
        return 0
    length = min(most, options.window.samples(rate) if options.window else length)
    return length if length > np.diff(edges).min() else 0


def cut_to_train(found: Gathered, samples: Dataset, request: Request) -> Dataset:
    options, schema = request.options, samples.schema
    if (edges := _recording_edges(found, samples, request)) is None:
        return samples
    samples, edges = at_one_rate(found, samples, edges, request)
    rate, take = options.rate or found.timeline.rate, found.rows.take_length
    gestures = {} if take else _gestures(found.rows.name, samples, edges, rate, request)
    if not (take or gestures) and (take := _trimmed(samples, edges, rate, request)):
        message = "The takes are single gestures, so a short one gets rest on each side."
        request.tell("trimmed", found.rows.name, message)
        samples, edges = lengthened(samples, edges, take)
        schema = replace(schema, has_trimmed_takes=True)
    if options.ahead and options.window:
        length, hop, ahead = (
            s.samples(rate) for s in (options.window, options.hop or Span(1), options.ahead)
        )
        if max(length * schema.channels, hop, ahead) > MAX_WIDTH:
            most = MAX_WIDTH // schema.channels
            raise OptionError(f"--window, --hop or --ahead is too long; give at most {most:,}")
        schema = schema.with_forecast(length, hop, ahead, rate)
    elif window := windows.choose_window(options, samples, edges, rate, take, gestures):
        schema = schema.with_window(window)
    else:
        return samples
    return _cut(found.rows.name, samples, edges, schema, request, gestures)


def stream_for_model(
    found: Gathered, samples: Dataset, model_rate: float | None, request: Request
) -> Stream:
    edges = windows.find_edges(samples, found.timeline.starts)
    pauses = np.isin(edges[:-1], found.timeline.starts)
    if groups := samples.groups:
        pauses[1:] |= np.array(
            [np.ptp(groups.read(at - 1, at + 1)) > 0 for at in edges[1:-1]], bool
        )
    resample = partial(at_model_rate, model_rate=model_rate) if model_rate else at_one_rate
    samples, edges = resample(found, samples, edges, request)
    return Stream(samples, edges, pauses)


def cut_for_model(
    found: Gathered,
    samples: Dataset,
    schema: Schema,
    request: Request,
    targets: bool,
    to_train: bool,
) -> Dataset:
    """Without `targets`, a forecast's last window is the data's end, and looks into the future."""
    if not (shape := schema.cut):
        return samples
    name, ahead = found.rows.name, schema.forecast.ahead if schema.forecast and targets else 0
    samples = with_own_targets(samples) if ahead else samples
    samples, edges, _ = stream_for_model(found, samples, shape.rate, request)
    if schema.has_trimmed_takes:
        samples, edges = lengthened(samples, edges, shape.length)
    is_long = np.median(np.diff(edges)) >= 2 * shape.length
    gestures = _gestures(name, samples, edges, shape.rate, request) if is_long else {}
    if to_train:
        data = _cut(name, samples, edges, schema, request, gestures)
    else:
        data = windows.cut_windows(name, samples, edges, schema, request, gestures, ahead=ahead)
    if data.windows and schema.window:  # a line that is one whole window has the model's order
        is_whole = found.rows.take_length == shape.length and not request.options.channels
        data.windows.is_planar = schema.window.is_planar and not is_whole
    return data
