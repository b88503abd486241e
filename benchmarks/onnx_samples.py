"""Imports each NAME.onnx of a folder, and compares it with the `inputs` and `outputs` of NAME.npz.

Usage: python -m benchmarks.onnx_samples FOLDER
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.command_line import run


def in_c(folder: Path, rows: np.ndarray, outputs: int) -> np.ndarray:
    library = folder / "model.so"
    sources = folder.glob("*.c")
    subprocess.run(
        ["cc", "-std=c99", "-shared", "-fPIC", *sources, "-lm", "-o", library], check=True
    )
    results, predict = (
        np.zeros((len(rows), outputs), np.float32),
        ctypes.CDLL(library).model_predict,
    )
    for row, result in zip(rows, results, strict=True):
        predict(row.ctypes, result.ctypes)
    return results


def compare(path: Path, folder: Path) -> str:
    recorded, model = np.load(path.with_suffix(".npz")), folder / "model"
    rows = np.ascontiguousarray(recorded["inputs"].reshape(len(recorded["inputs"]), -1), np.float32)
    expected = recorded["outputs"].reshape(len(rows), -1)
    np.savez(folder / "rows.npz", X=rows)
    run("import", path, "-o", model)
    flash = run("export", model, "-o", folder)["flash_bytes"]
    ours = (
        run("predict", model, folder / "rows.npz")["outputs"],
        in_c(folder, rows, len(expected.T)),
    )
    in_python, exported = (np.abs(expected - each).max() for each in ours)
    return f"off by {in_python:.1e} in predict and {exported:.1e} in C; {flash:,} B"


if __name__ == "__main__":
    for path in sorted(Path(sys.argv[1]).rglob("*.onnx")):
        if not path.with_suffix(".npz").exists():
            continue
        with tempfile.TemporaryDirectory() as name:
            try:
                print(f"{path.stem}: {compare(path, Path(name))}")
            except SystemExit as refusal:
                print(f"{path.stem}: {str(refusal).strip()}")
