"""What every reader gives: named columns, and blocks of rows that are read as they are needed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgetrain.data.notes import Origin
from edgetrain.model.schema import Categories


class Block(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # 2-D, of numbers or labels; no columns if there is no target
    groups: np.ndarray | None = None  # names
    seconds: np.ndarray | None = None
    after_blank: np.ndarray | None = None  # the rows that follow an empty line
    starts_recording: bool = False
    lines: np.ndarray | None = None  # of each row in its file; by default, rows are counted
    file: Origin | None = None  # by default, what `Rows` names


@dataclass(frozen=True)
class Rows:
    name: str  # for messages
    blocks: Iterable[Block]
    columns: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    categories: Categories = ()
    is_recorded: bool = False  # known to be samples in time, not independent rows
    left_out: tuple[str, ...] = ()  # columns of times and row numbers
