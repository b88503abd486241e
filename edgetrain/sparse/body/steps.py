"""How each kind of op is trained."""

from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.conv import Conv
from edgetrain.ops.global_mean import GlobalMean
from edgetrain.ops.pool import Pool
from edgetrain.ops.weights import Layer
from edgetrain.sparse.body.conv_step import ConvStep
from edgetrain.sparse.body.mean_step import MeanStep
from edgetrain.sparse.body.pool_step import PoolStep
from edgetrain.sparse.body.step import Step

STEPS: dict[type, type[Step]] = {
    Conv: ConvStep,
    GlobalMean: MeanStep,
    Pool: PoolStep,
}


def body_layers(spec: SparseSpec) -> list[Layer]:
    """The links that the body learns. In the trainer's arrays they come before the layers'."""
    return [layer for op in spec.body if (layer := STEPS[type(op)].layer(op))]
