"""The arithmetic of Synaptic Plasticity Monitoring (Kiranyaz et al., 2020).

If a neuron is useful, the weights that read from it change a lot. So a set is scored by how much
training changes the variance of the kernels that lead out of the neurons that have it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

Records = Mapping[int, Sequence[float]]  # a layer's health factors, by set
Scores = Mapping[int, float]

RECORDS_BEFORE_FAVOURING = 2


def outgoing_powers(next_weights: np.ndarray) -> np.ndarray:
    """For each neuron of a layer, the mean variance of the next layer's kernels that read it."""
    return next_weights.astype(np.float64).var((3, 4)).mean((0, 1))


def health_factors(weights_before: np.ndarray, weights_after: np.ndarray) -> np.ndarray:
    before = outgoing_powers(weights_before)
    return np.abs(before - outgoing_powers(weights_after)) / before


def kernel_health_factors(weights_before: np.ndarray, weights_after: np.ndarray) -> np.ndarray:
    """Each kernel is judged on its own scale, so large weights do not drown the rest."""
    before, after = (w.astype(np.float64).var((3, 4)) for w in (weights_before, weights_after))
    return np.abs(after / before - 1).mean((0, 1))


def confirmed_scores(health: Scores, losses: Scores) -> dict[int, float]:
    """Best first: from 2 to 1 by their loss for sets that have one, then from 1 by their health."""
    least, healthiest = min(losses.values()), max(health.values()) or 1
    merit = {number: factor / healthiest for number, factor in health.items()}
    merit |= {number: 1 + (least / loss if loss else 1) for number, loss in losses.items()}
    return dict(sorted(merit.items(), key=lambda item: -item[1]))


def scores(records: Records) -> dict[int, float]:
    """Best first."""
    means = {number: float(np.mean(found)) for number, found in records.items() if found}
    return dict(sorted(means.items(), key=lambda item: -item[1]))


def deal(records: Records, neurons: int, rng: np.random.Generator) -> tuple[int, ...]:
    """Sets for the next window: the least tried, until all are known; then by their scores."""
    tried = {number: len(found) for number, found in records.items()}
    if min(tried.values()) >= RECORDS_BEFORE_FAVOURING and any((known := scores(records)).values()):
        chances = np.array(list(known.values()))
        return tuple(rng.choice(list(known), neurons, p=chances / chances.sum()).tolist())
    dealt = []
    for _ in range(neurons):
        dealt.append(min(rng.permutation(list(tried)).tolist(), key=tried.__getitem__))
        tried[dealt[-1]] += 1
    return tuple(dealt)


def elite(layer_scores: Scores, neurons: int, top: int) -> tuple[int, ...]:
    """The `top` sets share the neurons by their scores, rounded down; the winner gets the rest."""
    winner, *others = sorted(layer_scores, key=lambda number: -layer_scores[number])[:top]
    total = sum(layer_scores[number] for number in (winner, *others)) or 1
    rest = [n for n in others for _ in range(int(neurons * layer_scores[n] / total))]
    return (*[winner] * (neurons - len(rest)), *rest)


def worst(layer_scores: Scores, neurons: int, top: int) -> tuple[int, ...]:
    """The lowest sets share the neurons equally; the very lowest gets the rest."""
    loser, *others = sorted(layer_scores, key=layer_scores.__getitem__)[:top]
    rest = [number for number in others for _ in range(neurons // top)]
    return (*[loser] * (neurons - len(rest)), *rest)
