"""Operational networks, their scores and their searches, as people read them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnLayer, OnnSpec, operators
from edgetrain.onn.options import format_sets
from edgetrain.report.sections import Section
from edgetrain.text import counted

if TYPE_CHECKING:
    from edgetrain.onn.inference import Score
    from edgetrain.training.result import TrainingResult

Ranking = Sequence[Mapping[int, float]]

MEASURES = {
    "spm": "Score (higher is better)",
    "spm-published": "Health factor (higher is better)",
    "gis": "Training loss (lower is better)",
}
_KINDS = {1: "grey", 3: "colour"}


def set_name(number: int) -> str:
    pool, activation, nodal = operators(number)
    return f"{nodal}, {pool}, {activation}"


def _layer_text(layer: OnnLayer, rows: int) -> str:
    parts = [f"{layer.neurons} of {rows}x{layer.kernel}"]
    if layer.order > 1:
        parts.append(f"Self-ONN of order {layer.order}")
    if len(set(layer.sets)) > 1:
        parts.append(f"sets {format_sets(layer.sets)}")
    elif layer.order == 1 or layer.sets[0]:
        parts.append(f"set {layer.sets[0]} ({set_name(layer.sets[0])})")
    if layer.resample != "none":
        parts.append(f"then {layer.resample}sampled")
    return ", ".join(parts)


def model_fields(spec: OnnSpec) -> dict[str, str]:
    kinds = f"{_KINDS[spec.channels]} to {_KINDS[spec.output_channels]}"
    whole = spec.limiter or spec.scaling == "per-picture"
    chip = "not for chips: it needs whole pictures" if whole else "on a chip"
    fields = {"Pictures": f"{kinds}; {spec.width}x{spec.height}, {chip}"}
    if spec.is_signal:
        fields = {"Signals": f"{spec.width:,} samples, {chip}"}
    for name, span in (("Inputs", spec.input_span), ("Outputs", spec.output_span)):
        if span:
            fields[name] = f"from {span[0]:.5g} to {span[1]:.5g}"
    for n, layer in enumerate(spec.layers):
        fields[f"Layer {n + 1}"] = _layer_text(layer, spec.kernel_rows(n))
    return fields | {"Weights": f"{spec.weights:,} in {spec.precision}, biases included"}


def describe(model: Model[OnnSpec]) -> tuple[dict[str, Any], dict[str, str]]:
    facts = msgspec.structs.asdict(model.spec) | {"output_channels": model.spec.output_channels}
    noise = {"Removes": str(model.origin["noise"])} if "noise" in model.origin else {}
    return facts, model_fields(model.spec) | noise


def headline(score: Score, spec: OnnSpec) -> str:
    snr = "no SNR (the targets are flat)" if score.snr_db is None else f"SNR {score.snr_db:.2f} dB"
    pictures = counted(score.samples, "signal" if spec.is_signal else "picture")
    return f"{snr}, PSNR {score.psnr_db:.2f} dB on {pictures}"


def _ranking_section(ranking: Ranking, strategy: str) -> Section:
    places = [{number: n + 1 for n, number in enumerate(layer)} for layer in ranking]
    rows = [
        [
            f"{number:2} {set_name(number)}",
            *(f"{a[number]:.3g} #{b[number]:<2}" for a, b in zip(ranking, places, strict=True)),
        ]
        for number in sorted(ranking[0])
    ]
    headings = ["Operator set", *(f"Layer {n + 1}" for n in range(len(ranking)))]
    return Section(headings, rows, [f"{MEASURES[strategy]}, and the set's place in its layer."])


def search_sections(result: TrainingResult) -> list[Section]:
    assert result.ranking
    sections = [_ranking_section(result.ranking, str(result.model.origin["strategy"]))]
    if result.health and result.trial_losses:
        rows = [
            [f"{number:2} {set_name(number)}", str(n + 1), f"{health[number]:.3g}", f"{loss:.3g}"]
            for n, (health, losses) in enumerate(
                zip(result.health, result.trial_losses, strict=True)
            )
            for number, loss in losses.items()
        ]
        note = "These sets were tried alone in their layer, and score from 1 to 2 by their loss."
        sections.append(Section(["Confirmed", "Layer", "Health factor", "Loss"], rows, [note]))
    return sections
