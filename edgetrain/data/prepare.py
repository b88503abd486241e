"""The rows to train on and to test on, as a training command finds them."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgetrain.arguments import Unsuitable, checking, instance_of, number, text, whole
from edgetrain.data.catalogue.lists import UnrelatedListError
from edgetrain.data.continuation import read_for
from edgetrain.data.copies import with_copies_together
from edgetrain.data.dataset import Dataset
from edgetrain.data.negatives import NEGATIVE_CLASS
from edgetrain.data.options import ReadOptions
from edgetrain.data.seen import (
    NEW,
    SEEN,
    TESTED,
    TRAINED,
    identities,
    is_made_up,
    states_of,
    unseen_by,
)
from edgetrain.data.sources import a_source, read_data, read_options, read_training_data
from edgetrain.data.split import chooser, parted, split
from edgetrain.data.strays import without_strays
from edgetrain.model.model import Model
from edgetrain.text import printable

_log = logging.getLogger(__name__)
_MOST_NAMED = 50


@dataclass(frozen=True)
class Prepared:
    train: Dataset
    test: Dataset | None
    fingerprint: str  # of the rows before they were split


def _fraction(value: Any) -> float:
    with suppress(Unsuitable):
        if (share := number(0, 1)(value)) < 1:
            return share
    raise Unsuitable("a share from 0 to below 1, such as 0.25")


def _counted(data: Dataset) -> str:
    pairs = list(zip(data.schema.classes, data.class_counts().tolist(), strict=True))
    pairs = [(name, count) for name, count in pairs if count or name != NEGATIVE_CLASS]
    shown = ", ".join(f"{printable(name)} ({count:,})" for name, count in pairs[:_MOST_NAMED])
    return shown + f", and {len(pairs) - _MOST_NAMED:,} more" * (len(pairs) > _MOST_NAMED)


def _split(
    data: Dataset, fraction: float, seed: int, init: Model | None
) -> tuple[Dataset, Dataset]:
    """What `init` was tested on stays for testing, and a share of what is new joins that."""
    states = init and states_of(data, init)
    if init and not states and "data" in init.origin:
        _log.warning("the --init model does not say what it trained on; give new data as --test")
    is_in_time = data.schema.forecast or (data.schema.task == "anomaly" and data.windows)
    if is_in_time or not (states or data.schema.is_sound):
        train, test = split(data, fraction, seed)
        return train, unseen_by(init, test)
    made_up = is_made_up(data)

    def state(start: int, stop: int) -> np.ndarray:
        return np.where(
            made_up(start, stop), TRAINED, states.read(start, stop)[:, 0] if states else NEW
        )

    new = data.partition(lambda start, stop: state(start, stop) == NEW)[1]
    choose, done = chooser(new, fraction, seed), 0

    def is_held(start: int, stop: int) -> np.ndarray:
        nonlocal done
        own = state(start, stop)
        held, count = own == TESTED, int(np.count_nonzero(own == NEW))
        held[own == NEW], done = choose(done, done + count), done + count
        return held

    return parted(data, is_held)


def _shares_recordings(train: Dataset, test: Dataset) -> bool:
    if not (test.windows and test.schema.classes and test.windows.cut_from is not None):
        return False
    kept, held = (part.units(0, len(part)) for part in (train, test))
    return kept is not None and held is not None and bool(np.isin(held, kept).any())


def to_train_and_test(
    data: Dataset, test: Dataset | None, fraction: float, seed: int, init: Model | None
) -> tuple[Dataset, Dataset | None]:
    """Without `test` rows, `fraction` is split off. No test row has a copy among the training
    rows, or is one that `init` has trained on."""
    origin = init.origin if init else {}
    if not test and fraction and SEEN not in origin and origin.get("data") == data.fingerprint:
        data, test = split(data, fraction, origin.get("seed", seed))  # as release 0.1.0 did
        return with_copies_together(data, test, say=True), test or None
    train, is_given = with_copies_together(data, test, say=True), bool(test)
    if test:
        test, count = unseen_by(init, test), len(test)
        if len(test) < count:
            _log.info("Left out %d test rows that the --init model trained on.", count - len(test))
    elif fraction:
        train, test = _split(train, fraction, seed, init)
        train = replace(train, held_out=identities(test))
    if init and (is_given or fraction) and not test:
        _log.warning("the model has trained on all these rows; give others with --test")
    if test and not is_given and _shares_recordings(train, test):
        _log.warning(
            "a class has so few recordings that it is tested on other stretches of those that it "
            "trains on; record more, on other days, to know how it will do in use"
        )
    return train, test or None


def _as_trained_on(data: Dataset, options: ReadOptions) -> Dataset:
    """Without stray values. Test rows stay as they will come in use."""
    if not any(note.kind == "outlier" for note in data.notes):
        return data
    return without_strays(replace(data, identities=identities(data)), options.keep)


@checking(
    source=a_source,
    options=read_options,
    test_source=a_source,
    test_fraction=_fraction,
    seed=whole(0),
    begun_on=text,
    init=instance_of(Model, "a model, as load_model returns it"),
)
def prepare(
    source: str | Path,
    options: ReadOptions | None = None,
    test_source: str | Path | None = None,
    test_fraction: float = 0.25,
    seed: int = 0,
    init: Model | None = None,
    *,
    begun_on: str | None = None,
) -> Prepared:
    """Splits off `test_fraction`, unless `test_source` or the data itself has test rows.

    `begun_on` is the fingerprint of the rows in a checkpoint that is to be resumed. One of release
    0.1.0, whose splits parted copies, gets those rows again; their copies leave the test instead.
    """
    options = options or ReadOptions()
    needs_label = not (test_source and options.task == "anomaly")
    if init:
        data = read_for(source, options, init, needs_label)
    else:
        data = read_training_data(source, options, None, None, needs_label)
    train, test, schema = data.train, data.test, data.train.schema
    count = f"{len(train):,} " + (
        "windows" if train.windows else f"rows of {schema.inputs:,} inputs"
    )
    goals = {
        "classify": f"tell {len(schema.classes)} classes of {schema.targets[0]!r} apart",
        "regress": f"predict the quantity {', '.join(map(repr, schema.targets[:3]))}",
        "anomaly": "notice anomalies",
    }
    if schema.forecast:
        goals["regress"] += f" {schema.forecast.ahead} ahead"
    _log.info("Using %s, to %s.", count, goals[schema.task])
    if schema.classes:
        _log.info("Classes: %s.", _counted(train))
    if test_source:
        try:
            test = read_data(test_source, options, schema).to_score
        except UnrelatedListError:
            test = read_data(test_source, replace(options, labels=None), schema).to_score
    parts = to_train_and_test(train, test, test_fraction, seed, init)
    rows = _as_trained_on(parts[0], options)
    if begun_on and rows.fingerprint != begun_on:
        begun, held = (
            (train, test) if test or not test_fraction else split(train, test_fraction, seed)
        )
        if (former := _as_trained_on(begun, options)).fingerprint == begun_on:
            held = held and unseen_by(init, with_copies_together(held, begun))
            return Prepared(former, held or None, data.train.fingerprint)
    return Prepared(rows, parts[1], data.train.fingerprint)
