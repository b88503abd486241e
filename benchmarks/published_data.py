"""The data sets of the sparse benchmarks, none of which ships with edgetrain."""

from pathlib import Path

import numpy as np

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


def write_recordings(watch: dict[str, np.ndarray], chosen: np.ndarray, path: Path) -> None:
    """Saves the recordings of the watch set for which `chosen` is true."""
    lengths = np.diff(watch["offsets"])
    arrays = {name: watch[name][chosen] for name in ("label", "subject", "side")}
    arrays["samples"] = watch["samples"][np.repeat(chosen, lengths)]
    arrays["offsets"] = np.append(0, lengths[chosen].cumsum())
    np.savez(path, **watch | arrays)
