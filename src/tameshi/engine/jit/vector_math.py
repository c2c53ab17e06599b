"""Elementary functions that vectorise. A call into the C library would run one lane at a time.

All are in single precision, with a relative error of a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import int32, uint32

# Numba's type promotion differs from NumPy's, so NumPy's annotations would not fit compiled code.
Single = Any
float32: Single = np.float32

_LN2 = math.log(2)
_LN2_HIGH = float32(355 / 512)  # few enough bits that its product with an exponent is exact
_LN2_LOW = float32(_LN2 - 355 / 512)
_SQRT_HALF_BITS = float32(math.sqrt(0.5)).view(int32)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127

_ATANH_SERIES = tuple(float32(2 / (2 * k + 1)) for k in range(5))
_EXP_SERIES = tuple(float32(1 / math.factorial(k)) for k in range(8))
_ATANH_TAIL, _EXP_TAIL = _ATANH_SERIES[1:], _EXP_SERIES[2:]
_SIN_SERIES = tuple(float32((-1) ** k / math.factorial(2 * k + 1)) for k in range(5))
_COS_SERIES = tuple(float32((-1) ** k / math.factorial(2 * k)) for k in range(5))


@intrinsic
def evaluate_polynomial(_typing: Any, x: Any, coefficients: Any) -> Any:
    """c[0] + c[1] x + c[2] x² + ..., by Horner's rule."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *lower, total = (builder.extract_value(values[1], k) for k in range(len(coefficients)))
        fused = ["contract"]
        for coefficient in reversed(lower):
            total = builder.fadd(
                builder.fmul(total, values[0], flags=fused), coefficient, flags=fused
            )
        return total

    return x(x, coefficients), generate_code


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Compiled, this is in the type of `if_false`, and has no branch to mispredict."""
    return if_true if condition else if_false


@intrinsic
def _select(_typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_false(types.boolean, if_false, if_false), generate_code


vars(where)["when_compiled"] = _select


@intrinsic
def count_ones(_typing: Any, bits: Any) -> Any:
    """How many of an integer's bits are set."""
    return bits(bits), lambda _c, builder, _s, values: builder.ctpop(values[0])


def count_trailing_zeros(bits: Any) -> Any:
    """The index of the lowest set bit of a 32-bit integer."""
    return count_ones(uint32(~bits & (bits - 1)))


@intrinsic
def reinterpret(_typing: Any, number: Any, dtype: Any) -> Any:
    """The same bits, read as another type of the same size."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(dtype.instance_type))

    return dtype.instance_type(number, dtype), generate_code


def maximum(x: Any, y: Any) -> Any:
    """The larger, or y if x is NaN: one instruction, where `max` takes several."""
    return where(x > y, x, y)


def minimum(x: Any, y: Any) -> Any:
    return where(x < y, x, y)


def log(x: Single) -> Single:
    """ln x for a positive normal number: x = 2ᵉ m, and ln m = 2 atanh((m - 1) / (m + 1))."""
    bits = reinterpret(x, int32)
    e = int32(int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    m = reinterpret(int32(bits - (e << _MANTISSA_BITS)), float32)
    s = (m - float32(1)) / (m + float32(1))
    return float32(e) * float32(_LN2) + s * evaluate_polynomial(s * s, _ATANH_SERIES)


def exp(x: Single) -> Single:
    """eˣ = 2ᵏ eʳ with |r| ≤ ½ ln 2. It is 0 below x = -80 and stops growing above 80."""
    limit = float32(80)
    bounded = where(x > limit, limit, where(x < -limit, -limit, x))
    k = int32(bounded * float32(1 / _LN2) + float32(_EXPONENT_BIAS + 0.5))
    exponent = float32(int32(k - _EXPONENT_BIAS))
    r = bounded - exponent * _LN2_HIGH - exponent * _LN2_LOW
    power = reinterpret(int32(k << _MANTISSA_BITS), float32)
    return where(x < -limit, 0, power * evaluate_polynomial(r, _EXP_SERIES))


def log1p_remainder(x: Single) -> Single:
    """x - ln(1 + x), accurate even where the two nearly cancel. It stays finite down to x = -1."""
    s = x / (float32(2) + x)
    near = s * (x - s * s * evaluate_polynomial(s * s, _ATANH_TAIL))
    return where(abs(s) < float32(0.17), near, x - log(maximum(float32(1) + x, float32(1e-30))))


def one_minus_exp(y: Single) -> tuple[Single, Single]:
    """1 - e⁻ʸ, and y minus that, both accurate for y near 0."""
    near, far = y * y * evaluate_polynomial(-y, _EXP_TAIL), float32(1) - exp(-y)
    is_near = abs(y) < float32(0.35)
    return where(is_near, y - near, far), where(is_near, near, y - far)


def normal_quantile(tail: float) -> float:
    """The z that N(0, 1) exceeds with probability `tail` ≤ ½. It is scalar, in double precision."""
    z = math.sqrt(-2 * math.log(2 * tail))
    for _ in range(5):  # Newton's steps on the log of the tail
        current_tail = math.erfc(z / math.sqrt(2)) / 2
        z += (
            math.log(current_tail / tail)
            * current_tail
            * math.sqrt(2 * math.pi)
            * math.exp(z * z / 2)
        )
    return z


def sample_unit_circle(bits: Single) -> tuple[Single, Single]:
    """Map 32 random bits to a uniform point on the unit circle.

    The high bits give an angle within ±45°, and the two lowest reflect it into any quadrant.
    """
    angle = float32(int32(bits | uint32(3))) * float32(math.pi / 4 / 2**31)
    square = angle * angle
    sin, cos = (
        angle * evaluate_polynomial(square, _SIN_SERIES),
        evaluate_polynomial(square, _COS_SERIES),
    )
    cos = -cos if uint32(bits & 1) else cos
    swap = uint32(bits & 2) != 0
    return (sin if swap else cos), (cos if swap else sin)
