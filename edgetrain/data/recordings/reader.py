"""Reading many recordings as one run of labelled rows."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from edgetrain.data.labels import is_normal
from edgetrain.data.notes import Origin
from edgetrain.data.options import ReadOptions
from edgetrain.data.recordings.files import Recording
from edgetrain.data.recordings.formats import json_rows, npy_rows
from edgetrain.data.rows import Block, Rows
from edgetrain.data.tables.reader import table_rows
from edgetrain.data.text_lines import File
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema

_log = logging.getLogger(__name__)
_BLOCKS_CHECKED = 64  # before any is used, so that a damaged file can be skipped whole
READERS = {".json": json_rows, ".npy": npy_rows}


def _open(file: File, options: ReadOptions, schema: Schema | None, targets: bool) -> Rows:
    reader = READERS.get("." + file.name.lower().removesuffix(".gz").rpartition(".")[2])
    if reader:
        rows = reader(file, options, schema)
    else:
        rows = table_rows(file, options, schema, "named" if targets else "none")
    blocks = iter(rows.blocks)
    checked = list(islice(blocks, _BLOCKS_CHECKED))
    if not checked or not len(checked[0].x):
        raise DataError(f"{file} holds no samples; record it again")
    if schema and checked[0].x.shape[1] != schema.inputs:
        raise DataError(
            f"{file} has {checked[0].x.shape[1]} channels where {schema.inputs} are expected; "
            "give all recordings the same ones"
        )
    return replace(
        rows, blocks=chain([checked[0]._replace(starts_recording=True)], checked[1:], blocks)
    )


def _labelled(recording: Recording, rows: Rows) -> Iterator[Block]:
    """A label column comes first. Samples outside every labelled range are left out."""
    first = 0
    for block in rows.blocks:
        block = block._replace(file=block.file or Origin(rows.name, "row"))
        if rows.targets:
            yield block
        elif isinstance(recording.label, str):
            yield block._replace(y=np.full((len(block.x), 1), recording.label, object))
        else:
            for span in recording.label or ():
                part = slice(max(0, span.start_index - first), max(0, span.end_index + 1 - first))
                if len(x := block.x[part]):
                    seconds = None if block.seconds is None else block.seconds[part]
                    y = np.full((len(x), 1), span.label, object)
                    lines = None if block.lines is None else block.lines[part]
                    starts = span.start_index >= first
                    yield Block(x, y, None, seconds, None, starts, lines, block.file)
        first += len(block.x)


def _readable(
    recordings: list[Recording], options: ReadOptions, schema: Schema | None, targets: bool
) -> Iterator[tuple[Recording, Rows]]:
    """Skips a few files that cannot be read. Later files are matched to the first's columns."""
    failures: list[DataError] = []
    for recording in recordings:
        try:
            rows = _open(recording.file, options, schema, targets)
        except DataError as error:
            failures.append(error)
            if len(failures) > (len(recordings) + 5) // 10:
                raise failures[0] from None
            continue
        if schema is None:
            blocks = iter(rows.blocks)
            first = next(blocks)
            schema = Schema(
                "regress", first.x.shape[1], rows.columns, ("label",), (), rows.categories
            )
            rows = replace(rows, blocks=chain([first], blocks))
        yield recording, rows
    for failure in failures:
        _log.warning("skipped: %s", failure)


def recording_rows(
    name: str,
    recordings: list[Recording],
    options: ReadOptions,
    schema: Schema | None,
    targets: bool,
) -> Rows:
    opened = _readable(recordings, options, schema, targets)
    first = next(opened)
    if (schema.task if schema else options.task) == "anomaly" and not first[1].targets:
        # Names are labels only if some say which recordings are the normal ones.
        spans = (r.label if isinstance(r.label, list) else () for r in recordings)
        labels = [*(r.label for r in recordings), *(s.label for s in chain.from_iterable(spans))]
        targets = targets and any(is_normal(label) for label in labels if isinstance(label, str))

    def blocks() -> Iterator[Block]:
        for recording, rows in chain([first], opened):
            if targets:
                yield from _labelled(recording, rows)
            else:
                yield from (block._replace(y=block.y[:, :0]) for block in rows.blocks)

    names = first[1].targets or ("label",)
    return replace(first[1], name=name, blocks=blocks(), targets=names * targets, is_recorded=True)
