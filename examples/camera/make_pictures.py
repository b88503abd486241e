"""Writes made-up camera pictures of a conveyor belt: empty, or with a bolt or a washer on it."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT, PICTURES = 80, 60, 80


def outline(part: str, rng: np.random.Generator) -> np.ndarray:
    """True where the part covers the belt. No two lie in the same place or direction."""
    y, x = np.indices((HEIGHT, WIDTH)) - rng.normal((HEIGHT / 2, WIDTH / 2), 3)[:, None, None]
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, 2 * np.pi)) / rng.uniform(14, 20)
    along, across = turned.real, abs(turned.imag)
    return {
        "bolt": (abs(along) < 1.2) & (across < np.where(along > 0.7, 0.5, 0.22)),
        "washer": (abs(turned) > 0.5) & (abs(turned) < 1),
        "empty": np.zeros((HEIGHT, WIDTH), bool),
    }[part]


def picture(part: str, rng: np.random.Generator) -> Image.Image:
    belt, metal = rng.uniform(40, 90), rng.uniform(150, 220)
    light = 1 + rng.uniform(-0.2, 0.2) * np.linspace(-1, 1, WIDTH)
    pixels = light * np.where(outline(part, rng), metal, belt) + rng.normal(0, 8, (HEIGHT, WIDTH))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for part in ("bolt", "washer", "empty"):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for number in range(PICTURES):
            picture(part, rng).save(folder / part / f"{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
