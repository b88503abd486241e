"""Choosing the features of a window and their scaling, and computing them for the trainer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from edgetrain.data.dataset import Dataset
from edgetrain.errors import DataError, OptionError
from edgetrain.model.model import Model
from edgetrain.model.schema import MAX_WIDTH, Schema
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops import features, spectrum
from edgetrain.ops.feature_names import KINDS_PER_CHANNEL, Features, feature_numbers
from edgetrain.ops.op import Arrays, Precision

_SAMPLE_HEADROOM = 4  # times the range that training saw
_LEAST_STORED = 16  # samples of a window, after merging
_LEAST_SPECTRUM, _LEAST_SPECTRUM_RAM = 64, 4096  # samples and bytes, for `auto` to try one
_ARRAYS = ("channel.offset", "channel.scale", "input.column")


class FeatureFront(NamedTuple):
    features: Features
    arrays: Arrays

    def of(self, data: Dataset) -> Dataset:
        """With each window's features in its place."""
        width = len(self.arrays["input.column"])
        x = data.x.mapped(
            np.float32, width, lambda x: spectrum.of_windows(x, self.arrays, self.features)
        )
        return replace(data, x=x)


def kept_from(model: Model[SparseSpec]) -> FeatureFront:
    assert model.spec.features
    return FeatureFront(model.spec.features, {name: model.arrays[name] for name in _ARRAYS})


def usual_groups(data: Dataset) -> tuple[str, ...]:
    # The shape of a window says something only if each is a whole take, and so lines up.
    first = data.windows.recordings(0, 100) if data.windows else np.zeros(0)
    lines_up = data.lines_up or 2 * len(np.unique(first)) > len(first)
    return ("stats", "bands", "octaves", *["raw"] * lines_up)


def may_try_spectrum(data: Dataset, ram: int | None) -> bool:
    """Beside the usual features: on long windows of sensors that are not whole takes."""
    schema = data.schema
    if not schema.window or schema.is_sound or schema.task == "anomaly":
        return False
    has_room = ram is None or ram > _LEAST_SPECTRUM_RAM
    return has_room and schema.window.length >= _LEAST_SPECTRUM and "raw" not in usual_groups(data)


def choices(
    schema: Schema, groups: tuple[str, ...], precision: Precision, ram: int | None
) -> list[FeatureFront]:
    """One for each number of samples that can be added up into one, to save RAM. The first is
    the least that leaves a small network room in `ram`."""
    assert schema.window
    length, has_spectrum = schema.window.length, "spectrum" in groups
    if has_spectrum and schema.task != "anomaly":  # a spectrum cannot show a level or a peak
        groups = (*groups, "stats")
    if has_spectrum and length < _LEAST_STORED:
        raise OptionError(f"a spectrum needs {_LEAST_STORED} samples; give a longer --window")

    def kind_of(merge: int) -> Features:
        return spectrum.usual_spectrum(length // merge, merge) if has_spectrum else Features(merge)

    if schema.channels > (most := MAX_WIDTH // (KINDS_PER_CHANNEL + kind_of(1).bands)):
        raise DataError(f"windows can have {most} channels; give fewer")

    def numbers_of(merge: int) -> list[int]:
        return feature_numbers(schema.channels, groups, kind_of(merge).bands)

    def bytes_of(merge: int) -> int:
        network = 2 * (len(numbers_of(merge)) + 16) * np.dtype(precision).itemsize
        _, frame, bands = astuple(kind_of(merge))
        return 2 * schema.channels * (length // merge) + 2 * frame + 4 * bands + network

    merges = [n for n in range(1, max(1, length // _LEAST_STORED) + 1) if not schema.window.hop % n]
    low, high = np.array(schema.ranges)[:, :2].T
    half_range = _SAMPLE_HEADROOM * np.where(high - low > 1e-30, high - low, 2) / 2

    def front(merge: int) -> FeatureFront:
        scaling = np.array([(low + high) / 2, features.SAMPLE_MAX // merge / half_range], "f4")
        arrays = (*scaling, np.array(numbers_of(merge), np.uint16))
        return FeatureFront(kind_of(merge), dict(zip(_ARRAYS, arrays, strict=True)))

    fitting = [n for n in merges if ram is None or bytes_of(n) <= ram]
    return list(map(front, fitting or merges[-1:]))
