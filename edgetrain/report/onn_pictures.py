"""The heat map of a search, and the contact sheet of a model's outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from edgetrain.report.onn import MEASURES, Ranking, set_name

if TYPE_CHECKING:
    from edgetrain.data.pictures.paired import Pair
    from edgetrain.onn.inference import Predictor

SHEET_ROWS, SHEET_SIDE = 8, 240
_GAP, _HEADING = 6, 22


def heat_map(ranking: Ranking, strategy: str) -> np.ndarray:
    """Darker is better. Each layer has its own scale, since only its own sets compete."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    numbers = sorted(ranking[0])
    values = np.array([[layer[number] for layer in ranking] for number in numbers])
    merit = -values if strategy == "gis" else values
    merit = (merit - merit.min(0)) / np.maximum(np.ptp(merit, axis=0), 1e-30)
    figure = Figure((3.5 + 1.1 * len(ranking), 1 + 0.3 * len(numbers)), 120, layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(merit, cmap="Blues", aspect="auto", vmin=0, vmax=1)
    axes.set_yticks(range(len(numbers)), [f"{set_name(number)}: {number}" for number in numbers])
    axes.set_xticks(range(len(ranking)), [f"layer {n + 1}" for n in range(len(ranking))])
    figure.suptitle(MEASURES[strategy])
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if merit[row, column] > 0.55 else "black"
        axes.text(column, row, f"{value:.3g}", ha="center", va="center", color=colour)
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.array(canvas.buffer_rgba())[:, :, :3]


def sheet_cell(pixels: np.ndarray) -> np.ndarray:
    """A small picture enlarged, or the middle of a large one: shrinking it would hide noise."""
    pixels = pixels.astype(np.uint8)
    if len(pixels) == 1:  # a signal is drawn as a line
        image, values = Image.new("L", (SHEET_SIDE, SHEET_SIDE), 240), pixels[0, :SHEET_SIDE, 0]
        across, down = (
            np.linspace(0, SHEET_SIDE - 1, len(values)),
            (255 - values) / 256 * SHEET_SIDE,
        )
        ImageDraw.Draw(image).line(list(zip(across, down, strict=True)), 0)
        return np.array(image)[:, :, None]
    top, left = (max(0, (side - SHEET_SIDE) // 2) for side in pixels.shape[:2])
    middle = pixels[top : top + SHEET_SIDE, left : left + SHEET_SIDE]
    zoom = SHEET_SIDE // max(middle.shape[:2])
    return middle.repeat(zoom, 0).repeat(zoom, 1)


def before_and_after(predictor: Predictor, pairs: Sequence[Pair]) -> list[list[np.ndarray]]:
    """The rows of a contact sheet."""
    spec, rows = predictor.spec, []
    for pair in pairs[:: -(-len(pairs) // SHEET_ROWS)]:
        source, target = pair.load(spec.channels, spec.output_channels)
        rows.append(list(map(sheet_cell, (source, predictor.picture(source), target))))
    return rows


def contact_sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Each row holds the `sheet_cell`s of an input, its output and its target."""
    step = SHEET_SIDE + _GAP
    blank = Image.new("RGB", (3 * step + _GAP, _HEADING + len(rows) * step), "white")
    for n, heading in enumerate(("Input", "Output", "Target")):
        ImageDraw.Draw(blank).text((_GAP + n * step, 3), heading, "black", font_size=14)
    sheet = np.array(blank)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            corner = sheet[_HEADING + row * step :, _GAP + column * step :]
            corner[: cell.shape[0], : cell.shape[1]] = cell
    return sheet
