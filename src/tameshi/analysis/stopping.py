"""An anytime-valid stopping rule, which holds under daily peeking and adaptive allocation.

For two arms, each day's results multiply the evidence by a likelihood ratio: the leader's rate is
higher by some amount, against both being the mix of those two rates. Unless the leader really is
higher, that product ever reaches 1 / α with probability at most α (Ville's inequality). Source:
Turner, Ly and Grünwald (2024), Generic E-variables for Exact Sequential k-sample Tests.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tameshi.bandits.arm_labels import reorder
from tameshi.core.errors import InputError
from tameshi.core.labels import (
    LabeledList,
    convert_array,
    is_frame,
    is_instance_of,
    is_polars_frame,
)

LIFTS = np.geomspace(0.015, 0.96, 7)
"""The differences that the evidence is averaged over, as fractions of the base rate."""


def find_stopping_days(
    trials: Any, successes: Any, rate: float, risk: float, std: Any = None
) -> tuple[Any, Any]:
    """For each run, the day on which a winner is declared (0 if never), and that arm.

    The counts are each day's own, shaped [run, day, arm]. The day's leader wins once its evidence
    against every other arm has reached arms / risk. With each arm's `std`, `successes` are sums
    of amounts and `rate` is their base mean.
    """
    run_count, day_count, arm_count = trials.shape
    total_trials = trials.cumsum(axis=1)
    means = successes.cumsum(axis=1) / np.maximum(total_trials, 1)
    leader = np.where(total_trials, means, -np.inf).argmax(axis=2)
    is_decided = np.zeros((run_count, day_count), bool)
    for arm in np.unique(leader):
        led_runs = (leader == arm).any(axis=1)
        n, s = trials[led_runs], successes[led_runs]
        if std is None:
            evidence = _compute_log_evidence(n[..., [arm]], s[..., [arm]], n, s, rate)
        else:
            evidence = _compute_normal_evidence(n, s, arm, rate, std)
        is_beaten = np.logical_or.accumulate(evidence >= np.log(arm_count / risk), axis=1)
        beats_all = np.delete(is_beaten, arm, axis=2).all(axis=2)
        is_decided[led_runs] |= (leader[led_runs] == arm) & beats_all
    day_index = is_decided.argmax(axis=1)
    return (day_index + 1) * is_decided.any(axis=1), leader[np.arange(run_count), day_index]


def _compute_log_evidence(n_a: Any, s_a: Any, n_b: Any, s_b: Any, rate: float) -> Any:
    """The cumulative log e-value, by day, that arm a's rate is above arm b's."""
    share, total = n_a / np.maximum(n_a + n_b, 1), -np.inf
    for gap in LIFTS * min(rate, 1 - rate):
        up, down = gap * (1 - share), -gap * share  # so that their mixture is the base rate
        daily = sum(
            s * np.log1p(shift / rate) + (n - s) * np.log1p(-shift / (1 - rate))
            for n, s, shift in ((n_a, s_a, up), (n_b, s_b, down))
        )
        total = np.logaddexp(total, np.cumsum(daily, axis=1))
    return total - np.log(len(LIFTS))


def _compute_normal_evidence(n: Any, sums: Any, arm: int, base_mean: float, std: Any) -> Any:
    """The same for amounts, taking each day's difference of means to be normal."""
    means, precision = sums / np.maximum(n, 1), n / np.square(std)
    arm_precision = precision[..., [arm]]
    total_precision = arm_precision + precision
    information = arm_precision * precision / np.where(total_precision > 0, total_precision, 1)
    score = np.cumsum(information * (means[..., [arm]] - means), axis=1)
    noise, total = np.mean(std), -np.inf
    for gap in LIFTS * np.clip(abs(base_mean), noise / 20, noise):
        total = np.logaddexp(total, gap * score - gap**2 / 2 * information.cumsum(axis=1))
    return total - np.log(len(LIFTS))


class ArmIndex(int):
    """An arm's column index, with the column's label as its `name`."""

    name: str


def first_winner(
    trials: Any, successes: Any, rate: float, risk: float = 0.05
) -> tuple[int, ArmIndex] | None:
    """Apply the stopping rule of `plan` to the daily counts of a real test.

    Parameters
    ----------
    trials, successes : array-like or DataFrame
        The counts that arrived on each day, with a row for each day and a column for each arm.
        Labeled `successes` are aligned with `trials`.
    rate : float
        The base rate, as guessed before the test. A poor guess costs time, but not validity.
    risk : float
        The maximum probability of ever declaring a wrong winner.

    Returns
    -------
    (int, ArmIndex) or None
        The day, from 1, and the arm, from 0, whose `name` is its column's label; or None if there
        is no winner yet.

    Examples
    --------
    >>> first_winner([[1000, 1000]] * 3, [[12, 25], [9, 22], [11, 24]], rate=0.02)
    (3, 1)
    """
    for name, value in (("rate", rate), ("risk", risk)):
        if not 0 < value < 1:
            raise InputError(f"should lie between 0 and 1 (got {value!r})", name)
    (n, axes), (s, success_axes) = (
        _read_counts(trials, "trials"),
        _read_counts(successes, "successes"),
    )
    for axis in axes.keys() & success_axes.keys():
        s = s.take(reorder(success_axes[axis], axes[axis].labels, "successes", "trials"), axis)
    if n.ndim != 2 or n.shape != s.shape or n.shape[1] < 2 or not n.size:
        raise InputError(
            "should be alike, with a row a day and a column an arm", "trials and successes"
        )
    if not ((s >= 0) & (s <= n) & np.isfinite(n)).all():
        raise InputError("should be from 0 to the day's trials", "successes")
    (day,), (arm,) = find_stopping_days(n[None], s[None], rate, risk)
    if not day:
        return None
    winner, columns = ArmIndex(arm), (success_axes | axes).get(1)
    winner.name = columns.labels[arm] if columns else str(arm)
    return int(day), winner


def _read_counts(counts: Any, field: str) -> tuple[Any, dict[int, LabeledList]]:
    """Return the counts as an array, and the positions along each axis that has labels."""
    indexes = {}
    try:
        if is_instance_of(counts, "xarray", "DataArray") and counts.ndim == 2:
            counts = (
                converted if is_frame(converted := convert_array(counts)) else counts.to_pandas()
            )
        elif isinstance(counts, Mapping) or (
            isinstance(counts, list) and any(isinstance(row, Mapping | pd.Series) for row in counts)
        ):
            counts = pd.DataFrame(counts)
        if is_polars_frame(counts):
            counts = counts.lazy().collect()
            indexes = {1: counts.columns}
        elif is_frame(counts):
            indexes = dict(enumerate(counts.axes))
        array = np.asarray(counts, float)
    except TypeError, ValueError:
        raise InputError("should be numbers, with a row a day and a column an arm", field) from None
    return array, {axis: LabeledList(range(len(index)), index) for axis, index in indexes.items()}
