"""Files that are one sample each, such as pictures or sounds: the class and part of each."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from edgetrain.data.opening import File
from edgetrain.data.request import Request

_PARTS = {"train": r"train(ing)?", "test": r"test(ing)?", "validation": r"val(id|idation)?"}


class Labelled(NamedTuple):
    file: File
    label: str
    path: PurePosixPath  # within its folder or zip


def _part_named(folder: str) -> str | None:
    named = (k for k, v in _PARTS.items() if re.fullmatch(rf"(.*[-_ ])?{v}([-_ ]?set)?", folder))
    return next(named, None)


def _parts(paths: Sequence[PurePosixPath]) -> tuple[list[str], list[tuple[str, ...]]]:
    """Each file's part and its other folders. A folder `train` alone may be about railways."""
    folders = [path.parent.parts for path in paths]
    for depth in range(max(map(len, folders))):
        named = {
            each[depth]: _part_named(each[depth].lower()) for each in {*folders} if each[depth:]
        }
        if "train" in named.values() and {"test", "validation"} & {*named.values()}:
            parts = [(named[each[depth]] if each[depth:] else None) or "" for each in folders]
            return parts, [each[:depth] + each[depth + 1 :] for each in folders]
    return ["train"] * len(paths), folders


def _labels(
    paths: Sequence[PurePosixPath], folders: Sequence[tuple[str, ...]], source: str
) -> list[str]:
    """The first folder in which they differ, else how names such as cat.12.jpg start, else the
    one folder. Empty for a file that lies beside the classes' folders."""
    for depth in range(max(map(len, folders))):
        names = [each[depth] if each[depth:] else "" for each in folders]
        if len({*names} - {""}) > 1:
            return names
    starts = [re.split(r"\.|[-_ (]*\d", path.name)[0] for path in paths]
    if all(starts) and 1 < len({*starts}) <= len(starts) / 2:
        return starts
    return [each[-1] if each else source for each in folders]


def labelled_parts(
    source: File,
    files: Mapping[PurePosixPath, File],
    paths: Sequence[PurePosixPath],
    request: Request,
) -> list[list[Labelled]]:
    """Of the files at `paths`, those to train on, and any to test on."""
    parts, folders = _parts(paths)
    used = ("train", "test" if "test" in parts else "validation")
    kept = [n for n, part in enumerate(parts) if part in used]
    if passed := sorted(files.keys() - {paths[n] for n in kept}):
        message = f"Passed over {len(passed):,} files, such as {passed[0]}."
        request.tell("passed-over", source, message)
    around = source.path.resolve() if source.path else PurePosixPath(source.name)
    own = around.parent.name if source in files.values() else around.name.removesuffix(".zip")
    labels = _labels([paths[n] for n in kept], [folders[n] for n in kept], own)
    found: dict[str, list[Labelled]] = {part: [] for part in used}
    for n, label in zip(kept, labels, strict=True):
        found[parts[n]].append(Labelled(files[paths[n]], label, paths[n]))
    return [part for part in found.values() if part]
