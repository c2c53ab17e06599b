"""Regression tests for bugs that similar tools have had, or that optimisations could cause."""

import random
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from checks import assert_close, assert_frequencies, count_pulls_at, get_choices

import tameshi as tm

POLICIES = [tm.EpsilonGreedy(), tm.Softmax(), tm.UCB1(), tm.Thompson()]


def create_noiseless_problem(*means):
    return tm.Gaussian(means, std=0)


@pytest.mark.parametrize("policy", [tm.Greedy(), tm.ExploreThenCommit(0), tm.Softmax(0), *POLICIES])
def test_each_untried_arm_is_first_equally_often(policy):
    result = tm.simulate(tm.Bernoulli([0.2, 0.4, 0.6, 0.8]), [policy], steps=1, runs=40_000)
    assert_frequencies(count_pulls_at(result, 1), [1, 1, 1, 1])


@pytest.mark.parametrize("policy", [tm.Greedy(), *POLICIES])
def test_reordering_arms_changes_nothing_but_noise(policy):
    means, runs = np.linspace(0.05, 0.6, 40), 4000
    one, other = (
        tm.simulate(tm.Bernoulli(order), [policy], steps=200, runs=runs, seed=seed).summary()
        for seed, order in enumerate([means, means[::-1]])
    )
    assert_close(one.regret, other.regret, one.regret_std / runs**0.5, other.regret_std / runs**0.5)


@pytest.mark.parametrize(
    ("means", "temperature", "expected"),
    [
        ((1000, 1001), 1, (0.268941, 0.731059)),
        ((0.2, 0.7), 1, (0.377541, 0.622459)),
        ((0.2, 0.7), 0.1, (0.006693, 0.993307)),
    ],
)
def test_softmax_probabilities_are_exact_and_do_not_overflow(means, temperature, expected):
    policy = tm.Softmax(temperature, initial=5000)  # so both arms are tried at once
    result = tm.simulate(
        create_noiseless_problem(*means), [policy], steps=2000, runs=200, traces=200
    )
    assert_frequencies(np.bincount(get_choices(result)[:, 2:].ravel()), expected)


@pytest.mark.parametrize("problem", [tm.Bernoulli([0, 1, 1]), create_noiseless_problem(0, 1, 1)])
def test_annealing_to_zero_ends_greedy_with_random_tie_breaking(problem):
    policy = tm.Softmax(100, decay=0.9, initial=1)
    data = tm.simulate(problem, [policy], steps=100_000, runs=32).data.isel(policy=0)
    late_pulls = (data.pulls.sel(arm_step=100_000) - data.pulls.sel(arm_step=10_000)) * 32
    assert_frequencies(late_pulls.round().values, [0, 1, 1])
    assert all(np.isfinite(values).all() for values in data.data_vars.values())


@pytest.mark.parametrize(("gap", "is_pulled_again"), [(-1e-3, True), (1e-3, False)])
def test_an_idle_arms_index_keeps_growing(gap, is_pulled_again):
    """At t = 100 an arm with one pull and reward 0 has the index 3.0349."""
    rival = 3.0349 + gap - np.sqrt(2 * np.log(100) / 99)
    arms = get_choices(
        tm.simulate(create_noiseless_problem(0, rival), [tm.UCB1()], steps=101, runs=1)
    )[0]
    assert (arms[:100] == 0).sum() == 1
    assert (arms[100] == 0) == is_pulled_again


def test_regret_is_free_of_reward_noise():
    row = tm.simulate(tm.Bernoulli([0.9, 0.8]), [tm.Fixed(1)], steps=100, runs=50).summary().iloc[0]
    assert (row.regret, row.regret_std) == (pytest.approx(10, abs=1e-12), 0)


def test_any_of_the_tied_best_arms_counts_as_best():
    row = tm.simulate(tm.Bernoulli([0.7, 0.1, 0.7]), [tm.Fixed(2)], steps=5).summary().iloc[0]
    assert (row.best_arm_share, row.regret) == (1, 0)


