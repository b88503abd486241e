"""Scoring a sparse model, and its predictions in the data's own terms."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edgetrain.data.dataset import UNKNOWN_CLASS, Dataset
from edgetrain.data.statistics import column_statistics
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.inference import Network

Answer = Callable[[np.ndarray], np.ndarray]  # from rows to their classes, or else their outputs


def _classification(answer: Answer, schema: Schema, data: Dataset) -> dict[str, Any]:
    classes = schema.classes
    confusion = np.zeros((len(classes), len(classes)), np.int64)  # [true, predicted]
    for x, y in data.chunks():
        labels, predicted = y[:, 0].astype(np.intp), answer(x)
        known = labels != UNKNOWN_CLASS
        np.add.at(confusion, (labels[known], predicted[known]), 1)
    hits, true, chosen = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return {
        "accuracy": int(hits.sum()) / len(data),
        "classes": [
            {
                "label": label,
                "samples": int(true[n]),
                "precision": float(hits[n] / chosen[n]) if chosen[n] else None,
                "recall": float(hits[n] / true[n]) if true[n] else None,
            }
            for n, label in enumerate(classes)
        ],
        "confusion": confusion.tolist(),
    }


def _regression(answer: Answer, schema: Schema, data: Dataset) -> dict[str, Any]:
    squares = np.zeros(data.y.width)
    for x, y in data.chunks():
        misses = answer(x).astype(np.float64) - y
        squares += (misses**2).mean(axis=0) * len(y) / len(data)
    variance = column_statistics(data.y).deviation ** 2
    r2 = float(np.mean(1 - squares / variance)) if variance.all() else None
    return {"rmse": float(np.sqrt(squares.mean())), "r2": r2}


def _area_under_curve(normal: np.ndarray, abnormal: np.ndarray) -> float:
    """The chance that an anomaly outscores a normal row, a tie counting half."""
    ordered = np.sort(normal)
    below = sum(np.searchsorted(ordered, abnormal, side).sum() for side in ("left", "right")) / 2
    return float(below / (len(normal) * len(abnormal)))


def _anomalies(answer: Answer, schema: Schema, data: Dataset) -> dict[str, Any]:
    scores = np.concatenate([answer(x)[:, 0] for x, _ in data.chunks()])
    marked = data.y.read(0, len(data)).any(axis=1)
    normal, abnormal = scores[~marked], scores[marked]
    return {
        "auc": _area_under_curve(normal, abnormal) if len(normal) and len(abnormal) else None,
        "detected": float(np.mean(abnormal > 1)) if len(abnormal) else None,
        "false_alarms": float(np.mean(normal > 1)) if len(normal) else None,
    }


_SCORES = {"classify": _classification, "regress": _regression, "anomaly": _anomalies}


def score(answer: Answer, schema: Schema, data: Dataset) -> dict[str, Any]:
    """The object that `edgetrain eval --json` prints. A figure that is undefined is None."""
    return {"samples": len(data)} | _SCORES[schema.task](answer, schema, data)


def evaluate(model: Model[SparseSpec], data: Dataset) -> dict[str, Any]:
    network, schema = Network(model), model.spec.schema
    if schema.classes:
        return score(lambda x: network.sums(x).argmax(axis=1), schema, data)
    return score(lambda x: network.outputs(network.sums(x)), schema, data)


def predict(model: Model[SparseSpec], data: Dataset) -> Iterator[tuple[Any, list[float]]]:
    """For each row: its label, number or list of numbers; and the model's outputs."""
    network, classes = Network(model), model.spec.schema.classes
    for x, _ in data.chunks():
        sums = network.sums(x)
        for best, outputs in zip(sums.argmax(axis=1), network.outputs(sums).tolist(), strict=True):
            if classes:
                yield classes[best], outputs
            else:
                yield (outputs[0] if len(outputs) == 1 else outputs), outputs
