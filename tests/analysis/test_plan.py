"""Planning a test, and its stopping rule."""

import numpy as np
import pandas as pd
import pytest
from checks import P_VALUE, assert_close
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tameshi as tm
from tameshi.analysis.stopping import _compute_log_evidence, find_stopping_days

RATES = [0.01, 0.02, 0.03]
probability = st.floats(0.01, 0.99)


@given(st.integers(0, 30), st.integers(0, 30), probability, probability, probability)
def test_the_daily_e_value_has_mean_at_most_one_under_the_null(n_a, n_b, p, q, rate):
    s_a, s_b = (each.reshape(-1, 1) for each in np.mgrid[: n_a + 1, : n_b + 1])
    probabilities = stats.binom.pmf(s_a, n_a, min(p, q)) * stats.binom.pmf(s_b, n_b, max(p, q))
    assert (
        probabilities * np.exp(_compute_log_evidence(n_a, s_a, n_b, s_b, rate))
    ).sum() <= 1 + 1e-9


def test_daily_peeking_controls_the_type_1_error_unlike_a_z_test():
    trials = np.full((2000, 200, 2), 500)
    wins = np.random.default_rng(0).binomial(trials, 0.1)
    declared_count = np.count_nonzero(find_stopping_days(trials, wins, 0.1, 0.05)[0])
    assert declared_count > 0
    assert stats.binomtest(declared_count, 2000, 0.05, alternative="greater").pvalue > P_VALUE
    z = np.diff(wins.cumsum(1)) / np.sqrt(2 * 0.09 * trials.cumsum(1)[..., :1])
    assert (abs(z) > 1.96).any(axis=1).mean() > 0.3


@pytest.fixture(scope="module")
def plan():
    policies = [tm.Thompson(), tm.Fixed(2)]
    return tm.plan(RATES, visitors=1000, days=20, delay=2, runs=400, policies=policies)


def test_gains_are_those_of_the_same_simulation(plan):
    rows = plan.summary()
    same = tm.run(plan.experiment).summary()
    assert (same.index == rows.index).all()
    np.testing.assert_allclose(rows.conversions, same.total_reward)
    np.testing.assert_allclose(rows.gain, same.regret.iloc[0] - same.regret, atol=1e-9)
    assert_close(rows.gain["fixed (arm=2)"], 20_000 * 0.01, same.regret_std.iloc[0] / 20)
    assert (plan.experiment["batch"], plan.experiment["delay"]) == (1000, 2000)


def test_an_even_splits_stopping_days_match_a_reference_loop(plan):
    rng, days = np.random.default_rng(1), []
    for _ in range(400):
        trials = rng.multinomial(1000, [1 / 3] * 3, 18)
        decision = tm.first_winner(trials, rng.binomial(trials, RATES), rate=0.02)
        days.append(decision[0] + 2 if decision else np.inf)
    for day in (2, 10, 20):
        share, expected = plan.decided_by_day["even split"][day], np.mean(np.less_equal(days, day))
        assert_close(share, expected, np.sqrt(2 * expected * (1 - expected) / 400))
    even = plan.summary().loc["even split"]
    days_saved = plan.decided_by_day["even split"][:-1].sum()
    assert even.gain_if_stopped == pytest.approx(days_saved * 1000 * 0.01, rel=0.02)


def test_false_winners_are_rare_and_an_untried_arm_is_never_beaten(plan):
    rows = plan.summary()
    assert (rows.false_winner <= 0.05).all()
    assert (rows.wrong_winner <= 0.05).all()
    assert rows.decided["fixed (arm=2)"] == 0
    assert plan.describe()["policies"][2]["median_days"] is None


def test_a_logs_uncertainty_propagates_to_the_plan():
    log = pd.DataFrame({"ad": ["A", "B"], "views": [300, 300], "clicks": [6, 7]})
    delay = {"kind": "exponential", "mean": 1.5}
    plan = tm.plan(log, visitors=500, days=6, delay=delay, runs=200, policies=tm.Thompson())
    assert plan.summary().gain_p5["thompson"] < 0 < plan.summary().gain["thompson"]
    assert plan.experiment["delay"]["mean"] == 750
    assert "'clicks' is the reward" in plan.findings()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rates 1,2,3 --days 5", "rates[1]: should be less than or equal to 1"),
        ("--rates 0.1 --days 5", "rates: should be of 2 to"),
        ("--rates 1%,2% --days 0", "days: should be greater"),
        ("--rates 1%,2% --days 5 --delay -1", "delay: should be greater"),
        ("--days 5", "give either a log or --rates"),
    ],
)
def test_an_invalid_plan_is_reported(tameshi, options, message):
    assert message in tameshi(f"plan --visitors 100 {options}", status=2)


def test_required_days_is_the_textbook_sample_size_plus_the_delay():
    plan = tm.plan([0.01, 0.02, 0.025], visitors=3000, days=2, delay=2, runs=2, policies="thompson")
    per_arm = (1.96 + 0.8416) ** 2 * (0.02 * 0.98 + 0.025 * 0.975) / 0.005**2
    assert plan.describe()["required_days"] == np.ceil(3 * per_arm / 3000 + 2)


def test_a_plan_for_revenue_keeps_its_risk_and_decides():
    plan = tm.plan([2, 2.6], std=[10, 14], visitors=2000, days=20, runs=400, policies="thompson")
    even = plan.summary().loc["even split"]
    assert (plan.summary().false_winner < 0.05).all()
    assert (even.decided > 0.9, even.wrong_winner) == (True, 0)
    assert even.conversions == pytest.approx(2.3 * 40_000, abs=4 * 12.2 * 200 / 20)
    assert plan.required_days == np.ceil(2 * (1.96 + 0.8416) ** 2 * 296 / 0.36 / 2000)
