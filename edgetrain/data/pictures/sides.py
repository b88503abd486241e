"""The rules for --shape and --size."""

import re
from contextlib import suppress
from typing import Any

from edgetrain.arguments import Unsuitable, several, whole
from edgetrain.model.schema import MAX_WIDTH


def _sides(value: Any, counts: tuple[int, ...], wanted: str) -> tuple[int, ...]:
    with suppress(Unsuitable, ValueError):
        if isinstance(value, str):
            value = [int(side) for side in re.split("[x,]", value.lower())]
        if len(sides := several(whole(1, MAX_WIDTH))(value)) in (0, *counts):
            return sides
    raise Unsuitable(wanted)


def picture_shape(value: Any) -> tuple[int, ...]:
    sides = _sides(value, (2, 3), "rows, columns and any colours, like 28x28 or 32x32x3")
    return (*sides, 1)[:3] if sides else ()


def picture_size(value: Any) -> tuple[int, ...]:
    sides = _sides(value, (1, 2), "a width and a height, like 48x32")
    return (sides * 2)[:2]
