"""Made-up gestures of two channels, as takes and as a stream, and models that report events."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from edgetrain.ops.decision import Decision
from tests.trainable_models import plain, trainable

LENGTH, RATE = 40, 50
_TIME = np.linspace(0, 1, LENGTH)
_ARCH, _WAVE = np.sin(np.pi * _TIME), np.sin(2 * np.pi * _TIME)
MOVES = {
    "idle": np.zeros((LENGTH, 2)),
    "lift": np.column_stack([_ARCH, 0 * _ARCH]),
    "shake": np.column_stack([0 * _ARCH, _ARCH * np.sin(10 * np.pi * _TIME)]),
    "turn": np.column_stack([_WAVE, _ARCH]),
}


def take(name, rng):
    return MOVES[name] * rng.uniform(0.8, 1.2) + rng.normal(0, 0.03, (LENGTH, 2))


def write_takes(folder, count=20, names=tuple(MOVES), seed=0):
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for name in names:
        for n in range(count):
            table = np.column_stack([np.arange(LENGTH) * 1000 / RATE, take(name, rng)])
            path = folder / f"{name}.{n}.csv"
            np.savetxt(path, table, "%.4f", ",", header="timestamp,x,y", comments="")
    return folder


def stream_of(names, seed=1):
    """The samples, with stillness around each move, and a label for each."""
    rng = np.random.default_rng(seed)
    order = [*(each for name in names for each in ("idle", "idle", name)), "idle", "idle"]
    return np.concatenate([take(name, rng) for name in order]), np.repeat(order, LENGTH)


def write_stream(path, names):
    samples, labels = stream_of(names)
    rows = (f"{n * 1000 // RATE},{x:.4f},{y:.4f},{labels[n]}\n" for n, (x, y) in enumerate(samples))
    path.write_text("timestamp,x,y,label\n" + "".join(rows))
    return path


def deciding(kind, decision=Decision((0, 40, 200), 60, 2)):  # noqa: B008
    """With arbitrary weights, so that `restless` samples make it fire now and then."""
    widths = (10, 12, 3)
    if kind == "learning":
        model = trainable(widths, layers="last", precision="int8", window=True, density=1)
    else:
        model = plain(widths, 1, kind, window=True)
    sharper = model.arrays["output.scale"] * np.float32(1 if kind == "float32" else 6)
    model = replace(model, arrays={**model.arrays, "output.scale": sharper})
    return replace(model, spec=structs.replace(model.spec, decision=decision))


def restless(count, seed=0):
    steps = np.random.default_rng(seed).normal(0, 1, (2, count // 12 + 1, 2)).repeat(12, axis=1)
    return (2 * steps[0] + 3 * steps[1] * np.sin(np.arange(len(steps[0])))[:, None])[:count].astype(
        "f4"
    )
