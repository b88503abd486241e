"""Random numbers for kernels. The whole state is one uint32 in an array, which a chip can copy."""

import math

import numpy as np

from edgetrain.training.jit import inline, kernel

_MASK = 0xFFFFFFFF


def seed_state(state: np.ndarray, *numbers: int) -> None:
    state[:] = np.random.SeedSequence(numbers).generate_state(1)


@inline
def draw(state: np.ndarray) -> int:
    """32 random bits: a Weyl sequence through MurmurHash3's finaliser."""
    bits = (np.int64(state[0]) + 0x9E3779B9) & _MASK
    state[0] = bits
    bits = ((bits ^ (bits >> 16)) * 0x85EBCA6B) & _MASK
    bits = ((bits ^ (bits >> 13)) * 0xC2B2AE35) & _MASK
    return int(bits ^ (bits >> 16))


@inline
def below(state: np.ndarray, end: int) -> int:
    """Uniform in 0..end-1, for `end` below 2^31."""
    return (draw(state) * np.int64(end)) >> 32


@inline
def uniform(state: np.ndarray) -> float:
    """Uniform in [0, 1)."""
    return draw(state) / 2.0**32


@inline
def normal(state: np.ndarray) -> float:
    radius = math.sqrt(-2 * math.log(1 - uniform(state)))
    return radius * math.cos(2 * math.pi * uniform(state))


@kernel
def fill_shuffled(order: np.ndarray, state: np.ndarray) -> None:
    """Fills `order` with 0..len-1 in random order."""
    for n in range(len(order)):
        other = below(state, n + 1)
        order[n] = order[other]
        order[other] = n
