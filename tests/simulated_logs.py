"""Logs with a known truth, of each kind that misleads a naive analysis.

Each function takes a generator and the true lift of arm "B" over the others. It returns the log,
the true mean of the other arms, and the standard test's z for B against its closest rival.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tameshi.logs.inference.analysis import analyze_log
from tameshi.logs.inference.options import split_options

ARMS = np.array([*"ABCDE"])
FIRST_DAY = np.datetime64("2026-05-01")


class Kind(NamedTuple):
    simulate: object
    lift: float  # at which the standard test has moderate power
    standard_test: str


def compute_welch_z(first, second):
    variance = sum(np.var(each, ddof=1) / len(each) for each in (first, second))
    return (np.mean(second) - np.mean(first)) / np.sqrt(variance or np.inf)


def compute_mantel_haenszel_z(trials, successes):
    """For the second of two columns, with a row for each stratum."""
    usable = trials.sum(axis=1) > 1
    (n_a, n_b), (_, x_b) = trials[usable].T, successes[usable].T
    n, x = n_a + n_b, successes[usable].sum(axis=1)
    variance = n_a * n_b * x * (n - x) / (n**2 * (n - 1.0))
    return (x_b - n_b * x / n).sum() / np.sqrt(variance.sum() or np.inf)


def simulate_totals(rng, lift, shares, rates, daily=4000):
    """`shares` is [day, arm], and `rates` is each day's base rate."""
    trials = rng.multinomial(daily, np.broadcast_to(shares, (len(rates), np.shape(shares)[-1])))
    day, arm = np.indices(trials.shape)
    successes = rng.binomial(trials, np.outer(rates, 1 + lift * (arm[0] == 1)))
    columns = {"date": FIRST_DAY + day, "variant": ARMS[arm], "visitors": trials}
    log = pd.DataFrame({k: v.ravel() for k, v in (columns | {"conversions": successes}).items()})
    z_scores = [
        compute_mantel_haenszel_z(trials[:, [other, 1]], successes[:, [other, 1]])
        for other in range(trials.shape[1])
        if other != 1
    ]
    return log, np.mean(rates), min(z_scores)


def simulate_repeat_users(rng, lift, users, is_nested=True, is_revenue=False):
    user = rng.permutation(np.repeat(np.arange(users), rng.geometric(0.1, users)))
    arm = rng.integers(2, size=users)[user] if is_nested else rng.integers(2, size=len(user))
    reward = rng.random(len(user)) < rng.beta(1, 4, users)[user] * 0.6 * (1 + lift * arm)
    if is_revenue:
        reward = reward * rng.lognormal(-0.5, 1, len(user))
    log = pd.DataFrame({"user_id": user + 1000, "variant": ARMS[arm], "reward": reward * 1})
    means = np.bincount(arm, reward) / np.bincount(arm)
    influence = (2 * arm - 1) * (reward - means[arm]) / np.bincount(arm)[arm]
    return log, 0.12, (means[1] - means[0]) / np.linalg.norm(np.bincount(user, influence))


def simulate_user_totals(rng, lift):
    arm, impressions = rng.integers(2, size=400), rng.geometric(0.03, 400)
    clicks = rng.binomial(impressions, rng.beta(0.5, 4.5, 400) * 0.5 * (1 + lift * arm))
    columns = {"user_id": np.arange(1000, 1400), "variant": ARMS[arm], "impressions": impressions}
    trials = np.bincount(arm, impressions)
    means = np.bincount(arm, clicks) / trials
    error = np.linalg.norm((clicks - impressions * means[arm]) / trials[arm])
    return pd.DataFrame(columns | {"clicks": clicks}), 0.05, (means[1] - means[0]) / error


def simulate_revenue(rng, lift, sizes, buyers, sigma):
    arm = rng.permutation(np.repeat([0, 1], sizes))
    amount = rng.lognormal(-(sigma**2) / 2, sigma, len(arm)) * 50 * (1 + lift * arm)
    revenue = (rng.random(len(arm)) < buyers) * amount
    log = pd.DataFrame({"variant": ARMS[arm], "revenue": revenue})
    return log, 50 * buyers, compute_welch_z(revenue[arm == 0], revenue[arm == 1])


def simulate_normal(rng, lift, size, column="score"):
    arm = rng.permutation(np.repeat([0, 1], size))
    score = rng.normal(100 * (1 + lift * arm), 10 + 10 * arm)
    log = pd.DataFrame({"variant": ARMS[arm], column: score})
    return log, 100, compute_welch_z(score[arm == 0], score[arm == 1])


def simulate_targeting(rng, lift, share_of_b, rates, size=4000):
    """Each of two hidden groups has its own base rate, and its own probability of B."""
    group = rng.integers(2, size=size)
    probability = np.take(share_of_b, group)
    arm = (rng.random(size) < probability) * 1
    reward = (rng.random(size) < np.take(rates, group) * (1 + lift * arm)) * 1
    propensity = np.where(arm, probability, 1 - probability)
    log = pd.DataFrame({"arm": ARMS[arm], "reward": reward, "propensity": propensity})
    terms = (2 * arm - 1) * reward / propensity
    return log, np.mean(rates), terms.mean() / (terms.std() / size**0.5 or np.inf)


