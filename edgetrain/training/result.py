"""What training a model of either family gives."""

from dataclasses import dataclass

from edgetrain.model.model import Model

# For each layer searched, from best to worst: SPM's mean health factors, or GIS's losses.
Ranking = list[dict[int, float]]


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    seconds: float  # training alone: no reading, compiling or scoring of test data
    training_bytes: int  # the largest arena
    losses: tuple[float, ...]  # the mean training loss of each epoch
    ranking: Ranking | None = None  # of a search for operators
