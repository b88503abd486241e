"""From data and limits to a finished model: list the candidates, choose, train, shrink, check."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.data.split import hold_out
from edgetrain.learning.options import LearningOptions
from edgetrain.learning.train import plan_learning
from edgetrain.memory.limits import Limits
from edgetrain.model.file import model_hash
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.decision import Decision
from edgetrain.planning import deadline
from edgetrain.planning.fitting import Request, plans_for
from edgetrain.planning.layer_search import OutOfTime
from edgetrain.planning.planner import Planner
from edgetrain.planning.target import Target
from edgetrain.planning.trials import Plan, Trials
from edgetrain.tasks.candidate import Candidate
from edgetrain.tasks.events.preparation import Preparation, prepare_for_events
from edgetrain.tasks.sound.rates import at_affordable_rate
from edgetrain.training.jit import Stopwatch
from edgetrain.training.options import SparseOptions
from edgetrain.training.outlook import work_of
from edgetrain.training.recipe import Recipe
from edgetrain.training.result import TrainingResult
from edgetrain.training.scaling import Scaling
from edgetrain.training.snapshots import Watched
from edgetrain.training.supervisor import Oversight, Snapshot, Supervisor, as_begun, begun_with
from edgetrain.training.trainer import Trainer
from edgetrain.transforms.saliency import prunable
from firmware_gen.board import Board
from firmware_gen.fit import site_of

_log = logging.getLogger(__name__)
_REHEARSAL_WORK = 1e10  # multiply-adds of all forward passes: some seconds
_UNSAID = ("spec", "augment", "weighs_columns", "normalises", "skips_body", "frozen", "has_teacher")


def _for_a_rehearsal(recipe: Recipe, rows: int) -> Recipe:
    affordable = round(_REHEARSAL_WORK / (rows * recipe.multiply_adds))
    epochs = min(recipe.epochs, max(recipe.epochs // 5, affordable, 1))
    return replace(recipe, epochs=epochs, batch_size=min(recipe.batch_size, rows))


def _work_after_trials(recipe: Recipe, rows: int, events: Preparation | None) -> float:
    rehearses = bool(events and not events.negatives)
    return work_of(recipe, rows) + rehearses * work_of(_for_a_rehearsal(recipe, rows), rows)


@dataclass
class _Run:
    """The trainings of one run, under one supervisor."""

    supervisor: Supervisor
    budget: int | None
    training_bytes: int = 0
    watched_seconds: float = 0.0
    losses: tuple[float, ...] = ()

    def fit(
        self,
        name: str,
        candidate: Candidate,
        recipe: Recipe,
        rows: Dataset,
        scaling: Scaling,
        deadline: float = math.inf,
        snapshot: Snapshot | None = None,
        is_last: bool = False,
    ) -> Model[SparseSpec]:
        start, teacher = candidate.first_models(recipe)
        trainer = Trainer(recipe, rows, scaling, self.budget, start, teacher)
        self.training_bytes = max(self.training_bytes, trainer.arena.size)

        def as_it_stands() -> Model[SparseSpec]:
            return candidate.calibrate(trainer.model(candidate.arrays))

        job = (
            candidate.last_job(trainer, as_it_stands) if is_last and candidate.last_job else trainer
        )
        watched = Watched(job, recipe.epochs, as_it_stands, snapshot)
        if not self.supervisor.run(name, watched, deadline, work_of(recipe, len(rows))):
            raise OutOfTime
        self.watched_seconds, self.losses = watched.seconds, tuple(trainer.state["losses"].tolist())
        model = trainer.model(candidate.arrays)
        if recipe.spec.precision == "int8":
            model = candidate.quantizer(model, rows, scaling)
        return candidate.calibrate(model)

    def rehearse(self, candidate: Candidate, recipe: Recipe, unseen: np.ndarray) -> Model:
        """The model much as it will be, but without some groups, and briefly if it is slow."""
        rows, _ = hold_out(candidate.rows, unseen)
        short = _for_a_rehearsal(recipe, len(rows))
        return self.fit("Rehearsal for events", candidate, short, rows, candidate.scaling)

    def choose(self, plans: list[Plan], options: SparseOptions) -> tuple[Planner, Recipe]:
        """The checkpoint keeps the recipe, so a later release goes on with the same network."""
        trials = Trials(options, self.supervisor, self.fit)
        stored = self.supervisor.remember(
            "search", lambda: msgspec.to_builtins(trials.choose(plans)), dict
        )
        recipe = self.supervisor.convert(stored | {"augment": None}, Recipe)
        for planner, (usual, *_) in plans:
            spec = usual.spec
            if bool(spec.body) == bool(recipe.spec.body) and (
                spec.body or spec.widths[0] == recipe.spec.widths[0]
            ):
                augment = stored.get("augment")
                augment = augment and self.supervisor.convert(augment, type(usual.augment))
                sized = planner.spec(recipe.spec.layers, recipe.spec.body)
                return planner, replace(recipe, spec=sized, augment=augment)
        raise self.supervisor.other_network()


def _origin(request: Request, candidate: Candidate, recipe: Recipe) -> dict[str, Any]:
    """How it was trained, with the options that would repeat that without a search."""
    origin = {k: v for k, v in msgspec.structs.asdict(recipe).items() if k not in _UNSAID}
    if recipe.augment:
        origin["augment"] = recipe.augment.describe()
    trained = (*recipe.body, *(node.op for node in recipe.spec.layer_nodes))
    if all(layer.is_dense for layer in map(prunable, trained) if layer):
        origin["method"] = "dense"
    if origin["method"] in ("dense", "static"):
        for name in ("zeta", "zeta_schedule", "p", "rewire_every", "regrow"):
            del origin[name]
    if (start := candidate.start) and start.trains_body and request.options.method == "auto":
        is_pruned = recipe.spec.weights < start.pruner.model.spec.weights
        origin["method"] = "pruned" if is_pruned else "fine-tuned"
    optional = {
        "false_alarms": request.options.false_alarms,
        "freeze": recipe.skips_body,
        "init": request.init and model_hash(request.init),
    }
    return origin | {"rows": len(candidate.rows)} | {k: v for k, v in optional.items() if v}


def _identity(request: Request, usual: Plan, begun: Mapping[str, Any]) -> dict[str, Any]:
    """What a resumed run must have in common with its checkpoint."""
    data, target, init = request.data, request.target, request.init
    identity = {"data": data.fingerprint, "task": data.schema.task, **target.limits.identity()}
    identity |= msgspec.structs.asdict(request.options) | {"init": init and model_hash(init)}
    identity["background"] = data.background
    negatives = request.events and request.events.negatives
    identity["negatives"] = negatives and negatives.fingerprint
    identity["trainable"] = usual.planner.target.deployed(usual.recipes[0].spec).learning
    if target.board and begun and "board" not in begun:
        return identity | {name: begun.get(name) for name in ("limits", "latency")}
    return identity | {"board": target.board and target.board.name}


def _train(request: Request, oversight: Oversight) -> TrainingResult:
    begun = begun_with(oversight)
    data, options = request.data, as_begun(request.options, begun, "body")
    target, as_in_0_1 = request.target, bool(begun and "negatives" not in begun)
    events = prepare_for_events(data, options, request.init, as_in_0_1 and not data.negatives)
    if target.board and begun and "board" not in begun:  # it saved what the board left instead
        target = Target(dataclasses.replace(target.limits, **begun["limits"]), target.board)
    is_older_than_events = begun and "background" not in begun and not request.init
    events = None if is_older_than_events else events
    request = dataclasses.replace(request, options=options, target=target, events=events)
    request, plans = plans_for(request)
    supervisor = Supervisor(_identity(request, plans[0], begun), oversight)
    with supervisor, Stopwatch() as stopwatch:
        run = _Run(supervisor, plans[0].planner.room.budget)
        likely, rows = plans[-1].recipes[0], len(plans[-1].planner.candidate.rows)
        trials = plans[-1].likely_trial_work * plans[0].can_be_judged
        supervisor.outlook.expect(trials, _work_after_trials(likely, rows, events))
        planner, recipe = run.choose(plans, options)
        candidate, deployed = planner.candidate, planner.target.deployed(recipe.spec)
        supervisor.outlook.expect(_work_after_trials(recipe, len(candidate.rows), events))
        # A network that is to learn on the chip, and has nothing to freeze, stays in floats.
        recipe = replace(recipe, spec=replace(recipe.spec, precision=deployed.precision))
        if events and recipe.epochs and not events.negatives:
            tune = partial(
                events.tune, partial(run.rehearse, candidate, recipe), data, options.seed
            )
            decision = supervisor.remember("events", lambda: msgspec.to_builtins(tune()), Decision)
            recipe = replace(recipe, spec=replace(recipe.spec, decision=decision))
        name = "Fine-tuning" if candidate.start and recipe.spec.body else "Training"
        model = run.fit(
            name,
            candidate,
            recipe,
            candidate.rows,
            candidate.scaling,
            snapshot=oversight.snapshot,
            is_last=True,
        )
    model = dataclasses.replace(model, origin=_origin(request, candidate, recipe))
    if events and events.negatives and recipe.epochs:
        model = events.negatives.calibrated(model, events.data)
    if request.learning:
        model = request.learning.finish(model, planner.needs(recipe)[1])
    seconds = stopwatch.seconds - run.watched_seconds
    return TrainingResult(model, seconds, run.training_bytes, run.losses)


def train(
    data: Dataset,
    options: SparseOptions | None = None,
    limits: Limits | None = None,
    oversight: Oversight | None = None,
    init: Model[SparseSpec] | None = None,
    board: Board | None = None,
    learning: LearningOptions | None = None,
) -> TrainingResult:
    """Trains on all of `data`, from nothing or from `init`. What cannot fit is refused first."""
    options, limits = (options or SparseOptions()).with_preset(len(data)), limits or Limits()
    oversight = oversight or Oversight()
    room = Target(limits, board).roughly(data.schema, options.hidden, bool(learning))
    if not init:
        data = at_affordable_rate(data, options, room.ram, room.processor)
    learner = None
    if learning:
        learner = plan_learning(data, learning, options, room, init, site_of(board))
        options = learner.options

    def attempt(bounds: Limits, is_repeat: bool = False) -> TrainingResult:
        request = Request(data, options, Target(bounds, board), init, learner)
        return _train(request, oversight.without_checkpoint() if is_repeat else oversight)

    if board and limits.latency is not None:
        return deadline.within_latency(attempt, limits, board)
    return attempt(limits)
