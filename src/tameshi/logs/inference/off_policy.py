"""The value of a policy on a log, with an interval that allows for weights, skew and units."""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from tameshi.logs import Log
from tameshi.logs.inference.analysis import MIN_UNITS
from tameshi.logs.inference.estimator import Estimates, Estimator, Floats
from tameshi.logs.inference.intervals import choose_intervals, get_effective_trials
from tameshi.logs.inference.selection import select_rows
from tameshi.logs.inference.strata import Strata


class PolicyEvaluator:
    def __init__(self, log: Log) -> None:
        self.log, self._intervals = log, choose_intervals(log)

    def estimate_weighted(self, weight: Floats) -> Estimates:
        """The self-normalised mean of the rewards under importance weights, not all 0."""
        log = select_rows(self.log, weight > 0)
        return _create_estimator(log, {"propensity": 1 / weight[weight > 0]}).estimate_arms()

    def estimate_replayed(self, value: float, variance: float, matched: float) -> Estimates:
        """`variance` is what independent rows would give."""
        estimator = _create_estimator(self.log, {})
        whole = estimator.estimate_arms()
        # A policy that matches a share of the rows meets that share of each unit's.
        share = matched / whole.size
        design_effect = 1 + share * np.maximum(estimator.design_effect - 1, 0)
        unit_count = 1 / (1 / matched + 1 / whole.unit_count - 1 / whole.size)
        size = np.full(1, matched)
        return Estimates(
            np.full(1, value), variance * design_effect, size, unit_count, whole.tail / share
        )

    def compute_interval(self, estimates: Estimates, alpha: float) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            low, high = self._intervals.compute_mean_intervals(estimates, alpha)
        return low.item(), high.item()

    def is_better_than(
        self, baseline: float, estimates: Estimates, alpha: float, sign: int
    ) -> bool:
        """Whether the interval lies wholly above `baseline`, or below it if `sign` is -1."""
        if estimates.unit_count.item() < MIN_UNITS:
            return False
        low, high = self.compute_interval(estimates, alpha)
        if self.log.is_binary:  # Wilson's far tails are too short, where Clopper and Pearson's hold
            with np.errstate(all="ignore"):
                trials = get_effective_trials(estimates).item()
            successes = trials * estimates.mean.item()
            low = min(low, np.nan_to_num(betaincinv(successes, trials - successes + 1, alpha / 2)))
            high = max(
                high, 1 - np.nan_to_num(betaincinv(trials - successes, successes + 1, alpha / 2))
            )
        return bool(low > baseline if sign > 0 else high < baseline)


def _create_estimator(log: Log, extras: dict[str, Floats]) -> Estimator:
    """For all the rows together, as though they were one arm's."""
    pooled = replace(log, names=["all"], arm=np.zeros_like(log.arm), extras=extras)
    return Estimator(pooled, Strata(None, pooled.pulls[None].astype(float), ()))
