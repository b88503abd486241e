"""Turning a model into one that goes on learning on the chip."""

import dataclasses
import logging
import math

import numpy as np
from msgspec.structs import replace

from edgetrain.data.dataset import Dataset
from edgetrain.data.statistics import column_statistics
from edgetrain.errors import OptionError
from edgetrain.learning import shape
from edgetrain.learning.options import LearningOptions, Site
from edgetrain.learning.rehearsal import score_after_a_change
from edgetrain.learning.rules import class_means, learns
from edgetrain.learning.rules.descent_twin import learnt_inputs, replay_codes
from edgetrain.memory.limits import Limits
from edgetrain.model.inference import Network
from edgetrain.model.learning_spec import CODE_ONE
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec, link_arrays
from edgetrain.ops.anomaly import INPUT_DEVIATIONS
from edgetrain.ops.fixed_point import BIAS_ONE, WEIGHT_ONE
from edgetrain.ops.weights import Links

_log = logging.getLogger(__name__)
_MOST_WEIGHT, _MOST_BIAS = 7, 24  # leave room to grow in fixed point
_WORTH_MORE = 0.01  # of accuracy in a rehearsal, for more to learn
_SPARE_HANDICAP = 2  # an untaught class's sum lies this far below the mean of the others
_INT8_SUMS_PER_DEVIATION = 2048  # about what the quantiser gives a regression

Layers = list[tuple[Links, np.ndarray]]  # with their biases, in the chip's own units
Arrays = dict[str, np.ndarray]


def _float_layers(model: Model[SparseSpec], first: int) -> Layers:
    """The layers from `first` on. What was an int8 code now counts 1 / CODE_ONE."""
    unit = CODE_ONE if model.spec.precision == "int8" else 1
    nodes = model.spec.layer_nodes[first:]
    floats = (node.op.layer.as_float(node.own(model.arrays)) for node in nodes)
    return [(links, bias / unit) for links, bias in floats]


def _centre_codes(spec: SparseSpec, layers: Layers, arrays: Arrays) -> None:
    """Makes the first layer read floats about zero, in deviations if it is an anomaly model's."""
    reach = INPUT_DEVIATIONS if spec.head_node.op.copies_inputs else 2
    middle, codes_per_unit = 255 / 2, 255 / (2 * reach)
    scale = arrays["input.scale"].astype(float)
    arrays["input.offset"] = arrays["input.offset"] + middle / np.where(scale, scale, np.inf)
    arrays["input.scale"] = scale / codes_per_unit
    (targets, sources, weights), bias = layers[0]
    bias = bias + np.bincount(targets, weights, len(bias)) * middle / CODE_ONE
    layers[0] = Links(targets, sources, weights * codes_per_unit / CODE_ONE), bias


def _normalise_outputs(
    plain: SparseSpec, spec: SparseSpec, layers: Layers, arrays: Arrays, data: Dataset | None
) -> None:
    """Makes the last sums logits, or deviations of the targets, as the rates assume."""
    own, shift = plain.head_node.op.sum_units(plain.head_node.own(arrays))
    is_int8, is_quantity = plain.precision == "int8", "output.offset" in spec.array_types()
    wanted = own if is_quantity else np.ones(1)
    if is_quantity and is_int8:
        wanted = column_statistics(data.y).deviation if data else own * _INT8_SUMS_PER_DEVIATION
    wanted = np.where(wanted, wanted, 1)
    gain, (links, bias) = own / wanted * (CODE_ONE if is_int8 else 1), layers[-1]
    layers[-1] = links.scaled(gain), bias * gain + (0 if is_quantity else shift)
    kept = spec.array_types()["output.scale"][1][0]  # an autoencoder's threshold follows
    arrays["output.scale"] = np.append(wanted, arrays["output.scale"][len(wanted) : kept])


def _add_spare(layers: Layers, inputs: int, spare: int) -> None:
    """Each new row is the mean of the others less a little, so it cannot win until it is taught."""
    (targets, sources, weights), bias = layers[-1]
    mean = np.bincount(sources, weights, inputs) / len(bias)
    new_targets, new_sources = np.divmod(np.arange(spare * inputs), inputs)
    links = Links(
        np.append(targets, new_targets + len(bias)),
        np.append(sources, new_sources),
        np.append(weights, mean[new_sources]),
    )
    layers[-1] = links, np.append(bias, np.full(spare, bias.mean() - _SPARE_HANDICAP))


