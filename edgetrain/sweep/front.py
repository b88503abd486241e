"""The best model for each size."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edgetrain.data.dataset import Dataset
from edgetrain.errors import EdgetrainError
from edgetrain.memory.limits import Limits
from edgetrain.model.file import load_model, save_model
from edgetrain.sparse.evaluate import evaluate
from edgetrain.sparse.options import Method, SparseOptions
from edgetrain.sweep.trials import Trial, run_trials
from edgetrain.training.runner import Runner

DEFAULT_SIZES = (2 << 10, 8 << 10, 32 << 10)
DEFAULT_METHODS: tuple[Method, ...] = ("dense", "set", "auto")


class Best(NamedTuple):
    limit: int
    trial: Trial  # may have been run for another limit
    path: Path
    test: dict[str, Any] | None


@dataclass(frozen=True)
class SweepResult:
    trials: list[Trial]
    front: list[Best]


def run_sweep(
    data: Dataset,
    folder: str | Path,
    test: Dataset | None = None,
    *,
    sizes: Sequence[int] = DEFAULT_SIZES,
    methods: Sequence[Method] = DEFAULT_METHODS,
    seeds: int = 2,
    options: SparseOptions | None = None,
    limits: Limits | None = None,
    runner: Runner | None = None,
) -> SweepResult:
    """Chooses on a part of `data`; only the chosen models ever see `test`."""
    folder = Path(folder)
    given = options or SparseOptions(), limits or Limits(), runner or Runner()
    trials, front = run_trials(data, folder / "trials", sizes, methods, seeds, *given), []
    for limit in sorted(set(sizes)):
        fitting = (trial for trial in trials if trial.path and trial.flash_bytes <= limit)
        best = max(fitting, key=lambda t: (t.validation, -t.flash_bytes), default=None)
        if best and best.path:
            model, path = load_model(best.path), folder / f"best-{limit}.safetensors"
            save_model(model, path)
            front.append(Best(limit, best, path, evaluate(model, test) if test else None))
    if not front:
        raise EdgetrainError(f"every trial failed, the last because {trials[-1].failure}")
    return SweepResult(trials, front)
