"""Checks of a test's randomisation. While one fails, no winner is named."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtrc

from tameshi.core.errors import InputError
from tameshi.logs import Log, is_ad_log
from tameshi.logs.dimensions import compute_independence_p_value
from tameshi.logs.inference.estimator import Floats
from tameshi.logs.inference.selection import find_arm
from tameshi.logs.inference.strata import Strata
from tameshi.logs.vocabulary import classify_heading

SAMPLE_RATIO_P_VALUE = 0.001
_MAX_RELATIVE_IMBALANCE = 0.2  # a split that is further from equal was not meant to be equal
_MIN_EVEN_PERIOD_SHARE = 0.7
_MAX_ARMS_IN_EQUAL_SPLIT = 10
_MAX_CROSSOVER_SHARE = 0.01
_CROSSOVER_BY_DESIGN = 0.25  # of the units with several rows; arms drawn for each row give 0.5


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    details: dict[str, Any] = field(default_factory=dict)


def parse_split(split: list[float] | dict[str, float] | None, names: list[str]) -> Floats | None:
    """Each arm's intended share, on any scale, in the order of `names`."""
    if isinstance(split, dict):
        shares = {find_arm(names, name, "split"): share for name, share in split.items()}
        split = [shares[arm] for arm in sorted(shares)]
    if split is not None and len(split) != len(names):
        raise InputError(
            f"has {len(split)} shares; give one for each of {', '.join(names[:10])}", "split"
        )
    return None if split is None else np.array(split)


def check_assignment(log: Log, strata: Strata, split: Floats | None) -> list[Check]:
    """The checks that apply to this log's design."""
    checks, counts = [], log.pulls.astype(float)
    if log.unit is not None:
        first_arm = np.zeros(log.unit.max() + 1, log.arm.dtype)
        first_arm[log.unit[::-1]] = log.arm[::-1]
        row_counts = np.bincount(log.unit)
        crossover_count = np.count_nonzero(np.bincount(log.unit, log.arm != first_arm[log.unit]))
        if crossover_count <= _CROSSOVER_BY_DESIGN * np.count_nonzero(row_counts > 1):
            counts = np.bincount(first_arm[row_counts > 0], minlength=len(counts)).astype(float)
            share = float(crossover_count / counts.sum())
            is_rare = share <= _MAX_CROSSOVER_SHARE or crossover_count < 3
            checks.append(Check("multiple-exposures", bool(is_rare), {"share": share}))
            strata = strata._replace(counts=strata.counts * counts.sum() / log.pulls.sum())
    elif split is None:
        strata, counts = _omit_uneven_periods(strata, counts)
    if split is None and _is_meant_to_be_equal(log, strata, counts):
        split = _find_equal_split(counts)
    if split is not None and len(split) > 1:
        p_value = _test_split(counts, split)
        details = {
            "p_value": p_value,
            "expected": (split / split.sum()).tolist(),
            "observed": (counts / counts.sum()).tolist(),
        }
        checks.insert(0, Check("sample-ratio", p_value >= SAMPLE_RATIO_P_VALUE, details))
    for note in log.reading.get("notes", ()):
        is_rejected = note["kind"] == "propensity-unused" and "propensity" not in log.extras
        if is_rejected and classify_heading(note["column"]).rank == 0:
            checks.append(Check("propensity", False, {"column": note["column"]}))
    return checks


def _omit_uneven_periods(strata: Strata, counts: Floats) -> tuple[Strata, Floats]:
    """A few days of a ramp or an outage must not hide a mismatch on all the others."""
    expected = strata.counts.mean(axis=1, keepdims=True)
    even = strata.counts[
        (abs(strata.counts - expected) < _MAX_RELATIVE_IMBALANCE * expected).all(1)
    ]
    is_usual = len(even) >= _MIN_EVEN_PERIOD_SHARE * len(strata.counts)
    if is_usual and compute_independence_p_value(even) >= SAMPLE_RATIO_P_VALUE:
        return strata._replace(counts=even), even.sum(axis=0)
    return strata, counts


def _is_meant_to_be_equal(log: Log, strata: Strata, counts: Floats) -> bool:
    """Whether the split is near equal throughout, and no other round split explains it."""
    arm_count = len(counts)
    if "propensity" in log.extras or is_ad_log(log.reading) or arm_count > _MAX_ARMS_IN_EQUAL_SPLIT:
        return False
    for observed in (counts[None], strata.counts if len(strata.counts) > 1 else counts[None]):
        expected = observed.mean(axis=1, keepdims=True)
        noise = 3 * np.sqrt(expected) * (len(observed) > 1)
        if (abs(observed - expected) > _MAX_RELATIVE_IMBALANCE * expected + noise).any():
            return False
    tenths = np.round(10 * counts / counts.sum())
    is_round = tenths.sum() == 10 and tenths.all() and np.ptp(tenths) > 0
    return not (is_round and _test_split(counts, tenths) >= SAMPLE_RATIO_P_VALUE)


def _find_equal_split(counts: Floats) -> Floats:
    """Equal shares, or the whole percentages such as 34/33/33 that tools use for them."""
    percents = np.full(len(counts), 100 // len(counts), float)
    percents[np.argsort(-counts)[: 100 % len(counts)]] += 1
    is_equal = _test_split(counts, equal := np.ones(len(counts))) >= SAMPLE_RATIO_P_VALUE
    return equal if is_equal or _test_split(counts, percents) < SAMPLE_RATIO_P_VALUE else percents


def _test_split(counts: Floats, split: Floats) -> float:
    """The p-value of Pearson's χ² test."""
    expected = counts.sum() * split / split.sum()
    return float(chdtrc(len(counts) - 1, (np.square(counts - expected) / expected).sum()))
