"""The front of a model of sound: how loud each band of pitches is, in each of a window's frames.

The bands are spaced on the mel scale, as the ear hears pitch. et_mel.c does the same on a chip.
"""

from collections.abc import Iterator

import numpy as np

from edgetrain.memory.plan import Buffer, Extras
from edgetrain.memory.speed import Work
from edgetrain.ops import fft
from edgetrain.ops.op import Arrays, ArrayTypes, CCall, CStruct, Tensor
from edgetrain.ops.samples import Frames

CODES_PER_DOUBLING = 6  # of the power, so a code is half a decibel
SILENT_CODE = 44  # the lowest; a sine wave at full scale has about 250
MEL_CODE = Extras(flash=fft.FFT_CODE.flash + 1792, stack=fft.FFT_CODE.stack + 64)
LONG_WINDOW = 64  # frames; beyond so many, a body halves them once more

_STEP_SECONDS, _LOWEST_HERTZ, _HIGHEST_SHARE = 0.025, 60, 0.95


def frame_step(rate: float) -> int:
    """The samples from one frame to the next. At a low rate, which is for the least RAM, frames
    do not overlap, and so need no buffer beside the transform's."""
    step = min(round(_STEP_SECONDS * rate), fft.FRAMES[-1])
    return step if rate > 5000 else frame_size(rate)


def streaming_hop(hop: float, length: int, rate: float) -> int:
    """The nearest that a body's strides divide, as it needs in order to stream."""
    unit, frames = 2 * frame_step(rate), length // frame_step(rate)
    while frames > LONG_WINDOW:
        unit, frames = 2 * unit, frames // 2
    return unit * max(1, round(hop / unit))


def frame_size(rate: float) -> int:
    return next((size for size in fft.FRAMES if size >= _STEP_SECONDS * rate), fft.FRAMES[-1])


def mel_edges(rate: float, frame: int, bands: int) -> np.ndarray:
    """Evenly spaced in mels, but never nearer than a bin of the transform."""
    ends = np.log1p(np.array([_LOWEST_HERTZ, _HIGHEST_SHARE * rate / 2]) / 700)
    hertz = 700 * np.expm1(np.linspace(ends[0], ends[1], bands + 2))
    edges = np.round(hertz / rate * frame * fft.EDGE_STEPS)
    least = np.arange(bands + 2) * fft.EDGE_STEPS
    return (np.maximum.accumulate(edges - least) + least).astype(np.uint16)


class Mel(Frames, frozen=True, kw_only=True, tag="mel"):
    """Frames line up with the window's end, so its first few samples may go unused."""

    takes_sound_blocks = True

    frame: int  # samples in one transform
    step: int  # samples from one frame to the next; it divides the hop
    bands: int

    def __post_init__(self) -> None:
        if self.frame not in fft.FRAMES or not 0 < self.step <= self.frame <= self.length:
            raise ValueError("the frames do not suit the window")
        if self.hop % self.step or not 0 < self.bands < 255:
            raise ValueError("the hop is no whole number of frames, or the bands are too many")
        if max(self.length, self.hop) // self.step >= 2**15:
            raise ValueError("the frames are too many")

    @property
    def input(self) -> Tensor:
        return Tensor((self.length, 1), "float32")

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.length - self.frame) // self.step + 1, 1, self.bands

    @property
    def hop_rows(self) -> int:
        return self.hop // self.step

    @property
    def _unused(self) -> int:
        return (self.length - self.frame) % self.step

    def array_types(self) -> ArrayTypes:
        return {"band.edges": ("uint16", (self.bands + 2,))}

    def check(self, arrays: Arrays) -> None:
        fft.check_edges(arrays["band.edges"], self.frame)

    def buffers(self) -> Iterator[Buffer]:
        yield from fft.fft_buffers(self.frame, self.bands)
        yield Buffer("window.state", "int16", (3,), "ram", "window")
        if self.step < self.frame:
            yield Buffer("window.samples", "int16", (self.frame,), "ram", "window")
        yield Buffer("frames", "uint8", self.shape, "ram", "window")

    def tables(self, arrays: Arrays) -> Arrays:
        return fft.fft_tables(self.frame, arrays["band.edges"])

    def frame_codes(self, arrays: Arrays, sounds: np.ndarray) -> np.ndarray:
        """From [sound, sample] to [sound, frame, band], starting with the first sample."""
        samples = sounds.clip(-32768, 32767).astype(np.int16)
        frames = np.lib.stride_tricks.sliding_window_view(samples, self.frame, axis=1)
        powers, bits = fft.bin_powers(frames[:, :: self.step].reshape(-1, self.frame).T)
        levels = fft.levels(fft.band_powers(powers, arrays["band.edges"]), 2 * bits)
        codes = SILENT_CODE + (levels * CODES_PER_DOUBLING + fft.DOUBLING // 2) // fft.DOUBLING
        return np.minimum(codes, 255).astype(np.uint8).T.reshape(len(sounds), -1, self.bands)

    def codes(self, arrays: Arrays, windows: np.ndarray) -> np.ndarray:
        return self.frame_codes(arrays, windows[:, self._unused :]).reshape(len(windows), -1)

    def along(self, arrays: Arrays, samples: np.ndarray) -> np.ndarray:
        return self.frame_codes(arrays, samples[None, self._unused :])[0]

    def runtime(self) -> tuple[str, ...]:
        own = (*fft.RUNTIME, "et_window.h", "et_mel.h", "et_mel.c", "et_convert.c")
        return own if self.kept_output else (*own, *super().runtime())

    def _c_mel(self) -> tuple[CStruct, CStruct]:
        fields = {
            "frames": "$frames",
            "samples": "$window_samples" if self.step < self.frame else "$band_work",
            "state": "$window_state",
            "rows": self.shape[0],
            "hop_rows": self.hop_rows,
            "step": self.step,
            "unused": self._unused,
        }
        return CStruct("et_mel", fields), fft.c_bands(self.frame, self.bands)

    def put(self) -> CCall:
        return CCall("et_mel_put_float", (*self._c_mel(), "index", "value"))

    def put_codes(self) -> CCall:
        return CCall("et_mel_put", (*self._c_mel(), "index", "value"))

    def put_samples(self) -> CCall:
        """Takes int16 from `*samples` up to `end` or a window's end, and moves `*samples` on."""
        return CCall("et_mel_put_samples", (*self._c_mel(), "samples", "end"))

    def reset(self) -> CCall:
        return CCall("et_mel_reset", ("$window_state",))

    def carrying(self) -> CCall:
        return CCall("et_mel_carrying", ("$window_state",))

    def extras(self) -> tuple[Extras, Extras]:
        return Extras(), MEL_CODE

    def work(self, arrays: Arrays) -> Work:
        butterflies = self.shape[0] * self.frame * self.frame.bit_length()
        return {"sound_sample": self.length, "sound_butterfly": butterflies}

    def scalings(self, arrays: Arrays) -> dict[int, tuple[np.generic, np.generic] | None]:
        return {0: None}

    def probes(self, arrays: Arrays) -> np.ndarray:
        return np.random.default_rng(0).normal(0, 3000, (2, self.length)).round().astype(np.float32)

    def describe(self) -> str:
        return f"{self.shape[0]} frames of {self.bands} mel bands"
