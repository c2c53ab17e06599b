"""Every choice and every statistic, against a simple reference that replays the traces."""

import math
from itertools import islice

import numpy as np
import pytest
from checks import assert_close, assert_frequencies, count_pulls_at, get_choices
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import tameshi as tm


def replay_trace(result, run, initial=0.0, step_size=None):
    """Yield (step, pulls, estimates, arm) before each pull of a traced run of the first policy."""
    trace = result.data.isel(policy=0, traced_run=run)
    assert trace.trace_arm.size
    pulls, estimates = np.zeros(trace.sizes["arm"]), np.full(trace.sizes["arm"], float(initial))
    totals = np.zeros_like(pulls)
    for step, arm in enumerate(trace.trace_arm.values):
        yield step, pulls, estimates, arm
        reward = trace.trace_reward.values[step]
        pulls[arm] += 1
        totals[arm] += reward
        if step_size:
            estimates[arm] += step_size * (reward - estimates[arm])
        else:
            estimates[arm] = totals[arm] / pulls[arm]


def create_ucb_index(alpha):
    def index(step, pulls, estimates):
        if not pulls.all():
            return -pulls
        return estimates + np.sqrt(alpha * math.log(step) / pulls)

    return index


def greedy_index(step, pulls, estimates):
    return estimates


@pytest.mark.parametrize("arms", [1, 3, 37, 100])
@pytest.mark.parametrize("problem", [tm.Bernoulli, tm.Gaussian])
@pytest.mark.parametrize(
    ("policy", "index"),
    [
        (tm.Greedy(), greedy_index),
        (tm.Greedy(initial=5, step_size=0.3), greedy_index),
        (tm.UCB1(), create_ucb_index(2)),
        (tm.UCB1(0.5, step_size=0.1), create_ucb_index(0.5)),
    ],
)
def test_every_pull_goes_to_a_highest_index(arms, problem, policy, index):
    result = tm.simulate(problem(arms=arms), [policy], steps=400, runs=4)
    for run in range(4):
        for step, pulls, estimates, arm in replay_trace(
            result, run, policy.initial, policy.step_size
        ):
            scores = index(step, pulls, estimates)
            assert scores[arm] >= scores.max() - 2.0**-21 * np.abs(scores).max()  # 24-bit scores


@pytest.mark.parametrize("arms", [4, 70])
def test_first_ties_go_to_the_lowest_arm(arms):
    result = tm.simulate(
        tm.Bernoulli(arms=arms), [tm.Greedy(initial=1, ties="first")], steps=300, runs=5
    )
    for run in range(5):
        for _, _, estimates, arm in replay_trace(result, run, initial=1):
            assert arm == estimates.argmax()


@pytest.mark.parametrize("arms", [5, 33, 100])
def test_ties_are_uniform_wherever_the_leaders_are(arms):
    means = np.where(np.random.default_rng(arms).random(arms) < 0.4, 0.9, 0.1)
    means[[0, -1]] = 0.1, 0.9
    means[1] = 0.9
    result = tm.simulate(tm.Bernoulli(means), [tm.Oracle()], steps=100, runs=1000, traces=1000)
    assert_frequencies(np.bincount(get_choices(result).ravel(), minlength=arms), means == 0.9)
    leaders, repeats = (means == 0.9).sum(), np.diff(get_choices(result)) == 0
    assert_frequencies([repeats.sum(), (~repeats).sum()], [1, leaders - 1])


