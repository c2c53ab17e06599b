"""Each policy against its published formula, written out here from the runs' own history."""

import math

import numpy as np
import pytest
from checks import assert_close, assert_frequencies, count_pulls_at
from scipy import integrate, optimize, special, stats

import tameshi as tm
from tameshi.bandits.divergence import compute_beta_quantile, compute_kl_upper_bound
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.experiments import examples

MEANS, STEPS = [0.15, 0.6, 0.5], 300


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def solve_kl_bound(p, limit):
    top = 1 - 1e-15
    return (
        1 if kl(p, top) < limit else optimize.brentq(lambda q: kl(p, q) - limit, p, top, xtol=1e-18)
    )


def simulate_traces(policy, count, problem=None, steps=STEPS):
    data = tm.simulate(
        problem or tm.Bernoulli(MEANS), policy, steps=steps, runs=count, traces=count
    ).data
    assert data.trace_arm.shape == (1, count, steps)
    return zip(data.trace_arm.values[0], data.trace_reward.values[0], strict=True)


def count_pulls_and_rewards(arms, rewards, weights=1.0):
    weights = np.broadcast_to(weights, len(arms))
    return np.bincount(arms, weights, 3), np.bincount(arms, weights * rewards, 3)


def ucb_tuned(t, n, mean):
    variance = mean * (1 - mean) + np.sqrt(2 * math.log(t) / n)
    return mean + np.sqrt(math.log(t) / n * np.minimum(1 / 4, variance))


def ucb_v(t, n, mean):
    level = 1.2 * math.log(t)
    return mean + np.sqrt(2 * mean * (1 - mean) * level / n) + 3 * level / n


INDICES = {
    "ucb-tuned": ucb_tuned,
    "ucb-v": ucb_v,
    "moss": lambda t, n, mean: mean + np.sqrt(np.maximum(np.log(STEPS / (3 * n)), 0) / n),
    "kl-ucb": lambda t, n, mean: list(map(solve_kl_bound, mean, math.log(t) / n, strict=True)),
    "imed": lambda t, n, mean: -(n * kl(mean, mean.max()) + np.log(n)),
    "bayes-ucb": lambda t, n, mean: stats.beta.isf(1 / (t + 1), 1 + n * mean, 1 + n * (1 - mean)),
}


@pytest.mark.parametrize("kind", INDICES)
def test_the_highest_index_is_pulled(kind):
    tolerance = 0.05 * 12**-0.5 if kind == "bayes-ucb" else 1e-4  # its quantile's stated accuracy
    for arms, rewards in simulate_traces(kind, 4):
        all_pulled_at = max(list(arms).index(arm) for arm in range(3)) + 1
        assert all_pulled_at < STEPS / 2
        for t in range(all_pulled_at, STEPS):
            n, total = count_pulls_and_rewards(arms[:t], rewards[:t])
            index = np.array(INDICES[kind](t, n, total / n))
            assert index[arms[t]] >= index.max() - tolerance


@pytest.mark.parametrize(
    ("policy", "weight", "factor"),
    [
        (tm.SlidingWindowUCB(window=40), lambda age: age < 40, 1),
        (tm.DiscountedUCB(discount=0.97), lambda age: 0.97**age, 2),
    ],
)
def test_nonstationary_ucb_weights_past_rewards(policy, weight, factor):
    for arms, rewards in simulate_traces(policy, 40):
        for t in range(3, STEPS, 7):
            n, total = count_pulls_and_rewards(
                arms[:t], rewards[:t], weight(np.arange(t)[::-1]) * 1.0
            )
            with np.errstate(all="ignore"):
                bonus = factor * np.sqrt(0.6 * np.log(n.sum()) / n)
                index = np.where(n > 0, total / n + bonus, np.inf)
            assert index[arms[t]] >= index.max() - 1e-9


def exp3(state, t):
    probabilities = 0.8 * special.softmax(state) + 0.2 / 3
    return (
        probabilities,
        lambda arm, reward: np.eye(3)[arm] * 0.2 * reward / (3 * probabilities[arm]),
    )


def exp3_ix(state, t):
    probabilities = special.softmax(-0.1 * state)
    return (
        probabilities,
        lambda arm, reward: np.eye(3)[arm] * (1 - reward) / (probabilities[arm] + 0.05),
    )


