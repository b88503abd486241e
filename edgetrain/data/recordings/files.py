"""Finding the recordings in a folder or zip, with the label and part that each belongs to."""

import io
import re
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec

from edgetrain.data.arrays import reading
from edgetrain.data.opening import File, readable
from edgetrain.data.request import Request
from edgetrain.data.tables.kinds import words_of
from edgetrain.errors import DataError

MAX_UNPACKED_BYTES = 8 << 30
MAX_FILES = 200_000

Files = dict[PurePosixPath, File]

_RECORDING = re.compile(
    r"(?!readme|license|sources|~\$).*\.(csv|tsv|txt|dat|log|jsonl?|ndjson|npy|cbor|xlsx?|ods)(\.gz)?",
    re.I,
)
_PARTS = {"training": False, "train": False, "testing": True, "test": True}  # is it for testing?
_ACCELEROMETER = re.compile(r"[a-z]*accelerometer[a-z]*|acceleration|(?<![a-z])acc(?:el)?(?![a-z])")


class LabelledRange(msgspec.Struct, rename="camel"):
    start_index: int
    end_index: int  # inclusive
    label: str


class _Label(msgspec.Struct):
    label: str | None = None
    labels: list[LabelledRange] | None = None


class _Listed(msgspec.Struct):
    path: str
    category: str = ""
    label: _Label = msgspec.field(default_factory=_Label)


class _InfoLabels(msgspec.Struct):
    files: list[_Listed]


class Recording(NamedTuple):
    file: File
    label: str | list[LabelledRange] | None
    is_test: bool = False
    is_listed: bool = False  # in info.labels, so that it must not be passed over


def name_label(name: str) -> str:
    """Edge Impulse names a file label.id.csv."""
    return name.split(".")[0]


def _members(source: File, room: int) -> Files:
    with reading(source, "a zip file"):
        if source.path:
            archive = zipfile.ZipFile(source.path)
        else:
            with source.open() as packed:
                archive = zipfile.ZipFile(io.BytesIO(packed.read()))
    members = [member for member in archive.infolist() if member.filename[-1:] not in "/"]
    if sum(member.file_size for member in members) > room:
        raise DataError(f"{source} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB; unpack it first")
    if any(member.flag_bits & 1 for member in members):
        raise DataError(f"{source} has a password; unpack it first")
    return {
        (path := PurePosixPath(member.filename)): File(
            f"{source}/{path}", path.name, partial(archive.open, member), member.file_size
        )
        for member in members
    }


def _visible(source: File, files: Files) -> Files:
    if len(files) > MAX_FILES:
        raise DataError(f"{source} holds over {MAX_FILES:,} files; join them into fewer")
    return {
        path: file
        for path, file in sorted(files.items(), key=lambda item: item[0])
        if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    }


def contents(source: File) -> Files:
    """Where there is nothing but zips, as a phone exports them, each counts as a folder."""
    if source.path and source.path.is_dir():
        found = zip(
            range(MAX_FILES + 1),
            filter(lambda p: p.is_file(), source.path.rglob("*")),
            strict=False,
        )
        files = {
            PurePosixPath(readable(p.relative_to(source.path))): File.on_disk(p) for _, p in found
        }
    else:
        files = _members(source, MAX_UNPACKED_BYTES)
    files, room = _visible(source, files), MAX_UNPACKED_BYTES
    if not any(_RECORDING.fullmatch(path.name) for path in files):
        for path, file in [item for item in files.items() if item[1].suffix == ".zip"]:
            inner = _members(File(file.place, file.name, file.open), room)
            room -= sum(member.size for member in inner.values())
            files |= {path.parent / path.name[:-4] / name: inner[name] for name in inner}
    return _visible(source, files)


def _listed(files: Mapping[PurePosixPath, File]) -> dict[PurePosixPath, _Listed]:
    listed: dict[PurePosixPath, _Listed] = {}
    for path, file in files.items():
        if path.name == "info.labels":
            with (
                reading(file, "an Edge Impulse list of labels", msgspec.DecodeError),
                file.open() as f,
            ):
                info = msgspec.json.decode(f.read(), type=_InfoLabels)
            listed |= {path.parent / entry.path: entry for entry in info.files}
    return listed


