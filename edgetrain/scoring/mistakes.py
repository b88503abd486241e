"""The rows that a model gets wrong, each with the place that it came from."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgetrain.data.dataset import UNKNOWN_CLASS
from edgetrain.data.notes import Place
from edgetrain.model.schema import Schema
from edgetrain.scoring.evaluate import answer_of
from edgetrain.scoring.survey import Tested

WORST_MISSES = 100


class Mistake(NamedTuple):
    place: Place
    target: str
    truth: str | float
    prediction: str | float


def _chunks(tested: Tested) -> Iterator[tuple[list[Place], np.ndarray, np.ndarray]]:
    for model, data in tested:
        answer = answer_of(model)
        for span in data.spans():
            x, y = data.read(*span)
            yield data.places(*span), y, answer(x)


def _wrong_labels(schema: Schema, tested: Tested) -> Iterator[Mistake]:
    names = dict(enumerate(schema.classes or ("normal", "anomaly"))) | {UNKNOWN_CLASS: "?"}
    for places, y, answers in _chunks(tested):
        truths = (y[:, 0] if schema.classes else y.any(axis=1)).astype(int)
        given = answers if schema.classes else (answers[:, 0] > 1).astype(int)
        for row in np.flatnonzero(truths != given):
            yield Mistake(places[row], schema.targets[0], names[truths[row]], names[given[row]])


def _worst_misses(schema: Schema, tested: Tested) -> Iterator[Mistake]:
    worst: list[list[tuple[float, Mistake]]] = [[] for _ in schema.targets]
    for places, y, answers in _chunks(tested):
        for n, name in enumerate(schema.targets):
            misses = np.abs(answers[:, n] - y[:, n])
            found = [
                (misses[row], Mistake(places[row], name, float(y[row, n]), float(answers[row, n])))
                for row in np.argsort(misses)[-WORST_MISSES:]
            ]
            worst[n] = heapq.nlargest(WORST_MISSES, worst[n] + found)
    return (mistake for target in worst for _, mistake in target)


def mistakes(schema: Schema, tested: Tested) -> Iterator[Mistake]:
    """Every wrong class or alarm; for quantities, each target's worst misses, largest first."""
    return (_worst_misses if schema.task == "regress" else _wrong_labels)(schema, tested)
