"""The process around a command line."""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    # Nothing here gains from BLAS threads, and each costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwind on SIGTERM too, so that emulators stop and temporary files go.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    # numba's import makes a heap of objects that never die; searching it takes a tenth of a run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        from edgetrain.cli.main import run  # a second on a small Pi, and so open to Ctrl-C

        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        print("edgetrain: interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
