"""`auto` on few wide rows, beside scikit-learn's logistic regression and MLP."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import edgetrain
from benchmarks.published_data import FASHION_MNIST, find_data

# The numbers of rows to train on. No rule was made or changed after a look at the second group.
GROUPS = {
    "familiar": {
        "COIL20": (80, 100, 140),
        "TOX_171": (80, 100, 110),
        "Fashion-MNIST": (80, 100, 120, 200),
    },
    "unseen": {
        "Yale": (60, 90),
        "warpPIE10P": (60, 100),
        "Isolet": (130, 260),
        "BASEHOCK": (100, 200),
        "RELATHE": (100, 200),
        "arcene": (60, 100),
        "madelon": (100, 200),
    },
}
COLUMNS, MOST_TESTED, SEEDS = 1024, 2000, 3


def subsets(x: np.ndarray, y: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    """As tables of floats, so that nothing tells of pictures: x, test x, y, test y."""
    for seed in range(SEEDS):
        columns = np.sort(np.random.default_rng((seed, rows)).permutation(x.shape[1])[:COLUMNS])
        yield train_test_split(
            *(x[:, columns].astype(np.float32), y[:, 0].astype(int)),
            train_size=rows,
            test_size=min(MOST_TESTED, len(x) - rows),
            stratify=y[:, 0],
            random_state=seed,
        )


def accuracies(seed: int, parts: list[np.ndarray]) -> list[float]:
    """Of `auto`, and then of the peers."""
    x, test_x, y, test_y = parts
    peers = LogisticRegression(max_iter=1000), MLPClassifier(random_state=seed)
    models = [
        edgetrain.SparseMLPClassifier(random_state=seed),
        *(make_pipeline(StandardScaler(), peer) for peer in peers),
    ]
    with warnings.catch_warnings(action="ignore"):
        return [100 * model.fit(x, y).score(test_x, test_y) for model in models]


def leads(scores: np.ndarray) -> np.ndarray:
    """Over the better peer; the last axis is as `accuracies` gives it."""
    return scores[..., 0] - scores[..., 1:].max(axis=-1)


def run_group(folder: Path, group: str) -> None:
    print(f"| {group}, % | auto | Logistic regression | MLP |\n|---|--:|--:|--:|")
    found = []
    for name, sizes in GROUPS[group].items():
        is_fashion = name == "Fashion-MNIST"
        data = (
            edgetrain.read_data(FASHION_MNIST).train
            if is_fashion
            else find_data(folder, f"{name}.mat")
        )
        x, y = data.read(0, min(len(data), 10_000))
        for rows in sizes:
            found.append([accuracies(*each) for each in enumerate(subsets(x, y, rows))])
            cells = " | ".join(f"{score:.1f}" for score in np.mean(found[-1], axis=0))
            print(f"| {name}, {rows} rows | {cells} |", flush=True)
    scores = np.array(found)
    for what, lead in (("Means of the seeds", scores.mean(axis=1)), ("Single runs", scores)):
        lead = leads(lead)
        print(f"\n{what} lead by {lead.mean():+.1f} on average, and {lead.min():+.1f} at worst.")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for the data files")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    arguments = parser.parse_args()
    for group in arguments.groups:
        run_group(arguments.folder, group)


if __name__ == "__main__":
    main()
