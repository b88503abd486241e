"""From the description of a model to that of the one that learns. Its defaults live here."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from edgetrain.errors import OptionError
from edgetrain.learning.options import LearningOptions, Site
from edgetrain.learning.plan import learning_chip_plan, practice_memory
from edgetrain.learning.practice.body import could_learn
from edgetrain.learning.practice.examples import seats_in
from edgetrain.learning.practice.form import has_form
from edgetrain.learning.practice.session import USUAL_LESSONS
from edgetrain.memory.limits import Limits, Usage, largest
from edgetrain.model.heads import HEADS, USUAL_HEADS
from edgetrain.model.learning_spec import MOST_MEAN_INPUTS, MOST_SEATS, RATE_ONE, Learning
from edgetrain.model.model import Model, Spec
from edgetrain.model.schema import MAX_CLASSES, Schema
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.weights import Layer

_REPLAY_SHARE = 4  # unless asked for, the replay rows take at most this part of the RAM
_ANCHORS = 4  # replay rows that a network whose body learns leaves room for
_PRACTICE_SHARE = 0.6  # of the RAM: the most that a practice may take, whatever the network's size
_KEPT_LESSONS, _LEAST_LESSONS = 16, 3  # of a class
_LEAST_SEATS = 96
_USUAL_ROWS, _PASSES, _MOST_FALLING_STEPS = 1000, 15, 200_000
# The highest rate, and the most that it may be times a neuron's fan-in. Chosen on validation rows.
_RATE_LIMITS = {"untrained": (0.03, 0.8), "all": (0.006, 0.25), "last": (0.02, 0.64)}


class Way(NamedTuple):
    """What learns."""

    layers: Literal["all", "last"]
    practises: bool = False
    convolutions: Literal["none", "first", "all"] = "none"

    @property
    def is_modest(self) -> bool:
        """Whether most weights can stay in flash."""
        return self.layers == "last" and self.convolutions != "all"


def _usual_replay_rows(spec: SparseSpec) -> int:
    by_means = spec.learning and spec.learning.by_means
    return 0 if by_means else HEADS[USUAL_HEADS[spec.schema.task]].replay_rows


def _check_suits(spec: SparseSpec, options: LearningOptions) -> None:
    schema = spec.schema
    if options.trainable == "last" and spec.head_node.op.copies_inputs:
        raise OptionError("an anomaly model learns in every layer; give --trainable all")
    if options.replay and not _usual_replay_rows(spec):
        raise OptionError("a regression model replays nothing; leave --replay out")
    for flag in ("spare", "lessons"):
        if getattr(options, flag) and not schema.classes:
            raise OptionError(f"--{flag} is for classes, and this model has none; leave it out")
    names = [name.casefold() for name in (*schema.classes, *options.spare)]
    if any(names.count(name.casefold()) > 1 for name in options.spare):
        raise OptionError("--spare repeats the name of a class; give new names")
    if options.spare and len(names) > MAX_CLASSES:
        raise OptionError(f"a model has at most {MAX_CLASSES} classes; give --spare fewer")


def require_learnable(spec: Spec) -> SparseSpec:
    if not isinstance(spec, SparseSpec):
        raise OptionError("an operational network cannot learn on a chip; leave --trainable out")
    if not spec.could_learn or spec.skips_inputs:
        raise OptionError(
            "only a plain ReLU network learns on a chip; "
            "make one with 'edgetrain train DATA --init MODEL --trainable all'"
        )
    return spec


def asks_for_means(schema: Schema, options: LearningOptions) -> bool:
    """New classes of recordings do, unless the options tune the steps of gradient descent. From a
    few lessons it finds them far more often, since it knows how a class's examples vary."""
    is_free = options.replay is None and options.chip_rate is None
    return bool(options.spare and options.trainable != "all" and schema.window) and is_free


def _arithmetic(
    spec: SparseSpec, options: LearningOptions, way: Way, site: Site
) -> Literal["fixed", "float"]:
    if options.arithmetic or way.convolutions != "none":
        return options.arithmetic or "fixed"
    is_whole = spec.precision == "int8" if site.has_fpu is None else not site.has_fpu
    return "fixed" if is_whole else "float"


def _seats(classes: int, options: LearningOptions) -> int:
    usual = max(_LEAST_SEATS, _KEPT_LESSONS * classes)
    return min(options.lessons * classes if options.lessons else usual, MOST_SEATS)


