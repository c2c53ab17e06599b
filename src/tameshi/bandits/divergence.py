"""The Kullback-Leibler divergence of Bernoulli distributions and its inverse, vectorisable.

Each works on the gap q - p, and keeps its relative precision however small that gap is.
"""

import math
from typing import Any

from numpy import float32

from tameshi.engine.jit.vector_math import (
    Single,
    log,
    log1p_remainder,
    maximum,
    minimum,
    one_minus_exp,
    where,
)

_MIN_VALUE = float32(1e-15)
_ONE, _HALF, _THIRD = float32(1), float32(0.5), float32(1 / 3)


def compute_bernoulli_kl(p: Any, q: Any) -> Single:
    """p ln(p / q) + (1 - p) ln((1 - p) / (1 - q)). Where that is infinite, this is large."""
    success, failure, gap = (
        maximum(float32(p), _MIN_VALUE),
        maximum(float32(1 - p), _MIN_VALUE),
        float32(q - p),
    )
    return success * log1p_remainder(gap / success) + failure * log1p_remainder(-gap / failure)


def compute_kl_upper_bound(p: Any, limit: Any) -> Any:
    """The largest q with kl(p, q) ≤ limit, by three of Newton's steps."""
    success, failure = maximum(float32(p), _MIN_VALUE), maximum(float32(1 - p), _MIN_VALUE)
    limit = maximum(float32(limit), _MIN_VALUE)
    y = _apply_newton_step(
        success, failure, limit, _compute_initial_estimate(success, failure, limit)
    )
    y = _apply_newton_step(success, failure, limit, _apply_newton_step(success, failure, limit, y))
    return p + failure * one_minus_exp(y)[0]


def compute_beta_quantile(a: Any, b: Any, z: Any) -> Any:
    """The q at which Beta(a, b) has the tail that N(0, 1) has at z, for z ≥ 0.4 and a, b ≥ 1.

    It solves the saddlepoint formula z = r + ln(u / r) / r, where r² = 2 n kl(p, q) and
    u = (q - p) √(n / (p (1 - p))). It is accurate to 0.05 standard deviations if a or b
    is 1, to 0.015 from 2, and to 0.003 from 5.
    """
    n = a + b
    success, failure, size, z = float32(a / n), float32(b / n), float32(n), float32(z)
    inverse_std = math.sqrt(size / (success * failure))
    root = z - (failure - success) * inverse_std * _THIRD / size
    limit = _HALF * root * root / size
    y = _apply_newton_step(
        success, failure, limit, _compute_initial_estimate(success, failure, limit)
    )
    y = _apply_saddlepoint_step(success, failure, size, inverse_std, z, y)
    y = _apply_saddlepoint_step(success, failure, size, inverse_std, z, y)
    return a / n + failure * one_minus_exp(y)[0]


# The unknown is y = ln((1 - p) / (1 - q)). It is unbounded, and the divergence is convex in it.
# In single precision, `success` is p and `failure` is 1 - p.


def _compute_initial_estimate(success: Single, failure: Single, limit: Single) -> Single:
    """From kl ≈ gap² / (2 × the variance a third of the way along), which is a quadratic."""
    linear, quadratic = limit * _THIRD * (failure - success), _ONE + limit * float32(2 / 9)
    product = float32(2) * limit * success
    root_sum = abs(linear) + math.sqrt(linear * linear + product * failure * quadratic)
    x = where(linear > 0, root_sum, product) / where(
        linear > 0, quadratic * failure, root_sum
    )  # gap / failure
    return x + _HALF * x * minimum(x, _ONE)


def _compute_gap_and_kl(success: Single, failure: Single, y: Single) -> tuple[Single, Single]:
    x, remainder = one_minus_exp(y)
    return failure * x, failure * remainder + success * log1p_remainder(x * (failure / success))


def _apply_newton_step(success: Single, failure: Single, limit: Single, y: Single) -> Single:
    gap, divergence = _compute_gap_and_kl(success, failure, y)
    return y - (divergence - limit) * ((success + gap) / gap)


def _apply_saddlepoint_step(
    success: Single, failure: Single, size: Single, inverse_std: Single, z: Single, y: Single
) -> Single:
    gap, divergence = _compute_gap_and_kl(success, failure, y)
    square = float32(2) * size * divergence
    expected_root = z - log((gap * inverse_std) ** 2 / square) * (_HALF / math.sqrt(square))
    return y - (divergence - expected_root * expected_root * (_HALF / size)) * (
        (success + gap) / gap
    )
