"""Writes synthetic vibration of a fan: healthy.csv to learn from, and labelled check.csv."""

import sys
from pathlib import Path

import numpy as np

RATE, SECONDS = 400, 10
SPEEDS = (20, 26, 32, 38)  # turns a second


def run(speed: float, is_worn: bool, rng: np.random.Generator) -> np.ndarray:
    """Time, then acceleration in g. A worn bearing adds a faint, fast whine."""
    time = np.arange(RATE * SECONDS) / RATE
    turn = 2 * np.pi * speed * rng.uniform(0.98, 1.02) * time
    axes = (speed / 60) ** 2 * np.array([np.sin(turn), np.cos(turn), 0.2 * np.sin(2 * turn)])
    axes += rng.normal(0, 0.02, axes.shape) + is_worn * 0.04 * np.sin(4.7 * turn)
    return np.column_stack([time, axes[0], axes[1], 1 + axes[2]])


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    healthy = np.vstack([run(speed, False, rng) for speed in SPEEDS * 8])
    np.savetxt(folder / "healthy.csv", healthy, "%g", ",", header="seconds,x,y,z", comments="")
    check = np.vstack(
        [np.insert(run(speed, worn, rng), 4, worn, 1) for worn in (False, True) for speed in SPEEDS]
    )
    np.savetxt(folder / "check.csv", check, "%g", ",", header="seconds,x,y,z,worn", comments="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
