"""What replay needs of a log: rows in order of arrival, and the probability of each row's arm."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from tameshi.core.errors import InputError
from tameshi.logs import Log
from tameshi.logs.inference.selection import select_rows
from tameshi.logs.inference.strata import find_strata, is_sorted_by_reward

_P_VALUE = 1e-3
# Real uniform logs are overdispersed, from caches and repeat visits. So shares must also differ by
# more than these fractions, as a root mean square: overall, and within parts of the log.
_TOLERATED_IMBALANCE, _TOLERATED_VARIATION = 0.075, 0.25
_TOLERATED_DRIFT = 0.02  # between periods; beyond it, each period has its own propensities
_PART_COUNT = 10
_MIN_CHANGES = 20


def shuffle_ties(log: Log, seed: int) -> Log:
    """Shuffle rows of equal time if they are grouped by arm or reward, as daily exports are."""
    if log.time is None or not (
        _is_grouped(log.arm) or _is_grouped(log.reward > log.reward.mean())
    ):
        return log
    tie_breakers = np.random.default_rng(seed).random(len(log.arm))
    return select_rows(log, np.lexsort((tie_breakers, log.time)))


def check_arrival_order(log: Log) -> None:
    """A policy that learns would be misled by sorted rows."""
    is_sorted_by_arm = _is_grouped(log.arm) and _count_changes(log.arm) < 2 * len(log.names)
    if is_sorted_by_arm or is_sorted_by_reward(log):
        raise InputError(
            f"the rows are sorted by {'arm' if is_sorted_by_arm else 'reward'}, so a policy that "
            "learns cannot be replayed; put them in order of time, or add a time column",
            "time",
        )


def infer_propensities(log: Log) -> Log:
    """A log without propensities must have had a steady split, which then gives them."""
    if "propensity" in log.extras:
        return log
    row_count, arm_count, shares = len(log.arm), len(log.names), log.pulls / len(log.arm)
    part_count = min(_PART_COUNT, int(log.pulls.min()) // 5 or row_count // (5 * arm_count))
    if part_count > 1:
        cells = np.arange(row_count) * part_count // row_count * arm_count + log.arm
        counts = np.bincount(cells, minlength=part_count * arm_count).reshape(part_count, -1)
        expected = counts.sum(axis=1, keepdims=True) * shares
        if _is_significant_deviation(
            counts, expected, (part_count - 1) * (arm_count - 1), _TOLERATED_VARIATION
        ):
            raise InputError(
                "the arms' shares change from one part of the log to another, so replay would be "
                "biased; if it is sorted by arm, put it in order of time, or else add a column "
                "with the probability of each row's arm",
                "propensity",
            )
    strata = find_strata(log)
    expected = strata.counts.sum(axis=1, keepdims=True) * shares
    degrees_of_freedom = (len(expected) - 1) * (arm_count - 1)
    if strata.counts.all() and _is_significant_deviation(
        strata.counts, expected, degrees_of_freedom, _TOLERATED_DRIFT
    ):
        local_shares = strata.counts / strata.counts.sum(axis=1, keepdims=True)
        extras = log.extras | {"propensity": local_shares[strata.codes, log.arm]}
        return replace(log, extras=extras, reading=log.reading | {"drifting_split": True})
    if not _is_significant_deviation(
        log.pulls, np.full(arm_count, row_count / arm_count), arm_count - 1, _TOLERATED_IMBALANCE
    ):
        return log
    extras = log.extras | {"propensity": shares[log.arm]}
    return replace(log, extras=extras, reading=log.reading | {"constant_split": True})


def _is_significant_deviation(
    counts: Any, expected: Any, degrees_of_freedom: int, tolerance: float
) -> bool:
    """By Pearson's χ², and by more than `tolerance` in a typical arm, however small its share."""
    relative = np.square(counts - expected) / expected
    is_significant = (
        degrees_of_freedom > 0 and chdtrc(degrees_of_freedom, relative.sum()) < _P_VALUE
    )
    return bool(is_significant and ((relative - 1) / expected).mean() > tolerance**2)


def _count_changes(values: Any) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1]))


def _is_grouped(codes: Any) -> bool:
    """Whether neighbours differ far less often than they would in a random order."""
    expected = len(codes) - np.square(np.bincount(codes).astype(float)).sum() / len(codes)
    return bool(expected >= _MIN_CHANGES and _count_changes(codes) < expected / 3)
