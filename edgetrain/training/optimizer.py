"""SGD with momentum and Adam, each as one flat sweep over all of a network's parameters."""

import math
from typing import Literal, NamedTuple

import numpy as np

from edgetrain.memory.arena import Arena
from edgetrain.memory.plan import Buffer
from edgetrain.training.jit import inline, kernel

OptimizerName = Literal["sgd", "adam"]

_F = np.float32
ADAM_BETA2, ADAM_EPSILON = 0.999, 1e-8
_NEGLIGIBLE = 1e-30  # state that decays below this is zeroed: subnormal numbers are slow


class Optimizer(NamedTuple):
    """Backward passes add to `gradient`. For SGD it is the velocity too, so it is never cleared."""

    parameters: np.ndarray
    gradient: np.ndarray
    mean: np.ndarray  # Adam's moments; empty for SGD
    variance: np.ndarray
    weights: int  # the parameters before this index are penalised; biases follow them
    momentum: float  # or Adam's beta1
    l1: float  # adds l1 * sign(w) to the gradient
    l2: float  # adds l2 * w to the gradient
    decay: float  # takes rate * decay * w off the weight, as AdamW does


def optimizer_buffers(name: OptimizerName, parameters: int) -> list[Buffer]:
    moments = parameters if name == "adam" else 0
    return [
        Buffer("parameters", "float32", (parameters,), "training", "weights"),
        Buffer("gradient", "float32", (parameters,), "training", "optimiser"),
        Buffer("mean", "float32", (moments,), "training", "optimiser"),
        Buffer("variance", "float32", (moments,), "training", "optimiser"),
    ]


STATE = tuple(buffer.name for buffer in optimizer_buffers("adam", 0))


def optimizer_in(
    arena: Arena,
    weights: int,
    momentum: float = 0.9,
    l1: float = 0,
    l2: float = 0,
    decay: float = 0,
) -> Optimizer:
    parameters, gradient, mean, variance = (arena[name] for name in STATE)
    settings = float(momentum), float(l1), float(l2), float(decay)
    return Optimizer(parameters, gradient, mean, variance, weights, *settings)


@inline
def _flushed(value: float) -> float:
    return _F(0) if abs(value) < _F(_NEGLIGIBLE) else value  # type: ignore[return-value]


@inline
def _penalise(o: Optimizer, rate: float) -> None:
    parameters, gradient = o.parameters, o.gradient
    l1, l2, kept = _F(o.l1), _F(o.l2), _F(1 - rate * o.decay)
    for n in range(o.weights):
        weight = parameters[n]
        gradient[n] += l2 * weight + (l1 if weight > 0 else -l1 if weight < 0 else _F(0))
        parameters[n] = _flushed(weight * kept)


@kernel
def update(o: Optimizer, rate: float, step: int) -> None:
    """Applies the gradient gathered since the last call. `step` counts from 0."""
    if o.l1 or o.l2 or o.decay:
        _penalise(o, rate)
    parameters, gradient, means, variances = o.parameters, o.gradient, o.mean, o.variance
    momentum = _F(o.momentum)
    if len(means) == 0:
        for n in range(len(parameters)):
            parameters[n] -= _F(rate) * gradient[n]
            gradient[n] = _flushed(gradient[n] * momentum)
        return
    correction = math.sqrt(1 - ADAM_BETA2 ** (step + 1.0))
    size = _F(rate * correction / (1 - o.momentum ** (step + 1.0)))
    epsilon = _F(ADAM_EPSILON * correction)
    for n in range(len(parameters)):
        slope = gradient[n]
        mean = _flushed(momentum * means[n] + (_F(1) - momentum) * slope)
        variance = _flushed(_F(ADAM_BETA2) * variances[n] + _F(1 - ADAM_BETA2) * slope * slope)
        parameters[n] -= size * mean / (np.sqrt(variance) + epsilon)
        means[n], variances[n], gradient[n] = mean, variance, 0


class Schedule(NamedTuple):
    rate: float
    steps: int
    cosine: bool  # else constant


@kernel
def rate_at(schedule: Schedule, step: int) -> float:
    """A cosine schedule rises over the first 2% of the steps, and falls to zero by the last."""
    if not schedule.cosine:
        return schedule.rate
    warm_up = min(1.0, (step + 1) / (0.02 * schedule.steps))
    return schedule.rate * warm_up * 0.5 * (1 + math.cos(math.pi * step / schedule.steps))
