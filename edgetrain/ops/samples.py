"""The front of a convolutional model of recordings: the window's samples, a byte each."""

from collections.abc import Iterator

import numpy as np

from edgetrain.memory.plan import Buffer, Extras
from edgetrain.memory.speed import Work
from edgetrain.ops.op import Arrays, ArrayTypes, CCall, CStruct, Front, Tensor, Twin, flash_buffers
from edgetrain.ops.scale import unscaled

MIDDLE_CODE, CODES_PER_UNIT = 128, 32  # a byte spans four units either side of zero
FINE_CODES = 32  # of a sample's int16 code, in one step of its byte
_SAMPLES_CODE = Extras(flash=1536, stack=48)


class Frames(Front, frozen=True, kw_only=True):
    """A front that keeps a map of bytes, in its buffer `frames`, with a row for each moment.

    The first convolution of an int8 model reads them where they lie.
    """

    length: int  # samples in a window
    hop: int  # samples from one window to the next

    @property
    def shape(self) -> tuple[int, int, int]:
        raise NotImplementedError

    def codes(self, arrays: Arrays, windows: np.ndarray) -> np.ndarray:
        """The bytes, [window, value], for windows in the data's own units."""
        raise NotImplementedError

    @property
    def output(self) -> Tensor:
        return Tensor(self.shape, self.dtype)

    @property
    def kept_output(self) -> str | None:
        return "frames" if self.precision == "int8" else None

    def twin(self, arrays: Arrays) -> Twin:
        if self.precision == "int8":
            return lambda x: self.codes(arrays, x)
        return lambda x: (self.codes(arrays, x) - np.float32(MIDDLE_CODE)) / CODES_PER_UNIT

    def runtime(self) -> tuple[str, ...]:
        return ("et_window.h", "et_samples.h", "et_samples_float.c", "et_samples.c", "et_convert.c")

    def calls(self) -> tuple[CCall, ...]:
        widening = CCall("et_frames_to_float", ("$frames", self.output.size, "$out"))
        return () if self.kept_output else (widening,)


class Samples(Frames, frozen=True, kw_only=True, tag="samples"):
    channels: int
    merge: int = 1  # samples that are averaged into one row

    def __post_init__(self) -> None:
        if not 0 < self.merge <= min(self.length, 255) or self.hop % self.merge:
            raise ValueError("the samples cannot be merged so")

    @property
    def input(self) -> Tensor:
        return Tensor((self.length, self.channels), "float32")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.length // self.merge, 1, self.channels

    def array_types(self) -> ArrayTypes:
        return dict.fromkeys(("channel.offset", "channel.scale"), ("float32", (self.channels,)))

    def buffers(self) -> Iterator[Buffer]:
        yield from flash_buffers(self.array_types(), "scaling")
        yield Buffer("window.state", "int32", (1 + self.channels,), "ram", "window")
        yield Buffer("frames", "uint8", self.shape, "ram", "window")

    @np.errstate(over="ignore")
    def codes(self, arrays: Arrays, windows: np.ndarray) -> np.ndarray:
        samples = windows.reshape(len(windows), -1, self.channels)[:, self.length % self.merge :]
        fine = (samples.astype(np.float32) - arrays["channel.offset"]) * arrays["channel.scale"]
        fine = fine.clip(-32767, 32767).astype(np.int32)
        sums = fine.reshape(len(windows), -1, self.merge, self.channels).sum(axis=2)
        step = self.merge * FINE_CODES
        codes = (sums + step // 2) // step + MIDDLE_CODE
        return codes.clip(0, 255).astype(np.uint8).reshape(len(windows), -1)

    def _c_samples(self) -> CStruct:
        sizes = {name: getattr(self, name) for name in ("channels", "length", "hop", "merge")}
        return CStruct("et_samples", {"frames": "$frames", "state": "$window_state"} | sizes)

    def put(self) -> CCall:
        arguments = self._c_samples(), "$channel_offset", "$channel_scale", "index", "value"
        return CCall("et_samples_put_float", arguments)

    def put_codes(self) -> CCall:
        return CCall("et_samples_put", (self._c_samples(), "index", "value"))

    def reset(self) -> CCall:
        return CCall("et_samples_reset", (self._c_samples(),))

    def extras(self) -> tuple[Extras, Extras]:
        return Extras(), _SAMPLES_CODE

    def work(self, arrays: Arrays) -> Work:
        return {"frame_value": self.input.size, "merged_value": self.input.size * (self.merge > 1)}

    def scalings(self, arrays: Arrays) -> dict[int, tuple[np.generic, np.generic] | None]:
        return dict(enumerate(zip(arrays["channel.offset"], arrays["channel.scale"], strict=True)))

    def probes(self, arrays: Arrays) -> np.ndarray:
        codes = np.random.default_rng(0).uniform(-2000, 2000, (2, *self.input.shape))
        return unscaled(codes, arrays["channel.offset"], arrays["channel.scale"]).reshape(2, -1)

    def describe(self) -> str:
        return "the samples" if self.merge == 1 else f"the mean of every {self.merge} samples"
