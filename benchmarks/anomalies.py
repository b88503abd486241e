"""Anomalies of the fan in accelerometer.csv, whose layout 3 is the balanced one.

Each model learns the first 40 s at each speed. False alarms are of the last 20 s, and detection is
of all windows of the other two layouts.
"""

import argparse
import logging
import signal
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import edgetrain as et
from benchmarks.published_data import find_file
from firmware_gen.emulator import emulated
from firmware_gen.project import built

RATE, SPEEDS, LEARNT = 50, 17, 2000
BOARDS = ("arduino-uno", "mps2-an386")

Score = Callable[[np.ndarray], np.ndarray]


def windows(recordings: np.ndarray, length: int, hop: int) -> np.ndarray:
    """From [..., sample, axis], in order."""
    starts = range(0, recordings.shape[-2] - length + 1, hop)
    cut = np.stack([recordings[..., start : start + length, :] for start in starts], axis=-3)
    return cut.reshape(-1, 3 * length).astype(np.float32)


def flagged(score: Score, fan: np.ndarray, length: int) -> list[float]:
    """The shares that are detected, and that are false alarms."""
    parts = windows(fan[:2], length, length), windows(fan[2, ..., LEARNT:, :], length, length // 2)
    return [float(np.mean(score(part) > 1)) for part in parts]


def in_python(model: et.Model) -> Score:
    return lambda x: np.array([score for score, _ in et.predict(model, x)])


def taught(blank: et.Model, lessons: np.ndarray) -> Score:
    twin = et.Twin(blank)
    for window in lessons:
        twin.learn(window)
    return in_python(twin.model())


def show(name: str, figures: object) -> None:
    print(f"{name:<56}", *(f"{each:7.1%}" for each in np.ravel(figures)), flush=True)


def on_site(fan: np.ndarray, length: int) -> None:
    lessons = windows(fan[2, :, :LEARNT], length, length // 2)
    for name in BOARDS:
        blank = et.new_anomaly_model(3, RATE, length, 8, board=et.load_board(name))
        label = f"new, --window {length}, {name}"
        show(f"{label}, speed after speed", flagged(taught(blank, lessons), fan, length))
        mixed = np.random.default_rng(0).permutation(lessons)
        show(f"{label}, shuffled", flagged(taught(blank, mixed), fan, length))
    each = [
        flagged(taught(blank, own), fan[:, n], length)
        for n, own in enumerate(np.split(lessons, SPEEDS))
    ]
    show(f"new, --window {length}, a model for each speed", np.mean(each, axis=0))


def trained(fan: np.ndarray, detector: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for speed, recording in enumerate(fan[2, :, :LEARNT]):
            np.savetxt(
                Path(folder, f"speed{speed}.csv"), recording, "%g", ",", header="x,y,z", comments=""
            )
        how = et.ReadOptions(task="anomaly", rate=RATE, window="2s")
        for seed in range(5):
            data = et.prepare(folder, how, seed=seed).train
            model = et.train(data, et.SparseOptions(seed=seed, detector=detector)).model
            show(
                f"train --detector {detector} --seed {seed}",
                flagged(in_python(model), fan, 2 * RATE),
            )


def on_board(fan: np.ndarray, name: str, length: int) -> None:
    """The board learns, is reset, and then scores. Its state must be the one that Python comes to.

    An AVR saves to its EEPROM. The emulated M4s have no storage, so theirs is sent back to them.
    """
    blank = et.new_anomaly_model(3, RATE, length, 8, board=(board := et.load_board(name)))
    twin = et.Twin(blank)
    with built(blank, board) as folder, ExitStack() as running:
        emulation = running.enter_context(emulated(board, folder))
        with et.connect(emulation.port, blank) as device:
            for window in windows(fan[2, :, :LEARNT], length, length // 2):
                device.learn(window)
                twin.learn(window)
            state, is_saved = device.read_state(), device.save()
        if is_saved:
            emulation.process.send_signal(signal.SIGUSR1)  # the reset button
        else:
            running.close()
            emulation = running.enter_context(emulated(board, folder))
        with et.connect(emulation.port) as device:
            if not is_saved:
                device.write_state(state)
            assert device.read_state() == twin.state()
            figures = flagged(
                lambda x: np.array([device.predict(w).outputs[0] for w in x]), fan, length
            )
    show(f"new, emulated {name}, {'saved' if is_saved else 'sent back'}, reset", figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="see docs/benchmarks.md")
    parser.add_argument(
        "--board", choices=BOARDS, help="Learn and score in this board's emulator instead."
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    fan = np.loadtxt(find_file(arguments.data, "accelerometer.csv"), delimiter=",", skiprows=1)[
        :, 2:
    ].reshape(3, SPEEDS, -1, 3)
    print(f"{'':<56} Detected, false alarms")
    if arguments.board:
        on_board(fan, arguments.board, 128)
        return
    for length in (128, 100):
        on_site(fan, length)
    for detector in ("states", "autoencoder"):
        trained(fan, detector)


if __name__ == "__main__":
    main()
