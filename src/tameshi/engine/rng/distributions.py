"""The functions of `tm.rng`. Each sampler has a plain Python version and a compiled one.

A rejection loop cannot be vectorised, so Beta and gamma also have a speculative version, which
makes one attempt. If that is not accepted it invalidates the stream, and the caller must restore
the stream and repeat the computation with the full version. Both give the same variates.
"""

import math
from collections.abc import Callable
from typing import Any

from numpy import float64, uint32

from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng import samplers, streams
from tameshi.engine.rng.binomial_sampler import sample_binomial


def _set_attributes[Function: Callable[..., Any]](**values: Any) -> Callable[[Function], Function]:
    """Attach the attributes that `engine/jit/compiler.py` reads."""

    def decorate(function: Function) -> Function:
        vars(function).update(values)
        return function

    return decorate


@_set_attributes(accepts_keywords=True)
def uniform(rng: Any, low: float = 0.0, high: float = 1.0) -> float:
    """Draw from the uniform distribution on [low, high), with 52 random bits.

    Parameters
    ----------
    rng
        The run's random stream, `run.rng`.
    low, high : float
        The bounds of the interval.

    Returns
    -------
    float
    """
    return low + (high - low) * _draw_uniform(rng)


@_set_attributes(accepts_keywords=True)
def normal(rng: Any, mean: float = 0.0, std: float = 1.0) -> float:
    """Draw from a normal distribution, in single precision and within 6.6 standard deviations.

    Parameters
    ----------
    rng
        The run's random stream, `run.rng`.
    mean, std : float
        The mean and the standard deviation.

    Returns
    -------
    float
    """
    return mean + std * _draw_normal(rng)


@_set_attributes(accepts_keywords=True)
def beta(rng: Any, a: float, b: float) -> float:
    """Draw from Beta(a, b).

    Parameters
    ----------
    rng
        The run's random stream, `run.rng`.
    a, b : float
        Positive shape parameters. Values from 1 up are fastest.

    Returns
    -------
    float
    """
    return _draw_beta(rng, float64(a), float64(b))


@_set_attributes(accepts_keywords=True)
def gamma(rng: Any, shape: float, scale: float = 1.0) -> float:
    """Draw from the gamma distribution with mean `shape * scale`.

    Parameters
    ----------
    rng
        The run's random stream, `run.rng`.
    shape : float
        A positive shape parameter. Values from 1 up are fastest.
    scale : float
        The reciprocal of the rate.

    Returns
    -------
    float
    """
    return scale * _draw_gamma(rng, float64(shape))


@_set_attributes(accepts_keywords=True)
def binomial(rng: Any, n: float, p: float) -> float:
    """Draw the number of successes in `n` independent trials.

    Parameters
    ----------
    rng
        The run's random stream, `run.rng`.
    n : int or float
        The number of trials, from 0 to 2⁵³. A fraction is rounded down.
    p : float
        The probability of success in each trial.

    Returns
    -------
    float
        A whole number from 0 to `n`.
    """
    if not (0 <= n <= 2.0**53 and 0 <= p <= 1):
        return math.nan
    return _draw_binomial(rng, float64(int(n)), float64(p))


def is_invalidated(rng: Record) -> Any:
    """Whether a speculative sampler has failed. xoshiro never reaches or leaves the zero state."""
    return uint32(rng.s0 | rng.s1 | rng.s2 | rng.s3) == uint32(0)


def _invalidate_if(condition: Any, rng: Record) -> None:
    rng.s0, rng.s1 = where(condition, 0, rng.s0), where(condition, 0, rng.s1)
    rng.s2, rng.s3 = where(condition, 0, rng.s2), where(condition, 0, rng.s3)


def _speculate_beta(rng: Record, a: float, b: float) -> Any:
    (x, y), u = samplers.sample_normal_pair(rng), samplers.sample_uniform32(rng)
    variate = samplers.squeeze_beta(x, y, u, samplers.encode_shape(a), samplers.encode_shape(b))
    has_failed = math.isnan(variate) | (a < 1) | (b < 1)
    _invalidate_if(has_failed, rng)
    return where(has_failed, 0.5, variate)  # in the support, in case it is used as an index


def _speculate_gamma(rng: Record, shape: float) -> Any:
    z, u = samplers.normal(rng), samplers.sample_uniform32(rng)
    variate = samplers.squeeze_gamma(z, u, samplers.encode_shape(shape))
    has_failed = math.isnan(variate) | (shape < 1)
    _invalidate_if(has_failed, rng)
    return where(has_failed, shape, variate)


# A gamma variate with a shape below 1 is one with shape + 1, times U^(1 / shape).


@_set_attributes(when_speculating=_speculate_beta)
def _sample_beta(rng: Record, a: float, b: float) -> Any:
    if not (0 < a < math.inf and 0 < b < math.inf):
        return math.nan
    s, t = samplers.encode_shape(a + (a < 1)), samplers.encode_shape(b + (b < 1))
    variate = math.nan
    for _ in range(samplers.MAX_ATTEMPTS):
        (x, y), u = samplers.sample_normal_pair(rng), samplers.sample_uniform32(rng)
        variate = samplers.squeeze_beta(x, y, u, s, t)
        if math.isnan(variate):
            variate = samplers.accept_beta(x, y, u, s, t)
        if not math.isnan(variate):
            break
    if a >= 1 and b >= 1:
        return variate
    odds_factor = math.exp(_sample_log_boost(rng, b) - _sample_log_boost(rng, a))
    return variate / (variate + (1 - variate) * odds_factor)


@_set_attributes(when_speculating=_speculate_gamma)
def _sample_gamma(rng: Record, shape: float) -> Any:
    if not 0 < shape < math.inf:
        return math.nan
    s, variate = samplers.encode_shape(shape + (shape < 1)), math.nan
    for _ in range(samplers.MAX_ATTEMPTS):
        z, u = samplers.normal(rng), samplers.sample_uniform32(rng)
        variate = samplers.squeeze_gamma(z, u, s)
        if math.isnan(variate):
            variate = samplers.accept_gamma(z, u, s)
        if not math.isnan(variate):
            break
    return variate if shape >= 1 else variate * math.exp(_sample_log_boost(rng, shape))


def _sample_log_boost(rng: Record, shape: float) -> float:
    return math.log(1 - streams.uniform(rng)) / shape if shape < 1 else 0.0


@_set_attributes(when_compiled=streams.uniform)
def _draw_uniform(rng: Any) -> float:
    return float(rng.random())


@_set_attributes(when_compiled=samplers.normal)
def _draw_normal(rng: Any) -> float:
    return float(rng.standard_normal())


@_set_attributes(when_compiled=_sample_beta)
def _draw_beta(rng: Any, a: float, b: float) -> float:
    return float(rng.beta(a, b)) if 0 < a < math.inf and 0 < b < math.inf else math.nan


@_set_attributes(when_compiled=_sample_gamma)
def _draw_gamma(rng: Any, shape: float) -> float:
    return float(rng.standard_gamma(shape)) if 0 < shape < math.inf else math.nan


@_set_attributes(when_compiled=sample_binomial)
def _draw_binomial(rng: Any, n: float, p: float) -> float:
    return float(rng.binomial(int(n), p))
