"""From what a reader found to a checked Dataset."""

from itertools import chain

import numpy as np

from edgetrain.data.dataset import Dataset, Rows
from edgetrain.data.labels import Labels
from edgetrain.data.row_file import RowFile
from edgetrain.errors import DataError
from edgetrain.model.schema import MAX_WIDTH, Schema, Task


def _append_finite(file: RowFile, values: np.ndarray, where: str) -> None:
    if values.dtype.kind not in "buif":
        raise DataError(f"{where} holds {values.dtype} values; save it as numbers")
    with np.errstate(over="ignore"):
        values = values.astype(file.dtype, copy=False)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise DataError(
            f"{where} has NaN or a value beyond float32 in row {file.rows + row + 1}, "
            f"column {column + 1}; correct it or remove the row"
        )
    file.append(values)


def _check_shape(name: str, inputs: int, targets: int, schema: Schema | None) -> None:
    if not 0 < inputs <= MAX_WIDTH:
        raise DataError(f"{name} has {inputs:,} input columns; give 1 to {MAX_WIDTH:,}")
    if schema and inputs != schema.inputs:
        raise DataError(
            f"{name} has {inputs} input columns, but the model takes {schema.inputs}; "
            "give the columns that it was trained on"
        )
    if schema and targets not in (0, len(schema.targets)):
        raise DataError(
            f"{name} has {targets} targets, but the model has {len(schema.targets)}; "
            "give the targets that it was trained on"
        )


def collect(rows: Rows, task: Task | None = None, schema: Schema | None = None) -> Dataset:
    """Data to train on, or, given a model's `schema`, data for that model."""
    chunks = iter(rows.chunks)
    first = next(chunks, None)
    if first is None:
        raise DataError(f"{rows.name} has no rows of data; add some or give another file")
    inputs, targets = first[0].shape[1], first[1].shape[1]
    _check_shape(rows.name, inputs, targets, schema)
    names = rows.targets or (("y",) if targets == 1 else tuple(f"y{n}" for n in range(targets)))
    where = f"the target {', '.join(names[:3])} of {rows.name}"
    x = RowFile(np.uint8 if first[0].dtype == np.uint8 else np.float32, inputs)
    y, labels = RowFile(np.float32, targets), Labels(where)
    for x_chunk, y_chunk in chain([first], chunks):
        _append_finite(x, x_chunk, rows.name)
        if targets != 1 or y_chunk.dtype.kind == "f":
            _append_finite(y, y_chunk, where)
        if targets == 1:
            labels.append(y_chunk[:, 0])
    if schema is None:
        task = task or (labels.likely_task() if targets == 1 else "regress")
        if task == "classify" and targets != 1:
            raise DataError(f"{rows.name} has {targets} target columns; give one of class labels")
        classes = labels.classes() if task == "classify" else ()
        schema = Schema(task, inputs, rows.columns, names, classes)
    if targets == 1:
        y = labels.as_classes(schema.classes) if schema.classes else labels.as_numbers()
    return Dataset(schema, x, y)
