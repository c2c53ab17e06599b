"""Best-arm and change-detection policies against plain implementations of their papers."""

import math

import numpy as np
import pytest
from checks import assert_close, assert_frequencies, get_choices
from scipy import special, stats

import tameshi as tm


def simulate_traces(policy, problem, steps, runs):
    """Return each run's (arms, rewards)."""
    data = tm.simulate(problem, policy, steps=steps, runs=runs, traces=runs).data
    assert data.sizes["traced_run"] == runs
    return list(zip(data.trace_arm.values[0], data.trace_reward.values[0], strict=True))


def test_successive_elimination_drops_arms_after_whole_rounds():
    for arms, rewards in simulate_traces(
        "successive-elimination", tm.Bernoulli([0.9, 0.1, 0.4]), 1500, 20
    ):
        active, totals, step, n = [0, 1, 2], np.zeros(3), 0, 0
        while step + len(active) <= len(arms):
            window = slice(step, step + len(active))
            assert sorted(arms[window]) == active
            totals[arms[window]] += rewards[window]
            step, n = window.stop, n + 1
            radius = math.sqrt(math.log(4 * 3 * n**2 / 0.05) / n)
            active = [
                arm for arm in active if (totals[active].max() - totals[arm]) / n < 2 * radius
            ]
        assert active == [0]


def test_lucb_pulls_leader_and_challenger_until_its_stopping_rule_holds():
    for arms, rewards in simulate_traces("lucb", tm.Bernoulli([0.9, 0.1, 0.4]), 2001, 20):
        for t, step in enumerate(range(3, len(arms), 2), 1):
            n = np.bincount(arms[:step])
            mean = np.bincount(arms[:step], rewards[:step]) / n
            radius = np.sqrt(math.log(5 * 3 * t**4 / (4 * 0.05)) / (2 * n))
            leader, challenger = arms[step : step + 2]
            upper = np.where(np.arange(3) == leader, -np.inf, mean + radius)
            assert mean[leader] == mean.max()
            if upper.max() < mean[leader] - radius[leader]:
                assert (arms[step:] == leader).all()
                break
            assert upper[challenger] >= upper.max() * (1 - 2.0**-21)  # single precision
        else:
            pytest.fail("the stopping rule never held")


@pytest.mark.parametrize("keep_samples", [False, True])
def test_sequential_halving_ranks_by_the_current_round(keep_samples):
    policy, problem = tm.SequentialHalving(keep_samples), tm.Bernoulli(np.linspace(0.4, 0.6, 7))
    for arms, rewards in simulate_traces(policy, problem, 200, 100):
        start, active = 0, np.arange(7)
        for _ in range(3):
            quota = 200 // (3 * len(active))
            stop = start + quota * len(active)
            assert sorted(arms[start:stop]) == sorted([*active] * quota)
            window = slice(0 if keep_samples else start, stop)
            totals = np.bincount(arms[window], rewards[window], 7)
            kept = np.unique(arms[stop:])
            assert len(kept) == math.ceil(len(active) / 2)
            assert totals[kept].min() >= totals[np.setdiff1d(active, kept)].max()
            start, active = stop, kept


def test_sequential_halving_recommends_the_winner_of_a_round_that_ends_with_the_run():
    runs, problem = 200, tm.Bernoulli([0.5, 0.5, 0.5, 0.6])
    data = tm.simulate(problem, "sequential-halving", steps=40, runs=runs, traces=runs).data
    expected = 0
    for arms, rewards in zip(data.trace_arm.values[0], data.trace_reward.values[0], strict=True):
        totals = {arm: rewards[20:][arms[20:] == arm].sum() for arm in set(arms[20:])}
        winners = [arm for arm, total in totals.items() if total == max(totals.values())]
        expected += (3 in winners) / len(winners) / runs
    assert data.best_found[0, -1].item() == pytest.approx(expected)


def test_a_fixed_halving_schedule_requires_keep_samples():
    with pytest.raises(tm.InputError, match="keep_samples: should be true"):
        tm.simulate(tm.Bernoulli([0, 1]), tm.SequentialHalving(wait_for_rewards=False), steps=10)


