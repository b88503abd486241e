"""Learning normal states, one window at a time: et_states.c in NumPy, bit for bit.

A window joins the nearest state if it is near enough. Else it founds one, and if there is no room
for that, the two states whose merging loses least become one (Ward's rule).
"""

from collections.abc import Callable, Mapping
from statistics import NormalDist

import numpy as np

from edgetrain.ops.normal_states import (
    LEAST_VARIANCE_BITS,
    MEAN_ONE,
    VARIANCE_SHIFT,
    States,
    distances,
    nearest_states,
    variances,
)

SETTLED = 1024  # lessons, after which the threshold follows the false alarms that it gives
FIRST_THRESHOLD, LEAST_THRESHOLD = 32, 0.5

_F = np.float32
FIRST_USUAL = (1, 1, 0.25)  # as if one window had joined a state already
_NEAR, _CAUTION, _FEW_SQUARED = _F(2), _F(3000), _F(1800)
_RISE, _MOST_COUNT, _GOLDEN = _F(1 + 1 / 64), 65535, 0x9E3779B9
# A normal distribution's deviation is 1.25 mean deviations, and distances have a longer tail.
_TAIL = 1.25 * 1.7


def threshold_rule(states: States) -> np.ndarray:
    """How many mean deviations the threshold first lies above the mean distance; the factor by
    which each window below it lowers it later; and the largest mean deviation that counts. More
    than noise gives comes from a machine that changed while its states were still forming."""
    widest = max(0.26, 1.2 / states.features**0.5)
    share = states.false_alarms
    return np.array(
        [_TAIL * NormalDist().inv_cdf(1 - share), _RISE ** (-share / (1 - share)), widest], _F
    )


def _merged(
    first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...], dither: int
) -> tuple[np.ndarray, ...]:
    """Of count, means and variances. Rounding is at random, so that small steps add up."""
    share = _F(second[0]) / (_F(first[0]) + _F(second[0]))
    rest, gap = 1 - share, second[1].astype(_F) - first[1].astype(_F)
    noise = (dither + np.arange(len(gap)) * _GOLDEN & 2**32 - 1) >> 32 - VARIANCE_SHIFT
    mean = first[1].astype(_F) + gap * share + (noise >> 12).astype(_F) / 128
    gap /= MEAN_ONE
    variance = rest * variances(first[2]) + share * (variances(second[2]) + rest * gap * gap)
    code = variance.view(np.int32) + noise - LEAST_VARIANCE_BITS >> VARIANCE_SHIFT
    count = np.minimum(int(first[0]) + int(second[0]), _MOST_COUNT)
    return count, np.minimum(mean, 255 * MEAN_ONE).astype(np.uint16), code.clip(0, 255)


def _cheapest_pair(counts: np.ndarray, means: np.ndarray) -> tuple[int, int]:
    firsts, seconds = np.triu_indices(len(counts), 1)
    gaps, a, b = means[seconds].astype(_F) - means[firsts], counts[firsts], counts[seconds]
    costs = (gaps * gaps).cumsum(axis=1)[:, -1] * (a.astype(_F) * b / (a.astype(_F) + b))
    return int(firsts[costs.argmin()]), int(seconds[costs.argmin()])


class StatesLearner:
    """It writes into `views`, the parts of a chip's state."""

    def __init__(
        self, states: States, views: Mapping[str, np.ndarray], draw: Callable[[], int]
    ) -> None:
        self._own = {name.removeprefix("output."): view for name, view in views.items()}
        self._parts = [self._own[name] for name in ("count", "mean", "variance")]
        self._rule, self._draw = threshold_rule(states), draw

    def _state(self, n: int) -> tuple[np.ndarray, ...]:
        return tuple(part[n] for part in self._parts)

    def _set(self, n: int, state: tuple[np.ndarray, ...]) -> None:
        for part, value in zip(self._parts, state, strict=True):
            part[n] = value

    def learn(self, codes: np.ndarray) -> float:
        """Returns the window's distance beforehand."""
        counts, means, _ = self._parts
        nearest, distance = self._nearest(codes)
        new = np.ones((), np.uint16), codes.astype(np.uint16) * MEAN_ONE, np.zeros_like(codes)
        if joins := counts.any() and distance < _NEAR:
            self._set(nearest, _merged(self._state(nearest), new, self._draw()))
        elif not counts.all():
            self._set(int(counts.argmin()), new)
        else:
            first, second = _cheapest_pair(np.append(counts, new[0]), np.vstack([means, new[1]]))
            other = new if second == len(counts) else self._state(second)
            self._set(first, _merged(self._state(first), other, self._draw()))
            if second < len(counts):
                self._set(second, new)
        self._follow(distance, bool(joins))
        return float(distance)

    def _nearest(self, codes: np.ndarray) -> tuple[int, np.float32]:
        (nearest,), (squares,) = nearest_states(self._own, codes[None])
        return int(nearest), _F(distances(squares))

    def _follow(self, distance: np.float32, has_joined: bool) -> None:
        usual, threshold, (tail, fall, widest) = (
            self._own["usual"],
            self._own["threshold"],
            self._rule,
        )
        if self._own["learning.steps"][0] >= SETTLED:
            threshold[0] *= _RISE if distance > threshold[0] else fall
        elif has_joined:
            usual[0] += 1
            usual[1] += (distance - usual[1]) / usual[0]
            usual[2] += (abs(distance - usual[1]) - usual[2]) / usual[0]
            # Few windows tell little of how far a normal one may lie.
            caution = 1 + _CAUTION / (usual[0] * usual[0] + _FEW_SQUARED)
            threshold[0] = (usual[1] + tail * min(usual[2], widest)) * caution
        threshold[0] = max(threshold[0], LEAST_THRESHOLD)
