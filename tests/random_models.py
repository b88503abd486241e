"""Valid sparse models with arbitrary wiring and weights."""

from itertools import pairwise

import numpy as np

from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import SparseSpec, link_arrays
from edgetrain.ops.weights import Layer, Links


def random_model(
    widths, density=0.3, precision="int8", head="softmax", shared_scaling=False, seed=0
):
    """Suits inputs drawn from a standard normal distribution."""
    rng = np.random.default_rng(seed)
    int8, outputs = precision == "int8", widths[-1]
    names = tuple(f"c{n}" for n in range(outputs))
    if head == "linear":
        schema = Schema("regress", widths[0], targets=names)
    else:
        schema = Schema("classify", widths[0], classes=names)
    layers = tuple(Layer(i, o, round(i * o * density)) for i, o in pairwise(widths))
    spec = SparseSpec(schema, layers, head, precision, shared_scaling)
    arrays = {}
    for n, layer in enumerate(layers):
        pairs = rng.choice(layer.pairs, layer.weights, replace=False)
        fan_in = max(1, layer.weights / layer.outputs)
        if int8:
            weights = rng.integers(1, 128, layer.weights) * rng.choice([-1, 1], layer.weights)
            shift = round(np.log2(128 * np.sqrt(fan_in))) - (4 if n == len(layers) - 1 else 0)
            arrays[f"layer{n}.shift"] = shift + rng.integers(-1, 2, layer.outputs)
            arrays[f"layer{n}.bias"] = rng.integers(-30, 60, layer.outputs)
        else:
            weights = rng.normal(0, np.sqrt(2 / fan_in), layer.weights)
            arrays[f"layer{n}.bias"] = rng.normal(0, 0.3, layer.outputs)
        arrays |= link_arrays(n, layer, Links(*np.divmod(pairs, layer.inputs), weights))
    ranges = {
        "input.offset": (-3, -2) if int8 else (-0.5, 0.5),
        "input.scale": (40, 60) if int8 else (0.5, 1.5),
        "output.scale": (0.001, 0.003) if int8 else (0.5, 1.5),
        "output.offset": (-2, 2),
    }
    for name, (dtype, shape) in spec.array_types().items():
        values = rng.uniform(*ranges[name], shape) if name in ranges else arrays[name]
        arrays[name] = values.astype(dtype)
    return Model(spec, arrays)
