"""Training an operational network on pairs of pictures."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from edgetrain.data.dataset import Dataset
from edgetrain.data.pictures_paired import Pair
from edgetrain.memory.limits import Limits
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.onn.design import design
from edgetrain.onn.options import OnnOptions
from edgetrain.onn.trainer import Lesson, Trainer
from edgetrain.training.jit import Stopwatch
from edgetrain.training.result import TrainingResult
from edgetrain.training.supervisor import Oversight, Supervisor


class Session:
    """Trains networks on the same patches, one at a time, under one supervisor and budget."""

    def __init__(self, data: Dataset, budget: int | None, supervisor: Supervisor) -> None:
        self.supervisor, self._data, self._budget = supervisor, data, budget
        self.training_bytes = 0

    def fit(self, name: str, spec: OnnSpec, lesson: Lesson) -> tuple[Model, tuple[float, ...]]:
        """The best run's model, and its loss in each epoch."""
        trainer = Trainer(spec, lesson, self._data, self._budget)
        self.training_bytes = max(self.training_bytes, trainer.arena.size)
        self.supervisor.run(name, trainer)
        return Model(spec, trainer.arrays(), asdict(lesson)), trainer.losses()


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
) -> TrainingResult:
    options, limits = options or OnnOptions(), limits or Limits()
    chosen = design(pairs, options, limits)
    data = chosen.patches(pairs)
    supervisor = Supervisor(identity(data, limits, options), oversight or Oversight())
    with supervisor, Stopwatch() as stopwatch:
        session = Session(data, limits.budget, supervisor)
        model, losses = session.fit("Training", chosen.spec, chosen.lesson)
    model = with_origin(model, pairs)
    return TrainingResult(model, stopwatch.seconds, session.training_bytes, losses)
