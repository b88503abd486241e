"""What goes around the plain network: features before it, and an anomaly score after it.

The trainer sees only rows and targets. A `Deployment` makes those from the data, tells the planner
what the finished model will cost, and puts the trained network in its place.
"""

import logging
import math
from dataclasses import replace as replace_field

import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.data.ranges import channel_ranges
from edgetrain.data.split import split
from edgetrain.errors import DataError, OptionError
from edgetrain.memory.limits import Limits
from edgetrain.model.feature_spec import KINDS_PER_CHANNEL, Features, feature_numbers
from edgetrain.model.model import Model
from edgetrain.model.schema import MAX_WIDTH, Schema, Window
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.features import SAMPLE_MAX, compute_features, stored_samples
from edgetrain.sparse.inference import Network
from edgetrain.sparse.options import SparseOptions
from edgetrain.sparse.scaling import Scaling, fit_scaling, widened
from edgetrain.sparse.start import check_suits, start_from

_log = logging.getLogger(__name__)
_SAMPLE_HEADROOM = 4
_FALSE_ALARMS = 0.01
_MOST_RANGES = 1000
_LEAST_STORED = 16
_LONGEST_RUN = 8  # windows; only the outer ones can share samples with training
_FEATURE_ARRAYS = ("channel.offset", "channel.scale", "input.column")


