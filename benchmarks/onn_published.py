"""The three experiments of Kiranyaz et al. (2020), on the reference network.

    python -m benchmarks.onn_published FOLDER [--tasks synthesis] [--folds 10] [--runs 10]

FOLDER holds natural60.npz (`images`: 1,000 of 60x60) and transform60.npz (`inputs` and `targets`:
40 of 60x60). Networks are trained with Adam. The CNN is tuned on the first fold's training
pictures, for denoising under other noise: each rate from each start, and then the best of those
with the limiter. The operational ones keep the default start, and the default rate or, for
denoising, the CNN's.

Each training run has a checkpoint in build/bench, so a pass that was stopped goes on where it was.
"""

import argparse
import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.published_data import find_file
from benchmarks.run_all import ROOT, code_version
from edgetrain.data.pictures.files import from_array, read_pictures
from edgetrain.data.pictures.paired import Noise, Pair, paired, read_pairs
from edgetrain.model.model import Model
from edgetrain.onn.inference import evaluate
from edgetrain.onn.options import OnnOptions, SearchOptions, format_sets
from edgetrain.onn.search import TRIAL_SHARE, ranked_network, search
from edgetrain.onn.train import train
from edgetrain.report.terminal import print_table
from edgetrain.training.result import TrainingResult
from edgetrain.training.supervisor import Oversight

TASKS = ("transformation", "synthesis", "denoising")
TANH_SETS, SUM_SETS = (*range(7), *range(14, 21)), tuple(range(14))
ELITE, CNN, GIS = "elite S=1", "CNN", "GIS"
CONTROLS = {"elite S=3": (3, False), "worst S=3": (3, True), "worst S=1": (1, True)}
CHECKPOINTS = ROOT / "build" / "bench" / code_version(ROOT) / "onn-checkpoints"


class Fold(NamedTuple):
    name: str
    train: Sequence[Pair]
    test: Sequence[Pair] = ()
    tuning: Sequence[Pair] = ()  # the training pictures under other noise

    def checkpointed(self, *options: object) -> Oversight:
        CHECKPOINTS.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256(repr(options).encode()).hexdigest()[:8]
        return Oversight(checkpoint=CHECKPOINTS / f"{self.name}-{digest}", resume=True)

    def trained(self, options: OnnOptions) -> Model:
        return train(self.train, options, oversight=self.checkpointed(options)).model


def noisy_pairs(pictures: np.ndarray, seed: int | None = None) -> list[Pair]:
    """The noise is drawn once, so the training pairs are scored as they were learnt.

    The pictures are stretched first. Salt and pepper span the whole range, so stretching afterwards
    would change the target alone, by an amount that a network can only learn by heart.
    """
    low, high = (each(pictures, axis=(1, 2, 3), keepdims=True) for each in (np.min, np.max))
    clean = np.rint(255.0 * (pictures - low) / (high - low)).astype(np.uint8)
    noisy = np.stack([Noise("salt-pepper", 0.4).added_to(each, seed) for each in clean])
    return paired(from_array(noisy), from_array(clean))


def fold_of(task: str, folder: Path, n: int) -> Fold:
    name = f"{task}-{n}"
    if task == "transformation":
        return Fold(name, read_pairs(find_file(folder, "transform60.npz"))[4 * n : 4 * n + 4])
    pictures = read_pictures(find_file(folder, "natural60.npz"))
    if task == "synthesis":  # pictures of one photograph are adjacent, so take every twelfth
        noise = np.random.default_rng(n).normal(size=(8, 60, 60))
        targets = np.stack([picture.load() for picture in pictures[100 * n :: 12][:8]])
        inputs = (noise - noise.min()) / np.ptp(noise)
        return Fold(name, paired(from_array(inputs), from_array(targets)))
    pixels, own = np.stack([picture.load() for picture in pictures]), slice(100 * n, 100 * n + 100)
    pairs = noisy_pairs(pixels)
    others = pairs[: own.start] + pairs[own.stop :]
    return Fold(name, pairs[own], others, noisy_pairs(pixels[own], seed=0))


def tuned_cnn(fold: Fold, base: OnnOptions, rates: Sequence[float]) -> OnnOptions:
    @cache
    def snr(options: OnnOptions) -> float:
        model = fold.trained(replace(options, runs=1))
        found = evaluate(model, fold.tuning or fold.train).snr_db
        setting = f"rate {options.learning_rate}, {options.start} start, limiter {options.limiter}"
        print(f"  CNN with {setting}: {found:.2f} dB", flush=True)
        return found

    settings = product(rates, ("published", "matched"))
    best = max(
        (replace(base, learning_rate=r, start=s, limiter=False) for r, s in settings), key=snr
    )
    return max(best, replace(best, limiter=True), key=snr)


