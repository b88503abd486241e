"""Cutting a picture into the pieces that a network takes, each with its surroundings."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.pictures.files import Picture
from edgetrain.data.pictures.paired import Pair, require_channels
from edgetrain.data.pictures.spans import SIXTEEN_BITS
from edgetrain.data.row_file import RowFile
from edgetrain.errors import DataError
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec, Span
from edgetrain.model.schema import Schema

MAX_WHOLE_SIDE = 1024  # for the limiter, which cannot work on pieces


Levels = Callable[[np.ndarray], np.ndarray]


def levels(spec: OnnSpec, pixels: np.ndarray) -> Levels:
    """What this picture's values are inside the network."""
    low, high = (0, 255) if spec.scaling == "fixed" else (float(pixels.min()), float(pixels.max()))
    return lambda part: ((2.0 * part - low - high) / (high - low or 1)).astype(np.float32)


def spans_of(model: Model[OnnSpec]) -> tuple[Span | None, Span | None]:
    """Of the data that the model takes and gives. None leaves the data its own."""
    deep = SIXTEEN_BITS if model.origin.get("bits") == 16 else None
    return model.spec.input_span or deep, model.spec.output_span or deep


def cut(
    spec: OnnSpec, pixels: np.ndarray, values: Levels, corner: tuple[int, int], into: np.ndarray
) -> None:
    """Fills `into` (channels, rows, columns) with the input of the piece at `corner`."""
    margins = spec.top_margin, spec.margin
    rows, columns = (
        np.arange(count) + start - margin
        for start, count, margin in zip(corner, into.shape[1:], margins, strict=True)
    )
    near_rows, near_columns = rows.clip(0, len(pixels) - 1), columns.clip(0, pixels.shape[1] - 1)
    into[:] = values(pixels[np.ix_(near_rows, near_columns)]).transpose(2, 0, 1)
    if spec.padding == "zero":
        into[:, rows != near_rows] = 0
        into[:, :, columns != near_columns] = 0


def require_suitable(spec: OnnSpec, picture: Picture) -> None:
    require_channels(picture, spec.channels)
    side = spec.largest_kernel
    if spec.is_signal and picture.shape[0] > 1:
        raise DataError(f"{picture.place} is a picture; give signals, as (signals, samples)")
    rows = 1 if spec.is_signal else side
    if picture.shape[0] < rows or picture.shape[1] < side:
        raise DataError(
            f"{picture.place} is {picture.size}, smaller than the {side}x{rows} kernels; "
            "remove it, or train with smaller --kernels"
        )
    if spec.limiter and max(picture.shape[:2]) > MAX_WHOLE_SIDE:
        raise DataError(
            f"{picture.place} is {picture.size}, and the limiter needs all of it at once; "
            f"shrink it to {MAX_WHOLE_SIDE} pixels a side, or train with --no-limiter"
        )


def corners(shape: Sequence[int], patch: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Patches that cover a picture. The last of a row or column overlaps the one before."""
    tops, lefts = (
        [min(start, side - step) for start in range(0, side, step)]
        for side, step in zip(shape[:2], patch, strict=True)
    )
    return product(tops, lefts)


def input_shape(spec: OnnSpec, patch: tuple[int, int]) -> tuple[int, int, int]:
    return spec.channels, spec.heights(patch[0])[0], spec.sides(patch[1])[0]


def no_patches(spec: OnnSpec, patch: tuple[int, int]) -> Dataset:
    inputs = int(np.prod(input_shape(spec, patch)))
    outputs = spec.output_channels * patch[0] * patch[1]
    return Dataset(Schema("regress", inputs), RowFile("f4", inputs), RowFile("f4", outputs))


def patches(spec: OnnSpec, pairs: Sequence[Pair], patch: tuple[int, int], seed: int) -> Dataset:
    """One row for each patch of each picture, as the network sees it."""
    data, piece = no_patches(spec, patch), np.empty(input_shape(spec, patch), np.float32)
    assert isinstance(data.x, RowFile) and isinstance(data.y, RowFile)
    for pair in pairs:
        source, target = pair.load(spec.channels, spec.output_channels, seed)
        source_values, target_values = levels(spec, source), levels(spec, target)
        for top, left in corners(source.shape, patch):
            cut(spec, source, source_values, (top, left), piece)
            wanted = target_values(target[top : top + patch[0], left : left + patch[1]])
            data.x.append(piece.reshape(1, -1))
            data.y.append(wanted.transpose(2, 0, 1).reshape(1, -1))
    return data
