"""Classes with too few examples to be learnt or tested."""

from collections.abc import Iterator

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.diagnosis.findings import Finding, found

_FEW, _OUTNUMBERED = 5, 10


def _first_rows(data: Dataset) -> dict[int, int]:
    firsts: dict[int, int] = {}
    for start, stop in data.y.spans():
        labels, rows = np.unique(data.y.read(start, stop)[:, 0], return_index=True)
        firsts = dict(zip(map(int, labels), map(int, start + rows), strict=True)) | firsts
    return firsts


def rare_classes(data: Dataset) -> Iterator[Finding]:
    if not data.schema.classes:
        return
    counts, labels = data.class_counts(), data.schema.classes
    most, unit = counts.max(), "windows" if data.windows else "rows"
    is_rare = (counts * _OUTNUMBERED <= most) | ((counts < _FEW) & (counts * 2 <= most))
    firsts = _first_rows(data) if is_rare.any() else {}
    for n in map(int, np.flatnonzero(is_rare & (counts > 0))):
        yield found(
            "rare-class",
            data.place(firsts[n]),
            f"the class {labels[n]!r} has {counts[n]:,} of {len(data):,} {unit}, so a model can "
            "score well and never find it; record more of it, or train with "
            "--class-weights balanced. If it is a misspelling, correct it",
        )
