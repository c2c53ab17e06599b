"""Normal, t, gamma and Beta samplers. Their fast paths have no loops, so they vectorise."""

import math
from typing import Any

from numpy import float32, float64, int32

from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import Single, log, one_minus_exp, sample_unit_circle, where
from tameshi.engine.rng.streams import next_uint32

MAX_ATTEMPTS = 1000  # only an invalid parameter, as from a corrupt file, is rejected so often
_THIRD = float32(1 / 3)


def sample_uniform32(rng: Record) -> Single:
    """Uniform on (0, 1] in single precision, which is finest near 0."""
    return (float32(int32(next_uint32(rng) >> 1)) + float32(0.5)) * float32(2.0**-31)


def sample_normal_pair(rng: Record) -> tuple[Single, Single]:
    """Two independent N(0, 1) variates (Box and Muller), truncated at ±6.6."""
    radius = math.sqrt(float32(-2) * log(sample_uniform32(rng)))
    x, y = sample_unit_circle(next_uint32(rng))
    return radius * x, radius * y


def normal(rng: Record) -> Single:
    return sample_normal_pair(rng)[0]


def sample_student_t(rng: Record, degrees_of_freedom: Single) -> Single:
    """Bailey's method: Box and Muller's, with a heavier-tailed radius."""
    factor, _ = one_minus_exp(float32(2) * log(sample_uniform32(rng)) / degrees_of_freedom)
    return math.sqrt(-degrees_of_freedom * factor) * sample_unit_circle(next_uint32(rng))[0]


# Beta(a, b) is X / (X + Y), with X ~ Gamma(a) and Y ~ Gamma(b), for a, b ≥ 1. Marsaglia and Tsang
# propose s² (1 + y)³ for a gamma variate, where s = √(shape - 1/3) and y = normal / (3 s), and
# accept it with probability exp(-3 s² R), where R = y - y²/2 + y³/3 - ln(1 + y).
#
# A squeeze is a cheap lower bound on that probability. Each `squeeze_*` function returns NaN if
# the bound does not accept the proposal, and the matching `accept_*` function then decides exactly.


def encode_shape(shape: Any) -> Any:
    """Return s, which the functions below take in place of a shape parameter."""
    return math.sqrt(shape - _THIRD)


def propose_beta(proposal: Record, rng: Record) -> None:
    """Store the random numbers of one attempt in a record."""
    proposal.first_normal, proposal.second_normal = sample_normal_pair(rng)
    proposal.uniform = sample_uniform32(rng)


def squeeze_beta_proposal(proposal: Record, a: Any, b: Any) -> Any:
    return squeeze_beta(proposal.first_normal, proposal.second_normal, proposal.uniform, a, b)


def complete_beta(proposal: Record, rng: Record, a: Any, b: Any) -> float:
    """Return a Beta variate: the proposal if the exact test accepts it, or else a later one."""
    for _ in range(MAX_ATTEMPTS):
        variate = accept_beta(proposal.first_normal, proposal.second_normal, proposal.uniform, a, b)
        if not math.isnan(variate):
            return variate
        propose_beta(proposal, rng)
        squeezed = squeeze_beta_proposal(proposal, a, b)
        if not math.isnan(squeezed):
            return float(squeezed)
    return math.nan


def squeeze_beta(first_normal: Any, second_normal: Any, uniform: Any, a: Any, b: Any) -> Any:
    """The bound is exp(-z) ≥ 1 - z with R ≤ y⁴ (5 + y) / (20 (1 + y)), multiplied out."""
    x, x_numerator, x_denominator = _propose_gamma(a, first_normal)
    y, y_numerator, y_denominator = _propose_gamma(b, second_normal)
    numerator = x_numerator * y_denominator + y_numerator * x_denominator
    is_accepted = uniform * x_denominator * y_denominator > numerator
    is_accepted &= (x_denominator > float32(0)) & (y_denominator > float32(0))
    return where(~is_accepted, math.nan, x * b / (x * b + y * a))


def accept_beta(first_normal: Any, second_normal: Any, uniform: Any, a: Any, b: Any) -> float:
    # Most rejections need no logs: exp(z) ≥ 1 + z + z²/2, with R ≥ y⁴ / (4 + 3.2 y).
    z = _bound_exponent(a, first_normal) + _bound_exponent(b, second_normal)
    growth = z + float32(0.5) * z * z
    if uniform * (float32(1) + growth) < growth:
        return math.nan
    x, x_log_acceptance = _evaluate_gamma(a, first_normal)
    y, y_log_acceptance = _evaluate_gamma(b, second_normal)
    return x / (x + y) if uniform > 1 - math.exp(x_log_acceptance + y_log_acceptance) else math.nan


def squeeze_gamma(normal: Any, uniform: Any, s: Any) -> Any:
    x, numerator, denominator = _propose_gamma(s, normal)
    return where((denominator > 0) & (uniform * denominator > numerator), x / s, math.nan)


def accept_gamma(normal: Any, uniform: Any, s: Any) -> float:
    x, log_acceptance = _evaluate_gamma(s, normal)
    return x if uniform > 1 - math.exp(log_acceptance) else math.nan


def _propose_gamma(s: Any, normal: Any) -> tuple[Any, Any, Any]:
    """Return s times the proposal, and a fraction that bounds its probability of rejection."""
    shift = normal * _THIRD
    root, square = s + shift, shift * shift
    return (
        root * root * root,
        square * square * (float32(0.75) * s + float32(0.15) * shift),
        s * s * root,
    )


def _bound_exponent(s: Any, normal: Any) -> Any:
    """Return a lower bound on 3 s² R."""
    shift = normal * _THIRD
    square, denominator = shift * shift, s * (s + float32(0.8) * shift)
    return float32(0.75) * square * square / abs(denominator)  # negative only if the proposal is


def _evaluate_gamma(s: Any, normal: Any) -> tuple[float, float]:
    """Return the proposal, and the log of its probability of acceptance."""
    y = normal / (3.0 * s)
    if y <= -1:
        return 0.0, -math.inf
    d = float64(s) ** 2
    return d * (1 + y) ** 3, -3 * d * (y - y**2 / 2 + y**3 * (1 / 3) - math.log(1 + y))
