"""Training an operational network on pairs of pictures."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from edgetrain.data.dataset import Dataset
from edgetrain.data.pictures.paired import Pair
from edgetrain.memory.limits import Limits
from edgetrain.model.model import Model
from edgetrain.onn.design import design
from edgetrain.onn.options import OnnOptions
from edgetrain.onn.trial_runner import TrialRunner
from edgetrain.training.jit import Stopwatch
from edgetrain.training.result import TrainingResult
from edgetrain.training.runner import Runner
from edgetrain.training.supervisor import Oversight, Supervisor


def identity(data: Dataset, limits: Limits, *options: msgspec.Struct) -> dict[str, Any]:
    """What a resumed run must have in common with its checkpoint."""
    chosen = {k: v for each in options for k, v in msgspec.structs.asdict(each).items()}
    return chosen | asdict(limits) | {"data": data.fingerprint}


def with_origin(model: Model, pairs: Sequence[Pair], **more: Any) -> Model:
    noise = {"noise": str(pairs[0].noise)} if pairs[0].noise else {}
    return Model(
        model.spec, model.arrays, {**model.origin, "pictures": len(pairs), **noise, **more}
    )


def train(
    pairs: Sequence[Pair],
    options: OnnOptions | None = None,
    limits: Limits | None = None,
    oversight: Oversight | None = None,
    runner: Runner | None = None,
) -> TrainingResult:
    options, limits = options or OnnOptions(), limits or Limits()
    chosen = design(pairs, options, limits)
    data = chosen.patches(pairs)
    supervisor = Supervisor(identity(data, limits, options), oversight or Oversight())
    with supervisor, Stopwatch() as stopwatch:
        trials = TrialRunner(data, limits.budget, supervisor, runner)
        model, losses = trials.fit("Training", chosen.spec, chosen.lesson)
    model = with_origin(model, pairs)
    return TrainingResult(model, stopwatch.seconds, trials.training_bytes, losses)