def _shrink_to_range(spec: SparseSpec, layers: Layers, arrays: Arrays) -> None:
    """A ReLU passes a factor on, so a layer may be scaled down and the outputs back up."""
    factor = 1.0
    for n, ((targets, sources, weights), bias) in enumerate(layers):
        peaks = np.abs(weights).max(initial=0), np.abs(bias).max() / factor
        own = 2.0 ** math.ceil(math.log2(max(1, peaks[0] / _MOST_WEIGHT, peaks[1] / _MOST_BIAS)))
        factor *= own
        layers[n] = Links(targets, sources, weights / own), bias / factor
    arrays["output.scale"][: 1 if spec.head_node.op.copies_inputs else None] *= factor


def _layer_arrays(spec: SparseSpec, n: int, links: Links, bias: np.ndarray) -> Arrays:
    layer, (targets, sources, weights) = spec.layers[n], links
    if layer.is_dense:
        targets, sources, weights = layer.links({"weight": layer.matrix(links).ravel()})
    if spec.learning and spec.learning.arithmetic == "fixed":
        weights = np.round(weights * WEIGHT_ONE) / WEIGHT_ONE
        bias = np.round(bias * BIAS_ONE) / BIAS_ONE
    links = Links(targets, sources, weights / spec.learnt_nodes[n - spec.frozen].op.codes_per_unit)
    return link_arrays(n, layer, links) | {f"layer{n}.bias": bias}


def _with_replay_rows(model: Model[SparseSpec], data: Dataset) -> Model[SparseSpec]:
    """Rows of each class from all over the training data."""
    classes, most, _ = model.spec.replay_shape
    network, rng = Network(model), np.random.default_rng(0)
    kept: list[list[tuple[float, np.ndarray]]] = [[] for _ in range(classes)]
    for x, y in data.chunks():
        if model.spec.schema.classes:
            labels = y[:, 0].astype(np.intp)
        else:
            labels = np.where(y.any(axis=1), -1, 0)  # an anomaly is not kept
        keys = rng.random(len(x))
        for label in np.unique(labels[labels >= 0]):
            rows = np.flatnonzero(labels == label)
            found = [(keys[row], x[row].copy()) for row in rows[keys[rows].argsort()[:most]]]
            kept[label] = sorted(kept[label] + found, key=lambda pair: pair[0])[:most]
    codes = np.zeros(model.spec.replay_shape, np.int8)
    for label, pairs in enumerate(kept):
        if pairs:
            values = learnt_inputs(network, np.stack([row for _, row in pairs]))
            codes[label, : len(pairs)] = replay_codes(values)
    stored = np.array(list(map(len, kept)), np.uint8)
    arrays = {**model.arrays, "replay.stored": stored, "replay.rows": codes}
    return Model(model.spec, arrays, model.origin)


def _converted(model: Model[SparseSpec], spec: SparseSpec, data: Dataset | None) -> Arrays:
    layers, arrays = _float_layers(model, spec.frozen), dict(model.arrays)
    if model.spec.precision == "int8" and spec.learns_all:
        _centre_codes(spec, layers, arrays)
    _normalise_outputs(model.spec, spec, layers, arrays, data)
    if spare := spec.widths[-1] - model.spec.widths[-1]:
        _add_spare(layers, spec.widths[-2], spare)
    if spec.learning and spec.learning.arithmetic == "fixed":
        _shrink_to_range(spec, layers, arrays)
    for n, (links, bias) in enumerate(layers, start=spec.frozen):
        arrays |= _layer_arrays(spec, n, links, bias)
    for old, new in zip(model.spec.body_nodes, spec.body_nodes, strict=True):
        if old.op != new.op:  # its missing weights are now zeros
            layer = old.op.layer  # type: ignore[union-attr]
            arrays[old.prefix + "weight"] = layer.matrix(layer.links(old.own(arrays))).ravel()
    return _as_stored(spec, arrays)


def _as_stored(spec: SparseSpec, arrays: Arrays) -> Arrays:
    return {
        name: arrays.get(name, np.zeros(dimensions)).astype(dtype)
        for name, (dtype, dimensions) in spec.array_types().items()
    }


def _by_means(model: Model[SparseSpec], spec: SparseSpec, data: Dataset) -> Arrays:
    """The trained last layer gives way to one that is made from the classes' means."""
    assert spec.learning
    network, last, parts = Network(model), spec.learnt_nodes[0], []
    gain, _ = model.spec.head_node.op.sum_units(model.spec.head_node.own(model.arrays))
    for x, y in class_means.sampled(data).chunks():
        *_, values, sums = network.tensors(x)
        parts.append((values / last.op.codes_per_unit, y[:, 0].astype(np.intp), sums * gain))
    values, labels, logits = map(np.concatenate, zip(*parts, strict=True))
    is_fixed = spec.learning.arithmetic == "fixed"
    own, weights, bias = class_means.first_head(values, labels, logits, spec.widths[-1], is_fixed)
    links = last.op.layer.links({"weight": weights.ravel()})
    return _as_stored(
        spec, {**model.arrays, **own, **_layer_arrays(spec, spec.frozen, links, bias)}
    )


