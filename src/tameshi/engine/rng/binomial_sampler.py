"""An exact binomial sampler, in constant expected time. It is scalar."""

import math

from numpy import floor, uint32

from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import count_ones
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import next_uint32, uniform

_MAX_BIT_COUNT = 512  # beyond this, rejection is faster than counting random bits
_MIN_REJECTION_MEAN = 10  # the transformed rejection method is valid from here


@set_vector_width(0)
def sample_binomial(rng: Record, n: float, p: float) -> float:
    if p == 0.5 and n <= _MAX_BIT_COUNT:
        return _count_random_bits(rng, int(n))
    smaller_p = min(p, 1 - p)
    if n * smaller_p < _MIN_REJECTION_MEAN:
        count = _sample_by_inversion(rng, n, smaller_p)
    else:
        count = _sample_by_rejection(rng, n, smaller_p)
    return n - count if p > 0.5 else count


def _count_random_bits(rng: Record, bit_count: int) -> float:
    total = int(count_ones(uint32(next_uint32(rng) & uint32((1 << (bit_count & 31)) - 1))))
    for _ in range(bit_count >> 5):
        total += count_ones(next_uint32(rng))
    return float(total)


def _sample_by_inversion(rng: Record, n: float, p: float) -> float:
    remainder, mass, odds, count = uniform(rng), math.exp(n * math.log1p(-p)), p / (1 - p), 0.0
    while remainder >= mass > 0 and count < n:
        remainder -= mass
        mass *= odds * (n - count) / (count + 1)
        count += 1
    return count


def _sample_by_rejection(rng: Record, n: float, p: float) -> float:
    """Hörmann's BTRS (1993, The Generation of Binomial Random Variates), in his notation."""
    std = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * std
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = uniform(rng) - 0.5, 1 - uniform(rng)
        margin = 0.5 - abs(u)
        k = floor((2 * a / margin + b) * u + n * p + 0.5)
        if not 0 <= k <= n:
            continue
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            return float(k)
        v *= (2.83 + 5.1 / b) * std / (a / (margin * margin) + b)
        if math.log(v) <= _compute_log_mass_ratio(n, p, k):
            return float(k)


def _compute_log_mass_ratio(n: float, p: float, k: float) -> float:
    """ln(P(k) / P(mode)), arranged so that no large terms cancel."""
    mode = float(floor((n + 1) * p))
    return (
        (mode + 0.5) * math.log1p((mode - k) / (k + 1))
        + (n - mode + 0.5) * math.log1p((k - mode) / (n - k + 1))
        + (k - mode) * math.log(p * (n - k + 1) / ((1 - p) * (k + 1)))
        + _compute_stirling_remainder(mode + 1)
        + _compute_stirling_remainder(n - mode + 1)
        - _compute_stirling_remainder(k + 1)
        - _compute_stirling_remainder(n - k + 1)
    )


def _compute_stirling_remainder(x: float) -> float:
    """ln Γ(x) minus Stirling's formula, to within 1e-10."""
    if x < 10:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
    inverse = 1 / x
    return (1 / 12 - (1 / 360 - inverse * inverse / 1260) * inverse * inverse) * inverse
