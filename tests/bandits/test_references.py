"""The examples, against exact values, theory, and results from independent implementations."""

from functools import cache

import numpy as np
import pytest
from checks import assert_close, compute_standard_error

import tameshi as tm
from tameshi.experiments import examples


@cache
def run_example(name):
    return tm.run(examples.get_path(name))


def test_random_play_on_three_arms_matches_theory():
    result, runs = run_example("three-arms"), 1000
    row = result.summary().loc["random"]
    std_error = 1 / np.sqrt(2 * (runs - 1))  # of a standard deviation, relative to it
    assert_close(row.reward_per_step, 0.5, 0.005 / np.sqrt(runs))
    assert_close(row.reward_per_step_std, 0.005, 0.005 * std_error)
    last, stds = (
        result.data.sel(policy="random", arm_step=10_000),
        np.array([0.00794, 0.00866, 0.00794]),
    )
    assert_close(last.estimate, [0.3, 0.5, 0.7], stds / np.sqrt(runs))
    assert_close(last.estimate_std, stds, stds * std_error)


EXACT_TOTALS = {1: 0.5, 2: 1.026667, 3: 1.54, 4: 2.051630, 5: 2.560415, 10: 5.096318}
THREE_ARMS, RUN_COUNT = tm.Bernoulli([0.3, 0.5, 0.7]), 1_000_000


@pytest.mark.parametrize("m", EXACT_TOTALS)
def test_primitive_monte_carlo_of_each_length_matches_enumeration(m):
    row = (
        tm.simulate(THREE_ARMS, [tm.PrimitiveMonteCarlo()], steps=m, runs=RUN_COUNT)
        .summary()
        .iloc[0]
    )
    assert_close(
        row.total_reward, EXACT_TOTALS[m], compute_standard_error(row, "total_reward", RUN_COUNT)
    )


def test_one_pass_gives_primitive_monte_carlo_for_every_length():
    result = tm.simulate(THREE_ARMS, [tm.PrimitiveMonteCarlo()], steps=10, runs=RUN_COUNT)
    lengths = np.array(list(EXACT_TOTALS))
    max_standard_error = (np.sqrt(lengths - 1) * 0.5 + 0.2) / np.sqrt(
        RUN_COUNT
    )  # bounds the pulls' and final arm's std
    assert_close(
        result.primitive_monte_carlo().sel(m=lengths), [*EXACT_TOTALS.values()], max_standard_error
    )
    assert run_example("three-arms").primitive_monte_carlo().m.values.tolist() == list(
        range(1, 10_001)
    )


@pytest.mark.parametrize(
    ("name", "label", "measure", "expected", "error"),
    [
        ("ten-arms", "epsilon-greedy", "reward_per_step", 0.8415, 0.0006),
        ("ten-arms", "thompson", "regret", 27.7, 0.3),
        ("ten-arms", "ucb1", "regret", 131.0, 0.4),
        ("ten-arms-sweep", "epsilon-greedy (epsilon=0.01)", "reward_per_step", 0.8798, 0.0017),
        ("ten-arms-sweep", "epsilon-greedy (epsilon=0.05)", "reward_per_step", 0.8820, 0.0015),
        ("ten-arms-sweep", "epsilon-greedy (epsilon=0.1)", "reward_per_step", 0.8661, 0.0015),
        ("ten-arms-sweep", "epsilon-greedy (epsilon=0.3)", "reward_per_step", 0.7868, 0.0014),
        ("ten-arms-sweep", "epsilon-greedy (epsilon=0.5)", "reward_per_step", 0.7019, 0.0013),
        ("hundred-arms", "oracle", "total_reward", 3750, 0),
        ("hundred-arms", "annealed ε-greedy", "total_reward", 3582.5, 2.2),
        ("hundred-arms", "annealed softmax", "total_reward", 3572.1, 2.3),
        ("hundred-arms", "ucb1 (alpha=0.5)", "total_reward", 3102.5, 1.2),
        ("hundred-arms", "thompson", "total_reward", 3231.92, 1.6),  # 1,000 runs with std 50
    ],
)
def test_an_example_matches_its_reference_value(name, label, measure, expected, error):
    row, runs = run_example(name).summary().loc[label], run_example(name).data.sizes["run"]
    assert_close(row[measure], expected, error, compute_standard_error(row, measure, runs))


@pytest.mark.parametrize(
    ("policy", "expected", "error"),
    [(tm.EpsilonGreedy(1, decay=0.99, ties="first"), 3571.5, 2.2), (tm.UCB1(2), 2846.6, 1.6)],
)
def test_variants_on_a_hundred_arms(policy, expected, error):
    experiment = run_example("hundred-arms").experiment | {"policy": policy, "runs": 10_000}
    row = tm.run(experiment).summary().iloc[0]
    assert_close(
        row.total_reward, expected, error, compute_standard_error(row, "total_reward", 10_000)
    )


def test_share_of_the_oracle_on_a_hundred_arms():
    rows = run_example("hundred-arms").summary()
    assert rows.oracle_share["oracle"] == 1
    row = rows.loc["ucb1 (alpha=0.5)"]
    assert_close(
        row.oracle_share,
        3102.5 / 3750,
        1.2 / 3750,
        compute_standard_error(row, "regret", 1000) / 3750,
    )


@pytest.mark.parametrize(
    ("kind", "regret", "reference_error"),
    [("discounted-ucb", 714.9, 0.6), ("successive-elimination", 586.9, 0.9)],
)
def test_regret_matches_a_plain_loop_of_the_paper(kind, regret, reference_error):
    runs = 4000
    result = tm.simulate(tm.Bernoulli([0.7, 0.5, 0.3]), kind, steps=10_000, runs=runs)
    row = result.summary().iloc[0]
    assert_close(row.regret, regret, compute_standard_error(row, "regret", runs), reference_error)