@given(
    st.integers(1, 12),
    st.integers(1, 150),
    st.integers(2, 70),
    st.booleans(),
    st.integers(0, 2**64 - 1),
)
def test_statistics_are_those_of_the_traces(arms, steps, runs, gaussian, seed):
    problem = tm.Gaussian(arms=arms) if gaussian else tm.Bernoulli(arms=arms)
    policy = tm.EpsilonGreedy(0.4, initial=0.25)
    data = tm.simulate(problem, [policy], steps=steps, runs=runs, traces=runs, seed=seed).data
    data = data.isel(policy=0)
    arm, reward, means = (
        data.trace_arm.values,
        data.trace_reward.values,
        data.trace_true_mean.values,
    )
    pulled_mean, best = np.take_along_axis(means, arm, 1), means.max(1, keepdims=True)
    pulled = arm[..., None] == np.arange(arms)
    pulls, reward_sums = pulled.cumsum(1), (pulled * reward[..., None]).cumsum(1)
    estimate = np.where(pulls, reward_sums / np.maximum(pulls, 1), 0.25)
    leads = estimate == estimate.max(2, keepdims=True)
    per_run = {
        "total_reward": reward.cumsum(1),
        "reward_per_step": reward.cumsum(1) / np.arange(1, steps + 1),
        "regret": (best - pulled_mean).cumsum(1),
        "best_arm_share": pulled_mean == best,
        "pulls": pulls,
        "arm_reward": reward_sums,
        "estimate": estimate,
        "best_looking": (leads * means[:, None]).sum(2) / leads.sum(2),
    }
    for name, values in per_run.items():
        on_grid = values[:, data[data[name].dims[0]].values - 1]
        np.testing.assert_allclose(data[name], on_grid.mean(0), atol=1e-10, err_msg=name)
        if name not in ("pulls", "arm_reward", "best_looking"):
            np.testing.assert_allclose(data[f"{name}_std"], on_grid.std(0, ddof=1), atol=1e-10)
    totals = per_run["total_reward"][:, data.snapshot_step.values - 1]
    np.testing.assert_allclose(data.run_total_reward.T, totals, atol=1e-10)
    np.testing.assert_allclose(data.run_regret, per_run["regret"][:, -1], atol=1e-10)
    np.testing.assert_allclose(data.true_mean, means.mean(0), atol=1e-12)
    np.testing.assert_allclose(data.trace_estimate, estimate[pulled].reshape(arm.shape), atol=1e-10)


def test_statistics_merge_across_batches():
    result = tm.simulate(
        tm.Gaussian(arms=3), [tm.Random()], steps=20_000, runs=1000, snapshots=[77]
    )
    data = result.data.isel(policy=0)
    for step, totals in zip(data.snapshot_step.values, data.run_total_reward.values, strict=True):
        assert data.total_reward.sel(step=step) == pytest.approx(totals.mean(), rel=1e-10)
        assert data.total_reward_std.sel(step=step) == pytest.approx(totals.std(ddof=1), rel=1e-10)
    assert data.pulls.sum("arm").values == pytest.approx(data.arm_step.values)


def assert_probabilities(result, get_probabilities, runs=300, **estimator):
    """Over all steps, each arm is pulled as often as the reference predicts: a martingale test."""
    residual, variance = np.zeros((2, result.data.sizes["arm"]))
    for run in range(runs):
        for step, pulls, estimates, arm in replay_trace(result, run, **estimator):
            probabilities = get_probabilities(step, pulls, estimates)
            order = np.argsort(
                probabilities, kind="stable"
            )  # by rank, so that errors cannot cancel
            residual += (order == arm) - probabilities[order]
            variance += (probabilities * (1 - probabilities))[order]
    assert_close(residual, 0, np.sqrt(variance))


@pytest.mark.parametrize("decay", [1, 0.97])
def test_epsilon_greedy_explores_with_its_probability(decay):
    def get_probabilities(step, pulls, estimates):
        epsilon, leads = 0.5 * decay**step, estimates == estimates.max()
        return epsilon / len(leads) + (1 - epsilon) * leads / leads.sum()

    policy = tm.EpsilonGreedy(0.5, decay)
    assert_probabilities(
        tm.simulate(tm.Bernoulli(arms=6), [policy], steps=80, runs=300, traces=300),
        get_probabilities,
    )


@pytest.mark.parametrize(
    ("temperature", "decay", "initial"), [(0.3, 1, 0), (5, 0.95, 0), (0.5, 1, 40)]
)
def test_softmax_follows_its_formula(temperature, decay, initial):
    def get_probabilities(step, pulls, estimates):
        weights = np.exp((estimates - estimates.max()) / (temperature * decay**step))
        return weights / weights.sum()

    policy = tm.Softmax(temperature, decay, initial=initial)
    result = tm.simulate(tm.Gaussian(arms=4), [policy], steps=80, runs=300, traces=300)
    assert_probabilities(result, get_probabilities, initial=initial)


def test_thompson_pulls_each_arm_with_the_probability_that_it_is_best():
    x = np.linspace(0, 1, 401)

    def get_probabilities(step, pulls, estimates):
        successes = (pulls * estimates).round()[:, None]
        density = x**successes * (1 - x) ** (pulls[:, None] - successes)
        density /= np.trapezoid(density, x)[:, None]
        cdf = integrate.cumulative_trapezoid(density, x, initial=0) + 1e-300
        probabilities = np.trapezoid(density * cdf.prod(0) / cdf, x)
        return probabilities / probabilities.sum()

    result = tm.simulate(tm.Bernoulli(arms=3), [tm.Thompson()], steps=40, runs=400, traces=400)
    assert_probabilities(result, get_probabilities, runs=400)


