"""The peak memory of `edgetrain run` on a pipe, for few samples and for ten million."""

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
                # The usage that wait4 reports would include this process's, from before the exec.
                status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak = int(status[status.index("VmHWM:") + 1]) / 1024
            print(f"{process.stderr.read().decode()}Peak {peak:.1f} MiB.")
            assert process.wait() == 0


if __name__ == "__main__":
    main()
