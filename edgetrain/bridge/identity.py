"""What tells two models apart when their arrays, and so their hashes, are the same."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import msgspec

from edgetrain.model.file import model_hash
from edgetrain.model.model import Model
from edgetrain.model.stated import stated

_FLASHED = "flashed"  # in a model's origin


class SpecIdentity(NamedTuple):
    network: int  # of all in the spec but how it learns: names, shapes, head and window
    learning: int  # of the chip's rates and other settings


def spec_identity(model: Model) -> SpecIdentity:
    network = stated(model.spec)
    assert isinstance(network, dict)
    parts = (network, network.pop("learning", None))
    return SpecIdentity(*(zlib.crc32(msgspec.json.encode(p, order="sorted")) for p in parts))


def known_hashes(model: Model) -> tuple[str, ...]:
    """Its own, and that of the firmware in which it was learnt."""
    return (model_hash(model), *([str(model.origin[_FLASHED])] if _FLASHED in model.origin else []))


def learnt_in(model: Model, firmware_hash: str) -> Model:
    """`model`, marked so that the board which learnt it still knows it after more lessons."""
    if firmware_hash == model_hash(model):
        return model
    return replace(model, origin={**model.origin, _FLASHED: firmware_hash})