def tsallis(state, t):
    def weights(x):
        return 4 / (2 / math.sqrt(t + 1) * (state - x)) ** 2

    probabilities = weights(
        optimize.brentq(lambda x: weights(x).sum() - 1, -1e4, state.min() - 1e-9)
    )
    return probabilities, lambda arm, reward: np.eye(3)[arm] * (1 - reward) / probabilities[arm]


def gradient_bandit(state, t):
    probabilities = special.softmax(state)
    return probabilities, lambda arm, reward: 0.3 * reward * (np.eye(3)[arm] - probabilities)


@pytest.mark.parametrize(
    ("policy", "rule"),
    [
        (tm.Exp3(gamma=0.2), exp3),
        (tm.Exp3IX(eta=0.1), exp3_ix),
        (tm.TsallisINF(), tsallis),
        (tm.Gradient(step_size=0.3, baseline=False), gradient_bandit),
    ],
)
def test_arms_are_pulled_at_the_published_probabilities(policy, rule):
    observed, expected, variance = np.zeros((3, 3))
    for arms, rewards in simulate_traces(policy, 150, steps=100):
        state = np.zeros(3)
        for t, (arm, reward) in enumerate(zip(arms, rewards, strict=True)):
            probabilities, change = rule(state, t)
            order = np.argsort(probabilities)
            observed += order == arm
            expected += probabilities[order]
            variance += (probabilities * (1 - probabilities))[order]
            state += change(arm, reward)
    assert_close(observed, expected, np.sqrt(variance))


def test_exp3s_weights_do_not_overflow():
    data = tm.simulate(tm.RewardTable([[1, 0]]), tm.Exp3(gamma=0.1), steps=10**6, runs=1).data
    assert_close(data.pulls.values[0, -1] / 1e6, [0.95, 0.05], (0.95 * 0.05 / 1e6) ** 0.5, 5e-5)


def test_a_reward_out_of_range_is_rejected_unless_declared():
    arms = tm.Discrete([[0, 2.5], [0, 1]])
    with pytest.raises(tm.InputError, match=r"kl-ucb assumes rewards from 0 to 1.* 0 to 2\.5"):
        tm.simulate(arms, tm.KLUCB(), steps=10)
    scaled, plain = (
        tm.simulate(
            tm.Discrete([[low, high]] * 2, [[1, 1], [1, 3]]), tm.KLUCB(low=low, high=high), steps=99
        )
        for low, high in ((-4, 12), (0, 1))
    )
    assert scaled.data.pulls.values.tolist() == plain.data.pulls.values.tolist()


def test_epsilon_over_t_explores_less_and_less():
    result = tm.simulate(tm.Bernoulli([0, 1]), tm.EpsilonOverT(c=10), steps=200, runs=20_000)
    assert_frequencies(count_pulls_at(result, 20), [1, 1])
    assert_frequencies(count_pulls_at(result, 200), [0.05, 0.95])


def fill_kl_bounds(p, limit, actual):
    for index in range(len(p)):
        actual[index] = compute_kl_upper_bound(p[index], limit[index])


def fill_beta_quantiles(a, b, z, actual):
    for index in range(len(a)):
        actual[index] = compute_beta_quantile(a[index], b[index], z[index])


def test_the_kl_bound():
    p, limit = map(
        np.ravel, np.meshgrid([0.1, 0.5, 0.9, 0, 1e-6, 0.9999, 1], [0.2, 1e-8, 1e-4, 3, 25])
    )
    compile_kernel(fill_kl_bounds)(p, limit, actual := np.empty_like(p))
    assert actual[:3] == pytest.approx([0.378391, 0.787088, 0.994489], abs=1e-5)
    assert actual - p == pytest.approx(
        list(map(solve_kl_bound, p, limit, strict=True)) - p, rel=1e-4, abs=1e-14
    )


@pytest.mark.parametrize(("min_shape", "tolerance_in_stds"), [(1, 0.05), (2, 0.015), (5, 0.003)])
def test_the_beta_quantile_is_as_accurate_as_it_says(min_shape, tolerance_in_stds):
    counts = [min_shape, min_shape + 3, 40, 1e5]
    a, b, tail = map(np.ravel, np.meshgrid(counts, counts, [0.3, 1e-2, 1e-5, 1e-9]))
    compile_kernel(fill_beta_quantiles)(a, b, stats.norm.isf(tail), actual := np.empty_like(a))
    assert (
        abs(actual - stats.beta.isf(tail, a, b)) < tolerance_in_stds * stats.beta.std(a, b)
    ).all()


def compute_win_probability(first, second):
    return integrate.quad(lambda u: second.cdf(first.ppf(u)), 0, 1, limit=200)[0]


