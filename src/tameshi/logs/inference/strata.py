"""Divide a log into periods, and find whether the allocation of traffic differs between them.

If it does, and the base rate moves too, pooled means compare periods rather than arms (Simpson's
paradox). Arms must then be compared within strata.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tameshi.logs import Log
from tameshi.logs.dimensions import compute_independence_p_value

_MIN_PULLS_PER_ARM = 20  # in a period, on average
_MAX_NATURAL_PERIODS, _QUANTILE_PERIODS = 400, 40
_PARTS_PER_PERIOD, _SUBDIVISION_P_VALUE = 12, 1e-4
_MAX_CELLS = 2_000_000
_ALLOCATION_P_VALUE = 0.01  # stratifying needlessly costs little


class Strata(NamedTuple):
    codes: NDArray[np.intp] | None
    """Each row's stratum; None if all rows form one."""
    counts: NDArray[np.float64]
    """[stratum, arm]: the pulls."""
    by: tuple[str, ...]
    """What differs between strata: "time" or "row order", and "segment"."""
    is_adaptive: bool = False
    """Whether the allocation may have followed earlier rewards."""


def find_strata(log: Log) -> Strata:
    """Stratify by each of period and segment along which the allocation varies."""
    factors = {"segment": log.segment}
    if log.time is not None or _is_in_arrival_order(log):
        lengths = np.diff(_subdivide(log, 0, find_period_ends(log), depth=2), prepend=0)
        periods = np.repeat(np.arange(len(lengths)), lengths) if len(lengths) > 1 else None
        factors = {"row order" if log.time is None else "time": periods} | factors
    strata = Strata(None, log.pulls[None].astype(float), ())
    for name, codes in factors.items():
        if codes is None:
            continue
        if compute_independence_p_value(counts := _count_pulls(log, codes)) < _ALLOCATION_P_VALUE:
            is_adaptive = strata.is_adaptive or (name != "segment" and not _is_ramp(log, counts))
            if strata.codes is not None:
                codes = strata.codes * len(counts) + codes
                counts = _count_pulls(log, codes)
            strata = Strata(
                codes.astype(np.intp, copy=False), counts, (*strata.by, name), is_adaptive
            )
    return strata


def find_period_ends(log: Log) -> NDArray[np.intp]:
    """The row index after each period: days where there are several, and else equal parts."""
    row_count, arm_count = len(log.arm), len(log.names)
    if log.time is None:
        ends = np.linspace(0, row_count, min(row_count, 10_000) + 1).astype(np.intp)[1:]
    else:
        is_daily = log.has_dates and log.time[-1] - log.time[0] >= 3
        keys = np.floor(log.time) if is_daily else log.time
        ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, row_count)
    pulls = ends if log.trials is None else log.trials.cumsum()[ends - 1]
    min_pulls: float = _MIN_PULLS_PER_ARM * arm_count
    if log.time is None or len(ends) > min(_MAX_NATURAL_PERIODS, _MAX_CELLS // arm_count):
        min_pulls = max(min_pulls, pulls[-1] / min(_QUANTILE_PERIODS, _MAX_CELLS // arm_count))
    chosen, index = [], int(np.searchsorted(pulls, min_pulls))
    while index < len(ends) and pulls[-1] - pulls[index] >= min_pulls:
        chosen.append(ends[index])
        index = int(np.searchsorted(pulls, pulls[index] + min_pulls))
    return np.array([*chosen, row_count])


def _subdivide(log: Log, start: int, ends: Any, depth: int) -> list[int]:
    """Split each period within which the allocation still varies, as when a ramp starts at noon."""
    if log.time is None or log.trials is not None or not depth:
        return list(ends)
    refined, arm_count = list[int](), len(log.names)
    for first, end in pairwise([start, *ends]):
        part_count = min((end - first) // (_MIN_PULLS_PER_ARM * arm_count), _PARTS_PER_PERIOD)
        cuts = np.linspace(first, end, max(part_count, 1) + 1).astype(np.intp)[1:]
        cuts = np.unique(log.time.searchsorted(log.time[cuts - 1], "right"))  # ties stay together
        counts = [
            np.bincount(log.arm[a:b], minlength=arm_count) for a, b in pairwise([first, *cuts])
        ]
        is_varying = compute_independence_p_value(np.array(counts)) < _SUBDIVISION_P_VALUE
        refined += _subdivide(log, first, cuts, depth - 1) if is_varying else [end]
    return refined


def is_sorted_by_reward(log: Log) -> bool:
    """Whether the rewards rise or fall in far fewer runs than any order of arrival would give."""
    steps = np.diff(log.reward)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    off_mode_count = np.count_nonzero(log.reward != np.median(log.reward))
    return bool(min(rises, falls) < len(log.names) and off_mode_count >= 10 * len(log.names))


def _is_in_arrival_order(log: Log) -> bool:
    """Without a time column, interleaved events are taken to be in the order of time."""
    if log.shape != "events":
        return False
    arm_changes = np.count_nonzero(log.arm[1:] != log.arm[:-1])
    if arm_changes < 10 * len(log.names) or is_sorted_by_reward(log):
        return False
    # A file sorted by day and then by arm changes arm rarely, too.
    return bool(arm_changes > (len(log.arm) - log.pulls.max()) / 10)


def _is_ramp(log: Log, counts: NDArray[np.float64]) -> bool:
    """A planned ramp starts uneven and gets no more so. A bandit, or a roll-out, moves away."""
    first, *_, last = counts[counts.any(axis=1)]
    initial, final = (each.max() / each.sum() * len(each) for each in (first, last))
    return "propensity" not in log.extras and bool(initial > 1.2 and final < 1.05 * initial)


def _count_pulls(log: Log, codes: Any) -> NDArray[np.float64]:
    arm_count = len(log.names)
    cells = codes.astype(np.intp) * arm_count + log.arm
    counts = np.bincount(cells, log.trials, (int(codes.max()) + 1) * arm_count)
    return counts.reshape(-1, arm_count).astype(float)
