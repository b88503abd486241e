"""The default denoiser beside filters, and on emulated chips in float32 and int8.

    python -m benchmarks.onn_denoise FOLDER [NOISE ...]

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
from edgetrain.report.terminal import print_table

BOARDS = {"float32": ("mps2-an386",), "int8": ("mps2-an386", "microbit")}
PICTURES_ON_BOARD = 3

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


def report_board(model: Path, pictures: Path, board: str) -> None:
    verified = run("verify", model, pictures, "--board", board, "--limit", PICTURES_ON_BOARD)
    firmware = run("footprint", model, "--board", board)["measured"]
    print(
        f"  Emulated {board}: {verified['mismatches']} mismatches, "
        f"{verified['instructions']:,} instructions a picture; firmware {firmware}"
    )


def main() -> None:
    images = np.load(find_file(Path(sys.argv[1]), "natural60.npz"))["images"]
    with tempfile.TemporaryDirectory() as name:
        train, test, model = (Path(name, file) for file in ("train.npz", "test.npz", "model"))
        np.savez(train, images=images[:100])
        np.savez(test, images=images[100:])
        for noise in sys.argv[2:] or FILTERS:
            seen, unseen = (
                with_noise(from_array(part), Noise.parse(noise)) for part in np.split(images, [100])
            )
            rows = [("no filter", snr(np.asarray, unseen))]
            for title, settings in FILTERS[noise].items():
                rows.append((title, snr(max(settings, key=partial(snr, pairs=seen)), unseen)))
            for precision, boards in BOARDS.items():
                options = ("--noise", noise, "--test", test, "--budget", "8MiB", "-o", model)
                result = run("onn", "train", train, *options, "--precision", precision)
                rows.append(
                    (f"{result['weights']:,} weights, {precision}", result["test"]["snr_db"])
                )
                print(
                    f"{precision}: trained in {result['training_bytes']:,} B; "
                    f"{result['flash_bytes']:,} B of flash, {result['ram_bytes']:,} B of RAM"
                )
                for board in boards if noise.startswith("salt") else ():
                    report_board(model, test, board)
            print_table((noise, "Test SNR, dB"), [(title, f"{db:.2f}") for title, db in rows])


if __name__ == "__main__":
    main()
