"""Frames, and telling them from the text and noise that share their line."""

import re
import zlib
from typing import NamedTuple

VERSION = 1
MOST_PAYLOAD = 72
LONGEST_LINE = 16_384  # bytes

_FIRST_MARK = 0xF8  # plus the version; no UTF-8 text holds such a byte
_HEADER, _CRC = 3, 4
_ZEROS_BETWEEN_FRAMES = 2
_LONGEST_STUFFED = 1 + _HEADER + MOST_PAYLOAD + _CRC
_END_OF_TEXT = re.compile(rb"[\0\r\n]")
_UNREADABLE = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f\x7f\ufffd]")


class Frame(NamedTuple):
    kind: bytes  # one
    sequence: int
    payload: bytes = b""
    version: int = VERSION


class Noise(NamedTuple):
    """A damaged frame, or other bytes that are no text."""

    size: int


class CutShort(str):
    """Text that a zero ended: the start of a frame, or the glitch of a reset."""


class Overlong:
    """Stands for LONGEST_LINE bytes without an end of line."""


Piece = Frame | str | Noise | Overlong


def encode(frame: Frame) -> bytes:
    content = bytes([_FIRST_MARK + frame.version, *frame.kind, frame.sequence]) + frame.payload
    content += zlib.crc32(content).to_bytes(_CRC, "little")
    # COBS, whose rule for runs of 254 no frame is long enough to need.
    return b"\0%b\0" % b"".join(bytes([len(run) + 1]) + run for run in content.split(b"\0"))


def decode(stuffed: bytes) -> Frame | None:
    """The frame that lay between two zeros, or None if it is damaged."""
    if not 1 + _HEADER + _CRC <= len(stuffed) <= _LONGEST_STUFFED or 0 in stuffed:
        return None
    plain, at = bytearray(stuffed), 0
    while at < len(stuffed):
        plain[at] = 0
        at += stuffed[at]
    content, crc = bytes(plain[1:-_CRC]), int.from_bytes(plain[-_CRC:], "little")
    if at != len(stuffed) or content[0] < _FIRST_MARK or zlib.crc32(content) != crc:
        return None
    return Frame(content[1:2], content[2], content[_HEADER:], content[0] - _FIRST_MARK)


def _text_or_noise(line: bytes) -> str | Noise:
    """A stray byte, such as a degree sign in Latin-1, does not make a line noise."""
    text = line.decode(errors="replace")
    return text if 8 * len(_UNREADABLE.findall(text)) <= len(text) else Noise(len(line))


class Splitter:
    """Cuts bytes into frames and lines, the same way however they are portioned."""

    def __init__(self) -> None:
        self._rest = b""
        self._zeros = 0  # in a row, before the rest

    @property
    def unfinished(self) -> str | Noise:
        return _text_or_noise(self._rest)

    def feed(self, data: bytes) -> list[Piece]:
        self._rest, at = self._rest + data, 0
        pieces: list[Piece] = []
        while (end := self._cut(at, pieces)) is not None:
            self._zeros = 0 if self._rest[end - 1] else 1 + self._zeros * (end == at + 1)
            if self._zeros > _ZEROS_BETWEEN_FRAMES:  # a much slower sender is heard as zeros
                pieces.append(Noise(1))
            at = end
        self._rest = self._rest[at:]
        return pieces

    def _cut(self, at: int, pieces: list[Piece]) -> int | None:
        """Adds the piece that starts at `at` and returns its end, or None if it has none yet."""
        rest = self._rest
        if self._zeros and rest[at : at + 1] != b"\0":
            if len(rest) < at + 2:
                return None
            if rest[at + 1] >= _FIRST_MARK:
                if (zero := rest.find(0, at, at + _LONGEST_STUFFED + 1)) >= 0:
                    pieces.append(decode(rest[at:zero]) or Noise(zero - at))
                    return zero + 1
                if len(rest) <= at + _LONGEST_STUFFED:
                    return None
        if end := _END_OF_TEXT.search(rest, at, at + LONGEST_LINE + 1):
            if line := rest[at : end.start()]:
                piece = _text_or_noise(line)
                is_cut = isinstance(piece, str) and end[0] == b"\0"
                pieces.append(CutShort(piece) if is_cut else piece)
            return end.end()
        if len(rest) <= at + LONGEST_LINE:
            return None
        pieces.append(Overlong())
        return at + LONGEST_LINE
