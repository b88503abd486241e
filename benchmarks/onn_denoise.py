"""The default denoiser beside filters, and on an emulated Cortex-M4.

    python -m benchmarks.onn_denoise FOLDER

FOLDER holds natural60.npz (`images`: 1,000 of 60x60). The first 100 pictures train the network and
tune the filters; the other 900 score them, all with the same noise.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.command_line import run
from benchmarks.published_data import find_file
from edgetrain.data.pictures.files import from_array
from edgetrain.data.pictures.paired import Noise, Pair, with_noise
from edgetrain.model.file import load_model
from edgetrain.onn.inference import Predictor
from edgetrain.report.terminal import print_table
from firmware_gen.board import load_board
from firmware_gen.running.devices import device_for
from firmware_gen.running.verify import mean_cost
from firmware_gen.writing.onn import run_picture

BOARD, PICTURES_ON_BOARD = "mps2-an386", 5

Filter = Callable[[np.ndarray], np.ndarray]


def unsaturated_mean(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """Keeps a pixel that is neither black nor white, and fills the others from such neighbours."""
    kept = (noisy > 0) & (noisy < 255)
    sums, shares = (ndimage.gaussian_filter(a, sigma, radius=4) for a in (noisy * kept, kept * 1.0))
    return np.where(kept | (shares == 0), noisy, sums / np.maximum(shares, 1e-300))


SIGMAS = np.arange(3, 16) / 10
FILTERS: dict[str, dict[str, list[Filter]]] = {
    "salt-pepper:0.4": {
        "median filter": [partial(ndimage.median_filter, size=size) for size in (3, 5, 7)],
        "weighted mean of unsaturated neighbours": [
            partial(unsaturated_mean, sigma=sigma) for sigma in SIGMAS
        ],
    },
    "gaussian:0.1": {
        "Gaussian blur": [partial(ndimage.gaussian_filter, sigma=sigma) for sigma in SIGMAS]
    },
}


def snr(function: Filter, pairs: Sequence[Pair]) -> float:
    scores = []
    for noisy, clean in (pair.load(1, 1) for pair in pairs):
        error = function(noisy[..., 0].astype(float)) - clean[..., 0]
        scores.append(10 * np.log10(clean.var() / np.mean(error**2)))
    return float(np.mean(scores))


def report_board(path: Path, pairs: Sequence[Pair]) -> None:
    model, board, differences = load_model(path), load_board(BOARD), []
    with device_for(model, board, timeout=60) as device:
        for noisy, _ in (pair.load(1, 1) for pair in pairs[:PICTURES_ON_BOARD]):
            found = run_picture(device, model.spec, noisy)
            differences.append(np.abs(found - 255 * Predictor(model).brightness(noisy)).max())
    print(f"A picture takes {mean_cost(device, board)}")
    print(f"Emulated {BOARD}: largest difference from Python {max(differences):.1e} of 255")
    print(run("footprint", path, "--board", BOARD)["measured"], "\n")


def main() -> None:
    images = np.load(find_file(Path(sys.argv[1]), "natural60.npz"))["images"]
    with tempfile.TemporaryDirectory() as name:
        train, test, model = (Path(name, file) for file in ("train.npz", "test.npz", "model"))
        np.savez(train, images=images[:100])
        np.savez(test, images=images[100:])
        for noise, filters in FILTERS.items():
            seen, unseen = (
                with_noise(from_array(part), Noise.parse(noise)) for part in np.split(images, [100])
            )
            options = ("--noise", noise, "--test", test, "--budget", "8MiB", "-o", model)
            result = run("onn", "train", train, *options)
            rows = [("no filter", snr(np.asarray, unseen))]
            for title, settings in filters.items():
                rows.append((title, snr(max(settings, key=partial(snr, pairs=seen)), unseen)))
            rows.append((f"edgetrain, {result['weights']:,} weights", result["test"]["snr_db"]))
            print_table((noise, "Test SNR, dB"), [(title, f"{db:.2f}") for title, db in rows])
            print(
                f"{result['wall_seconds']:.0f} s for the whole command, in "
                f"{result['training_bytes']:,} B; {result['flash_bytes']:,} B of flash, "
                f"{result['ram_bytes']:,} B of RAM\n"
            )
            if noise.startswith("salt"):
                report_board(model, unseen)


if __name__ == "__main__":
    main()
