"""Time and memory to train on a synthetic CSV of 100 MB and of 1 GB, within a budget of 16 MiB.

    python -m benchmarks.large_table [OTHER_CHECKOUT]

Given another checkout, it times only reading and splitting, here and there by turns.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.command_line import run_train
from benchmarks.processor import processor_name

COLUMNS, ROWS_PER_BLOCK = 40, 20_000
SIZES, ROUNDS = (10**8, 10**9), 2
LOAD = """
import sys, time
from edgetrain import prepare
start = time.perf_counter()
rows = prepare(sys.argv[1])
prints = rows.train.fingerprint + rows.test.fingerprint
status = open("/proc/self/status").read().split()  # getrusage would count the parent's peak too
print(time.perf_counter() - start, status[status.index("VmHWM:") + 1], prints)
"""


def append_rows(path: Path, size: int, rng: np.random.Generator) -> None:
    with path.open("a") as file:
        while file.tell() < size:
            x = rng.normal(size=(ROWS_PER_BLOCK, COLUMNS))
            label = (x[:, 0] * x[:, 1] > 0) + 2 * (x[:, 2] > 0)
            np.savetxt(text := io.StringIO(), np.column_stack([x, label]), "%.6g", ",")
            file.write(text.getvalue())


def load(checkout: Path, table: Path) -> tuple[float, float, str]:
    """Seconds, the process's peak in MiB, and the rows' fingerprints."""
    command = [sys.executable, "-c", LOAD, str(table)]  # imports from the working folder first
    seconds, peak, prints = subprocess.check_output(command, cwd=checkout, text=True).split()
    return float(seconds), int(peak) / 1024, prints


def compare(other: Path) -> None:
    if not (other / "edgetrain").is_dir():
        raise SystemExit(f"{other} is no checkout of edgetrain")
    print(f"The faster of {ROUNDS} loads, on {processor_name()}.\n")
    print("| File | Seconds | Other | Ratio | Peak, MiB | Other | Same rows |")
    print("|---|--:|--:|--:|--:|--:|---|")
    rng, checkouts = np.random.default_rng(0), (Path(__file__).parents[1], other)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        for size in SIZES:
            append_rows(table, size, rng)
            rounds = [[load(checkout, table) for checkout in checkouts] for _ in range(ROUNDS)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            print(
                f"| {size // 10**6:,} MB | {ours[0]:.1f} | {theirs[0]:.1f} "
                f"| {ours[0] / theirs[0]:.2f} | {ours[1]:.0f} | {theirs[1]:.0f} "
                f"| {'yes' if ours[2] == theirs[2] else 'no'} |",
                flush=True,
            )


def main() -> None:
    print("| File | Rows trained on | Seconds | Arena, bytes | Process peak, MiB | Accuracy, % |")
    print("|---|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        append_rows(table, 1, rng)
        run_train(table, "--epochs", 1)  # compiles
        for size in SIZES:
            append_rows(table, size, rng)
            run = run_train(table, "--budget", "16MiB")
            print(
                f"| {size // 10**6:,} MB | {run['training']['rows']:,} | {run['wall_seconds']:.0f} "
                f"| {run['training_bytes']:,} | {run['process_peak_bytes'] / 2**20:.0f} "
                f"| {100 * run['test']['accuracy']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    compare(Path(sys.argv[1])) if sys.argv[1:] else main()
