"""The nodal functions psi(w, y) and their derivatives, on vectors.

A kernel learns its function from the type of a `Nodal`, so only those in use are ever compiled.
"""

import math
from typing import Any

from edgetrain.model.onn_spec import NODALS, Constants
from edgetrain.training.jit import inline, intrinsic, ir, overload
from edgetrain.training.simd import exp, where_greater
from edgetrain.training.vector_type import INT32, Typed, elementwise

Nodal = tuple[float, ...]  # K, sinc's amplitude, and padding whose length numbers the function

_ROUND = 1.5 * 2**23  # adding this rounds a float32 to a whole number, kept in its lowest bits
_PER_PI, _PER_LN2 = 1 / math.pi, 1 / math.log(2)


def nodal(name: str, constants: Constants) -> Nodal:
    return (constants.gain(name), float(constants.sinc_amplitude), *[0.0] * NODALS.index(name))


@intrinsic
def _negated_if_odd(_typing: Any, value: Any, rounded: Any) -> Typed:
    def emit(builder: Any, number: Any, whole: Any) -> Any:
        integers = ir.VectorType(INT32, value.count)
        sign = builder.shl(builder.bitcast(whole, integers), integers([31] * value.count))
        return builder.bitcast(builder.xor(builder.bitcast(number, integers), sign), number.type)

    return elementwise((value, rounded), emit)


@intrinsic
def _doubled(_typing: Any, value: Any, rounded: Any) -> Typed:
    """`value` times 2 to the whole number in `rounded`."""

    def emit(builder: Any, number: Any, whole: Any) -> Any:
        integers = ir.VectorType(INT32, value.count)
        exponent = builder.shl(builder.bitcast(whole, integers), integers([23] * value.count))
        return builder.bitcast(
            builder.add(builder.bitcast(number, integers), exponent), number.type
        )

    return elementwise((value, rounded), emit)


@inline
def _sin_pi(a: Any, b: Any) -> Any:
    """sin(pi a b) to about 1e-6. The polynomials are least-squares fits at Chebyshev nodes."""
    rounded = a * b + _ROUND
    r = a * b - (rounded - _ROUND)
    s = r * r
    series = ((s * -0.559462455 + 2.544010519) * s - 5.167406733) * s + 3.14159027
    return _negated_if_odd(r, rounded) * series


@inline
def _cos_pi(a: Any, b: Any) -> Any:
    rounded = a * b + _ROUND
    r = a * b - (rounded - _ROUND)
    s = r * r
    series = (((s * 0.219689611 - 1.331876568) * s + 4.058411353) * s - 4.934792831) * s + 1
    return _negated_if_odd(series, rounded)


@inline
def _exp2(a: Any, b: Any) -> Any:
    """2^(a b), without the clamps of `exp`: a valid model's exponents are far from overflow."""
    rounded = a * b + _ROUND
    r = a * b - (rounded - _ROUND)
    series = (
        ((r * 0.001339087 + 0.009666379) * r + 0.055503571) * r + 0.240223489
    ) * r + 0.693147188
    return _doubled(series * r + 1, rounded)


@inline
def tanh(x: Any) -> Any:
    return 1 - 2 / (exp(x + x) + 1)


# Each pair gives psi, and (d psi / dw, d psi / dy). `k` is a Nodal.


def _linear(k: Any, w: Any, y: Any) -> Any:
    return w * y


def _linear_slopes(k: Any, w: Any, y: Any) -> Any:
    return y, w


def _cubic(k: Any, w: Any, y: Any) -> Any:
    return (w * k[0]) * (y * y * y)


def _cubic_slopes(k: Any, w: Any, y: Any) -> Any:
    return y * y * (y * k[0]), y * y * (w * (3 * k[0]))


def _sine(k: Any, w: Any, y: Any) -> Any:
    return _sin_pi(w * (k[0] * _PER_PI), y)


def _sine_slopes(k: Any, w: Any, y: Any) -> Any:
    slope = _cos_pi(w * (k[0] * _PER_PI), y) * k[0]
    return slope * y, slope * w


def _exp(k: Any, w: Any, y: Any) -> Any:
    return _exp2(w * _PER_LN2, y) - 1


def _exp_slopes(k: Any, w: Any, y: Any) -> Any:
    slope = _exp2(w * _PER_LN2, y)
    return slope * y, slope * w


def _sinh(k: Any, w: Any, y: Any) -> Any:
    u = w * k[0] * y
    s, grown = u * u, _exp2(w * (k[0] * _PER_LN2), y)
    near_zero = u + u * s * (s * (1 / 120) + 1 / 6)  # where the difference would cancel
    return where_greater(s, 0.06, (grown - 1 / grown) * 0.5, near_zero)


def _sinh_slopes(k: Any, w: Any, y: Any) -> Any:
    grown = _exp2(w * (k[0] * _PER_LN2), y)
    slope = (grown + 1 / grown) * (0.5 * k[0])
    return slope * y, slope * w


def _sinc(k: Any, w: Any, y: Any) -> Any:
    y = where_greater(y * y, 1e-24, y, 1e-12)
    return _sin_pi(w * (k[0] * _PER_PI), y) * k[1] / y


def _sinc_slopes(k: Any, w: Any, y: Any) -> Any:
    rate, half_turns = w * k[0], w * (k[0] * _PER_PI)
    u, cosine = rate * y, _cos_pi(half_turns, y)
    s = u * u
    near_zero = u * ((s * (-1 / 840) + 1 / 30) * s - 1 / 3)
    bend = where_greater(s, 0.25, (u * cosine - _sin_pi(half_turns, y)) / s, near_zero)
    return cosine * (k[0] * k[1]), bend * (rate * rate * k[1])


def _chirp(k: Any, w: Any, y: Any) -> Any:
    return _sin_pi(w * (k[0] * _PER_PI), y * y)


def _chirp_slopes(k: Any, w: Any, y: Any) -> Any:
    slope = _cos_pi(w * (k[0] * _PER_PI), y * y) * (y * k[0])
    return slope * y, slope * (w + w)


_FUNCTIONS = {
    "linear": (_linear, _linear_slopes),
    "cubic": (_cubic, _cubic_slopes),
    "sine": (_sine, _sine_slopes),
    "exp": (_exp, _exp_slopes),
    "sinh": (_sinh, _sinh_slopes),
    "sinc": (_sinc, _sinc_slopes),
    "chirp": (_chirp, _chirp_slopes),
}


def _chosen_by_type(part: int) -> Any:
    def function(k: Any, w: Any, y: Any) -> Any:
        raise TypeError("only kernels can call a nodal function")

    @overload(function, jit_options={"forceinline": True})
    def _choose(k: Any, w: Any, y: Any) -> Any:
        return _FUNCTIONS[NODALS[len(k) - 2]][part]

    return function


psi, derivatives = _chosen_by_type(0), _chosen_by_type(1)
