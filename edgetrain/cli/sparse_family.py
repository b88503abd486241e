"""`eval`, `predict` and `info` for sparse models."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from edgetrain.errors import OptionError
from edgetrain.files import replacing
from edgetrain.model.model import Model
from edgetrain.outputs import Output, check_outputs
from edgetrain.report.predictions import predictions_kind, write_predictions
from edgetrain.report.progress import counted
from edgetrain.report.sparse import model_fields, print_score, some_of, unread_names
from edgetrain.report.terminal import print_json
from edgetrain.scoring import evaluate as scoring

_log = logging.getLogger(__name__)


def evaluate(model: Model, data: str, as_json: bool, **options: Any) -> None:
    for name in ("targets", "noise", "contact_sheet"):
        if options.pop(name, None) is not None:
            flag = name.replace("_", "-")
            raise OptionError(f"--{flag} is for pictures, and this model takes rows; leave it out")
    rows = read_data(data, ReadOptions(**options), model.spec.schema).to_score
    if rows.fingerprint == model.origin.get("data"):
        _log.warning("the model trained on this data; only `train` scored it on unseen rows")
    (print_json if as_json else print_score)(scoring.evaluate(model, rows))


def predict(model: Model, data: str, output: Path | None, as_json: bool, **options: Any) -> None:
    schema = model.spec.schema
    check_outputs(Output("-o", output, predictions_kind(schema)), reads=[data])
    rows = read_data(data, ReadOptions(**options), schema, targets=False).to_score
    if output:
        with replacing(output) as path, path.open("w", encoding="utf-8", newline="") as file:
            write_predictions(file, schema, scoring.predict(model, rows))
    if as_json:
        predictions, outputs = zip(*scoring.predict(model, rows), strict=True)
        print_json({"predictions": predictions, "outputs": outputs})
    elif not output:
        write_predictions(sys.stdout, schema, scoring.predict(model, rows))


def describe(model: Model) -> tuple[dict[str, Any], dict[str, str]]:
    spec, schema = model.spec, model.spec.schema
    facts = msgspec.structs.asdict(schema) | {
        "outputs": schema.outputs,
        "precision": spec.precision,
        "layers": spec.layers,
        "unread_columns": unread_names(model),
    }
    fields = {
        "Task": f"{schema.task} {some_of(schema.targets)}",
        "Inputs": f"{schema.channels}" + (f": {some_of(schema.columns)}" if schema.columns else ""),
    }
    if schema.classes:
        fields["Classes"] = some_of(schema.classes)
    return facts, fields | model_fields(model)


def chip_samples(
    model: Model, data: str, limit: int | None, **options: Any
) -> Iterator[np.ndarray]:
    rows = read_data(data, ReadOptions(**options), model.spec.schema, targets=False).to_score
    samples = min(limit or len(rows), len(rows))
    return (rows.read(at, min(at + 16, samples))[0] for at in counted(range(0, samples, 16)))
