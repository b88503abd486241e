"""The one place where commands choose between the model families."""

from pathlib import Path
from typing import Any, Protocol

from edgetrain.model.model import Model


class Family(Protocol):
    """`options` are the command's other options; a family refuses those that are not its own."""

    def evaluate(self, model: Model, data: str, as_json: bool, **options: Any) -> None: ...

    def predict(
        self, model: Model, data: str, output: Path | None, as_json: bool, **options: Any
    ) -> None: ...

    def describe(self, model: Model) -> tuple[dict[str, Any], dict[str, str]]:
        """What `info` shows beside the sizes: as JSON, and in words."""
        ...


def family_of(model: Model) -> Family:
    from edgetrain.cli import sparse_family

    return sparse_family
