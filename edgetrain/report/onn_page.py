"""The page that --report writes for an operational network."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgetrain.data.pictures.paired import Pair
from edgetrain.model.model import Model
from edgetrain.onn.inference import Predictor, Score, evaluate
from edgetrain.report import charts
from edgetrain.report.blocks import Block, Card, Gallery, Part, photograph
from edgetrain.report.onn import headline, model_fields, search_sections
from edgetrain.report.onn_pictures import before_and_after, contact_sheet, heat_map
from edgetrain.report.pages import footprint_blocks, page
from edgetrain.report.sections import Section
from edgetrain.training.result import TrainingResult
from firmware_gen.footprint import planned_footprint

_MOST_JUDGED, _MOST_SHOWN = 48, 4


def _worst(model: Model, pairs: Sequence[Pair]) -> Gallery:
    judged = [(evaluate(model, [each]), each) for each in pairs[:: -(-len(pairs) // _MOST_JUDGED)]]
    judged.sort(key=lambda each: each[0].psnr_db)
    cards = []
    for score, pair in judged[:_MOST_SHOWN]:
        (cells,) = before_and_after(Predictor(model), [pair])
        column = np.vstack([cell.repeat(3 // cell.shape[2], axis=2) for cell in cells])
        place = pair.source.place
        cards.append(Card(f"PSNR {score.psnr_db:.1f} dB", place, photograph(place, column)))
    note = f"Of {len(judged)}: the input, the output and the target. Record more like these."
    return Gallery("The worst results", cards, note)


def _training(result: TrainingResult) -> Iterator[Block]:
    if result.ranking:
        strategy = str(result.model.origin["strategy"])
        yield photograph("Operator sets by layer", heat_map(result.ranking, strategy))
        yield from search_sections(result)
    if result.losses:
        yield charts.curve("Learning curve", result.losses, "epoch", "training loss")


def onn_page(
    title: str,
    model: Model,
    pairs: Sequence[Pair],
    score: Score | None,
    result: TrainingResult | None = None,
) -> str:
    """With no `score`, the pairs are those that it trained on."""
    sheet = contact_sheet(before_and_after(Predictor(model), pairs))
    shown = photograph(f"Before and after, on {'test' if score else 'training'} data", sheet)
    described = Section(["Network", ""], list(model_fields(model.spec).items()), (), 2)
    is_for_chips = not (model.spec.limiter or model.spec.scaling == "per-picture")
    return page(
        title,
        {"Test": headline(score, model.spec)} if score else {},
        Part("", [shown, described, _worst(model, pairs)]),
        Part("How it learnt", list(_training(result)) if result else ()),
        Part("What it costs", footprint_blocks(planned_footprint(model)) if is_for_chips else ()),
    )
