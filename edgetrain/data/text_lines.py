"""The lines of a text file, plain or gzipped."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from edgetrain.data.opening import File
from edgetrain.data.request import Request
from edgetrain.errors import DataError, OptionError

MAX_LINE = 4 << 20  # characters

# Python holds a byte that it could not decode as a character from U+DC80 on.
GARBLED = re.compile("[\0\ud800-\udfff]")
_FILLER = "\0\x1a\udcff"  # what a card holds where nothing was written


def not_text(file: object, encoding: str) -> DataError:
    return DataError(
        f"{file} is not {encoding} text; "
        "save it as CSV in UTF-8, or pass --encoding, such as cp1252 or utf-16"
    )


class TextLines:
    """Bytes that cannot be decoded stay in their line, so that noise costs only that line."""

    def __init__(self, file: File, request: Request) -> None:
        self._file, self._request = file, request
        self.open_line = 0  # the number of the last line, once it is read, if it has no line end

    def __iter__(self) -> Iterator[str]:
        encoding = self._request.options.encoding
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            with self._file.open() as packed:
                is_packed = packed.peek(2).startswith(b"\x1f\x8b")  # type: ignore[attr-defined]
                content = gzip.open(packed) if is_packed else packed  # noqa: SIM115
                yield from self._lines(io.TextIOWrapper(content, codec, "surrogateescape"))
        except LookupError as error:
            raise OptionError(f"there is no encoding {encoding!r}; try cp1252 or utf-16") from error
        except UnicodeError as error:
            raise not_text(self._file, encoding) from error
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError) as error:
            raise DataError(
                f"{self._file} is cut off or damaged ({error}); copy it again"
            ) from error

    def _lines(self, text: IO[str]) -> Iterator[str]:
        number = 0
        while line := text.readline(MAX_LINE + 1):
            number += 1
            if line[-1] == "\n":
                yield line
            elif line[-1] in _FILLER and not any(
                rest.strip(_FILLER) for rest in iter(lambda: text.read(MAX_LINE), "")
            ):
                where = f"{self._file}, line {number}"
                message = (
                    f"{where} ends in filler bytes, as after a loss of power: the end is there"
                )
                self._request.warn("cut-off", where, message)
            elif len(line) > MAX_LINE:
                raise DataError(
                    f"{self._file} is binary or has a line of over {MAX_LINE:,} characters; "
                    "save it as CSV, or name its --encoding"
                )
            else:
                self.open_line = number
                yield line
