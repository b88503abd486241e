"""Small random networks for tests."""

import numpy as np

from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnLayer, OnnSpec


def spec_of(*layers, channels=1, height=9, width=11, **options):
    """Each layer is the arguments of an OnnLayer."""
    return OnnSpec(channels, tuple(OnnLayer(*layer) for layer in layers), height, width, **options)


def random_model(spec, seed=0, spread=1.0):
    rng, arrays = np.random.default_rng(seed), {}
    for name, (_, shape) in spec.array_types().items():
        deviation = spread / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else 0.2
        arrays[name] = rng.normal(0, deviation, shape).astype(np.float32)
    return Model(spec, arrays)


def random_pixels(spec, seed=0):
    shape = (spec.height, spec.width, spec.channels)
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def scenes(count, height=24, width=24, channels=1, seed=0):
    """Smooth waves, which a denoiser can learn in a moment."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:height, :width][..., None]
    a, b, phase = rng.uniform(-0.4, 0.4, (3, count, 1, 1, channels))
    return (128 + 90 * np.sin(a * rows + b * columns + 9 * phase)).astype(np.uint8)
