"""Whether data that was read on its own means what a model's inputs and outputs do."""

from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import Schema

_CURE = "read it with the model's schema, as in read_data(path, schema=model.spec.schema)"
_RATE_TOLERANCE = 0.1


def _refuse(difference: str) -> OptionError:
    return OptionError(f"the data has other columns or classes: {difference}; {_CURE}")


def require_same_inputs(own: Schema, given: Schema) -> None:
    if own.inputs != given.inputs:
        raise _refuse(f"{given.inputs:,} inputs where the model takes {own.inputs:,}")
    if own.window and given.window:
        if own.window.length != given.window.length:
            raise _refuse(f"windows of {given.window.length} samples, not {own.window.length}")
        rate, given_rate = own.window.rate, given.window.rate
        if rate and given_rate and abs(given_rate / rate - 1) > _RATE_TOLERANCE:
            raise _refuse(f"a rate of {given_rate:g} Hz, not {rate:g}")
    if own.channels == given.channels:
        for name, found in zip(own.channel_names, given.channel_names, strict=False):
            if name.casefold() != found.casefold():
                raise _refuse(f"{found!r} stands where the model takes {name!r}")


def require_same_outputs(own: Schema, given: Schema) -> None:
    if own.classes[: len(given.classes)] != given.classes:
        raise _refuse(f"its classes are {', '.join(given.classes[:5])}")
    is_numbered = own.classes == tuple(map(str, range(len(own.classes))))
    if own.classes and not given.classes and not is_numbered:
        raise _refuse("its target holds numbers, and the model tells classes apart")
    is_shuffled = own.targets != given.targets and set(own.targets) == set(given.targets)
    if own.task == "regress" and (is_shuffled or own.outputs != given.outputs):
        raise _refuse(f"its targets are {', '.join(given.targets[:5])}")


def require_storable_names(schema: Schema) -> None:
    """A model's file keeps its names in UTF-8, and a folder's name may be any bytes."""
    for name in (*schema.classes, *schema.channel_names, *schema.targets):
        if name.encode(errors="replace").decode() != name:
            raise DataError(f"the name {name!a} is not UTF-8; rename its file, folder or column")
