"""A score for each task, gathered a chunk at a time, beside what a guess would score."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from edgetrain.data.dataset import UNKNOWN_CLASS
from edgetrain.model.schema import Schema
from edgetrain.scoring.intervals import Units


class Answered(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    answers: np.ndarray  # classes, or else outputs


class Tally(Protocol):
    def add(self, chunk: Answered) -> None: ...

    def figures(self, samples: int) -> dict[str, Any]: ...


class _Classes:
    def __init__(self, schema: Schema) -> None:
        self._labels, self._units = schema.classes, Units()
        self._confusion = np.zeros((schema.outputs,) * 2, np.int64)  # [true, predicted]

    def add(self, chunk: Answered) -> None:
        labels = chunk.y[:, 0].astype(np.intp)
        known = labels != UNKNOWN_CLASS
        np.add.at(self._confusion, (labels[known], chunk.answers[known]), 1)
        self._units.add(chunk.groups, labels == chunk.answers)

    def figures(self, samples: int) -> dict[str, Any]:
        confusion = self._confusion
        hits, true, chosen = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        return {
            "accuracy": int(hits.sum()) / samples,
            "classes": [
                {
                    "label": label,
                    "samples": int(true[n]),
                    "precision": float(hits[n] / chosen[n]) if chosen[n] else None,
                    "recall": float(hits[n] / true[n]) if true[n] else None,
                }
                for n, label in enumerate(self._labels)
            ],
            "confusion": confusion.tolist(),
            "interval": self._units.share_interval(),
            "groups": self._units.groups,
            "baseline": "commonest class",
            "baseline_label": self._labels[true.argmax()],
            "baseline_accuracy": int(true.max()) / samples,
        }


class _Quantities:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._units = schema, Units()
        self._origin: np.ndarray | None = None  # sums about a real row lose no precision
        self._misses, self._changes, self._sums, self._squares = np.zeros((4, schema.outputs))

    def add(self, chunk: Answered) -> None:
        y = chunk.y.astype(np.float64)
        if self._origin is None:
            self._origin = y[0]
        misses = (chunk.answers - y) ** 2
        self._misses += misses.sum(axis=0)
        self._units.add(chunk.groups, misses.mean(axis=1))
        self._sums += (y - self._origin).sum(axis=0)
        self._squares += ((y - self._origin) ** 2).sum(axis=0)
        if latest := list(self._schema.last_values):
            self._changes += ((chunk.x[:, latest] - y) ** 2).sum(axis=0)

    def figures(self, samples: int) -> dict[str, Any]:
        misses, is_forecast = self._misses / samples, bool(self._schema.forecast)
        variance = np.maximum(0, self._squares / samples - (self._sums / samples) ** 2)
        guessed = self._changes / samples if is_forecast else variance

        def of(part: slice) -> dict[str, float | None]:
            varies = variance[part].all()
            return {
                "rmse": float(np.sqrt(misses[part].mean())),
                "r2": float(np.mean(1 - misses[part] / variance[part])) if varies else None,
                "baseline_rmse": float(np.sqrt(guessed[part].mean())),
            }

        names = enumerate(self._schema.targets)
        return of(slice(None)) | {
            "baseline": "last value" if is_forecast else "mean",
            "interval": self._units.root_mean_interval(),
            "groups": self._units.groups,
            "targets": [{"name": name, **of(slice(n, n + 1))} for n, name in names],
        }


def _area_under_curve(normal: np.ndarray, abnormal: np.ndarray) -> float:
    """The chance that an anomaly outscores a normal row, a tie counting half."""
    ordered = np.sort(normal)
    below = sum(np.searchsorted(ordered, abnormal, side).sum() for side in ("left", "right")) / 2
    return float(below / (len(normal) * len(abnormal)))


class _Anomalies:
    def __init__(self) -> None:
        self._normal: list[np.ndarray] = []
        self._abnormal: list[np.ndarray] = []

    def add(self, chunk: Answered) -> None:
        marked = chunk.y.any(axis=1)
        self._normal.append(chunk.answers[~marked, 0])
        self._abnormal.append(chunk.answers[marked, 0])

    def figures(self, samples: int) -> dict[str, Any]:
        normal, abnormal = np.concatenate(self._normal), np.concatenate(self._abnormal)
        return {
            "auc": _area_under_curve(normal, abnormal) if 0 < len(normal) < samples else None,
            "detected": float(np.mean(abnormal > 1)) if len(abnormal) else None,
            "false_alarms": float(np.mean(normal > 1)) if len(normal) else None,
            "normal_samples": len(normal),
        }


def tally_for(schema: Schema) -> Tally:
    if schema.classes:
        return _Classes(schema)
    return _Quantities(schema) if schema.task == "regress" else _Anomalies()
