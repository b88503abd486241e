"""The process's peak when Fashion-MNIST, or a tenth of it, trains within a budget of 4 MiB."""

import gzip
import struct
import tempfile
from pathlib import Path

from benchmarks.command_line import run_train
from benchmarks.published_data import FASHION_MNIST


def write_tenth(folder: Path) -> None:
    for path in FASHION_MNIST.glob("*.gz"):
        content = gzip.decompress(path.read_bytes())
        header, (rows,) = 4 + 4 * content[3], struct.unpack_from(">I", content, 4)
        kept = content[8 : header + (len(content) - header) // 10]
        (folder / path.stem).write_bytes(content[:4] + struct.pack(">I", rows // 10) + kept)


def main() -> None:
    print("| Rows | Arena, bytes | Process peak, MiB | Accuracy, % |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as tenth:
        write_tenth(Path(tenth))
        run_train(tenth, "--epochs", 1)  # compiling takes memory of its own
        for data in (tenth, FASHION_MNIST):
            run = run_train(data, "--budget", "4MiB")
            print(
                f"| {run['training']['rows']:,} | {run['training_bytes']:,} "
                f"| {run['process_peak_bytes'] / 2**20:.1f} | {100 * run['test']['accuracy']:.1f} |"
            )


if __name__ == "__main__":
    main()