def searched(fold: Fold, base: OnnOptions, how: SearchOptions) -> TrainingResult:
    found = search(fold.train, base, how, oversight=fold.checkpointed(base, how))
    print(f"  {how.strategy} took {found.search_epochs:,} epochs")
    for title, layers in (("health", found.health), ("loss", found.trial_losses)):
        for n, scores in enumerate(layers or ()):
            print(f"  layer {n + 1}, {title}:", *(f"{s}={v:.3g}" for s, v in scores.items()))
    return found


def ranked(found: TrainingResult, base: OnnOptions, top: int, worst: bool) -> OnnOptions:
    spec = ranked_network(found.model.spec, found.ranking, SearchOptions(top=top, worst=worst))
    return replace(base, sets=tuple(layer.sets for layer in spec.layers))


def published_choice(fold: Fold, base: OnnOptions) -> Iterator[tuple[str, Fold, Model]]:
    """The paper's best sets for denoising, and what its own training rule makes of each kind."""
    sine_sinh = replace(base, sets=((2,), (4,), (0,)))
    yield "published sets", fold, fold.trained(sine_sinh)
    for name, options in (("published sets", sine_sinh), (CNN, base)):
        by_its_rule = replace(options, optimizer="adaptive", learning_rate=None)
        yield f"{name}, published rule", fold, fold.trained(by_its_rule)


def layer_by_layer(fold: Fold, elite: OnnOptions) -> Iterator[tuple[str, Fold, Model]]:
    """Which layer's sets make the difference: the other is plain."""
    assert elite.sets
    first, second, output = elite.sets
    for n, sets in enumerate(((first, (0,), output), ((0,), second, output)), start=1):
        yield f"elite S=3, only in layer {n}", fold, fold.trained(replace(elite, sets=sets))


def networks(task: str, arguments: argparse.Namespace) -> Iterator[tuple[str, Fold, Model]]:
    base = OnnOptions(
        preset="paper", optimizer="adam", epochs=arguments.epochs, runs=arguments.runs
    )
    is_denoising = task == "denoising"
    how = SearchOptions(
        strategy=arguments.strategy, library=TANH_SETS if is_denoising else SUM_SETS
    )
    cnn = tuned_cnn(fold_of(task, arguments.folder, 0), base, arguments.rates)
    # A high rate learns the noise by heart, which would hide what the sets do.
    final = replace(base, learning_rate=cnn.learning_rate) if is_denoising else base
    for n in range(arguments.folds):
        print(f"{task}, fold {n}", flush=True)
        fold = fold_of(task, arguments.folder, n)
        if n == 0 or not is_denoising:  # as published, denoising searches once
            found = searched(fold, base, how)
        elite = fold.trained(ranked(found, final, 1, False)) if is_denoising else found.model
        yield ELITE, fold, elite
        yield CNN, fold, fold.trained(cnn)
        for name, choice in CONTROLS.items() if n < arguments.control_folds else ():
            yield name, fold, fold.trained(ranked(found, final, *choice))
        if is_denoising and n < arguments.explained_folds:
            yield from published_choice(fold, final)
            yield from layer_by_layer(fold, ranked(found, final, 3, False))
        if n < arguments.gis_folds:  # with trials as short as SPM's windows
            greedy = replace(how, strategy="gis", trial_epochs=math.ceil(base.epochs * TRIAL_SHARE))
            yield GIS, fold, searched(fold, base, greedy).model


def mean_and_spread(scores: Sequence[float]) -> str:
    return f"{mean(scores):.2f}" + (f" ± {stdev(scores):.2f}" if len(scores) > 1 else "")


def run_task(task: str, arguments: argparse.Namespace) -> None:
    results: dict[str, list[list[float]]] = {}
    for name, fold, model in networks(task, arguments):
        scores = [evaluate(model, pairs).snr_db for pairs in (fold.train, fold.test) if pairs]
        results.setdefault(name, []).append(scores)
        sets = ",".join(format_sets(layer.sets) for layer in model.spec.layers)
        print(f"  {name}: {sets};", *(f"{s:.2f} dB" for s in scores), flush=True)
    rows = [
        [name, str(len(folds)), *map(mean_and_spread, zip(*folds, strict=True))]
        for name, folds in results.items()
    ]
    print_table((task, "Folds", "Train SNR, dB", "Test SNR, dB")[: len(rows[0])], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--folds", type=int, default=1, choices=range(1, 11))
    parser.add_argument("--control-folds", type=int, default=10, help="for the other rankings")
    parser.add_argument("--gis-folds", type=int, default=0, help="for the greedy search")
    parser.add_argument("--explained-folds", type=int, default=1, help="for the reasons")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=240)
    parser.add_argument("--strategy", choices=("spm", "spm-published"), default="spm")
    parser.add_argument(
        "--rates", type=float, nargs="+", default=(1e-3, 3e-3, 1e-2), help="the CNN's"
    )
    arguments = parser.parse_args()
    print(*(f"{name}={value}" for name, value in vars(arguments).items() if name != "folder"))
    for task in arguments.tasks:
        run_task(task, arguments)


if __name__ == "__main__":
    main()
