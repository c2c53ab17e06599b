"""Sample from categorical distributions that are stored consecutively in one table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import where
from tameshi.engine.jit.vectorization import set_vector_width


def compute_cdf(weights: NDArray[np.float64], groups: NDArray[Any]) -> NDArray[np.float64]:
    """Return the CDF within each group. Groups are numbered from 0, and each ends at exactly 1."""
    sums = pd.Series(weights).groupby(groups).cumsum().to_numpy()
    return np.asarray(sums / sums[np.bincount(groups).cumsum() - 1][groups])


@set_vector_width(0)
def sample_categorical(cdf_rows: Record, first: int, count: int, variate: float) -> int:
    """Of `count` rows from `first`, return the first whose `cumulative` exceeds the `variate`."""
    guess = first + int(variate * count)  # correct whenever the probabilities are equal
    lower = where(guess == first, 0.0, cdf_rows[max(guess - 1, first)].cumulative)
    if (lower <= variate) & (variate < cdf_rows[guess].cumulative):
        return guess
    while count > 1:
        half = count >> 1
        first = where(variate < cdf_rows[first + half - 1].cumulative, first, first + half)
        count -= half
    return first
