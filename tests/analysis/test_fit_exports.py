"""Exports that would give a wrong winner if their rows were simply summed."""

import numpy as np
import pandas as pd
import pytest

import tameshi as tm


@pytest.fixture
def fit_text(tmp_path):
    def fit(text, **options):
        (tmp_path / "log.csv").write_text(text.replace(" / ", "\n"), "utf-8")
        result = tm.fit(tmp_path / "log.csv", **options)
        assert len(result.findings("ja")) == len(result.findings())
        return result

    return fit


def test_a_users_totals_are_clustered_like_their_events():
    rng, arm = np.random.default_rng(0), np.resize(["A", "B"], 200)
    clicks = rng.binomial(30, rng.beta(0.3, 3, 200))
    users = pd.DataFrame({"user_id": [f"u{index}" for index in range(200)], "variant": arm})
    events = users.loc[users.index.repeat(30)].reset_index(drop=True)
    events["clicked"] = (np.arange(30) < clicks[:, None]).ravel()
    columns = ["estimate", "low", "high", "lift_low", "lift_high"]
    totals = users.assign(impressions=30, clicks=clicks)
    pd.testing.assert_frame_equal(*(tm.fit(each).summary()[columns] for each in (totals, events)))


DIPPING = zip(range(1, 8), [40, 80, 120, 160, 159, 240, 280], strict=True)
RUNNING_TOTALS = [
    "date,variant,visitors,conversions\n"
    + "".join(f"2026-03-{d},{a},{d}003,{50 * d}\n" for d in range(10, 17) for a in "AB"),
    "date,variant,visitors,conversions\n"
    + "".join(f"2026-03-0{d},A,{d}000,{a}\n2026-03-0{d},B,{d}000,{46 * d}\n" for d, a in DIPPING),
    "date,A,B\n"
    + "".join(f"2026-03-{d:02},{d * 7 + d**2 % 5},{d * 9 + d**2 % 7}\n" for d in range(1, 31)),
    "variant,conversions\n" + "".join(f"A,{(i + 10) // 10}\nB,{i // 7}\n" for i in range(200)),
]


@pytest.mark.parametrize("text", RUNNING_TOTALS, ids=["late", "dip", "columns", "events"])
def test_running_totals_raise_an_ambiguity_error(fit_text, text):
    with pytest.raises(tm.InputError, match="may be running totals"):
        fit_text(text)


SIMPSON = (
    "variant,device,users,conversions / A,mobile,8000,160 / A,desktop,2000,200"
    " / B,mobile,2000,30 / B,desktop,8000,720"
)


def test_a_confounding_column_withholds_the_winner(fit_text):
    fit = fit_text(SIMPSON)
    assert (fit.winner, fit.checks["confounding"]) == (None, False)
    assert fit_text(SIMPSON, segment="device").summary().lift["B"] < 0
    assert fit_text(SIMPSON, segment="").winner == "B"
    assert "confounding" in " ".join(
        tm.plan(fit, visitors=9, days=2, policies="thompson", runs=9).findings()
    )


def test_an_uneven_column_that_leaves_the_result_is_no_obstacle(fit_text):
    assert fit_text(SIMPSON.replace(",30", ",80").replace(",720", ",1500")).winner == "B"


@pytest.mark.parametrize("column", ["p_B", "weight", "propensity"])
def test_targeting_in_any_form_never_gives_the_worse_arm(column):
    rng = np.random.default_rng(0)
    p_b = rng.choice([0.2, 0.8], 8000)
    is_b = rng.random(8000) < p_b
    reward = rng.random(8000) < np.where(p_b > 0.5, 0.4, 0.05) * np.where(is_b, 0.8, 1)
    values = 1 / np.where(is_b, p_b, 1 - p_b) if column == "weight" else p_b
    fit = tm.fit(pd.DataFrame({"arm": np.where(is_b, "B", "A"), column: values, "reward": reward}))
    assert fit.summary()["mean"].idxmax() == "B"
    assert fit.winner == ("A" if column == "weight" else None)
    assert fit.findings("ja")


def test_metrics_are_not_summed(fit_text):
    text = (
        "Variation,Metric,Visitors,Conversions / A,Cart,10000,1500 / B,Cart,10000,1800"
        " / A,Purchase,10000,500 / B,Purchase,10000,400"
    )
    with pytest.raises(tm.InputError, match="--where Metric=Purchase  gives A 500/10,000"):
        fit_text(text)
    assert fit_text(text, where="Metric=Purchase").winner == "A"


