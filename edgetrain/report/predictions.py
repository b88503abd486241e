"""Predictions as CSV."""

import csv
from collections.abc import Iterable
from typing import Any, TextIO

from edgetrain.model.schema import Schema
from edgetrain.text import csv_text


def write_predictions(
    file: TextIO, schema: Schema, predictions: Iterable[tuple[Any, list[float]]]
) -> None:
    writer = csv.writer(file, lineterminator="\n")
    if schema.classes:
        writer.writerow(["prediction", *(f"p({label})" for label in schema.classes)])
    elif schema.task == "anomaly":
        writer.writerow(["score", "anomaly"])
    else:
        writer.writerow(["prediction"] if schema.outputs == 1 else map(csv_text, schema.targets))
    for prediction, outputs in predictions:
        label = [csv_text(prediction)] if schema.classes else []
        alarm = [int(prediction > 1)] if schema.task == "anomaly" else []
        writer.writerow([*label, *(f"{value:.7g}" for value in outputs), *alarm])
