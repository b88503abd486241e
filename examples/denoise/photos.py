"""Writes photographs that ship with scikit-image into training/ and testing/ under a folder."""

import sys
from pathlib import Path

from PIL import Image
from skimage import data

PARTS = {"training": ("astronaut", "camera", "coffee", "rocket"), "testing": ("chelsea", "coins")}

for part, names in PARTS.items():
    folder = Path(sys.argv[1], part)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        picture = Image.fromarray(getattr(data, name)()).convert("L")
        picture.reduce(2).save(folder / f"{name}.png")
