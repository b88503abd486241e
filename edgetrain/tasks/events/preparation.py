"""What training does for a model that will report events."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.negatives import NEGATIVE_CLASS
from edgetrain.data.split import deal
from edgetrain.errors import OptionError
from edgetrain.model.inference import Network
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.decision import Decision
from edgetrain.tasks.events.background import NO_BACKGROUND, decision_of, usual_decision
from edgetrain.tasks.events.negatives import NegativesPlan, plan_negatives
from edgetrain.tasks.events.off_centre import with_off_centre_windows
from edgetrain.tasks.events.scores import trace
from edgetrain.tasks.events.takes import Joiner, Take, takes_of
from edgetrain.tasks.events.tuning import tuned
from edgetrain.training.options import SparseOptions

_log = logging.getLogger(__name__)
_PARTS = 5  # of the takes; one is held out
_LEAST_HELD_EVENTS, _MOST_HELD = 8, 300  # takes
_STREAMED_TAKES, _MOST_ORDERS = 300, 3  # few takes are joined in several orders


@dataclass(frozen=True)
class Preparation:
    data: Dataset  # to train on
    decision: Decision  # until it is tuned
    joiner: Joiner
    takes: list[Take]
    negatives: NegativesPlan | None = None

    def tune(
        self, fit_without: Callable[[np.ndarray], Model[SparseSpec]], original: Dataset, seed: int
    ) -> Decision:
        """`fit_without` trains a rehearsal of the model, leaving some groups out."""
        parts, rng = deal(original, _PARTS, seed), np.random.default_rng(seed)
        groups = set(parts[0].tolist())
        held = [take for take in self.takes if take.group in groups]
        events = sum(self.decision.thresholds[take.label] > 0 for take in held)
        if len(parts) < 2 or events < _LEAST_HELD_EVENTS or all(self.decision.thresholds):
            return self.decision
        held = [held[n] for n in rng.permutation(len(held))[:_MOST_HELD]]
        network = Network(fit_without(parts[0]))
        orders = min(_MOST_ORDERS, _STREAMED_TAKES // len(held))
        traces = [trace(network, self.joiner.joined(held, rng)) for _ in range(orders)]
        _log.info("Chose when to report an event on a stream of %d held-out takes.", len(held))
        return tuned(self.decision, self.data.schema, traces)


def prepare_for_events(
    data: Dataset, options: SparseOptions, init: Model[SparseSpec] | None, as_in_0_1: bool = False
) -> Preparation | None:
    """None unless the data has a background class, or takes that each hold one event. A checkpoint
    of 0.1.0 needs the rows and features that it began with."""
    window = data.schema.window
    if not (window and data.schema.classes and data.windows and data.groups):
        if data.background:
            raise OptionError("--background needs recordings with classes; leave it out")
        return None
    named = data.background
    if data.negatives and named is not None:
        named = (*named, NEGATIVE_CLASS)
    decision = usual_decision(data.schema, named)
    if init and init.spec.decision and init.spec.schema.classes == data.schema.classes:
        kept = decision_of(init.spec, named)
        levels = tuple(kept.table(data.schema.outputs).tolist())
        decision = Decision(levels, kept.smoothing, kept.lockout)
    background = [not level for level in decision.thresholds]
    takes = [take for take in takes_of(data) if take.label >= 0]
    lengths = [take.stop - take.start for take in takes if not background[take.label]]
    are_single = bool(lengths) and np.quantile(lengths, 0.9) < 1.5 * window.length
    if not (are_single or any(background)):
        return None
    if not any(background) and data.background is None:
        _log.warning(NO_BACKGROUND)
    joiner = Joiner(data.windows.source, takes, background, window.length)
    negatives = None
    if not as_in_0_1:
        data, negatives = plan_negatives(data, takes, background, options)
        data = replace(data, lines_up=bool(are_single))
    # A word fills only a part of its clip, and the augmentation of sound moves it about.
    if are_single and joiner.quiet_takes and options.augment != "none" and not data.schema.is_sound:
        data = with_off_centre_windows(data, joiner, takes, background, options.seed)
    return Preparation(data, decision, joiner, takes, negatives)
