"""Fashion-MNIST, sized for an Uno and run on an emulated one."""

import tempfile
from pathlib import Path

from benchmarks.command_line import run
from benchmarks.published_data import FASHION_MNIST

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model, board = Path(folder, "model"), ("--board", "arduino-uno")
        trained = run("train", FASHION_MNIST, *board, "--method", "set", "-o", model)
        checked = run("verify", model, FASHION_MNIST, *board)
    print(
        f"{trained['test']['accuracy']:.1%} in {trained['flash_bytes']:,} B of tables and "
        f"{trained['ram_bytes']:,} of RAM; {checked['mismatches']} mismatches in "
        f"{checked['samples']:,}; {checked['cycles']:,} cycles, and "
        f"{checked['conversion_cycles']:,} to convert."
    )
