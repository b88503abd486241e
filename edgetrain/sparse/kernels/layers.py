"""A sparse layer's forward and backward pass over one tile of samples.

Values are stored [neuron, sample], so each link is one vector operation. A row's links are taken
a group at a time. Its last group runs on into the next row with the surplus masked, which spares
a remainder loop and its mispredicted branch; the link arrays end in GROUP spare entries for that.
"""

from typing import NamedTuple

import numpy as np

from edgetrain.sparse.kernels.simd_groups import (
    accumulator,
    add_members,
    gather,
    repeat,
    scatter_add,
    spread,
    totals,
)
from edgetrain.training.jit import inline
from edgetrain.training.simd import (
    Lanes,
    any_nonzero,
    item,
    lanes,
    load,
    ramp,
    store,
    where_greater,
)

GROUP = 4
_GROUP = lanes(GROUP)


class SparseRows(NamedTuple):
    """One layer, as compressed sparse rows: a row holds the links into one neuron."""

    start: np.ndarray  # of each row in the two arrays below, and the end of the last
    sources: np.ndarray  # of all layers
    weights: np.ndarray


@inline
def forward(rows: SparseRows, inputs: np.ndarray, sums: np.ndarray, tile: Lanes) -> None:
    """sums = weights @ inputs"""
    start, sources, weights = rows
    for row in range(len(start) - 1):
        link, end = item(start, row), item(start, row + 1)
        partial = accumulator(tile, _GROUP)
        while link + GROUP < end:
            factors = spread(load(weights, link, _GROUP), tile)
            partial += add_members(factors * gather(inputs, sources, link, tile, _GROUP), partial)
            link += GROUP
        last = where_greater(end - link, ramp(_GROUP), load(weights, link, _GROUP), 0)
        products = spread(last, tile) * gather(inputs, sources, link, tile, _GROUP)
        store(sums, row * len(tile), add_members(partial + add_members(products, partial), tile))


@inline
def backward(
    rows: SparseRows,
    inputs: np.ndarray,
    deltas: np.ndarray,
    gradient: np.ndarray,
    input_gradient: np.ndarray | None,
    tile: Lanes,
) -> None:
    """gradient += deltas @ inputs.T, link by link; input_gradient += weights.T @ deltas"""
    start, sources, weights = rows
    for row in range(len(start) - 1):
        delta = load(deltas, row * len(tile), tile)
        if not any_nonzero(delta):  # common in a small batch: the ReLU was off for all of it
            continue
        delta_group = repeat(delta, _GROUP)
        link, end = item(start, row), item(start, row + 1)
        while link + GROUP < end:
            weight_gradient = totals(
                delta_group * gather(inputs, sources, link, tile, _GROUP), _GROUP
            )
            store(gradient, link, load(gradient, link, _GROUP) + weight_gradient)
            if input_gradient is not None:
                passed_back = spread(load(weights, link, _GROUP), tile) * delta_group
                scatter_add(input_gradient, sources, link, tile, passed_back)
            link += GROUP
        weight_gradient = totals(delta_group * gather(inputs, sources, link, tile, _GROUP), _GROUP)
        weight_gradient = where_greater(end - link, ramp(_GROUP), weight_gradient, 0)
        store(gradient, link, load(gradient, link, _GROUP) + weight_gradient)
        if input_gradient is not None:
            last = where_greater(end - link, ramp(_GROUP), load(weights, link, _GROUP), 0)
            scatter_add(input_gradient, sources, link, tile, spread(last, tile) * delta_group)
