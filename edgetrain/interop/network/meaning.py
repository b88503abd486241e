"""What a network's file does not say: its task, its classes, and how pictures become its inputs."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edgetrain import arguments
from edgetrain.data.dataset import Dataset
from edgetrain.data.sources import read_inputs
from edgetrain.errors import ModelError, OptionError
from edgetrain.interop.layer_stack import Unsupported
from edgetrain.interop.network.calibration import calibrated
from edgetrain.interop.network.lowering import ending_of, lowered
from edgetrain.interop.network.steps import Value
from edgetrain.model.model import Model
from edgetrain.model.schema import MAX_WIDTH, Pixels, Schema, Task
from edgetrain.model.sparse_spec import SparseSpec

Calibration = str | Path | Dataset | None

_log = logging.getLogger(__name__)
_LEAST_SIDE = 8  # of a picture


def _source(value: Any) -> Any:
    return value if isinstance(value, Dataset) else arguments.file_path(value)


def _black_and_white(value: Any) -> tuple[float, ...]:
    ends = tuple(map(float, arguments.several(arguments.number(-1e9, 1e9))(value)))
    if len(ends) != 2 or ends[0] == ends[1]:
        raise arguments.Unsuitable("the values of black and of white, such as 0,1")
    return ends


RULES = {
    "task": arguments.one_of("classify", "regress"),
    "classes": arguments.several(arguments.text),
    "calibrate": _source,
    "pixels": _black_and_white,
}


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # a model refuses what is not finite
            yield
    except Unsupported as error:
        raise ModelError(
            f"{path} {error}, which edgetrain cannot import; docs/import.md lists what it can"
        ) from error
    except ModelError as error:
        if str(path) in str(error):
            raise
        raise ModelError(f"{path} makes no valid model ({error}); export it again") from error


class Meaning(NamedTuple):
    task: Task | None = None
    classes: tuple[str, ...] | None = None
    calibrate: Calibration = None
    pixels: tuple[float, float] | None = None

    def wants_two_classes(self, outputs: int, head: str) -> bool:
        return (outputs, head) == (1, "sigmoid") and (bool(self.classes) or self.task != "regress")

    def schema(self, inputs: int, outputs: int) -> Schema:
        """Several outputs are taken for classes, unless the task says otherwise."""
        if (
            not self.classes
            and (self.task or ("classify" if outputs > 1 else "regress")) == "regress"
        ):
            targets = ("y",) if outputs == 1 else tuple(f"y{n}" for n in range(outputs))
            return Schema("regress", inputs, targets=targets)
        classes = self.classes or tuple(map(str, range(outputs)))
        if len(set(classes)) != outputs or len(classes) != outputs or outputs < 2:
            raise OptionError(
                f"the model has {outputs} outputs; classes need two or more, and a name each"
            )
        return Schema("classify", inputs, classes=classes)

    def _with_pictures(self, schema: Schema, first: Value) -> Schema:
        shape, ends = first.order.shape[-3:], self.pixels or (0.0, 255.0)
        is_planar = len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3)
        shape = (*shape[1:], shape[0]) if is_planar else shape
        if len(shape) < 3 or shape[2] not in (1, 3) or min(shape[:2]) < _LEAST_SIDE:
            return schema
        if not self.pixels and (grid := first.step.grid) and grid.span[1] - grid.span[0] < 2.1:
            ends = grid.span  # it was made for pixels from 0 to 1, or from -1 to 1
        is_planar = is_planar and shape[2] > 1
        pixels = Pixels(shape, *ends, is_planar) if is_planar or ends != (0, 255) else None
        return replace(schema, shape=() if is_planar else shape, pixels=pixels)

    def model(self, first: Value, last: Value) -> Model[SparseSpec]:
        """From a network's input and output."""
        if first.order.size > MAX_WIDTH:
            raise Unsupported(f"has over {MAX_WIDTH:,} inputs")
        ending = ending_of(last)
        if self.wants_two_classes(ending.outputs, ending.head):
            ending = ending.with_complement()
        schema = self._with_pictures(self.schema(first.order.size, ending.outputs), first)
        return lowered(ending, schema)


def finished(model: Model[SparseSpec], meaning: Meaning, producer: str) -> Model[SparseSpec]:
    """With its origin, and calibrated if that was asked for."""
    model, data = dataclasses.replace(model, origin={"imported_from": producer}), meaning.calibrate
    if meaning.pixels and not model.spec.schema.picture:
        raise OptionError("--pixels is for a network that takes pictures; leave it out")
    if data is None:
        return model
    if model.spec.precision == "int8":
        _log.warning("the file is int8 already, so --calibrate changes nothing")
        return model
    if not isinstance(data, Dataset):
        data = read_inputs(data, model.spec.schema)
    return calibrated(model, data)
