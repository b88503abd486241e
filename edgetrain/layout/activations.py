"""Where the values between a chain's ops lie on a chip: in one buffer, which they take turns in."""

from collections.abc import Iterator

import numpy as np

from edgetrain.memory.plan import Buffer, Lifetime, Place, share_memory
from edgetrain.model.chain import Chain, sources
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.ops.maps import MapOp


def _possible_strips(chain: Chain, count: int) -> Iterator[tuple[int, int]]:
    """The ops whose output the next one could take a few rows at a time, and how many rows."""
    for n in range(1, count - 1):
        maker, reader = chain[n].op, chain[n + 1].op
        if not (isinstance(maker, MapOp) and isinstance(reader, MapOp) and reader.reads == (1,)):
            continue
        is_only_reader = all(n not in sources(chain, m) for m in range(n + 2, len(chain)))
        if is_only_reader and maker.output.shape == reader.source and len(maker.reads) == 1:
            yield n, min(reader.row_span.rows, reader.source[0])


def _lifetimes(chain: Chain, count: int, strips: dict[int, int], align: int) -> list[Lifetime]:
    """Ops that are joined by strips run interleaved, and so count as one moment."""
    moment = np.cumsum([0, *(n not in strips for n in range(len(chain)))]).tolist()
    last_reader = {source: n for n in range(len(chain)) for source in sources(chain, n)}
    lifetimes = []
    for n, node in enumerate(chain[:count]):
        made = node.op.output
        size = made.nbytes // made.shape[0] * strips[n] if n in strips else made.nbytes
        size = 0 if node.op.kept_output else size + -size % align
        lifetimes.append(Lifetime(size, moment[n], moment[last_reader[n]]))
    return lifetimes


def activations(spec: SparseSpec, count: int, align: int = 1) -> tuple[list[Buffer], list[Place]]:
    """The buffers for the outputs of the first `count` ops, and the place of each output.

    Maps are largest at the start of a body, so the first few become strips: as few as give the
    least memory, since whole maps are a little faster.
    """
    chain, dtype = spec.chain, spec.front_node.op.output.dtype
    possible = list(_possible_strips(chain, count))
    choices = (dict(possible[:n]) for n in range(len(possible) + 1))
    shared = ((*share_memory(_lifetimes(chain, count, each, align)), each) for each in choices)
    offsets, total, strips = min(shared, key=lambda choice: choice[1])
    item = np.dtype(dtype).itemsize
    places = [
        Place(node.prefix + kept)
        if (kept := node.op.kept_output)
        else Place("activations", offset // item, strips.get(n, 0))
        for n, (node, offset) in enumerate(zip(chain, offsets, strict=False))
    ]
    buffers = [Buffer("activations", dtype, (total // item,), "ram", "activations")]
    if scratch := max(n.op.scratch if isinstance(n.op, MapOp) else 0 for n in chain):
        buffers.append(Buffer("scratch", dtype, (scratch,), "ram", "activations"))
    return buffers, places
