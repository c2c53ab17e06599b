"""Confidence intervals for an arm's mean, and for its difference from and ratio to another's.

There is a class for each family of rewards. `alpha` is always two-sided.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtri, gammaincinv, ndtr, ndtri, stdtrit

from tameshi.logs import Log
from tameshi.logs.inference.estimator import Estimates, Floats, Pairs

type Interval = tuple[Floats, Floats]

_SKEWED_VARIATION = 0.5  # a non-negative reward with a higher σ / mean has a long right tail
# A sample usually lacks the largest values of a long tail, so the variance is computed as though
# each arm had one more unit, this many times as extreme as the most extreme one seen. The factors
# are the smallest that kept the coverage in `benchmarks/inference.py`.
_TAIL_FACTOR_FOR_MEANS, _TAIL_FACTOR_FOR_PAIRS = 1.5, 1.0
_MAX_RELATIVE_TAIL = 0.7
_PRIOR_EVENTS = 10


class Contrasts(NamedTuple):
    """Each arm against a reference. The ratio is NaN unless the reference's mean is positive."""

    difference: Floats
    difference_low: Floats
    difference_high: Floats
    ratio: Floats
    ratio_low: Floats
    ratio_high: Floats


class Intervals:
    """Student's intervals. Those of two arms are combined by recovering their variances (MOVER)."""

    def __init__(self, log: Log) -> None:
        self.spread = float(np.ptp(log.reward) or abs(log.reward[0]) or 1)

    def compute_mean_intervals(self, estimates: Estimates, alpha: float) -> Interval:
        mean, variance, _, unit_count, tail = estimates
        # A long tail is one whose extreme outweighs the other side's by over two deviations.
        is_long = tail**2 * unit_count > 4 * variance
        variance = variance + is_long * (2 * _TAIL_FACTOR_FOR_MEANS * tail) ** 2
        # Equal rewards do not prove that there is no spread.
        variance = np.where(variance > 0, variance, (self.spread / unit_count) ** 2)
        margin = _get_t_quantile(unit_count, alpha) * np.sqrt(variance)
        return mean - margin, mean + margin

    def compute_pair_intervals(self, pairs: Pairs, alpha: float) -> Contrasts:
        """Newcombe's interval for the difference, and Donner and Zou's for the ratio."""
        x, y, r = pairs.arms.mean, pairs.reference.mean, pairs.correlation
        (x_low, x_high), (y_low, y_high) = (
            self.compute_mean_intervals(each, alpha) for each in pairs[:2]
        )
        x_down, x_up, y_down, y_up = x - x_low, x_high - x, y - y_low, y_high - y

        def solve_ratio(x_margin: Floats, y_margin: Floats, sign: int) -> Floats:
            """The R at which the interval for x - R y ends at 0."""
            a, b, c = y**2 - y_margin**2, x * y - r * x_margin * y_margin, x**2 - x_margin**2
            root = np.sqrt(np.maximum(b**2 - a * c, 0))
            if sign < 0:
                return np.where(c > 0, c / (b + root), np.where(x_low < 0, (b - root) / a, 0))
            return np.where(a > 0, (b + root) / a, np.inf)

        ratios = x / y, solve_ratio(x_down, y_up, -1), solve_ratio(x_up, y_down, 1)
        return Contrasts(
            x - y,
            x - y - np.sqrt(x_down**2 + y_up**2 - 2 * r * x_down * y_up),
            x - y + np.sqrt(x_up**2 + y_down**2 - 2 * r * x_up * y_down),
            *np.where((y > 0) & (y_low >= 0) & (x >= 0), ratios, np.nan),
        )


class RateIntervals(Intervals):
    """Wilson's intervals, on as many independent trials as would give the same variance."""

    def compute_mean_intervals(self, estimates: Estimates, alpha: float) -> Interval:
        rate, size = estimates.mean.clip(0, 1), get_effective_trials(estimates)
        is_clustered = estimates.unit_count < estimates.size
        alpha_t = np.where(is_clustered, _widen_for_few_units(estimates.unit_count, alpha), alpha)
        low, high = compute_wilson_interval(rate, size, 1 - alpha_t)
        # Wilson's bound is too tight beside 1 to 3 events, where Poisson's is not.
        for bound, events, sign in ((low, rate * size, 1), (high, (1 - rate) * size, -1)):
            is_rare = (events > 0) & (events < 3.5) & (size >= 50)
            poisson = gammaincinv(events, alpha_t) / size
            bound[is_rare] = (poisson if sign > 0 else 1 - poisson)[is_rare]
        return low, high


