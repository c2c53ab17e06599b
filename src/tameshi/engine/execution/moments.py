"""Means and standard deviations over runs, in a form that merges without losing precision.

A table of moments holds means in `table[0]`, and sums of squared deviations in `table[1]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tameshi.engine.jit.lanes import Record


def merge_moments(table: NDArray[np.float64], count: int, other: Any, other_count: int) -> None:
    """Merge `other`, the moments of `other_count` runs, into `table`, those of `count` runs."""
    shift, squares_increment = _compute_increments(other[0] - table[0], count, other_count)
    table[0] += shift
    table[1] += squares_increment
    table[1] += other[1]


def compute_standard_deviation(squares: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The sample standard deviation, with n - 1 degrees of freedom. It is NaN for one run."""
    return np.sqrt(np.maximum(squares, 0) / (count - 1 or np.nan))


def compute_moments(samples: NDArray[Any]) -> NDArray[np.float64]:
    """The table of moments of `samples`, which has a row for each run."""
    mean = samples.mean(axis=0)
    return np.stack([mean, np.square(samples - mean).sum(axis=0)])


def add_sample(record: Record, value: float) -> None:
    """Merge one more run into a record of its `count`, `mean` and `squares`."""
    shift, squares_increment = _compute_increments(value - record.mean, record.count, 1)
    record.count += 1
    record.mean += shift
    record.squares += squares_increment


def _compute_increments(delta: Any, count: int, other_count: int) -> tuple[Any, Any]:
    """Chan's increments of the mean and the squares, for two samples' means `delta` apart."""
    shift = delta * (other_count / (count + other_count))
    return shift, delta * shift * count