def learning_shape(
    spec: SparseSpec, options: LearningOptions, way: Way, site: Site, has_data: bool = False
) -> SparseSpec:
    """With only the replay rows that were asked for, and no rates yet."""
    arithmetic = _arithmetic(spec, options, way, site)
    frozen = len(spec.layers) - 1 if way.layers == "last" else 0
    is_partly_frozen = frozen or spec.body or spec.front
    *hidden, head = spec.layers
    spare, classes = len(options.spare), spec.schema.classes + options.spare
    can_keep_means = has_data and bool(frozen or spec.body) and head.inputs <= MOST_MEAN_INPUTS
    by_means = can_keep_means and spec.head != "sigmoid" and asks_for_means(spec.schema, options)
    # A layer that learns alone needs every link.
    weights = head.pairs if is_partly_frozen else head.weights
    layers = [*hidden, Layer(head.inputs, head.outputs + spare, weights + spare * head.inputs)]
    for n, layer in enumerate(layers):
        if n >= frozen and layer.is_smaller_dense(2 if arithmetic == "fixed" else 4):
            layers[n] = replace(layer, weights=layer.pairs)
    learnt = could_learn(spec)[: {"none": 0, "first": 1, "all": None}[way.convolutions]]
    body = list(spec.body)
    for n in learnt:  # the zeros that a chip stores anyway may learn too
        body[n] = body[n].unpruned() if body[n].layer.stored_densely("int8") else body[n]  # type: ignore[union-attr]
    learning = Learning(frozen, arithmetic, replay_rows=options.replay or 0, by_means=by_means)
    if way.practises:
        learning = replace(
            learning, seats=_seats(len(classes), options), spares=spare, body=tuple(learnt)
        )
    return replace(
        spec,
        schema=replace(spec.schema, classes=classes),
        layers=tuple(layers),
        body=tuple(body),
        head="logits" if spec.schema.classes and spec.head == "linear" else spec.head,
        precision=spec.precision if is_partly_frozen else "float32",
        learning=learning,
    )


def _why_no_practice(spec: SparseSpec, options: LearningOptions, site: Site) -> str | None:
    classes = len(spec.schema.classes) + len(options.spare)
    if options.lessons == 0:
        return "--lessons 0 keeps no examples"
    if not site.can_practise:
        return "an AVR has no room for examples"
    if not spec.schema.classes or not 1 < classes <= MOST_SEATS // _LEAST_LESSONS:
        return f"examples are kept for 2 to {MOST_SEATS // _LEAST_LESSONS} classes"
    if spec.keeps_state or not has_form(replace(spec, learning=None)):
        return "this network's inputs cannot be kept as examples"
    return None


def seats_on_a_computer(model: Model[SparseSpec]) -> int:
    """For a model whose chip keeps no examples. 0 if it cannot practise, or was told not to."""
    options = LearningOptions()
    is_unwanted = model.origin.get("lessons") == 0 or knows_nothing(model.origin)
    if is_unwanted or _why_no_practice(model.spec, options, Site()):
        return 0
    return _seats(model.spec.schema.outputs, options)


def _is_worth_practising(
    spec: SparseSpec, options: LearningOptions, site: Site, ram: int | None
) -> bool:
    """`spec` practises in its last layer."""
    memory = practice_memory(spec)
    assert memory
    if ram is not None and memory.least_bytes > _PRACTICE_SHARE * ram:
        return False
    is_wanted = site.has_fpu is None or options.trainable == "auto" or bool(spec.body)
    return bool(site.storage) or is_wanted


def _fits_storage(spec: SparseSpec, site: Site) -> bool:
    """A practice needs room there for its states, and for some examples of each class."""
    memory, least = practice_memory(spec), _LEAST_LESSONS * spec.schema.outputs
    return not (memory and site.storage) or memory.seats_in(*site.storage) >= least


