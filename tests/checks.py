"""Seeded statistical assertions, each with a false-failure probability of about 1 in 15,000."""

import numpy as np
from scipy import stats

SIGMAS = 4
P_VALUE = 2 * stats.norm.sf(SIGMAS)


def assert_close(actual, expected, *standard_errors):
    """The standard errors of both sides add in quadrature."""
    tolerance = SIGMAS * np.sqrt(sum(np.square(np.asarray(each)) for each in standard_errors))
    assert np.all(np.abs(np.asarray(actual) - expected) <= tolerance), (actual, expected, tolerance)


def assert_frequencies(counts, probabilities):
    counts, probabilities = np.asarray(counts), np.asarray(probabilities, float)
    assert not counts[probabilities == 0].any()
    expected = probabilities[probabilities > 0] / probabilities.sum() * counts.sum()
    assert stats.chisquare(counts[probabilities > 0], expected).pvalue > P_VALUE, (counts, expected)


def compute_standard_error(row, name, runs):
    return row[f"{name}_std"] / np.sqrt(runs)


def get_choices(result, policy=0):
    """Return the arm that each traced run pulled, shaped [run, step]."""
    return result.data.trace_arm.values[policy]


def count_pulls_at(result, step, policy=0):
    """Return the number of runs that pulled each arm at `step`."""
    pulls = result.data.pulls.isel(policy=policy)
    before = pulls.sel(arm_step=step - 1) if step > 1 else 0
    return ((pulls.sel(arm_step=step) - before) * result.data.sizes["run"]).round().values
