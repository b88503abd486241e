"""Events on a stream of unseen takes, through the exported C.

    python benchmarks/events.py gestures magic-wand-1_5sec.zip [--flash 8KiB] [--splits 3]

The stream is built here, and not by edgetrain: takes in a random order, with 2 to 4 s between them.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import edgetrain as et

DRIVER = """
#include <stdio.h>
#include "model.h"

int main(void)
{
    float sample[MODEL_CHANNELS], output[MODEL_OUTPUTS];
    for (long n = 0; fread(sample, sizeof sample, 1, stdin) == 1; n++) {
        model_push(sample, output);
        const int event = model_event();
        if (event >= 0) {
            printf("%ld %d\\n", n, event);
        }
    }
    return 0;
}
"""


def events_in_c(model: et.Model, stream: np.ndarray) -> np.ndarray:
    """The sample and the class of each."""
    with tempfile.TemporaryDirectory() as name:
        et.export_c(model, folder := Path(name))
        (folder / "main.c").write_text(DRIVER)
        subprocess.run(
            ["cc", "-O2", "-std=c99", *folder.glob("*.c"), "-lm"], cwd=folder, check=True
        )
        printed = subprocess.check_output(folder / "a.out", input=stream.astype("f4").tobytes())
    return np.array(printed.split(), int).reshape(-1, 2)


def reports_by_take(events: np.ndarray, starts: list[int]) -> list[list[int]]:
    """Each take answers for the stillness after it."""
    owners = np.searchsorted(starts, events[:, 0], "right") - 1
    return [events[owners == n, 1].tolist() for n in range(len(starts))]


def takes_of(data: et.Dataset) -> tuple[np.ndarray, np.ndarray]:
    x, y = data.read(0, len(data))
    order = np.random.default_rng(1).permutation(len(x))
    return x.reshape(len(x), -1, data.schema.channels)[order], y[order, 0].astype(int)


def gesture_figures(model: et.Model, test: et.Dataset, is_drifting: bool) -> list[float]:
    """Gestures that fire once and rightly, and unknown moves that fire.

    Between takes the pose drifts, with an idle take's tremor; or else it holds, and then jumps.
    """
    (takes, labels), names, rng = takes_of(test), test.schema.classes, np.random.default_rng(2)
    is_idle, rate = labels == names.index("_idle"), model.spec.schema.window.rate
    tremors = [take - take.mean(axis=0) for take in takes[is_idle]]
    takes, labels = takes[~is_idle], labels[~is_idle]
    parts, starts = [np.repeat(takes[0][:1], round(2 * rate), axis=0)], []
    for take, following in zip(takes, np.roll(takes, -1, axis=0), strict=True):
        starts.append(sum(map(len, parts)))
        count = round(rng.uniform(2, 4) * rate)
        if is_drifting:
            tremor = np.resize(tremors[rng.integers(len(tremors))], (count, take.shape[1]))
            parts += [take, np.linspace(take[-1], following[0], count) + tremor / 2]
        else:
            parts += [take, take[-1] + rng.normal(0, 0.01, (count, 1)) * takes.std(axis=(0, 1))]
    reports = reports_by_take(events_in_c(model, np.concatenate(parts)), starts)
    is_once = np.array([own == [label] for own, label in zip(reports, labels, strict=True)])
    is_unknown = labels == names.index("_unknown")
    return [is_once[~is_unknown].mean(), np.array(list(map(bool, reports)))[is_unknown].mean()]


def gestures(arguments: argparse.Namespace) -> None:
    print("Split  Once and right, unknown moves that fire: drifting | held")
    figures = []
    for seed in range(arguments.splits):
        data = et.prepare(arguments.data, seed=seed)
        assert data.test
        limits = et.Limits(flash=arguments.flash and et.parse_size(arguments.flash))
        model = et.train(data.train, et.SparseOptions(seed=seed), limits).model
        figures.append(
            [f for drifts in (True, False) for f in gesture_figures(model, data.test, drifts)]
        )
        print(f"{seed:<5}", *(f"{each:7.1%}" for each in figures[-1]), flush=True)
    print("Mean ", *(f"{each:7.1%}" for each in np.mean(figures, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["gestures"])
    parser.add_argument("data")
    parser.add_argument("--flash")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    gestures(arguments)


if __name__ == "__main__":
    main()
