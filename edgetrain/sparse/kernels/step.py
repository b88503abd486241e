"""A training step: a batch goes through the network in tiles of one vector's worth of samples."""

from typing import NamedTuple

import numpy as np

from edgetrain.sparse.kernels.layers import SparseRows, backward, forward
from edgetrain.sparse.kernels.losses import cross_entropy, squared_error
from edgetrain.sparse.kernels.simd_groups import BLOCK, transpose_block
from edgetrain.training.jit import inline, kernel
from edgetrain.training.optimizer import Optimizer, Schedule, rate_at, update
from edgetrain.training.rng import below
from edgetrain.training.simd import Lanes, item, load, splat, store, total, where_greater
from edgetrain.training.team import Thread, barrier

SOFTMAX, SIGMOID, LINEAR = range(3)
MASK_OFFSETS = 1024


class Net(NamedTuple):
    """Neurons are numbered through all levels, inputs first. Rows start after the inputs."""

    level_start: np.ndarray  # the first neuron of each level, and the number of neurons
    row_start: np.ndarray
    sources: np.ndarray
    parameters: np.ndarray  # weights, then a bias per row, then FReLU's floor per hidden row
    bias_at: int
    floor_at: int  # 0 for ReLU
    head: int
    mask: np.ndarray  # for dropping inputs: 0 or 1 / (1 - dropout), at random; or empty


