"""Cutting a picture into the pieces that a network takes, each with its surroundings."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.pictures.files import Picture
from edgetrain.data.pictures.paired import Pair, require_channels
from edgetrain.data.row_file import RowFile
from edgetrain.errors import DataError
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.model.schema import Schema

MAX_WHOLE_SIDE = 1024  # for the limiter, which cannot work on pieces


def levels(spec: OnnSpec, pixels: np.ndarray) -> np.ndarray:
    """What each of the 256 pixel values of this picture is inside the network."""
    low, high = (0, 255) if spec.scaling == "fixed" else (int(pixels.min()), int(pixels.max()))
    return ((2 * np.arange(256) - low - high) / max(1, high - low)).astype(np.float32)


def cut(
    spec: OnnSpec, pixels: np.ndarray, values: np.ndarray, corner: tuple[int, int], into: np.ndarray
) -> None:
    """Fills `into` (channels, rows, columns) with the input of the piece at `corner`."""
    rows, columns = (
        np.arange(count) + start - spec.margin
        for start, count in zip(corner, into.shape[1:], strict=True)
    )
    near_rows, near_columns = rows.clip(0, len(pixels) - 1), columns.clip(0, pixels.shape[1] - 1)
    into[:] = values[pixels[np.ix_(near_rows, near_columns)]].transpose(2, 0, 1)
    if spec.padding == "zero":
        into[:, rows != near_rows] = 0
        into[:, :, columns != near_columns] = 0


def require_suitable(spec: OnnSpec, picture: Picture) -> None:
    require_channels(picture, spec.channels)
    side = spec.largest_kernel
    if min(picture.shape[:2]) < side:
        raise DataError(
            f"{picture.place} is {picture.size}, smaller than the {side}x{side} kernels; "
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
    return spec.channels, spec.sides(patch[0])[0], spec.sides(patch[1])[0]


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
            wanted = target_values[target[top : top + patch[0], left : left + patch[1]]]
            data.x.append(piece.reshape(1, -1))
            data.y.append(wanted.transpose(2, 0, 1).reshape(1, -1))
    return data
