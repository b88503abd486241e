"""The chip's state: the bytes that learning changes, to and from a model."""

import zlib
from collections.abc import Mapping

import msgspec
import numpy as np

from edgetrain.errors import ModelError
from edgetrain.memory.learning_chip import state_bytes, state_layout
from edgetrain.memory.sparse_chip import TILE, tiled, tiles
from edgetrain.model.learning_spec import BIAS_ONE, WEIGHT_ONE
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import Layer, Links, SparseSpec

FORMAT_VERSION = 1
_MAGIC = b"ETS"


def trainable_spec(model: Model) -> SparseSpec:
    if not isinstance(model.spec, SparseSpec) or not model.spec.learning:
        raise ModelError("this model cannot learn on a chip; train it with --trainable all")
    return model.spec


def state_identity(model: Model) -> int:
    """Of all that a chip cannot change. Models that share it can take each other's state."""
    spec = trainable_spec(model)
    assert spec.learning
    shapes = [(layer.inputs, layer.outputs, layer.weights) for layer in spec.layers]
    settings = (spec.head, spec.learning.arithmetic, spec.replay_shape, spec.schema.classes)
    crc = zlib.crc32(msgspec.json.encode((shapes, settings)))
    frozen = ("input.", "channel.", "output.", *(f"layer{n}." for n in range(spec.frozen)))
    for name in sorted(name for name in model.arrays if name.startswith(frozen)):
        has_threshold = spec.head == "anomaly" and name == "output.scale"
        crc = zlib.crc32(model.arrays[name][: 1 if has_threshold else None].tobytes(), crc)
    return crc


def state_views(spec: SparseSpec, state: bytearray) -> dict[str, np.ndarray]:
    """Each part by name, as an array that writes through."""
    return {
        b.name: np.ndarray(b.shape, np.dtype(b.dtype).newbyteorder("<"), state, b.offset)
        for b in state_layout(spec).buffers
    }


def sealed(state: bytes | bytearray) -> bytes:
    return bytes(state[:-4]) + zlib.crc32(state[:-4]).to_bytes(4, "little")


def _units(spec: SparseSpec, n: int) -> dict[str, int]:
    fixed = spec.learning and spec.learning.arithmetic == "fixed"
    weight, bias = (WEIGHT_ONE, BIAS_ONE) if fixed else (1, 1)
    return {f"layer{n}.weight": weight * spec.weight_gain(n), f"layer{n}.bias": bias}


def links_in(views: Mapping[str, np.ndarray], n: int, layer: Layer) -> Links:
    weights = views[f"layer{n}.weight"]
    if layer.is_dense:
        return Links(*np.divmod(np.arange(layer.pairs), layer.inputs), weights)
    counts = views[f"layer{n}.count"]
    targets, tile = np.divmod(np.repeat(np.arange(len(counts)), counts), tiles(layer))
    return Links(targets, tile * TILE + views[f"layer{n}.index"], weights)


def chip_state(model: Model) -> bytes:
    """What a chip holds when it is flashed with `model`."""
    spec = trainable_spec(model)
    state = bytearray(state_bytes(spec))
    views, arrays = state_views(spec, state), dict(model.arrays)
    for n in range(spec.frozen, len(spec.layers)):
        arrays |= {name: arrays[name] * unit for name, unit in _units(spec, n).items()}
        wiring = tiled(spec.layers[n], spec.links(model.arrays, n))
        arrays[f"layer{n}.index"], arrays[f"layer{n}.count"] = wiring
    for name in views.keys() & arrays.keys():
        views[name][:] = arrays[name]
    state[:4] = _MAGIC + bytes([FORMAT_VERSION])
    views["identity"][:] = state_identity(model)
    views["threshold"][:] = arrays["output.scale"][1] if spec.head == "anomaly" else 1
    return sealed(state)


def _damaged(cause: object) -> ModelError:
    return ModelError(f"the chip's state is damaged ({cause}); read it from the chip again")


def _check_header(model: Model, state: bytes) -> None:
    if len(state) < 12 or not state.startswith(_MAGIC):
        raise _damaged("it does not begin as one")
    if state[3] != FORMAT_VERSION:
        raise ModelError(f"the chip's state has the unknown format {state[3]}; update edgetrain")
    if sealed(state) != state:
        raise _damaged("wrong checksum")
    identity = int.from_bytes(state[4:8], "little")
    if identity != state_identity(model) or len(state) != state_bytes(model.spec):
        raise ModelError("the chip's state is another model's; give the model that was flashed")


def _wiring(views: Mapping[str, np.ndarray], n: int, layer: Layer) -> dict[str, np.ndarray]:
    if views[f"layer{n}.count"].sum() != layer.weights or (views[f"layer{n}.index"] >= TILE).any():
        raise _damaged(f"the wiring of layer {n}")
    targets, sources, _ = links_in(views, n, layer)
    starts = np.searchsorted(targets, np.arange(layer.outputs + 1))
    return {
        f"layer{n}.row_start": starts.astype(np.uint32),
        f"layer{n}.source": sources.astype(np.uint16),
    }


def with_chip_state(model: Model, state: bytes) -> Model[SparseSpec]:
    """`model` after what a chip has learnt. Raises ModelError if the bytes are no state of it."""
    spec, arrays = trainable_spec(model), dict(model.arrays)
    _check_header(model, state)
    views = state_views(spec, bytearray(state))
    if not all(np.isfinite(view).all() for view in views.values()) or views["threshold"] <= 0:
        raise _damaged("a number is out of range")
    arrays |= {name: views[name] for name in views.keys() & arrays.keys()}
    for n in range(spec.frozen, len(spec.layers)):
        arrays |= {name: views[name] / np.float32(unit) for name, unit in _units(spec, n).items()}
        arrays |= {} if spec.layers[n].is_dense else _wiring(views, n, spec.layers[n])
    if spec.head == "anomaly":
        arrays["output.scale"] = np.append(arrays["output.scale"][:1], views["threshold"])
    try:
        return Model(spec, arrays, model.origin)
    except ModelError as error:
        raise _damaged(error) from error
