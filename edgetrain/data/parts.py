"""Choosing the reader for a source, and for the test part that it may bring along."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from edgetrain.data.arrays import idx_rows, mat_rows, npz_keys, npz_rows
from edgetrain.data.opening import File
from edgetrain.data.pictures.classes import holds_pictures, picture_parts
from edgetrain.data.pictures.decoding import SUFFIXES
from edgetrain.data.recordings.files import (
    Recording,
    contents,
    count_recordings,
    find_recordings,
    name_label,
)
from edgetrain.data.recordings.formats import bundle_rows, reader_for
from edgetrain.data.recordings.reader import recording_rows
from edgetrain.data.request import Request
from edgetrain.data.rows import Rows, as_takes
from edgetrain.data.sounds.clips import Sounds, holds_sounds, is_sound_file, sound_parts
from edgetrain.data.tables.columns import Target
from edgetrain.data.tables.reader import table_rows
from edgetrain.errors import DataError, OptionError

Part = Callable[[Request], Rows]

_IDX_PARTS = (("train",), ("t10k", "test"))
_NOT_READ = {".parquet": "Parquet", ".feather": "Feather", ".h5": "HDF5", ".pkl": "a pickle"}


def _arrays(path: Path, idx_names: tuple[str, ...], request: Request) -> Rows:
    options, optional = request.options, request.task == "anomaly"
    if options.ignore or options.group or (options.label or "y").lower() != "y":
        raise OptionError(f"{path} has no named columns; leave out --label, --ignore and --group")
    if idx_names:
        rows = idx_rows(path, idx_names, request.targets)
    else:
        rows = (npz_rows if path.suffix.lower() == ".npz" else mat_rows)(
            path, request.targets, optional
        )
    assert rows
    return as_takes(rows, options.channels) if options.channels else rows


def _bundle(path: Path, request: Request) -> Rows:
    labelled = request.targets and (request.task != "anomaly" or bool(request.options.label))
    return bundle_rows(path, replace(request, targets=labelled))


def _files(name: str, found: list[Recording], is_folder: bool, request: Request) -> Rows:
    """One table is read as a table, wherever it lies."""
    file, is_anomaly = found[0].file, request.task == "anomaly"
    is_table = len(found) == 1 and not (found[0].is_listed or reader_for(file))
    if not is_table or request.window_inputs or (is_folder and is_anomaly):
        return recording_rows(name, found, request)
    is_labelled = not is_anomaly or bool(request.options.normal)
    target: Target = "none" if not request.targets else "last" if is_labelled else "named"
    return table_rows(file, request, target)


def find_parts(file: File, request: Request) -> Sequence[Part | Sounds]:
    """The part to train on, then the part to test on if the two differ."""
    path = file.path
    is_folder = bool(path and path.is_dir())
    if kind := _NOT_READ.get(Path(file.place).suffix.lower(), _NOT_READ.get(file.suffix)):
        raise DataError(
            f"{file} is {kind}, which is not read; save it as CSV, or as .npz with X and y"
        )
    if (
        path
        and is_folder
        and (names := [each for each in _IDX_PARTS if idx_rows(path, each, False)])
    ):
        return [partial(_arrays, path, each) for each in names]
    if path and not is_folder and path.suffix.lower() in (".npz", ".mat"):
        is_bundle = file.suffix == ".npz" and {"samples", "offsets"} <= set(npz_keys(path))
        return [partial(_bundle, path) if is_bundle else partial(_arrays, path, ())]
    if file.suffix in SUFFIXES and not is_folder:
        return picture_parts(file, {PurePosixPath(file.name): file}, request)
    if is_sound_file(file.name) and not is_folder:
        return sound_parts(file, {PurePosixPath(file.name): file}, request)
    if is_folder or file.suffix == ".zip":
        files = contents(file)
        if holds_sounds(files, count_recordings(files)):
            return sound_parts(file, files, request)
        if holds_pictures(files, count_recordings(files)):
            return picture_parts(file, files, request)
        found = find_recordings(file, files, request)
    else:
        found = [Recording(file, name_label(file.name))]
    parts = ([r for r in found if r.is_test == is_test] for is_test in (False, True))
    return [partial(_files, file.place, part, is_folder) for part in parts if part]
