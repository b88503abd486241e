"""What `stream` does with a model of pictures."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from edgetrain.bridge.device import Device
from edgetrain.bridge.port import BridgeError
from edgetrain.cli.onn_family import middle, pairs_for, refuse_table_options
from edgetrain.cli.streaming import Result, Session
from edgetrain.data.pictures.paired import Pair
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.onn import inference
from edgetrain.report.onn import headline
from firmware_gen.writing.onn import run_picture

_log = logging.getLogger(__name__)


def _scored(spec: OnnSpec, pairs: list[Pair], device: Device, progress: Callable) -> Result:
    def tiles(pixels: np.ndarray) -> inference.Tiles:
        if (output := run_picture(device, spec, pixels)) is None:
            raise BridgeError("the board refused a picture; check the data's units")
        progress()
        yield (slice(None), slice(None)), output / 255

    score = inference.score(spec, pairs, tiles)
    return asdict(score), {"Score": headline(score, spec)}


def score_pictures(
    session: Session, data: str, targets: str | None, noise: str | None, **options: Any
) -> Result:
    refuse_table_options(options)
    spec = session.model.spec
    everything, held_out = pairs_for(session.model, data, targets, noise)
    pairs = held_out or everything
    cut = [replace(p, source=middle(spec, p.source), target=middle(spec, p.target)) for p in pairs]
    if any(pair.source.shape[:2] != (spec.height, spec.width) for pair in pairs):
        _log.info("The board takes %dx%d, so it gets the middle of each.", spec.width, spec.height)
    with session.device() as device:
        return session.measured(device, partial(_scored, spec, cut), len(cut), "picture")
