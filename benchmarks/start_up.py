"""How long commands take from start to exit, and the most memory that they hold resident."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

TRAIN = "train digits -o model"


def measure(command: str, folder: str) -> tuple[float, float]:
    """Seconds and MiB. Bytecode is kept, as on any installation; compiled kernels in `folder`."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "edgetrain", *command.split()],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"edgetrain {command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    print("| Command | Seconds | Peak, MiB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        print(
            "| `train digits`, nothing compiled | {:.1f} | {:.0f} |".format(*measure(TRAIN, folder))
        )
        for command in (TRAIN, "--help", "boards", "info model", "footprint model"):
            seconds, peaks = zip(*(measure(command, folder) for _ in range(7)), strict=True)
            print(f"| `{command}` | {statistics.median(seconds):.2f} | {max(peaks):.0f} |")


if __name__ == "__main__":
    main()
