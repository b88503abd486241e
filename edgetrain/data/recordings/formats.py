"""Recordings that are not tables: Edge Impulse JSON, .npy, and many in one .npz."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from edgetrain.data.arrays import reading
from edgetrain.data.options import ReadOptions
from edgetrain.data.rows import Block, Rows
from edgetrain.data.tables.kinds import fold
from edgetrain.data.text_lines import File, read_lines
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema


class _Sensor(msgspec.Struct):
    name: str


class _Payload(msgspec.Struct):
    interval_ms: float
    sensors: list[_Sensor]
    values: list[list[float] | float]


class _Acquisition(msgspec.Struct):
    payload: _Payload


def _choose_channels(
    path: File, names: list[str], options: ReadOptions, schema: Schema | None
) -> list[int]:
    index = {fold(name): n for n, name in enumerate(names)}
    wanted = schema.columns if schema else ()
    for name in (*wanted, *options.ignore):
        if fold(name) not in index:
            raise DataError(f"{path} has no channel {name!r}; give one of {', '.join(names)}")
    ignored = {index[fold(name)] for name in options.ignore}
    return [index[fold(name)] for name in wanted] or sorted({*range(len(names))} - ignored)


def _block(samples: np.ndarray, seconds: np.ndarray | None = None) -> Block:
    return Block(samples, np.empty((len(samples), 0)), seconds=seconds, starts_recording=True)


def json_rows(path: File, options: ReadOptions, schema: Schema | None) -> Rows:
    with reading(path, "an Edge Impulse recording", msgspec.DecodeError):
        text = "".join(read_lines(path, options.encoding))
        payload = msgspec.json.decode(text, type=_Acquisition).payload
        samples = np.array(payload.values).reshape(len(payload.values), len(payload.sensors))
    names = [sensor.name for sensor in payload.sensors]
    chosen = _choose_channels(path, names, options, schema)
    block = _block(samples[:, chosen], np.arange(len(samples)) * payload.interval_ms / 1000)
    return Rows(str(path), [block], tuple(names[n] for n in chosen), is_recorded=True)


def npy_rows(path: File, _options: ReadOptions, _schema: Schema | None) -> Rows:
    """[sample], [sample, channel], or several recordings as [recording, sample, channel]."""
    with reading(path, "an .npy file of numbers"), path.open("rb") as file:
        array = np.lib.format.read_array(file)
        recordings = array if array.ndim == 3 else array.reshape(1, len(np.atleast_1d(array)), -1)
    return Rows(str(path), list(map(_block, recordings)), is_recorded=True)


def _per_recording(path: Path, arrays: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    count = len(arrays["offsets"]) - 1
    choices = {key.lower(): key for key in arrays if arrays[key].shape == (count,)}
    if name.lower() not in choices:
        raise DataError(f"{path} has no {name!r} for each recording; give one of {list(choices)}")
    return arrays[choices[name.lower()]]


def bundle_rows(path: Path, options: ReadOptions, schema: Schema | None, targets: bool) -> Rows:
    """Recording n is samples[offsets[n]:offsets[n + 1]], and has label[n]."""
    label = options.label or "label"
    with reading(path, "an .npz of recordings", IndexError, TypeError), np.load(path) as file:
        arrays = dict(file)
        samples, offsets = arrays["samples"].reshape(len(arrays["samples"]), -1), arrays["offsets"]
        recordings = [samples[start:stop] for start, stop in pairwise(offsets)]
        labels = _per_recording(path, arrays, label) if targets else None
        if labels is not None and label == "label" and "class_names" in arrays:
            labels = arrays["class_names"][labels]
        if names := list(map(str, arrays.get("channel_names", ()))):
            chosen = _choose_channels(path, names, options, schema)
            recordings, names = [r[:, chosen] for r in recordings], [names[n] for n in chosen]
    groups = _per_recording(path, arrays, options.group) if options.group else None

    def blocks() -> Iterator[Block]:
        for n, block in enumerate(map(_block, recordings)):
            if labels is not None:
                block = block._replace(y=np.full((len(block.x), 1), labels[n]))
            yield (
                block if groups is None else block._replace(groups=np.full(len(block.x), groups[n]))
            )

    return Rows(str(path), blocks(), tuple(names), (label,) * targets, is_recorded=True)