def simulate_thompson(rng, lift, has_propensity, arms=2, batches=40, batch=100):
    """Thompson sampling with a floor of 2% on each arm's probability."""
    means, (wins, pulls), rows = 0.1 * (1 + lift * (np.arange(arms) == 1)), np.zeros((2, arms)), []
    for _ in range(batches):
        leaders = rng.beta(1 + wins, 1 + pulls - wins, (200, arms)).argmax(axis=1)
        probability = 0.02 + (1 - 0.02 * arms) * np.bincount(leaders, minlength=arms) / 200
        arm = np.searchsorted(probability.cumsum()[:-1], rng.random(batch))
        reward = (rng.random(batch) < means[arm]) * 1
        wins, pulls = (
            wins + np.bincount(arm, reward, arms),
            pulls + np.bincount(arm, minlength=arms),
        )
        rows.append((arm, reward, probability[arm]))
    arm, reward, propensity = map(np.concatenate, zip(*rows, strict=True))
    log = pd.DataFrame({"arm": ARMS[arm], "reward": reward, "propensity": propensity})
    z = min(
        compute_welch_z(reward[arm == other], reward[arm == 1]) for other in {*range(arms)} - {1}
    )
    return log if has_propensity else log.drop(columns="propensity"), 0.1, z


def define_totals(shares, rates, lift, daily=4000):
    simulate = partial(simulate_totals, shares=shares, rates=rates, daily=daily)
    return Kind(simulate, lift, "Mantel-Haenszel")


def define_revenue(sizes, buyers, sigma, lift):
    return Kind(partial(simulate_revenue, sizes=sizes, buyers=buyers, sigma=sigma), lift, "Welch")


def ramp(first, last):
    return np.repeat([[1 - first, first], [1 - last, last]], 7, axis=0)


RISING = np.repeat([0.02, 0.06], 7)
KINDS = {
    "two arms, 4% rate": define_totals([0.5, 0.5], [0.04] * 7, 0.15),
    "five arms": define_totals([0.2] * 5, [0.04] * 7, 0.3),
    "rare events, 90/10": define_totals([0.9, 0.1], [0.004] * 2, 1.5),
    "60 rows an arm": define_totals([0.5, 0.5], [0.3], 0.75, daily=120),
    "ramp from 10% to 50%": define_totals(ramp(0.1, 0.5), RISING, 0.1),
    "ramp from 1% to 50%": define_totals(ramp(0.01, 0.5), RISING, 0.12),
    "120 repeat users": Kind(partial(simulate_repeat_users, users=120), 0.6, "clustered z"),
    "60 repeat users": Kind(partial(simulate_repeat_users, users=60), 0.65, "clustered z"),
    "users who see both arms": Kind(
        partial(simulate_repeat_users, users=200, is_nested=False), 0.35, "clustered z"
    ),
    "repeat users' revenue": Kind(
        partial(simulate_repeat_users, users=600, is_revenue=True), 0.5, "clustered z"
    ),
    "a row of totals a user": Kind(simulate_user_totals, 0.6, "delta method"),
    "propensities": Kind(
        partial(simulate_targeting, share_of_b=[0.1, 0.9], rates=[0.2, 0.03]), 0.45, "IPS z"
    ),
    "heavy weights, rare clicks": Kind(
        partial(simulate_targeting, share_of_b=[0.02, 0.9], rates=[0.04, 0.005]), 4, "IPS z"
    ),
    "Thompson sampling": Kind(partial(simulate_thompson, has_propensity=True), 0.6, "Welch"),
    "Thompson sampling, 3 arms": Kind(
        partial(simulate_thompson, has_propensity=True, arms=3), 0.6, "Welch"
    ),
    "Thompson sampling, no propensities": Kind(
        partial(simulate_thompson, has_propensity=False), 0.6, "Welch"
    ),
    "revenue, 100 buyers an arm": define_revenue([2000, 2000], 0.05, 1, 0.8),
    "revenue, 20 buyers, σ = 1.5": define_revenue([1000, 1000], 0.02, 1.5, 4),
    "revenue, 6 buyers, σ = 1.5": define_revenue([200, 200], 0.03, 1.5, 6),
    "revenue, σ = 2": define_revenue([5000, 5000], 0.05, 2, 1.5),
    "revenue, 90/10": define_revenue([4500, 500], 0.05, 1.5, 2),
    "normal, unequal spreads": Kind(partial(simulate_normal, size=40), 0.085, "Welch"),
    "5 rows an arm": Kind(partial(simulate_normal, size=5), 0.25, "Welch"),
}


def analyze(log, **options):
    return analyze_log(log, *split_options(options))


def measure_rates(kind, lift, log_count, seed):
    """The shares of logs with a winner, with B's mean and its lift covered, and with a winner by
    the standard test. With a lift, only B counts as a winner.
    """
    rng, outcomes = np.random.default_rng(seed), []
    for _ in range(log_count):
        log, mean, z = kind.simulate(rng, lift)
        analysis = analyze(log)
        names, truth = analysis.log.names, mean * (1 + lift)
        a, b = names.index("A"), names.index("B")
        contrasts = analysis.compare_with(a)
        is_lift_missed = contrasts.ratio_low[b] > 1 + lift or contrasts.ratio_high[b] < 1 + lift
        is_covered = analysis.low[b] <= truth <= analysis.high[b]
        if lift:
            wins, wins_standard = analysis.winner == b, z > 1.96
        else:  # among more than two equal arms, each wins as often as B
            wins = analysis.winner is not None
            wins_standard = abs(z) > 1.96 if len(names) == 2 else len(names) * (z > 1.96)
        outcomes.append((wins, is_covered, not is_lift_missed, wins_standard))
    return np.mean(outcomes, axis=0)
