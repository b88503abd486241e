"""What an anomaly model has learnt, in words."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.spectrum import band_hertz

_log = logging.getLogger(__name__)


def anomaly_facts(model: Model[SparseSpec]) -> dict[str, Any]:
    spec = model.spec
    if spec.schema.task != "anomaly":
        return {}
    margin, threshold = model.arrays["output.scale"].tolist()
    if not spec.states:
        return {"detector": "autoencoder", "threshold": threshold}
    return {
        "detector": "states",
        "threshold": threshold * margin,
        "false_alarms": spec.states.false_alarms,
        "states": int(np.count_nonzero(model.arrays["output.count"])),
        "most_states": spec.states.count,
        "windows_learnt": int(model.arrays["output.count"].sum()),
    }


def anomaly_fields(model: Model[SparseSpec]) -> dict[str, str]:
    spec, facts, fields = model.spec, anomaly_facts(model), {}
    if spec.states and spec.features and spec.schema.window:
        bands, rate = spec.features.bands, spec.schema.window.rate
        ends = (
            [band_hertz(n, bands, rate / spec.features.merge) for n in (0, bands - 1)]
            if rate
            else ()
        )
        fields["Watches"] = f"each channel's mean, and {bands} bands" + (
            " from {:.3g} to {:.3g} Hz".format(*ends) if ends else ""
        )
        fields["Normal"] = (
            f"{facts['states']} of up to {facts['most_states']} states, from "
            f"{facts['windows_learnt']:,} windows; "
            f"it aims at {100 * facts['false_alarms']:g}% false alarms"
        )
    if facts and facts.get("states") != 0:
        fields["Threshold"] = (
            f"a distance of {facts['threshold']:.3g} scores 1; --threshold moves that"
        )
    return fields


def are_too_many(score: Mapping[str, Any], asked: float) -> bool:
    """Whether chance alone can hardly explain the false alarms."""
    share, count = score.get("false_alarms") or 0, score.get("normal_samples") or 1
    return bool(share > 2 * asked + 2 * (asked / count) ** 0.5 + 1 / count)


def warn_of_false_alarms(score: Mapping[str, Any], asked: float) -> None:
    if are_too_many(score, asked):
        _log.warning(
            "%.1f%% of the normal test data is flagged, where %g%% was asked for; record every "
            "normal state of the machine for longer, or export with a higher --threshold",
            *(100 * score["false_alarms"], 100 * asked),
        )
