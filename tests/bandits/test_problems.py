"""Each reward distribution against SciPy, and nonstationary means."""

import numpy as np
import pandas as pd
import pytest
from checks import P_VALUE, assert_close, assert_frequencies
from scipy import stats

import tameshi as tm

CONTINUOUS = [
    (tm.Gaussian(-2, std=3), stats.norm(-2, 3)),
    (tm.Uniform(-1, 4), stats.uniform(-1, 5)),
    (tm.Beta(2, 5), stats.beta(2, 5)),
    (tm.Beta(0.2, 0.7), stats.beta(0.2, 0.7)),
    (tm.Exponential(3), stats.expon(0, 3)),
]
DISCRETE = [
    (tm.Bernoulli(0.3), stats.bernoulli(0.3)),
    (tm.Poisson(2.5), stats.poisson(2.5)),
    (tm.Poisson(4000), stats.poisson(4000)),
    (tm.Resampled([3, 0, 3, 3]), stats.rv_discrete(values=([0, 3], [0.25, 0.75]))),
]
DISTRIBUTIONS = CONTINUOUS + DISCRETE
SWAP = tm.Bernoulli([0.9, 0.1], changes=[{"step": 500, "means": [0.1, 0.9]}])


@pytest.mark.parametrize("arm", range(len(DISTRIBUTIONS)))
@pytest.mark.parametrize("mixed", [False, True])
def test_rewards_follow_the_arms_distribution(arm, mixed):
    problem, distribution = DISTRIBUTIONS[arm]
    problem, arm = (tm.Mixed([each for each, _ in DISTRIBUTIONS]), arm) if mixed else (problem, 0)
    data = tm.simulate(problem, tm.Fixed(arm=arm), steps=10_000, runs=10).data
    rewards = data.trace_reward.values.ravel()
    assert (data.true_mean[arm], data.reward_std[arm]) == pytest.approx(
        (distribution.mean(), distribution.std())
    )
    edges = np.unique(distribution.ppf([1e-4, 0.01, *np.linspace(0.1, 0.9, 9), 0.99, 0.9999]))
    counts = np.bincount(np.searchsorted(edges, rewards), minlength=len(edges) + 1)
    assert_frequencies(counts, np.diff([0, *distribution.cdf(edges), 1]))


def test_a_mixed_problem_keeps_its_names_and_runs_again():
    problem = tm.Mixed([tm.Beta(2, 5, names=["b"]), {"kind": "poisson", "means": [1, 2]}])
    result = tm.simulate(
        problem, [tm.Auto(), tm.Thompson(), tm.TopTwoThompson()], steps=300, runs=64
    )
    assert result.data.arm.values.tolist() == ["b", "1", "2"]
    assert (result.summary().best_found > 0.9).all()
    assert tm.run(result.experiment) == result


def test_dynamic_and_fixed_arm_regret_are_both_reported(tameshi, tmp_path):
    row = tm.simulate(SWAP, tm.Fixed(arm=0), steps=1000, runs=50).summary().iloc[0]
    assert (row.regret, row.fixed_regret, row.oracle_share) == pytest.approx(
        (400, 0, 5 / 9), abs=1e-9
    )
    (tmp_path / "e.toml").write_text(tameshi("example changing"))
    output = tameshi("run e.toml --runs 3 --out here")
    assert "each step's best" in output
    assert "To best fixed" in output


def test_a_schedule_interpolates_and_repeats():
    changes = [{"step": 2, "means": [4, 1]}]
    problem = tm.Gaussian([0, 1], std=0, changes=changes, gradual=True, period=6)
    data = tm.simulate(problem, [tm.Fixed(arm=0), tm.Oracle()], steps=8, runs=40).data
    assert data.trace_reward.values[0, 0].tolist() == [0, 2, 4, 3, 2, 1, 0, 2]
    assert data.true_mean_then.values[:, 0].tolist() == [0, 2, 4, 3, 2, 1, 0, 2]
    assert data.total_reward[1, -1] == data.oracle_reward[-1] == 16


def test_drift_is_a_random_walk_common_to_all_policies():
    problem = tm.Gaussian([0, 0], std=0, drift=0.5)
    data = tm.simulate(
        problem, [tm.Fixed(arm=0), tm.Oracle()], steps=101, runs=1000, traces=1000
    ).data
    assert stats.kstest(data.trace_reward.values[0, :, -1], stats.norm(0, 5).cdf).pvalue > P_VALUE
    totals = data.run_total_reward.values[:, -1]
    assert totals[1] - totals[0] == pytest.approx(data.run_regret.values[0])


def test_a_drifting_probability_stays_in_the_unit_interval():
    data = tm.simulate(
        tm.Bernoulli([1.0], drift=0.7), tm.Random(), steps=20, runs=1000, traces=1000
    ).data
    assert 0 < data.trace_true_mean.min() < data.trace_true_mean.max() < 1
    assert_close(data.true_mean_then[-1], 0.5, (12 * 1000) ** -0.5)


def test_an_agent_gets_the_same_nonstationary_rewards_as_the_kernel():
    class SecondArmAgent:
        def get_action(self):
            return 1

        def update(self, action, reward):
            observed.append(reward)

    for problem in (SWAP, tm.Gaussian(arms=3, drift=0.1)):
        observed = []
        data = tm.simulate(problem, [SecondArmAgent, tm.Fixed(arm=1)], steps=700, runs=1).data
        assert observed == pytest.approx(data.trace_reward.values[1, 0].tolist())


def test_a_reward_table_supplies_one_row_per_step():
    table = tm.RewardTable(pd.DataFrame({"A": [1, 0, 5], "B": [2, 3, 0]}), repeat=True)
    result = tm.simulate(table, tm.Fixed(arm=1), steps=4, runs=1)
    assert result.data.trace_reward.values.ravel().tolist() == [2, 3, 0, 2]
    assert result.summary()[["regret", "fixed_regret"]].values.tolist() == [[5, 0]]


def test_discounted_reward():
    rows = tm.simulate(tm.Bernoulli([1.0], discount=0.9), tm.Random(), steps=9000, runs=3).summary()
    assert rows.discounted_reward.item() == pytest.approx(10)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"kind": "uniform", "low": [0, 2], "high": [1, 1]}, r"high\[1\]: should not be below"),
        ({"kind": "beta", "a": [1, 2], "b": 1}, "b: has 1 entries"),
        ({"kind": "poisson", "means": 1e20}, "means: are too large"),
        (
            {"kind": "mixed", "arms": [{"kind": "gaussian", "arms": 2}]},
            r"arms\[0\]: should have fixed",
        ),
        ({"kind": "mixed", "arms": [{"kind": "betta"}]}, "did you mean 'beta'"),
        ({"kind": "reward-table", "rewards": [[1, 2], [3]]}, r"rewards\[1\]: has 1 entries"),
        ({"kind": "reward-table", "rewards": [[1], [3]]}, "2 rows for 9 steps"),
        (SWAP.describe() | {"drift": 0.1}, "without drift"),
        (SWAP.describe() | {"period": 500}, "period: should be above"),
        (
            SWAP.describe() | {"changes": [{"step": 1, "means": [2, 0]}]},
            r"changes\[0\].means: should be from",
        ),
        (SWAP.describe() | {"changes": [{"step": 1, "means": [0]}]}, r"changes\[0\].means: has 1"),
        (SWAP.describe() | {"changes": SWAP.changes * 2}, r"changes\[1\].step: should come after"),
    ],
)
def test_an_invalid_problem_names_its_field(problem, message):
    with pytest.raises(tm.InputError, match=message):
        tm.run({"problem": problem, "policy": "random", "steps": 9})
