"""The layout that models and checkpoints share: safetensors, with JSON under one key."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from edgetrain.errors import ModelError
from edgetrain.files import write_file

_KEY = "edgetrain"  # only one: safetensors writes several in random order

Content = TypeVar("Content")


class _Envelope(msgspec.Struct):
    kind: str
    version: int
    crc32: int
    content: msgspec.Raw


def _checksum(content: bytes, arrays: Mapping[str, np.ndarray]) -> int:
    crc = zlib.crc32(content)
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].data, crc)
    return crc


def write(
    path: Path, kind: str, version: int, content: Any, arrays: Mapping[str, np.ndarray]
) -> None:
    # safetensors would save the wrong values of a strided array.
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = msgspec.json.encode(content, order="deterministic")
    envelope = _Envelope(kind, version, _checksum(text, packed), msgspec.Raw(text))
    write_file(path, safetensors.numpy.save(packed, {_KEY: msgspec.json.encode(envelope).decode()}))


def damaged(path: Path, kind: str, cause: object) -> ModelError:
    return ModelError(
        f"{path} is cut off, damaged or no edgetrain {kind} ({cause}); copy it again or train anew"
    )


def read(
    path: Path, kind: str, version: int, content_type: type[Content]
) -> tuple[Content, dict[str, np.ndarray]]:
    """Reads a file of `kind` whose format is no newer than `version`."""
    if not path.is_file():
        raise ModelError(f"there is no {kind} file at {path}; check the path")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise ModelError(f"{path} was not written by edgetrain; give an edgetrain {kind}")
            envelope = msgspec.json.decode(metadata[_KEY], type=_Envelope)
            if envelope.kind != kind:
                raise ModelError(f"{path} is a {envelope.kind}; give a {kind}")
            if envelope.version > version:
                raise ModelError(
                    f"{path} has the newer format {envelope.version}; update edgetrain"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(bytes(envelope.content), arrays) != envelope.crc32:
            raise damaged(path, kind, "wrong checksum")
        return msgspec.json.decode(envelope.content, type=content_type), arrays
    except (safetensors.SafetensorError, msgspec.DecodeError, TypeError) as error:
        raise damaged(path, kind, error) from error
