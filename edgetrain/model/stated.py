"""A spec as text that stays the same when later releases add fields to it."""

import msgspec


def stated(value: object) -> object:
    """Without the fields that have their defaults."""
    if isinstance(value, msgspec.Struct):
        pairs = ((field, getattr(value, field.name)) for field in msgspec.structs.fields(value))
        return {field.name: stated(item) for field, item in pairs if item != field.default}
    if isinstance(value, tuple | list):
        return [stated(item) for item in value]
    return float(value) if isinstance(value, int | float) else value  # a file makes 50 into 50.0


def stated_json(value: object) -> bytes:
    return msgspec.json.encode(stated(value), order="sorted")
