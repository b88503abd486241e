"""Augmentation of sound. It changes the mel frames, so those are computed only once."""

import math

import numpy as np

from edgetrain.ops.mel import CODES_PER_DOUBLING, SILENT_CODE
from edgetrain.ops.samples import CODES_PER_UNIT, MIDDLE_CODE
from edgetrain.sparse.body.augment import Augmentation, retimed

_F = np.float32
_DOUBLINGS = CODES_PER_UNIT / CODES_PER_DOUBLING  # of the power, in one unit of a scaled frame
_DECIBEL = 1 / (10 * math.log10(2) * _DOUBLINGS)
_SILENCE = (SILENT_CODE - MIDDLE_CODE) / CODES_PER_UNIT


def _uniform(rng: np.random.Generator, low: float, high: float, count: int) -> np.ndarray:
    return rng.uniform(low, high, (count, 1, 1)).astype(_F)


def _mixed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The powers of two sounds add up."""
    return np.log2(np.exp2(one * _F(_DOUBLINGS)) + np.exp2(other * _F(_DOUBLINGS))) / _F(_DOUBLINGS)


class SoundChanges(Augmentation, frozen=True, tag="sound"):
    shift: float = 0.15  # of the window, either way
    pace: float = 0.18
    pitch: float = 0.04  # of the bands, either way
    gain: float = 14.0  # decibels, either way
    colour: float = 4.0  # decibels: the deviation of a microphone's response
    masks: float = 0.14  # of the bands, and of the frames, at most
    noise: bytes = b""  # frames of the user's own background

    def _voiced(self, count: int, bands: int, rng: np.random.Generator) -> np.ndarray:
        """Matrices that move the bands, as a longer or shorter throat does."""
        at = np.arange(bands, dtype=_F)
        moves = _uniform(rng, -1, 1, count) * _F(self.pitch * bands) * (0.4 + 0.8 * at / bands)
        return np.maximum(1 - np.abs((at + moves).clip(0, bands - 1) - at[:, None]), 0)

    def _responses(self, count: int, bands: int, rng: np.random.Generator) -> np.ndarray:
        """Smooth curves over the bands."""
        waves = np.cos(np.arange(1, 4)[:, None] * np.linspace(0, np.pi, bands))
        sizes = rng.normal(0, self.colour * _DECIBEL, (count, 1, 3)) / np.arange(1, 4)
        return (sizes @ waves).astype(_F)

    def _backgrounds(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Noise some way below each sound's loudest frame: the user's own, or else made up."""
        count, rows, bands = frames.shape
        noise = rng.standard_normal(frames.shape, _F) * _F(2.5 * _DECIBEL)
        noise += 2 * self._responses(count, bands, rng)
        below = _uniform(rng, 22, 75, count)
        if self.noise:
            codes = np.frombuffer(self.noise, np.uint8).reshape(-1, bands)
            at = (rng.integers(len(codes), size=(count, 1)) + np.arange(rows)) % len(codes)
            own, is_own = codes[at] / _F(CODES_PER_UNIT), rng.random((count, 1, 1)) < 0.6
            noise = np.where(is_own, own - own.mean(axis=1).max(axis=1)[:, None, None], noise)
            below = np.where(is_own, _uniform(rng, 8, 40, count), below)
        return noise + (frames.max(axis=(1, 2), keepdims=True) - below * _F(_DECIBEL))

    def _masked(self, frames: np.ndarray, axis: int, rng: np.random.Generator) -> np.ndarray:
        """Some neighbouring frames or bands give way to their mean."""
        count, size = len(frames), frames.shape[axis]
        at = np.expand_dims(np.arange(size), (0, 3 - axis))
        is_hidden = np.abs(at - _uniform(rng, 0, size, count)) < _uniform(
            rng, -0.25 * self.masks * size, 0.5 * self.masks * size, count
        )
        return np.where(is_hidden, frames.mean(axis=axis, keepdims=True), frames)

    def __call__(self, maps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count, rows, _, bands = maps.shape
        frames = retimed(maps[:, :, 0], self.shift * rows, self.pace, rng)
        frames = frames @ self._voiced(count, bands, rng) + self._responses(count, bands, rng)
        frames = _mixed(frames, self._backgrounds(frames, rng))
        frames += _uniform(rng, -1, 1, count) * _F(self.gain * _DECIBEL)
        frames = self._masked(self._masked(frames, 1, rng), 2, rng)
        return np.maximum(frames, _F(_SILENCE))[:, :, None]

    def describe(self) -> str:
        return f"shifts, pace, pitch, gain, masks and {'your' if self.noise else 'made-up'} noise"
