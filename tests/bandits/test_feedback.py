"""Batched and delayed feedback. The conformance check covers each policy under them."""

import numpy as np
import pytest
from checks import P_VALUE, get_choices
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tameshi as tm

ARMS = tm.Bernoulli([0.3, 0.5, 0.7])


def compute_observation_step(pulls, batch, delay):
    return -(-(pulls + delay) // batch) * batch


@given(st.integers(1, 40), st.integers(0, 90), st.integers(1, 120), st.integers(1, 9))
def test_a_reward_is_observed_at_the_first_boundary_after_its_delay(batch, delay, steps, arms):
    sizes = {"steps": steps, "runs": 35, "traces": 35, "batch": batch, "delay": delay}
    data = tm.simulate(tm.Bernoulli(arms=arms), [tm.EpsilonGreedy(0.5, initial=3)], **sizes).data
    pulled = data.trace_arm.values[0, ..., None] == np.arange(arms)
    rewards_by_arm, pulls = pulled * data.trace_reward.values[0, ..., None], np.arange(1, steps + 1)
    assert data.arm_step[-1] == steps
    for point, step in enumerate(data.arm_step.values):
        seen = compute_observation_step(pulls, batch, delay) <= step
        count, total = pulled[:, seen].sum(1), rewards_by_arm[:, seen].sum(1)
        estimate = np.where(count, total / np.maximum(count, 1), 3)
        np.testing.assert_allclose(data.estimate[0, point], estimate.mean(0), atol=1e-12)
        np.testing.assert_allclose(data.pulls[0, point], pulled[:, :step].sum(1).mean(0))
        np.testing.assert_allclose(
            data.arm_reward[0, point], rewards_by_arm[:, :step].sum(1).mean(0)
        )


def test_no_delay_and_batches_of_one_change_nothing():
    immediate, explicit = (
        tm.simulate(ARMS, [tm.Thompson()], steps=200, runs=40, **feedback).data.run_regret
        for feedback in ({}, {"batch": 1, "delay": 0})
    )
    negligible = {"kind": "uniform", "high": 0.4}  # uses the delayed path, and rounds to 0
    delayed = tm.simulate(
        ARMS, [tm.Thompson()], steps=200, runs=40, delay=negligible
    ).data.run_regret
    assert (immediate == explicit).all()
    assert (immediate == delayed).all()


@pytest.mark.parametrize("policy", [tm.Thompson(), tm.Exp3(), tm.SlidingWindowUCB(window=30)])
def test_a_random_delay_with_zero_variance_equals_a_fixed_delay(policy):
    fixed, random = (
        tm.simulate(ARMS, [policy], steps=300, runs=40, batch=4, delay=delay).data
        for delay in (25, {"kind": "uniform", "low": 25, "high": 25})
    )
    assert fixed.equals(random)


@pytest.mark.parametrize(
    "policy",
    [
        tm.UCB1(),
        tm.KLUCB(),
        tm.BayesUCB(),
        tm.Gittins(0.9),
        tm.Auto(),
        tm.SlidingWindowUCB(),
        tm.MOSS(),
    ],
)
def test_a_first_batch_is_spread_over_the_arms(policy):
    """Once `auto` stops exploring, its arms tie: 160 is over 4σ for random tie-breaking."""
    result = tm.simulate(ARMS, [policy], steps=4000, runs=10, batch=2000)
    assert len(get_choices(result)) == 10
    for run in get_choices(result):
        assert np.ptp(np.bincount(run[:2000], minlength=3)) <= (160 if policy.kind == "auto" else 3)


def test_a_formula_counts_pending_pulls_and_averages_the_rewards_seen():
    @tm.index_policy
    def bonus(mean, pulls):
        return mean + 3 / pulls

    data = tm.simulate(ARMS, [bonus], steps=200, runs=3, batch=10, delay=15).data
    assert data.sizes["traced_run"] == 3
    for arms, rewards in zip(data.trace_arm.values[0], data.trace_reward.values[0], strict=True):
        for step in range(3, 200):
            seen = compute_observation_step(np.arange(1, 201), 10, 15) <= step
            count, total = (np.bincount(arms[seen], each, 3) for each in (None, rewards[seen]))
            index = total / np.maximum(count, 1) + 3 / np.bincount(arms[:step])
            assert index[arms[step]] == pytest.approx(index.max())


def test_explore_then_commit_waits_for_its_rewards():
    result = tm.simulate(
        tm.Bernoulli([0, 1, 0]), [tm.ExploreThenCommit(30)], steps=200, runs=10, delay=100
    )
    assert (get_choices(result)[:, 130:] == 1).all()
    assert (get_choices(result)[:, 100:130] != 1).any(axis=1).all()


class DelayRecorder:
    """Pulls arm t at step t, so that it can measure each reward's delay."""

    delays = []  # noqa: RUF012

    def __init__(self):
        self.step = 0

    def get_action(self):
        self.step += 1
        return min(self.step, 300) - 1

    def update(self, action, reward):
        if action < 299:
            self.delays.append(self.step - action - 1)


@pytest.mark.parametrize(
    ("delay", "expected"),
    [
        ({"kind": "exponential", "mean": 20}, stats.expon(0, 20)),
        ({"kind": "uniform", "low": 5, "high": 60}, stats.uniform(5, 55)),
        ({"kind": "lognormal", "median": 10, "sigma": 0.7}, stats.lognorm(0.7, 0, 10)),
    ],
)
def test_random_delays_follow_their_distribution(delay, expected):
    DelayRecorder.delays.clear()
    result = tm.simulate(
        tm.Bernoulli([0.5] * 300), [DelayRecorder], steps=600, runs=20, delay=delay
    )
    assert len(DelayRecorder.delays) == 20 * 299
    edges = np.unique(expected.ppf(np.linspace(0.1, 0.9, 9)).round()) + 0.5
    counts = np.bincount(np.searchsorted(edges, DelayRecorder.delays))
    probabilities = np.diff(expected.cdf(edges), prepend=0, append=1)
    assert stats.chisquare(counts, probabilities * counts.sum()).pvalue > P_VALUE
    assert tm.run(result.experiment | {"policy": [DelayRecorder]}).data.equals(result.data)


def test_an_agent_observes_rewards_at_the_same_steps_as_the_kernel():
    class Greedy:
        def __init__(self):
            self.values = np.ones(3)

        def get_action(self):
            return self.values.argmax()

        def update(self, action, reward):
            self.values[action] += 0.5 * (reward - self.values[action])  # depends on order

    policies = [Greedy, tm.Greedy(initial=1, step_size=0.5, ties="first")]
    feedback = {"batch": 7, "delay": {"kind": "exponential", "mean": 30}}
    result = tm.simulate(
        tm.Bernoulli([0.3, 0.5, 0.99995]), policies, steps=600, runs=10, **feedback
    )
    assert (get_choices(result, 0) == get_choices(result, 1)).all()


def test_results_are_independent_of_worker_and_run_counts():
    feedback = {"steps": 3000, "batch": 50, "delay": {"kind": "exponential", "mean": 100}}
    few = tm.simulate(ARMS, [tm.Thompson()], runs=70, workers=1, **feedback).data.run_regret.values
    more = tm.simulate(
        ARMS, [tm.Thompson()], runs=900, workers=3, **feedback
    ).data.run_regret.values
    assert (few == more[:, :70]).all()


@pytest.mark.parametrize(
    ("feedback", "message"),
    [
        ({"batch": 0}, "batch: should be greater"),
        ({"delay": -1}, "delay: should be greater"),
        ({"delay": 1.5}, "delay: should be a whole number"),
        ({"delay": {"kind": "exponental", "mean": 3}}, "did you mean 'exponential'"),
        ({"delay": {"kind": "uniform", "low": 3, "high": 1}}, "delay.high: should be at least low"),
        ({"delay": 10**7}, "batch and delay: leave up to 10,000,001 rewards pending"),
    ],
)
def test_invalid_feedback_settings_name_their_field(feedback, message):
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(ARMS, [tm.Random()], steps=10**8, runs=1, **feedback)


def test_reference_lines_that_assume_immediate_feedback_are_omitted():
    def get_legend_labels(**feedback):
        figure = tm.simulate(ARMS, [tm.UCB1()], steps=8, runs=50, **feedback).plot("regret")
        return {text.get_text() for text in figure.legends[0].texts}

    assert "Exact" in get_legend_labels() - get_legend_labels(delay=2)
