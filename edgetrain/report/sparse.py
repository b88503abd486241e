"""Sparse models and their scores, in words."""

from collections.abc import Mapping
from typing import Any

from edgetrain.memory.compact import unread_columns
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.report.terminal import print_fields, print_table

_MOST_NAMED = 12
_MOST_CLASSES_IN_MATRIX = 30


def some_of(names: list[str] | tuple[str, ...]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def unread_names(model: Model[SparseSpec]) -> list[str]:
    return [model.spec.schema.column_name(n) for n in unread_columns(model)]


def model_fields(model: Model[SparseSpec]) -> dict[str, str]:
    spec, origin = model.spec, model.origin
    fills = ", ".join(
        "dense" if layer.is_dense else f"{layer.weights / layer.pairs:.1%}" for layer in spec.layers
    )
    shape = "-".join(map(str, spec.widths))
    kind = f" {spec.precision}" if spec.frozen else ""
    fields = {"Network": f"{shape} ({fills}), {spec.weights:,}{kind} weights"}
    if learning := spec.learning:
        arithmetic = "fixed point" if learning.arithmetic == "fixed" else "floats"
        fields["Learns"] = (
            f"{'its last layer' if spec.frozen else 'every layer'} in {arithmetic}, "
            f"with {learning.replay_rows} replay rows a class; "
            f"{model.arrays['learning.steps'][0]:,} lessons so far"
        )
    if (window := spec.schema.window) and spec.features:
        fields["Window"] = (
            f"{window.length} samples of {spec.schema.channels} channels, every {window.hop}"
            + (f", at {window.rate:g} Hz" if window.rate else "")
            + (f", stored {spec.features.merge} as one" if spec.features.merge > 1 else "")
        )
    if {"method", "optimizer"} <= origin.keys():
        names = ("epochs", "batch_size", "learning_rate", "weight_decay", "dropout", "l1", "l2")
        numbers = (f"{n.replace('_', ' ')} {origin[n]:.3g}" for n in names if origin.get(n))
        fields["Method"] = ", ".join((origin["method"], origin["optimizer"], *numbers))
    if spec.frozen and (unread := unread_names(model)):  # or else the chip may yet wire them
        fields["Never reads"] = (
            f"{len(unread)} of {spec.schema.channels} columns: {some_of(unread)}"
        )
    return fields


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def headline(score: Mapping[str, Any]) -> str:
    if "accuracy" in score:
        return f"accuracy {score['accuracy']:.2%} on {score['samples']:,} rows"
    if "auc" in score:
        shares = (
            f"{_figure(score[k], '.1%')} {k.replace('_', ' ')}"
            for k in ("detected", "false_alarms")
        )
        return (
            f"AUC {_figure(score['auc'], '.3f')}, {', '.join(shares)} on {score['samples']:,} rows"
        )
    return (
        f"RMSE {score['rmse']:.4g}, R2 {_figure(score['r2'], '.4f')} on {score['samples']:,} rows"
    )


def print_score(score: Mapping[str, Any]) -> None:
    print_fields({"Score": headline(score)})
    if not (classes := score.get("classes")):
        return
    print()
    print_table(
        ("Class", "Rows", "Precision", "Recall"),
        (
            (c["label"], c["samples"], _figure(c["precision"], ".1%"), _figure(c["recall"], ".1%"))
            for c in classes
        ),
    )
    if len(classes) > _MOST_CLASSES_IN_MATRIX:
        print("\nThe confusion matrix is too wide to print; --json has it.")
        return
    labels = [c["label"] for c in classes]
    print("\nConfusion matrix: a row for each true class, a column for each predicted class")
    rows = ((label, *counts) for label, counts in zip(labels, score["confusion"], strict=True))
    print_table(("", *labels), rows)
