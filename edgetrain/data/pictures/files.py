"""Reading and writing pictures, as uint8 arrays of (rows, columns, 1 or 3 channels)."""

import logging
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from edgetrain.errors import DataError
from edgetrain.files import replacing
from edgetrain.model.onn_spec import MAX_SIDE

MAX_PIXELS = 32_000_000
MAX_ARRAY_BYTES = 1 << 30  # an .npz is read whole

_SUFFIXES = (".png", ".jpg", ".jpeg")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, zlib.error, zipfile.BadZipFile)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Picture:
    name: str  # without a suffix; pictures pair up by it
    place: str  # for messages
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]

    @property
    def size(self) -> str:
        return f"{self.shape[1]}x{self.shape[0]}"


def _too_large(place: str) -> DataError:
    return DataError(
        f"{place} is too large; shrink or cut it to {MAX_PIXELS // 10**6} megapixels "
        f"and {MAX_SIDE:,} pixels a side"
    )


def _check_size(place: str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise _too_large(place)


def _with_channels(pixels: np.ndarray) -> np.ndarray:
    """Drops transparency, and the colour of a picture that has none."""
    pixels = np.atleast_3d(pixels)[:, :, :3]
    grey = all(np.array_equal(pixels[:, :, 0], pixels[:, :, c]) for c in range(pixels.shape[2]))
    return pixels[:, :, :1] if grey else pixels


def _from_16_bits(pixels: np.ndarray) -> np.ndarray:
    return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)


def _decode(place: str, opener: Callable[[], IO[bytes]]) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # our limit is below that of pillow's warning
        try:
            with opener() as file, Image.open(file, formats=("PNG", "JPEG")) as image:
                _check_size(place, image.height, image.width)
                ImageOps.exif_transpose(image, in_place=True)
                if image.mode.startswith("I"):
                    return _with_channels(_from_16_bits(np.asarray(image)))
                return _with_channels(
                    np.asarray(image.convert("L" if image.mode == "L" else "RGB"))
                )
        except Image.DecompressionBombError:
            raise _too_large(place) from None
        except (*_DAMAGE, RuntimeError) as error:  # zipfile raises the last for a password
            cause = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
            raise DataError(
                f"{place} is no readable PNG or JPEG picture{cause}; remove it or save it again"
            ) from error


def _from_files(
    source: Path, members: Iterable[PurePath], opener: Callable[[PurePath], IO[bytes]]
) -> list[Picture]:
    """Decodes every file once, so that a bad one stops the work before it starts."""
    pictures: dict[str, Picture] = {}
    others = []
    for member in sorted(members):
        if any(part.startswith((".", "__MACOSX")) for part in member.parts):
            continue  # which also keeps ".." out of the names that results are written under
        if member.suffix.lower() not in _SUFFIXES:
            others.append(member)
            continue
        name = member.with_suffix("").as_posix().lstrip("/")
        place = str(source / str(member).lstrip("/"))
        if name in pictures:
            raise DataError(f"{place} and {pictures[name].place} share a name; rename one")
        load = partial(_decode, place, partial(opener, member))
        pictures[name] = Picture(name, place, load().shape, load)
    if not pictures:
        raise DataError(f"{source} holds no PNG or JPEG pictures; name a folder that does")
    if others:
        _log.warning(
            "skipped %d files that are not PNG or JPEG, such as %s", len(others), others[0]
        )
    return list(pictures.values())


def _as_bytes(place: str, pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16 and pixels.max() > 255:
        return _from_16_bits(pixels)
    if pixels.dtype.kind not in "biuf" or not (pixels.min() >= 0 and pixels.max() <= 255):
        raise DataError(f"{place} has values outside 0 to 255; save it as uint8, or as 0 to 1")
    unit = pixels.dtype.kind in "bf" and pixels.max() <= 1
    return np.rint(pixels * np.float32(255 if unit else 1)).astype(np.uint8)


def from_array(pixels: np.ndarray, place: str = "the array") -> list[Picture]:
    """Pictures from (count, rows, columns), or (count, rows, columns, channels)."""
    if not pixels.size or pixels.ndim < 3 or pixels.shape[3:] not in ((), (1,), (3,), (4,)):
        raise DataError(
            f"{place} has the shape {pixels.shape}; save it as (pictures, rows, columns), "
            "with a last axis of 3 for colour"
        )
    _check_size(place, *pixels.shape[1:3])
    pictures = map(_with_channels, _as_bytes(place, pixels))
    return [
        Picture(f"{n:04}", f"picture {n} of {place}", picture.shape, picture.view)
        for n, picture in enumerate(pictures)
    ]


def npz_pictures(path: Path, keys: Iterable[str]) -> list[Picture] | None:
    """The pictures under the first of `keys` that the file has."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {m.filename.removesuffix(".npy"): m.file_size for m in archive.infolist()}
            if (key := next((key for key in keys if key in sizes), None)) is None:
                return None
            if sizes[key] > MAX_ARRAY_BYTES:
                raise DataError(f"{key} in {path} exceeds 1 GiB; save the pictures in a folder")
            pixels = np.lib.format.read_array(archive.open(f"{key}.npy"), allow_pickle=False)
    except (*_DAMAGE, KeyError) as error:
        raise DataError(f"{path} is cut off or no .npz file ({error}); save it again") from error
    return from_array(pixels, f"{key} in {path}")


def read_pictures(
    source: str | Path, keys: tuple[str, ...] = ("images", "inputs")
) -> list[Picture]:
    """A picture, a folder or zip of them, or an .npz that has one of `keys`."""
    path = Path(source)
    if not path.exists():
        raise DataError(f"there is no file or folder {path}; check the path")
    if path.is_dir():
        files = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        return _from_files(path, files, lambda member: (path / member).open("rb"))
    if path.suffix.lower() == ".npz":
        if pictures := npz_pictures(path, keys):
            return pictures
        raise DataError(f"{path} has no array {keys[0]!r}; save the pictures under that name")
    if path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(path)
        except _DAMAGE as error:
            raise DataError(f"{path} is cut off or no zip file; save it again") from error
        names = {PurePath(m.filename): m for m in archive.infolist() if not m.is_dir()}
        return _from_files(path, names, lambda member: archive.open(names[member]))
    load = partial(_decode, str(path), lambda: path.open("rb"))
    return [Picture(path.stem, str(path), load().shape, load)]


def write_png(path: Path, pixels: np.ndarray) -> None:
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    with replacing(path) as temporary:
        image.save(temporary, "PNG")
