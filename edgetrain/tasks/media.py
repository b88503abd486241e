"""What differs between tables, sensors and sound, for code that must not know which it has."""

from typing import Literal, NamedTuple

from edgetrain.model.schema import Schema


class Medium(NamedTuple):
    drawn_as: Literal["values", "signal", "spectrogram"]  # a sample that is no picture
    parts: Literal["column", "channel", "band"]  # of such a sample, that an answer may rest on
    sketch: Literal["sampler", "microphone"] = "sampler"  # that feeds a board its windows
    comes_as: Literal["lines", "audio"] = "lines"  # down a pipe
    has_channel_faults: bool = True  # peaks, pauses and clipping are signs of a bad sensor
    mixes: bool = False  # two recordings add up to what both at once would give
    is_always_timed: bool = False  # in the emulator, as its front takes much of a chip's time


_TABLE, _SENSOR = Medium("values", "column"), Medium("signal", "channel")
_SOUND = Medium(
    "spectrogram",
    "band",
    "microphone",
    "audio",
    has_channel_faults=False,
    mixes=True,
    is_always_timed=True,
)


def medium_of(schema: Schema) -> Medium:
    """The same for a window of sound and for one sample of it."""
    if schema.is_sound:
        return _SOUND
    return _SENSOR if schema.cut else _TABLE
