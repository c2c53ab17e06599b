"""Paired differences between policies or learners, which share common random numbers."""

import math
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tameshi.core.errors import InputError
from tameshi.measures.common import (
    compute_margin_of_error,
    compute_sample_std,
    is_bandit,
    resolve_row_indices,
)

MAX_FULLY_PAIRED = 6  # with more policies, each is compared only with the leader


class PairedDifferences(NamedTuple):
    rows: pd.DataFrame  # one for each pair
    leader: str
    baseline: str | None
    run_count: int
    max_margin: float  # the largest half-width of an interval


def compute_paired_differences(
    data: xr.Dataset, against: Any = None, confidence: float = 0.95
) -> PairedDifferences:
    """Compare every pair, or each row `against` one, with Bonferroni-corrected intervals."""
    dimension = "policy" if is_bandit(data) else "learner"
    scores = -data["run_regret"].values if is_bandit(data) else data["run_final_return"].values
    labels, run_count = [str(label) for label in data[dimension].values], data.sizes["run"]
    if len(labels) < 2:
        raise InputError("should be at least two, to compare; add another", dimension)
    ranking = np.argsort(-scores.mean(axis=1), kind="stable").tolist()
    # Every pair counts even if only the leader's are shown, because the data chose the leader.
    test_count, baseline = math.comb(len(labels), 2), None
    if against is not None:
        baseline_row, *other_rows = resolve_row_indices(data, against, dimension)
        if other_rows:
            raise InputError(f"{against!r} is several settings; give one's label", "against")
        pairs = [(row, baseline_row) for row in ranking if row != baseline_row]
        test_count, baseline = len(pairs), labels[baseline_row]
    elif len(labels) <= MAX_FULLY_PAIRED:
        pairs = list(combinations(ranking, 2))
    else:
        pairs = [(ranking[0], row) for row in ranking[1:]]
    differences = (scores[first] - scores[second] for first, second in pairs)
    mean, std, win_rate = np.array(
        [(each.mean(), compute_sample_std(each), (each > 0).mean()) for each in differences]
    ).T
    half_width = compute_margin_of_error(std, run_count, 1 - (1 - confidence) / test_count)
    rows = pd.DataFrame(
        {"difference": mean, "low": mean - half_width, "high": mean + half_width}
        | {"ahead_in": win_rate, "is_clear": abs(mean) > half_width},
        pd.MultiIndex.from_tuples(
            [(labels[first], labels[second]) for first, second in pairs], names=["first", "second"]
        ),
    )
    return PairedDifferences(rows, labels[ranking[0]], baseline, run_count, float(half_width.max()))
