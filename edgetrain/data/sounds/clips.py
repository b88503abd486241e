"""Finding the sounds in a folder or zip, and reading those that are whole."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from edgetrain.data.class_folders import Labelled, labelled_parts
from edgetrain.data.opening import File
from edgetrain.data.request import Request
from edgetrain.data.sounds.decoding import SUFFIXES, decode, survey
from edgetrain.data.tables.kinds import words_of
from edgetrain.errors import DataError

_MAY_BE_SILENT = {"silence", "silent", "quiet", "noise", "background", "idle"}


@dataclass(frozen=True)
class Sounds:
    """A part of some data: to train on, or to test on."""

    name: str
    files: Sequence[Labelled]


def is_sound_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def holds_sounds(files: Mapping[PurePosixPath, File], tables: int) -> bool:
    """Sounds may have lists beside them, and a phone's recordings one sound each."""
    sounds = sum(is_sound_file(path.name) for path in files)
    return sounds > 2 * tables and sounds > len(files) / 10


def sound_parts(
    source: File, files: Mapping[PurePosixPath, File], request: Request
) -> list[Sounds]:
    paths = [path for path in files if is_sound_file(path.name)]
    return [Sounds(source.place, part) for part in labelled_parts(source, files, paths, request)]


@contextmanager
def _skipped_if_allowed(file: File, request: Request) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if request.options.missing == "refuse":
            raise DataError(f"{error}, or skip it with --missing drop") from error
        request.warn("unreadable", file, f"skipped: {error}")


class Survey:
    """What the files' headers say. `files` are those that seem whole."""

    def __init__(self, name: str, files: Sequence[Labelled], request: Request) -> None:
        self._name, self._request = name, request
        self.files: list[Labelled] = []
        self.seconds: list[float] = []
        self.rates = Counter[int]()
        for sound in files:
            with _skipped_if_allowed(sound.file, request):
                samples, rate = survey(sound.file)
                self.files.append(sound)
                self.seconds.append(samples / rate)
                self.rates[rate] += 1
        if not self.files:
            raise DataError(f"{name} holds no sound that can be read; record it again")

    def _note_rates(self, rate: int) -> None:
        others = sorted(self.rates.keys() - {rate})
        if not others:
            return
        count, listed = sum(self.rates[each] for each in others), ", ".join(map(str, others[:5]))
        message = f"Resampled {count:,} of {len(self.files):,} sounds from {listed} to {rate} Hz."
        self._request.tell("resampled", self._name, message)
        if others[0] < 0.75 * rate:
            self._request.warn(
                "mixed-rates",
                self._name,
                f"{self._name} has sounds at {others[0]} Hz, which lack the high tones that "
                f"{rate} Hz keeps; train with --rate {others[0]}, or record them again",
            )

    def clips(self, rate: int) -> Iterator[tuple[Labelled, np.ndarray]]:
        """Silence is a fault, except in a class for it. Where no labels are read, it is named."""
        request = self._request
        self._note_rates(rate)
        for sound in self.files:
            with _skipped_if_allowed(sound.file, request):
                samples = decode(sound.file, rate)
                is_silent = int(samples.max()) - int(samples.min()) <= 2  # dither at most
                if is_silent and not _MAY_BE_SILENT & {*words_of(sound.label)}:
                    if request.targets or request.options.missing != "refuse":
                        raise DataError(f"{sound.file} is silent; check the microphone")
                    request.warn("silent", sound.file, f"{sound.file} is silent")
                yield sound, samples
