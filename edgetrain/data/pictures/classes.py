"""Pictures to tell apart: a folder for each class, read as rows of pixels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from edgetrain.data.class_folders import Labelled, labelled_parts
from edgetrain.data.labels import is_normal
from edgetrain.data.notes import Origin
from edgetrain.data.opening import File
from edgetrain.data.pictures.decoding import SUFFIXES, as_bytes, decode
from edgetrain.data.pictures.shapes import wanted_shape
from edgetrain.data.request import Request
from edgetrain.data.rows import Block, Rows
from edgetrain.errors import DataError, OptionError
from edgetrain.ops.frame import fitted

_SURVEYED = 64  # pictures, spread over all, that the size and colour are judged by
_SMALL = 64 * 64  # pixels; pictures up to this keep their size
_USUAL = 32  # pixels on the shorter side of the others
_WIDEST = 1.5  # of the longer side to the shorter
_DARK = 4096  # a 16-bit picture below this has 16 shades at most


def _is_picture(path: PurePosixPath) -> bool:
    return path.suffix.lower() in SUFFIXES


def holds_pictures(files: Mapping[PurePosixPath, File], tables: int) -> bool:
    """Recordings may have plots beside them, and pictures a few lists."""
    pictures = [path for path in files if _is_picture(path)]
    if tables:
        return len(pictures) >= 10 * tables and len({path.parent for path in pictures}) > 1
    return len(pictures) > len(files) / 10


def _usual_shape(pictures: Sequence[Labelled]) -> tuple[int, int, int]:
    shapes = []
    for file, *_ in pictures[:: -(-len(pictures) // _SURVEYED)]:
        with suppress(DataError):  # it is named when its turn comes
            shapes.append(decode(file.place, file.open, on_white=True).shape)
    sizes = Counter(shape[:2] for shape in shapes or [(_USUAL, _USUAL)])
    (height, width), count = sizes.most_common(1)[0]
    if height * width > _SMALL or count < 0.9 * len(shapes):
        aspect = float(np.median([columns / rows for rows, columns in sizes.elements()]))
        longer = 4 * round(_USUAL * min(max(aspect, 1 / aspect), _WIDEST) / 4)
        height, width = (_USUAL, longer) if aspect >= 1 else (longer, _USUAL)
    return height, width, max((shape[2] for shape in shapes), default=1)


def _blocks(
    pictures: Sequence[Labelled], shape: tuple[int, ...], targets: bool, request: Request
) -> Iterator[Block]:
    deep_peak = 0
    for file, label, _ in pictures:
        try:
            pixels = decode(file.place, file.open, on_white=True)
        except DataError as error:
            if request.options.missing == "refuse":
                raise DataError(f"{error}, or skip it with --missing drop") from error
            request.warn("unreadable", file, f"skipped: {error}")
            continue
        if pixels.dtype == np.uint16:
            deep_peak = max(deep_peak, int(pixels.max()))
        row = fitted(as_bytes(pixels), shape)
        if units := request.schema and request.schema.pixels:
            row = row.transpose(2, 0, 1) if units.is_planar else row
            row = row * np.float32(units.step) + np.float32(units.black)
        row = row.reshape(1, -1)
        y = np.array([[label] * targets], str)
        yield Block(row, y, lines=np.ones(1, int), file=Origin(file.place, "picture"))
    if 0 < deep_peak < _DARK:
        message = (
            f"the 16-bit pictures reach only {deep_peak:,} of 65,535, and so are almost black; "
            f"multiply them by {1 << (16 - deep_peak.bit_length())}, or save them in 8 bits"
        )
        request.warn("units", pictures[0].file, message)


def _rows(name: str, pictures: Sequence[Labelled], request: Request) -> Rows:
    options, schema = request.options, request.schema
    for flag in ("ignore", "group", "window", "hop", "ahead", "channels", "rate", "shape"):
        if getattr(options, flag):
            cure = "give --size WxH instead" if flag == "shape" else "leave it out"
            raise OptionError(f"--{flag} is not for picture files, which {name} holds; {cure}")
    labels = {picture.label for picture in pictures}
    targets = request.targets and (
        request.task != "anomaly" or bool(request.normal) or any(map(is_normal, labels))
    )
    if targets and "" in labels and len(labels) > 1:
        loose = [picture.file for picture in pictures if not picture.label]
        message = f"passed over {len(loose):,} pictures in no class's folder, such as {loose[0]}"
        request.warn("passed-over", name, message)
        pictures = [picture for picture in pictures if picture.label]
    if targets and not schema and len(labels) == 1 and request.task != "anomaly":
        raise DataError(
            f"the pictures of {name} are all of one class; put them into a folder for each class, "
            "or see `edgetrain onn train` to make pictures from pictures"
        )
    shape = schema.picture if schema else None
    shape = wanted_shape(shape or _usual_shape(pictures), request)
    if not schema:
        kind = "grey" if shape[2] == 1 else "colour"
        request.tell(
            "pictures", name, f"Pictures are read in {kind} at --size {shape[1]}x{shape[0]}."
        )
    return Rows(name, _blocks(pictures, shape, targets, request), targets=("label",), shape=shape)


def picture_parts(
    source: File, files: Mapping[PurePosixPath, File], request: Request
) -> list[Callable[[Request], Rows]]:
    """The pictures to train on, and any to test on."""
    paths = [path for path in files if _is_picture(path)]
    parts = labelled_parts(source, files, paths, request)
    return [partial(_rows, source.place, part) for part in parts]
