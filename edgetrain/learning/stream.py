"""Scoring a data set by a board's own answers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edgetrain.bridge.device import Device
from edgetrain.bridge.port import BridgeError
from edgetrain.data.dataset import Dataset
from edgetrain.model.schema import Schema
from edgetrain.scoring.evaluate import score


def _answers(
    device: Device, schema: Schema, progress: Callable[[], object] | None, rows: np.ndarray
) -> np.ndarray:
    answers = []
    for result, outputs, _ in device.stream(rows):
        if result < 0:
            raise BridgeError(
                f"the board refused a row with status {result}; check the data's units"
            )
        answers.append(result if schema.classes else outputs)
        if progress:
            progress()
    return np.array(answers)


def score_on(
    device: Device, data: Dataset, progress: Callable[[], object] | None = None
) -> dict[str, Any]:
    """The object that `eval` prints. `progress` is called after each row."""
    return score(partial(_answers, device, data.schema, progress), data.schema, data)
