"""The page that `train --report` writes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.report import charts
from edgetrain.report.charts import Chart
from edgetrain.report.pages import footprint_blocks, page
from edgetrain.report.scores import score_fields
from edgetrain.report.sparse import model_fields
from edgetrain.training.result import TrainingResult
from firmware_gen.board import Board
from firmware_gen.footprint import planned_footprint


def _degrees(model: Model[SparseSpec]) -> Iterator[Chart]:
    for n, layer in enumerate(model.spec.layers):
        targets, sources, _ = model.spec.links(model.arrays, n)
        degrees = {
            f"out of each of {layer.inputs:,} inputs": np.bincount(sources, minlength=layer.inputs),
            f"into each of {layer.outputs:,} neurons": np.bincount(
                targets, minlength=layer.outputs
            ),
        }
        yield charts.histograms(f"Degrees in layer{n}", degrees, "links", "how many")


def training_page(
    name: str, result: TrainingResult, score: Mapping[str, Any] | None, board: Board | None
) -> str:
    """`score` is what `eval` gives for the test rows, if there are any."""
    model, blocks = result.model, []
    footprint = planned_footprint(model, board)
    summary = {k: v for k, v in model_fields(model).items() if k in ("Network", "Normal")}
    if result.losses:
        blocks.append(charts.curve("Learning curve", result.losses, "epoch", "training loss"))
    if score:
        summary |= score_fields("Test", score)
    if score and "confusion" in score:
        counts, classes = np.array(score["confusion"]), model.spec.schema.classes
        blocks.append(charts.confusion("Confusion matrix of the test rows", counts, classes))
    summary["Flash"] = f"{footprint.plan.size('flash'):,} B"
    summary["RAM"] = f"{footprint.plan.size('ram'):,} B"
    every = [*blocks, *footprint_blocks(footprint), *_degrees(model)]
    return page(f"Training of {name}", summary, every)
