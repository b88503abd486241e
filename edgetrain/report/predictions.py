"""Predictions as CSV."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

from edgetrain.model.schema import Schema

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")


def csv_text(text: str) -> str:
    """Quotes what a spreadsheet would run as a formula. A signed number is left as it is."""
    return f"'{text}" if _FORMULA.match(text) else text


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
