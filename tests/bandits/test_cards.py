"""Arms with discrete distributions, and the closed form of an estimated expectation."""

import numpy as np
import pytest
from checks import assert_close, assert_frequencies
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.rng.categorical import compute_cdf, sample_categorical
from tameshi.experiments import examples


@given(
    st.lists(st.lists(st.sampled_from([0, 1, 1, 1, 3, 1e-12]), min_size=1).filter(any), min_size=1),
    st.floats(0, 1, exclude_max=True),
)
def test_a_draw_inverts_the_distribution(distributions, variate):
    sizes = [len(each) for each in distributions]
    weights = np.concatenate(distributions, dtype=float)
    cdf = compute_cdf(weights, np.arange(len(sizes)).repeat(sizes))
    records, first = create_table(len(cdf), cumulative=cdf).view(np.recarray), sum(sizes[:-1])
    assert cdf[first:] == pytest.approx(np.cumsum(distributions[-1]) / sum(distributions[-1]))
    row = sample_categorical(records, first, sizes[-1], variate)
    assert row == first + np.searchsorted(cdf[first:], variate, "right")
    assert weights[row] > 0


def test_each_arm_samples_its_own_distribution():
    boxes = tm.Discrete([[-1, 0.5, 7, 9], range(4, 9)], weights=[[1, 2, 0, 5], [1] * 5])
    data = tm.simulate(boxes, tm.RoundRobin(), steps=4000, runs=10).data
    rewards = data.trace_reward.values[0]
    assert_frequencies([(rewards[:, ::2] == card).sum() for card in (-1, 0.5, 7, 9)], [1, 2, 0, 5])
    assert_frequencies([(rewards[:, 1::2] == card).sum() for card in range(4, 9)], [1] * 5)
    assert data.true_mean.values.tolist() == [45 / 8, 6]
    assert data.regret[0, -1] == 2000 * 3 / 8


def test_the_expectation_study_follows_its_closed_form():
    result = tm.run(examples.get_path("expectation"))
    exact, n = result.closed_form().isel(arm=0), np.array([1, 10, 100, 1000, 6000])
    formulas = [(5.5 + 0 * n, 8.25 / n)]
    for alpha in (0.001, 0.01, 0.1):
        initial_weight = (1 - alpha) ** n
        formulas.append(
            (5.5 * (1 - initial_weight), 8.25 * alpha / (2 - alpha) * (1 - initial_weight**2))
        )
    for row, (mean, variance) in enumerate(formulas):
        expected, data = (each.isel(policy=row).sel(arm_step=n) for each in (exact, result.data))
        assert expected["mean"].values == pytest.approx(mean)
        assert expected["std"].values ** 2 == pytest.approx(variance)
        assert_close(data.estimate[:, 0], mean, np.sqrt(variance / 1000))
        assert_close(data.estimate_std[:, 0], np.sqrt(variance), np.sqrt(variance / 2000))


@pytest.mark.parametrize("problem", [tm.Bernoulli([0.2, 0.7]), tm.Gaussian([3, -1], std=[1, 4])])
def test_the_closed_form_holds_for_round_robin_on_any_arms(problem):
    policies = [tm.RoundRobin(initial=9), tm.RoundRobin(step_size=0.3, initial=9)]
    result = tm.simulate(problem, policies, steps=7, runs=4000)
    exact = result.closed_form()
    assert_close(result.data.estimate, exact["mean"].values, exact["std"] / 4000**0.5, 1e-12)
    assert result.data.estimate_std.values == pytest.approx(exact["std"].values, rel=0.06, abs=1e-9)


def test_policies_and_agents_find_the_better_arm():
    class Second:
        def get_action(self):
            return 1

        def update(self, action, reward):
            assert 4 <= reward <= 8

    policies = [tm.Thompson(), Second, tm.Fixed(arm=1)]
    rows = tm.simulate(tm.Cards(["1-10", "4-8"]), policies, steps=600, runs=40).summary()
    assert rows.best_arm_share.iloc[0] > 0.8
    assert rows.total_reward.iloc[1] == rows.total_reward.iloc[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boxes": ["10-1"]}, r"boxes\[0\]: should be a list, or a range"),
        ({"boxes": [[]]}, r"boxes\[0\]: is too short"),
        ({"values": [[1, 2]], "weights": [[1]]}, "weights: should be lists of lengths"),
        ({"values": [[1, 2]], "weights": [[0, 0]]}, "weights: should be lists of lengths"),
        ({"boxes": "1-3", "names": ["a", "b"]}, "names: has 2 entries"),
    ],
)
def test_an_invalid_distribution_names_its_field(options, message):
    with pytest.raises(tm.InputError, match=message):
        (tm.Cards if "boxes" in options else tm.Discrete)(**options)
