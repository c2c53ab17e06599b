"""A few long runs use narrow blocks or single-run loops, which must give identical results."""

import math

import numpy as np
import pytest
import xarray as xr

import tameshi as tm
from tameshi.bandits import batch
from tameshi.bandits.state import Setup


@pytest.mark.parametrize(("arms", "runs"), [(128, 1), (300, 2), (5, 11), (70, 3)])
@pytest.mark.parametrize(
    "policy",
    [
        tm.UCB1(),
        tm.UCB1(ties="first"),
        tm.EpsilonGreedy(1, decay=0.99),
        tm.Softmax(0.2),
        tm.Softmax(0.01, initial=1),
    ],
)
def test_the_block_width_changes_no_choice(monkeypatch, arms, runs, policy):
    def simulate_with_threshold(threshold):
        monkeypatch.setattr(batch, "_MIN_NARROW_NANOSECONDS", threshold)
        return tm.simulate(tm.Bernoulli(arms=arms), [policy], steps=1500, runs=runs).data

    narrow, wide = simulate_with_threshold(0), simulate_with_threshold(math.inf)
    assert (narrow.trace_arm == wide.trace_arm).all()
    xr.testing.assert_allclose(
        narrow, wide, atol=1e-6
    )  # a std of 0 is the root of a rounding error


@pytest.mark.parametrize(("runs", "width"), [(1, 1), (3, 8), (11, 32)])
def test_a_sweep_uses_narrow_blocks_only_where_no_digit_changes(runs, width):
    problem, steps, swept = tm.Bernoulli(arms=5), 20_000, np.linspace(0.01, 0.5, 40)
    policies = [tm.EpsilonGreedy(epsilon) for epsilon in swept]
    for subset, expected in ((policies[:1], 32), (policies, width)):
        first = next(
            batch.create_batches(Setup(problem, steps), subset, range(runs), interpreted=False)
        )
        assert first.width == expected
    alone, in_sweep = (
        tm.simulate(problem, subset, steps=steps, runs=runs).data.isel(policy=0, drop=True)
        for subset in (policies[:1], policies)
    )
    xr.testing.assert_equal(alone, in_sweep)


def test_the_transposed_arms_are_rebuilt_after_resuming(monkeypatch):
    monkeypatch.setattr(batch, "_MIN_NARROW_NANOSECONDS", 0)
    setup = Setup(tm.Bernoulli(arms=200), steps=900)
    (lone,) = batch.create_batches(setup, [tm.UCB1()], range(1), interpreted=False)
    uninterrupted, resumed = lone.create_state(), lone.create_state()
    list(lone.advance_unrecorded(uninterrupted))
    for _ in lone.advance_unrecorded(resumed, stops=[50, 600]):
        resumed.tables["spans"].view(np.uint8)[:] = 0  # a checkpoint does not hold it
    assert (resumed.arms["pulls"] == uninterrupted.arms["pulls"]).all()