@pytest.mark.parametrize(
    "feedback",
    [{"delay": 3000}, {"batch": 3000}, {"delay": {"kind": "uniform", "low": 2500, "high": 3500}}],
    ids=["delay", "batch", "random-delay"],
)
def test_sequential_halving_waits_for_delayed_rewards(feedback):
    """Any two arms are compared on at least 333 rewards each, so the gap is 12 standard errors."""
    problem = tm.Bernoulli([0.5] * 7 + [0.9])
    result = tm.simulate(problem, "sequential-halving", steps=8000, runs=64, **feedback)
    assert result.summary().best_found.item() == 1
    assert max(len(set(arms[-100:])) for arms in get_choices(result)) <= 4


def test_lucb_does_not_stop_on_pending_pulls():
    """One reward per arm, then thousands of pending pulls: no evidence to stop on."""
    result = tm.simulate(tm.Bernoulli([1, 0]), "lucb", steps=4000, runs=8, delay=3990)
    assert [set(arms[-2:]) for arms in get_choices(result)] == [{0, 1}] * 8


def test_cusum_ucb_forces_a_warm_up_after_each_alarm():
    """The slack and the warm-up means are dyadic, so a statistic can equal the threshold."""
    warm_up, threshold, slack, epsilon = 8, 2, 0.125, 0.2
    policy = tm.CusumUCB(epsilon, threshold, slack, warm_up)
    alarm_count, deviation_count, probabilities = 0, 0, []
    for arms, rewards in simulate_traces(policy, tm.Bernoulli([0.3, 0.8, 0.5]), 600, 20):
        samples, cusums = [[], [], []], np.zeros((3, 2))
        for arm, reward in zip(arms, rewards, strict=True):
            n = np.array([len(each) for each in samples])
            if n.min() < warm_up:
                assert n[arm] < warm_up
            else:
                index = [np.mean(each) for each in samples] + np.sqrt(np.log(n.sum()) / n)
                is_highest = np.isclose(index, index.max(), rtol=1e-6)
                deviation_count += not is_highest[arm]
                probabilities.append(epsilon * (1 - is_highest.mean()))
            samples[arm].append(reward)
            if n[arm] >= warm_up:
                difference = reward - np.mean(samples[arm][:warm_up])
                cusums[arm] = np.maximum(cusums[arm] + [difference, -difference] - slack, 0)
                if cusums[arm].max() >= threshold:
                    samples[arm], cusums[arm] = [], 0
                    alarm_count += 1
    assert alarm_count > 100
    probabilities = np.array(probabilities)
    assert_close(deviation_count, probabilities.sum(), np.sqrt(probabilities @ (1 - probabilities)))


def compute_top_two_probabilities(posteriors, grid, beta):
    """Russo's ψ, from each arm's probability α of being best, by quadrature in log space."""
    log_cdfs, log_pdfs = posteriors.logcdf(grid[:, None]), posteriors.logpdf(grid[:, None])
    others = [np.delete(np.arange(log_cdfs.shape[1]), arm) for arm in range(log_cdfs.shape[1])]
    log_alpha = special.log_softmax(
        [
            special.logsumexp(log_pdfs[:, arm] + log_cdfs[:, rest].sum(axis=1))
            for arm, rest in enumerate(others)
        ]
    )
    probabilities = beta * np.exp(log_alpha)
    for leader, rest in enumerate(others):
        probabilities[rest] += (
            (1 - beta) * np.exp(log_alpha[leader]) * special.softmax(log_alpha[rest])
        )
    return probabilities


def count_live_choices(samples, std=None, choice_count=50_000):
    """Choices of an agent whose posterior stays fixed, since none of them is rewarded."""
    agent = tm.LiveAgent(tm.TopTwoThompson(beta=0.1), len(samples), std=std, seed=1)
    for arm, rewards in enumerate(samples):
        for reward in rewards:
            agent.update(arm, reward)
    return np.bincount([agent.choose() for _ in range(choice_count)], minlength=len(samples))


