"""Paired comparison, and tuning."""

import json

import numpy as np
import pytest
from checks import assert_close
from scipy import stats

import tameshi as tm

ARMS = tm.Bernoulli(arms=5)


@pytest.fixture(scope="module")
def result():
    policies = [tm.EpsilonGreedy([0.05, 0.051]), tm.Random(), tm.Thompson()]
    return tm.simulate(ARMS, policies, steps=500, runs=300)


def test_intervals_are_paired_and_corrected_for_every_pair(result):
    rows, regret = tm.compare(result).summary(), result.data.run_regret
    assert len(rows) == 6
    for (first, second), row in rows.iterrows():
        test = stats.ttest_rel(regret.sel(policy=second), regret.sel(policy=first))
        assert (row.low, row.high) == pytest.approx(test.confidence_interval(1 - 0.05 / 6))
        assert row.is_clear == (test.pvalue < 0.05 / 6)


def test_findings_name_the_leader_and_the_baseline(result):
    assert tm.compare(result).findings()[0].startswith("thompson earns")
    *_, worse, close = tm.compare(result, against=0).findings()
    assert worse.startswith("random earns")
    assert " less than epsilon-greedy (epsilon=0.05)" in worse
    assert close.endswith("cannot be told apart from epsilon-greedy (epsilon=0.051) at 300 runs.")


def test_the_family_wise_error_rate_is_at_most_nominal():
    data, seeds = tm.simulate(ARMS, [tm.Random()] * 4, steps=5, runs=50).data, 200
    rng, false_positives = np.random.default_rng(0), 0
    for _ in range(seeds):
        data["run_regret"].values = rng.normal(size=(4, 50)) + 5 * rng.normal(size=50)
        false_positives += tm.compare(tm.Result(data)).summary().is_clear.any()
    assert stats.binomtest(false_positives, seeds, 0.05, alternative="greater").pvalue > 1e-4


def test_the_bad_case_is_the_fifth_percentile():
    row = tm.simulate(tm.Gaussian([1.0]), [tm.Random()], steps=100, runs=4000).summary().iloc[0]
    truth = stats.norm(100, 10)
    error = np.sqrt(0.05 * 0.95 / 4000) / truth.pdf(truth.ppf(0.05))
    assert_close(row.total_reward_p5, truth.ppf(0.05), error)


def test_runs_are_added_until_the_precision_is_reached(result):
    precise = tm.compare(result, precision=1.5)
    rows = precise.summary()
    assert 0.75 < (rows.high - rows.difference).max() <= 1.5
    assert (precise.result.data.run_regret[:, :300] == result.data.run_regret).all()
    assert (
        "not reached in 400 runs"
        in tm.compare(result, precision=0.01, most_runs=400).findings()[-1]
    )


def test_one_run_or_one_policy():
    one = tm.compare(tm.simulate(ARMS, [tm.Random(), tm.Thompson()], steps=50, runs=1))
    assert one.findings()[0].endswith("at 1 run.")
    assert one.describe()["comparisons"][0]["low"] is None
    with pytest.raises(tm.InputError, match="policy: should be at least two"):
        tm.compare({"problem": ARMS, "policy": "random", "steps": 5})


def test_tuning_finds_the_best_of_a_full_sweep_and_scores_it_on_other_runs():
    sizes = {"steps": 500, "runs": 1000}
    tuning = tm.tune(ARMS, tm.EpsilonGreedy(0.9), search={"epsilon": (0.001, 1)}, **sizes)
    candidates = [tuning.best, tm.EpsilonGreedy(np.geomspace(0.001, 1, 20))]
    regrets = tm.simulate(
        ARMS, candidates, **sizes | {"runs": 4000, "seed": 9}
    ).data.run_regret.values
    gaps = regrets[0] - regrets[1:][regrets[1:].mean(1).argmin()]
    assert_close(max(gaps.mean(), 0), 0, stats.sem(gaps))

    fresh = tm.simulate(ARMS, [tuning.best], **sizes).summary().regret.item()
    assert tuning.describe()["fresh"]["regret"] == fresh != tuning.summary().regret[tuning.point]
    assert tuning.summary().runs.min() * 20 < tuning.summary().runs.max()  # poor ones stop early


def test_a_tuned_schedule_matches_a_reference_one_on_a_hundred_arms():
    arms = tm.Bernoulli(0.255 + 0.005 * np.arange(100))
    tuned = tm.tune(arms, tm.EpsilonGreedy(), steps=5000, runs=256).best
    both = tm.simulate(arms, [tuned, tm.EpsilonGreedy(1, 0.99)], steps=5000, runs=2000, seed=3)
    gaps = np.subtract(*both.data.run_regret.values)
    assert_close(max(gaps.mean(), 0), 0, stats.sem(gaps))


def test_lists_integers_and_user_parameters_are_searched():
    @tm.index_policy
    def bonus(mean, pulls, c=30.0):
        return mean + c / pulls

    sizes = {"steps": 200, "runs": 64}
    assert tm.tune(ARMS, bonus, **sizes).best.c < 5
    assert tm.tune(ARMS, tm.EpsilonGreedy([0.9, 0.1, 0.5]), **sizes).best.epsilon == 0.1
    explore = tm.tune(ARMS, tm.ExploreThenCommit(1), **sizes).best.explore
    assert type(explore) is int
    assert 5 < explore < 100
    edge = tm.tune(ARMS, tm.UCB1(), search={"alpha": (1, 3)}, **sizes)
    assert edge.findings()[-1] == "alpha is at the end of its range; try a wider one."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--policy thompson", "search: thompson has no default parameters"),
        ("--policy ucb1 --search alpah", "did you mean 'alpha'"),
        ("--policy ucb1 --search alpha=3..1", "search.alpha: should be a range from low to high"),
        ("--policy epsilon-greedy --search epsilon=0..2", "search.epsilon: should be less than"),
        ("--policy ucb1 --policy softmax", "policy: should be one policy"),
        ("", "policy: is missing"),
    ],
)
def test_an_invalid_search_is_reported(tameshi, options, message):
    assert message in tameshi(f"tune --arms 3 --steps 50 {options}", status=2)


def test_the_command_compares_a_saved_result(tameshi, result):
    result.save("saved/result.nc")
    found = json.loads(tameshi("compare saved --against random --json"))["comparisons"]
    assert [(pair["second"], pair["is_clear"]) for pair in found] == [("random", True)] * 3
