"""Writes synthetic accelerometer recordings of three gestures, and of lying still."""

import sys
from pathlib import Path

import numpy as np

RATE, SAMPLES, TAKES, GRAVITY = 50, 75, 30, 9.81


def motion(gesture: str, rng: np.random.Generator) -> np.ndarray:
    """Acceleration in m/s^2, as [sample, axis]. No two takes have the same pace or force."""
    phase = np.linspace(0, 2 * np.pi, SAMPLES) * rng.uniform(0.8, 1.2) + rng.normal(0, 0.3)
    still = np.zeros(SAMPLES)
    axes = {
        "circle": (np.sin(phase), still, np.cos(phase)),
        "shake": (np.sin(7 * phase), 0.3 * np.sin(7 * phase), still),
        "tap": (still, still, 2 * np.exp(-(((phase - np.pi) * 4) ** 2))),
        "idle": (still, still, still),
    }[gesture]
    held = rng.normal((0, 0, GRAVITY), 0.8)
    return held + rng.uniform(2, 6) * np.column_stack(axes) + rng.normal(0, 0.3, (SAMPLES, 3))


def main(folder: Path) -> None:
    rng, milliseconds = np.random.default_rng(0), np.arange(SAMPLES) * 1000 / RATE
    for gesture in ("circle", "shake", "tap", "idle"):
        (folder / gesture).mkdir(parents=True, exist_ok=True)
        for take in range(TAKES):
            rows = np.column_stack([milliseconds, motion(gesture, rng)])
            path = folder / gesture / f"synthetic-{take}.csv"
            np.savetxt(path, rows, "%g", ",", header="timestamp,accX,accY,accZ", comments="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
