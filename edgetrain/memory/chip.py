"""A model of either family as it goes onto a chip."""

from edgetrain.memory.compact import compact
from edgetrain.memory.learning_chip import learning_chip_plan
from edgetrain.memory.onn_chip import onn_chip_plan
from edgetrain.memory.plan import MemoryPlan
from edgetrain.memory.sparse_chip import sparse_chip_plan
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec


def for_chip(model: Model) -> tuple[Model, MemoryPlan]:
    """The model to export, which gives the same outputs as `model`, and its memory."""
    if isinstance(model.spec, OnnSpec):
        return model, onn_chip_plan(model.spec)
    if model.spec.learning:  # a neuron that is dead now may yet learn
        return model, learning_chip_plan(model.spec)
    exported = compact(model)
    return exported, sparse_chip_plan(exported.spec)
