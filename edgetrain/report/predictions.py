"""Predictions as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, TextIO

from edgetrain.model.schema import Schema
from edgetrain.outputs import Kind
from edgetrain.text import csv_text


def predictions_kind(schema: Schema) -> Kind:
    """Known by the header that this model, or any other, gives them."""
    own = io.StringIO()
    csv.writer(own, lineterminator="").writerow(_header(schema))
    usual = rb'prediction(,"?p\(.*?\)"?)?|score,anomaly|y0(,y\d+)+|'
    return Kind("a file of predictions", b"(%b)\n" % (usual + re.escape(own.getvalue().encode())))


def _header(schema: Schema) -> list[str]:
    if schema.classes:
        return ["prediction", *(f"p({label})" for label in schema.classes)]
    if schema.task == "anomaly":
        return ["score", "anomaly"]
    return ["prediction"] if schema.outputs == 1 else list(map(csv_text, schema.targets))


def write_predictions(
    file: TextIO, schema: Schema, predictions: Iterable[tuple[Any, list[float]]]
) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_header(schema))
    for prediction, outputs in predictions:
        label = [csv_text(prediction)] if schema.classes else []
        alarm = [int(prediction > 1)] if schema.task == "anomaly" else []
        writer.writerow([*label, *(f"{value:.7g}" for value in outputs), *alarm])
