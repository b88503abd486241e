"""Events on streams of unseen takes, through the exported C.

The streams are built here, and not by edgetrain: the takes in a random order, with pauses between.
"""

import argparse
import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import soundfile

import edgetrain as et
from benchmarks.published_data import find_file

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
    for seed in range(3):
        data = et.prepare(find_file(arguments.data, "magic-wand-1_5sec.zip"), seed=seed)
        assert data.test
        limits = et.Limits(flash=8192)
        model = et.train(data.train, et.SparseOptions(seed=seed), limits).model
        figures.append(
            [f for drifts in (True, False) for f in gesture_figures(model, data.test, drifts)]
        )
        print(f"{seed:<5}", *(f"{each:7.1%}" for each in figures[-1]), flush=True)
    print("Mean ", *(f"{each:7.1%}" for each in np.mean(figures, axis=0)))


def _noises(path: Path) -> list[np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".wav"))
        return [soundfile.read(io.BytesIO(archive.read(name)), dtype="int16")[0] for name in names]


def word_figures(model: et.Model, test: et.Dataset, noises: list[np.ndarray], below: float) -> str:
    """Each noise in turn runs on under a share of the clips, `below` decibels under their usual
    loudness. Then each plays alone, at that loudness and as it was recorded."""
    (clips, labels), names, rng = takes_of(test), test.schema.classes, np.random.default_rng(2)
    rate, is_spoken = round(model.spec.schema.window.rate), labels != names.index("_silence_")
    clips, labels, reports = clips[is_spoken, :, 0], labels[is_spoken], []
    loudness = np.median(clips.std(axis=1)) / 10 ** (below / 20)
    scaled, seconds = [noise * (loudness / noise.std()) for noise in noises], []
    for own, noise in zip(np.array_split(clips, len(noises)), scaled, strict=True):
        parts = [np.append(clip, np.zeros(round(rng.uniform(1, 2) * rate))) for clip in own]
        stream = np.concatenate([np.zeros(rate), *parts])
        starts = rate + np.cumsum([0, *map(len, parts[:-1])])
        reports += reports_by_take(
            events_in_c(model, stream + np.resize(noise, len(stream))), list(starts)
        )
        seconds += [len(part) / rate for part in parts]
    is_other = labels == names.index("_unknown_")
    is_once = np.array([own == [label] for own, label in zip(reports, labels, strict=True)])
    on_words, of_words = (
        np.array(each)[is_other].sum() for each in (list(map(len, reports)), seconds)
    )
    alone = np.concatenate([*scaled, *noises])
    on_noise, of_noise = len(events_in_c(model, alone)), len(alone) / rate
    return (
        f"{below:g} dB: {is_once[~is_other].mean():.1%} of {np.sum(~is_other)} once and right; "
        f"{on_noise} false alarms in {of_noise:.0f} s of noise ({3600 * on_noise / of_noise:.0f} "
        f"an hour); {on_words} on {is_other.sum()} other words "
        f"({3600 * on_words / of_words:.0f} an hour)"
    )


def words(arguments: argparse.Namespace) -> None:
    data = et.prepare(find_file(arguments.data, "keywords12.zip"))
    assert data.test
    if arguments.model:
        model = et.load_model(arguments.model)
    else:
        model = et.train(data.train, limits=et.Limits(flash=16384)).model
    noises = _noises(find_file(arguments.data, "background_noise.zip"))
    for below in (20, 10):
        print(word_figures(model, data.test, noises, below), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["gestures", "words"])
    parser.add_argument("data", type=Path, help="see docs/benchmarks.md")
    parser.add_argument("--model", help="Of words; by default one is trained.")
    arguments = parser.parse_args()
    {"gestures": gestures, "words": words}[arguments.kind](arguments)


if __name__ == "__main__":
    main()
