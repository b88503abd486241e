"""The rows to train on and to test on, as a training command finds them."""

import logging
from dataclasses import dataclass
from pathlib import Path

from edgetrain.data.continuation import read_for
from edgetrain.data.dataset import Dataset
from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from edgetrain.data.split import split
from edgetrain.model.model import Model

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    train: Dataset
    test: Dataset | None
    fingerprint: str  # of the rows before they were split


def prepare(
    source: str | Path,
    options: ReadOptions | None = None,
    test_source: str | Path | None = None,
    test_fraction: float = 0.25,
    seed: int = 0,
    init: Model | None = None,
) -> Prepared:
    """Splits off `test_fraction`, unless `test_source` or the data itself has test rows."""
    options = options or ReadOptions()
    data = read_for(source, options, init) if init else read_data(source, options)
    train, test, schema = data.train, data.test, data.train.schema
    rows = f"{len(train):,} " + (
        "windows" if schema.window else f"rows of {schema.inputs:,} inputs"
    )
    goals = {
        "classify": f"tell {len(schema.classes)} classes of {schema.targets[0]!r} apart",
        "regress": f"predict the quantity {', '.join(map(repr, schema.targets[:3]))}",
        "anomaly": "notice anomalies",
    }
    _log.info("Using %s, to %s.", rows, goals[schema.task])
    if test_source:
        test = read_data(test_source, options, schema).to_score
    elif test is None and test_fraction:
        train, test = split(train, test_fraction, seed)
        earlier = init.origin if init else {}
        if earlier.get("data") == data.train.fingerprint and earlier.get("seed") != seed:
            _log.warning("the --init model has seen some of these test rows; give its --seed")
    return Prepared(train, test or None, data.train.fingerprint)
