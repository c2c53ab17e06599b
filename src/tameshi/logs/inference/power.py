"""How much data a comparison needs, and the level for repeated testing."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

POWER = 0.8
_SEQUENTIAL_TUNING_SIZE = 5000  # the pulls near which the sequential boundary is tightest


def get_required_z(alpha: float) -> float:
    """How many standard errors a true difference must span to be found with `POWER`."""
    return float(ndtri(1 - alpha / 2) + ndtri(POWER))


def compute_required_pulls(means: Any, std: Any, alpha: float) -> float:
    """For an even split to tell the best two arms apart. The median over the rows of `means`."""
    best_two = np.argsort(means, axis=1)[:, -2:]
    gap = np.diff(np.take_along_axis(means, best_two, axis=1))[:, 0]
    variance = np.square(np.take_along_axis(std, best_two, axis=1)).sum(axis=1)
    per_arm = np.divide(variance, gap**2, out=np.full(len(gap), np.inf), where=gap > 0)
    return float(
        means.shape[1] * get_required_z(alpha) ** 2 * np.quantile(per_arm, 0.5, method="lower")
    )


def get_sequential_alpha(alpha: float, pull_count: int) -> float:
    """The level to test at now, for a total error of `alpha` over any number of looks.

    This is Robbins's normal mixture boundary.
    """
    log_odds = -2 * math.log(alpha)
    information = pull_count * (log_odds + math.log(log_odds + 1)) / _SEQUENTIAL_TUNING_SIZE
    z_squared = (1 + 1 / information) * (math.log(1 + information) + log_odds)
    return max(float(2 * ndtr(-math.sqrt(z_squared))), 1e-12)
