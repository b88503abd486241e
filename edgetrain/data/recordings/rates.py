"""Bringing recordings to one rate."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from edgetrain.data.collect import Gathered
from edgetrain.data.dataset import Dataset
from edgetrain.data.request import Request
from edgetrain.data.row_file import RowFile, RowSource
from edgetrain.errors import DataError, OptionError

_MIXED = 1.5  # the fastest recording over the slowest; lost samples and jitter stay below it
_ALIKE = 1.1  # a recording this near to --rate is left as it is
_MOST_FACTOR = 100


def _resampled(
    samples: Dataset, edges: np.ndarray, factors: np.ndarray
) -> tuple[Dataset, np.ndarray]:
    """Holds one recording in memory at a time. A new sample has the label of the one before it."""
    from scipy.signal import resample_poly

    others: dict[str, RowSource | None] = {
        "y": samples.y,
        "groups": samples.groups,
        "lines": samples.lines,
    }
    files = {name: (old, RowFile(old.dtype, old.width)) for name, old in others.items() if old}
    x, new_edges = RowFile(np.float32, samples.x.width), [0]
    for (start, stop), factor in zip(pairwise(edges), factors, strict=True):
        values, ratio = (
            samples.x.read(start, stop),
            Fraction(factor).limit_denominator(_MOST_FACTOR),
        )
        if ratio != 1:
            mean = values.mean(axis=0, dtype=float)  # or the filter's ripple would grow with it
            values = mean + resample_poly(
                values - mean, ratio.numerator, ratio.denominator, padtype="edge"
            )
        x.append(values)
        before = np.arange(len(values)) * ratio.denominator // ratio.numerator
        for old, new in files.values():
            new.append(old.read(start, stop)[before])
        new_edges.append(x.rows)
    parts = {name: new for name, (_, new) in files.items()}
    result = replace(samples, x=x, y=parts["y"], groups=parts.get("groups"), lines=parts["lines"])
    return result, np.array(new_edges)


def at_one_rate(
    found: Gathered, samples: Dataset, edges: np.ndarray, request: Request
) -> tuple[Dataset, np.ndarray]:
    """Resamples to --rate. If a single clock's unit was only guessed, --rate corrects the guess."""
    rates, wanted, name = found.timeline.rates_at(edges[:-1]), request.options.rate, found.rows.name
    if np.isnan(rates).all():
        return samples, edges
    slow, fast = int(np.nanargmin(rates)), int(np.nanargmax(rates))
    is_mixed = rates[fast] > _MIXED * rates[slow]
    if is_mixed and not wanted:
        raise DataError(
            f"the rates differ: {rates[fast]:.4g} Hz from {samples.place(edges[fast])} "
            f"and {rates[slow]:.4g} Hz from {samples.place(edges[slow])}; "
            f"pass --rate {rates[slow]:.4g}, or another, to resample them all"
        )
    if not wanted or not (is_mixed or found.rows.knows_unit):
        return samples, edges
    factors = wanted / np.nan_to_num(rates, nan=np.nanmedian(rates))
    factors[np.abs(np.log(factors)) < np.log(_ALIKE)] = 1
    if np.abs(np.log(factors)).max() > np.log(_MOST_FACTOR):
        raise OptionError(
            f"--rate is too far from the {rates[slow]:.4g} Hz of {name}; check it, or --ignore "
            "the time column"
        )
    if not (count := np.count_nonzero(factors != 1)):
        return samples, edges
    request.tell(
        "resampled", name, f"Resampled {count:,} of {len(factors):,} recordings to {wanted:g} Hz."
    )
    return _resampled(samples, edges, factors)
