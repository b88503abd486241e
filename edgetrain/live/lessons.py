"""Learning from labelled samples as they arrive, with the arithmetic of a chip."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgetrain.data.labels import is_normal, spelling
from edgetrain.data.tables.kinds import MISSING_LABELS, fold, values_of
from edgetrain.errors import OptionError
from edgetrain.learning.convert import make_trainable
from edgetrain.learning.options import LearningOptions
from edgetrain.learning.shape import require_learnable
from edgetrain.learning.twin import Twin
from edgetrain.live.running import Live, Result
from edgetrain.model.model import Model

_log = logging.getLogger(__name__)

Target = tuple[str, ...]  # a line's cells


def _trainable(model: Model) -> Model:
    spec = require_learnable(model.spec)
    if spec.schema.forecast:
        raise OptionError("a forecast cannot learn from live lines; use 'edgetrain train --init'")
    if spec.learning:
        return model
    layers = "last" if spec.body or spec.front else "all"
    _log.info("The model was not trainable; it now learns as with --trainable %s.", layers)
    return make_trainable(model, LearningOptions(layers, "float"))  # type: ignore[arg-type]


class Learner(Live):
    """Each result is from before its own lesson. A window is learnt if all its samples have one
    class. For an anomaly model, a sample without a label is normal."""

    def __init__(self, model: Model, events: bool = False) -> None:
        super().__init__(_trainable(model), events)
        self.lessons, self.passed_over = 0, Counter[str]()
        self._twin, schema = Twin(self._model), self._model.spec.schema
        self._classes = {fold(name): n for n, name in enumerate(schema.classes)}
        self._classes |= {name: n for n, name in enumerate(schema.classes)}

    @property
    def model(self) -> Model:
        return self._model

    def reset(self) -> None:
        super().reset()
        self._target: Target = ()
        self._since = self.samples  # when the label last changed

    def teach(self, samples: np.ndarray, targets: Sequence[Target]) -> list[Result]:
        first, results, unbroken = self.samples, [], []
        for n, target in enumerate(targets := targets or [()] * len(samples)):
            if target != self._target and self._model.spec.schema.task != "regress":
                self._target, self._since = target, first + n
            unbroken.append(first + n + 1 - self._since)
        for ends, windows in self._windows(samples):
            for n, at in enumerate(ends - first - 1):
                own = self._results(ends[n : n + 1], windows[n : n + 1])
                is_learnt = unbroken[at] >= self.length and self._learn(windows[n], targets[at])
                results += [result | {"learnt": is_learnt} for result in own]
        return results

    def _learn(self, window: np.ndarray, cells: Target) -> bool:
        schema, label, target = self._model.spec.schema, 0, np.zeros(0)
        has_label = not MISSING_LABELS.issuperset(map(fold, cells))
        if schema.task == "anomaly":
            if has_label and not is_normal(spelling(cells[0]), schema.normal):
                return False
        elif not has_label:
            return False
        elif schema.classes:
            name = spelling(cells[0])
            label = self._classes.get(name, self._classes.get(fold(name), -1))
        else:
            target = values_of(cells)
        if self._twin.learn(window, label, target).result < 0:
            self.passed_over["the model has no such class" if label < 0 else "out of range"] += 1
            return False
        self._use(self._twin.model())
        self.lessons += 1
        return True