class Samples(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_scaling: np.ndarray  # [input, (centre, factor)]
    y_scaling: np.ndarray  # the same per target, if they are quantities
    class_weights: np.ndarray  # empty unless y is a class


class Worker(NamedTuple):
    """What each thread has to itself."""

    gradient: np.ndarray
    values: np.ndarray  # [neuron, sample]
    deltas: np.ndarray  # the loss's gradient for each sum: two halves that the levels use in turn
    rows: np.ndarray  # of the tile's samples
    importance: np.ndarray
    random: np.ndarray


class OwnParameters(NamedTuple):
    """The run of parameters that one thread updates."""

    optimizer: Optimizer
    start: int
    other_gradients: np.ndarray  # [worker after the first, parameter], whole


@inline
def _load_inputs(net: Net, samples: Samples, worker: Worker, tile: Lanes) -> None:
    x, values, inputs = samples.x, worker.values, samples.x.shape[1]
    for column in range(0, inputs - BLOCK + 1, BLOCK):
        transpose_block(x, worker.rows, column, values, tile)
    for column in range(inputs - inputs % BLOCK, inputs):
        for lane in range(len(tile)):
            values[column * len(tile) + lane] = x[worker.rows[lane], column]
    dropping = len(net.mask) > 0
    offset, stride = below(worker.random, MASK_OFFSETS), below(worker.random, MASK_OFFSETS) | 1
    for column in range(inputs):
        centre, factor = (
            item(samples.x_scaling, 2 * column),
            item(samples.x_scaling, 2 * column + 1),
        )
        value = (load(values, column * len(tile), tile) - centre) * factor
        if dropping:
            value *= load(net.mask, (offset + column * stride) & (MASK_OFFSETS - 1), tile)
        store(values, column * len(tile), value)


@inline
def _load_targets(samples: Samples, worker: Worker, targets: np.ndarray, tile: Lanes) -> None:
    for at in range(0, len(targets), len(tile)):
        store(targets, at, splat(0, tile))
    for lane in range(len(tile)):
        row = worker.rows[lane]
        if len(samples.class_weights):
            label = int(samples.y[row, 0])
            targets[label * len(tile) + lane] = 1
            worker.importance[lane] *= samples.class_weights[label]
        else:
            for n in range(samples.y.shape[1]):
                centre, factor = samples.y_scaling[n, 0], samples.y_scaling[n, 1]
                targets[n * len(tile) + lane] = (samples.y[row, n] - centre) * factor


@inline
def _level(net: Net, worker: Worker, n: int, tile: Lanes) -> tuple[int, np.ndarray, np.ndarray]:
    """Level n's first row, its values, and the place for its deltas."""
    first, end = item(net.level_start, n), item(net.level_start, n + 1)
    half = (n & 1) * (len(worker.deltas) >> 1)
    deltas = worker.deltas[half : half + (end - first) * len(tile)]
    return (
        first - item(net.level_start, 1),
        worker.values[first * len(tile) : end * len(tile)],
        deltas,
    )


@inline
def _floor(net: Net, row: int) -> float:
    return item(net.parameters, net.floor_at + row) if net.floor_at else np.float32(0)  # type: ignore[return-value]


@inline
def _forward_pass(net: Net, worker: Worker, tile: Lanes) -> None:
    last, inputs = len(net.level_start) - 2, worker.values
    for n in range(1, last + 1):
        first, values, _ = _level(net, worker, n, tile)
        count = len(values) // len(tile)
        rows = SparseRows(net.row_start[first : first + count + 1], net.sources, net.parameters)
        forward(rows, inputs, values, tile)
        for row in range(count):
            value = load(values, row * len(tile), tile) + item(
                net.parameters, net.bias_at + first + row
            )
            if n < last:
                value = where_greater(0, value, 0, value) + _floor(net, first + row)
            store(values, row * len(tile), value)
        inputs = values


@inline
def _backward_pass(net: Net, worker: Worker, to_body: np.ndarray | None, tile: Lanes) -> None:
    last, gradient = len(net.level_start) - 2, worker.gradient
    for n in range(last, 0, -1):
        first, values, deltas = _level(net, worker, n, tile)
        count = len(values) // len(tile)
        for row in range(count):
            delta = load(deltas, row * len(tile), tile)
            if n < last:
                if net.floor_at:
                    gradient[np.uintp(net.floor_at + first + row)] += total(delta)
                value = load(values, row * len(tile), tile)
                delta = where_greater(value, _floor(net, first + row), delta, 0)
                store(deltas, row * len(tile), delta)
            gradient[np.uintp(net.bias_at + first + row)] += total(delta)
        rows = SparseRows(net.row_start[first : first + count + 1], net.sources, net.parameters)
        _, inputs, input_gradient = _level(net, worker, n - 1, tile)
        if n == 1:
            backward(rows, inputs, deltas, gradient, to_body, tile)
        else:
            for at in range(0, len(input_gradient), len(tile)):
                store(input_gradient, at, splat(0, tile))
            backward(rows, inputs, deltas, gradient, input_gradient, tile)


@inline
def _learn_tile(
    net: Net, samples: Samples, worker: Worker, to_body: np.ndarray | None, tile: Lanes
) -> float:
    _, sums, deltas = _level(net, worker, len(net.level_start) - 2, tile)
    _forward_pass(net, worker, tile)
    _load_targets(samples, worker, deltas, tile)
    if net.head == SOFTMAX:
        loss = cross_entropy(sums, deltas, worker.importance, tile)
    else:
        loss = squared_error(sums, deltas, worker.importance, net.head == SIGMOID, tile)
    _backward_pass(net, worker, to_body, tile)
    return loss


@kernel
def add_tile_gradient(
    net: Net, samples: Samples, worker: Worker, to_body: np.ndarray, tile: Lanes
) -> float:
    """For a tile whose inputs a body has made. Adds their gradient to `to_body`."""
    return _learn_tile(net, samples, worker, to_body, tile)


@kernel
def add_gradient(
    net: Net, samples: Samples, worker: Worker, rows: np.ndarray, batch: int, tile: Lanes
) -> float:
    """Adds to the worker's gradient what `rows` contribute to the mean loss of `batch` samples."""
    loss = 0.0
    for first in range(0, len(rows), len(tile)):
        for lane in range(len(tile)):
            filled = first + lane < len(rows)
            worker.rows[lane] = rows[first + lane if filled else first]
            worker.importance[lane] = 1 / batch if filled else 0
        _load_inputs(net, samples, worker, tile)
        loss += _learn_tile(net, samples, worker, None, tile)
    return loss


@inline
def _gather(own: OwnParameters) -> None:
    sums = own.optimizer.gradient
    for gradient in own.other_gradients:
        for n in range(len(sums)):
            sums[n] += gradient[np.uintp(own.start + n)]
            gradient[np.uintp(own.start + n)] = 0


@kernel
def train_steps(
    net: Net,
    samples: Samples,
    worker: Worker,
    own: OwnParameters,
    thread: Thread,
    schedule: Schedule,
    rows: np.ndarray,
    batch: int,
    step: int,
    tile: Lanes,
) -> float:
    """One update for each `batch` of `rows`. Returns the loss summed over this thread's rows.

    Each thread takes a fixed part of a batch, and parts are added in a fixed order.
    """
    loss, part = 0.0, -(-batch // thread.team_size)
    for first in range(0, len(rows), batch):
        chosen = rows[first : first + batch]
        mine = chosen[thread.number * part :][:part]
        loss += add_gradient(net, samples, worker, mine, len(chosen), tile) * len(chosen)
        barrier(thread)
        _gather(own)
        update(own.optimizer, rate_at(schedule, step), step)
        barrier(thread)
        step += 1
    return loss
