"""Searching for each layer's operator sets, then training the network that was found."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from edgetrain.data.pictures.paired import Pair
from edgetrain.errors import OptionError
from edgetrain.memory.limits import Limits
from edgetrain.model.onn_spec import CURVED, NODALS, OnnSpec, operators
from edgetrain.onn import plasticity
from edgetrain.onn.design import Design, design
from edgetrain.onn.options import OnnOptions, SearchOptions
from edgetrain.onn.train import finished, identity, with_white
from edgetrain.onn.trainer import TrainingPlan, initial_arrays
from edgetrain.onn.trial_runner import TrialRunner
from edgetrain.training.jit import Stopwatch
from edgetrain.training.result import Ranking, TrainingResult
from edgetrain.training.runner import Runner
from edgetrain.training.supervisor import Oversight, Supervisor

PUBLISHED_TRIAL_EPOCHS = 80
TRIAL_SHARE = 1 / 16  # of the final training's epochs, without the preset


def with_sets(spec: OnnSpec, sets: Sequence[Sequence[int]]) -> OnnSpec:
    """Gives the first layers these sets. A layer given one set has it in every neuron."""
    layers = list(spec.layers)
    for n, chosen in enumerate(sets):
        repeats = layers[n].neurons // len(chosen)
        layers[n] = msgspec.structs.replace(layers[n], sets=tuple(chosen) * repeats)
    return msgspec.structs.replace(spec, layers=tuple(layers))


def _reseeded(lesson: TrainingPlan, *numbers: int) -> TrainingPlan:
    seed = np.random.SeedSequence((lesson.seed, len(numbers), *numbers)).generate_state(1)[0]
    return replace(lesson, seed=int(seed))


def _check_monitorable(spec: OnnSpec, search: SearchOptions) -> None:
    hidden = spec.layers[:-1]
    if not hidden or any(layer.kernel == 1 for layer in spec.layers[1:]):
        raise OptionError(
            "spm watches the variance of the kernels after each hidden layer, so it needs hidden "
            "layers, and no 1x1 kernel after one; change the network or use --strategy gis"
        )
    needed = math.ceil(len(search.library) / min(layer.neurons for layer in hidden))
    if search.windows < needed:
        raise OptionError(f"too few windows to try every set; give --windows {needed} or more")


def _window(
    trials: TrialRunner, name: str, spec: OnnSpec, lesson: TrainingPlan
) -> list[list[float]]:
    """Trains from fresh weights, and gives each hidden neuron's health factor."""
    before, after = initial_arrays(spec, lesson, 0), trials.fit(name, spec, lesson)[0].arrays
    names = (f"layer{n}.weight" for n in range(1, len(spec.layers)))
    return [plasticity.health_factors(before[each], after[each]).tolist() for each in names]


def monitor(
    trials: TrialRunner, spec: OnnSpec, trial: TrainingPlan, search: SearchOptions
) -> Ranking:
    """Synaptic Plasticity Monitoring."""
    _check_monitorable(spec, search)
    hidden, rng = spec.layers[:-1], np.random.default_rng(trial.seed)
    records: list[dict[int, list[float]]] = [{n: [] for n in search.library} for _ in hidden]
    for window in range(search.windows):
        dealt = [plasticity.deal(r, a.neurons, rng) for r, a in zip(records, hidden, strict=True)]
        name, lesson = f"Window {window + 1} of {search.windows}", _reseeded(trial, window)
        work = partial(_window, trials, name, with_sets(spec, dealt), lesson)
        factors = trials.supervisor.remember(name, work, list[list[float]])
        for record, sets, layer_factors in zip(records, dealt, factors, strict=True):
            for number, factor in zip(sets, layer_factors, strict=True):
                record[number].append(factor)
    return [plasticity.scores(record) for record in records]


