"""The lines of a text file, plain or gzipped, on disk or in a zip."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from edgetrain.errors import DataError, OptionError

File = Path | zipfile.Path

MAX_LINE = 4 << 20  # characters


def read_lines(path: File, encoding: str) -> Iterator[str]:
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with path.open("rb") as packed:
            content = gzip.open(packed) if path.suffix.lower() == ".gz" else packed  # noqa: SIM115
            file = io.TextIOWrapper(content, encoding)
            while line := file.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE or "\0" in line:
                    raise DataError(
                        f"{path} is binary or has a line of over {MAX_LINE:,} characters; "
                        "save it as CSV, or name its --encoding"
                    )
                yield line
    except LookupError as error:
        raise OptionError(f"there is no encoding {encoding!r}; try cp1252 or utf-16") from error
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text; "
            "save it as CSV in UTF-8, or pass --encoding, such as cp1252 or utf-16"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is cut off or damaged ({error}); copy it again") from error
