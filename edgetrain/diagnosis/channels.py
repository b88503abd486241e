"""Faults of one sensor: stray values, a stuck reading, a range that is too small."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.row_file import RowSource
from edgetrain.data.strays import find_fences
from edgetrain.data.tables.kinds import fold
from edgetrain.diagnosis.findings import Finding, column, first_few, found, rows_at, sampled_rows

_FEWEST_ROWS = 20
_CLIPPED_SHARE, _PILE, _FINE_VALUES = 0.005, 8, 40
_STUCK_SAMPLES, _LIVELY = 50, 0.5


def _samples(data: Dataset) -> Dataset:
    return data.windows.samples if data.windows else data


def _strays(
    samples: Dataset, source: RowSource, names: Sequence[str], keep: Sequence[str]
) -> Iterator[Finding]:
    if not (fences := find_fences(source, len(names))):
        return
    is_watched = ~np.isin(list(map(fold, names)), list(map(fold, keep)))
    for start, stop in source.spans():
        values = source.read(start, stop)
        odd = fences.outside(values) & is_watched
        rows = np.flatnonzero(odd.any(axis=1))
        places = samples.places(start, stop) if len(rows) else []
        for row in rows:
            n = odd[row].argmax()
            yield found(
                "outlier",
                places[row],
                f"column {names[n]!r} holds {values[row, n]:g}, far from all its other values; "
                f"correct it or remove the line, or pass --keep {names[n]!r} if it is real",
            )


def outliers(data: Dataset, keep: Sequence[str]) -> Iterator[Finding]:
    """Each line with a stray value, where reading notes only the first of each column."""
    samples, schema = _samples(data), _samples(data).schema
    names = [schema.column_name(n) for n in range(schema.channels)]
    yield from first_few(_strays(samples, samples.x, names, keep))
    if schema.task == "regress" and not data.schema.forecast:
        yield from first_few(_strays(samples, samples.y, schema.targets, keep))


def clipped(data: Dataset) -> Iterator[Finding]:
    """A finely graded channel whose values pile up at its highest or lowest. Zero is natural."""
    samples = _samples(data)
    rows = sampled_rows(samples.x)
    for n, values in enumerate(rows_at(samples.x, rows).T if samples.x.dtype != np.uint8 else ()):
        distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
        for end, inner in ((-1, slice(-6, -1)), (0, slice(1, 6))):
            if len(distinct) < _FINE_VALUES or distinct[end] == 0:
                continue
            if counts[end] >= max(_CLIPPED_SHARE * len(rows), _PILE * counts[inner].mean()):
                yield found(
                    "clipped",
                    samples.place(int(rows[firsts[end]])),
                    f"{column(samples.schema, n)} stops at {distinct[end]:g} in "
                    f"{counts[end] / len(rows):.1%} of the samples; if that is the sensor's "
                    "limit, set a wider range and record again",
                )
                break


def constant(data: Dataset) -> Iterator[Finding]:
    """Reads on only while some column has not changed."""
    samples = _samples(data)
    first = samples.x.read(0, 1)[0]
    still = np.full(len(first), len(samples) >= _FEWEST_ROWS)
    for chunk in samples.x.chunks():
        still &= (chunk == first).all(axis=0)
        if not still.any():
            return
    names = [samples.schema.column_name(int(n)) for n in np.flatnonzero(still)]
    more = f", and {len(names) - 1:,} more never change, such as {names[-1]!r}" * (len(names) > 1)
    yield found(
        "stuck",
        samples.place(0),
        f"column {names[0]!r} is always {first[still][0]:g}{more}; "
        "check the sensor, or leave it out with --ignore",
    )


def _long_runs(samples: Dataset, watched: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """(channel, first sample, length) of each long run of one value."""
    began = np.zeros(samples.x.width, np.int64)
    for start, stop in samples.x.spans():
        values = samples.x.read(start, stop + 1)
        changes = values[1:] != values[:-1]
        for n in watched:
            ends = start + 1 + np.flatnonzero(changes[:, n])
            edges = np.concatenate([began[n : n + 1], ends, [stop] * (stop == len(samples))])
            for run in np.flatnonzero(np.diff(edges) >= _STUCK_SAMPLES):
                yield int(n), int(edges[run]), int(edges[run + 1] - edges[run])
            began[n] = edges[-1]


def stuck(data: Dataset) -> Iterator[Finding]:
    """In a recording, a channel that usually changes with each sample and then holds one value."""
    if not data.windows:
        return
    samples = data.windows.samples
    rows = sampled_rows(samples.x)[:-1]
    changing = (rows_at(samples.x, rows) != rows_at(samples.x, rows + 1)).mean(axis=0)
    edges = data.windows.edges
    for n, first, length in _long_runs(samples, np.flatnonzero(changing > _LIVELY)):
        if data.schema.has_trimmed_takes and edges[edges.searchsorted(first)] <= first + length:
            continue  # the rest that a short take was given
        yield found(
            "stuck",
            samples.place(first),
            f"{column(samples.schema, n)} stays at {samples.x.read(first, first + 1)[0, n]:g} for "
            f"{length:,} samples; if the sensor hung or reached its limit, remove that stretch "
            "or record it again",
        )
