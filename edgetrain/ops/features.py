"""Features of a window, in whole numbers: the arithmetic of the C runtime, bit for bit."""

import numpy as np

from edgetrain.ops.feature_names import GROUPS, KINDS, KINDS_PER_CHANNEL
from edgetrain.ops.op import Arrays

SAMPLE_MAX = 32767
HANN = np.array([0, 19, 64, 109, 128, 109, 64, 19])  # in 128ths
_RAW_PARTS = len(GROUPS["raw"])


def stored_samples(
    windows: np.ndarray, offset: np.ndarray, scale: np.ndarray, merge: int
) -> np.ndarray:
    """What the chip keeps of each window, as [window, channel, sample]."""
    samples, limit = windows.reshape(len(windows), -1, len(offset)), SAMPLE_MAX // merge
    with np.errstate(over="ignore"):
        scaled = (samples[:, samples.shape[1] % merge :].astype(np.float32) - offset) * scale
    codes = scaled.clip(-limit, limit).astype(np.int64)
    return codes.reshape(len(windows), -1, merge, len(offset)).sum(axis=2).transpose(0, 2, 1)


def _logarithm(power: np.ndarray) -> np.ndarray:
    """256 for each doubling, in straight pieces; below 512 the value itself, as a noise floor."""
    halvings = np.zeros_like(power)
    for step in (32, 16, 8, 4, 2, 1):
        halvings += step * (power >> (halvings + step) >= 256)
    return (halvings << 8) + (power >> halvings)


def _band_power(centred: np.ndarray, band: int) -> np.ndarray:
    """Welch's method with eight samples a segment, about the frequency rate * band / 8."""
    if centred.shape[1] < len(HANN):
        return np.zeros(len(centred), np.int64)
    segments = np.lib.stride_tricks.sliding_window_view(centred, len(HANN), axis=1)[:, ::4]
    _, y1, y2, y3, y4, y5, y6, y7 = ((segments * HANN) >> 4).transpose(2, 0, 1)
    if band == 4:
        real, imaginary = y2 + y4 + y6 - y1 - y3 - y5 - y7, 0
    elif band == 2:
        real, imaginary = y4 - y2 - y6, y1 - y3 + y5 - y7
    else:
        diagonal = 181 if band == 1 else -181  # 256 cos(45 degrees)
        real = ((y1 - y3 - y5 + y7) * diagonal >> 8) - y4
        imaginary = ((y1 + y3 - y5 - y7) * diagonal >> 8) + y2 - y6
    return (real**2 + imaginary**2).sum(axis=1)


def _octave_power(samples: np.ndarray, octave: int) -> np.ndarray:
    """Of a Haar wavelet: each octave is half the frequency of the last, from rate / 8 down."""
    half = 2 << octave
    pairs = samples.shape[1] // (2 * half)
    halves = samples[:, : pairs * 2 * half].reshape(len(samples), pairs, 2, half).sum(axis=3)
    return ((halves[..., 0] - halves[..., 1]) ** 2).sum(axis=1)


def _feature(samples: np.ndarray, kind: str) -> np.ndarray:
    """Sums stand for means: scaling the network's inputs divides them anyway."""
    count, name = samples.shape[1], kind.rstrip("0123456789")
    number = int(kind[len(name) :] or 0)
    if name in ("spread", "band"):
        samples = samples - (samples + SAMPLE_MAX).sum(axis=1, keepdims=True) // count + SAMPLE_MAX
    match name:
        case "mean":
            return samples.sum(axis=1)
        case "spread":
            return np.abs(samples).sum(axis=1) >> 1
        case "minimum":
            return samples.min(axis=1)
        case "maximum":
            return samples.max(axis=1)
        case "change":
            return np.abs(np.diff(samples)).sum(axis=1) >> 1
        case "band":
            return _logarithm(_band_power(samples, number))
        case "octave":
            return _logarithm(_octave_power(samples, number))
    return samples[:, (number - 1) * count // _RAW_PARTS : number * count // _RAW_PARTS].sum(axis=1)


def compute_features(samples: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The features `numbers` of `stored_samples`, as [window, feature]."""
    channels, kinds = np.divmod(numbers, KINDS_PER_CHANNEL)
    result = np.empty((len(samples), len(numbers)), np.int64)
    for kind in np.unique(kinds):
        chosen = samples[:, channels[kinds == kind]]
        values = _feature(chosen.reshape(-1, samples.shape[2]), KINDS[kind])
        result[:, kinds == kind] = values.reshape(len(samples), -1)
    return result


def of_windows(windows: np.ndarray, arrays: Arrays, merge: int) -> np.ndarray:
    """The features that a model's arrays name, from windows in the data's own units."""
    samples = stored_samples(windows, arrays["channel.offset"], arrays["channel.scale"], merge)
    return compute_features(samples, arrays["input.column"])


def integer_scaling(offset: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An int8 model's scaling of its features as the chip holds it: the scale in 2^-24ths."""
    whole_offset = np.round(offset.astype(np.float64)).clip(-(2**31) + 1, 2**31 - 1)
    whole_scale = np.round(scale.astype(np.float64) * 2**24).clip(0, 2**32 - 1)
    return whole_offset.astype(np.int32), whole_scale.astype(np.uint32)


def feature_codes(features: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> np.ndarray:
    whole_offset, whole_scale = integer_scaling(offset, scale)
    scaled = np.maximum(features - whole_offset, 0).astype(np.uint64) * whole_scale
    return ((np.minimum(scaled, 255 << 24) + (1 << 23)) >> 24).astype(np.uint8)