def _one_sensor(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """A phone writes a file for each sensor, often with the same column names in all. So beside an
    accelerometer's file, no other is a take."""
    words = {
        path: found[0] for path in paths if (found := _ACCELEROMETER.search(path.stem.lower()))
    }
    plainest = min(words.values(), key=lambda w: ("accelerometer" not in w, len(w)), default="")
    chosen = {path for path, word in words.items() if word == plainest}
    folders = {path.parent for path in chosen}
    if (
        "accelerometer" not in plainest
        and len(folders) < 2
        and len(set(_labels_by_place(sorted(chosen)))) < 2
    ):
        return paths  # a class may be called acceleration
    bare = {path.parent for path in chosen if path.stem.lower() == plainest}
    chosen = {path for path in chosen if path.parent not in bare or path.stem.lower() == plainest}
    return [path for path in paths if path in chosen or path.parent not in folders]


def _unnumbered(names: list[str]) -> list[str]:
    """Without their take numbers, if that is what tells them apart."""
    bare = [
        re.sub(r"(?<=[^\W\d_])[-_ ]*\(?(\d+|\d{4}-\d\d-\d\d[\d_ -]*)\)?$", "", name)
        for name in names
    ]
    return bare if len(set(names)) == len(names) > len(set(bare)) > 1 else names


def _labels_by_place(paths: list[PurePosixPath]) -> list[str]:
    """The first folder in which the files differ; else their names."""
    folders = [[part for part in path.parent.parts if part.lower() not in _PARTS] for path in paths]
    for names in zip(*folders, strict=False):
        if len(set(names)) > 1:
            is_export = len({path.name for path in paths}) == 1  # a folder for each take
            return _unnumbered(list(names)) if is_export else list(names)
    return _unnumbered([name_label(path.name) for path in paths])


def _two_tables(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """The file to train on and the file to test on, if their names say so."""
    parts = [
        [p for p in paths if any(_PARTS.get(word) is is_test for word in words_of(p.name))]
        for is_test in (False, True)
    ]
    pair = [path for part in parts for path in part]
    is_pair = all(len(part) == 1 for part in parts) and len(set(pair)) == 2
    return pair if is_pair and len(paths) <= 4 and len({path.parent for path in paths}) == 1 else []


def _refuse_other_formats(source: File, files: Files, paths: list[PurePosixPath]) -> None:
    arrays = {
        words_of(path.stem)[0] for path in paths if path.suffix == ".npy" and words_of(path.stem)
    }
    if arrays == {"x", "y"}:
        raise DataError(
            f"{source} holds X and y as .npy files; save both in one, with np.savez(FILE, X=X, y=y)"
        )
    if not paths:
        others = sorted({file.suffix for file in files.values()} - {"", ".zip"})[:4]
        held = f", only {', '.join(others)} files" if others else ""
        raise DataError(f"{source} holds no CSV, JSON, .npy or IDX data{held}; give one that does")


def _absent(source: File, path: PurePosixPath) -> File:
    def refuse() -> io.BytesIO:
        raise DataError(f"{source} lacks {path}, which its info.labels lists; add the file")

    return File(f"{source}/{path}", path.name, refuse)


def count_recordings(files: Files) -> int:
    return sum(bool(_RECORDING.fullmatch(path.name)) for path in files)


def find_recordings(source: File, files: Files, request: Request) -> list[Recording]:
    listed = _listed(files)
    found = [path for path in files if _RECORDING.fullmatch(path.name)]
    if listed:
        files |= {path: _absent(source, path) for path in listed if path not in files}
        paths, why = sorted(listed), "info.labels does not list them"
    elif pair := _two_tables(found):
        paths, why = pair, "they are named neither train nor test"
    else:
        # phyphox describes the phone and the experiment in a folder beside the data.
        folders = {path.parent for path in found}
        paths = [p for p in found if not (p.parent.name == "meta" and p.parent.parent in folders)]
        sensor = _one_sensor(paths)
        why = (
            "only the accelerometer is read" if sensor != paths else "they describe the recordings"
        )
        paths = sensor
    _refuse_other_formats(source, files, paths)
    if passed := sorted({path.name for path in {*found} - {*paths}}):
        names = ", ".join(passed[:8]) + ", ..." * (len(passed) > 8)
        request.tell("passed-over", source, f"Passed over {names}: {why}.")
    recordings = []
    for path, label in zip(paths, _labels_by_place(paths), strict=True):
        entry = listed.get(path, _Listed(path.name, label=_Label(label)))
        hints = (entry.category, *path.parent.parts)
        is_test = any(_PARTS.get(hint.lower()) for hint in hints) or (
            not listed and pair[1:] == [path]
        )
        recordings.append(
            Recording(files[path], entry.label.labels or entry.label.label, is_test, bool(listed))
        )
    return recordings
