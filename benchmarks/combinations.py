"""Each value of one feature beside each value of every other, trained and run on emulated boards.

A model that learns is then taught on its board, merged, or updated with its storage kept.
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
from msgspec.structs import replace

import edgetrain as et
from edgetrain.bridge.device import Device
from edgetrain.data.dataset import Dataset
from edgetrain.learning.course import practise
from edgetrain.learning.practice.examples import kept_in
from edgetrain.learning.stream import score_on
from firmware_gen.emulator import can_keep_storage, with_working_storage
from firmware_gen.needs import needs

FEATURES = {
    "front": ("table", "pictures", "windows", "spectrum", "gestures", "sound", "wake", "forecast"),
    "body": ("none", "conv"),
    "task": ("classify", "regress", "anomaly"),
    "precision": ("int8", "float32"),
    "trainable": ("no", "all", "last", "auto"),
    "origin": ("new", "continued", "frozen", "imported"),
    "then": ("nothing", "taught", "merged", "updated"),
}
MOST_REFUSALS, CANDIDATES, LESSONS = 12, 200, 8

Pair = tuple[tuple[str, str], ...]  # two features, each with a value


class Case(NamedTuple):
    front: str
    body: str
    task: str
    precision: str
    trainable: str
    origin: str
    then: str
    board: str

    def pairs(self) -> list[Pair]:
        return list(combinations(self._asdict().items(), 2))


@cache
def made_up(front: str, task: str, folder: Path) -> tuple[Path, et.ReadOptions]:
    rng, path = np.random.default_rng(0), folder / f"{front}-{task}"
    reading: dict[str, Any] = {"task": task}
    kinds = np.arange(32) % 2 * (task != "anomaly")
    if front == "wake":
        for folder_name, count, length, pitch in (("word", 16, 1200, 1), ("talk", 4, 120_000, 0)):
            (path / folder_name).mkdir(parents=True)
            tone = 0.3 * np.sin(np.arange(length) * pitch) * np.hanning(length)
            for n in range(count):
                heard = tone + rng.normal(0, 0.02, length)
                soundfile.write(path / folder_name / f"{n}.wav", heard, 4000)
        path, reading["negatives"] = path / "word", path / "talk"
    elif front == "gestures":  # trimmed, and with a background
        for n, kind in enumerate(np.arange(36) % 3 * (task != "anomaly")):
            (own := path / ("idle", "1", "2")[kind]).mkdir(parents=True, exist_ok=True)
            moved = np.sin(np.linspace(0, kind * np.pi, rng.integers(16, 40)))[:, None]
            np.savetxt(own / f"{n}.csv", moved + rng.normal(0, 0.05, (len(moved), 2)), "%g", ",")
    elif front == "sound":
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
    # A wake word is refused unless it has learnt enough for its rate of false alarms.
    more |= {"epochs": 4, "false_alarms_per_hour": 3600} if front == "wake" else {"epochs": 1}
    return et.SparseOptions(method="set", body=body, features=features, **more)  # type: ignore[arg-type]


@cache
def earlier_model(front: str, body: str, task: str, origin: str, folder: Path) -> et.Model:
    data = et.read_data(*made_up(front, task, folder)).train
    limits = et.Limits(flash=3000 if body == "conv" else 1000)
    model = et.train(data, options_for(front, body, precision="float32"), limits).model
    if origin != "imported":
        return model
    et.export_onnx(model, path := folder / "m.onnx")
    if front not in ("table", "pictures") or task == "anomaly":
        return et.import_onnx(path)
    (file := onnx.load(path)).ClearField("metadata_props")  # as another tool would write it
    onnx.save(file, path)
    return et.import_onnx(path, task="classify" if task == "classify" else None)


def train(
    case: Case, folder: Path, oversight: et.Oversight | None = None, seed: int = 0
) -> et.Model:
    path, reading = made_up(case.front, case.task, folder)
    init, options = None, options_for(case.front, case.body, precision=case.precision)
    if case.origin != "new":
        init = earlier_model(case.front, case.body, case.task, case.origin, folder)
        reading = dataclasses.replace(reading, window=None, hop=None, ahead=None)
        options = replace(
            options, method="auto", body="auto", features=None, freeze=case.origin == "frozen"
        )
    data = et.prepare(path, reading, test_fraction=0, init=init).train
    learning = None if case.trainable == "no" else et.LearningOptions(case.trainable)  # type: ignore[arg-type]
    board, options = et.load_board(case.board), replace(options, seed=seed)
    return et.train(
        data, options, board=board, learning=learning, init=init, oversight=oversight
    ).model


def through_a_file(model: et.Model, folder: Path) -> et.Model:
    et.save_model(model, folder / "model")
    return et.load_model(folder / "model")


def require_same_score(device: Device, model: et.Model, rows: Dataset) -> None:
    on_board, here = score_on(device, rows), et.evaluate(model, rows)
    key = next(key for key in ("confusion", "rmse", "false_alarms") if key in here)
    np.testing.assert_allclose(on_board[key], here[key], rtol=1e-3)


def live(case: Case, model: et.Model, rows: Dataset, folder: Path) -> None:
    """Its life with an owner. Raises an error wherever the board and Python part."""
    board, storage = et.load_board(case.board), folder / "storage"
    storage.unlink(missing_ok=True)
    is_updated = case.then == "updated"
    with et.device_for(model, board, storage=storage if is_updated else None) as device:
        learnt = through_a_file(et.teach(device, model, rows, epochs=1).model, folder)
        if case.then == "merged" and et.chip_state(learnt) != et.chip_state(model):
            learnt = through_a_file(et.merge(model, [learnt]).model, folder)
            et.push(device, learnt)
        require_same_score(device, learnt, rows)
        kept = kept_in(device.read_examples()) if is_updated and device.can_practise() else None
    if is_updated:
        new = train(case, folder, seed=1)
        twin = et.Twin(new, kept)
        with et.device_for(new, board, storage=storage) as device:
            if kept and device.can_practise():
                practise(device)
                twin.practise()
            require_same_score(device, twin.model() if kept else et.pull(device, new), rows)


@cache
def has_storage(name: str) -> bool:
    board = with_working_storage(et.load_board(name))
    return can_keep_storage(board) and not any(needs(board).values())


def why_not(case: Case) -> str | None:
    """What is plain without a trial. Such cases would use up the tries of their sound pairs."""
    reasons = {
        "it does not learn": case.then != "nothing" and case.trainable == "no",
        "its emulator keeps no storage": case.then == "updated" and not has_storage(case.board),
        "it has no body to freeze": case.origin == "frozen" and case.body == "none",
        "convolutions need maps and labels": case.body == "conv"
        and (case.front in ("table", "spectrum", "forecast") or case.task == "anomaly"),
        "events are classes": case.front in ("gestures", "wake") and case.task != "classify",
        "a forecast is a quantity": case.front == "forecast" and case.task != "regress",
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def outcome(case: Case, folder: Path) -> str:
    steps, board = list[object](), et.load_board(case.board)
    if reason := why_not(case):
        return f"refused: {reason}"
    try:
        model = train(case, folder, et.Oversight(lambda *step: steps.append(step)))
    except et.EdgetrainError as error:
        return f"FAILED after training: {error}" if steps else f"refused: {error}"
    model, path = through_a_file(model, folder), made_up(case.front, case.task, folder)[0]
    if case.then == "nothing":
        rows = et.read_data(path, schema=model.spec.schema, targets=False).train
        et.verify(model, [rows.read(0, 2)[0]], board).require_agreement()
    else:
        rows = et.read_data(path, schema=model.spec.schema).train
        step = -(-len(rows) // LESSONS) | 1  # odd, so that it meets each class
        live(case, model, rows.partition(lambda a, b: np.arange(a, b) % step == 0)[1], folder)
    return "agrees"


def next_case(values: dict[str, Any], pair: Pair, refusals: dict[Pair, int]) -> Case:
    """Around this pair: many new pairs, and few doubtful ones."""
    drawn = (
        {name: random.choice(each) for name, each in values.items()} for _ in range(CANDIDATES)
    )
    cases = [Case(**each | dict(pair)) for each in drawn]
    return max(
        [case for case in cases if not why_not(case)] or cases,
        key=lambda case: sum(1 - refusals[each] for each in case.pairs() if each in refusals),
    )


def main(boards: list[str], folder: Path) -> bool:
    logging.disable(logging.WARNING)
    random.seed(0)
    values = FEATURES | {"board": boards}
    named = ([(name, value) for value in each] for name, each in values.items())
    refusals: dict[Pair, int] = {
        pair: 0 for two in combinations(named, 2) for pair in product(*two)
    }
    count, results, reasons = len(refusals), dict[Case, str](), dict[Pair, Counter[str]]()
    while refusals and refusals[wanted := min(refusals, key=refusals.__getitem__)] < MOST_REFUSALS:
        case = next_case(values, wanted, refusals)
        if case not in results:
            try:
                results[case] = outcome(case, folder).replace(str(folder), ".")
            except Exception:
                results[case] = f"FAILED: {traceback.format_exc(-2)}"
            if results[case].startswith("FAILED"):
                print(*case, results[case], flush=True)
        judged = [wanted] if why_not(case) else case.pairs()  # its other pairs are not to blame
        for pair in (each for each in judged if each in refusals):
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