class SkewedIntervals(Intervals):
    """For amounts such as revenue: a mean is taken to be a gamma variate, so a ratio is an F.

    Arms share what they show of the tail, relative to their means.
    """

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.mean_nonzero = log.reward.sum() / np.count_nonzero(log.reward)

    def compute_mean_intervals(self, estimates: Estimates, alpha: float) -> Interval:
        mean, unit_count = estimates.mean, estimates.unit_count
        variation, tail = _get_shape(estimates)
        pooled = np.nansum(variation * unit_count) / (unit_count[mean > 0].sum() or np.nan)
        # With many arms, the longest tail among them would be far from typical.
        tail = np.fmax(tail, np.nanquantile([*tail, 0], min(1, 0.5 + 1 / len(tail))))
        shape = _get_gamma_shape(estimates, pooled, _TAIL_FACTOR_FOR_MEANS * tail)
        alpha_t = _widen_for_few_units(unit_count, alpha)
        low, high = (mean * shape / gammaincinv(shape, p) for p in (1 - alpha_t / 2, alpha_t / 2))
        # With no reward at all: the share that might pay, at twice the mean amount.
        unseen = -np.log(alpha / 2) / unit_count * 2 * self.mean_nonzero
        return np.where(mean <= 0, 0, low), np.where(mean <= 0, unseen, high)

    def compute_pair_intervals(self, pairs: Pairs, alpha: float) -> Contrasts:
        x, y, correlation = pairs
        (x_variation, x_tail), (y_variation, y_tail) = _get_shape(x), _get_shape(y)
        unit_count = x.unit_count + y.unit_count
        pooled = (x_variation * x.unit_count + y_variation * y.unit_count) / unit_count
        tail = _TAIL_FACTOR_FOR_PAIRS * np.fmax(x_tail, y_tail)
        x_shape, y_shape = (_get_gamma_shape(each, pooled, tail) for each in (x, y))
        covariance = correlation * np.sqrt(x.variance * y.variance) / (x.mean * y.mean)
        unshared = 1 - 2 * covariance / (1 / x_shape + 1 / y_shape)
        alpha_t = _widen_for_few_units(2 * np.minimum(x.unit_count, y.unit_count) - 1, alpha)
        ratio = x.mean / y.mean
        low, high = (
            ratio / fdtri(2 * x_shape / unshared, 2 * y_shape / unshared, p)
            for p in (1 - alpha_t / 2, alpha_t / 2)
        )
        # At the geometric mean of the two, a ratio R is a difference of (R - 1) / √R times that.
        scale = np.sqrt(x.mean * y.mean)
        differences = (scale * (each - 1) / np.sqrt(each) for each in (ratio, low, high))
        by_ratio, is_defined = (*differences, ratio, low, high), (x.mean > 0) & (y.mean > 0)
        return Contrasts(
            *np.where(is_defined, by_ratio, super().compute_pair_intervals(pairs, alpha))
        )


def choose_intervals(log: Log) -> Intervals:
    if log.is_binary:
        return RateIntervals(log)
    within_arms = np.sqrt(log.squares.sum() / len(log.arm))
    is_skewed = log.reward.min() >= 0 and within_arms > _SKEWED_VARIATION * log.reward.mean()
    return SkewedIntervals(log) if is_skewed else Intervals(log)


def get_effective_trials(estimates: Estimates) -> Floats:
    """For rates: the independent trials that would give the same variance.

    Few events say little of the variance, so a small one is raised towards that of `size` trials.
    With no event at all, a unit's rows may be worth only one trial.
    """
    rate, variance, size = estimates.mean.clip(0, 1), estimates.variance, estimates.size
    binomial = rate * (1 - rate) / size
    prior_weight = _PRIOR_EVENTS / (_PRIOR_EVENTS + rate * (1 - rate) * size)
    variance = variance + prior_weight * np.maximum(binomial - variance, 0)
    return np.where(binomial > 0, np.maximum(rate * (1 - rate) / variance, 1), estimates.unit_count)


def compute_wilson_interval(mean: Any, runs: Any, confidence: Any) -> tuple[Any, Any]:
    """Wilson's score interval for a share, which has a positive width even at 0 and 1."""
    shrinkage = ndtri((1 + confidence) / 2) ** 2 / runs
    centre = (mean + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(shrinkage * abs(mean * (1 - mean)) + shrinkage**2 / 4) / (1 + shrinkage)
    return (centre - margin).clip(0, 1), (centre + margin).clip(0, 1)


def _get_shape(estimates: Estimates) -> tuple[Floats, Floats]:
    """One unit's squared coefficient of variation, and its tail, both free of the arm's scale."""
    per_mean = 1 / np.where(estimates.mean > 0, estimates.mean, np.nan)
    unit_count = estimates.unit_count
    variation = estimates.variance * unit_count * per_mean**2
    return variation, np.maximum(estimates.tail, 0) * unit_count * per_mean


def _get_gamma_shape(estimates: Estimates, pooled_variation: Any, tail: Floats) -> Floats:
    variation, unit_count = (
        np.fmax(_get_shape(estimates)[0], pooled_variation),
        estimates.unit_count,
    )
    relative_tail = np.minimum(tail / unit_count, _MAX_RELATIVE_TAIL)
    return np.asarray(1 / (variation / unit_count + relative_tail**2))


def _get_t_quantile(unit_count: Floats, alpha: float) -> Floats:
    degrees_of_freedom = np.where(unit_count > 1.5, np.maximum(unit_count - 1, 1), np.nan)
    return np.asarray(stdtrit(degrees_of_freedom, 1 - alpha / 2))


def _widen_for_few_units(unit_count: Floats, alpha: float) -> Floats:
    """The alpha at which the normal quantile equals Student's."""
    return np.asarray(2 * ndtr(-np.minimum(_get_t_quantile(unit_count, alpha), 8)))
