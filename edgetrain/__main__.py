"""The process around a command line."""

import os
import signal
import sys


def main() -> None:
    # Nothing here gains from BLAS threads, and each costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwind on SIGTERM too, so that emulators stop and temporary files go.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        from edgetrain.cli.main import run  # a second on a small Pi, and so open to Ctrl-C

        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        print("edgetrain: interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