def leaves_room_for_lessons(spec: SparseSpec, site: Site) -> bool:
    """In the storage: for as many as owners are told to give, or half of what it could hold."""
    if not (site.storage and (memory := practice_memory(spec))):
        return True
    most = seats_in(*site.storage, memory.form, state_bytes=0)
    wanted = min(USUAL_LESSONS * spec.schema.outputs, most // 2, memory.rule.learning.seats)
    return memory.seats_in(*site.storage) >= max(wanted, _LEAST_LESSONS * spec.schema.outputs)


def ways(spec: SparseSpec, options: LearningOptions, site: Site, ram: int | None) -> list[Way]:
    """Those that suit the options, from the one in which most learns."""
    _check_suits(spec, options)
    why_not, has_body = _why_no_practice(spec, options, site), bool(spec.body or spec.front)
    if why_not and options.lessons:
        raise OptionError(f"{why_not}; leave --lessons out")
    if not why_not and options.arithmetic == "float":
        why_no_body: str | None = "convolutions learn in fixed point"
    elif not why_not and not could_learn(spec):
        why_no_body = "only int8 convolutions that feed the last layer can learn"
    else:
        why_no_body = why_not
    if has_body and options.trainable == "all":
        if why_no_body:
            raise OptionError(
                f"{why_no_body}, so only the last layer can learn; give --trainable last"
            )
        return [Way("last", True, "all")]
    is_all = options.trainable == "all" or spec.head_node.op.copies_inputs
    by_means = asks_for_means(spec.schema, options)
    is_last = options.trainable == "last" or has_body or by_means
    plain = [Way("all")] * (not is_last) + [Way("last")] * (not is_all)
    if why_not:
        return plain
    practising = [way._replace(practises=True) for way in plain]
    if options.trainable == "auto" and not (why_no_body or by_means):
        practising = [Way("last", True, "all"), Way("last", True, "first"), *practising]
    if options.lessons:
        return practising
    least = learning_shape(spec, options, Way("last", True), site)
    if not _is_worth_practising(least, options, site, ram):
        return plain
    shapes = {way: learning_shape(spec, options, way, site) for way in practising}
    return [way for way in practising if _fits_storage(shapes[way], site)] + plain


def chip_usage(spec: SparseSpec) -> Usage:
    plan = learning_chip_plan(spec)
    return Usage(0, plan.size("flash"), plan.size("ram"))


def _with(spec: SparseSpec, **settings: int) -> SparseSpec:
    assert spec.learning
    return replace(spec, learning=replace(spec.learning, **settings))


def with_replay_share(spec: SparseSpec, limits: Limits) -> SparseSpec:
    """With the rows that a network of free size must leave room for."""
    assert spec.learning
    memories = (limits.flash,) if spec.learning.body else (limits.ram, limits.flash)
    room = min((n for n in memories if n is not None), default=2**40)
    rows = room // _REPLAY_SHARE // (spec.schema.outputs * spec.widths[spec.frozen])
    most = _ANCHORS if spec.learning.body else _usual_replay_rows(spec)
    return _with(spec, replay_rows=min(rows, most))


def with_replay_that_fits(spec: SparseSpec, limits: Limits, site: Site) -> SparseSpec:
    """The rows leave the storage's lessons their room, or the least if they never had more."""
    is_stored = leaves_room_for_lessons if leaves_room_for_lessons(spec, site) else _fits_storage

    def fits(rows: int) -> bool:
        larger = _with(spec, replay_rows=rows)
        return limits.allow(chip_usage(larger)) and is_stored(larger, site)

    return _with(spec, replay_rows=largest(1, _usual_replay_rows(spec), fits))


def _safe_rate(spec: SparseSpec, case: str) -> float:
    first, *rest = (layer.weights / layer.outputs for layer in spec.layers[spec.frozen :])
    highest, product = _RATE_LIMITS[case]
    return min(highest, product / max(1, first, *(fan_in / 2 for fan_in in rest)))  # half are off


def knows_nothing(origin: Mapping[str, Any]) -> bool:
    """`origin` says how a model was trained."""
    return origin.get("epochs") == 0 and not origin.get("init")


def with_rates(spec: SparseSpec, options: LearningOptions, origin: Mapping[str, Any]) -> SparseSpec:
    """A model that knows nothing yet starts faster."""
    rows = origin.get("rows")
    rows = rows if isinstance(rows, int) and rows > 0 else _USUAL_ROWS
    is_untrained = knows_nothing(origin)
    case = "untrained" if is_untrained else "all" if spec.learns_all else "last"
    first_rate = math.ceil((options.chip_rate or _safe_rate(spec, case)) * RATE_ONE)
    return _with(
        spec,
        first_rate=first_rate,
        rate=math.ceil(first_rate / 16) if is_untrained else first_rate,
        stage=max(8, min(_PASSES * rows, _MOST_FALLING_STEPS) // 256),
        rewire_every=0 if origin.get("method") == "static" else min(max(rows // 3, 200), 1000),
    )


def for_an_untrained_model(options: LearningOptions) -> LearningOptions:
    """It has everything to learn, from far more lessons than a chip could keep."""
    trainable = "all" if options.trainable == "auto" else options.trainable
    return replace(options, trainable=trainable, lessons=options.lessons or 0)
