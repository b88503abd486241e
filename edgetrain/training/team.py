"""Threads that stay inside a kernel for many steps, and wait for each other there.

Waking a thread from Python for each step would cost a tenth of a large step.
"""

import sys
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from edgetrain.training.jit import array_struct, inline, intrinsic, types
from edgetrain.training.vector_type import Typed

_DISBANDED = 1 << 62
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_give_way = types.ExternalFunction(_YIELD, types.intc())


class Thread(NamedTuple):
    number: int
    team_size: int
    arrivals: np.ndarray  # one int64, shared: how often any thread has come to a barrier


@intrinsic
def _add_atomically(_typing: Any, array: Any, amount: Any) -> Typed:
    """Adds to array[0] and returns what it was. Earlier writes become visible to all threads."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        place = array_struct(context, builder, array, args[0]).data
        return builder.atomic_rmw("add", place, args[1], "seq_cst")

    return types.int64(array, types.int64), generate


@inline
def barrier(thread: Thread) -> None:
    """Returns when every thread has called it as often."""
    if thread.team_size > 1:
        before = _add_atomically(thread.arrivals, 1)
        complete = min(_DISBANDED, before - before % thread.team_size + thread.team_size)
        while _add_atomically(thread.arrivals, 0) < complete:
            _give_way()  # there may be more threads than free cores


def together(pool: Executor, size: int, work: Callable[[Thread], float]) -> float:
    """The sum of `work` over `size` threads: this thread, and the others in `pool`."""
    arrivals = np.zeros(1, np.int64)

    def join(number: int) -> float:
        try:
            return work(Thread(number, size, arrivals))
        finally:  # nobody may wait for a thread that has failed
            arrivals[0] = _DISBANDED

    try:
        others = [pool.submit(join, number) for number in range(1, size)]
        return sum((other.result() for other in others), join(0))
    finally:
        arrivals[0] = _DISBANDED
