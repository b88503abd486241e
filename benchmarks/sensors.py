"""Gestures and exercises on real recordings, without convolutions, through the command line."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.command_line import run, run_train
from benchmarks.published_data import find_file, write_recordings

WAND_BOARDS = ("netduino-plus-2", "microbit", "arduino-uno")

Pairs = list[tuple[int, int]]
WATCH_PAIRS = {  # with ten people, the score depends much on who is held out together
    "GroupKFold's folds": [(1, 4), (2, 3), (6, 7), (8, 10), (5, 9)],
    "consecutive folds": [(1, 2), (3, 4), (5, 6), (7, 8), (9, 10)],
}


def show(name: str, scores: list[float]) -> None:
    print(
        f"| {name} | {np.mean(scores):.3f} | {min(scores):.3f} to {max(scores):.3f} |", flush=True
    )


def peer_on_watch(source: Path, pairs: Pairs) -> list[float]:
    """scikit-learn's MLP of 32 neurons, on statistics of windows of 100 at a hop of 50."""
    watch = dict(np.load(source))
    takes = np.split(watch["samples"], watch["offsets"][1:-1])
    cut = [sliding_window_view(take, 100, axis=0)[::50] for take in takes]
    y, subject = (watch[key].repeat([len(c) for c in cut]) for key in ("label", "subject"))
    w = np.concatenate(cut)
    x = np.hstack([w.mean(2), w.std(2), w.min(2), w.max(2), np.abs(np.diff(w)).mean(2)])
    mlp = MLPClassifier((32,), learning_rate_init=0.003, random_state=0)
    peer = make_pipeline(StandardScaler(), mlp)
    tests = (np.isin(subject, people) for people in pairs)
    return [peer.fit(x[~test], y[~test]).score(x[test], y[test]) for test in tests]


def watch_folds(source: Path, pairs: Pairs, folder: Path) -> Iterator[tuple[object, ...]]:
    """Each pair of people is the test in its turn."""
    watch = dict(np.load(source))
    for people in pairs:
        tested = np.isin(watch["subject"], people)
        write_recordings(watch, ~tested, folder / "others.npz")
        write_recordings(watch, tested, folder / "pair.npz")
        yield folder / "others.npz", "--test", folder / "pair.npz", "--group", "subject"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for the two data sets")
    folder = parser.parse_args().folder
    wand, watch = find_file(folder, "magic-wand-1_5sec.zip"), find_file(folder, "watch.npz")

    def scores(key: str, seeds: int, *arguments: object) -> list[float]:
        runs = (run_train(*arguments, "--body", "none", "--seed", seed) for seed in range(seeds))
        return [each["test"][key] for each in runs]

    print("| Task | Mean | Range |\n|---|---|---|")
    show("Wand accuracy in 8 KiB, 3 seeds", scores("accuracy", 3, wand, "--flash", "8KiB"))
    show("Watch accuracy, 10 random splits", scores("accuracy", 10, watch, "--group", "subject"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for pairing, pairs in WATCH_PAIRS.items():
            folds = [scores("accuracy", 3, *fold) for fold in watch_folds(watch, pairs, scratch)]
            show(f"Watch accuracy, {pairing}, 3 seeds", list(np.mean(folds, axis=1)))
            show(f"scikit-learn's MLP, {pairing}", peer_on_watch(watch, pairs))
        print("\n| Wand on | Accuracy | Flash | RAM | Mismatches | Per window |\n|" + "---|" * 6)
        for board in WAND_BOARDS:
            model = scratch / "wand.safetensors"
            trained = run(
                "train", wand, "--flash", "8KiB", "--body", "none", "--board", board, "-o", model
            )
            checked = run("verify", model, wand, "--board", board, "--limit", 50)
            unit = "cycles" if "cycles" in checked else "instructions"
            print(
                f"| {board} | {trained['test']['accuracy']:.3f} | {trained['flash_bytes']:,} "
                f"| {trained['ram_bytes']:,} | {checked['mismatches']} in {checked['samples']} "
                f"| {checked[f'total_{unit}']:,} {unit} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