HEADER, ARMS = "Variant,Users,Purchases / ", "control,10000,400 / new,9900,520"
DAY = "2026-03-01,A,1000,40 / 2026-03-01,B,1000,58"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variant,n,mean,std / A,500,120.5,30 / B,500,101.2,62", "a row an event for amounts"),
        ("variant,visitors,revenue / A,10000,4200 / B,10000,4900", "a row an event for amounts"),
        (f"date,variant,users,conversions / {DAY} / {DAY}", "row 4.*repeats an earlier row"),
        ("variant,users,ARPU / A,5000,0.42 / B,5000,0.47", "a row an event for amounts"),
        ("user_id,variant,clicked,count / u1,A,0,9 / u1,A,1,2 / u2,B,0,5 / u2,B,1,4", "--count"),
        ("variant,visitors,errors_fixed / A,10000,400 / B,10000,600", "--minimize"),
        ("variant,購入(1=はい 2=いいえ)" + " / A,1 / A,2 / B,2 / B,2" * 9, "--minimize"),
        (f"{HEADER}All Users,19850,918 / {ARMS}", "may be the total"),
        ("Variant,Users,not_churned / A,10000,50 / B,10000,110", "if it is the goal"),
        ("Variant,Users,Did not convert / A,10000,50 / B,10000,110", "--minimize"),
    ],
)
def test_a_doubtful_table_is_refused(fit_text, text, message):
    with pytest.raises(tm.InputError, match=message):
        fit_text(text)


@pytest.mark.parametrize(
    "rows", [f"(not set),700,90 / {ARMS}", f"{ARMS} / ,20500,905,Grand total", f"Old,0,0 / {ARMS}"]
)
def test_a_row_that_is_no_rival_leaves_the_winner(fit_text, rows):
    fit = fit_text(HEADER + rows)
    assert (fit.winner, fit.control) == ("new", "control")


def test_attributed_conversions_may_be_fractions(fit_text):
    fit = fit_text("Ad,Clicks,Conversions,Conv. rate / A,3000,100.53,3.35% / B,3100,150.2,4.85%")
    assert fit.summary().total.tolist() == [100.53, 150.2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("variant,Pass/Fail" + " / A,pass / A,pass / A,fail / B,pass / B,fail / B,fail" * 30, "A"),
        ("variant,visitors,waitlist_signups / A,10000,400 / B,10000,600", "B"),
        ("churned_A,churned_B" + " / 0,1 / 0,0 / 1,0 / 0,1 / 0,1" * 30, "churned_A"),
        ("旧コスト,新コスト" + " / 10.5,21.5 / 11.5,20.5 / 12.5,22.5" * 30, "旧コスト"),
    ],
    ids=range(4),
)
def test_the_direction_follows_the_metric(fit_text, text, expected):
    assert fit_text(text).winner == expected


def test_an_outage_does_not_hide_a_sample_ratio_mismatch(fit_text):
    days = [f"2026-03-{d},A,5000,200 / 2026-03-{d},B,4600,220" for d in range(10, 20)]
    days[4] = days[4].replace("4600,220", "2000,96")
    fit = fit_text(" / ".join(["date,variant,users,conversions", *days]))
    assert (fit.winner, fit.checks["sample-ratio"]) == (None, False)


def test_rows_that_a_join_repeated_do_not_win(fit_text):
    rows = (
        f"u{i},{'AB'[i % 2]},{int(i % 20 < 2)}\n" * (4 if i % 20 == 1 else 1) for i in range(1000)
    )
    fit = fit_text("user_id,variant,converted\n" + "".join(rows))
    assert (fit.winner, fit.checks["rows-per-unit"]) == (None, False)


def simulate_equal_arms(days, share_of_b, rate):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "timestamp": pd.Timestamp("2026-03-01") + pd.to_timedelta(days, "D").round("s"),
            "variant": np.where(rng.random(len(days)) < share_of_b, "B", "A"),
            "converted": rng.random(len(days)) < rate,
        }
    )


def test_a_ramp_within_a_day_is_not_a_lift():
    days = np.linspace(0, 4, 100_000, endpoint=False)
    log = simulate_equal_arms(
        days, np.where(days < 1.5, 0.05, 0.5), np.where(days % 1 < 0.5, 0.05, 0.3)
    )
    row = tm.fit(log).summary().loc["B"]
    assert row.lift_low < 0 < row.lift_high


def test_replay_allows_for_a_split_that_drifts():
    days = np.linspace(0, 14, 40_000, endpoint=False)
    log = simulate_equal_arms(days, np.where(days < 7, 0.4, 0.6), np.where(days < 7, 0.05, 0.15))
    replay = tm.replay(log, tm.Fixed(["A", "B"]))
    assert not replay.better
    assert ((replay.summary().low < 0.1) & (replay.summary().high > 0.1)).all()
    assert replay.findings("ja")
