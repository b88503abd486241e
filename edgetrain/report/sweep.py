"""A sweep's results, as a table, as JSON and as a page."""

from typing import Any

from edgetrain.report import charts
from edgetrain.report.blocks import Part
from edgetrain.report.pages import page
from edgetrain.report.sections import Section
from edgetrain.sweep.front import SweepResult
from edgetrain.sweep.trials import Trial, merit

_MERITS = {"classify": "accuracy", "regress": "R2", "anomaly": "AUC"}


def _facts(trial: Trial) -> dict[str, Any]:
    return trial._asdict() | {"path": trial.path and str(trial.path)}


def sweep_json(result: SweepResult) -> dict[str, Any]:
    front = [
        _facts(best.trial) | {"limit": best.limit, "path": str(best.path), "test": best.test}
        for best in result.front
    ]
    return {"front": front, "trials": list(map(_facts, result.trials))}


def front_section(result: SweepResult, task: str) -> Section:
    rows = [
        (
            *(best.path.name, best.trial.method, f"{best.limit:,}", f"{best.trial.flash_bytes:,}"),
            *(f"{best.trial.validation:.4f}", f"{merit(best.test):.4f}" if best.test else "-"),
        )
        for best in result.front
    ]
    scores = (f"{part} {_MERITS[task]}" for part in ("Validation", "Test"))
    return Section(("Best models", "Method", "Limit", "Bytes", *scores), rows, text_columns=2)


def sweep_page(result: SweepResult, task: str) -> str:
    points: dict[str, list[tuple[int, float]]] = {}
    for trial in result.trials:
        if trial.validation is not None:
            points.setdefault(trial.method, []).append((trial.flash_bytes, trial.validation))
    chosen = [(best.trial.flash_bytes, best.trial.validation or 0) for best in result.front]
    chart = charts.front("Every trial", points, chosen, f"validation {_MERITS[task]}")
    failed = sum(bool(trial.failure) for trial in result.trials)
    summary = {"Trials": str(len(result.trials)), "Failed": str(failed)}
    return page("Sweep", summary, Part("", [front_section(result, task), chart]))
