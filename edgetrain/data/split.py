"""Holding rows out, at random and in proportion for each class."""

import numpy as np

from edgetrain.data.dataset import Dataset


def _shares(counts: np.ndarray, fraction: float) -> np.ndarray:
    """How many of each class to hold out, by largest remainder. Each keeps a row to train on."""
    exact = counts * fraction
    shares = np.floor(exact).astype(np.int64)
    candidates = [n for n in np.argsort(shares - exact, kind="stable") if shares[n] < counts[n] - 1]
    shares[candidates[: round(counts.sum() * fraction) - shares.sum()]] += 1
    return shares


def split(data: Dataset, fraction: float, seed: int) -> tuple[Dataset, Dataset]:
    """The rows that are kept and those held out, in one pass and constant memory."""
    left = data.class_counts() if data.schema.classes else np.array([len(data)])
    wanted = _shares(left, fraction)
    rng = np.random.default_rng(seed)

    def choose(y: np.ndarray) -> np.ndarray:
        labels = y[:, 0].astype(np.intp) if data.schema.classes else np.zeros(len(y), np.intp)
        held = np.zeros(len(y), np.intp)
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            count = rng.hypergeometric(wanted[label], left[label] - wanted[label], len(rows))
            held[rng.choice(rows, count, replace=False)] = 1
            wanted[label] -= count
            left[label] -= len(rows)
        return held

    kept, held_out = data.partition(2, choose)
    return kept, held_out
