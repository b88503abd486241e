"""What the columns of a data set, and so a model's inputs and outputs, mean."""

import math
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec

from edgetrain.ops.weights import MAX_WIDTH

Task = Literal["classify", "regress", "anomaly"]
Categories = tuple[tuple[str, tuple[str, ...]], ...]  # a text column's name, and its values

MAX_CLASSES = 1_000
MAX_INPUTS = 1 << 22  # a layer takes MAX_WIDTH at most, but a body may take a larger picture


class Window(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One row of inputs is `length` consecutive samples of a recording, oldest first."""

    length: int
    hop: int  # samples from one window to the next
    rate: float | None = None  # samples a second
    is_planar: bool = False  # a row has a whole channel at a time, as PyTorch's networks take it

    def __post_init__(self) -> None:
        if not (1 < self.length <= MAX_WIDTH and 0 < self.hop <= MAX_WIDTH):
            raise ValueError("the window or its hop is out of range")


class Forecast(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One row of inputs is `length` consecutive samples, oldest first, and its targets lie `ahead`
    samples after the last. The network reads the samples themselves, not features of them."""

    length: int
    hop: int
    ahead: int
    rate: float | None
    columns: tuple[str, ...]  # of one sample; the targets are among them
    categories: Categories = ()

    def __post_init__(self) -> None:
        if not all(0 < count <= MAX_WIDTH for count in (self.length, self.hop, self.ahead)):
            raise ValueError("the forecast's window, hop or reach is out of range")


def _lagged(name: str, samples_ago: int) -> str:
    return f"{name}[t-{samples_ago}]" if samples_ago else f"{name}[t]"


class Range(NamedTuple):
    """What a channel was like in training."""

    low: float
    high: float
    quietest: float  # root mean square, in the class where it is least
    loudest: float


class Pixels(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a picture becomes the inputs of an imported network, if not simply as its bytes."""

    shape: tuple[int, int, int]  # height, width and channels
    black: float
    white: float
    is_planar: bool = False  # a whole channel at a time, as PyTorch has them

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or self.shape[2] not in (1, 3):
            raise ValueError("the pixels are neither grey nor RGB")

    @property
    def step(self) -> float:
        """From one shade to the next."""
        return (self.white - self.black) / 255


class Cells(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A grid over a picture. The outputs are each cell's probabilities, by row and then column."""

    rows: int
    columns: int
    classes: tuple[str, ...]  # the first is the background

    @property
    def outputs(self) -> int:
        return self.rows * self.columns * len(self.classes)


class Schema(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True
):
    """A column gives one channel, or, if it holds text, a channel of 0 or 1 for each category."""

    task: Task
    inputs: int  # channels, times the window's length
    columns: tuple[str, ...] = ()  # empty if the data names none
    targets: tuple[str, ...] = ("y",)
    classes: tuple[str, ...] = ()
    categories: Categories = ()
    window: Window | None = None
    ranges: tuple[Range, ...] = ()
    forecast: Forecast | None = None
    shape: tuple[int, ...] = ()  # (height, width, channels), if a row is a picture
    is_sound: bool = False  # one channel of int16 values, which sound files are brought to
    normal: tuple[str, ...] = ()  # the labels that are no anomaly, if not 0, normal and false
    pixels: Pixels | None = None
    cells: Cells | None = None  # what the targets are, if they are a grid's
    white: float = 0  # in the pictures of over 8 bits that it was trained on, if there were any
    has_trimmed_takes: bool = False  # so one that is shorter than the window is lengthened

    def __post_init__(self) -> None:
        if not 0 < self.inputs <= MAX_INPUTS or self.inputs % (
            self.window.length if self.window else 1
        ):
            raise ValueError("the number of inputs is out of range or no whole window")
        if {len(self.channel_names), len(self.ranges)} - {0, self.channels}:
            raise ValueError(f"the columns or ranges do not describe {self.channels} channels")
        if bool(self.classes) != (self.task == "classify") or not self.targets:
            raise ValueError("the classes and targets do not suit the task")
        if self.forecast and (
            self.window
            or self.inputs % self.forecast.length
            or not {_lagged(name, 0) for name in self.targets} <= set(self.columns)
        ):
            raise ValueError("the columns do not suit the forecast")
        if self.shape and (
            len(self.shape) != 3
            or min(self.shape) < 1
            or math.prod(self.shape) != self.inputs
            or self.window
        ):
            raise ValueError("the shape does not suit the inputs")

        if self.is_sound and (self.channels != 1 or (self.window and not self.window.rate)):
            raise ValueError("sound has one channel and a rate")

        if self.pixels and math.prod(self.pixels.shape) != self.inputs:
            raise ValueError("the pixels do not suit the inputs")
        if self.cells and (
            self.classes or self.cells.rows < 1 or self.cells.outputs != self.outputs
        ):
            raise ValueError("the cells do not suit the outputs")

    @property
    def picture(self) -> tuple[int, ...]:
        """The shape that picture files are brought to; empty if the model takes none."""
        return self.pixels.shape if self.pixels else self.shape if self.is_picture else ()

    @property
    def is_picture(self) -> bool:
        """In grey or RGB, so that picture files and a camera's frames can be brought to it."""
        return self.shape[2:] in ((1,), (3,))

    @property
    def cut(self) -> Window | Forecast | None:
        """How rows are cut from a stream of samples; None if they come whole."""
        return self.window or self.forecast

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes of the whole input, or those of each cell of a grid."""
        return self.cells.classes if self.cells else self.classes

    @property
    def outputs(self) -> int:
        return len(self.classes or self.targets)

    @property
    def channels(self) -> int:
        return self.inputs // self.window.length if self.window else self.inputs

    @cached_property
    def channel_names(self) -> tuple[str, ...]:
        categories = dict(self.categories)
        return tuple(
            name if value is None else f"{name}={value}"
            for name in self.columns
            for value in categories.get(name, [None])
        )

    def column_name(self, channel: int) -> str:
        return self.channel_names[channel] if self.columns else f"#{channel + 1}"

    def with_window(self, window: Window | None) -> "Schema":
        inputs = self.channels * (window.length if window else 1)
        shape = () if window else self.shape
        return msgspec.structs.replace(self, inputs=inputs, window=window, shape=shape)

    def with_forecast(self, length: int, hop: int, ahead: int, rate: float | None) -> "Schema":
        """From the schema of one sample. Inputs are named like temp[t-1] and temp[t]."""
        ages = reversed(range(length))
        columns = tuple(_lagged(name, age) for age in ages for name in self.channel_names)
        forecast = Forecast(length, hop, ahead, rate, self.columns, self.categories)
        return Schema("regress", len(columns), columns, self.targets, forecast=forecast)

    @property
    def last_values(self) -> tuple[int, ...]:
        """Of a forecast: for each target, the input that holds its latest value. Else empty."""
        names = self.targets if self.forecast else ()
        return tuple(self.columns.index(_lagged(name, 0)) for name in names)

    @property
    def per_sample(self) -> "Schema":
        """Of the samples that windows are cut from; of plain rows, the same schema."""
        if forecast := self.forecast:
            channels = self.inputs // forecast.length
            return Schema(
                self.task, channels, forecast.columns, self.targets, (), forecast.categories
            )
        return self.with_window(None)
