"""Which values are black and white, in data that is not made of bytes."""

from collections.abc import Sequence

from edgetrain.errors import DataError
from edgetrain.model.onn_spec import Span

BYTES, UNIT, SIXTEEN_BITS = (0.0, 255.0), (0.0, 1.0), (0.0, 65535.0)
USUAL = (BYTES, UNIT, SIXTEEN_BITS)  # read as bytes, so that a model need not keep them

_DEPTHS = (8, 10, 12, 14, 16)
_MOST_NEAR_ONE = 4  # what noise makes of 1
_OVERSHOOT = 1.5  # and, as a factor, of a larger white
_HEADROOM = 0.1  # of a signal's range at each end, for signals not yet seen


def picture_span(extents: Sequence[Span], are_floats: bool, place: str) -> Span:
    """From each picture's least and greatest value. A camera fills the low bits of its words."""
    low, high = min(low for low, _ in extents), max(high for _, high in extents)
    reach = _OVERSHOOT if are_floats else 1
    white = next((2**bits - 1 for bits in _DEPTHS if high <= (2**bits - 1) * reach), 0)
    white = 1 if are_floats and high <= _MOST_NEAR_ONE else white
    if white and low > -0.9 * white:
        return 0.0, float(white)
    raise DataError(
        f"{place} has values outside 0 to 65,535, from {low:g} to {high:g}; "
        "save it as uint8, as uint16, or as 0 to 1"
    )


def signal_span(extents: Sequence[Span]) -> Span:
    low, high = min(low for low, _ in extents), max(high for _, high in extents)
    room = _HEADROOM * ((high - low) or abs(high) or 1)
    return low - room, high + room
