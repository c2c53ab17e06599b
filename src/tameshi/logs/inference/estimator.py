"""Each arm's mean and its sampling variance, allowing for strata, propensities and units.

Within a stratum, an arm's rows are weighted by 1 / propensity and normalised (Hájek's estimator).
Two arms are compared over the strata that they share, with Mantel and Haenszel's weights. If the
allocation followed the rewards, those weights would preserve an early underestimate, so each pull
is given equal variance instead (Hadad, Hirshberg, Zhan, Wager and Athey, 2021).
The variance is the sandwich estimator, clustered by unit if units repeat.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tameshi.logs import Log
from tameshi.logs.inference.strata import Strata

type Floats = NDArray[np.float64]

# An arm's level follows the traffic, except in strata where its share is far below its highest.
_MIN_RELATIVE_SHARE = 0.1


class Estimates(NamedTuple):
    """Each field has an entry for each arm. `mean` is NaN for an arm with no usable rows."""

    mean: Floats
    variance: Floats
    size: Floats
    """The effective number of rows (Kish's)."""
    unit_count: Floats
    """The effective number of independent units, which sets the degrees of freedom."""
    tail: Floats
    """By how much the largest unit raises the mean, less how much the smallest lowers it."""


class Pairs(NamedTuple):
    """Each arm beside one reference arm, both averaged over the strata that they share."""

    arms: Estimates
    reference: Estimates
    correlation: Floats
    """Of the two means, which is not 0 if units appear in both arms."""


class Estimator:
    def __init__(self, log: Log, strata: Strata) -> None:
        self._traffic = strata.counts.sum(axis=1, keepdims=True)
        self._is_adaptive = strata.is_adaptive
        shape = strata.counts.shape
        cell = log.arm if strata.codes is None else strata.codes * shape[1] + log.arm
        weight = 1 / log.extras["propensity"] if "propensity" in log.extras else None

        def sum_by_cell(values: Any, power: int = 1) -> Floats:
            if weight is not None:
                values = weight**power * (1 if values is None else values)
            return np.bincount(cell, values, strata.counts.size).reshape(shape).astype(float)

        total_weight = sum_by_cell(log.trials)
        self._size = _divide(total_weight**2, sum_by_cell(log.trials, power=2))
        self._mean = _divide(sum_by_cell(log.reward), total_weight)
        if log.is_binary:
            successes = sum_by_cell(log.reward, power=2)
            failures = sum_by_cell(log.trials, power=2) - successes
            squares = successes * (1 - self._mean) ** 2 + failures * self._mean**2
        else:
            squares = sum_by_cell(np.square(log.reward - self._mean.ravel()[cell]), power=2)
        self._variance = _divide(squares, total_weight**2)
        if len(self._size) > 1 or not log.is_binary:
            self._variance *= _divide(self._size, self._size - 1)
        self._is_usable = self._size >= (1.5 if len(self._size) > 1 else 0.5)

        share = _divide(self._size * self._is_usable, self._traffic)
        coverage = np.minimum(_divide(share, _MIN_RELATIVE_SHARE * share.max(axis=0)), 1)
        self._own_weights = _normalize(self._traffic * coverage)
        self._is_non_negative = bool(log.reward.min() >= 0)
        self.unit_totals = log.pulls
        """Each arm's number of distinct units, or else of pulls."""
        self.design_effect, self._units_per_row = np.ones((2, shape[1]))
        self._tail_per_error = np.zeros(shape[1])
        self._unit_influence: tuple[Any, Any, Floats] | None = None
        if log.unit is not None or not log.is_binary:
            share = _divide(self._own_weights, total_weight).ravel()[cell]
            share *= 1 if weight is None else weight
            trials = 1 if log.trials is None else log.trials
            influence = share * (log.reward - trials * self._mean.ravel()[cell])
            share *= trials
            self._measure_units(log, share, influence)

    def estimate_arms(self) -> Estimates:
        """Each arm's mean over the whole log, even if it ran in only some of the strata.

        The anchor, the arm that covers the most traffic, gives the level. Every other arm is that
        level times its ratio to the anchor, or plus its difference if rewards can be negative.
        """
        own = self._average(self._own_weights)
        if len(self._size) == 1:
            return own
        anchor = int(np.lexsort((own.size, (self._traffic * self._is_usable).sum(axis=0)))[-1])
        weights = self._weigh_pairs(anchor)
        arms, base = self._average(weights), self._average(weights, [anchor]).mean
        is_ratio, level = self._is_non_negative & (base > 0), own.mean[anchor]
        scale = np.where(is_ratio, _divide(level, base), 1)
        ratio = np.where(is_ratio, _divide(arms.mean, base), 1)
        anchor_weights = ratio * (self._own_weights[:, [anchor]] - scale * weights)
        anchor_variance = (
            self.design_effect[anchor] * anchor_weights.T**2 @ self._variance[:, anchor]
        )
        adjusted = arms._replace(
            mean=scale * arms.mean + level - scale * base,
            variance=scale**2 * arms.variance + anchor_variance,
            tail=scale * arms.tail,
        )
        return Estimates(*np.where(weights.any(axis=0), adjusted, own))

    def pair_with(self, reference: int) -> Pairs:
        weights = self._weigh_pairs(reference)
        return Pairs(
            self._average(weights), self._average(weights, [reference]), self._correlate(reference)
        )

    def _weigh_pairs(self, reference: int) -> Floats:
        """[stratum, arm]: the weights for comparing each arm with `reference`."""
        size = self._size * self._is_usable
        precision = _divide(size * size[:, [reference]], size + size[:, [reference]])
        weights = _normalize(np.sqrt(precision * self._traffic) if self._is_adaptive else precision)
        weights[:, reference] = self._own_weights[:, reference]
        return weights

    def _average(self, weights: Floats, arms: Any = slice(None)) -> Estimates:
        mean = np.where(weights.any(axis=0), (weights * self._mean[:, arms]).sum(axis=0), np.nan)
        variance = self.design_effect[arms] * (weights**2 * self._variance[:, arms]).sum(axis=0)
        size = _divide(1, _divide(weights**2, self._size[:, arms]).sum(axis=0))
        tail = self._tail_per_error[arms] * np.sqrt(variance)
        return Estimates(mean, variance, size, size * self._units_per_row[arms], tail)

    def _measure_units(self, log: Log, share: Floats, influence: Floats) -> None:
        """`share` is a row's weight in its arm's mean, and `influence` that times its residual."""
        arm, arm_count, by_row = log.arm, len(log.names), self._average(self._own_weights)
        variance = by_row.variance
        if log.unit is not None:
            unit, arm, (share, influence) = _sum_by_unit(log.unit, arm, arm_count, share, influence)
            # Dividing by the root of 1 - leverage removes the bias with few units (CR2).
            influence = _divide(influence, np.sqrt(np.maximum(1 - share, 0)))
            variance = np.bincount(arm, influence**2, arm_count).astype(float)
            unit_count = _divide(1, np.bincount(arm, share**2, arm_count))
            self.unit_totals = np.bincount(arm, minlength=arm_count)
            self._units_per_row = np.minimum(_divide(unit_count, by_row.size), 1)
            self.design_effect = _divide(variance, by_row.variance)
            self._unit_influence = unit, arm, _divide(influence, np.sqrt(variance)[arm])
        largest, smallest = np.zeros((2, arm_count))
        np.maximum.at(largest, arm, influence)
        np.minimum.at(smallest, arm, influence)
        self._tail_per_error = _divide(largest + smallest, np.sqrt(variance))

    def _correlate(self, reference: int) -> Floats:
        arm_count = self._size.shape[1]
        if self._unit_influence is None:
            return np.zeros(arm_count)
        unit, arm, influence = self._unit_influence
        of_reference = np.bincount(unit, influence * (arm == reference))
        correlation = np.bincount(arm, influence * of_reference[unit], arm_count)
        return np.asarray(correlation.clip(-0.99, 0.99), float)


def _sum_by_unit(
    unit: Any, arm: Any, arm_count: int, *columns: Floats
) -> tuple[Any, Any, list[Floats]]:
    """Return each pair of unit and arm that occurs, and the sums of `columns` over its rows."""
    key = unit.astype(np.int64) * arm_count + arm
    if key.max() < 8 * len(key):  # counting is far faster than sorting
        pairs = np.flatnonzero(np.bincount(key))
        sums = [np.bincount(key, column)[pairs] for column in columns]
    else:
        pairs, key = np.unique(key, return_inverse=True)
        sums = [np.bincount(key, column) for column in columns]
    return *np.divmod(pairs, arm_count), [np.asarray(each, float) for each in sums]


def _normalize(weights: Floats) -> Floats:
    return _divide(weights, weights.sum(axis=0))


def _divide(numerator: Any, denominator: Any) -> Floats:
    """The quotient, or 0 where the denominator is not positive."""
    quotient = np.zeros(np.broadcast(numerator, denominator).shape)
    np.divide(numerator, denominator, out=quotient, where=denominator > 1e-300)
    return quotient
