"""Finding the recordings in a folder or zip, with the label and part that each belongs to."""

import logging
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from edgetrain.data.arrays import reading
from edgetrain.data.text_lines import File
from edgetrain.errors import DataError

MAX_UNPACKED_BYTES = 8 << 30
MAX_FILES = 200_000

_log = logging.getLogger(__name__)
_RECORDING = re.compile(
    r"(?!readme|license|sources).*\.(csv|tsv|txt|dat|log|json|npy)(\.gz)?", re.I
)
_PARTS = {"training": False, "train": False, "testing": True, "test": True}  # is it for testing?
# A phone logger writes a file for each sensor, with the same column names in all.
_OTHER_PHONE_FILES = re.compile(
    r"(accelerometer|gyroscope|magnetometer)uncalibrated|gyroscope|magnetometer|gravity|metadata"
    r"|annotation|orientation|totalacceleration|barometer|compass|location.*|microphone|battery"
)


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


def name_label(name: str) -> str:
    """Edge Impulse names a file label.id.csv."""
    return name.split(".")[0]


def _contents(source: Path) -> dict[PurePosixPath, File]:
    files: dict[PurePosixPath, File]
    if source.is_dir():
        found = zip(range(MAX_FILES + 1), source.rglob("*"), strict=False)
        files = {PurePosixPath(path.relative_to(source)): path for _, path in found}
    else:
        with reading(source, "a zip file"):
            root = zipfile.Path(source)
        members = root.root.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise DataError(
                f"{source} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB; unpack it first"
            )
        if any(member.flag_bits & 1 for member in members):
            raise DataError(f"{source} has a password; unpack it first")
        files = {PurePosixPath(member.filename): root / member.filename for member in members}
    if len(files) > MAX_FILES:
        raise DataError(f"{source} holds over {MAX_FILES:,} files; join them into fewer")
    return {
        path: file
        for path, file in sorted(files.items(), key=lambda item: item[0])
        if file.is_file() and not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    }


def _listed(files: Mapping[PurePosixPath, File]) -> dict[PurePosixPath, _Listed]:
    listed: dict[PurePosixPath, _Listed] = {}
    for path, file in files.items():
        if path.name == "info.labels":
            with reading(file, "an Edge Impulse list of labels", msgspec.DecodeError):
                info = msgspec.json.decode(file.read_bytes(), type=_InfoLabels)
            listed |= {path.parent / entry.path: entry for entry in info.files}
    return listed


def _without_other_sensors(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    exports = {path.parent for path in paths if path.stem.lower() == "accelerometer"}
    kept = [
        p
        for p in paths
        if not (p.parent in exports and _OTHER_PHONE_FILES.fullmatch(p.stem.lower()))
    ]
    if len(kept) < len(paths):
        _log.info("Of the phone's sensors, only the accelerometer is read.")
    return kept


def _labels_by_place(paths: list[PurePosixPath]) -> list[str]:
    """The first folder in which the files differ; else their names, less any take number."""
    folders = [[part for part in path.parent.parts if part.lower() not in _PARTS] for path in paths]
    for names in zip(*folders, strict=False):
        if len(set(names)) > 1:
            return list(names)
    names = tuple(name_label(path.name) for path in paths)
    unnumbered = [re.sub(r"(?<=[^\W\d_])[-_ ]*\(?\d+\)?$", "", name) for name in names]
    takes = len(set(names)) == len(names) > len(set(unnumbered)) > 1
    return unnumbered if takes else list(names)


def find_recordings(source: Path) -> list[Recording]:
    files = _contents(source)
    listed = _listed(files)
    paths = _without_other_sensors([path for path in files if _RECORDING.fullmatch(path.name)])
    if listed:
        paths = [path for path in paths if path in listed]
    if not paths:
        raise DataError(f"{source} holds no CSV, JSON, .npy or IDX data; give one that does")
    recordings = []
    for path, label in zip(paths, _labels_by_place(paths), strict=True):
        entry = listed.get(path, _Listed(path.name, label=_Label(label)))
        is_test = any(_PARTS.get(part.lower()) for part in (entry.category, *path.parent.parts))
        recordings.append(Recording(files[path], entry.label.labels or entry.label.label, is_test))
    return recordings
