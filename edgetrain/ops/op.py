"""What every op answers about itself, so that no other code needs to know its kind."""

import math
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np

from edgetrain.memory.plan import Buffer, Extras
from edgetrain.memory.speed import Work

if TYPE_CHECKING:
    from edgetrain.ops.rescaled import Grid
    from edgetrain.ops.weights import Layer

Precision = Literal["float32", "int8"]
Arrays = Mapping[str, np.ndarray]  # by name; an op sees its own, without the prefix of its place
ArrayTypes = dict[str, tuple[str, tuple[int, ...]]]  # name -> element type, shape
Twin = Callable[..., np.ndarray]  # an op in NumPy: from its inputs to its output, [sample, value]


class Tensor(NamedTuple):
    """What passes from one op to the next, for one sample. The last axis changes fastest."""

    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


class Coding(NamedTuple):
    """What each whole number in a tensor of an int8 model stands for: code * scale + zero."""

    scale: np.ndarray
    zero: np.ndarray


class Observed(NamedTuple):
    """Each value of a float32 tensor, over some training rows."""

    peak: np.ndarray  # its largest size
    mean: np.ndarray
    grid: "Grid | None" = None  # that it should have in int8, if an op is free to choose


class Gradients(NamedTuple):
    """Of a loss, for what an op was given."""

    inputs: tuple[np.ndarray, ...]  # each as [sample, value]
    arrays: Arrays = MappingProxyType({})  # for those that learn, summed over the samples


class RowSpan(NamedTuple):
    """Pass number n reads `rows` rows of the input, from row `n * step - before` on."""

    passes: int
    rows: int
    step: int = 1
    before: int = 0


class CStruct(NamedTuple):
    """A C struct that is filled in field by field, and passed by its address."""

    type: str
    fields: Mapping[str, object]


class CCall(NamedTuple):
    """A call of the C runtime.

    In its texts `$in`, `$in2` and so on, and `$out`, stand for the op's tensors, and `$name` for
    its buffer of that name, with `_` for a dot. A buffer that the op does not have becomes 0.
    """

    function: str
    arguments: tuple[CStruct | str | int, ...]


class Op(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="op",
):
    """A description only: the arrays are the model's. Raises ValueError if it is impossible."""

    precision: Precision = "float32"
    reads: tuple[int, ...] = (1,)  # how many ops back each of its inputs is made

    @property
    def dtype(self) -> str:
        """Of the values between layers."""
        return "uint8" if self.precision == "int8" else "float32"

    @property
    def input(self) -> Tensor:
        raise NotImplementedError

    @property
    def source(self) -> tuple[int, int, int]:
        """Its first input, as the rows, columns and channels of a map."""
        rows, columns, channels = (1, 1, *self.input.shape)[-3:]
        return rows, columns, channels

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """One for each op that it reads."""
        return (self.input,) * len(self.reads)

    @property
    def output(self) -> Tensor:
        raise NotImplementedError

    @property
    def kept_output(self) -> str | None:
        """The name of its own buffer, if its output lies there and lasts from call to call."""
        return None

    @property
    def row_span(self) -> RowSpan | None:
        """If it works through a map a row at a time."""
        return None

    @property
    def takes_strips(self) -> bool:
        """Whether it can take turns with its neighbours a row at a time, at little cost."""
        return self.row_span is not None

    @property
    def scratch(self) -> int:
        """How many values it needs while a call lasts."""
        return 0

    @property
    def weight_count(self) -> int:
        return 0

    @property
    def multiply_adds(self) -> int:
        """Of one prediction."""
        return self.weight_count

    @property
    def has_gradient(self) -> bool:
        return type(self).backward is not Op.backward

    @property
    def reads_one_scale(self) -> bool:
        """Whether in int8 all the codes of an input must stand on one grid, which it knows."""
        return False

    def widened(self, is_wide: bool) -> Self:
        """With or without the RAM that makes it faster on a core with DSP instructions."""
        return self

    def unpruned(self) -> Self:
        """With every weight that it could have."""
        return self

    @property
    def as_layer(self) -> "Layer | None":
        """Its shape, if it is no more than a layer of ReLU neurons over the op before it."""
        return None

    @property
    def network_name(self) -> str | None:
        """What reports call a body that has such ops. None for those that any network has."""
        return None

    def describe(self) -> str:
        """In a few words, for reports."""
        return str(self.__struct_config__.tag).replace("-", " ")

    def array_types(self) -> ArrayTypes:
        """What the model file holds for it."""
        return {}

    def check(self, arrays: Arrays) -> None:
        """Raises ValueError for a value that would lead numba or C out of bounds."""

    def buffers(self) -> Iterator[Buffer]:
        """Its tables in flash, and any RAM that it keeps from one call to the next."""
        return iter(())

    def tables(self, arrays: Arrays) -> Arrays:
        """The contents of its buffers in flash."""
        return arrays

    def twin(self, arrays: Arrays) -> Twin:
        """For int8, the C runtime's arithmetic bit for bit."""
        raise NotImplementedError

    def quantised(
        self, arrays: Arrays, incoming: Coding, before: Observed, after: Observed
    ) -> tuple[Arrays, Coding]:
        """Its int8 arrays, from its float32 ones. `before` is its input, and `after` its output."""
        return arrays, incoming

    def dequantised(self, arrays: Arrays, *incoming: Coding) -> tuple[Arrays, Coding]:
        """Its float32 arrays, from its int8 ones and from what the codes of each input stand for;
        and what its own codes stood for. This base suits an op that only moves codes about."""
        unseen = Observed(np.zeros(0), np.zeros(0))
        return self.quantised(arrays, incoming[0], unseen, unseen)

    def backward(self, arrays: Arrays, gradient: np.ndarray, *inputs: np.ndarray) -> Gradients:
        """In float32, from the gradient for what its twin makes of `inputs`. This plain NumPy is
        the reference for the trainer's kernels and for chips."""
        raise NotImplementedError(f"{self.describe()} has no gradient")

    def runtime(self) -> tuple[str, ...]:
        """The files of firmware_gen/runtime that its calls need."""
        return ()

    def calls(self) -> tuple[CCall, ...]:
        return ()

    def forget(self) -> CCall | None:
        """Clears what it keeps from one prediction to the next. None if it keeps nothing. The twin
        of such an op takes its rows as predictions that follow each other."""
        return None

    def extras(self) -> tuple[Extras, Extras]:
        """The most code and stack on any board: for each use of it, and once for its runtime."""
        return Extras(), Extras()

    def work(self, arrays: Arrays) -> Work:
        """The steps of one prediction, as memory/step_costs.toml names them. A front counts from
        raw input. Before training, `arrays` has at most a front's."""
        return {}


