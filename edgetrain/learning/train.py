"""What the planner must know of a model that will go on learning on the chip."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.errors import LimitError
from edgetrain.learning import shape
from edgetrain.learning.convert import made_trainable
from edgetrain.learning.options import LearningOptions, Site
from edgetrain.memory.limits import Limits
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.training.options import SparseOptions

_MOST_WAYS = 3  # that a network is sized for: with convolutions, with a practice, and without


class LearningPlan(NamedTuple):
    options: SparseOptions  # to train with
    forms: tuple[Callable[[SparseSpec], SparseSpec], ...]  # of a spec on the chip, the best first
    finish: Callable[[Model[SparseSpec], Limits], Model[SparseSpec]]  # makes the model trainable
    prefers_body: bool


def _ways_to_size_for(
    spec: SparseSpec, asked: LearningOptions, site: Site, room: Limits
) -> list[shape.Way]:
    """`auto` gives up no weights for all of them to learn. It lets them if there is room left."""
    ways = shape.ways(spec, asked, site, room.ram)
    modest = [way for way in ways if way.is_modest]
    return modest if asked.trainable == "auto" and modest else ways


def plan_learning(
    data: Dataset,
    asked: LearningOptions,
    options: SparseOptions,
    room: Limits,
    init: Model[SparseSpec] | None,
    site: Site,
) -> LearningPlan:
    """`room` is roughly what the limits and the board leave."""
    schema, is_untrained = data.schema, options.epochs == 0 and not init
    asked = shape.for_an_untrained_model(asked) if is_untrained else asked
    if schema.task == "anomaly" and asked.trainable == "auto":
        asked = replace(asked, trainable="all")
    has_maps = bool(
        init.spec.body if init else (schema.window or schema.shape) and options.body != "none"
    )
    may_practise = bool(schema.classes) and site.can_practise and asked.lessons != 0
    may_learn_body = (
        has_maps and may_practise and asked.trainable != "last" and asked.arithmetic != "float"
    )
    if options.precision == "float32":
        site, may_learn_body = site._replace(has_fpu=True), False
    elif site.has_fpu is None and not asked.arithmetic and not may_learn_body:
        is_whole = options.precision == "int8" or room.flash or asked.trainable == "auto"
        asked = replace(asked, arithmetic="fixed" if is_whole else "float")
    is_all_float = asked.trainable == "all" and not may_learn_body
    precision = "float32" if is_all_float else options.precision or "int8"

    def form(spec: SparseSpec, number: int, is_roomy: bool) -> SparseSpec:
        ways = _ways_to_size_for(spec, asked, site, room)
        exact = shape.learning_shape(
            spec, asked, ways[min(number, len(ways) - 1)], site, not is_untrained
        )
        sized = shape.with_replay_share(exact, room) if is_roomy and asked.replay is None else exact
        has_lost_practice = number == 0 and may_practise and site.storage and not ways[0].practises
        if has_lost_practice or (is_roomy and not shape.leaves_room_for_lessons(sized, site)):
            raise LimitError("its practice does not fit the storage")  # a smaller network's may
        return sized

    def finish(model: Model[SparseSpec], limits: Limits) -> Model[SparseSpec]:
        return made_trainable(model, asked, limits, None if is_untrained else data, site, room.ram)

    # If there is no room for both, the network comes before the replay rows that are a default.
    forms = [
        partial(form, number=n, is_roomy=each) for n in range(_MOST_WAYS) for each in (True, False)
    ]
    # Convolutions keep more of a move that they never saw than features do, and adapt further.
    prefers_body = not init and (may_learn_body or shape.asks_for_means(schema, asked))
    return LearningPlan(replace(options, precision=precision), tuple(forms), finish, prefers_body)
