"""Time and memory to train on a synthetic CSV of 100 MB and of 1 GB, within a budget of 16 MiB."""

import io
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.command_line import run_train

COLUMNS, ROWS_PER_BLOCK = 40, 20_000


def append_rows(path: Path, size: int, rng: np.random.Generator) -> None:
    with path.open("a") as file:
        while file.tell() < size:
            x = rng.normal(size=(ROWS_PER_BLOCK, COLUMNS))
            label = (x[:, 0] * x[:, 1] > 0) + 2 * (x[:, 2] > 0)
            np.savetxt(text := io.StringIO(), np.column_stack([x, label]), "%.6g", ",")
            file.write(text.getvalue())


def main() -> None:
    print("| File | Rows trained on | Seconds | Arena, bytes | Process peak, MiB | Accuracy, % |")
    print("|---|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        append_rows(table, 1, rng)
        run_train(table, "--epochs", 1)  # compiles
        for size in (10**8, 10**9):
            append_rows(table, size, rng)
            run = run_train(table, "--budget", "16MiB")
            print(
                f"| {size // 10**6:,} MB | {run['training']['rows']:,} | {run['wall_seconds']:.0f} "
                f"| {run['training_bytes']:,} | {run['process_peak_bytes'] / 2**20:.0f} "
                f"| {100 * run['test']['accuracy']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
