"""What the commands that train a model share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgetrain.errors import OptionError
from edgetrain.files import check_writable
from edgetrain.memory.chip import for_chip
from edgetrain.memory.process import peak_bytes
from edgetrain.report.progress import progress_bar
from edgetrain.training.result import TrainingResult
from edgetrain.training.supervisor import Oversight
from edgetrain.units import format_size


@contextmanager
def overseen(output: Path, checkpoint: Path | None, resume: bool) -> Iterator[Oversight]:
    """Without --checkpoint, Ctrl-C saves beside the model, until a resumed run has finished."""
    check_writable(output)
    if checkpoint and checkpoint.resolve() == output.resolve():
        raise OptionError("--checkpoint and -o name the same file; give them different names")
    path = checkpoint or output.with_name(f"{output.name}.checkpoint")
    with progress_bar() as progress:
        yield Oversight(progress, path, resume, save_regularly=bool(checkpoint) or resume)
    if resume and not checkpoint:
        path.unlink(missing_ok=True)


def summary(result: TrainingResult, test: Any) -> dict[str, Any]:
    """The JSON object; `test` is what `eval` would print, or None."""
    _, plan = for_chip(result.model)
    return {
        "test": test,
        "weights": result.model.spec.weights,
        "seconds": result.seconds,
        "flash_bytes": plan.size("flash"),
        "ram_bytes": plan.size("ram"),
        "training_bytes": result.training_bytes,
        "process_peak_bytes": peak_bytes(),
        "training": dict(result.model.origin),
    }


def cost_fields(figures: dict[str, Any]) -> dict[str, str]:
    """The sizes and time of a `summary`, in words."""
    flash, ram, arena, peak = (
        format_size(figures[f"{name}_bytes"]) for name in ("flash", "ram", "training", "process_peak")
    )
    return {
        "On a chip": f"{flash} of flash, {ram} of RAM",
        "Training": f"{figures['seconds']:.1f} s in {arena} (process peak with Python: {peak})",
    }