class Front(Op, frozen=True, kw_only=True):
    """The first op of a chain. Its input is in the data's own units, and arrives in pieces.

    The calls that take it in return a status, and have `index` and `value` or `input` at hand.
    """

    takes_sound_blocks: ClassVar[bool] = False  # of int16 samples, as a microphone gives them

    reads: tuple[int, ...] = ()

    def put(self) -> CCall:
        """Takes the float `value` of input `index`; in a stream, of channel `index`."""
        raise NotImplementedError

    def put_all(self) -> CCall | None:
        """Takes a whole row of floats, `input`. None for a stream."""
        return None

    def put_block(self) -> CCall | None:
        """Takes `count` floats, `input`, from `index` on. None if `put` is as fast."""
        return None

    def put_in_place(self) -> CCall | None:
        """In a stream, takes `count` floats, `input`, of a whole window from `index` on. None if
        that is the same as putting its samples in turn."""
        return None

    def put_codes(self) -> CCall | None:
        """Takes whole numbers: a row, `input`, or in a stream one `value`. None if a row of
        codes is its output as it stands."""
        return None

    def reset(self) -> CCall | None:
        """Forgets the samples so far. None unless it takes a stream."""
        return None

    @property
    def hop_rows(self) -> int:
        """The rows by which its map moves on from one window to the next, if a body may stream."""
        return 0

    def carrying(self) -> CCall:
        """With `hop_rows`: what the rows that a body has kept are good for, as et_mel.h says."""
        raise NotImplementedError

    def along(self, arrays: Arrays, samples: np.ndarray) -> np.ndarray:
        """With `hop_rows`: the rows of all the windows of a stretch, each once, as [row, code]."""
        raise NotImplementedError

    @property
    def takes_row_of_codes(self) -> bool:
        """Whether whole numbers may be given for all its inputs at once."""
        return False

    def scalings(self, arrays: Arrays) -> dict[int, tuple[np.generic, np.generic] | None]:
        """For each channel that it reads: the offset and scale that make its code, if it has
        its own."""
        raise NotImplementedError

    def probes(self, arrays: Arrays) -> np.ndarray:
        """Two or more made-up inputs that span its range, to measure stack and speed with."""
        raise NotImplementedError


def flash_buffers(types: ArrayTypes, purpose: str) -> Iterator[Buffer]:
    return (Buffer(name, dtype, shape, "flash", purpose) for name, (dtype, shape) in types.items())


def is_rising_below(values: np.ndarray, end: int) -> bool:
    return bool((values[1:] > values[:-1]).all() and (values < end).all())
