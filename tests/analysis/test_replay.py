"""Off-policy evaluation on a log."""

import json

import numpy as np
import pandas as pd
import pytest
from checks import P_VALUE, assert_close
from scipy import stats

import tameshi as tm

FIRST_TIES = tm.UCB1(ties="first")


def create_log(rows, means, probabilities=None, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = np.broadcast_to(
        1 / len(means) if probabilities is None else probabilities, (rows, len(means))
    )
    arm = (rng.random((rows, 1)) > probabilities.cumsum(1)[:, :-1]).sum(1)
    reward = (rng.random(rows) < np.take(means, arm)).astype(int)
    return pd.DataFrame(
        {"arm": arm, "reward": reward, "propensity": probabilities[np.arange(rows), arm]}
    )


def test_a_fixed_arm_matches_its_rows():
    log = pd.DataFrame({"arm": list("ABAA"), "reward": [1, 0, 0, 1]})
    rows = tm.replay(log, [tm.Fixed("A"), tm.Greedy(ties="first")]).summary()
    assert rows.matched.tolist() == [3, 3]
    assert rows.value.tolist() == pytest.approx([2 / 3, 2 / 3])


def test_weighting_corrects_unequal_propensities(tameshi):
    pd.DataFrame({"a": list("AAAAAAAAAB"), "r": [0] * 9 + [1], "p": [0.9] * 9 + [0.1]}).to_csv(
        "log.csv"
    )
    printed = tameshi("replay log.csv --arm a --reward r --propensity p --policy random --json")
    (actual,) = json.loads(printed)["policies"]
    assert (actual["ips"], actual["snips"], actual["value"]) == pytest.approx((0.5, 0.5, 0.5))
    assert actual["effective_sample_size"] == pytest.approx(100 / (9 * (5 / 9) ** 2 + 25))


def test_replay_matches_a_reference_loop():
    log = create_log(3000, [0.2, 0.5, 0.4])
    pulls, wins = np.zeros((2, 3))
    for arm, reward in zip(log.arm, log.reward, strict=True):
        index = wins / pulls + np.sqrt(2 * np.log(pulls.sum()) / pulls) if pulls.all() else -pulls
        if index.argmax() == arm:
            pulls[arm] += 1
            wins[arm] += reward
    row = tm.replay(log, FIRST_TIES).summary().iloc[0]
    assert (row.matched, row.value) == (pulls.sum(), pytest.approx(wins.sum() / pulls.sum()))


@pytest.mark.parametrize("is_uniform", [True, False])
def test_estimates_are_unbiased_and_their_intervals_cover(is_uniform):
    means, policies = [0.3, 0.6, 0.4], [tm.EpsilonGreedy(0.1), tm.Fixed(weights=[1, 1, 2])]
    truth = (
        1
        - tm.simulate(tm.Bernoulli(means), policies, steps=150, runs=20_000).summary().regret / 150
        - 0.4
    )
    drifting = np.linspace([0.7, 0.15, 0.15], [0.2, 0.2, 0.6], 1500)
    options = {} if is_uniform else {"propensity": "propensity"}
    logs = (create_log(1500, means, None if is_uniform else drifting, seed) for seed in range(80))
    actual = [tm.replay(log, policies, steps=150, **options).summary() for log in logs]
    value, low, high = (
        np.array([each[name] for each in actual]) for name in ("value", "low", "high")
    )
    assert_close(value.mean(0), truth, stats.sem(value))
    for misses in ((truth.values < low) | (truth.values > high)).sum(0):
        assert stats.binomtest(misses, 80, 0.05, alternative="greater").pvalue > P_VALUE


def test_an_exhausted_log_is_reported():
    replay = tm.replay(create_log(10, [0.5, 0.5]), FIRST_TIES, steps=100)
    row = replay.summary().iloc[0]
    assert row[["value", "low", "high", "matched"]].notna().all()
    assert f"{row.matched:.0f} rows matched, of 100 steps asked" in " ".join(replay.findings())


def test_an_arms_name_takes_precedence_over_its_index():
    log = pd.DataFrame({"item": [1, 2, 1, 2], "click": [1, 0, 1, 0]})
    assert tm.replay(log, tm.Fixed(1)).summary().value.item() == 1


@pytest.mark.parametrize(
    ("log", "policy", "message"),
    [
        (
            create_log(2000, [0.1, 0.1], np.linspace([0.9, 0.1], [0.1, 0.9], 2000)).drop(
                columns="propensity"
            ),
            "ucb1",
            "shares change",
        ),
        (create_log(2000, [0.1, 0.1]).sort_values("arm"), "ucb1", "sorted by arm"),
        (
            create_log(2000, [0.1, 0.1]).sort_values("reward", kind="stable"),
            "ucb1",
            "sorted by reward",
        ),
        (create_log(50, [0.1, 0.1]), "oracle", "oracle needs the true means"),
        (
            create_log(50, [0.5, 0.5]).assign(reward=lambda log: 2.5 * log.reward),
            "kl-ucb",
            "from 0 to 2.5",
        ),
        (pd.DataFrame({"ad": ["A"], "views": [9], "clicks": [2]}), "random", "a row an event"),
    ],
)
def test_an_unsuitable_log_or_policy_is_rejected(log, policy, message):
    with pytest.raises(tm.InputError, match=message):
        tm.replay(log, policy)


def test_a_propensity_must_be_a_positive_probability():
    log = create_log(5, [0.5, 0.5]).assign(propensity=[0.5, 0.5, 0, 0.5, 0.5])
    with pytest.raises(tm.InputError, match="row 3, propensity: '0' should be above 0"):
        tm.replay(log, "random", propensity="propensity")


def test_a_constant_uneven_split_replays_without_propensities():
    log = create_log(4000, [0.2, 0.5], [0.75, 0.25])
    inferred, given = (
        tm.replay(each, [tm.Random(), tm.UCB1()]).summary()
        for each in (log[["arm", "reward"]], log)
    )
    assert inferred.value["random"] == pytest.approx(log.groupby("arm").reward.mean().mean())
    assert_close(inferred.value, given.value, (given.high - given.low) / 4 / 4)


def test_a_sorted_log_with_times_replays_in_order_of_time():
    log = create_log(3000, [0.2, 0.5]).assign(
        time=pd.date_range("2026-05-01", periods=3000, freq="min")
    )
    in_order, by_arm = (
        tm.replay(each, FIRST_TIES).summary() for each in (log, log.sort_values("arm"))
    )
    assert by_arm.equals(in_order)


def test_the_false_positive_rate_over_many_policies_is_at_most_nominal():
    policies = tm.Fixed(list(range(34)))
    false_alarms = sum(
        bool(tm.replay(create_log(5000, [0.02] * 34, seed=seed), policies).better)
        for seed in range(30)
    )
    assert stats.binomtest(false_alarms, 30, 0.05, alternative="greater").pvalue > 0.05
    assert tm.replay(create_log(5000, [0.02] * 33 + [0.15]), policies).better == ["fixed (arm=33)"]
