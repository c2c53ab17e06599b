"""Bounds and exact answers, against published numbers and against simulation."""

import numpy as np
import pytest
from checks import assert_close

import tameshi as tm
from tameshi.bandits.catalogue import BUILT_IN_POLICIES

THREE_ARMS = tm.Bernoulli([0.3, 0.5, 0.7])
COUNT_BASED_POLICIES = [
    kind for kind in BUILT_IN_POLICIES.values() if kind.counts_only and kind is not tm.Fixed
]
assert COUNT_BASED_POLICIES


def test_the_lai_robbins_constant():
    assert tm.lai_robbins(tm.Bernoulli([0.9, 0.8])) == pytest.approx(2.252100, abs=5e-7)
    assert tm.lai_robbins(tm.Bernoulli([0.1, 0.5, 0.9])) == pytest.approx(1.238166, abs=5e-7)
    assert tm.lai_robbins(tm.Gaussian([0, 0.5, 0.5], std=2)) == pytest.approx(2 * 4 / 0.5)
    assert tm.lai_robbins(tm.Poisson([1, 2])) == pytest.approx(1 / (1 - np.log(2)))
    assert tm.lai_robbins(tm.Exponential([1, 2])) == pytest.approx(1 / (np.log(2) - 0.5))


def test_ucb1_regret_is_below_its_bound():
    assert tm.ucb1_bound(THREE_ARMS, np.e) == pytest.approx(8 * 7.5 + 0.6 * (1 + np.pi**2 / 3))
    data = tm.simulate(THREE_ARMS, tm.UCB1(), steps=10_000, runs=100).data
    assert (data.regret[0] < tm.ucb1_bound(THREE_ARMS, data.step)).all()


def test_bayes_optimal_value_and_policy():
    values = [tm.bayes_optimal_value(steps) for steps in (2, 4, 60)]
    assert values == pytest.approx([13 / 12, 41 / 18, 38.562343246635564], rel=1e-13)
    policies = [tm.BayesOptimal(), tm.Thompson(), tm.Auto()]
    rows = tm.simulate(tm.Bernoulli(arms=2), policies, steps=200, runs=100_000).summary()
    min_regret = 400 / 3 - tm.bayes_optimal_value(200)
    assert_close(rows.regret.iloc[0], min_regret, rows.regret_std.iloc[0] / 100_000**0.5)
    assert (rows.regret_low.iloc[1:] > min_regret).all()


def test_gittins_indices():
    indices = [tm.gittins_index(a, b, 0.9) for a, b in [(1, 1), (2, 1), (1, 2), (2, 2)]]
    assert indices == pytest.approx([0.7029, 0.8001, 0.5001, 0.6346], abs=6e-5)


def test_gittins_earns_the_most_discounted_reward():
    policies = [tm.Gittins(discount=0.9), tm.Thompson(), tm.Greedy(), tm.Gittins(discount=0.99)]
    data = tm.simulate(tm.Bernoulli(arms=5, discount=0.9), policies, steps=80, runs=200_000).data
    differences = data.run_discounted_reward.values[0] - data.run_discounted_reward.values[1:]
    assert (differences.mean(axis=1) > 4 * differences.std(axis=1) / 200_000**0.5).all()


def test_moments_of_the_random_policy():
    assert tm.random_reward(THREE_ARMS, 10_000) == pytest.approx((5000, 2500))
    assert tm.random_reward(tm.Gaussian([0, 2], std=[1, 3]), 10) == pytest.approx((10, 60))
    assert tm.exact_reward(THREE_ARMS, tm.Random(), 6).iloc[-1].tolist() == pytest.approx([3, 1.5])


@pytest.mark.parametrize("policy", COUNT_BASED_POLICIES, ids=lambda policy: policy.kind)
def test_exact_reward_matches_simulation(policy):
    problem, runs = tm.Bernoulli([0.25, 0.7]), 200_000
    exact = tm.exact_reward(problem, policy, 9)
    data = tm.simulate(problem, policy, steps=9, runs=runs).data.isel(policy=0)
    assert_close(data.total_reward, exact["mean"].values, np.sqrt(exact.variance.values / runs))
    std = np.sqrt(exact.variance.values)
    assert_close(data.total_reward_std, std, std / runs**0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.lai_robbins(tm.Bernoulli(arms=2)), "fixed, constant means"),
        (lambda: tm.lai_robbins(tm.Cards("1-3")), "no Lai-Robbins bound"),
        (lambda: tm.ucb1_bound(tm.Gaussian([0, 1]), 9), "from 0 to 1"),
        (lambda: tm.bayes_optimal_value(301), "up to 300 steps"),
        (lambda: tm.exact_reward(THREE_ARMS, tm.Exp3(), 3), "only on each arm's counts"),
        (
            lambda: tm.exact_reward(THREE_ARMS, tm.Greedy(step_size=0.1), 3),
            "only on each arm's counts",
        ),
        (
            lambda: tm.exact_reward(THREE_ARMS, tm.Random(), 99, most_states=99),
            "steps: should be at most 4",
        ),
    ],
)
def test_unsupported_arguments_are_rejected(call, message):
    with pytest.raises(tm.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("problem", "steps", "expected"),
    [
        (THREE_ARMS, 5000, {"Lai-Robbins: a floor as t → ∞", "UCB1's upper bound"}),
        (THREE_ARMS, 8, {"Exact"}),
        (tm.Bernoulli(arms=2), 60, {"Bayes-optimal, exact"}),
        (tm.Gaussian(arms=2), 60, set()),
    ],
)
def test_reference_lines_are_drawn_where_they_apply(problem, steps, expected):
    figure = tm.simulate(problem, [tm.UCB1(), tm.Random()], steps=steps, runs=50).plot("regret")
    labels = {text.get_text() for text in figure.legends[0].texts}
    assert labels - {"ucb1", "random", "95% interval for the mean"} == expected
