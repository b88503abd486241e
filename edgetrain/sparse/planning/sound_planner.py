"""What the body's planner does otherwise for sound."""

from typing import Any

from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.body.designs import Design
from edgetrain.sparse.planning.body_planner import BodyPlanner
from edgetrain.sparse.recipe import Recipe

_MOST_EPOCHS, _CLIPS_SEEN = 200, 800_000


class SoundPlanner(BodyPlanner):
    @property
    def designs(self) -> tuple[Design, ...]:
        """Short trials say little of long, strongly augmented runs, so the likeliest is taken."""
        return super().designs[:1]

    @property
    def natural_size(self) -> int:
        return self.options.weights or min(max(5 * len(self.data), 8000), 40_000)

    def recipe_of(self, spec: SparseSpec, **choices: Any) -> Recipe:
        if self.options.augment != "none":
            epochs = max(20, min(_MOST_EPOCHS, _CLIPS_SEEN // len(self.data)))
            choices = {"epochs": epochs} | choices
        return super().recipe_of(spec, **choices)
