"""The `auto` method: chooses the shape, then the schedule, then the size, by short trials."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from edgetrain.planning.layers import DENSE, LINEAR, SPARSE, largest_of
from edgetrain.planning.planner import Planner
from edgetrain.planning.sizing import Style
from edgetrain.planning.validation import standard_error
from edgetrain.training.recipe import Recipe

HIDDEN_STYLES = (SPARSE, DENSE, Style(1, 2.5), Style(2, 6), Style(2, math.inf))
_LONGER = 3
_NEGLIGIBLE_LOSS = 0.0005
_FEW_ROWS, _STEPS_TO_CONVERGE = 500, 3000
_WORTH_A_HIDDEN_LAYER = 0.7  # its loss, as a share of the linear model's


class OutOfTime(Exception):
    """Raised by a judge to end the search."""


class _Trial(NamedTuple):
    style: Style
    size: int  # the most weights
    choices: dict[str, Any]
    recipe: Recipe
    losses: np.ndarray | None  # as `validation_losses` gives them; None if it does not fit

    @property
    def loss(self) -> float:
        return math.inf if self.losses is None else float(self.losses.sum())

    def is_as_good_as(self, other: "_Trial", standard_errors: float) -> bool:
        if self.losses is None or other.losses is None:
            return self.losses is not None
        chance = standard_errors * standard_error(self.losses, other.losses)
        return self.loss <= other.loss + chance + _NEGLIGIBLE_LOSS


def _lowest(trials: Iterable[_Trial]) -> _Trial:
    return min(trials, key=lambda trial: trial.loss)


class Search:
    """`_best` is at all times what would be trained if the time ran out."""

    def __init__(
        self, planner: Planner, default: Recipe, judge: Callable[[Recipe], np.ndarray]
    ) -> None:
        self._planner, self._judge = planner, judge
        self._losses: dict[Recipe, np.ndarray | None] = {}
        self._best = _Trial(SPARSE, default.spec.weights, {}, default, None)

    def _try(self, style: Style, size: int, choices: dict[str, Any]) -> _Trial:
        spec = self._planner.spec(largest_of(self._planner, style, size))
        recipe = self._planner.recipe(spec, **choices)
        if recipe not in self._losses:
            self._losses[recipe] = self._judge(recipe) if self._planner.fits(recipe) else None
        return _Trial(style, size, choices, recipe, self._losses[recipe])

    def _vary(self, name: str, *values: float) -> None:
        for value in values:
            best = self._best
            choices = best.choices | {name: value}
            self._best = _lowest([best, self._try(best.style, best.size, choices)])

    def _linear(self, penalty: float, **choices: Any) -> _Trial:
        """Penalised as a logistic or ridge regression would be."""
        data = self._planner.data
        size = max(self._planner.natural_size, data.x.width * data.schema.outputs)
        ridge = {"l2": penalty / len(data), "weight_decay": 0.0, "dropout": 0.0}
        return self._try(LINEAR, size, ridge | choices)

    def _choose_hidden(self) -> None:
        for style in HIDDEN_STYLES:
            self._best = _lowest([self._best, self._try(style, self._planner.natural_size, {})])

    def _choose_linear(self) -> None:
        linear = self._linear(3)
        if linear.is_as_good_as(self._best, 1):  # the best of several looks better than it is
            self._best = linear

    def _settles_on_linear(self) -> bool:
        """With fewer rows than columns, a converged linear model is hard to beat, and validation
        is too noisy to tune by. So only a clear lead moves the choice from the usual one.

        The linear models have one optimum, which every processor finds. Hidden layers end where
        rounding takes them, and the luckiest of several may seem clearly better. So their lead
        must also be large.
        """
        data = self._planner.data
        if len(data) > min(_FEW_ROWS, data.x.width):
            return False
        epochs = _STEPS_TO_CONVERGE // math.ceil(len(data) / self._best.recipe.batch_size)
        choices = {"epochs": epochs, "weighs_columns": self._best.recipe.spec.shared_scaling}
        usual, firmer = (self._linear(penalty, **choices) for penalty in (1, 30))
        linear = usual if usual.is_as_good_as(firmer, 2) else firmer
        is_close = self._best.loss > _WORTH_A_HIDDEN_LAYER * linear.loss
        if is_settled := is_close or linear.is_as_good_as(self._best, 2):
            self._best = linear
        return is_settled

    def _tune(self) -> None:
        recipe = self._best.recipe
        if self._best.style is LINEAR:
            self._vary("l2", recipe.l2 * 10, recipe.l2 / 10)
        else:
            self._vary("weight_decay", 0.02, 0.5)
        if recipe.spec.widths[0] >= 32:  # with few columns, each one matters too much
            self._vary("dropout", 0.0, 0.2)
        self._vary("learning_rate", recipe.learning_rate * 0.4, recipe.learning_rate * 2.5)

    def _resize(self) -> None:
        """Doubles the size while that clearly pays, then halves it while nothing is lost."""
        for _ in range(4):
            best = self._best
            larger = self._try(best.style, 2 * best.size, best.choices)
            if best.is_as_good_as(larger, 0.5):
                break
            self._best = larger
        standard = self._best
        while True:
            best = self._best
            smaller = self._try(best.style, best.recipe.spec.weights // 2, best.choices)
            if smaller.recipe == best.recipe or not smaller.is_as_good_as(standard, 0.5):
                return
            self._best, standard = smaller, _lowest([standard, smaller])

    def _lengthen(self) -> None:
        """Trains longer if that pays; on much data, where it keeps paying, longer than tried."""
        short = self._best
        self._vary("epochs", short.recipe.epochs * _LONGER)
        long = self._best
        if long is not short and long.recipe.epochs <= 60:
            choices = long.choices | {"epochs": long.recipe.epochs * _LONGER}
            recipe = self._planner.recipe(long.recipe.spec, **choices)
            if self._planner.fits(recipe):
                self._best = long._replace(recipe=recipe)

    def run(self) -> Recipe:
        with suppress(OutOfTime):
            self._choose_hidden()
            if self._settles_on_linear():
                return self._best.recipe
            self._choose_linear()
            self._tune()
            self._resize()
            self._lengthen()
        return self._best.recipe
