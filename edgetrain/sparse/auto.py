"""The `auto` method: chooses the shape, then the schedule, then the size, by short trials."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from edgetrain.sparse.planner import DENSE, LINEAR, SPARSE, Planner
from edgetrain.sparse.recipe import Recipe
from edgetrain.sparse.sizing import Style

_STYLES = (SPARSE, LINEAR, DENSE, Style(1, 2.5), Style(2, 6), Style(2, math.inf))
_LONGER = 3
_AS_GOOD = 1.01  # a smaller network wins if its validation loss is within this factor


class OutOfTime(Exception):
    """Raised by a judge to end the search."""


class _Candidate(NamedTuple):
    style: Style
    size: int  # the most weights
    choices: dict[str, Any]
    recipe: Recipe
    loss: float


class Search:
    def __init__(self, planner: Planner, judge: Callable[[Recipe], float]) -> None:
        self._planner, self._judge = planner, judge
        self._losses: dict[Recipe, float] = {}
        default = planner.default()
        self._best = _Candidate(SPARSE, default.spec.weights, {}, default, math.inf)

    def _try(self, style: Style, size: int, choices: dict[str, Any]) -> _Candidate:
        """Scores a candidate, and makes it the best if it is."""
        recipe = self._planner.recipe(self._planner.largest_of(style, size), **choices)
        if recipe not in self._losses:
            self._losses[recipe] = self._judge(recipe) if self._planner.fits(recipe) else math.inf
        candidate = _Candidate(style, size, choices, recipe, self._losses[recipe])
        if candidate.loss < self._best.loss:
            self._best = candidate
        return candidate

    def _vary(self, base: _Candidate, variations: Iterable[dict[str, Any]]) -> _Candidate:
        tried = [self._try(base.style, base.size, base.choices | other) for other in variations]
        return min([base, *tried], key=lambda candidate: candidate.loss)

    def _choose_shape(self) -> list[_Candidate]:
        """The best network with a hidden layer, and the linear model if it comes close."""
        size, schema = self._planner.natural_size, self._planner.data.schema
        # Penalised as a logistic or ridge regression would be, which on few rows is hard to beat.
        ridge = {"l2": 1 / len(self._planner.data), "weight_decay": 0.0, "dropout": 0.0}
        tried = {
            style: self._try(style, max(size, schema.inputs * schema.outputs), ridge)
            if style is LINEAR
            else self._try(style, size, {})
            for style in _STYLES
        }
        linear = tried.pop(LINEAR)
        hidden = min(tried.values(), key=lambda candidate: candidate.loss)
        return [c for c in (hidden, linear) if c.loss <= 1.25 * self._best.loss]

    def _tune(self, candidate: _Candidate) -> None:
        recipe = candidate.recipe
        if candidate.style is LINEAR:
            candidate = self._vary(candidate, [{"l2": recipe.l2 * 10}, {"l2": recipe.l2 / 10}])
        else:
            candidate = self._vary(candidate, [{"weight_decay": 0.02}, {"weight_decay": 0.5}])
        if recipe.spec.schema.inputs >= 32:  # with few columns, each one matters too much
            candidate = self._vary(candidate, [{"dropout": 0.0}, {"dropout": 0.2}])
        rates = (float(f"{recipe.learning_rate * factor:.2g}") for factor in (0.4, 2.5))
        self._vary(candidate, ({"learning_rate": rate} for rate in rates))

    def _grow(self) -> None:
        """Doubles the size while the limits allow it and it clearly pays."""
        for _ in range(4):
            smaller = self._best
            larger = self._try(smaller.style, 2 * smaller.size, smaller.choices)
            if larger.loss * _AS_GOOD >= smaller.loss:
                self._best = smaller
                return

    def _shrink(self) -> None:
        """Halves the size while nothing is lost."""
        lowest = self._best.loss
        while True:
            best = self._best
            smaller = self._try(best.style, best.recipe.spec.weights // 2, best.choices)
            lowest = min(lowest, smaller.loss)
            if smaller.recipe == best.recipe or smaller.loss > lowest * _AS_GOOD + 0.001:
                return
            self._best = smaller

    def _lengthen(self) -> None:
        """Trains longer if that pays; on much data, where it keeps paying, longer than tried."""
        short = self._best
        long = self._vary(short, [{"epochs": short.recipe.epochs * _LONGER}])
        if long is not short and long.recipe.epochs <= 60:
            choices = long.choices | {"epochs": long.recipe.epochs * _LONGER}
            recipe = self._planner.recipe(long.recipe.spec.layers, **choices)
            if self._planner.fits(recipe):
                self._best = long._replace(recipe=recipe)

    def run(self) -> Recipe:
        try:
            for candidate in self._choose_shape():
                self._tune(candidate)
            self._grow()
            self._shrink()
            self._lengthen()
        except OutOfTime:
            pass
        return self._best.recipe
