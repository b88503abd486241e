"""Reading many recordings as one run of labelled rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from edgetrain.data.labels import is_normal
from edgetrain.data.opening import File
from edgetrain.data.recordings.files import Recording
from edgetrain.data.recordings.formats import reader_for
from edgetrain.data.request import Request
from edgetrain.data.rows import Block, Rows, numbered
from edgetrain.data.tables.faults import ChoiceError, DamageError
from edgetrain.data.tables.reader import table_rows
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema

_BLOCKS_CHECKED = 64  # before any is used, so that a damaged file can be skipped whole


def _rows(file: File, request: Request) -> Rows:
    if reader := reader_for(file):
        return reader(file, request)
    return table_rows(file, request, "named" if request.targets else "none")


def _open(file: File, request: Request) -> tuple[Rows, int]:
    """The rows, and their columns."""
    rows, schema = _rows(file, request), request.schema
    blocks = numbered(rows)
    checked = list(islice(blocks, _BLOCKS_CHECKED))
    if not checked or not len(checked[0].x):
        raise DataError(f"{file} holds no samples; record it again")
    width = checked[0].x.shape[1]
    if schema and width != (expected := len(schema.columns) or schema.inputs):
        raise DataError(
            f"{file} has {width} channels where {expected} are expected; "
            "give all recordings the same ones"
        )
    first = checked[0]._replace(starts_recording=True)
    return replace(rows, blocks=chain([first], checked[1:], blocks)), width


def _labelled(recording: Recording, rows: Rows) -> Iterator[Block]:
    """A label column comes first. Samples outside every labelled range are left out."""
    first = 0
    for block in rows.blocks:
        if rows.targets:
            yield block
        elif isinstance(recording.label, str):
            yield block._replace(y=np.full((len(block.x), 1), recording.label, object))
        else:
            for span in recording.label or ():
                start, stop = (
                    max(0, end - first) for end in (span.start_index, span.end_index + 1)
                )
                if len((part := block.take(slice(start, stop))).x):
                    y = np.full((len(part.x), 1), span.label, object)
                    yield part._replace(y=y, starts_recording=span.start_index >= first)
        first += len(block.x)


def _kind_of_name(file: File) -> str:
    return re.sub(r"\d+", "", file.name.lower())


class _Folder:
    """The first file of a usual size decides the columns, and the others are matched to it."""

    def __init__(self, recordings: list[Recording], request: Request) -> None:
        self._recordings, self._request = recordings, request
        sizes = np.sort([recording.file.size for recording in recordings])
        self._small = sizes[np.cumsum(sizes).searchsorted(sizes.sum() / 2)] / 4
        self._failures: dict[int, DataError] = {}
        self._read_names: set[str] = set()

    def _try(self, n: int) -> tuple[Rows, int] | None:
        file, notes = self._recordings[n].file, self._request.notes
        noted = len(notes)
        try:
            opened = _open(file, self._request)
        except DataError as error:
            if isinstance(error, ChoiceError) and file.size >= self._small:
                raise
            self._failures[n] = error.with_traceback(None)
            del notes[noted:]
            return None
        self._read_names.add(_kind_of_name(file))
        return opened

    def _doubted(self, rows: Rows) -> tuple[str, ...]:
        """Columns that seem to count in one file but not in the last, and so are signals."""
        last, options = self._recordings[-1].file, self._request.options
        if not rows.suspects or last.place == rows.name or self._request.schema:
            return ()
        try:
            other = _rows(last, Request(options, targets=self._request.targets))
        except DataError:
            return ()
        inputs = other.columns or [f"#{n}" for n in other.numbers]
        return tuple(name for name in rows.suspects if name in inputs)

    def _template(self) -> tuple[int, Rows] | None:
        request, recordings = self._request, self._recordings
        for n in sorted(
            range(len(recordings)), key=lambda n: bool(recordings[n].file.size < self._small)
        ):
            noted = len(request.notes)
            request.unnamed.clear()
            if (opened := self._try(n)) and (doubted := self._doubted(opened[0])):
                del request.notes[noted:]
                options = replace(request.options, keep=(*request.options.keep, *doubted))
                self._request = request = replace(request, options=options)
                request.unnamed.clear()
                opened = self._try(n)
            if opened:
                rows, width = opened
                like = Schema("regress", width, rows.columns, rows.targets or ("label",))
                self._request = replace(request, schema=request.schema or like)
                return n, rows
        return None

    def __iter__(self) -> Iterator[tuple[Recording, Rows]]:
        if template := self._template():
            for n, recording in enumerate(self._recordings):
                if n == template[0]:
                    yield recording, template[1]
                elif n not in self._failures and (opened := self._try(n)):
                    yield recording, opened[0]
        self._settle()

    def _is_beside(self, recording: Recording, error: DataError) -> bool:
        """A small file of another name and other columns, such as a logger's settings."""
        is_apart = (
            0 < recording.file.size < self._small
            and _kind_of_name(recording.file) not in self._read_names
        )
        is_text = recording.file.suffix not in (".npy", ".cbor")  # these hold nothing but samples
        return is_apart and is_text and not (recording.is_listed or isinstance(error, DamageError))

    def _settle(self) -> None:
        """A few unreadable files are skipped; more only with --missing."""
        request, failed = self._request, list[tuple[Recording, DataError]]()
        for n, error in sorted(self._failures.items()):
            if self._read_names and self._is_beside(recording := self._recordings[n], error):
                message = f"passed over {recording.file}, which is small and unlike the recordings"
                request.warn("passed-over", recording.file, message)
            else:
                failed.append((self._recordings[n], error))
        is_few = len(failed) <= (len(self._recordings) + 5) // 10
        is_few &= not any(recording.is_listed for recording, _ in failed)
        if not self._read_names or not (is_few or request.options.missing != "refuse"):
            first = failed[0][1]
            if isinstance(first, DamageError):
                lines = [error.lines for _, error in failed if isinstance(error, DamageError)]
                raise DamageError(first.first, sum(lines), len(lines))
            if self._read_names and "--missing" not in str(first):
                raise DataError(
                    f"{first}, or skip unreadable files ({len(failed):,}) with --missing drop"
                )
            raise first
        for recording, error in failed:
            request.warn("unreadable", recording.file, f"skipped: {error}")


def recording_rows(name: str, recordings: list[Recording], request: Request) -> Rows:
    opened, targets = iter(_Folder(recordings, request)), request.targets
    first = next(opened)
    if request.task == "anomaly" and not first[1].targets:
        # Names are labels only if some say which recordings are the normal ones.
        spans = (r.label if isinstance(r.label, list) else () for r in recordings)
        labels = [*(r.label for r in recordings), *(s.label for s in chain.from_iterable(spans))]
        targets = targets and (
            bool(request.normal)
            or any(is_normal(label) for label in labels if isinstance(label, str))
        )

    def blocks() -> Iterator[Block]:
        for recording, rows in chain([first], opened):
            if targets:
                yield from _labelled(recording, rows)
            else:
                yield from (block._replace(y=block.y[:, :0]) for block in rows.blocks)

    names = first[1].targets or ("label",)
    return replace(first[1], name=name, blocks=blocks(), targets=names * targets, is_recorded=True)
