"""The power in bands of frequencies, in whole numbers: et_fft.c, bit for bit.

Arrays here are [sample in the frame, frame], so that each step works on long rows.
"""

from collections.abc import Iterator

import numpy as np

from edgetrain.memory.plan import Buffer, Extras
from edgetrain.ops.op import Arrays, CStruct

FRAMES = tuple(1 << bits for bits in range(4, 11))  # the sizes that a frame can have
EDGE_STEPS = 16  # of a band's edge, from one bin of the transform to the next
DOUBLING = 256  # what twice the power adds to a level
LEVEL_OF_ONE = 4 * DOUBLING  # of a sine wave that has the amplitude 1, in the middle of a band
RUNTIME = ("et_complex.h", "et_fft.h", "et_fft.c")
FFT_CODE = Extras(flash=4608, stack=128)

_ONE = 1 << 15


def _sines(frame: int) -> np.ndarray:
    """A quarter of a wave."""
    return np.round((_ONE - 1) * np.sin(2 * np.pi * np.arange(frame // 4 + 1) / frame)).astype(
        np.int16
    )


def _turns(frame: int) -> tuple[np.ndarray, np.ndarray]:
    """Cosine and sine of each angle, as columns."""
    quarter = _sines(frame).astype(np.int32)
    half = np.concatenate([quarter[:-1], quarter[:0:-1]])
    sine = np.concatenate([half, -half])[:, None]
    return np.roll(sine, -frame // 4), sine


def bit_length(values: np.ndarray) -> np.ndarray:
    return np.frexp(values.astype(np.float64))[1]


def _half_turned_back(
    real: np.ndarray, imaginary: np.ndarray, cosine: np.ndarray, sine: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return (
        real * cosine + imaginary * sine + _ONE >> 16,
        imaginary * cosine - real * sine + _ONE >> 16,
    )


def _transform(real: np.ndarray, imaginary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The complex transform, divided by its size, in bit-reversed order."""
    (size, count), span = real.shape, len(real)
    cosine, sine = _turns(2 * size)
    while span >= 4:
        (ar, br, cr, dr), (ai, bi, ci, di) = (
            part.reshape(-1, 4, span // 4, count).swapaxes(0, 1) for part in (real, imaginary)
        )
        sr, si, tr, ti = ar + cr, ai + ci, br + dr, bi + di
        ur, ui, vr, vi = ar - cr, ai - ci, bi - di, dr - br
        ar[...], ai[...] = sr + tr + 2 >> 2, si + ti + 2 >> 2
        for turns, to_real, to_imaginary, x, y in (
            (2, br, bi, sr - tr, si - ti),
            (1, cr, ci, ur + vr, ui + vi),
            (3, dr, di, ur - vr, ui - vi),
        ):
            if span == 4:
                to_real[...], to_imaginary[...] = x + 2 >> 2, y + 2 >> 2
            else:
                angles = np.arange(span // 4) * turns * (2 * size // span)
                turn = cosine[angles], sine[angles]
                to_real[...], to_imaginary[...] = _half_turned_back(x >> 1, y >> 1, *turn)
        span //= 4
    for part in (real, imaginary) if span == 2 else ():
        part[::2], part[1::2] = part[::2] + part[1::2] >> 1, part[::2] - part[1::2] >> 1
    return real, imaginary


def bin_powers(
    frames: np.ndarray, least_bits: np.ndarray | int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The powers of bins 1 up to half the frame, and the bits that each frame's samples took.

    A frame loses its mean, is scaled from those bits to 14, and gets a Hann window.
    """
    frame, half = len(frames), len(frames) // 2
    cosine, sine = _turns(frame)
    centred = frames.astype(np.int32, order="C")
    centred -= centred.sum(axis=0, dtype=np.int32) // frame
    bits = np.maximum(bit_length(np.abs(centred).max(axis=0)), least_bits).astype(np.int32)
    scaled = centred * (_ONE // 2 - np.sign(cosine) * (np.abs(cosine) >> 1)) >> bits + 1
    real, imaginary = _transform(scaled[::2].copy(), scaled[1::2].copy())
    places = np.arange(half).reshape([2] * (half.bit_length() - 1)).T.ravel()
    bins = np.arange(1, half)
    own, mirror, cosine, sine = places[bins], places[half - bins], cosine[bins], sine[bins]
    ar, ai, br, bi = real[own], imaginary[own], real[mirror], imaginary[mirror]
    odd_real, odd_imaginary = _half_turned_back(ar - br, ai + bi, cosine, sine)
    x, y = ar + br + 2 * odd_imaginary, ai - bi - 2 * odd_real
    return x * x + y * y, bits


def rising_weights(edges: np.ndarray) -> np.ndarray:
    """For each bin between the outer edges, how far up its slope it lies, in 65,536ths."""
    edges = edges.astype(np.int64)
    ends = edges // EDGE_STEPS
    slopes = np.repeat(np.arange(len(edges) - 1), np.diff(ends))
    places = np.arange(ends[0] + 1, ends[-1] + 1) * EDGE_STEPS
    return (places - edges[slopes]) * ((2**32 - 1) // np.diff(edges))[slopes] >> 16


def band_powers(powers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Band n is a triangle, which rises from edge n to the next and falls to the one after."""
    ends = edges.astype(np.int64) // EDGE_STEPS  # bin n + 1 is row n of `powers`
    weights = rising_weights(edges)
    powers = powers[ends[0] : ends[-1]].astype(np.int64)
    shares = powers * weights[:, None] >> 16
    totals, rising = (np.add.reduceat(each, ends[:-1] - ends[0]) for each in (powers, shares))
    return rising[:-1] + (totals - rising)[1:]


def levels(powers: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """The logarithm of power * 2^exponent, where the exponent is twice the samples' bits."""
    whole = bit_length(powers + 1).astype(np.int64) - 1
    part = (powers + 1 << 8 >> whole) - 256
    curve = (part * (256 - part) >> 6) * 22 >> 8
    return np.maximum((whole + exponent - 28) * DOUBLING + part + curve + LEVEL_OF_ONE, 0)


def check_edges(edges: np.ndarray, frame: int) -> None:
    """Raises ValueError unless each slope has a bin of the transform."""
    if (np.diff(edges.astype(np.int64) // EDGE_STEPS) < 1).any() or (
        edges[-1] >= frame // 2 * EDGE_STEPS
    ):
        raise ValueError("band.edges is out of order or range")


def fft_buffers(frame: int, bands: int) -> Iterator[Buffer]:
    yield Buffer("band.sine", "int16", (frame // 4 + 1,), "flash", "spectrum")
    yield Buffer("band.edges", "uint16", (bands + 2,), "flash", "spectrum")
    yield Buffer("band.work", "int16", (frame,), "ram", "window")


def fft_tables(frame: int, edges: np.ndarray) -> Arrays:
    return {"band.sine": _sines(frame), "band.edges": edges}


def c_bands(frame: int, bands: int) -> CStruct:
    buffers = {name: f"$band_{name}" for name in ("sine", "edges", "work")}
    return CStruct("et_bands", buffers | {"frame": frame, "count": bands})
