"""The one place where the generator tells the model families apart."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from edgetrain.bridge.device import Device
from edgetrain.memory.plan import Extras, MemoryPlan
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec
from firmware_gen.writing import onn, sparse


class Writer(Protocol):
    """A module. Models and specs passed to it have been through `for_chip`."""

    TEMPLATE: str  # names templates/TEMPLATE.{h,c,ino}.j2 and app/TEMPLATE_app.c

    def runtime(self, spec: Any) -> dict[str, str]:
        """The hand-written files that the model needs, by name."""

    def tables(self, model: Model) -> dict[str, np.ndarray]:
        """The contents of the plan's buffers in flash."""

    def template_values(self, model: Model, plan: MemoryPlan, name: str) -> dict[str, object]:
        """What the templates use beyond the values in `export.c_files`."""

    def firmware_extras(self, spec: Any) -> Extras:
        """What firmware needs at most beyond the plan and the board's overhead."""

    def dense_plan(self, spec: Any) -> MemoryPlan | None:
        """The same network with every weight, if that is another one."""

    def probes(self, model: Model) -> np.ndarray:
        """A few samples to measure stack and speed with."""

    def agreement(self, device: Device, model: Model, samples: np.ndarray) -> Iterator[bool]:
        """Runs each sample on the board, and tells whether the answer is Python's."""


def family_of(model: Model) -> Writer:
    return onn if isinstance(model.spec, OnnSpec) else sparse
