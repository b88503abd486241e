"""A sparse layer's forward and backward pass over one tile of samples.

Values are stored [neuron, sample], so each link is one vector operation. A row's links are taken
a group at a time. Its last group runs on into the next row with the surplus masked, which spares
a remainder loop and its mispredicted branch; the link arrays end in GROUP spare entries for that.
"""

from typing import NamedTuple

import numpy as np

from edgetrain.sparse.simd_groups import (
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


class Rows(NamedTuple):
    """One layer, as compressed sparse rows: a row holds the links into one neuron."""

    start: np.ndarray  # of each row in the two arrays below, and the end of the last
    sources: np.ndarray  # of all layers
    weights: np.ndarray


@inline
def forward(rows: Rows, inputs: np.ndarray, sums: np.ndarray, tile: Lanes) -> None:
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
    rows: Rows,
    inputs: np.ndarray,
    errors: np.ndarray,
    gradient: np.ndarray,
    input_errors: np.ndarray | None,
    tile: Lanes,
) -> None:
    """gradient += errors @ inputs.T, for the links there are; input_errors += weights.T @ errors"""
    start, sources, weights = rows
    for row in range(len(start) - 1):
        error = load(errors, row * len(tile), tile)
        if not any_nonzero(error):  # common in a small batch: the ReLU was off for all of it
            continue
        error_group = repeat(error, _GROUP)
        link, end = item(start, row), item(start, row + 1)
        while link + GROUP < end:
            slopes = totals(error_group * gather(inputs, sources, link, tile, _GROUP), _GROUP)
            store(gradient, link, load(gradient, link, _GROUP) + slopes)
            if input_errors is not None:
                shares = spread(load(weights, link, _GROUP), tile) * error_group
                scatter_add(input_errors, sources, link, tile, shares)
            link += GROUP
        slopes = totals(error_group * gather(inputs, sources, link, tile, _GROUP), _GROUP)
        slopes = where_greater(end - link, ramp(_GROUP), slopes, 0)
        store(gradient, link, load(gradient, link, _GROUP) + slopes)
        if input_errors is not None:
            last = where_greater(end - link, ramp(_GROUP), load(weights, link, _GROUP), 0)
            scatter_add(input_errors, sources, link, tile, spread(last, tile) * error_group)
