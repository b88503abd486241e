"""What a page can show beside tables. page.html.j2 tells them apart by their classes' names."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from edgetrain.report.sections import Section


@dataclass(frozen=True)
class Chart:
    title: str
    url: str
    note: str = ""  # how to read it

    @property
    def is_drawing(self) -> bool:
        """Dark mode may invert it, as it must not a photograph."""
        return self.url.startswith("data:image/svg")


@dataclass(frozen=True)
class Card:
    title: str
    place: str
    picture: Chart | None
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    title: str
    cards: Sequence[Card]
    note: str
    legend: Chart | None = None


@dataclass(frozen=True)
class Advice:
    title: str
    points: Sequence[tuple[str, str]]  # each is "good", "warn" or "", and a sentence


Block = Section | Chart | Gallery | Advice


@dataclass(frozen=True)
class Part:
    title: str
    blocks: Sequence[Block]
    is_folded: bool = False


def photograph(title: str, pixels: np.ndarray, note: str = "") -> Chart:
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    return Chart(title, "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(), note)
