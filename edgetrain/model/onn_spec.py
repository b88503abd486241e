"""The description of an operational neural network, and the arrays that go with it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from edgetrain.ops.op import ArrayTypes, Precision

Resample = Literal["none", "down", "up"]  # down is a 2x2 maximum; up repeats each pixel 2x2
Padding = Literal["edge", "zero"]
Scaling = Literal["fixed", "per-picture"]
Span = tuple[float, float]  # black and white, in the data's own units

NODALS = ("linear", "cubic", "sine", "exp", "sinh", "sinc", "chirp")
ACTIVATIONS = ("tanh", "lin-cut")
POOLS = ("sum", "median")
SETS = len(NODALS) * len(ACTIVATIONS) * len(POOLS)

MAX_LAYERS, MAX_NEURONS, MAX_KERNEL, MAX_ORDER, MAX_SIDE = 8, 128, 31, 9, 16_384
MAX_EXPONENT = 60  # e^60 can still be summed over any window in float32
LIMITER_PEAK, LIN_CUT = 4, 10

# In int8, see onn/integers.py.
CURVED = ("sine", "exp", "sinh", "sinc", "chirp")  # the nodal functions that are tables
CURVE_POINTS, TANH_STEPS, MOST_INPUT = 65, 400, 4080


class Operators(NamedTuple):
    pool: str
    activation: str
    nodal: str


def operators(operator_set: int) -> Operators:
    rest, nodal = divmod(operator_set, len(NODALS))
    pool, activation = divmod(rest, len(ACTIVATIONS))
    return Operators(POOLS[pool], ACTIVATIONS[activation], NODALS[nodal])


class Constants(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The K of each nodal function. These suit weights of the usual size, without a limiter."""

    cubic: float = 1.0
    sine: float = 2.0
    sinh: float = 1.0
    sinc: float = 4.0
    sinc_amplitude: float = 0.25
    chirp: float = 2.0

    def __post_init__(self) -> None:
        if not all(0 < value <= 1e6 for value in msgspec.structs.astuple(self)):
            raise ValueError("the nodal constants must be above 0 and at most 1e6")

    def gain(self, nodal: str) -> float:
        return float(getattr(self, nodal, 1.0))


class OnnLayer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kernel: int
    sets: tuple[int, ...]  # the operator set of each neuron
    order: int = 1  # above 1, a Self-ONN layer: each tap is a polynomial
    resample: Resample = "none"

    def __post_init__(self) -> None:
        if not 0 < self.kernel <= MAX_KERNEL:
            raise ValueError(f"a kernel's side must be 1 to {MAX_KERNEL}")
        if not 0 < len(self.sets) <= MAX_NEURONS:
            raise ValueError(f"a layer must have 1 to {MAX_NEURONS} neurons")
        if not all(0 <= number < SETS for number in self.sets):
            raise ValueError(f"operator sets are numbered 0 to {SETS - 1}")
        if not 0 < self.order <= MAX_ORDER:
            raise ValueError(f"a layer's order must be 1 to {MAX_ORDER}")
        if self.order > 1 and not self.is_polynomial:
            raise ValueError("a layer of order above 1 takes only the linear sets 0 and 7")

    @property
    def neurons(self) -> int:
        return len(self.sets)

    @property
    def is_polynomial(self) -> bool:
        return set(self.sets) <= {0, 7}

    @property
    def curves(self) -> tuple[str, ...]:
        return tuple(name for name in CURVED if name in {operators(s).nodal for s in self.sets})

    @property
    def medians(self) -> int:
        return sum(operators(number).pool == "median" for number in self.sets)


