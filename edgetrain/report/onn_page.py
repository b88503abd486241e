"""The page that `onn train --report` and `onn search --report` write."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from edgetrain.onn.inference import Score
from edgetrain.report import charts
from edgetrain.report.charts import Chart
from edgetrain.report.onn import headline, model_fields, search_sections
from edgetrain.report.onn_pictures import contact_sheet, heat_map
from edgetrain.report.pages import page
from edgetrain.report.sections import Section
from edgetrain.training.result import TrainingResult


def _embedded(title: str, pixels: np.ndarray) -> Chart:
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    return Chart(title, "data:image/png;base64," + base64.b64encode(png.getvalue()).decode())


def onn_page(
    name: str, result: TrainingResult, score: Score | None, rows: Sequence[Sequence[np.ndarray]]
) -> str:
    """`rows` are those of the contact sheet: test pictures, if there is a `score`."""
    title = f"Before and after, on {'test' if score else 'training'} data"
    blocks: list[Section | Chart] = [_embedded(title, contact_sheet(rows))]
    if result.ranking:
        strategy = str(result.model.origin["strategy"])
        blocks.append(_embedded("Operator sets by layer", heat_map(result.ranking, strategy)))
        blocks += search_sections(result)
    if result.losses:
        blocks.append(charts.curve("Learning curve", result.losses, "epoch", "training loss"))
    blocks.append(Section(["Network", ""], list(model_fields(result.model.spec).items()), (), 2))
    summary = {"Test": headline(score, result.model.spec)} if score else {}
    return page(f"Training of {name}", summary, blocks)
