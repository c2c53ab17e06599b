"""Verify that a column holds the probability with which each row's arm was chosen."""

from typing import Any

import numpy as np

from tameshi.logs.table import Floats

_MIN_ROWS_FOR_PROOF = 100


def is_propensity(values: Floats, arm: Any, *, has_heading: bool) -> bool:
    """For a propensity p, the sum of 1/p over any arm's rows estimates the number of all rows.

    With a heading it is enough that the sums do not contradict this. Without one they must also be
    precise enough to prove it.
    """
    row_count = len(values)
    if not row_count or not ((values > 1e-12) & (values <= 1)).all() or (values == 1).all():
        return False
    weights, is_present = 1 / values, np.bincount(arm) > 0
    arm_count = np.count_nonzero(is_present)

    def sum_by_arm(terms: Floats) -> tuple[Floats, Floats]:
        """Each arm's sum and its standard error, as shares of the row count."""
        sums, variances = np.bincount(arm, terms), np.bincount(arm, terms * (terms - 1))
        return sums[is_present] / row_count, np.sqrt(variances[is_present]) / row_count

    sums, errors = sum_by_arm(weights)
    # A few huge weights inflate the errors enough to pass anything, so the rest are tested alone.
    trimmed, trimmed_errors = sum_by_arm(np.where(weights <= 20 * arm_count, weights, 0))
    if has_heading:
        # The sum of a rarely chosen arm is usually far too low, so the median arm decides.
        is_near = (abs(sums - 1) <= 4 * errors + 0.15) & (trimmed <= 1.15 + 4 * trimmed_errors)
        return bool(is_near.mean() > 0.5)
    if row_count < _MIN_ROWS_FOR_PROOF or arm_count < 2 or np.median(errors) > 0.25:
        return False
    # With two arms, each p above 1/2 is paired with one below. A score near 1/2 fails this.
    signed = np.sign(values - 0.5) * weights
    is_paired = arm_count > 2 or abs(signed.sum()) <= 3.5 * np.sqrt(signed @ signed)
    return bool(is_paired and (abs(sums - 1) <= 3.5 * errors + 0.005).all())
