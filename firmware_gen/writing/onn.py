"""What export, firmware and verification need to know about operational networks."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import asdict

from edgetrain.bridge.device import Device
from edgetrain.layout.onn import require_row_by_row
from edgetrain.memory.plan import Extras, MemoryPlan
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.onn import reference
from firmware_gen.text import shipped

TEMPLATE = "onn"
TOLERANCE = 1e-3  # of the range from black to white

# Bytes of (flash, RAM) beyond a board's overhead. The RAM is stack: the window, and libm's frames.
RUNTIME_BYTES, OPERATOR_BYTES, LAYER_BYTES = (3072, 512), (7168, 640), (160, 56)


def _has_operators(spec: OnnSpec) -> bool:
    return not all(layer.is_polynomial for layer in spec.layers)


def runtime(spec: OnnSpec) -> dict[str, str]:
    require_row_by_row(spec)
    operators = ["et_onn_operators.c"] if _has_operators(spec) else []
    return shipped("runtime", "et.h", "et_table.h", "et_onn.h", "et_onn.c", *operators)


def tables(model: Model[OnnSpec]) -> dict[str, np.ndarray]:
    result = dict(model.arrays)
    for n, layer in enumerate(model.spec.layers):
        result[f"layer{n}.weight"] = result[f"layer{n}.weight"][:, ::-1].transpose(0, 3, 4, 2, 1)
        result[f"layer{n}.set"] = np.array(layer.sets, np.uint8)
    return result


def template_values(model: Model[OnnSpec], plan: MemoryPlan, name: str) -> dict[str, object]:
    return {"constants": {k: np.float32(v) for k, v in asdict(model.spec.constants).items()}}


def firmware_extras(spec: OnnSpec, any_sets: bool = False) -> Extras:
    require_row_by_row(spec)
    parts = [RUNTIME_BYTES, *[LAYER_BYTES] * len(spec.layers)]
    if any_sets or _has_operators(spec):
        parts.append(OPERATOR_BYTES)
    return Extras(sum(flash for flash, _ in parts), sum(ram for _, ram in parts))


def dense_plan(spec: OnnSpec) -> None:
    return None


def probes(model: Model[OnnSpec]) -> np.ndarray:
    spec = model.spec
    return np.random.default_rng(0).integers(0, 256, (1, spec.height, spec.width, spec.channels))


def run_picture(device: Device, spec: OnnSpec, picture: np.ndarray) -> np.ndarray | None:
    """The board's output, or None if it reported a failure."""
    status, outputs, _ = device.predict(picture)
    return None if status else outputs.reshape(spec.height, spec.width, spec.output_channels)


def agreement(device: Device, model: Model[OnnSpec], samples: np.ndarray) -> Iterator[bool]:
    """`samples` is (pictures, rows, columns, channels), from 0 to 255."""
    for picture in samples:
        found = run_picture(device, model.spec, picture)
        expected = reference.forward(model.spec, model.arrays, picture / 255)
        yield found is not None and bool(np.abs(found / 255 - expected).max() <= TOLERANCE)
