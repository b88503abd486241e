"""Scoring a model by the events that it reports on a stream."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.recordings.cutting import Stream
from edgetrain.data.row_file import RowSource
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.decision import SURE, Decision
from edgetrain.sparse.events.scores import Counts, added, trace
from edgetrain.sparse.events.takes import Joiner, Piece, Take, takes_of
from edgetrain.sparse.inference import Network

_TRADE_OFF = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)

Run = Sequence[Take]  # that follow each other with no pause


def _runs(data: Dataset | Stream) -> tuple[RowSource, list[Run]]:
    if isinstance(data, Dataset):
        assert data.windows
        return data.windows.source, [[take] for take in takes_of(data)]
    runs: list[list[Take]] = []
    for start, stop, follows_pause in zip(data.edges, data.edges[1:], data.pauses, strict=False):
        runs += [[]] if follows_pause else []
        runs[-1].append(
            Take(int(start), int(stop), int(data.samples.y.read(start, start + 1)[0, 0]))
        )
    return data.samples.x, list(runs)


def streams_of(
    spec: SparseSpec, data: Dataset | Stream, decision: Decision
) -> Iterator[Iterator[Piece]]:
    """Each recording whose label changes, as it is; and one stream joined from all the others."""
    samples, runs = _runs(data)
    assert spec.schema.window
    background = (decision.table(spec.schema.outputs) == 0).tolist()
    joiner = Joiner(samples, list(chain(*runs)), background, spec.schema.window.length)
    yield from (chain(*map(joiner.whole, run)) for run in runs if len(run) > 1)
    if takes := [run[0] for run in runs if len(run) == 1]:
        yield joiner.joined(takes, np.random.default_rng(0))


def score_events(model: Model[SparseSpec], data: Dataset | Stream) -> dict[str, Any]:
    """What `edgetrain eval --events --json` prints under `events`."""
    network, window, decision = Network(model), model.spec.schema.window, model.spec.decision
    assert window and decision
    traces = [trace(network, stream) for stream in streams_of(model.spec, data, decision)]
    samples, smoothed = sum(t.samples for t in traces), [t.smoothed(decision) for t in traces]
    seconds = samples / window.rate if window.rate else None

    def figures(chosen: Decision) -> dict[str, Any]:
        counts: Counts = added(t.score(chosen, s) for t, s in zip(traces, smoothed, strict=True))
        per_hour = 3600 * counts.false_alarms / seconds if seconds else None
        return counts._asdict() | {"false_alarms_per_hour": per_hour}

    others = [
        {"threshold": each} | figures(decision.with_threshold(round(each * SURE)))
        for each in _TRADE_OFF
    ]
    return figures(decision) | {"samples": samples, "seconds": seconds, "trade_off": others}
