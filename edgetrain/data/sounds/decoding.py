"""From a sound file of any rate, depth and channels to one channel of int16 values."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from edgetrain.data.opening import File
from edgetrain.errors import DataError

SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3")
LOWEST_RATE, HIGHEST_RATE = 1000, 768_000

_LONGEST_MINUTES, _MOST_FRAMES = 45, 1 << 27
_FULL_SCALE = 32768
_BLOCK, _LONGEST_PAGE = 1 << 18, 1 << 17
# libsndfile reads what there is of a cut-off file, and says so only in its log.
_SHORT_CHUNK = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.M)
_UNKNOWN_SIZE = 0x7FFF0000  # and above: what a program that writes to a pipe puts in the header
_DAMAGE = (RuntimeError, OSError, EOFError, zlib.error, zipfile.BadZipFile)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import soundfile

    if not file.size:
        raise DataError(f"{file} is empty; record it again")
    try:
        with file.open() as stream:
            content = stream if file.path else io.BytesIO(stream.read())
            with soundfile.SoundFile(content) as sound:
                yield sound
    except _DAMAGE as error:
        raise DataError(f"{file} is cut off, or no WAV, FLAC or Ogg; save it again") from error


def _has_last_page(file: File) -> bool:
    """An Ogg page has 27 bytes of header and then the sizes of its parts. The last is flagged."""
    with file.open() as stream:
        stream.seek(max(0, file.size - _LONGEST_PAGE))
        page = b"".join(stream.read().rpartition(b"OggS\0")[1:])
    if len(page) < 27 or not page[5] & 4:
        return False
    return len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


def _is_cut_off(file: File, sound: Any) -> bool:
    if sound.format == "OGG":
        return not _has_last_page(file)
    chunk = _SHORT_CHUNK.search(sound.extra_info)
    return bool(chunk and int(chunk[2]) + 1 < int(chunk[1]) < _UNKNOWN_SIZE)


def survey(file: File) -> tuple[int, int]:
    """Its samples and their rate, from its header."""
    with _opened(file) as sound:
        if _is_cut_off(file, sound):
            raise DataError(f"{file} is cut off; copy it again")
        if not sound.frames:
            raise DataError(f"{file} is empty; record it again")
        if not LOWEST_RATE <= sound.samplerate <= HIGHEST_RATE:
            raise DataError(
                f"{file} has {sound.samplerate:,} samples a second; "
                f"save it with {LOWEST_RATE:,} to {HIGHEST_RATE:,}"
            )
        if sound.frames > min(_MOST_FRAMES, _LONGEST_MINUTES * 60 * sound.samplerate):
            raise DataError(f"{file} is too long; cut it into parts of 10 minutes")
        return sound.frames, sound.samplerate


def resampled(samples: np.ndarray, rate: int, wanted: int) -> np.ndarray:
    """As int16, from values in those units."""
    if rate != wanted:
        from scipy.signal import resample_poly

        common = math.gcd(rate, wanted)
        floats = samples.astype(np.float32)
        samples = resample_poly(floats, wanted // common, rate // common, padtype="mean")
    return np.rint(samples).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)


def decode(file: File, rate: int) -> np.ndarray:
    """The mean of its channels, at `rate`. `survey` has passed it."""
    with _opened(file) as sound, np.errstate(over="ignore", invalid="ignore"):
        own_rate, parts = sound.samplerate, [np.zeros(0, np.float32)]
        while len(block := sound.read(_BLOCK, "float32", always_2d=True)):
            parts.append(block.mean(axis=1))
    if not len(samples := np.concatenate(parts)) or not np.isfinite(samples).all():
        raise DataError(f"{file} is damaged; save it again")
    # A script may save whole numbers as floats, where 1 should be the loudest.
    is_unscaled = np.abs(samples).max() > 16
    return resampled(samples if is_unscaled else samples * _FULL_SCALE, own_rate, rate)
