"""From what a reader found to a checked Dataset."""

from collections import Counter
from itertools import chain

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.labels import Labels
from edgetrain.data.notes import Origin
from edgetrain.data.recordings.timeline import Timeline
from edgetrain.data.row_file import RowFile
from edgetrain.data.rows import Rows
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


def _schema(
    rows: Rows, inputs: int, names: tuple[str, ...], labels: Labels, task: Task | None
) -> Schema:
    task = task or (labels.likely_task() if len(names) == 1 else "regress")
    if task != "anomaly" and not names:
        raise DataError(f"{rows.name} has no targets; add them, or pass --task anomaly")
    if task != "regress" and len(names) > 1:
        raise DataError(f"{rows.name} has {len(names)} target columns; give one of labels")
    classes = labels.classes() if task == "classify" else ()
    return Schema(task, inputs, rows.columns, names or ("label",), classes, rows.categories)


def collect(
    rows: Rows,
    task: Task | None = None,
    schema: Schema | None = None,
    timeline: Timeline | None = None,
) -> Dataset:
    """Data to train on, or, given a model's `schema`, data for that model."""
    blocks = (block for block in rows.blocks if len(block.x))
    first = next(blocks, None)
    if first is None:
        raise DataError(f"{rows.name} has no rows of data; add some or give another file")
    inputs, targets = first.x.shape[1], first.y.shape[1]
    _check_shape(rows.name, inputs, targets, schema)
    names = rows.targets or (("y",) if targets == 1 else tuple(f"y{n}" for n in range(targets)))
    where = f"the target {', '.join(names[:3])} of {rows.name}"
    x = RowFile(np.uint8 if first.x.dtype == np.uint8 and not rows.is_recorded else "f4", inputs)
    y, labels = RowFile(np.float32, targets), Labels(where)
    groups, group_ids = None if first.groups is None else RowFile(np.int32, 1), dict[object, int]()
    lines, files, counted = RowFile(np.int32, 3), dict[Origin, int](), Counter[Origin]()
    for block in chain([first], blocks):
        file = block.file or Origin(rows.name, "row")
        at = counted[file] + 1 + np.arange(len(block.x)) if block.lines is None else block.lines
        counted[file] += len(at)
        lines.append(
            np.column_stack([np.full(len(at), files.setdefault(file, len(files))), at, at])
        )
        _append_finite(x, block.x, rows.name)
        if targets != 1 or block.y.dtype.kind == "f":
            _append_finite(y, block.y if targets else block.x[:, :0], where)
        if targets == 1:
            labels.append(block.y[:, 0])
        if groups:
            if block.groups is None:
                raise DataError(
                    f"part of {rows.name} has no --group column; add it or leave it out"
                )
            groups.append(np.array([group_ids.setdefault(g, len(group_ids)) for g in block.groups]))
        if timeline:
            timeline.add(block)
    schema = schema or _schema(rows, inputs, names, labels, task)
    if targets == 1 and schema.task == "classify":
        y = labels.as_classes(schema.classes)
    elif targets == 1:
        y = labels.as_anomalies() if schema.task == "anomaly" else labels.as_numbers()
    return Dataset(schema, x, y, groups, lines, tuple(files))
