"""From a DATA argument to data sets."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from edgetrain.data.arrays import array_rows, idx_rows, mat_rows, npz_keys, npz_rows
from edgetrain.data.collect import collect
from edgetrain.data.dataset import Data, Dataset
from edgetrain.data.options import ReadOptions
from edgetrain.data.ranges import warn_of_other_units
from edgetrain.data.recordings import windows
from edgetrain.data.recordings.files import Recording, find_recordings, name_label
from edgetrain.data.recordings.formats import bundle_rows
from edgetrain.data.recordings.reader import READERS, recording_rows
from edgetrain.data.recordings.timeline import Timeline
from edgetrain.data.rows import Rows
from edgetrain.data.tables.columns import Target
from edgetrain.data.tables.reader import table_rows
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import Schema, Task, Window

DIGITS = Path(__file__).with_name("digits.csv.gz")

_log = logging.getLogger(__name__)
_SENSOR_RATE, _LONG_RUN = 10, 64  # a table this fast, whose label holds this long, is a recording


def _array_parts(path: Path, task: Task | None, targets: bool) -> list[Rows]:
    suffix, optional = path.suffix.lower(), task == "anomaly"
    if path.is_dir():
        parts = (idx_rows(path, names, targets) for names in (("train",), ("t10k", "test")))
        return [rows for rows in parts if rows]
    reader = {".npz": npz_rows, ".mat": mat_rows}.get(suffix)
    return [reader(path, targets, optional)] if reader else []


def _open(
    path: Path, options: ReadOptions, schema: Schema | None, targets: bool, to_train: bool
) -> tuple[Rows, bool]:
    """The rows to train on or to test on, and whether the two differ."""
    if not path.exists():
        raise DataError(f"there is no file or folder {path}; check the path, or try 'digits'")
    suffix, task = path.suffix.lower(), schema.task if schema else options.task
    if suffix == ".npz" and {"samples", "offsets"} <= set(npz_keys(path)):
        labelled = targets and (task != "anomaly" or bool(options.label))
        return bundle_rows(path, options, schema, labelled), False
    if parts := _array_parts(path, task, targets):
        if options.ignore or options.group or (options.label or "y").lower() != "y":
            raise OptionError(
                f"{path} has no named columns; leave out --label, --ignore and --group"
            )
        return parts[0 if to_train else -1], len(parts) > 1
    if path.is_dir() or suffix == ".zip":
        found = find_recordings(path)
    elif suffix in READERS:
        found = [Recording(path, name_label(path.name))]
    else:
        target: Target = "none" if not targets else "named" if task == "anomaly" else "last"
        return table_rows(path, options, schema, target), False
    train, test = ([r for r in found if r.is_test == wanted] for wanted in (False, True))
    chosen = (train or test) if to_train else (test or train)
    return recording_rows(str(path), chosen, options, schema, targets), bool(train and test)


def _window_for(
    rows: Rows, samples: Dataset, timeline: Timeline, options: ReadOptions
) -> Window | None:
    rate = options.rate or timeline.rate
    asked = bool(rows.is_recorded or options.window or options.hop)
    if not asked and ((rate or 0) < _SENSOR_RATE or samples.schema.task == "regress"):
        return None
    lengths = np.diff(windows.find_edges(samples, timeline.starts))
    if not asked and np.median(lengths) < _LONG_RUN:
        return None
    return windows.choose_window(options, lengths, samples.schema.channels, rate)


def _cut(
    name: str, samples: Dataset, timeline: Timeline, window: Window, to_train: bool
) -> Dataset:
    edges = windows.find_edges(samples, timeline.starts)
    if to_train:
        _log.info(
            f"Read {len(samples):,} samples of {samples.schema.channels} channels"
            + (f" at {window.rate:g} Hz" if window.rate else "")
            + f" in {len(edges) - 1:,} recordings; --window {window.length} --hop {window.hop}."
        )
        edges = edges if samples.groups else windows.subdivide(samples, edges, window)
    return windows.cut_windows(name, samples, edges, window)


def _read_to_train(rows: Rows, options: ReadOptions) -> Dataset:
    timeline = Timeline()
    samples = collect(rows, options.task, timeline=timeline)
    if rows.left_out:
        _log.info("Not used, as times or row numbers: %s.", ", ".join(map(repr, rows.left_out)))
    if not (window := _window_for(rows, samples, timeline, options)):
        return samples
    return _cut(rows.name, samples, timeline, window, to_train=True)


def _read_for_model(
    path: Path, options: ReadOptions, schema: Schema, targets: bool, to_train: bool = False
) -> tuple[Dataset, bool]:
    per_sample, timeline = schema.with_window(None), Timeline()
    if schema.window and is_table(path):
        recording, has_test = Recording(path, name_label(path.name)), False
        rows = recording_rows(str(path), [recording], options, per_sample, targets)
    else:
        rows, has_test = _open(path, options, per_sample, targets, to_train)
    data = collect(rows, schema=per_sample, timeline=timeline)
    if window := schema.window:
        rate = options.rate or timeline.rate
        if rate and window.rate and not 0.8 < rate / window.rate < 1.25:
            _log.warning("%s is sampled at %g Hz, but the model at %g Hz", path, rate, window.rate)
        data = _cut(rows.name, data, timeline, window, to_train)
    warn_of_other_units(data)
    return data, has_test


def _path(source: str | Path) -> Path:
    return DIGITS if source == "digits" else Path(source)


def is_table(source: str | Path) -> bool:
    path = _path(source)
    return path.is_file() and path.suffix.lower() not in (".zip", ".npz", ".mat")


def read_training_data(source: str | Path, options: ReadOptions, schema: Schema | None) -> Data:
    """With a `schema`, the data is read as that says; without, it makes its own."""
    path = _path(source)
    if schema:
        train, has_test = _read_for_model(path, options, schema, True, to_train=True)
    else:
        rows, has_test = _open(path, options, None, True, to_train=True)
        train = _read_to_train(rows, options)
    return Data(train, _read_for_model(path, options, train.schema, True)[0] if has_test else None)


def read_data(
    source: str | Path,
    options: ReadOptions | None = None,
    schema: Schema | None = None,
    targets: bool = True,
) -> Data:
    """Reads data to train on or, given a model's `schema`, just the part to run that model on."""
    if schema:
        return Data(_read_for_model(_path(source), options or ReadOptions(), schema, targets)[0])
    return read_training_data(source, options or ReadOptions(), None)


def from_arrays(
    x: Any, y: Any = None, task: Task | None = None, schema: Schema | None = None
) -> Dataset:
    """A row of `x` and of `y` for each sample. Pass a model's `schema` for data to run it on."""
    return collect(array_rows(x, y), task, schema)
