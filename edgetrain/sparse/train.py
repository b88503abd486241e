"""Training a sparse MLP, from data and limits to a finished model."""

import dataclasses
import logging
import math
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.errors import LimitError
from edgetrain.memory.limits import Limits
from edgetrain.model.file import model_hash
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.deployment import deployments
from edgetrain.sparse.options import SparseOptions
from edgetrain.sparse.planning.auto import OutOfTime, Search
from edgetrain.sparse.planning.planner import OnChip, Planner
from edgetrain.sparse.planning.validation import ValidationFold, make_folds, validation_losses
from edgetrain.sparse.quantize import quantize
from edgetrain.sparse.recipe import Recipe
from edgetrain.sparse.scaling import Scaling
from edgetrain.sparse.start import Start
from edgetrain.sparse.trainer import Trainer
from edgetrain.training.jit import Stopwatch
from edgetrain.training.result import TrainingResult
from edgetrain.training.supervisor import Oversight, Supervisor

_log = logging.getLogger(__name__)
_LEAST_ROWS_TO_SEARCH = 20


class _Run:
    def __init__(self, planner: Planner, supervisor: Supervisor, start: Start | None) -> None:
        self._planner, self._supervisor, self._start = planner, supervisor, start
        self._trials = 0
        self.training_bytes = 0
        self.losses: tuple[float, ...] = ()

    def fit(
        self, name: str, recipe: Recipe, data: Dataset, scaling: Scaling, deadline: float = math.inf
    ) -> Model[SparseSpec]:
        trainer = Trainer(recipe, data, scaling, self._planner.limits.budget, self._start)
        self.training_bytes = max(self.training_bytes, trainer.arena.size)
        if not self._supervisor.run(name, trainer, deadline):
            raise OutOfTime
        model, self.losses = trainer.model(), tuple(trainer.state["losses"].tolist())
        return quantize(model, data, scaling.inputs) if recipe.spec.precision == "int8" else model

    def _trial(
        self, name: str, recipe: Recipe, fold: ValidationFold, deadline: float
    ) -> list[float]:
        recipe = replace(recipe, batch_size=min(recipe.batch_size, len(fold.train)))
        model = self.fit(name, recipe, fold.train, fold.scaling, deadline)
        return validation_losses(model, fold, bool(recipe.class_weights)).tolist()

    def _judge(self, recipe: Recipe, folds: list[ValidationFold], deadline: float) -> np.ndarray:
        losses = []
        for n, fold in enumerate(folds, start=1):
            name = f"Trial {self._trials + 1}.{n}: {'-'.join(map(str, recipe.spec.widths))}"
            trial = partial(self._trial, name, recipe, fold, deadline)
            losses.append(self._supervisor.remember(name, trial, list[float]))
        self._trials += 1
        _log.debug("%s: %.4f", recipe, np.sum(losses) / len(folds))
        return np.mean(losses, axis=0)

    def search(self, scaling: Scaling) -> Any:
        """The chosen recipe, as JSON."""
        options = self._planner.options
        deadline = time.monotonic() + (
            math.inf if options.time_limit is None else options.time_limit
        )
        folds = make_folds(self._planner.data, options.seed, scaling.shared)
        recipe = Search(self._planner, lambda r: self._judge(r, folds, deadline)).run()
        late = ", where --time-limit ended the search" if time.monotonic() > deadline else ""
        _log.info("auto chose by %d trials on validation rows%s.", self._trials, late)
        return msgspec.to_builtins(recipe)


def _settings(recipe: Recipe) -> dict[str, Any]:
    """The options that would repeat this run without a search."""
    settings = msgspec.structs.asdict(recipe)
    del settings["spec"]
    if all(layer.is_dense for layer in recipe.spec.layers):
        settings["method"] = "dense"
    if settings["method"] in ("dense", "static"):
        for name in ("zeta", "zeta_schedule", "p", "rewire_every", "regrow"):
            del settings[name]
    return settings


def _first_that_fits(planners: Iterable[Planner]) -> tuple[Planner, Recipe]:
    """Refuses with what the last, and smallest, would need."""
    for planner in planners:
        try:
            return planner, planner.default()
        except LimitError as error:
            refusal = error
    raise refusal


def train(
    data: Dataset,
    options: SparseOptions | None = None,
    limits: Limits | None = None,
    oversight: Oversight | None = None,
    init: Model[SparseSpec] | None = None,
    on_chips: Sequence[OnChip | None] = (None,),
) -> TrainingResult:
    """Trains on all of `data`, from nothing or from `init`. What cannot fit is refused first.

    `on_chips` are the forms, best first, in which the network may go on learning on a chip.
    """
    options, limits = (options or SparseOptions()).with_preset(len(data)), limits or Limits()
    # What learns on a chip needs RAM that a window might otherwise take.
    shared = dataclasses.replace(limits, ram=limits.ram and limits.ram // (1 + any(on_chips)))
    planner, recipe = _first_that_fits(
        Planner(deployment, options, limits, on_chip)
        for deployment in deployments(data, options, shared, init)
        for on_chip in on_chips
    )
    deployment, on_chip, scaling = planner.deployment, planner.on_chip, planner.deployment.scaling
    searching = options.method == "auto" and planner.has_free_shape and options.epochs != 0
    # Validation cannot judge an anomaly model: copying every input, odd or not, would score best.
    searching &= not deployment.autoencoder and len(data) >= _LEAST_ROWS_TO_SEARCH
    identity = {"data": data.fingerprint, "task": data.schema.task, "limits": limits}
    identity |= msgspec.structs.asdict(options) | {"init": init and model_hash(init)}
    identity["trainable"] = on_chip and on_chip(deployment.spec(recipe.spec)).learning
    with Supervisor(identity, oversight or Oversight()) as supervisor, Stopwatch() as stopwatch:
        run = _Run(planner, supervisor, deployment.start)
        if searching:
            recipe = supervisor.remember("search", lambda: run.search(scaling), Recipe)
        if on_chip:  # a network with nothing to freeze stays in floats
            precision = on_chip(deployment.spec(recipe.spec)).precision
            recipe = replace(recipe, spec=replace(recipe.spec, precision=precision))
        model = deployment.model(run.fit("Training", recipe, deployment.data, scaling))
    origin = _settings(recipe) | {"rows": len(deployment.data)}
    model = dataclasses.replace(model, origin=origin | ({"init": model_hash(init)} if init else {}))
    return TrainingResult(model, stopwatch.seconds, run.training_bytes, run.losses)
