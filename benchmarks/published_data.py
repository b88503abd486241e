"""The data sets of the sparse benchmarks, none of which ships with edgetrain."""

from pathlib import Path

from edgetrain.data.dataset import Dataset
from edgetrain.data.sources import read_data

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
SMALL_SETS = ("lung_discrete.mat", "TOX_171.mat", "COIL20.mat")  # from scikit-feature
RED_WINE = "winequality-red.csv"  # UCI Wine Quality


def find_file(folder: Path, name: str) -> Path:
    for path in folder.rglob(name):
        return path
    raise SystemExit(f"there is no {name} under {folder}")


def find_data(folder: Path, name: str) -> Dataset:
    return read_data(find_file(folder, name)).train
