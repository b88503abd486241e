"""The one place where commands choose between the model families."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec


class Family(Protocol):
    """`options` are the command's other options; a family refuses those that are not its own."""

    def evaluate(self, model: Model, data: str, as_json: bool, **options: Any) -> None: ...

    def predict(
        self, model: Model, data: str, output: Path | None, as_json: bool, **options: Any
    ) -> None: ...

    def chip_samples(
        self, model: Model, data: str, limit: int | None, **options: Any
    ) -> Iterator[np.ndarray]:
        """Chunks of the first `limit` samples, for `verify`."""
        ...


def family_of(model: Model) -> Family:
    if isinstance(model.spec, OnnSpec):
        from edgetrain.cli import onn_family

        return onn_family
    from edgetrain.cli import sparse_family

    return sparse_family


def describe(model: Model) -> tuple[dict[str, Any], dict[str, str]]:
    """What `info` shows beside the sizes: as JSON, and in words. It loads no reader of data."""
    from edgetrain.report import onn, sparse

    return (onn.describe if isinstance(model.spec, OnnSpec) else sparse.describe)(model)
