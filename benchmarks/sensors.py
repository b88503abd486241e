"""Gestures, exercises and anomalies on real recordings, through the command line."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.command_line import run, run_train
from benchmarks.published_data import find_file

WAND_BOARDS = ("netduino-plus-2", "microbit", "arduino-uno")
FAN_RECORDINGS, FAN_SAMPLES, BALANCED = 51, 3000, 3


def show(name: str, scores: list[float]) -> None:
    print(
        f"| {name} | {np.mean(scores):.3f} | {min(scores):.3f} to {max(scores):.3f} |", flush=True
    )


def write_fan_tables(source: Path, folder: Path) -> None:
    """Normal is the first 80% of each balanced recording; the test is the last 20% of all."""
    rows = np.loadtxt(source, delimiter=",", skiprows=1).reshape(FAN_RECORDINGS, FAN_SAMPLES, 5)
    rows[..., 0] = rows[..., 0] != BALANCED
    cut = FAN_SAMPLES * 8 // 10
    for name, part in (("normal", rows[rows[:, 0, 0] == 0, :cut]), ("test", rows[:, cut:])):
        table = np.delete(part, 1, axis=2).reshape(-1, 4)
        np.savetxt(folder / f"{name}.csv", table, "%g", ",", header="label,x,y,z", comments="")


def watch_folds(source: Path, folder: Path) -> Iterator[tuple[object, ...]]:
    """Five pairs of people, each the test in its turn."""
    watch = dict(np.load(source))
    lengths = np.diff(watch["offsets"])
    for people in np.unique(watch["subject"]).reshape(5, 2):
        tested = np.isin(watch["subject"], people)
        for name, chosen in (("others", ~tested), ("pair", tested)):
            part = {key: watch[key][chosen] for key in ("label", "subject", "side")}
            part["samples"] = watch["samples"][chosen.repeat(lengths)]
            part["offsets"] = np.r_[0, lengths[chosen].cumsum()]
            np.savez(folder / f"{name}.npz", **watch | part)
        yield folder / "others.npz", "--test", folder / "pair.npz", "--group", "subject"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for the three data sets")
    folder = parser.parse_args().folder
    wand, watch = find_file(folder, "magic-wand-1_5sec.zip"), find_file(folder, "watch.npz")

    def scores(key: str, seeds: int, *arguments: object) -> list[float]:
        return [run_train(*arguments, "--seed", seed)["test"][key] for seed in range(seeds)]

    print("| Task | Mean | Range |\n|---|---|---|")
    show("Wand accuracy in 8 KiB, 3 seeds", scores("accuracy", 3, wand, "--flash", "8KiB"))
    show("Watch accuracy, 10 random splits", scores("accuracy", 10, watch, "--group", "subject"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folds = [scores("accuracy", 1, *fold)[0] for fold in watch_folds(watch, scratch)]
        show("Watch accuracy, 5 folds", folds)
        write_fan_tables(find_file(folder, "accelerometer.csv"), scratch)
        fan = (scratch / "normal.csv", "--test", scratch / "test.csv", "--task", "anomaly")
        fan += ("--window", 100, "--hop", 100, "--flash", "4KiB")
        show("Fan AUC in 4 KiB, 3 seeds", scores("auc", 3, *fan))
        print("\n| Wand on | Accuracy | Flash | RAM | Mismatches | Per window |\n|" + "---|" * 6)
        for board in WAND_BOARDS:
            model = scratch / "wand.safetensors"
            trained = run("train", wand, "--flash", "8KiB", "--board", board, "-o", model)
            checked = run("verify", model, wand, "--board", board, "--limit", 200)
            unit = "cycles" if "cycles" in checked else "instructions"
            print(
                f"| {board} | {trained['test']['accuracy']:.3f} | {trained['flash_bytes']:,} "
                f"| {trained['ram_bytes']:,} | {checked['mismatches']} in {checked['samples']} "
                f"| {checked[unit] + checked[f'conversion_{unit}']:,} {unit} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
