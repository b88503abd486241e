"""The tables and working memory of an operational network on a chip."""

from collections.abc import Iterator

from edgetrain.errors import ModelError
from edgetrain.memory.plan import Buffer, MemoryPlan, lay_out
from edgetrain.model.onn_spec import OnnSpec


def require_row_by_row(spec: OnnSpec) -> None:
    """Refuses a network that the C runtime cannot run."""
    if spec.limiter:
        raise ModelError(
            "the limiter needs each neuron's whole map before it gives a pixel, and a chip works "
            "row by row; train with --no-limiter"
        )
    if spec.scaling == "per-picture":
        raise ModelError(
            "per-picture scaling needs the whole picture before its first row, and a chip works "
            "row by row; train with --scaling fixed"
        )


def _tables(spec: OnnSpec) -> Iterator[Buffer]:
    for name, (dtype, shape) in spec.array_types().items():
        yield Buffer(name, dtype, shape, "flash", "biases" if name.endswith("bias") else "weights")
    for n, layer in enumerate(spec.layers):
        yield Buffer(f"layer{n}.set", "uint8", (layer.neurons,), "flash", "operators")


def _working_memory(spec: OnnSpec) -> Iterator[Buffer]:
    """A layer keeps the rows under its kernel, unless an option makes it wait for all of them."""
    heights, widths = spec.sides(spec.height), spec.sides(spec.width)
    for n, layer in enumerate(spec.layers):
        whole = spec.limiter or (n == 0 and spec.scaling == "per-picture")
        rows, width = heights[n] if whole else layer.kernel, widths[n]
        if n and spec.layers[n - 1].resample == "up":  # pixels are repeated as they are read
            rows, width = rows // 2 + 1, -(-width // 2)
        shape = (rows, width, spec.inputs_of(n))
        yield Buffer(f"layer{n}.rows", "float32", shape, "ram", "activations")
    shape = (spec.height if spec.limiter else 1, spec.width, spec.output_channels)
    yield Buffer("output.row", "float32", shape, "ram", "activations")
    if kernels := [layer.kernel for layer in spec.layers if layer.medians]:
        yield Buffer("window", "float32", (max(kernels) ** 2,), "ram", "scratch")


def onn_chip_plan(spec: OnnSpec) -> MemoryPlan:
    return lay_out([*_tables(spec), *_working_memory(spec)])
