"""The three experiments of Kiranyaz et al. (2020), on the reference network.

    python -m benchmarks.onn_published FOLDER [--tasks transformation] [--folds 10] [--runs 10]

FOLDER holds natural60.npz (`images`: 1,000 of 60x60) and transform60.npz (`inputs` and `targets`:
40 of 60x60). SPM runs under the published rule. Then every network is tuned alike: one run with
Adam at each of the same rates, and the remaining runs at the rate that did best on the training
pictures. The CNN and the Self-ONN, which need no limiter, also try each rate without it. The run
that is best on the training pictures is reported.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.published_data import find_file
from edgetrain.data.pictures.files import from_array, read_pictures
from edgetrain.data.pictures.paired import Noise, Pair, paired, read_pairs, with_noise
from edgetrain.errors import DivergedError
from edgetrain.model.model import Model
from edgetrain.onn.inference import evaluate
from edgetrain.onn.options import OnnOptions, SearchOptions, format_sets
from edgetrain.onn.search import ranked_network, search
from edgetrain.onn.train import train
from edgetrain.report.terminal import print_table

TASKS = ("transformation", "synthesis", "denoising")
TANH_SETS, SUM_SETS = (*range(7), *range(14, 21)), tuple(range(14))
PAPER = OnnOptions(preset="paper")
RANKED = {"elite S=1": (1, False), "elite S=3": (3, False), "worst S=3": (3, True)}
RANKED["worst S=1"] = (1, True)
SELF_ONN_ORDER = 3


class Fold(NamedTuple):
    train: Sequence[Pair]
    test: Sequence[Pair] = ()


def fold_of(task: str, folder: Path, n: int) -> Fold:
    if task == "transformation":
        return Fold(read_pairs(find_file(folder, "transform60.npz"))[4 * n : 4 * n + 4])
    pictures = read_pictures(find_file(folder, "natural60.npz"))
    if task == "synthesis":  # pictures of one photograph are adjacent, so take every twelfth
        noise = np.random.default_rng(n).normal(size=(8, 60, 60))
        targets = np.stack([picture.load() for picture in pictures[100 * n :: 12][:8]])
        return Fold(paired(from_array((noise - noise.min()) / np.ptp(noise)), from_array(targets)))
    pairs = with_noise(pictures, Noise("salt-pepper", 0.4))
    return Fold(pairs[100 * n : 100 * n + 100], pairs[: 100 * n] + pairs[100 * n + 100 :])


def contenders(task: str, fold: Fold, arguments: argparse.Namespace) -> dict[str, OnnOptions]:
    how = SearchOptions(
        library=TANH_SETS if task == "denoising" else SUM_SETS,
        windows=arguments.windows,
        trial_epochs=arguments.window_epochs,
    )
    found = search(fold.train, msgspec.structs.replace(PAPER, epochs=0), how)
    for n, scores in enumerate(found.ranking):
        print(f"  layer {n + 1}:", *(f"{s}={score:.3g}" for s, score in scores.items()), flush=True)
    networks = {}
    for name, (top, worst) in RANKED.items():
        choice = msgspec.structs.replace(how, top=top, worst=worst)
        spec = ranked_network(found.model.spec, found.ranking, choice)
        networks[name] = msgspec.structs.replace(PAPER, sets=tuple(a.sets for a in spec.layers))
    return networks | {
        "CNN": PAPER,
        "Self-ONN": msgspec.structs.replace(PAPER, order=(SELF_ONN_ORDER,)),
    }


def tuned(fold: Fold, network: OnnOptions, arguments: argparse.Namespace) -> Model:
    def attempt(rate: float, limiter: bool, seed: int) -> tuple[float, Model | None]:
        settings = {"learning_rate": rate, "limiter": limiter, "seed": seed}
        options = msgspec.structs.replace(
            network, optimizer="adam", epochs=arguments.epochs, **settings
        )
        try:
            model = train(fold.train, options).model
        except DivergedError:
            return -np.inf, None
        return evaluate(model, fold.train).snr_db, model

    limiters = (True,) if network.sets else (True, False)
    tried = {each: attempt(*each, 0) for each in product(arguments.rates, limiters)}
    setting = max(tried, key=lambda each: tried[each][0])
    runs = [tried[setting], *(attempt(*setting, seed) for seed in range(1, arguments.runs))]
    return max(runs, key=lambda run: run[0])[1]


def run_task(task: str, arguments: argparse.Namespace) -> None:
    results: dict[str, list[list[float]]] = {}
    for n in range(arguments.folds):
        print(f"{task}, fold {n}", flush=True)
        fold = fold_of(task, arguments.folder, n)
        if n == 0 or task != "denoising":  # as published, denoising searches once
            networks = contenders(task, fold, arguments)
        for name, network in networks.items():
            model = tuned(fold, network, arguments)
            scores = [evaluate(model, pairs).snr_db for pairs in fold if pairs]
            results.setdefault(name, []).append(scores)
            sets = ",".join(format_sets(layer.sets) for layer in model.spec.layers)
            setting = f"rate {model.origin['learning_rate']}, limiter {model.spec.limiter}"
            print(f"  {name}: {sets}; {setting};", *(f"{s:.2f} dB" for s in scores), flush=True)
    rows = [
        [name, *(f"{mean(s):.2f}" for s in zip(*r, strict=True))] for name, r in results.items()
    ]
    print_table((task, "Train SNR, dB", "Test SNR, dB")[: len(rows[0])], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--folds", type=int, default=1, choices=range(1, 11))
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=240)
    parser.add_argument("--windows", type=int, default=30)
    parser.add_argument("--window-epochs", type=int, default=80)
    parser.add_argument("--rates", type=float, nargs="+", default=(1e-3, 3e-3, 1e-2))
    arguments = parser.parse_args()
    print(*(f"{name}={value}" for name, value in vars(arguments).items() if name != "folder"))
    for task in arguments.tasks:
        run_task(task, arguments)


if __name__ == "__main__":
    main()
