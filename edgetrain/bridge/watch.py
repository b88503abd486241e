"""What `monitor` shows: a board that reports by itself, or one that is fed samples."""

import math
from collections.abc import Iterable, Iterator
from time import monotonic, sleep

import numpy as np

from edgetrain.bridge.device import Device, require_model
from edgetrain.bridge.listener import Listener
from edgetrain.bridge.messages import (
    Identity,
    Message,
    Metric,
    Prediction,
    Report,
    Sample,
    short_floats,
)
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema

_FEED_STEP = 0.05  # seconds from one sample to the next, for the eye to follow


def _named(message: Message, schema: Schema) -> Message:
    if isinstance(message, Sample) and len(message.values) == schema.channels:
        return Sample(message.values, message.names or schema.channel_names)
    if isinstance(message, Prediction) and 0 <= message.result < len(schema.classes):
        return message._replace(label=schema.classes[message.result])
    return message


def heard(listener: Listener, model: Model | None) -> Iterator[list[Report]]:
    """Batches, empty ones too. With a `model`, the board must hold it, and lends its names."""
    schema = getattr(model and model.spec, "schema", None)
    while True:
        reports = listener.poll()
        for _, message in reports:
            if model and isinstance(message, Identity):
                require_model(listener.port.name, message, model)
        yield [Report(time, _named(each, schema) if schema else each) for time, each in reports]


def fed(device: Device, schema: Schema, rows: Iterable[np.ndarray]) -> Iterator[list[Report]]:
    """For each row: its samples, the board's prediction, and what that cost."""
    started = monotonic()
    yield [Report(0.0, device.identity)]
    for row in rows:
        asked, ticks = monotonic(), device.network_ticks
        prediction = device.predict(row)
        newest = row.reshape(-1, schema.channels)[-(schema.window.hop if schema.window else 1) :]
        messages: list[Message] = [
            *(Sample(short_floats(values), schema.channel_names) for values in newest),
            prediction,
            Metric("latency_ticks", device.network_ticks - ticks),
            Metric("stack_bytes", device.stack_peak()),
        ]
        yield [Report(asked - started, message) for message in messages]
        sleep(max(0.0, asked + _FEED_STEP - monotonic()))


def within(seconds: float | None, batches: Iterable[list[Report]]) -> Iterator[list[Report]]:
    """Ends that long after the first report."""
    end = math.inf
    for reports in batches:
        yield reports
        if reports and seconds is not None:
            end = min(end, monotonic() + seconds)
        if monotonic() >= end:
            return
