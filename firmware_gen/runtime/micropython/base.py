from array import array

import micropython

# A viper word has 32 or 64 bits, and its pointers read no sign. So smaller numbers are kept
# raised by half their range, and a 32-bit one gets its sign back by `(v & mask ^ sign) - sign`.
_single = array("f", [0])


def _f(value):
    """Rounds to float32, on ports whose floats are wider."""
    _single[0] = value
    return _single[0]


def _require_count(values, count):
    if len(values) != count:
        raise ValueError("the model takes %d values, not %d" % (count, len(values)))
