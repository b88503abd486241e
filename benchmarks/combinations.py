"""Each value of one feature beside each value of every other, trained and run on emulated boards.

A combination either agrees with Python on its board, or is refused before training starts. A pair
of values counts as covered only by a combination that agrees; one that is refused is tried again
in other company, and is listed if it never works.

Usage: python -m benchmarks.combinations [BOARD ...]
"""

import dataclasses
import logging
import random
import sys
import tempfile
import traceback
from collections import Counter
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import soundfile

import edgetrain as et
from firmware_gen.needs import needs

FEATURES = {
    "front": ("table", "pictures", "windows", "spectrum", "sound", "forecast"),
    "body": ("none", "conv"),
    "task": ("classify", "regress", "anomaly"),
    "precision": ("int8", "float32"),
    "trainable": ("no", "all", "last"),
    "origin": ("new", "continued", "imported"),
}
MOST_REFUSALS, CANDIDATES = 12, 100

Pair = tuple[tuple[str, str], ...]  # two features, each with a value


class Case(NamedTuple):
    front: str
    body: str
    task: str
    precision: str
    trainable: str
    origin: str
    board: str

    def pairs(self) -> list[Pair]:
        return list(combinations(self._asdict().items(), 2))


@cache
def made_up(front: str, task: str, folder: Path) -> tuple[Path, et.ReadOptions]:
    rng, path = np.random.default_rng(0), folder / f"{front}-{task}"
    reading: dict[str, Any] = {"task": task}
    kinds = np.arange(32) % 2 * (task != "anomaly")
    if front == "sound":
        for n, kind in enumerate(kinds):
            (path / str(kind)).mkdir(parents=True, exist_ok=True)
            tone = 0.3 * np.sin(np.arange(1200) * (0.5 + kind)) + rng.normal(0, 0.02, 1200)
            soundfile.write(path / str(kind) / f"{n}.wav", tone, 4000)
    elif front == "pictures":
        pixels = rng.integers(0, 100, (32, 8, 8)) + 100 * kinds[:, None, None] * np.eye(8)
        np.savez(path := path.with_suffix(".npz"), X=pixels.astype(np.uint8), y=kinds)
    else:
        kind = kinds[:8].repeat(20 if front == "table" else 96)
        x = np.sin(np.arange(len(kind)) * (0.3 + kind))[:, None] + kind[:, None]
        table = np.c_[x + rng.normal(0, 0.2, (len(kind), 3)), kind]
        np.savetxt(
            path := path.with_suffix(".csv"), table, "%g", ",", header="a,b,c,y", comments=""
        )
        reading |= {"label": "y", "window": {"table": 1, "forecast": 4}.get(front, 32)}
        reading |= {"label": "a", "ahead": 1, "hop": 4} if front == "forecast" else {}
    return path, et.ReadOptions(**reading)


def options_for(front: str, body: str, **more: Any) -> et.SparseOptions:
    features = ("spectrum",) if front == "spectrum" else None
    return et.SparseOptions(method="set", body=body, features=features, epochs=1, **more)  # type: ignore[arg-type]


@cache
def earlier_model(front: str, body: str, task: str, origin: str, folder: Path) -> et.Model:
    data = et.read_data(*made_up(front, task, folder)).train
    limits = et.Limits(flash=3000 if body == "conv" else 1000)
    model = et.train(data, options_for(front, body, precision="float32"), limits).model
    if origin == "continued":
        return model
    et.export_onnx(model, path := folder / "m.onnx")
    if front in ("table", "pictures") and task != "anomaly":  # as another tool would write it
        (file := onnx.load(path)).ClearField("metadata_props")
        onnx.save(file, path)
    return et.import_onnx(path, task="classify" if task == "classify" else None)


def train(case: Case, folder: Path, oversight: et.Oversight) -> et.Model:
    path, reading = made_up(case.front, case.task, folder)
    init, options = None, options_for(case.front, case.body, precision=case.precision)
    if case.origin != "new":
        init = earlier_model(case.front, case.body, case.task, case.origin, folder)
        reading = dataclasses.replace(reading, window=None, hop=None, ahead=None)
        options = et.SparseOptions(precision=options.precision, epochs=1)
    data = et.prepare(path, reading, test_fraction=0, init=init).train
    learning = None if case.trainable == "no" else et.LearningOptions(case.trainable)  # type: ignore[arg-type]
    board = et.load_board(case.board)
    return et.train(
        data, options, board=board, learning=learning, init=init, oversight=oversight
    ).model


def outcome(case: Case, folder: Path) -> str:
    steps = list[object]()
    try:
        model = train(case, folder, et.Oversight(lambda *step: steps.append(step)))
    except et.EdgetrainError as error:
        return f"FAILED after training: {error}" if steps else f"refused: {error}"
    et.save_model(model, folder / "model")
    model, path = et.load_model(folder / "model"), made_up(case.front, case.task, folder)[0]
    rows = et.read_data(path, schema=model.spec.schema, targets=False).train
    et.verify(model, [rows.read(0, 2)[0]], et.load_board(case.board)).require_agreement()
    return "agrees"


def next_case(values: dict[str, Any], refusals: dict[Pair, int], rng: random.Random) -> Case | None:
    """Around the open pair that was least refused: many new pairs, and few doubtful ones."""
    pair = min(refusals, key=refusals.__getitem__, default=None)
    if not pair or refusals[pair] >= MOST_REFUSALS:
        return None
    drawn = ({name: rng.choice(each) for name, each in values.items()} for _ in range(CANDIDATES))
    return max(
        (Case(**each | dict(pair)) for each in drawn),
        key=lambda case: sum(1 - refusals[each] for each in case.pairs() if each in refusals),
    )


def main(boards: list[str], folder: Path) -> bool:
    logging.disable(logging.WARNING)
    values, rng = FEATURES | {"board": boards}, random.Random(0)
    named = ([(name, value) for value in each] for name, each in values.items())
    refusals: dict[Pair, int] = {
        pair: 0 for two in combinations(named, 2) for pair in product(*two)
    }
    count, results, reasons = len(refusals), dict[Case, str](), dict[Pair, Counter[str]]()
    while case := next_case(values, refusals, rng):
        if case not in results:
            try:
                results[case] = outcome(case, folder).replace(str(folder), ".")
            except Exception:
                results[case] = f"FAILED: {traceback.format_exc(-2)}"
            if results[case].startswith("FAILED"):
                print(*case, results[case], flush=True)
        for pair in (each for each in case.pairs() if each in refusals):
            reasons.setdefault(pair, Counter())[results[case]] += 1
            refusals[pair] += 1
            if results[case] == "agrees":
                del refusals[pair]
    for pair in refusals:
        print(" with ".join(map(" ".join, pair)), "is", reasons[pair].most_common(1)[0][0])
    tally = Counter(result.split()[0].strip(":") for result in results.values())
    print(f"{count - len(refusals)} of {count} pairs work, on {', '.join(boards)}:", dict(tally))
    return "FAILED" in tally


if __name__ == "__main__":
    known = map(et.load_board, et.board_names())
    chips = [board for board in known if board.emulator and board.is_microcontroller]
    emulated = [board.name for board in chips if not any(needs(board).values())]
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(sys.argv[1:] or emulated, Path(name)))