@pytest.mark.parametrize(("a", "b"), [(0.2, 0.6), (3, 1.5)])
def test_thompson_draws_from_its_prior(a, b):
    result = tm.simulate(tm.Bernoulli([0, 1]), tm.Thompson(a=a, b=b), steps=2, runs=100_000)
    prior, won, lost = stats.beta(a, b), stats.beta(a + 1, b), stats.beta(a, b + 1)
    second = (compute_win_probability(won, prior) + compute_win_probability(prior, lost)) / 2
    assert_frequencies(count_pulls_at(result, 2), [1 - second, second])


def test_thompson_with_unknown_variance_draws_students_t():
    problem, probabilities, observed = tm.Gaussian([0, 0.5], std=[1, 3]), [], []
    grid = (np.arange(400) + 0.5) / 400
    for arms, rewards in simulate_traces(tm.ThompsonUnknownVariance(), 1000, problem, steps=9):
        x, y = (rewards[:8][arms[:8] == arm] for arm in (0, 1))
        draws = x.mean() + x.std() / 2**0.5 * special.stdtrit(2, grid)
        probabilities.append(special.stdtr(2, (draws - y.mean()) / (y.std() / 2**0.5)).mean())
        observed.append(arms[8] == 0)
    is_likelier, probabilities = np.array(probabilities) > 0.5, np.array(probabilities)
    probabilities = np.where(is_likelier, probabilities, 1 - probabilities)
    assert_close(
        (observed == is_likelier).sum(),
        probabilities.sum(),
        (probabilities @ (1 - probabilities)) ** 0.5,
    )


def test_sequential_halving_keeps_its_schedule_and_breaks_ties_fairly():
    data = tm.simulate(
        tm.Bernoulli([0, 0, 0, 0, 1]), tm.SequentialHalving(), steps=90, runs=4000
    ).data
    assert sorted(np.bincount(data.trace_arm.values[0, 0])) == [6, 6, 16, 31, 31]
    assert_close(data.pulls.values[0, -1, :4], 59 / 4, 10.3 / 4000**0.5)
    assert data.best_found[0, -1] == 1


@pytest.mark.parametrize("policy", [tm.SuccessiveElimination(delta=0.2), tm.LUCB(delta=0.2)])
def test_identification_converges_to_the_best_arm(policy):
    row = (
        tm.simulate(tm.Bernoulli([0.2, 0.8, 0.5]), policy, steps=20_000, runs=200).summary().iloc[0]
    )
    assert row.best_arm_share == row.best_found == 1


def test_searching_for_the_best_arm_beats_an_even_split():
    rows = tm.run(examples.get_path("best-arm")).summary()
    for kind in ("sequential-halving", "lucb", "top-two-thompson"):
        assert rows.best_found_low[kind] > rows.best_found_high["round-robin"]


def test_forgetting_pays_when_the_means_change():
    rows = tm.run(examples.get_path("changing")).summary()
    assert (rows.regret_high.iloc[1:] < rows.regret_low["thompson"]).all()


def test_auto_meets_its_targets():
    ten = tm.simulate(tm.Bernoulli(arms=10), tm.Auto(), steps=1000, runs=10_000).summary()
    assert ten.regret_high.item() < 20
    hundred = tm.simulate(
        tm.Bernoulli(np.linspace(0.255, 0.75, 100)), tm.Auto(), steps=5000, runs=4000
    )
    assert hundred.summary().oracle_share_low.item() > 0.953


def run_book_figure(figure):
    return tm.run(examples.get_path(f"book-2-{figure}")).data


def test_the_books_figures():
    """The numbers are read from its plots, so they are accurate to a few hundredths."""
    late = slice(900, None)
    shares = [run_book_figure(n).best_arm_share[:, late].mean("step").values for n in (2, 3, 5)]
    assert shares[0] == pytest.approx([0.35, 0.59, 0.8], abs=0.04)
    assert shares[1] == pytest.approx([0.85, 0.76], abs=0.04)
    assert shares[2] == pytest.approx([0.85, 0.49, 0.72, 0.28], abs=0.05)
    step_rewards = np.diff(run_book_figure(4).total_reward.values[0], prepend=0)
    assert step_rewards[:20].argmax() == 10  # the spike at step 11
    study = run_book_figure(6)
    peaks = study.reward_per_step[:, -1].groupby("entry").max().values
    assert peaks == pytest.approx([1.33, 1.39, 1.47, 1.45], abs=0.05)
