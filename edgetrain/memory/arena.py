"""The one allocation that a trainer makes."""

import mmap
from contextlib import suppress

import numpy as np

from edgetrain.errors import LimitError
from edgetrain.memory.plan import MemoryPlan
from edgetrain.units import format_size

CACHE_LINE = 64  # training plans align to this; vector loads that straddle lines cost a quarter


class Arena:
    """A zeroed buffer of exactly the plan's training size, seen as the plan's named arrays."""

    def __init__(self, plan: MemoryPlan) -> None:
        self.size = plan.size("training")
        try:
            # Page-aligned, and returned to the system when freed. Private, to get huge pages.
            memory = mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY)
        except (OSError, OverflowError) as error:
            raise LimitError(
                f"this machine cannot spare {format_size(self.size)} for training; "
                "set --budget or choose a smaller network"
            ) from error
        with suppress(AttributeError, OSError):  # only Linux has them, and not every Linux
            memory.madvise(mmap.MADV_HUGEPAGE)
        self._views: dict[str, np.ndarray] = {
            buffer.name: np.ndarray(buffer.shape, buffer.dtype, memory, buffer.offset)
            for buffer in plan.buffers
            if buffer.region == "training"
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self._views[name]