@pytest.mark.parametrize(
    ("successes", "trials"),
    [
        pytest.param([1, 0, 2, 0], [2, 1, 3, 0], id="diffuse"),
        pytest.param([40, 12, 5, 0], [60, 30, 15, 3], id="moderate"),
        pytest.param([30, 300, 310, 305], [40, 500, 500, 500], id="correlated-rivals"),
        pytest.param([2400, 600, 130, 598], [3000, 1000, 300, 1000], id="concentrated"),
        pytest.param([300, 0, 6, 1], [3000, 200, 380, 240], id="rare-successes"),
        pytest.param([4, 20, 5, 45], [4, 400, 150, 800], id="tilt-at-its-limit"),
    ],
)
def test_top_two_thompson_has_russos_distribution_on_binary_rewards(successes, trials):
    failures = np.subtract(trials, successes)
    posteriors = stats.beta(1 + np.array(successes), 1 + failures)
    expected = compute_top_two_probabilities(posteriors, (np.arange(20_000) + 0.5) / 20_000, 0.1)
    samples = [
        [1] * success_count + [0] * failure_count
        for success_count, failure_count in zip(successes, failures, strict=True)
    ]
    assert_frequencies(count_live_choices(samples), expected)


@pytest.mark.parametrize(
    ("means", "counts"),
    [
        pytest.param([0.2, 0, 0.5, 0.1], [1, 2, 3, 4], id="diffuse"),
        pytest.param([1, 0.3, 0.25, -0.8], [10, 100, 60, 2], id="moderate"),
        pytest.param([1, 0, -0.83, 0.002], [1600, 400, 100, 400], id="concentrated"),
    ],
)
def test_top_two_thompson_has_russos_distribution_on_normal_rewards(means, counts):
    posteriors = stats.norm(means, 1 / np.sqrt(counts))
    expected = compute_top_two_probabilities(posteriors, np.linspace(-7, 7, 20_000), 0.1)
    samples = [[mean] * count for mean, count in zip(means, counts, strict=True)]
    assert_frequencies(count_live_choices(samples, std=1), expected)


def test_top_two_thompson_has_its_stated_error_where_the_trials_run_out():
    """The documented error is 0.1, to one digit."""
    successes, failures = np.array([2, 20, 30, 5]), np.array([0, 19_980, 19_970, 9_995])
    posteriors, grid = stats.beta(1 + successes, 1 + failures), np.arange(0.5, 100_000) / 100_000
    samples = [
        [1] * success_count + [0] * failure_count
        for success_count, failure_count in zip(successes, failures, strict=True)
    ]
    shares = count_live_choices(samples, choice_count=5000) / 5000
    distance = abs(shares - compute_top_two_probabilities(posteriors, grid, 0.1)).sum() / 2
    assert distance / (1 - 0.1) < 0.15


def test_top_two_thompson_allocates_pulls_as_plain_resampling_does():
    means, steps, runs = np.array([0.7, 0.5, 0.4, 0.2]), 60, 1000
    rng, counts = np.random.default_rng(0), np.ones((2, runs, 4))
    for _ in range(steps):
        leaders = rng.beta(*counts).argmax(axis=1)
        arms, pending = leaders.copy(), np.flatnonzero(rng.random(runs) > 0.5)
        while len(pending):
            draws = rng.beta(*counts[:, pending], size=(1 + 500 // len(pending), len(pending), 4))
            best = draws.argmax(axis=2)
            first = (best != leaders[pending]).argmax(axis=0)
            arms[pending] = best[first, np.arange(len(pending))]
            pending = pending[arms[pending] == leaders[pending]]
        counts[(rng.random(runs) >= means[arms]).astype(int), np.arange(runs), arms] += 1
    expected = counts.sum(axis=0) - 2
    traces = simulate_traces("top-two-thompson", tm.Bernoulli(means), steps, runs)
    pulls = np.array([np.bincount(arms, minlength=4) for arms, _ in traces])
    assert_close(pulls.mean(axis=0), expected.mean(axis=0), stats.sem(pulls), stats.sem(expected))


@pytest.mark.parametrize("final_move", ["mean", "visits"])
def test_uct_makes_the_move_that_final_move_selects(final_move):
    column = "estimate" if final_move == "mean" else "visits"
    disagreement_count = 0
    for seed in range(60):
        evaluation = tm.think(tm.UCT(40, final_move=final_move), "X../.../...", seed=seed)
        rows = evaluation.rows
        assert rows[column][evaluation.move] == rows[column].max()
        disagreement_count += rows.visits[rows.estimate.idxmax()] < rows.visits.max()
    assert disagreement_count
