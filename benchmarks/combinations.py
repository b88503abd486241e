"""Every task and precision on every emulated board, trainable or not, imported or not.

Each either agrees with Python on the board, or is refused before training starts.

Usage: python -m benchmarks.combinations [BOARD ...]
"""

import logging
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

import edgetrain as et

TASKS = ("classify", "regress", "anomaly")
SOURCES = ("table", "windows", "imported")


def made_up(task: str, source: str, folder: Path) -> et.Dataset:
    rng = np.random.default_rng(0)
    kind = np.arange(3200) // 400 % 2 * (task != "anomaly")
    x = (
        np.sin(np.arange(3200) * (0.3 + kind))[:, None]
        + rng.normal(0, 0.2, (3200, 3))
        + kind[:, None]
    )
    np.savetxt(
        path := folder / "rows.csv", np.c_[x, kind], "%g", ",", header="a,b,c,y", comments=""
    )
    window = et.Span(32 if source == "windows" else 1)
    return et.read_data(path, et.ReadOptions(task=task, label="y", window=window)).train


def imported(data: et.Dataset, folder: Path) -> et.Model:
    et.export_onnx(et.train(data, et.SparseOptions(hidden=(8,), epochs=1)).model, folder / "m.onnx")
    return et.import_onnx(folder / "m.onnx")


def outcome(data: et.Dataset, init: et.Model | None, precision: str, layers: str, name: str) -> str:
    board, steps = et.load_board(name), []
    try:
        model = et.train(
            data,
            et.SparseOptions(method="set", precision=precision, epochs=1, batch_size=32),
            board=board,
            learning=et.LearningOptions(layers) if layers else None,
            init=init,
            oversight=et.Oversight(lambda *step: steps.append(step)),
        ).model
    except et.EdgetrainError as error:
        return f"FAILED after training: {error}" if steps else f"refused: {error}"
    try:
        et.verify(model, [data.read(0, 3)[0]], board).require_agreement()
    except et.EdgetrainError as error:
        return f"FAILED on the board: {error}"
    return "agrees"


def main(boards: list[str]) -> bool:
    logging.disable(logging.WARNING)
    tally: Counter[str] = Counter()
    for task, source in product(TASKS, SOURCES):
        with tempfile.TemporaryDirectory() as name:
            data = made_up(task, source, Path(name))
            try:
                init = imported(data, Path(name)) if source == "imported" else None
            except et.EdgetrainError as error:
                print(task, source, "refused:", str(error).replace(name, "."), flush=True)
                continue
        for case in product(("int8", "float32"), ("", "all", "last"), boards):
            tally[(result := outcome(data, init, *case)).split()[0].strip(":")] += 1
            if result != "agrees":
                print(task, source, *case, result, flush=True)
    print(dict(tally))
    return "FAILED" in tally


if __name__ == "__main__":
    boards = map(et.load_board, et.board_names())
    emulated = [board.name for board in boards if board.emulator and board.budget is None]
    sys.exit(main(sys.argv[1:] or emulated))
