"""The peak memory of `edgetrain run` on a pipe, for few samples and for ten million."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import edgetrain as et

BLOCK = 100_000  # lines, of which the last is damaged


def main() -> None:
    rows = np.random.default_rng(0).normal(size=(BLOCK, 3))
    block = ("".join(f"{x:.3f},{y:.3f},{z:.3f}\n" for x, y, z in rows) + "1,,\n").encode()
    with tempfile.TemporaryDirectory() as folder:
        et.save_model(et.new_anomaly_model(3, 50, 128, 8), model := Path(folder, "model"))
        for blocks in (2, 100):
            process = subprocess.Popen(
                [sys.executable, "-m", "edgetrain", "run", model, "-"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            assert process.stdin and process.stderr
            with process.stdin:
                process.stdin.writelines([block] * blocks)
            summary, usage = (
                process.stderr.read().decode().splitlines()[-1],
                os.wait4(process.pid, 0)[2],
            )
            print(f"{summary} Peak {usage.ru_maxrss / 1024:.1f} MiB, {usage.ru_utime:.1f} CPU s.")


if __name__ == "__main__":
    main()