def test_counts_stay_exact_beyond_single_precision():
    steps = 2**24 + 3
    data = tm.simulate(tm.Bernoulli([0.5, 1]), [tm.Fixed(1)], steps=steps, runs=1).data
    assert data.pulls.values[0, -1].tolist() == [0, steps]
    assert data.total_reward.values[0, -1] == steps
    assert data.step.values[:10_000].tolist() == list(range(1, 10_001))


def test_very_rare_rewards_keep_their_rate():
    """Rounded to a multiple of 2⁻²⁴, this rate would be 0 or six times too high."""
    pulls, rate = 64 * 2**24, 1e-8
    data = tm.simulate(tm.Bernoulli([rate]), [tm.Random()], steps=2**24, runs=64).data
    successes = data.run_total_reward.values[0, -1].sum()
    assert successes > 0
    assert_close(successes, pulls * rate, np.sqrt(pulls * rate))


@pytest.mark.parametrize(
    "policy",
    [tm.EpsilonGreedy(initial=2e9), tm.Softmax(1e-3, initial=2e9), tm.UCB1(1e-6), tm.Thompson()],
)
def test_large_means_keep_their_small_gaps(policy):
    problem = tm.Gaussian([1e9, 1e9 + 0.01], std=0.001)
    result = tm.simulate(problem, [policy], steps=300, runs=200)
    assert result.summary().best_arm_share.iloc[0] > 0.85
    assert result.data.estimate.values[0, -1] - 1e9 == pytest.approx([0, 0.01], abs=3e-4)
    assert result.data.estimate_std.values[0, -1].max() < 0.0015


def test_results_are_independent_of_the_worker_count():
    one, *others = (
        tm.simulate(tm.Bernoulli(arms=7), POLICIES, steps=3000, runs=1300, workers=workers)
        for workers in (1, 2, 5)
    )
    assert others == [one, one]


def test_a_run_is_independent_of_other_policies_and_the_run_count():
    problem = tm.Gaussian(arms=7)
    together = tm.simulate(problem, POLICIES, steps=500, runs=100).data
    for row, policy in enumerate(POLICIES):
        alone = tm.simulate(problem, [policy], steps=500, runs=100).data
        xr.testing.assert_equal(
            alone.drop_vars("entry"), together.isel(policy=[row]).drop_vars("entry")
        )
        fewer = tm.simulate(problem, [policy], steps=500, runs=37).data
        xr.testing.assert_equal(fewer.run_total_reward, alone.run_total_reward.isel(run=slice(37)))


def test_different_seeds_give_different_runs():
    one, other = (
        tm.simulate(tm.Bernoulli(arms=3), [tm.Random()], steps=50, seed=s) for s in (0, 1)
    )
    assert (one.data.run_best_mean != other.data.run_best_mean).all()
    assert (get_choices(one) != get_choices(other)).any()


def test_policies_use_common_random_numbers():
    data = tm.simulate(tm.Gaussian([0, 1, 2]), POLICIES, steps=200).data
    noise = data.trace_reward.values - data.trace_arm.values
    np.testing.assert_allclose(noise, np.broadcast_to(noise[0], noise.shape), atol=1e-12)


def test_the_global_random_state_is_preserved():
    python, numpy = random.getstate(), np.random.get_state()
    tm.simulate(tm.Bernoulli(arms=3), POLICIES, steps=10, runs=10)
    assert random.getstate() == python
    np.testing.assert_equal(np.random.get_state(), numpy)


def test_memory_does_not_grow_with_runs_times_steps():
    def measure_peak_memory(steps, runs):
        tracemalloc.start()
        tm.simulate(tm.Bernoulli([0.3, 0.7]), [tm.Random()], steps=steps, runs=runs, workers=2)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(1, 1)  # loads the kernel
    assert measure_peak_memory(10_000, 20_000) < 10_000 * 20_000 / 8  # under one bit a pull
