"""Where live samples come from: a file or pipe of text or of sound, or a serial port."""

import codecs
import struct
from collections.abc import Iterator
from itertools import chain
from time import monotonic
from typing import BinaryIO

import numpy as np

from edgetrain.bridge.listener import Listener
from edgetrain.bridge.messages import Sample
from edgetrain.errors import DataError
from edgetrain.live.lines import Batch, LineReader

_READ_BYTES = 1 << 16
_LONGEST_LINE = 1 << 21  # characters: room for the widest model's row
_TEXT_BYTES = frozenset(b"\t\r\n" + bytes(range(32, 127)))
_WAV_FORMAT = struct.Struct("<HHI6xH")  # encoding, channels, rate, bits


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    """Whatever has arrived, without waiting for more."""
    return iter(lambda: stream.read1(_READ_BYTES), b"")  # type: ignore[attr-defined]


def _peeked(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    while len(head) < size and (more := next(chunks, b"")):
        head += more
    return head, chain([head], chunks)


def from_text(chunks: Iterator[bytes], reader: LineReader) -> Iterator[Batch]:
    head, chunks = _peeked(chunks, 2)
    encoding = "utf-16" if head[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig"
    decoder, rest, last = codecs.getincrementaldecoder(encoding)("replace"), "", ""
    for text in map(decoder.decode, chunks):
        text, last = text.removeprefix("\n") if last == "\r" else text, text[-1:]
        *lines, rest = (rest + text).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        rest = rest if len(rest) <= _LONGEST_LINE else "(an endless line) "
        yield from reader.feed(lines)
    yield from reader.feed([rest] if rest else [])


def from_bytes(chunks: Iterator[bytes], dtype: str, width: int) -> Iterator[Batch]:
    """Samples of `width` values each, with nothing between them."""
    rest, size = b"", np.dtype(dtype).itemsize * width
    for chunk in chunks:
        rest += chunk
        if whole := len(rest) - len(rest) % size:
            values, rest = np.frombuffer(rest[:whole], dtype), rest[whole:]
            yield Batch(values.reshape(-1, width).astype(np.float32))


def _after_wav_header(chunks: Iterator[bytes], rate: int) -> tuple[int, Iterator[bytes]]:
    """The channels, and the samples' bytes. A pipe's header cannot say how many will follow."""
    at, found = 12, None
    while at < _READ_BYTES:
        head, chunks = _peeked(chunks, at + 8 + _WAV_FORMAT.size)
        if head[at : at + 4] == b"data" or len(head) < at + 8 + _WAV_FORMAT.size:
            break
        if head[at : at + 4] == b"fmt ":
            found = _WAV_FORMAT.unpack_from(head, at + 8)
        at += 8 + (int.from_bytes(head[at + 4 : at + 8], "little") + 1 & ~1)
    if not found or head[at : at + 4] != b"data" or found[2:] != (rate, 16) or not found[1]:
        raise DataError(
            f"the sound is not 16-bit at {rate} Hz, as the model needs; record it like "
            f"'arecord -f S16_LE -r {rate} -c 1'"
        )
    return found[1], chain([next(chunks)[at + 8 :]], chunks)


def from_sound(chunks: Iterator[bytes], rate: int, reader: LineReader) -> Iterator[Batch]:
    """A WAV stream, bare little-endian int16, or numbers as text."""
    head, chunks = _peeked(chunks, 64)
    if head.startswith(b"RIFF"):
        channels, chunks = _after_wav_header(chunks, rate)
        for batch in from_bytes(chunks, "<i2", channels):
            yield Batch(np.rint(batch.samples.mean(axis=1, keepdims=True)))
    elif _TEXT_BYTES.issuperset(head[:64]) and b"\n" in head:
        yield from from_text(chunks, reader)
    else:
        yield from from_bytes(chunks, "<i2", 1)


def _as_line(message: object) -> str | None:
    if not isinstance(message, Sample):
        return message if isinstance(message, str) else None
    if not message.names:
        return ",".join(map(repr, message.values))
    return ",".join(
        f"{name}:{value!r}" for name, value in zip(message.names, message.values, strict=False)
    )


def from_port(listener: Listener, reader: LineReader, seconds: float | None) -> Iterator[Batch]:
    """Ends only in an error, or `seconds` after the first sample."""
    started, reconnections, is_fresh = None, 0, False
    while not (seconds and started and monotonic() - started > seconds):
        lines = [_as_line(report.message) for report in listener.poll()]
        is_fresh |= listener.reconnections > reconnections
        reconnections = listener.reconnections
        for batch in reader.feed([line for line in lines if line is not None]):
            yield batch._replace(is_fresh=batch.is_fresh or is_fresh)
            started, is_fresh = started or monotonic(), False
        if not started and listener.time > listener.timeout:
            raise listener.why_no_samples()
