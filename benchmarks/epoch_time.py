"""An epoch of 784-1000-1000-1000-10 beside SciPy CSR, PyTorch and scikit-learn, on one thread.

The trainers take turns on the same Fashion-MNIST rows, and each one's median epoch counts.
edgetrain's epoch includes shuffling, scaling and one rewiring. Also measured: how its time goes
with threads and with the number of weights.
"""

import argparse
import itertools
import operator
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peer_trainers
from benchmarks.published_data import FASHION_MNIST
from edgetrain.data.sources import from_arrays, read_data
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.planning.sizing import layers_by_count
from edgetrain.sparse.recipe import Recipe
from edgetrain.sparse.scaling import fit_scaling
from edgetrain.sparse.trainer import Trainer

WIDTHS, WEIGHTS = (784, 1000, 1000, 1000, 10), 125_680
ROWS_AT_BATCH = {2: 400, 32: 3200, 128: 6400}


def make_trainer(
    x: np.ndarray, y: np.ndarray, batch: int, weights: int = WEIGHTS, **settings: object
) -> Trainer:
    data = from_arrays(x, y)
    spec = SparseSpec(data.schema, layers_by_count(WIDTHS, weights), "softmax")
    published = {"optimizer": "sgd", "schedule": "constant", "zeta_schedule": "constant"}
    published |= {"rewire_every": 0, "regrow": "random", "learning_rate": peer_trainers.RATE}
    recipe = Recipe(spec=spec, batch_size=batch, epochs=1000, **published | settings)
    return Trainer(recipe, data, fit_scaling(data))


def epochs_of(trainer: Trainer) -> peer_trainers.Epoch:
    starts = itertools.count(0, trainer.feed.steps_per_epoch)

    def epoch() -> None:
        step = next(starts)
        end = step + trainer.feed.steps_per_epoch
        while step < end:
            step, _ = trainer.advance(step)

    return epoch


def median_seconds(epochs: dict[str, peer_trainers.Epoch], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in epochs}
    for _ in range(2 + rounds):  # two to compile and warm up
        for name, epoch in epochs.items():
            start = time.perf_counter()
            epoch()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[2:]) for name, seconds in times.items()}


def beside_peers(x: np.ndarray, y: np.ndarray, rounds: int) -> None:
    print("| Batch | edgetrain, ns per weight and row | SciPy CSR | PyTorch | scikit-learn |")
    print("|---|---|---|---|---|")
    links = [layer.weights for layer in layers_by_count(WIDTHS, WEIGHTS)]
    x = x[: max(ROWS_AT_BATCH.values())]
    scaled = ((x - x.mean(axis=0)) / x.std()).astype(np.float32)
    for batch, rows in ROWS_AT_BATCH.items():
        peer = scaled[:rows], y[:rows], WIDTHS
        epochs = {
            "edgetrain": epochs_of(make_trainer(x[:rows], y[:rows], batch)),
            "SciPy": peer_trainers.scipy_csr(*peer, links, batch),
            "PyTorch": peer_trainers.pytorch_dense(*peer, batch),
            "scikit-learn": peer_trainers.sklearn_dense(*peer, batch),
        }
        with threadpool_limits(1):
            ours, *others = median_seconds(epochs, rounds).values()
        ratios = " | ".join(f"{seconds / ours:.1f}x" for seconds in others)
        print(f"| {batch} | {ours / rows / WEIGHTS * 1e9:.2f} | {ratios} |", flush=True)


def growth(x: np.ndarray, y: np.ndarray, rounds: int) -> None:
    x, y = x[: ROWS_AT_BATCH[128]], y[: ROWS_AT_BATCH[128]]
    pool, pair = ThreadPoolExecutor(2), [epochs_of(make_trainer(x, y, 128)) for _ in range(2)]
    epochs = {
        "base": epochs_of(make_trainer(x, y, 128)),
        "threads": epochs_of(make_trainer(x, y, 128, threads=2)),
        "apart": lambda: list(pool.map(operator.call, pair)),
        "weights": epochs_of(make_trainer(x, y, 128, 10 * WEIGHTS)),
    }
    for method in ("set", "sf2sf-rand", "sf2sf-ba", "sf2sf-5", "sf2sw", "sw2sw"):
        epochs[method] = lambda t=make_trainer(x, y, 128, method=method): t.rewire(1)  # noqa: B008
    base, threads, apart, weights, *rewirings = median_seconds(epochs, 3 * rounds).values()
    share = max(rewirings) / (2 * base)  # an epoch here is 50 steps
    print(f"\nAt batch 128, two threads are {base / threads:.2f}x as fast as one.")
    print(f"Two trainers that share nothing reach {2 * base / apart:.2f}x.")
    print(f"Ten times the weights take {weights / base:.1f}x the time.")
    print(f"The slowest rewiring takes {max(rewirings) * 1e3:.1f} ms, {share:.1%} of 100 steps.")


def threads_on_all_rows(x: np.ndarray, y: np.ndarray, rounds: int) -> None:
    """Rewiring is serial and comes once an epoch, so a short epoch weighs it more."""
    epochs = {str(n): epochs_of(make_trainer(x, y, 128, threads=n)) for n in (1, 2)}
    one, two = median_seconds(epochs, 3 * rounds).values()
    print(f"With epochs of all {len(x):,} rows, two threads are {one / two:.2f}x as fast as one.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    x, y = read_data(FASHION_MNIST).train.read(0, 60_000)
    labels = y[:, 0].astype(int)
    beside_peers(x, labels, rounds)
    growth(x, labels, rounds)
    threads_on_all_rows(x, labels, rounds)


if __name__ == "__main__":
    main()
