"""Carrying out one recipe in one arena."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.memory.arena import Arena
from edgetrain.model.model import Model, model_of
from edgetrain.model.sparse_spec import SparseSpec, link_arrays
from edgetrain.ops.op import Arrays
from edgetrain.ops.weights import Links
from edgetrain.training import workspace
from edgetrain.training.body.batches import BodyWorker
from edgetrain.training.feed import Feed
from edgetrain.training.kernels import by_source
from edgetrain.training.kernels.step import Samples, add_gradient, train_steps
from edgetrain.training.optimizer import STATE, Schedule, optimizer_in, rate_at, update
from edgetrain.training.parameters import Neurons, in_trainer_units, neurons_in
from edgetrain.training.recipe import Recipe
from edgetrain.training.rng import seed_state
from edgetrain.training.scaling import Scaling, balancing_weights, weighed
from edgetrain.training.simd import lanes
from edgetrain.training.supervisor import copy_state
from edgetrain.training.team import Thread, together
from edgetrain.training.wiring.rewiring import rewire, wire, wire_depthwise, zeta_at

# Multiply-adds of forward passes: about a tenth of a second between Ctrl-C checks.
_WORK_PER_CALL, _BODY_WORK_PER_CALL = 1_000_000_000, 500_000_000


class Trainer:
    """A `Job` for the supervisor.

    Of `data` it reads only `x` and `y`: what the front makes of each sample before it is scaled,
    and the targets. The recipe's head says which loss they go into. `start` has the recipe's
    links. It and the `teacher` are in float32, and their last sums are logits or targets.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: Dataset,
        scaling: Scaling,
        budget: int | None = None,
        start: Model[SparseSpec] | None = None,
        teacher: Model[SparseSpec] | None = None,
    ) -> None:
        scaling = weighed(scaling) if recipe.weighs_columns else scaling
        self.recipe, self._scaling, self._rows = recipe, scaling, len(data)
        self.arena = arena = Arena(workspace.training_plan(recipe, data, budget))
        self.state = {name: arena[name] for name in workspace.state_names(recipe)}
        self.feed = Feed(data, arena, recipe.batch_size, recipe.seed)
        self.steps = recipe.epochs * self.feed.steps_per_epoch
        self.net = workspace.net_in(arena, recipe)
        self.wirings = workspace.wirings_in(arena, recipe)
        self.neurons: list[Neurons] = neurons_in(arena, recipe, self.wirings)
        self.optimizer = optimizer_in(
            arena, recipe.weights, l1=recipe.l1, l2=recipe.l2, decay=recipe.weight_decay
        )._replace(step_sizes=arena["step_sizes"])
        self.schedule = Schedule(
            float(recipe.learning_rate), self.steps, recipe.schedule == "cosine"
        )
        self._samples = Samples(
            self.feed.x, self.feed.y, arena["x_scaling"], arena["y_scaling"], arena["class_weights"]
        )
        threads, pace = range(recipe.threads), workspace.pace_of(recipe, data, budget)
        self._workers = [workspace.worker_in(arena, n) for n in threads]
        self._own_parameters = [
            workspace.own_parameters_in(arena, self.optimizer, n, recipe.threads) for n in threads
        ]
        self._pool = ThreadPoolExecutor(max(1, recipe.threads - 1))  # starts threads when used
        self._tile = lanes(pace.tile)
        self._orders = [
            workspace.by_source_in(arena, recipe, n) if pace.by_source else None for n in threads
        ]
        self._interval = recipe.rewire_every or self.feed.steps_per_epoch
        self._fixed: Arrays = in_trainer_units(start, recipe, scaling) if start else {}
        self._bodies = [
            BodyWorker(recipe, arena, n, self._samples, self.steps, self._fixed, teacher)
            for n in (threads if recipe.body else ())
        ]
        self._initialise(data)
        for each in self.neurons if start else ():
            each.take_over(self._fixed)
        self._size_steps()

    def _initialise(self, data: Dataset) -> None:
        recipe, samples = self.recipe, self._samples
        samples.x_scaling[:], samples.y_scaling[:] = self._scaling.x, self._scaling.y
        samples.class_weights[:] = balancing_weights(data) if recipe.class_weights else 1
        if recipe.dropout:
            draws = np.random.default_rng(recipe.seed).permutation(len(self.net.mask))
            kept = draws >= recipe.dropout * len(draws)
            self.net.mask[:] = kept / kept.mean()
        for n, state in enumerate([self.arena["random"], *(w.random for w in self._workers)]):
            seed_state(state, recipe.seed, n, 0, 1)  # longer than any of the feed's seeds
        # A linear model has no symmetry to break, and on few rows never unlearns noise.
        last_gain = 0.5 if len(self.neurons) > 1 else 0.01
        for each in self.neurons:
            wire(each.wiring, recipe.method, last_gain if each is self.neurons[-1] else 1.0)
            if each.is_depthwise:
                wire_depthwise(each.wiring)
        self.arena["parameters"][workspace.parameter_layout(recipe).gain_at :] = 1

    def _size_steps(self) -> None:
        if len(sizes := self.optimizer.step_sizes):
            sizes[:] = 1
            for each in self.neurons:
                each.size_steps(sizes, self._fixed, is_relative=self.recipe.optimizer == "adam")

    def restore(self, saved: Arrays, step: int) -> None:
        if "parameters" not in saved:  # a fine-tuning of 0.1.0, which kept a matrix for each op
            for each in self.neurons:
                each.take_over_matrix(saved, step)
            saved = {**self.state, "losses": saved.get("losses", np.zeros(0))}
        copy_state(saved, self.state)
        if not self._is_intact():
            raise ValueError("its network is impossible")
        self._size_steps()

    def _is_intact(self) -> bool:
        starts = self.arena["row_start"].astype(np.int64)
        rows, ends = np.cumsum([(0, 0), *((w.outputs, len(w.sources)) for w in self.wirings)], 0).T
        if (np.diff(starts) < 0).any() or (starts[rows] != ends).any():
            return False
        for w in self.wirings:
            places = np.repeat(np.arange(w.outputs), np.diff(w.row_start)) * w.inputs + w.sources
            if (w.sources >= w.inputs).any() or len(np.unique(places)) < len(places):
                return False
        return not self.net.sources[self.recipe.weights :].any()

    @property
    def _steps_per_call(self) -> int:
        recipe = self.recipe
        if recipe.body:
            return 1 + _BODY_WORK_PER_CALL // ((recipe.multiply_adds + 20_000) * recipe.batch_size)
        return 1 + _WORK_PER_CALL // ((recipe.weights + 1000) * (recipe.batch_size + 4))

    def advance(self, step: int) -> tuple[int, float]:
        if step and step % self._interval == 0:
            self.rewire(step)
        until_rewiring = self._interval - step % self._interval
        rows = self.feed.rows(step, min(self._steps_per_call, until_rewiring))
        loss = self._train_on(rows, step)
        self.state["losses"][step // self.feed.steps_per_epoch] += min(loss / self._rows, 1e30)
        return step + math.ceil(len(rows) / self.recipe.batch_size), loss / len(rows)

    def rewire(self, step: int) -> None:
        recipe = self.recipe
        if zeta := zeta_at(recipe.zeta, recipe.zeta_schedule, step / self.steps):
            self._rewire_by(zeta)

    def _rewire_by(self, zeta: float) -> None:
        together(self._pool, self.recipe.threads, partial(self._rewire_own, zeta))
        self._size_steps()

    def _rewire_own(self, zeta: float, thread: Thread) -> float:
        recipe = self.recipe
        for each, rewirer in zip(self.neurons, workspace.rewirers(recipe), strict=True):
            if rewirer == thread.number and each.learns and not each.is_depthwise:
                rewire(each.wiring, recipe.method, zeta, recipe.regrow)
        return 0.0

    @contextmanager
    def _links_in_order(self) -> Iterator[None]:
        """In the order that the kernels want, and afterwards by rows again."""
        if not (order := self._orders[0]):
            yield
            return
        first = self.recipe.spec.layers[0].weights
        moved = [self.arena[name][first:] for name in STATE if len(self.arena[name])]
        by_source.sort_links(order, self.net.row_start, self.net.level_start)
        for values in moved:
            by_source.reorder(order, values, True)
        try:
            yield
        finally:
            for values in moved:
                by_source.reorder(order, values, False)

    def _train_on(self, rows: np.ndarray, step: int) -> float:
        """Returns the loss, summed over the rows. Layers alone never leave their kernel."""
        if not self._bodies:
            with self._links_in_order():
                return together(self._pool, self.recipe.threads, partial(self._train, rows, step))
        loss, size = 0.0, self.recipe.batch_size
        for now, first in enumerate(range(0, len(rows), size), start=step):
            batch = rows[first : first + size]
            loss += self.add_gradient(batch, len(batch), now) * len(batch)
            update(self.optimizer, rate_at(self.schedule, now), now)
        return loss

    def _train(self, rows: np.ndarray, step: int, thread: Thread) -> float:
        n = thread.number
        own = self._workers[n], self._orders[n], self._own_parameters[n], thread
        batches = rows, self.recipe.batch_size, step, self._tile
        return train_steps(self.net, self._samples, *own, self.schedule, *batches)

    @np.errstate(over="ignore", invalid="ignore")  # the supervisor notices
    def add_gradient(self, rows: np.ndarray, batch: int, step: int = 0) -> float:
        """What `rows` contribute to the mean loss of `batch` samples, which it returns."""
        if not self._bodies:
            own = self._workers[0], self._orders[0]
            with self._links_in_order():
                return add_gradient(self.net, self._samples, *own, rows, batch, self._tile)
        first, *rest = self._bodies
        others = [self._pool.submit(each.add_gradient, rows, batch, step) for each in rest]
        loss = sum((other.result() for other in others), first.add_gradient(rows, batch, step))
        for gradient in self.arena["other_gradients"]:
            self.optimizer.gradient[:] += gradient
            gradient.fill(0)
        return loss

    def _input_arrays(self) -> tuple[Arrays, np.ndarray, np.ndarray]:
        """The front's scaling, and the gain and shift that are left for the first layer's inputs.
        Those move into its weights and biases, and so cost a chip nothing."""
        spec, (centre, factor) = self.recipe.spec, self._scaling.x.T
        gain, shift = np.ones(spec.widths[0], np.float32), np.zeros(spec.widths[0])
        if self.recipe.skips_body:
            return {}, factor, -centre * factor
        if spec.shared_scaling and spec.body:  # padding needs all its inputs to have one centre
            centre, factor = centre[:1], factor[:1]
        elif spec.shared_scaling:
            common, gain = centre.mean(keepdims=True), factor / factor[0]
            centre, factor, shift = common, factor[:1], (common - centre) * factor
        return {"input.offset": centre, "input.scale": factor}, gain, shift

    def model(self, front: Arrays | None = None) -> Model[SparseSpec]:
        """The network as it stands, in float32, with the arrays of its `front` but the scaling."""
        spec, net = replace(self.recipe.spec, precision="float32"), self.net
        scaling, gain, added = self._input_arrays()
        arrays = {**self._fixed, **(front or {}), **scaling}
        arrays["output.scale"] = np.ones(spec.array_types()["output.scale"][1])
        if "output.offset" in spec.array_types():
            centre, factor = self._scaling.y.T
            is_scaled = not spec.schema.classes
            arrays["output.offset"] = centre if is_scaled else np.zeros(spec.widths[-1])
            arrays["output.scale"] /= factor if is_scaled else 1
        if self._bodies:
            arrays |= self._bodies[0].arrays(self.feed)
        row = 0
        for n, each in enumerate(self.neurons[-len(spec.layers) :]):
            layer, links = spec.layers[n], each.links()
            arrays[f"layer{n}.bias"] = each.biases + links.times(added, layer.outputs)
            weights = links.weights * gain[links.sources] if n == 0 else links.weights
            arrays |= link_arrays(n, layer, Links(links.targets, links.sources, weights))
            floors = net.parameters[net.floor_at + row :]  # FReLU's move into the next biases too
            added = floors if net.floor_at else np.zeros_like(each.biases)
            row += layer.outputs
        return model_of(spec, arrays)
