"""From sounds of any length to windows: a clip gives one, and a long recording many."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from edgetrain.data.class_folders import Labelled
from edgetrain.data.collect import gather
from edgetrain.data.dataset import Dataset
from edgetrain.data.labels import is_normal
from edgetrain.data.notes import Origin
from edgetrain.data.request import Request
from edgetrain.data.row_file import RowFile
from edgetrain.data.rows import Block, Rows
from edgetrain.data.sounds.clips import Sounds, Survey
from edgetrain.data.sounds.decoding import LOWEST_RATE
from edgetrain.data.sounds.speakers import speakers_of
from edgetrain.data.sounds.takes import as_samples, as_windows
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import MAX_WIDTH, Schema, Window
from edgetrain.ops.mel import frame_step

_USUAL_RATE, _HIGHEST_RATE = 16_000, 48_000
_SHORTEST, _LONGEST_CLIP = 0.3, 1.5  # seconds
_HOPS = 5  # in a window
_CLIP_WINDOWS = 2  # a sound up to so long is a clip
_PAUSE = 300  # times less power than a recording's loudest window: 25 dB
_FEW_RECORDINGS, _PART_WINDOWS = 5, 4
_ENOUGH_SPEAKERS = 20


def _chosen_window(found: Survey, request: Request) -> Window:
    options = request.options
    rate = round(options.rate or min(_USUAL_RATE, found.rates.most_common(1)[0][0]))
    if not LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise OptionError(
            f"--rate is out of range for sound; give {LOWEST_RATE} to {_HIGHEST_RATE}"
        )
    clips = [seconds for seconds in found.seconds if seconds <= _LONGEST_CLIP]
    seconds = math.ceil(10 * np.quantile(clips, 0.95) - 0.3) / 10 if clips else 1
    seconds = max(_SHORTEST, seconds) if len(clips) > 0.75 * len(found.seconds) else 1
    length = options.window.samples(rate) if options.window else round(seconds * rate)
    step, least = frame_step(rate), math.ceil(_SHORTEST * rate / 1.5)
    hop = options.hop.samples(rate) if options.hop else length / _HOPS
    if length < least or max(length, hop + step) > MAX_WIDTH:
        raise OptionError(
            f"--window or --hop is out of range at {rate} Hz; "
            f"give {least / rate:.1f}s to {math.floor(10 * (MAX_WIDTH - step) / rate) / 10}s"
        )
    return Window(length, step * max(1, round(hop / step)), float(rate))


def _padded(samples: np.ndarray, window: Window) -> np.ndarray:
    """A short clip lies in the middle of its window, to the nearest hundredth of a second."""
    missing, unit = max(0, window.length - len(samples)), round((window.rate or 0) / 100) or 1
    before = missing // (2 * unit) * unit
    return np.pad(samples, (before, missing - before), constant_values=round(samples.mean()))


def _starts(samples: np.ndarray, window: Window, has_label: bool) -> np.ndarray:
    """A clip's loudest window; else one at every hop, but a label is not for a long pause."""
    length = window.length
    if len(samples) == length:
        return np.zeros(1, np.int64)
    sums = np.append(0, np.cumsum((samples - samples.mean()) ** 2))
    powers = sums[length:] - sums[:-length]
    if len(samples) <= _CLIP_WINDOWS * length:
        nearly = np.flatnonzero(powers >= 0.98 * powers.max())
        return nearly[len(nearly) // 2 :][:1]
    starts = np.arange(0, len(powers), max(window.hop, length // 2) if has_label else window.hop)
    return starts[powers[starts] * _PAUSE >= powers[starts].max()] if has_label else starts


def _with_labels(sounds: Sounds, request: Request, is_new: bool) -> tuple[Sequence[Labelled], bool]:
    """The files to read, and whether their labels are read too."""
    for flag in ("ignore", "group", "ahead", "channels", "shape", "size", "grey", "label"):
        if getattr(request.options, flag):
            raise OptionError(
                f"--{flag} is not for sounds, which {sounds.name} holds; leave it out"
            )
    labels, files = {sound.label for sound in sounds.files}, sounds.files
    targets = request.targets and (
        request.task != "anomaly" or bool(request.normal) or any(map(is_normal, labels))
    )
    if targets and "" in labels and len(labels) > 1:
        loose = [sound.file for sound in files if not sound.label]
        message = f"passed over {len(loose):,} sounds in no class's folder, such as {loose[0]}"
        request.warn("passed-over", sounds.name, message)
        files = [sound for sound in files if sound.label]
    if targets and is_new and len(labels) == 1 and request.task != "anomaly":
        raise DataError(
            f"the sounds of {sounds.name} are all of one class; put them into a folder for each "
            "class, or pass --task anomaly"
        )
    return files, targets


def _speakers(
    name: str, files: Sequence[Labelled], request: Request, is_new: bool
) -> dict[str, str]:
    """By file. One alone cannot be held out, and so is no group."""
    speakers = speakers_of(files)
    count = len({*speakers} - {""})
    if is_new and count > 1:
        request.tell(
            "speakers", name, f"The names show {count:,} speakers; splits keep each whole."
        )
    if is_new and 0 < count < _ENOUGH_SPEAKERS:
        request.warn(
            "few-speakers",
            name,
            f"{name} has only {count} speaker{'s' * (count > 1)}, too few for a model to "
            f"understand others well; record {_ENOUGH_SPEAKERS} or more if others are to use it",
        )
    pairs = zip(files, speakers, strict=True)
    return {sound.file.place: speaker for sound, speaker in pairs if count > 1}


def sound_windows(
    sounds: Sounds,
    request: Request,
    model: Schema | None,
    adapt: Callable[[Schema], Schema] | None = None,
) -> Dataset:
    """As the `model` takes them, or else as suits them. Each file is a take."""
    if model and not (model.window and model.window.rate and model.channels == 1):
        raise DataError(f"{sounds.name} holds sound, which the model does not take; give its data")
    files, targets = _with_labels(sounds, request, not model)
    found = Survey(sounds.name, files, request)
    window = (model and model.window) or _chosen_window(found, request)
    speakers = _speakers(sounds.name, found.files, request, not model)
    recordings = Counter(sound.label for sound in found.files)
    samples, edges, starts = RowFile(np.int16, 1), [0], []

    def blocks() -> Iterator[Block]:
        """A row for each take. The samples go to their own file meanwhile."""
        for sound, clip in found.clips(round(window.rate or 0)):
            place = sound.file.place
            # A class of a few long recordings is cut up, so that some of it can be held out.
            is_cut = not model and recordings[sound.label] < _FEW_RECORDINGS
            parts = max(1, is_cut * len(clip) // (_PART_WINDOWS * window.length))
            for n, part in enumerate(np.array_split(clip, parts)):
                take = _padded(part, window)
                starts.append(samples.rows + _starts(take, window, targets))
                samples.append(take)
                edges.append(samples.rows)
                y = np.array([[sound.label] * targets], str)
                group = np.array([speakers.get(place) or f"{place} {n}"])
                yield Block(
                    np.zeros((1, 1)), y, group, lines=np.ones(1, int), file=Origin(place, "sound")
                )

    takes = gather(Rows(sounds.name, blocks(), targets=("label",)), request)
    if model:
        schema = adapt(takes.describe(request.options.task)) if adapt else model
    else:
        own = takes.describe(request.task or "classify")
        schema = replace(own.with_window(window), is_sound=True)
        request.tell(
            "recordings",
            sounds.name,
            f"Read {len(takes.files):,} sounds, {samples.rows / (window.rate or 1):,.0f} s at "
            f"{window.rate:g} Hz; --window {window.length} --hop {window.hop}.",
        )
    each = as_samples(takes.as_dataset(schema.per_sample), schema, samples, np.array(edges))
    data = as_windows(each, np.array(edges), schema, np.concatenate(starts))
    return dataclasses.replace(data, is_rate_open=not (model or request.options.rate))
