"""Forecasting: the targets are some of the input channels, a few samples after each window."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as replace_field

from edgetrain.data.collect import Gathered
from edgetrain.data.dataset import Dataset
from edgetrain.data.tables.columns import listed
from edgetrain.data.tables.kinds import fold
from edgetrain.errors import DataError


def with_own_targets(samples: Dataset) -> Dataset:
    """Each sample's targets are its own values in the target channels."""
    schema = samples.schema
    channels = [schema.channel_names.index(name) for name in schema.targets]
    return replace(samples, y=samples.x.mapped(np.float32, len(channels), lambda x: x[:, channels]))


def forecast_samples(found: Gathered, label: str | None) -> Dataset:
    """The samples, whose targets are the columns that `label` names, or else the last."""
    schema = found.describe("anomaly")  # the one task that needs no target yet
    columns = schema.columns or tuple(f"#{n + 1}" for n in range(schema.inputs))
    numbers = found.rows.numbers or range(1, len(columns) + 1)
    index = {
        f"{mark}{n}": name for n, name in zip(numbers, columns, strict=True) for mark in ("", "#")
    }
    index |= {fold(name): name for name in columns}
    choices = [name for name in columns if name not in dict(schema.categories)]
    targets = []
    for name in label.split(",") if label else choices[-1:] or columns[-1:]:
        if index.get(fold(name)) not in choices:
            raise DataError(
                f"{found.rows.name} has no column of numbers {name!r} to forecast; "
                f"name one of {listed(choices)} with --label"
            )
        targets.append(index[fold(name)])
    schema = replace_field(
        schema, task="regress", columns=columns, targets=(*dict.fromkeys(targets),)
    )
    return with_own_targets(found.as_dataset(schema))


def split_in_time(data: Dataset, fraction: float) -> tuple[Dataset, Dataset]:
    """Holds out the last windows. No window or target before the cut shares a sample with them."""
    windows, forecast = data.windows, data.schema.forecast
    assert windows and forecast
    first = len(data) - max(1, round(len(data) * fraction))
    cut = windows.starts.read(first, first + 1)[0, 0]
    reach = forecast.length + forecast.ahead
    before = data.partition(lambda *span: windows.starts.read(*span)[:, 0] + reach <= cut)[1]
    if not before:
        raise DataError("the data is too short to split in time; give more, or a shorter --window")
    return before, data.partition(lambda start, stop: np.arange(start, stop) >= first)[1]
