"""Variates derived from one uniform variate, whose bits seed as many more as a sampler needs.

So a rejection never desynchronises common random numbers. These functions are scalar.
"""

import math
from typing import Any

from numpy import uint64

from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import GOLDEN_GAMMA, mix_bits


@set_vector_width(0)
def derive_normal(variate: float) -> float:
    return _sample_normal(_seed_state(variate))[1]


@set_vector_width(0)
def derive_beta(variate: float, a: float, b: float) -> float:
    state, log_x = _sample_log_gamma(_seed_state(variate), a)
    _, log_y = _sample_log_gamma(state, b)
    return 1 / (1 + math.exp(log_y - log_x))


def _seed_state(variate: float) -> Any:
    return mix_bits(uint64(variate * 2.0**52))


def _sample_uniform(state: Any) -> tuple[Any, float]:
    """Return the next state, and a number strictly between 0 and 1."""
    state += GOLDEN_GAMMA
    return state, ((mix_bits(state) >> uint64(12)) + 0.5) * 2.0**-52


def _sample_normal(state: Any) -> tuple[Any, float]:
    state, radius = _sample_uniform(state)
    state, angle = _sample_uniform(state)
    return state, math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * angle)


def _sample_log_gamma(state: Any, shape: float) -> tuple[Any, float]:
    """Marsaglia and Tsang's method. A shape below 1 is boosted to shape + 1."""
    d, log_boost = shape + (shape < 1) - 1 / 3, 0.0
    if shape < 1:
        state, uniform = _sample_uniform(state)
        log_boost = math.log(uniform) / shape
    while True:
        state, z = _sample_normal(state)
        state, uniform = _sample_uniform(state)
        y = z / math.sqrt(9 * d)
        if y > -1:
            log_root = math.log1p(y)
            if math.log(uniform) < 3 * d * (log_root - y + y**2 / 2 - y**3 / 3):
                return state, math.log(d) + 3 * log_root + log_boost
