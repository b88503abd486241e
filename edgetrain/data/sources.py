"""From a DATA argument to data sets."""

from pathlib import Path
from typing import Any

from edgetrain.data.arrays import array_rows, idx_rows, mat_rows, npz_rows
from edgetrain.data.collect import collect
from edgetrain.data.dataset import Data, Dataset, Rows
from edgetrain.data.options import ReadOptions
from edgetrain.data.table import table_rows
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import Schema, Task

DIGITS = Path(__file__).with_name("digits.csv.gz")
_ARRAY_READERS = {".npz": npz_rows, ".mat": mat_rows}


def _parts(path: Path, options: ReadOptions, schema: Schema | None, targets: bool) -> list[Rows]:
    """The rows to train on, then any to test on."""
    if not path.exists():
        raise DataError(f"there is no file or folder {path}; check the path, or try 'digits'")
    reader = _ARRAY_READERS.get(path.suffix.lower())
    if not reader and not path.is_dir():
        return [table_rows(path, options, schema, targets)]
    if options.label or options.ignore:
        raise OptionError(f"{path} has no named columns; leave out --label and --ignore")
    if reader:
        return [reader(path, targets)]
    parts = (idx_rows(path, names, targets) for names in (("train",), ("t10k", "test")))
    if found := [rows for rows in parts if rows]:
        return found
    raise DataError(f"{path} holds no IDX files such as train-images-idx3-ubyte; name a data file")


def read_data(
    source: str | Path,
    options: ReadOptions | None = None,
    schema: Schema | None = None,
    targets: bool = True,
) -> Data:
    """Reads data to train on or, given a model's `schema`, just the part to run that model on."""
    options = options or ReadOptions()
    parts = _parts(DIGITS if source == "digits" else Path(source), options, schema, targets)
    if schema:
        return Data(collect(parts[-1], schema=schema))
    train = collect(parts[0], options.task)
    return Data(train, collect(parts[1], schema=train.schema) if parts[1:] else None)


def from_arrays(
    x: Any, y: Any = None, task: Task | None = None, schema: Schema | None = None
) -> Dataset:
    return collect(array_rows(x, y), task, schema)
