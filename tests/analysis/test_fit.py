"""What a log says of its arms, and the problem that is made of it."""

import json

import numpy as np
import pandas as pd
import pytest
from checks import SIGMAS, assert_close
from scipy import special, stats

import tameshi as tm


def totals(trials, successes):
    names = [f"ad {index}" for index in range(len(successes))]
    return pd.DataFrame({"ad": names, "trials": trials, "successes": successes})


def test_intervals_are_wilsons_and_students():
    row = tm.fit(totals(300, [0, 7]), confidence=0.9).summary().iloc[1]
    assert (row.low, row.high) == pytest.approx(
        stats.binomtest(7, 300).proportion_ci(0.9, "wilson")
    )
    sales = [23.0, 29, 24, 20, 32]
    row = tm.fit(pd.DataFrame({"A": sales, "B": sales[::-1]})).summary().iloc[0]
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(sales, 0).confidence_interval())


@pytest.mark.parametrize("seed", range(4))
def test_equal_arms_give_almost_no_expected_gain(seed):
    clicks = np.random.default_rng(seed).binomial(300, 0.005, 34)
    fit = tm.fit(totals(300, clicks))
    rows = tm.simulate(fit.problem, [tm.Random(), tm.Oracle()], steps=2000, runs=400).summary()
    even, best = rows.reward_per_step
    assert even == pytest.approx(clicks.mean() / 300, rel=0.1)
    assert best - even < (0.027 - 0.005) / 5  # a fifth of what a flat prior makes up


def test_pooling_preserves_large_differences():
    rows = tm.fit(totals(20_000, [200, 400, 6000])).summary()
    assert_close(rows.pooled, rows["mean"], (rows.high - rows.low) / 4 / SIGMAS)
    assert rows.chance_best.tolist() == [0, 0, 1]


def test_draws_match_the_posterior_from_numerical_integration():
    n, wins = np.array([400, 300, 900, 150]), np.array([8, 15, 22, 9])
    rate = (wins.sum() + 0.5) / (n.sum() + 1)
    mean = np.linspace(0.0005, 0.5, 2000)[:, None, None]
    spread = stats.halfcauchy(0, 0.1).ppf(np.linspace(0.001, 0.999, 500))[:, None]
    strength = 1 / (spread**2 * rate * (1 - rate))
    a, b = strength * mean, strength * (1 - mean)
    fit = (special.betaln(a + wins, b + n - wins) - special.betaln(a, b)).sum(2, keepdims=True)
    weight = np.exp(fit - fit.max()) / np.sqrt(mean * (1 - mean))
    first = (a + wins) / (strength + n)
    second = first * (a + wins + 1) / (strength + n + 1)
    centre, square = ((weight * each).sum((0, 1)) / weight.sum() for each in (first, second))
    std = np.sqrt(square - centre**2)

    problem = tm.FittedRates(trials=n, successes=wins)
    for draws in (
        problem.get_true_means(0, np.arange(20_000)),
        problem.sample_posterior_means(20_000),
    ):
        # The population's mean is integrated out approximately, to within a tenth of a deviation.
        assert (abs(draws.mean(0) - centre) < 0.1 * std).all()
        np.testing.assert_allclose(draws.std(0), std, rtol=0.1)


def test_intervals_of_amounts_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        truth = rng.normal(50, 2, 5)
        rows = tm.fit(pd.DataFrame(rng.normal(truth, 10, (80, 5)), columns=list("ABCDE"))).summary()
        covered.append(((rows.pooled_low < truth) & (truth < rows.pooled_high)).mean())
    assert_close(np.mean(covered), 0.95, stats.sem(covered))


@pytest.mark.parametrize("successes", [[0, 0], [50, 50], [0, 50], [3]])
def test_extreme_logs_give_rates(successes):
    draws = tm.fit(totals(50, successes)).problem.get_true_means(0, np.arange(2000))
    assert ((draws >= 0) & (draws <= 1)).all()
    np.testing.assert_allclose(draws.mean(0), np.divide(successes, 50), atol=0.03)


def test_an_experiment_names_a_log_and_its_result_stands_alone(tameshi, tmp_path):
    (tmp_path / "study").mkdir()
    totals(500, [5, 20]).rename(columns={"successes": "sold"}).to_csv("study/ads.csv")
    (tmp_path / "study/test.toml").write_text(
        'steps = 100\nruns = 50\n[problem]\nkind = "log"\npath = "ads.csv"\nreward = "sold"\n'
        '[[policy]]\nkind = "thompson"\n'
    )
    assert "'sold' is the reward" in tameshi("run study/test.toml --out here --figure regret")
    arms = json.loads(tameshi("fit study/ads.csv --json --out here"))["arms"]
    assert [(arm["name"], arm["pulls"], arm["mean"]) for arm in arms] == [
        ("ad 0", 500, 0.01),
        ("ad 1", 500, 0.04),
    ]
    (tmp_path / "study/ads.csv").unlink()
    saved = tm.load("here/result.nc")
    assert tm.run(saved.experiment) == saved
    assert saved.data.run_best_mean.std() > 0.005


def test_a_high_confidence_is_met_and_shown_as_it_is():
    shown = tm.fit(totals([10_000] * 2, [100, 900]), confidence=0.995)
    assert shown.winner == "ad 1"
    assert "99.5% interval" in shown._repr_html_()