@pytest.mark.parametrize("arms", [2, 40])
def test_thompson_repeats_a_first_win_with_the_probability_of_two_uniforms(arms):
    """A tenth of these draws take the slow path. Beta(2, 1) is the higher of two uniforms."""
    runs = 400_000
    data = tm.simulate(tm.Bernoulli([1] * arms), [tm.Thompson()], steps=2, runs=runs).data
    repeats = round(runs * (2 - float(data.estimate.sel(arm_step=2).sum())))
    assert_frequencies([repeats, runs - repeats], [2, arms - 1])


def test_gaussian_thompson_uses_each_arms_noise():
    std = np.array([1, 3.0])

    def get_probabilities(step, pulls, estimates):
        if not pulls.all():
            return (pulls == 0) / (pulls == 0).sum()
        z = (estimates[0] - estimates[1]) / np.sqrt((std**2 / pulls).sum())
        first = (1 + math.erf(z / math.sqrt(2))) / 2
        return np.array([first, 1 - first])

    problem = tm.Gaussian([50, 50.5], std=std)
    assert_probabilities(
        tm.simulate(problem, [tm.Thompson()], steps=60, runs=300, traces=300), get_probabilities
    )


def test_explore_then_commit_explores_evenly_and_then_never_changes():
    result = tm.simulate(
        tm.Bernoulli([0.4, 0.5, 0.6]), [tm.ExploreThenCommit(9)], steps=60, runs=900, traces=900
    )
    assert_frequencies(np.bincount(get_choices(result)[:, :9].ravel()), [1, 1, 1])
    assert (get_choices(result)[:, 9:] == get_choices(result)[:, 9:10]).all()
    for run in range(50):
        _, _, estimates, arm = next(islice(replay_trace(result, run), 9, None))
        assert estimates[arm] == estimates.max()


def test_fixed_follows_its_weights_or_its_arm():
    problem = tm.Bernoulli([0.1, 0.2, 0.3, 0.4], names=["A", "B", "C", "D"])
    policies = [tm.Fixed(weights=[0, 30, 10, 0]), tm.Fixed("C"), tm.Fixed(0)]
    result = tm.simulate(problem, policies, steps=3, runs=20_000)
    assert_frequencies(count_pulls_at(result, 3), [0, 3, 1, 0])
    assert result.data.pulls.values[1:, -1].tolist() == [[0, 0, 3, 0], [3, 0, 0, 0]]


def test_weights_are_followed_across_groups_of_arms():
    weights = np.random.default_rng(0).integers(0, 4, 200)
    weights[64:128] = weights[-1] = 0
    result = tm.simulate(tm.Bernoulli(arms=200), [tm.Fixed(weights=weights)], steps=500, runs=400)
    assert_frequencies((400 * result.data.pulls.values[0, -1]).round(), weights)


def test_softmax_follows_its_formula_with_many_arms():
    def get_probabilities(step, pulls, estimates):
        return np.exp(estimates / 0.3) / np.exp(estimates / 0.3).sum()

    result = tm.simulate(tm.Gaussian(arms=150), [tm.Softmax(0.3)], steps=60, runs=300, traces=300)
    residual = variance = 0
    for run in range(300):
        for step, pulls, estimates, arm in replay_trace(result, run):
            probabilities = get_probabilities(step, pulls, estimates)
            residual += (arm == probabilities.argmax()) - probabilities.max()
            variance += probabilities.max() * (1 - probabilities.max())
    assert_close(residual, 0, math.sqrt(variance))


def test_problems_pay_and_draw_what_they_declare():
    fixed = tm.simulate(tm.Gaussian([1, -2], std=[1, 3]), [tm.Fixed(1)], steps=5000, runs=10)
    assert stats.kstest(fixed.data.trace_reward.values.ravel(), stats.norm(-2, 3).cdf).pvalue > 1e-4
    for problem, expected_best in [(tm.Gaussian, 1.538753), (tm.Bernoulli, 10 / 11)]:
        best = tm.simulate(
            problem(arms=10), [tm.Random()], steps=1, runs=100_000
        ).data.run_best_mean
        assert_close(best.mean(), expected_best, best.std() / np.sqrt(best.size))
