"""The data sets of the sparse benchmarks, none of which ships with edgetrain."""

from pathlib import Path

from edgetrain.data.dataset import Dataset
from edgetrain.data.sources import read_data

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
SMALL_SETS = ("lung_discrete.mat", "TOX_171.mat", "COIL20.mat")  # from scikit-feature
RED_WINE = "winequality-red.csv"  # UCI Wine Quality


def find_data(folder: Path, name: str) -> Dataset:
    for path in folder.rglob(name):
        return read_data(path).train
    raise SystemExit(f"there is no {name} under {folder}")
