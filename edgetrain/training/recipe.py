"""One training run with nothing left to choose."""

from typing import ClassVar, Literal

import msgspec
import numpy as np

from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.model.stored_ops import BodyOp
from edgetrain.training.optimizer import OptimizerName
from edgetrain.training.options import Activation, RateSchedule, Regrowth, ZetaSchedule


class Augmentation(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    """Each time a training sample is used, it is changed as the world might change it."""

    lasts: ClassVar[float] = 1.0  # the share of a run, from its start, in which it is applied

    def __call__(self, maps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Takes a tile of scaled maps, [sample, row, column, channel], and may write into it."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """Checkpoints and pickled estimators hold these fields: add to them, and rename none."""

    spec: SparseSpec  # of the result; the trainer itself always works in float32
    method: str = "set"
    activation: Activation = "relu"
    class_weights: Literal["balanced"] | None = None
    epochs: int = 20
    batch_size: int = 32
    optimizer: OptimizerName = "adam"
    learning_rate: float = 0.01
    schedule: RateSchedule = "cosine"
    l1: float = 0.0
    l2: float = 0.0
    weight_decay: float = 0.0
    dropout: float = 0.0
    zeta: float = 0.3
    zeta_schedule: ZetaSchedule = "cosine"
    p: float = 0.02
    rewire_every: int = 100  # steps, or EVERY_EPOCH
    regrow: Regrowth = "zero"
    seed: int = 0
    threads: int = 1
    augment: Augmentation | None = None  # only with a body
    weighs_columns: bool = False  # see `weighed`; only without one
    # A new body learns under batch normalisation. One that has learnt already goes without, and
    # Adam's rate is then a share of the size of each neuron's weights, whatever their units.
    normalises: bool = True
    skips_body: bool = False  # the rows are the outputs of a frozen body, computed once
    frozen: int = 0  # ops after the front that the rows pass through, and that do not learn
    has_teacher: bool = False

    @property
    def body(self) -> tuple[BodyOp, ...]:
        """The ops that the trainer runs before the layers."""
        return () if self.skips_body else self.spec.body

    @property
    def weights(self) -> int:
        """That the trainer holds."""
        in_layers = sum(layer.weights for layer in self.spec.layers)
        return in_layers + sum(op.weight_count for op in self.body)

    @property
    def multiply_adds(self) -> int:
        """Of one sample's way forward through the trainer."""
        in_layers = sum(layer.weights for layer in self.spec.layers)
        return in_layers + sum(op.multiply_adds for op in self.body)
