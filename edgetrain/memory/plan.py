"""A list of every buffer that something needs, with its place."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Region = Literal["flash", "ram", "training"]


@dataclass(frozen=True)
class Buffer:
    name: str
    dtype: str
    shape: tuple[int, ...]
    region: Region
    purpose: str  # the heading that a report counts it under
    offset: int = 0  # within its region; set by `lay_out`

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class MemoryPlan:
    buffers: tuple[Buffer, ...]
    is_one_arena: bool = False  # the buffers in RAM are members of one C struct

    def size(self, region: Region) -> int:
        return max((b.offset + b.size for b in self.buffers if b.region == region), default=0)


def lay_out(buffers: Iterable[Buffer], alignment: int = 1) -> MemoryPlan:
    """Places the buffers of each region one after another."""
    ends: dict[Region, int] = {}
    placed = []
    for buffer in buffers:
        offset = -(-ends.get(buffer.region, 0) // alignment) * alignment
        placed.append(replace(buffer, offset=offset))
        ends[buffer.region] = offset + buffer.size
    return MemoryPlan(tuple(placed))