def _again(
    model: Model[SparseSpec], options: LearningOptions, data: Dataset | None
) -> Model[SparseSpec]:
    """For a model that is trainable already."""
    spec, learning = model.spec, model.spec.learning
    assert learning
    learns_all = bool(learning.body) or not (learning.frozen or spec.body or spec.front)
    is_last = not learning.body and learning.frozen == len(spec.layers) - 1
    is_same = {"auto": True, "all": learns_all, "last": is_last}[options.trainable]
    others = (options.replay, options.lessons, options.chip_rate, options.spare or None)
    if (
        not is_same
        or options.arithmetic not in (None, learning.arithmetic)
        or others != (None,) * 4
    ):
        raise OptionError(
            "this model is trainable already; leave those options out, "
            "or change it with 'edgetrain train --init'"
        )
    return _with_replay_rows(model, data) if data and spec.replay_shape[1] else model


def _in_shape(
    model: Model[SparseSpec],
    spec: SparseSpec,
    options: LearningOptions,
    limits: Limits,
    data: Dataset | None,
    site: Site,
) -> Model[SparseSpec]:
    if data and spec.learning and spec.learning.by_means:
        return Model(spec, _by_means(model, spec, data), model.origin)
    # Rows that no lesson can join are of no use empty.
    if options.replay is None and (data or not (spec.learning and spec.learning.body)):
        spec = shape.with_replay_that_fits(spec, limits, site)
    spec = shape.with_rates(spec, options, model.origin)
    if spec.head_node.op.copies_inputs and (share := model.origin.get("false_alarms")):
        spec = replace(spec, false_alarms=share)
    result = Model(spec, _converted(model, spec, data), model.origin)
    return _with_replay_rows(result, data) if data and spec.replay_shape[1] else result


def made_trainable(
    model: Model,
    options: LearningOptions,
    limits: Limits,
    data: Dataset | None,
    site: Site,
    ram: int | None = None,
) -> Model[SparseSpec]:
    """In the way that learns most and fits. `auto` takes the next if a rehearsal finds it as good.
    `ram` is what the ways are weighed against, if not the limit."""
    plain = shape.require_learnable(model.spec)
    if plain.learning:
        return _again(model, options, data)
    if shape.knows_nothing(model.origin):
        options = shape.for_an_untrained_model(options)
    if options.lessons == 0:
        model = dataclasses.replace(model, origin={**model.origin, "lessons": 0})
    ways = shape.ways(plain, options, site, ram or limits.ram)
    specs = {way: shape.learning_shape(plain, options, way, site, bool(data)) for way in ways}
    is_auto = options.trainable == "auto"

    def fits(way: shape.Way) -> bool:
        """For `auto`, the replay rows come before all the weights' learning."""
        needs_rows = is_auto and not way.is_modest and options.replay is None
        spec = shape.with_replay_share(specs[way], limits) if needs_rows else specs[way]
        is_stored = not needs_rows or shape.leaves_room_for_lessons(spec, site)
        return is_stored and limits.allow(shape.chip_usage(spec))

    best, *others = list(filter(fits, ways)) or ways[-1:]
    chosen = _in_shape(model, specs[best], options, limits, data, site)
    fallback = next((way for way in others if way.is_modest and way.practises), None)
    if is_auto and data and best.practises and not best.is_modest and fallback:
        modest = _in_shape(model, specs[fallback], options, limits, data, site)
        gain = score_after_a_change(chosen, data) - score_after_a_change(modest, data)
        chosen = chosen if gain > _WORTH_MORE else modest
    if options.replay is None and data and _lacks_replay(chosen.spec):
        _log.info("There is no room for replay rows, so teach the classes mixed.")
    return chosen


def _lacks_replay(spec: SparseSpec) -> bool:
    by_means = spec.learning and spec.learning.by_means
    return bool(spec.head_node.op.replay_rows and not spec.replay_shape[1] and not by_means)


def make_trainable(
    model: Model,
    options: LearningOptions | None = None,
    limits: Limits | None = None,
    data: Dataset | None = None,
) -> Model[SparseSpec]:
    """`model`, able to go on learning on a chip within `limits`.

    The replay rows come from the training `data`; without it they start empty.
    """
    return made_trainable(model, options or LearningOptions(), limits or Limits(), data, Site())


def as_on_a_computer(model: Model) -> Model[SparseSpec]:
    """What `run --learn` makes of a model that is not trainable."""
    if learns(model.spec):
        return model
    arithmetic = None if model.spec.schema.classes else "float"
    return make_trainable(model, LearningOptions("auto", arithmetic))  # type: ignore[arg-type]