class OnnSpec(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="family", tag="onn"
):
    """Turns a picture into one of the same size. Only the input is padded; windows lie inside maps.

    Brightness runs from 0 to 1 outside the network, and from -1 to 1 inside it.
    """

    channels: int  # of the input; the last layer has a neuron for each of the output's
    layers: tuple[OnnLayer, ...]
    height: int  # of the picture on a chip; Python takes any size
    width: int
    padding: Padding = "edge"
    scaling: Scaling = "fixed"
    limiter: bool = False
    constants: Constants = Constants()
    precision: Precision = "float32"
    is_signal: bool = False  # a picture is one row, and so is a kernel
    input_span: Span | None = None  # None for 0 to 255
    output_span: Span | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.layers) <= MAX_LAYERS:
            raise ValueError(f"a network must have 1 to {MAX_LAYERS} layers")
        if not {self.channels, self.output_channels} <= {1, 3}:
            raise ValueError("pictures must have 1 or 3 channels")
        if not (0 < self.height <= MAX_SIDE and 0 < self.width <= MAX_SIDE):
            raise ValueError(f"a picture's sides must be 1 to {MAX_SIDE:,}")
        if min(self._steps()) < 1 or self._steps()[-1] != 1 or self.layers[-1].resample != "none":
            raise ValueError("each 'down' needs a later 'up', and the last layer cannot resample")
        if self.is_signal and (self.height > 1 or self.period > 1):
            raise ValueError("a signal is one row, and cannot be resampled")
        if self.precision == "int8" and not self.goes_row_by_row:
            raise ValueError("int8 needs --no-limiter and --scaling fixed")
        for black, white in filter(None, (self.input_span, self.output_span)):
            if not (1e-30 < white - black < 1e30 and abs(black) < 1e30):
                raise ValueError("white must lie above black")

    def _steps(self) -> list[int]:
        """How many picture pixels apart the pixels of each layer's input are."""
        steps = [1]
        for layer in self.layers[:-1]:
            steps.append(steps[-1] * {"down": 4, "none": 2, "up": 1}[layer.resample] // 2)
        return steps

    @property
    def output_channels(self) -> int:
        return self.layers[-1].neurons

    @property
    def margin(self) -> int:
        """The padding left of the picture."""
        pairs = zip(self.layers, self._steps(), strict=True)
        return sum((layer.kernel - 1) * step for layer, step in pairs) // 2

    @property
    def top_margin(self) -> int:
        return 0 if self.is_signal else self.margin

    @property
    def goes_row_by_row(self) -> bool:
        return not self.limiter and self.scaling == "fixed"

    @property
    def period(self) -> int:
        """Shifting the input by a multiple of this shifts the output alike."""
        return max(self._steps())

    @property
    def weights(self) -> int:
        """Biases included."""
        return sum((self.terms(n) + 1) * layer.neurons for n, layer in enumerate(self.layers))

    @property
    def largest_kernel(self) -> int:
        return max(layer.kernel for layer in self.layers)

    def inputs_of(self, n: int) -> int:
        return self.layers[n - 1].neurons if n else self.channels

    def kernel_rows(self, n: int) -> int:
        return 1 if self.is_signal else self.layers[n].kernel

    def taps(self, n: int) -> int:
        return self.kernel_rows(n) * self.layers[n].kernel

    def terms(self, n: int) -> int:
        """The weights of each neuron."""
        return self.layers[n].order * self.inputs_of(n) * self.taps(n)

    def heights(self, height: int) -> list[int]:
        """`sides`, for rows."""
        return [height] * len(self.layers) if self.is_signal else self.sides(height)

    def sides(self, side: int) -> list[int]:
        """The side of each layer's input that an output of `side` needs."""
        sides: list[int] = []
        for layer in reversed(self.layers):
            side = {"down": 2 * side, "none": side, "up": -(-side // 2)}[layer.resample]
            side += layer.kernel - 1
            sides.insert(0, side)
        return sides

    def array_types(self) -> ArrayTypes:
        types: ArrayTypes = {}
        for n, layer in enumerate(self.layers):
            kernel = self.kernel_rows(n), layer.kernel
            shape = (layer.neurons, layer.order, self.inputs_of(n), *kernel)
            is_int8 = self.precision == "int8"
            types[f"layer{n}.weight"] = (self.precision, shape)
            types[f"layer{n}.bias"] = ("int32" if is_int8 else "float32", (layer.neurons,))
            if is_int8:
                types[f"layer{n}.multiplier"] = ("int32", (layer.neurons,))
            if is_int8 and layer.curves:
                types[f"layer{n}.curves"] = ("int16", (len(layer.curves), CURVE_POINTS))
        return types

    def _check_integers(self, n: int, arrays: Mapping[str, np.ndarray]) -> None:
        layer, weights, biases = (
            self.layers[n],
            *(np.abs(arrays[f"layer{n}.{part}"].astype(np.int64)) for part in ("weight", "bias")),
        )
        for number, own, bias in zip(layer.sets, weights, biases, strict=True):
            nodal, most = operators(number).nodal, own.sum() * MOST_INPUT
            if nodal in CURVED:
                curve = arrays[f"layer{n}.curves"][layer.curves.index(nodal)].astype(np.int64)
                most = np.abs(curve).max() * (own.sum() if nodal == "sinc" else own.size)
            if most + bias >= 2**31:
                raise ValueError(f"the sums of layer {n + 1} overflow")

    def check(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Inputs lie within +-1, so the weights alone tell whether an exponential can overflow."""
        for n, layer in enumerate(self.layers):
            if self.precision == "int8":
                self._check_integers(n, arrays)
            if layer.is_polynomial or self.precision == "int8":
                continue
            for number, weights in zip(layer.sets, arrays[f"layer{n}.weight"], strict=True):
                nodal = operators(number).nodal
                if nodal not in ("exp", "sinh"):
                    continue
                if self.constants.gain(nodal) * float(np.abs(weights).max()) > MAX_EXPONENT:
                    raise ValueError(f"the weights of layer {n + 1} make {nodal} overflow")
