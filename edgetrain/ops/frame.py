"""From a picture of any size to a model's pixels. et_camera.c does the same on a chip."""

from itertools import pairwise

import numpy as np

_LUMA = (77, 150, 29)  # of red, green and blue, in 256ths


def from_rgb565(words: np.ndarray) -> np.ndarray:
    """uint8 [row, column, 3]. A colour's high bits fill its low ones, so that white stays 255."""
    red, green, blue = words >> 11, words >> 5 & 63, words & 31
    colours = (red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2)
    return np.stack(colours, axis=-1).astype(np.uint8)


def fitted(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """uint8 [..., row, column, 1 or 3] in the `shape` (height, width, channels).

    The largest centred part that has the shape's proportions is divided into boxes of whole
    pixels, and each box gives its rounded mean. A small picture's pixels repeat.
    """
    (rows, columns, colours), (height, width, channels) = pixels.shape[-3:], shape
    if (rows, columns) != (height, width):
        kept_rows = max(1, min(rows, columns * height // width))
        kept_columns = max(1, min(columns, rows * width // height))
        top, left = (rows - kept_rows) // 2, (columns - kept_columns) // 2
        part = pixels[..., top : top + kept_rows, left : left + kept_columns, :]
        down = np.arange(height + 1) * kept_rows // height
        across = np.arange(width + 1) * kept_columns // width
        bands = [
            part[..., first : max(last, first + 1), :, :].sum(axis=-3, dtype=np.int64)
            for first, last in pairwise(down)
        ]
        sums = np.add.reduceat(np.stack(bands, axis=-3), across[:-1], axis=-2)
        areas = np.outer(np.diff(down).clip(1), np.diff(across).clip(1))[:, :, None]
        pixels = (sums + areas // 2) // areas
    if colours > channels:
        pixels = (pixels @ np.array(_LUMA) + 128 >> 8)[..., None]
    return np.broadcast_to(pixels, (*pixels.shape[:-1], channels)).astype(np.uint8)