def _merge(window: Window, channels: int, room: float) -> int:
    """The fewest samples to add up for the window to fit in `room` bytes, or else the most."""
    choices = [
        n for n in range(1, max(1, window.length // _LEAST_STORED) + 1) if not window.hop % n
    ]
    return next((n for n in choices if 2 * channels * (window.length // n) <= room), choices[-1])


def _feature_groups(data: Dataset, options: SparseOptions) -> tuple[str, ...]:
    if options.features:
        return options.features
    if data.schema.task == "anomaly":  # with no labels to tell which features are noise, take few
        return ("mean", "bands")
    # The shape of a window says something only if each is a whole take, and so lines up.
    first = data.groups.read(0, 100) if data.groups else np.zeros(0)
    return ("stats", "bands", "octaves", *["raw"] * (2 * len(np.unique(first)) > len(first)))


def _normal_rows(data: Dataset) -> Dataset:
    normal, abnormal = data.partition(lambda start, stop: data.y.read(start, stop).sum(axis=1) > 0)
    if not normal:
        raise DataError(
            "no row is labelled normal, 0 or false; relabel some, or --ignore the label"
        )
    if abnormal:
        _log.info(
            "Learning from the %d normal rows, not the %d others.", len(normal), len(abnormal)
        )
    return normal


def _for_threshold(normal: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Holds out a quarter. Of recordings that is every fourth short run of windows: holding out
    whole ones would leave some normal states unlearnt, to be flagged for ever after."""
    if not normal.schema.window:
        return split(normal, 0.25, seed)
    run = min(_LONGEST_RUN, max(1, len(normal) // 32))
    return normal.partition(lambda start, stop: (np.arange(start, stop) // run + seed % 4) % 4 == 0)


class Deployment:
    data: Dataset  # for the trainer
    scaling: Scaling

    def __init__(
        self,
        data: Dataset,
        options: SparseOptions,
        limits: Limits,
        init: Model[SparseSpec] | None = None,
    ) -> None:
        self._options, self._arrays = options, dict[str, np.ndarray]()
        self.features: Features | None = None
        self.precision = options.precision or ("float32" if limits.flash is None else "int8")
        self.is_anomaly = data.schema.task == "anomaly"
        if options.features and not data.schema.window:
            raise OptionError("--features needs recordings; add --window, or leave it out")
        if init:
            check_suits(init, data.schema, options)
        if options.false_alarms and not self.is_anomaly:
            raise OptionError("--false-alarms needs --task anomaly; add that, or leave it out")
        if self.is_anomaly:
            data, self._calibration = _for_threshold(_normal_rows(data), options.seed)
            if len(data) < 4 or not self._calibration:
                raise DataError("there is too little normal data to learn from and set a threshold")
        self._schema = data.schema
        if data.schema.window or data.schema.channels <= _MOST_RANGES:
            self._schema = replace(data.schema, ranges=channel_ranges(data))
        if data.schema.window:
            if init:
                self.features = init.spec.features
                self._arrays = {name: init.arrays[name] for name in _FEATURE_ARRAYS}
            else:
                self._choose_features(data, data.schema.window, limits.ram)
            data = self._with_features(data)
        if self.is_anomaly:  # the network learns to copy its input through a narrow layer
            names = tuple(map(str, range(data.x.width)))
            floats = data.x.mapped(np.float32, data.x.width, np.asarray)
            data = Dataset(Schema("regress", data.x.width, targets=names), floats, floats)
        scaling = fit_scaling(data, False if self.features or self.is_anomaly else None)
        self.data, self.scaling = data, widened(scaling) if self.is_anomaly else scaling
        self.start = start_from(init, data, self.scaling) if init else None

    def _choose_features(self, data: Dataset, window: Window, ram: int | None) -> None:
        schema = self._schema
        if schema.channels * KINDS_PER_CHANNEL > MAX_WIDTH:
            raise DataError(
                f"windows can have {MAX_WIDTH // KINDS_PER_CHANNEL} channels; give fewer"
            )
        groups = _feature_groups(data, self._options)
        numbers = np.array(feature_numbers(schema.channels, groups), np.uint16)
        network_bytes = 2 * (len(numbers) + 16) * np.dtype(self.precision).itemsize
        merge = _merge(window, schema.channels, math.inf if ram is None else ram - network_bytes)
        low, high = np.array(schema.ranges)[:, :2].T
        reach = _SAMPLE_HEADROOM * np.where(high - low > 1e-30, high - low, 2) / 2
        offset, scale = np.array([(low + high) / 2, SAMPLE_MAX // merge / reach], np.float32)
        self.features = Features(merge)
        self._arrays = dict(zip(_FEATURE_ARRAYS, (offset, scale, numbers), strict=True))

    def _with_features(self, data: Dataset) -> Dataset:
        assert self.features
        schema, merge = self._schema, self.features.merge
        offset, scale, numbers = (self._arrays[name] for name in _FEATURE_ARRAYS)
        x = data.x.mapped(
            np.float32,
            len(numbers),
            lambda windows: compute_features(
                stored_samples(windows, offset, scale, merge), numbers
            ),
        )
        plain = Schema(schema.task, len(numbers), targets=schema.targets, classes=schema.classes)
        return replace_field(data, schema=plain, x=x)

    def spec(self, plain: SparseSpec) -> SparseSpec:
        head = "anomaly" if self.is_anomaly else plain.head
        return replace(plain, schema=self._schema, features=self.features, head=head)

    def model(self, plain: Model[SparseSpec]) -> Model[SparseSpec]:
        spec, arrays = self.spec(plain.spec), {**plain.arrays, **self._arrays}
        if not self.is_anomaly:
            return Model(spec, arrays)
        del arrays["output.offset"]
        to_deviations = arrays["output.scale"][0] * self.scaling.y[0, 1]
        arrays["output.scale"] = np.array([to_deviations, 1], np.float32)
        threshold = self._threshold(Network(Model(spec, arrays)))
        return Model(
            spec, arrays | {"output.scale": np.array([to_deviations, threshold], np.float32)}
        )

    def _threshold(self, network: Network) -> float:
        """The score that held-out normal rows exceed at the chosen rate."""
        rate = self._options.false_alarms or _FALSE_ALARMS
        scores = np.concatenate(
            [network.outputs(network.sums(x))[:, 0] for x, _ in self._calibration.chunks()]
        )
        rank = math.ceil((len(scores) + 1) * (1 - rate))
        if rank > len(scores):
            _log.warning(
                "%d held-out rows cannot show a false-alarm rate below %.1f%%; give more data",
                *(len(scores), 100 / (len(scores) + 1)),
            )
        return max(float(np.sort(scores)[min(rank, len(scores)) - 1]), 1e-12)
