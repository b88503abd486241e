"""How kernels are compiled and cached."""

import hashlib
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from edgetrain.errors import EdgetrainError

_DEFINES_KERNELS = (b"@kernel", b"@inline", b"@intrinsic", b"llvmlite")


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    compiled = (text for text in sources if any(mark in text for mark in _DEFINES_KERNELS))
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:6]


def inline(function: Callable[..., Any]) -> Any:
    """Compiles a helper that only kernels call. LLVM inlines it, so it needs no cache."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(error_model="numpy", _nrt=False, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function on first use, without the GIL, and with no way to allocate.

    numba would keep a cached kernel whose callee in another file has changed. So its cache name
    carries a digest of all the kernel sources that it may call: its own package's, and these.
    """
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{_digest(folder)}{_digest(Path(__file__).parent)}"
    options = {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(error_model="numpy", _nrt=False, **options)(function)
    except RuntimeError as error:
        raise EdgetrainError(
            "numba has nowhere to keep compiled code; set NUMBA_CACHE_DIR to a writable folder"
        ) from error


class Stopwatch:
    """Times a block, less the time spent compiling kernels or loading them from the cache."""

    seconds: float

    def __enter__(self) -> "Stopwatch":
        self._compiling, self._start = event.TimingListener(), time.perf_counter()
        event.register("numba:compiler_lock", self._compiling)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compiler_lock", self._compiling)
        compiling = self._compiling.duration if self._compiling.done else 0
        self.seconds = time.perf_counter() - self._start - compiling
