"""The tables and working memory of a sparse MLP on a chip."""

from collections.abc import Iterator

import numpy as np

from edgetrain.memory.plan import Buffer, MemoryPlan, lay_out
from edgetrain.model.sparse_spec import Layer, Links, Precision, SparseSpec

# A sparse row is cut into tiles of this many inputs, so that a weight's place in its tile and the
# number of weights in the tile take one byte each. Unlike index steps, the size then follows from
# the weight count alone, wherever training moves the weights.
TILE = 255


def tiles(layer: Layer) -> int:
    return -(-layer.inputs // TILE)


def tiled(layer: Layer, links: Links) -> tuple[np.ndarray, np.ndarray]:
    """Each link's place in its tile, and the links in each tile of each row."""
    tile, index = np.divmod(links.sources, TILE)
    cells = links.targets * tiles(layer) + tile
    counts = np.bincount(cells, minlength=layer.outputs * tiles(layer))
    return index.astype(np.uint8), counts.astype(np.uint8)


def stored_densely(layer: Layer, precision: Precision) -> bool:
    """Whether keeping the zeros takes no more flash than indexing the rest."""
    width = 1 if precision == "int8" else 4
    return layer.pairs * width <= layer.weights * (width + 1) + layer.outputs * tiles(layer)


def constant_tables(spec: SparseSpec) -> Iterator[Buffer]:
    types = spec.array_types()

    def as_in_model(name: str, purpose: str) -> Iterator[Buffer]:
        if name in types:
            yield Buffer(name, *types[name], "flash", purpose)

    if spec.features and spec.precision == "int8":  # whole numbers, to need no floating point
        shape = types["input.offset"][1]
        types |= {"input.offset": ("int32", shape), "input.scale": ("uint32", shape)}
    for part in ("channel.offset", "channel.scale", "input.column", "input.offset", "input.scale"):
        yield from as_in_model(part, "scaling")
    for part in ("output.scale", "output.offset"):
        yield from as_in_model(part, "scaling")
    for n, layer in enumerate(spec.layers[: spec.frozen]):
        name = f"layer{n}"
        if stored_densely(layer, spec.precision):
            yield Buffer(f"{name}.weight", spec.precision, (layer.pairs,), "flash", "weights")
        else:
            yield from as_in_model(f"{name}.weight", "weights")
            yield Buffer(f"{name}.index", "uint8", (layer.weights,), "flash", "indices")
            yield Buffer(
                f"{name}.count", "uint8", (layer.outputs * tiles(layer),), "flash", "indices"
            )
        yield from as_in_model(f"{name}.bias", "biases")
        yield from as_in_model(f"{name}.shift", "scaling")
    if spec.schema.classes:
        text = sum(len(label.encode()) + 1 for label in spec.schema.classes)
        yield Buffer("labels", "uint8", (text,), "flash", "labels")


def label_bytes(spec: SparseSpec) -> int:
    """AVR hands a label out by copying it from program memory."""
    return max((len(label.encode()) + 1 for label in spec.schema.classes), default=0)


def activations(spec: SparseSpec, widths: tuple[int, ...]) -> Iterator[Buffer]:
    """Layers alternate between two buffers."""
    levels = {"even": widths[::2], "odd": widths[1::2]}
    if spec.head == "anomaly":  # its inputs are needed again at the end
        levels |= {"inputs": levels["even"][:1], "even": levels["even"][1:]}
    dtype = "uint8" if spec.precision == "int8" else "float32"
    for name, own in levels.items():
        if own:
            yield Buffer(name, dtype, (max(own),), "ram", "activations")


def window_memory(spec: SparseSpec) -> Iterator[Buffer]:
    if (window := spec.schema.window) and spec.features:
        ring = (window.length // spec.features.merge, spec.schema.channels)
        yield Buffer("window.samples", "int16", ring, "ram", "window")
        yield Buffer("window.state", "int32", (2,), "ram", "window")


def sparse_chip_plan(spec: SparseSpec) -> MemoryPlan:
    """For a model that only predicts."""
    int8 = spec.precision == "int8"
    count = spec.widths[-1] + -(-label_bytes(spec) // (2 if int8 else 4))  # a label follows them
    sums = Buffer("sums", "int16" if int8 else "float32", (count,), "ram", "activations")
    working = (sums, *activations(spec, spec.widths[:-1]), *window_memory(spec))
    return lay_out([*constant_tables(spec), *working])
