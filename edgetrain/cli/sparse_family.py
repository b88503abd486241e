"""`eval`, `predict` and `info` for sparse models."""

import logging
import sys
from pathlib import Path
from typing import Any

import msgspec

from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from edgetrain.files import replacing
from edgetrain.model.model import Model
from edgetrain.report.predictions import write_predictions
from edgetrain.report.sparse import model_fields, print_score, some_of, unread_names
from edgetrain.report.terminal import print_json
from edgetrain.sparse import evaluate as scoring

_log = logging.getLogger(__name__)


def evaluate(model: Model, data: str, as_json: bool, **options: Any) -> None:
    rows = read_data(data, ReadOptions(**options), model.spec.schema).to_score
    if rows.fingerprint == model.origin.get("data"):
        _log.warning("the model trained on this data; only `train` scored it on unseen rows")
    (print_json if as_json else print_score)(scoring.evaluate(model, rows))


def predict(model: Model, data: str, output: Path | None, as_json: bool, **options: Any) -> None:
    schema = model.spec.schema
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
        "Inputs": f"{schema.inputs}" + (f": {some_of(schema.columns)}" if schema.columns else ""),
    }
    if schema.classes:
        fields["Classes"] = some_of(schema.classes)
    return facts, fields | model_fields(model)
