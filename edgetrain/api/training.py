"""The public calls that make a model, for a board or not, or check its data first."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgetrain.arguments import (
    checking,
    number,
    options_of,
    several,
    span,
    text,
    whole,
)
from edgetrain.data.continuation import require_sparse
from edgetrain.data.dataset import Data, Dataset
from edgetrain.data.options import ReadOptions
from edgetrain.data.pictures.paired import Pair
from edgetrain.data.seen import with_record
from edgetrain.data.sources import read_data
from edgetrain.diagnosis.checks import Diagnosis, diagnose
from edgetrain.diagnosis.reading import read_to_check
from edgetrain.errors import OptionError
from edgetrain.learning.options import LearningOptions
from edgetrain.memory.limits import Limits
from edgetrain.memory.plan import Extras
from edgetrain.model.meaning import require_same_inputs
from edgetrain.model.model import Model
from edgetrain.model.schema import MAX_WIDTH, Schema, Window
from edgetrain.onn.options import OnnOptions, SearchOptions
from edgetrain.ops.normal_states import MOST_STATES
from edgetrain.planning.deadline import real_time, within_latency
from edgetrain.public_rules import a_board, a_dataset, a_model, a_source, some_pairs
from edgetrain.tasks.anomalies.autoencoder import as_share_of_windows
from edgetrain.tasks.anomalies.blank import (
    MOST_CHANNELS,
    SHORTEST_WINDOW,
    Room,
    blank_model,
    chosen_spec,
)
from edgetrain.tasks.anomalies.train import train_states, wants_states
from edgetrain.training.options import SparseOptions
from edgetrain.training.result import TrainingResult
from edgetrain.training.runner import Runner
from edgetrain.training.supervisor import Oversight
from edgetrain.units import Span
from firmware_gen.board import Board, load_board
from firmware_gen.fit import board_limits, slot_bytes, with_learning
from firmware_gen.sampling import with_queue
from firmware_gen.writing import onn, sparse

# The trainers are imported where they are called: only they need numba, which is slow to load.


_SPARE_STACK = 128  # of what normal states are allowed, which their sketch never reaches
_log = logging.getLogger(__name__)
_RULES = {"limits": options_of(Limits), "board": a_board, "oversight": options_of(Oversight)}


def _room_for_states(schema: Schema, limits: Limits, board: Board | None) -> Room:
    if not board:
        return Room(limits)
    extras = sparse.firmware_extras(chosen_spec(schema, None, None, Room(Limits())))
    extras = with_queue(extras, schema, board, _SPARE_STACK)
    return Room(board_limits(board, limits, with_learning(extras, board, False)), slot_bytes(board))


def _count_or_names(value: Any) -> int | tuple[str, ...]:
    return (
        several(text)(value)
        if isinstance(value, str | Sequence)
        else whole(1, MOST_CHANNELS)(value)
    )


@checking(
    channels=_count_or_names,
    rate=number(1e-6, 1e9),
    window=span,
    reach=number(1e-20, 1e20),
    hop=span,
    states=whole(1, MOST_STATES),
    false_alarms=number(1e-6, 0.5),
    **_RULES,
)
def new_anomaly_model(
    channels: int | Sequence[str],
    rate: float,
    window: Span,
    reach: float,
    *,
    hop: Span | None = None,
    states: int | None = None,
    false_alarms: float | None = None,
    limits: Limits | None = None,
    board: Board | None = None,
) -> Model:
    """What `edgetrain new` makes, for a sensor that reads from -`reach` to `reach`."""
    names = () if isinstance(channels, int) else tuple(channels)
    count, length = channels if isinstance(channels, int) else len(names), window.samples(rate)
    step = hop.samples(rate) if hop else max(1, length // 2)
    if not count or len(set(names)) < len(names):
        raise OptionError("--channels is empty or names one twice; give a count, or like x,y,z")
    if length < SHORTEST_WINDOW or max(length * count, step) > MAX_WIDTH:
        raise OptionError(
            f"--window or --hop is out of range; give {SHORTEST_WINDOW} to {MAX_WIDTH // count:,}"
        )
    schema = Schema("anomaly", count, names, ("label",)).with_window(Window(length, step, rate))
    # With nothing to go by, it is sized for the smallest storage: an Uno's.
    room = _room_for_states(schema, limits or Limits(), board)
    room = room if board or states else room._replace(slot=slot_bytes(load_board("arduino-uno")))
    spec = chosen_spec(schema, false_alarms, states, room)
    return blank_model(spec, np.zeros(count), np.full(count, reach))


@checking(
    data=a_dataset,
    options=options_of(SparseOptions),
    learning=options_of(LearningOptions),
    init=a_model,
    **_RULES,
)
def train(
    data: Dataset,
    options: SparseOptions | None = None,
    limits: Limits | None = None,
    *,
    board: Board | None = None,
    learning: LearningOptions | None = None,
    init: Model | None = None,
    oversight: Oversight | None = None,
) -> TrainingResult:
    """Trains the best network that fits on all of `data`: layers on a table's columns or a window's
    features, or convolutions on pictures, motion and sound. For anomalies in recordings it learns
    normal states instead.

    It starts from the model `init`, if that is given. With `learning`, the result can go on
    learning on the chip. What cannot fit `limits` and `board` is refused before training.
    """
    from edgetrain.planning.train import train as train_network

    options, limits = options or SparseOptions(), limits or Limits()
    if init:
        require_sparse(init)
        require_same_inputs(init.spec.schema, data.schema)
        if init.spec.learning and not (learning or init.spec.states):
            _log.warning("unlike the --init model, this one will not learn; add --trainable")
    if options.false_alarms_per_hour and data.schema.task == "anomaly":
        options = as_share_of_windows(options, data.schema)
    if wants_states(data, options, learning, init):
        result = train_states(data, options, _room_for_states(data.schema, limits, board), init)
    else:
        result = train_network(data, options, limits, oversight, init, board, learning)
        result = dataclasses.replace(result, speed=result.speed or real_time(result.model, board))
    learnt = None if options.epochs == 0 else data
    return dataclasses.replace(result, model=with_record(result.model, learnt, init))


@checking(
    pairs=some_pairs,
    options=options_of(OnnOptions),
    search=options_of(SearchOptions),
    runner=options_of(Runner),
    **_RULES,
)
def train_onn(
    pairs: Sequence[Pair],
    options: OnnOptions | None = None,
    limits: Limits | None = None,
    *,
    board: Board | None = None,
    search: SearchOptions | None = None,
    runner: Runner | None = None,
    oversight: Oversight | None = None,
) -> TrainingResult:
    """An operational network. With `search`, its operators are ranked and chosen first."""
    from edgetrain.onn.design import design
    from edgetrain.onn.search import search as search_and_train
    from edgetrain.onn.train import as_resumed
    from edgetrain.onn.train import train as train_plainly

    options, limits = as_resumed(options or OnnOptions(), oversight), limits or Limits()
    if board:
        is_small = board.is_microcontroller
        unsized = design(pairs, options, Limits(flash=2**62 if is_small else None)).final_spec
        extras = onn.firmware_extras(unsized, bool(search)) if is_small else Extras()
        limits = board_limits(board, limits, extras)

    def attempt(bounds: Limits, is_repeat: bool = False) -> TrainingResult:
        watch = oversight.without_checkpoint() if is_repeat and oversight else oversight
        if search:
            return search_and_train(pairs, options, search, bounds, watch, runner)
        return train_plainly(pairs, options, bounds, watch, runner)

    if board and limits.latency is not None:
        return within_latency(attempt, limits, board)
    return attempt(limits)


@checking(
    data=a_source,
    options=options_of(ReadOptions),
    test=a_source,
    seed=whole(0, 2**32 - 1),
    **_RULES,
)
def check(
    data: str | Path | Dataset,
    options: ReadOptions | None = None,
    *,
    test: str | Path | Dataset | None = None,
    seed: int = 0,
    oversight: Oversight | None = None,
) -> Diagnosis:
    """What `edgetrain check` finds. Of `oversight`, only the progress callback is used."""
    options = options or ReadOptions()
    parts = Data(data) if isinstance(data, Dataset) else read_to_check(data, options)
    if test is not None:
        schema = parts.train.schema
        rows = test if isinstance(test, Dataset) else read_data(test, options, schema).to_score
        require_same_inputs(schema, rows.schema)
        parts = Data(parts.train, rows)
    return diagnose(parts, options.keep, seed, oversight and Oversight(oversight.progress))