def greedy(
    trials: TrialRunner, spec: OnnSpec, trial: TrainingPlan, search: SearchOptions
) -> Ranking:
    """Greedy Iterative Search."""
    chosen = np.random.default_rng(trial.seed).choice(search.library, len(spec.layers)).tolist()
    ranking: Ranking = [{} for _ in spec.layers]
    for _ in range(search.sweeps):
        for n in reversed(range(len(spec.layers))):
            candidates = {}
            for number in search.library:
                chosen[n] = number
                name = f"Sets {','.join(map(str, chosen))}"
                candidates[name] = with_sets(spec, [[each] for each in chosen])
            losses = zip(search.library, trials.last_losses(candidates, trial), strict=True)
            ranking[n] = dict(sorted(losses, key=lambda item: item[1]))
            chosen[n] = next(iter(ranking[n]))
    return ranking


def ranked_network(spec: OnnSpec, ranking: Ranking, search: SearchOptions) -> OnnSpec:
    if search.strategy == "gis":
        return with_sets(spec, [list(layer)[:1] for layer in ranking])
    share = plasticity.worst if search.worst else plasticity.elite
    pairs = zip(ranking, spec.layers, strict=False)
    return with_sets(spec, [share(scores, layer.neurons, search.top) for scores, layer in pairs])


def _costliest_sets(how: SearchOptions, neurons: int) -> list[int]:
    """Medians take most memory, and in int8 each curved nodal function takes a table."""
    kinds = [operators(number) for number in how.library]
    curves = [NODALS.index(name) for name in CURVED if any(k.nodal == name for k in kinds)]
    first = len(NODALS) * 2 * any(kind.pool == "median" for kind in kinds)
    nodals = curves[: how.top] or [max(NODALS.index(kind.nodal) for kind in kinds)]
    return [first + nodals[n % len(nodals)] for n in range(neurons)]


def search(
    pairs: Sequence[Pair],
    options: OnnOptions | None = None,
    how: SearchOptions | None = None,
    limits: Limits | None = None,
    oversight: Oversight | None = None,
    runner: Runner | None = None,
) -> TrainingResult:
    options, how, limits = options or OnnOptions(), how or SearchOptions(), limits or Limits()
    if max(options.order or (1,)) > 1:
        raise OptionError("Self-ONN layers learn their own operators; leave out --order")
    options = msgspec.structs.replace(options, order=(1,))
    pairs = with_white(pairs, options)

    def trial_of(lesson: TrainingPlan) -> TrainingPlan:
        usual = PUBLISHED_TRIAL_EPOCHS if options.preset else math.ceil(lesson.epochs * TRIAL_SHARE)
        runs = how.trial_runs if how.strategy == "gis" else 1
        return replace(lesson, epochs=how.trial_epochs or max(1, usual), runs=runs)

    def costliest(final: Design) -> Design:
        searched = len(final.spec.layers) - (how.strategy == "spm")
        both = final.lesson, trial_of(final.lesson)
        lesson = replace(
            final.lesson, epochs=max(a.epochs for a in both), runs=max(a.runs for a in both)
        )
        sets = [_costliest_sets(how, layer.neurons) for layer in final.spec.layers[:searched]]
        return Design(with_sets(final.spec, sets), lesson, final.precision)

    chosen = design(pairs, options, limits, costliest)
    data = chosen.patches(pairs)
    supervisor = Supervisor(identity(data, limits, options, how), oversight or Oversight())
    with supervisor, Stopwatch() as stopwatch:
        trials = TrialRunner(data, limits.budget, supervisor, runner)
        strategy = monitor if how.strategy == "spm" else greedy
        ranking = strategy(trials, chosen.spec, trial_of(chosen.lesson), how)
        spec = ranked_network(chosen.spec, ranking, how)
        model, losses = trials.fit("Training", spec, chosen.lesson)
    model = finished(model, chosen, data, pairs, strategy=how.strategy)
    return TrainingResult(model, stopwatch.seconds, trials.training_bytes, losses, ranking)
