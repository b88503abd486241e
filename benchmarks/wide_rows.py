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

ROWS = {"COIL20": (80, 100, 140), "TOX_171": (80, 100, 110), "Fashion-MNIST": (80, 100, 120, 200)}
COLUMNS, MOST_TESTED = 1024, 2000


def subsets(folder: Path, seed: int) -> Iterator[tuple[str, list[np.ndarray]]]:
    """As tables of floats, so that nothing tells of pictures: x, test x, y, test y."""
    rng = np.random.default_rng(seed)
    for name, sizes in ROWS.items():
        is_fashion = name == "Fashion-MNIST"
        data = (
            edgetrain.read_data(FASHION_MNIST).train
            if is_fashion
            else find_data(folder, f"{name}.mat")
        )
        x, y = data.read(0, min(len(data), 10_000))
        for rows in sizes:
            columns = np.sort(rng.permutation(x.shape[1])[:COLUMNS])
            parts = train_test_split(
                *(x[:, columns].astype(np.float32), y[:, 0].astype(int)),
                train_size=rows,
                test_size=min(MOST_TESTED, len(x) - rows),
                stratify=y[:, 0],
                random_state=rng.integers(2**31),
            )
            yield f"{name}, {rows} rows", parts


def peer_scores(
    x: np.ndarray, test_x: np.ndarray, y: np.ndarray, test_y: np.ndarray
) -> list[float]:
    peers = LogisticRegression(max_iter=1000), MLPClassifier(random_state=0)
    with warnings.catch_warnings(action="ignore"):
        fitted = [make_pipeline(StandardScaler(), peer).fit(x, y) for peer in peers]
    return [each.score(test_x, test_y) for each in fitted]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for the data files")
    parser.add_argument("--seed", type=int, default=0, help="chooses the subsets")
    arguments, leads = parser.parse_args(), []
    print("| Accuracy, % | auto | Logistic regression | MLP |\n|---|--:|--:|--:|")
    for name, (x, test_x, y, test_y) in subsets(arguments.folder, arguments.seed):
        ours = edgetrain.SparseMLPClassifier().fit(x, y).score(test_x, test_y)
        scores = 100 * np.array([ours, *peer_scores(x, test_x, y, test_y)])
        leads.append(scores[0] - scores[1:].max())
        print(f"| {name} | {' | '.join(f'{score:.1f}' for score in scores)} |", flush=True)
    print(
        f"\nAgainst the better peer: {np.mean(leads):+.1f} on average, {min(leads):+.1f} at worst."
    )


if __name__ == "__main__":
    main()
