"""What a user can ask of an operational network. None leaves the choice to edgetrain."""

import math
import re
from typing import Literal

import msgspec

from edgetrain.errors import OptionError
from edgetrain.model.onn_spec import (
    MAX_NEURONS,
    MAX_SIDE,
    SETS,
    Constants,
    Padding,
    Resample,
    Scaling,
)

Rule = Literal["adam", "sgd", "adaptive"]  # the last is the published one
Strategy = Literal["spm", "gis"]
Sets = tuple[tuple[int, ...], ...]  # for each layer: one set for all neurons, or one for each

PUBLISHED_CONSTANTS = Constants(100.0, 100.0, 0.1, 1000.0, 0.01, 10_000.0)


def _check_ranges(options: msgspec.Struct, **ranges: tuple[int, int]) -> None:
    for name, (low, high) in ranges.items():
        if (value := getattr(options, name)) is not None and not low <= value <= high:
            flag = name.replace("_", "-")
            raise OptionError(f"--{flag} is {value}; give {low} to {high:,}")


class OnnOptions(msgspec.Struct, frozen=True, kw_only=True):
    preset: Literal["paper"] | None = None
    hidden: tuple[int, ...] | None = None  # neurons in each hidden layer
    kernels: tuple[int, ...] | None = None  # this and `order`: one for all layers, or one for each
    order: tuple[int, ...] | None = None
    sets: Sets | None = None  # the output layer's may be left out
    resample: tuple[Resample, ...] | None = None  # after each hidden layer
    padding: Padding | None = None
    scaling: Scaling | None = None
    limiter: bool | None = None
    size: tuple[int, int] | None = None  # height and width of the picture on a chip
    patch: int | None = None
    epochs: int | None = None
    batch_size: int = 1
    optimizer: Rule | None = None
    learning_rate: float | None = None
    runs: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        _check_ranges(
            self,
            patch=(8, 1024),
            epochs=(0, 100_000),
            batch_size=(1, 65_536),
            runs=(1, 100),
            seed=(0, 2**32 - 1),
        )
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise OptionError(f"--learning-rate is {self.learning_rate}; give a number above 0")
        if not all(0 < neurons <= MAX_NEURONS for neurons in self.hidden or ()):
            raise OptionError(f"--hidden takes 1 to {MAX_NEURONS} neurons for each layer")
        if not set(self.resample or ()) <= {"none", "down", "up"}:
            raise OptionError("--resample takes none, down or up for each hidden layer")


class SearchOptions(msgspec.Struct, frozen=True, kw_only=True):
    strategy: Strategy = "spm"
    library: tuple[int, ...] = tuple(range(14))
    trial_epochs: int | None = None  # of one SPM window, or one GIS run
    windows: int = 30  # SPM
    top: int = 1  # SPM: how many sets share a layer
    worst: bool = False  # SPM: build the control from the lowest scores
    sweeps: int = 2  # GIS
    trial_runs: int = 2  # GIS

    def __post_init__(self) -> None:
        library = set(self.library)
        if not library or len(library) < len(self.library) or not library <= set(range(SETS)):
            raise OptionError(f"--library takes different sets of 0 to {SETS - 1}, like 0-6,14")
        _check_ranges(
            self,
            trial_epochs=(1, 100_000),
            windows=(1, 10_000),
            top=(1, len(library)),
            sweeps=(1, 100),
            trial_runs=(1, 100),
        )
        if self.strategy == "gis" and (self.top > 1 or self.worst):
            raise OptionError("gis gives each layer one set; leave out --top and --worst")


def parse_sets(text: str) -> Sets:
    """'2,6x8+9x4' gives the first layer set 2, and the second eight of set 6 and four of set 9."""
    layers = []
    for layer in text.split(","):
        sets: list[int] = []
        for part in layer.split("+"):
            if not (match := re.fullmatch(r"(\d{1,2})(?:x([1-9]\d{0,2}))?", part.strip())):
                raise OptionError(f"{text!r} is no list of operator sets like 2,6 or 2,6x8+9x4")
            sets += [int(match[1])] * int(match[2] or 1)
        layers.append(tuple(sets))
    return tuple(layers)


def format_sets(sets: tuple[int, ...]) -> str:
    """One layer's, as `parse_sets` reads them."""
    return "+".join(f"{number}x{sets.count(number)}" for number in dict.fromkeys(sets))


def parse_library(text: str) -> tuple[int, ...]:
    numbers: list[int] = []
    for part in text.split(","):
        if not (match := re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", part.strip())):
            raise OptionError(f"{text!r} is no list of operator sets like 0-6,14")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(numbers)


def parse_picture_size(text: str) -> tuple[int, int]:
    """From WIDTHxHEIGHT to (height, width)."""
    match = re.fullmatch(r"([1-9]\d{0,4})x([1-9]\d{0,4})", text.strip().lower())
    if not match or max(int(match[1]), int(match[2])) > MAX_SIDE:
        raise OptionError(f"{text!r} is no picture size like 160x120, up to {MAX_SIDE:,} a side")
    return int(match[2]), int(match[1])
