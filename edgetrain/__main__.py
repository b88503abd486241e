"""The process around a command line."""

import atexit
import gc
import io
import os
import sys
from typing import Any

from edgetrain.signals import interrupt_on_shutdown, interrupted_exit_code


class _Notes(io.FileIO):
    """Standard error. A note that nobody can read any more is dropped, and the work goes on."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def _open_standard_streams() -> None:
    # A closed stream's number would go to the next file opened, which would be printed to.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdin, sys.stdout = sys.stdin or os.fdopen(0), sys.stdout or os.fdopen(1, "w")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if sys.platform == "win32" and sys.stderr and sys.stderr.isatty():
        return  # its console takes UTF-16, which only Python's own stream sends
    notes = _Notes(2, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(
        notes, sys.stdout.encoding, "backslashreplace", line_buffering=True
    )


def _flush_results(code: int) -> int:
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it ends
        if not code and not isinstance(error, BrokenPipeError):  # `head` has read all it wants
            print(f"edgetrain: cannot print: {error.strerror}; free some space", file=sys.stderr)
            return 1
    return code


def main() -> None:
    # Nothing here gains from BLAS threads, and each costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _open_standard_streams()
    # numba's import makes a heap of objects that never die; searching it takes a tenth of a run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        interrupt_on_shutdown()
        from edgetrain.cli.main import run  # a second on a small Pi, and so open to Ctrl-C

        sys.exit(_flush_results(run(sys.argv[1:])))
    except KeyboardInterrupt:
        print("edgetrain: interrupted", file=sys.stderr)
        sys.exit(interrupted_exit_code())


if __name__ == "__main__":
    main()
