"""A log gives the right winner, or none."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checks import P_VALUE, assert_close
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated_logs import KINDS, analyze, measure_rates

import tameshi as tm
from tameshi.logs.inference.direction import should_minimize

CASES = Path(__file__).parents[1] / "data" / "inference"
Z_OF_COMPARISONS = stats.norm.isf(0.045 / 2)


def create_totals(
    trials, successes, names="ABCDE", headings=("variant", "visitors", "conversions")
):
    columns = [*names][: len(successes)], trials, successes
    return pd.DataFrame(dict(zip(headings, columns, strict=True)))


def create_events(column="revenue", **rewards):
    rows = [(arm, each) for arm, values in rewards.items() for each in values]
    return pd.DataFrame(rows, columns=["variant", column])


def get_z(row):
    return row.difference / (row.difference_high - row.difference_low) * 2 * Z_OF_COMPARISONS


def test_a_ramp_up_is_compared_within_days():
    fit = tm.fit(CASES / "ramp-up.csv")
    rows = fit.summary()
    assert rows["mean"]["B"] > rows["mean"]["A"]
    assert rows.estimate.tolist() == pytest.approx([0.040, 0.036])
    assert (fit.winner, rows.lift["B"]) == ("A", pytest.approx(-0.1))
    assert get_z(rows.loc["B"]) == pytest.approx(-3.61, abs=0.05)  # Cochran, Mantel and Haenszel
    assert "sample-ratio" not in fit.checks
    assert (fit.problem.get_true_means(0, np.arange(500)) @ [1, -1] > 0).mean() > 0.99


def test_rows_are_ordered_by_time_and_not_by_the_file():
    log = pd.read_csv(CASES / "ramp-up.csv").sort_values(["variant", "conversions"])
    assert tm.fit(log).summary().estimate.tolist() == pytest.approx([0.040, 0.036])


def test_repeat_users_are_clustered():
    fit, naive = (tm.fit(CASES / "repeat-users.csv", unit=unit) for unit in (None, ""))
    assert (fit.winner, fit.summary().chance_best["B"] < 0.9) == (None, True)
    assert get_z(fit.summary().loc["B"]) == pytest.approx(1.27, abs=0.08)  # less, for few clusters
    assert get_z(naive.summary().loc["B"]) == pytest.approx(3.32, abs=0.03)


def test_a_sample_ratio_mismatch_withholds_the_winner():
    fit = tm.fit(CASES / "sample-ratio.csv")
    (check,) = (each for each in fit.describe()["checks"] if each["name"] == "sample-ratio")
    assert check["p_value"] == pytest.approx(stats.chisquare([64648, 70072]).pvalue)
    assert (fit.winner, check["passed"]) == (None, False)
    assert "sample ratio mismatch" in fit.findings()[0]
    assert fit.summary().next_share.tolist() == [0.5, 0.5]
    assert tm.fit(CASES / "sample-ratio.csv", split={"B": 52, "A": 48}).winner == "B"


@pytest.mark.parametrize(
    ("log", "options", "passed"),
    [
        (create_totals([50_100, 49_900], [500, 700]), {}, True),
        (create_totals([34_000, 33_000, 33_000], [300, 300, 500]), {}, True),
        (create_totals([90_000, 10_000], [900, 150]), {}, None),
        (create_totals([40_000, 30_000, 30_000], [400, 300, 500]), {}, None),
        (
            create_totals([52_000, 48_000], [500, 700], headings=("ad", "impressions", "clicks")),
            {},
            None,
        ),
        (create_totals([88_000, 12_000], [900, 150]), {"split": [90, 10]}, False),
        (create_totals([26_000, 26_000, 26_000, 23_000], [260] * 4), {}, False),
    ],
)
def test_only_a_planned_split_is_checked(log, options, passed):
    assert tm.fit(log, **options).checks.get("sample-ratio") is passed


def test_the_sample_ratio_counts_users_and_users_in_both_arms_are_noticed():
    user = np.repeat(np.arange(1000, 1400), [5, 6] * 200)
    log = pd.DataFrame({"user_id": user, "variant": np.where(user % 2, "B", "A")})
    log["clicked"] = np.random.default_rng(0).integers(2, size=len(log))
    assert tm.fit(log).checks == dict.fromkeys(
        ["sample-ratio", "multiple-exposures", "sample-size"], True
    )
    log.loc[log.drop_duplicates("user_id", keep="last").index[:40], "variant"] = "B"
    assert tm.fit(log).checks["multiple-exposures"] is False


def test_propensities_are_used_without_being_named():
    fit = tm.fit(CASES / "propensity.csv")
    assert fit.summary()["mean"].tolist() == pytest.approx([0.182, 0.076])
    assert fit.summary().estimate.tolist() == pytest.approx([0.11, 0.14])
    replay = tm.replay(CASES / "propensity.csv", tm.Fixed(["A", "B"]))
    assert replay.summary().value.tolist() == pytest.approx([0.11, 0.14])


def test_a_cost_is_minimised_everywhere():
    fit = tm.fit(CASES / "cost.csv")
    assert (fit.winner, tm.fit(CASES / "cost.csv", minimize=False).winner) == ("A", "B")
    assert fit.summary().loc["A", ["chance_best", "pooled"]].tolist() == pytest.approx(
        [1, 11], rel=0.01
    )
    problem = {"kind": "log", "path": str(CASES / "cost.csv")}
    assert tm.simulate(problem, "oracle", steps=3, runs=2).data.pulls[0, -1, 0] == 3
    events = pd.read_csv(CASES / "cost.csv").sample(frac=1, random_state=0, ignore_index=True)
    assert tm.replay(events, tm.Fixed(["A", "B"])).better == ["fixed (arm=A)"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("cost latency_ms BounceRate page_load_time is_churned errors 解約 応答時間", True),
        ("revenue clicks converted costume_sales delayed_conversions returning_visits 購入", False),
        ("duration_s time_spent price cost_savings no_error 滞在時間", None),
    ],
)
def test_a_metrics_name_gives_its_direction_or_a_question(names, expected):
    for name in names.split():
        if expected is None:
            with pytest.raises(tm.InputError, match="--minimize"):
                should_minimize(name, None)
        else:
            assert should_minimize(name, None) is expected, name


@pytest.mark.parametrize(
    "log",
    [
        create_events(A=[5, 5], B=[7, 7]),
        create_events(A=[5, 9, 2, 4], B=[30]),
        create_events(A=[0] * 200, B=[0] * 192 + [12.5, 40, 8, 19, 33, 21, 60, 9]),
        create_totals([8, 8], [0, 8]),
    ],
)
def test_a_handful_of_rows_names_no_winner(log):
    fit = tm.fit(log)
    assert (fit.winner, fit.checks["sample-size"]) == (None, False)
    assert not (fit.summary().low >= fit.summary().high).any()


def test_an_arm_without_traffic_stays_as_unknown():
    printed = tm.fit(create_totals([0, 1], [0, 1])).describe()
    first, second = json.loads(json.dumps(printed, allow_nan=False))["arms"]
    assert (first["pulls"], first["estimate"], second["lift"], printed["winner"]) == (
        0,
        None,
        None,
        None,
    )
    assert_close(second["chance_best"], 0.5, 0.02)
    assert tm.fit(create_totals([900, 900], [0, 40])).describe()["arms"][1]["lift"] is None


def test_arms_that_never_ran_together_are_not_compared():
    log = create_totals([5000] * 4, [100, 110, 300, 310], "AABB")
    fit = tm.fit(log.assign(date=pd.date_range("2026-05-01", periods=4)))
    assert (fit.winner, fit.checks["overlap"]) == (None, False)


def test_lift_is_against_the_control_with_the_usual_interval():
    log = create_totals([10**6] * 3, [52_000, 50_000, 55_000], ["New", "Control", "Other"])
    rows, error = tm.fit(log).summary(), np.sqrt(0.948 / 52_000 + 0.95 / 50_000)
    expected = 1.04 * np.exp(np.array([0, -1, 1]) * Z_OF_COMPARISONS * error) - 1  # Katz
    assert rows.loc["New", ["lift", "lift_low", "lift_high"]].tolist() == pytest.approx(
        expected, abs=1e-5
    )
    fit = tm.fit(log, control="new", exclude="Other")
    assert fit.summary().lift.to_dict() == pytest.approx({"New": 0, "Control": 1 / 1.04 - 1})


def test_expected_loss_is_that_of_the_posterior():
    fit = tm.fit(create_totals([10**6] * 2, [50_000, 50_000]))
    draws = fit.problem.get_true_means(0, np.arange(20_000))
    error = np.std(draws @ [1, -1])
    assert_close(fit.summary().expected_loss, np.maximum(draws @ [1, -1], 0).mean(), error / 100)
    assert fit.summary().next_share.sum() == pytest.approx(1)


def test_the_days_still_needed_give_the_textbook_sample_size():
    days = pd.date_range("2026-05-01", periods=5).repeat(2)
    fit = tm.fit(create_totals([2000] * 10, [100, 108] * 5, "AB" * 5).assign(date=days))
    per_arm = (2.005 + 0.8416) ** 2 * (0.05 * 0.95 + 0.054 * 0.946) / 0.004**2
    # Comparisons are at α = 0.045, and Newcombe's interval is within 1% of Wald's here.
    assert fit.more_pulls + 20_000 == pytest.approx(2 * per_arm, rel=0.02)
    assert fit.more_days == np.ceil(fit.more_pulls / 4000)
    history = fit.lift_over_time().xs("B", level="name")
    assert history.index.tolist() == days.unique().tolist()
    assert history.lift.tolist() == pytest.approx([0.08] * 5)
    assert history.lift_high.is_monotonic_decreasing
    assert fit.plot().axes[1].lines[0].get_ydata().tolist() == pytest.approx([0.08] * 5)


def test_segments_are_corrected_for_their_number():
    def create_log(segment_count):
        log = create_totals(
            [5000] * 2 * segment_count,
            [250, 303] + [250] * 2 * (segment_count - 1),
            "AB" * segment_count,
        )
        return log.assign(device=np.repeat([f"type {n}" for n in range(segment_count)], 2))

    alone, among_five = (
        tm.fit(create_log(n), segment="device").describe()["segments"] for n in (1, 5)
    )
    assert (alone["type 0"]["winner"], among_five["type 0"]["winner"]) == ("B", None)
    assert among_five["type 0"]["arms"][1]["lift"] == pytest.approx(303 / 250 - 1)


def test_sequential_intervals_survive_daily_looks():
    rng, stops = np.random.default_rng(0), []
    for _ in range(40):
        successes = rng.binomial(1000, 0.1, (12, 2)).cumsum(axis=0)
        logs = (create_totals(1000 * day, each) for day, each in enumerate(successes, 1))
        stops.append(any(analyze(log, sequential=True).winner is not None for log in logs))
    assert stats.binomtest(sum(stops), 40, 0.05, alternative="greater").pvalue > 0.05
    log = create_totals([10**4] * 2, [1000, 1105])
    assert (analyze(log).winner, analyze(log, sequential=True).winner) == (1, None)


@pytest.mark.parametrize("kind", KINDS)
def test_false_winners_are_rare_and_intervals_cover(kind):
    """`benchmarks/inference.py` measures these precisely. This catches a method that is wrong."""
    count = 100
    false_winners, mean_coverage, lift_coverage, _ = measure_rates(KINDS[kind], 0, count, seed=0)
    for share in (false_winners, 1 - mean_coverage, 1 - lift_coverage):
        test = stats.binomtest(round(share * count), count, 0.05, alternative="greater")
        assert test.pvalue > P_VALUE


@given(st.lists(st.tuples(st.integers(0, 3000), st.floats(0, 1)), min_size=2, max_size=4))
def test_minimising_failures_is_maximising_successes(arms):
    trials = np.array([count for count, _ in arms]) + np.arange(len(arms))
    successes = (trials * [rate for _, rate in arms]).round().astype(int)
    columns = {"arm": "variant", "trials": "visitors", "reward": "conversions"}
    direct = tm.fit(create_totals(trials, successes), **columns)
    mirrored = tm.fit(create_totals(trials, trials - successes), minimize=True, **columns)
    assert direct.winner == mirrored.winner
    np.testing.assert_allclose(direct.summary().low, 1 - mirrored.summary().high, atol=1e-9)


@pytest.mark.parametrize(("lang", "start"), [("en", "A wins: "), ("ja", "勝者は A です")])
def test_the_first_line_is_the_decision(tameshi, lang, start):
    first_line = tameshi(f"fit {CASES}/ramp-up.csv --lang {lang} --out here").splitlines()[0]
    assert first_line.startswith(start)
    assert "+11.1%" in first_line


def test_the_commands_take_the_options(tameshi):
    for name, rewards in {"old": [9, 12] * 30, "new": [4, 8] * 30, "other": [1, 2]}.items():
        pd.DataFrame({"duration": rewards}).to_csv(f"{name}.csv", index=False)
    command = "fit old.csv new.csv other.csv --exclude other --split 1,1 --json"
    assert "--minimize" in tameshi(command, status=2)
    assert json.loads(tameshi(f"{command} --minimize"))["winner"] == "new"
    printed = json.loads(tameshi(f"{command} --maximize --control new"))
    assert (printed["winner"], printed["control"]) == ("old", "new")
