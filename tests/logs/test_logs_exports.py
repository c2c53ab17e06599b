"""Exports of ad platforms, analytics tools and pivot tables give the right counts, or an error."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_files import get_choices, get_counts, load, parse_options, read

from tameshi import InputError

CASES = Path(__file__).parents[1] / "data" / "logs"
AB = {"A": (4000, 61), "B": (3900, 85)}
ADS = {"Spring": (4000, 61), "Summer": (3900, 85)}
JAPANESE_ADS = {"春": (4000, 61), "夏": (3900, 85)}
SMALL = {"A": (97, 70), "B": (104, 61)}
DAILY = {"A": (223, 21), "B": (204, 29)}


@pytest.mark.parametrize(
    "case", json.loads((CASES / "expected.json").read_text("utf-8")), ids=lambda case: case["file"]
)
def test_cases_that_were_once_misread(case):
    try:
        result = get_counts(load(CASES / case["file"], **parse_options(case.get("options", []))))
    except InputError as error:
        result = error.problem
    if isinstance(result, str) and "or_error_naming" in case:
        assert case["or_error_naming"] in result
    else:
        assert result == {name: tuple(counts) for name, counts in case["arms"].items()}


EXPORTS = {
    "google-ads": (
        'Ad report\n"May 1, 2026 - May 31, 2026"\n'
        "Ad status,Ad,Campaign,Ad group,Currency code,Impr.,Clicks,CTR,Avg. CPC,Cost,Position\n"
        'Enabled,Spring,Brand,Shoes,USD,"4,000",61,1.53%,0.50,30.50,1.2\n'
        'Paused,Summer,Brand,Shoes,USD,"3,900",85,2.18%,0.40,34.00,2.1\n'
        'Total: Filtered ads, --, --, --,USD,"7,900",146,1.85%,0.44,64.50,1.6\n'
        'Total: Account, --, --, --,USD,"19,900",446,2.24%,0.44,196.50,1.6\n',
        ADS,
    ),
    "meta": (
        "Reporting starts,Reporting ends,Ad name,Ad delivery,Results,Result indicator,Reach,"
        "Frequency,Cost per result,Amount spent (USD),Impressions,Link clicks\n"
        "2026-05-01,2026-05-31,,,146,,6000,1.32,0.44,64.5,7900,146\n"
        "2026-05-01,2026-05-31,Spring,active,61,link_click,3100,1.29,0.5,30.5,4000,61\n"
        "2026-05-01,2026-05-31,Summer,inactive,85,link_click,3300,1.18,0.4,34,3900,85\n",
        ADS,
    ),
    "yahoo-japan": (
        "配信設定,キャンペーン名,広告グループ名,広告名,広告ID,インプレッション数,クリック数,クリック率,"
        "コスト,平均CPC\nオン,通年,靴,春,123456789012345678,4000,61,1.53%,3050,50\n"
        "オン,通年,靴,夏,123456789012345679,3900,85,2.18%,3400,40\n"
        "--,合計,--,--,--,7900,146,1.85%,6450,44\n",
        JAPANESE_ADS,
    ),
    "ga4": (
        "# ----------------\n# Free form 1\n# 20260501-20260531\n# ----------------\n\n"
        "Landing page,Sessions,Key events,Session key event rate,Average engagement time\n"
        ",7900,146,0.018481,41.2,Grand total\n"
        "Spring,4000,61,0.01525,40.1\nSummer,3900,85,0.021795,42.3\n",
        ADS,
    ),
    "optimizely": (
        "Variation,Unique Conversions,Visitors,Conversion Rate,Improvement,Significance\n"
        "A,61,4000,1.53%,--,--\nB,85,3900,2.18%,42.9%,96%\n",
        AB,
    ),
    "mailchimp": (
        "Subject,Send Date,Total Recipients,Unique Opens,Open Rate\n"
        'Spring sale,"May 01, 2026 09:00 am",4000,61,1.53%\n'
        'Summer sale,"May 02, 2026 09:00 am",3900,85,2.18%\n',
        {"Spring sale": (4000, 61), "Summer sale": (3900, 85)},
    ),
    "rate-confirms-unknown-headings": (
        "Motiv,Einblendungen,Tipps,Quote,Kosten\nSpring,4000,61,1.53%,31\nSummer,3900,85,2.18%,34\n",
        ADS,
    ),
    "rate-picks-the-denominator": (
        "variant,users,sessions,orders,CVR\nA,4000,5200,61,1.5%\nB,3900,5100,85,2.2%\n",
        AB,
    ),
    "unknown-total-label": ("ad,views,clicks\nSpring,4000,61\nSummer,3900,85\nKonto,7900,146", ADS),
    "totals-first": (
        "ad,views,clicks\nAccount,7900,146\nSearch,7900,146\nSpring,4000,61\nSummer,3900,85",
        ADS,
    ),
    "total-in-the-middle": ("ad,views,clicks\nA,4000,61\nAnything,7900,146\nB,3900,85", AB),
    "arm-that-adds-up": (
        "ad,views,clicks\nA,1000,20\nB,1000,30\nC,2000,50",
        {"A": (1000, 20), "B": (1000, 30), "C": (2000, 50)},
    ),
    "control-that-adds-up": (
        "ad,views,clicks\nControl,2000,50\nRed,1000,20\nBlue,1000,30",
        {"Control": (2000, 50), "Red": (1000, 20), "Blue": (1000, 30)},
    ),
    "arm-named-total": (
        "ad,views,clicks\nTotal Care,4000,61\nBasic,3900,85",
        {"Total Care": (4000, 61), "Basic": (3900, 85)},
    ),
    "unknown-subtotals": (
        "variant,day,visitors,orders\nA,Mon,103,10\nA,Tue,120,11\nErgebnis A,,223,21\n"
        "B,Mon,110,16\nB,Tue,94,13\nErgebnis B,,204,29\nAlles,,427,50",
        DAILY,
    ),
    "subtotals-in-the-day-column": (
        "variant,day,visitors,orders\nA,week,223,21\nA,5/1,103,10\nA,5/2,120,11\n"
        "B,week,204,29\nB,5/1,110,16\nB,5/2,94,13",
        DAILY,
    ),
    "totals-by-day": (
        "day,variant,visitors,orders\n1,A,103,10\n1,B,110,16\n1,Site,213,26\n"
        "2,A,120,11\n2,B,94,13\n2,Site,214,24",
        DAILY,
    ),
    "arm-totals-at-the-end": (
        "variant,day,visitors,orders\nA,1,103,10\nB,1,110,16\nA,2,120,11\nB,2,94,13\n"
        "A,,223,21\nB,,204,29",
        DAILY,
    ),
    "outline-pivot": (
        "variant,day,Sum of visitors,Sum of orders\nA,Mon,103,10\n,Tue,120,11\nA Total,,223,21\n"
        "B,Mon,110,16\n,Tue,94,13\nB Total,,204,29\nGrand Total,,427,50",
        DAILY,
    ),
    "japanese-pivot": (
        "行ラベル,合計 / 表示回数,合計 / クリック数\n春,4000,61\n夏,3900,85\n総計,7900,146",
        JAPANESE_ADS,
    ),
    "pandas-pivot": (
        ",orders,orders,visitors,visitors\nvariant,A,B,A,B\nday,,,,\n1,10,16,103,110\n2,11,13,120,94",
        DAILY,
    ),
    "two-header-rows": (
        ",A,,B,\ndate,visitors,orders,visitors,orders\n5/1,103,10,110,16\n5/2,120,11,94,13",
        DAILY,
    ),
    "column-pairs-with-totals": (
        "date,A visitors,A orders,B visitors,B orders,Total visitors,Total orders\n"
        "2026-05-01,103,10,110,16,213,26\n2026-05-02,120,11,94,13,214,24\nTotal,223,21,204,29,427,50",
        DAILY,
    ),
    "japanese-column-pairs": (
        "日付,A表示回数,Aクリック数,B表示回数,Bクリック数\n5月1日,103,10,110,16\n5月2日,120,11,94,13",
        DAILY,
    ),
    "column-pairs-in-parentheses": (
        "week,Sent (A),Replies (A),Sent (B),Replies (B)\n1,103,10,110,16\n2,120,11,94,13",
        DAILY,
    ),
    "negated-heading": ("variant,renewed,not renewed\nA,70,27\nB,61,43", SMALL),
    "negating-prefix": ("variant,read,unread\nA,70,27\nB,61,43", SMALL),
    "percent-sign-on-some-rates": (
        "ad,views,CTR\nA,1000,2.5%\nB,1000,3.1",
        {"A": (1000, 25), "B": (1000, 31)},
    ),
    "arm-named-like-a-boolean": (
        "foo,converted\nT,1\nC,0\nT,0\nT,1\nC,1",
        {"C": (2, 1), "T": (3, 2)},
    ),
    "japanese-negation": ("パターン,継続,非継続\nA,70,27\nB,61,43", SMALL),
    "japanese-presence": ("パターン,購入あり,購入なし\nA,70,27\nB,61,43", SMALL),
    "yes-no-crosstab": ("group,No,Yes,Total\nA,27,70,97\nB,43,61,104\nTotal,70,131,201", SMALL),
    "boolean-crosstab": ("variant,False,True,All\nA,27,70,97\nB,43,61,104\nAll,70,131,201", SMALL),
    "numeric-crosstab": ("variant,0,1,All\nA,27,70,97\nB,43,61,104\nAll,70,131,201", SMALL),
    "float-crosstab": ("variant,0.0,1.0\nA,27,70\nB,43,61", SMALL),
    "exponents": ("ad,views,clicks\nA,4.000E+03,61\nB,3.900E+03,85", AB),
    "excel-crosstab": (
        "Count of user,Column Labels,,\nRow Labels,0,1,Grand Total\nA,27,70,97\nB,43,61,104\n"
        "Grand Total,70,131,201",
        SMALL,
    ),
    "transposed-crosstab": ("converted,A,B\n0,27,43\n1,70,61", SMALL),
    "trials-and-failures": ("variant,attempts,failures\nA,97,27\nB,104,43", SMALL),
    "unknown-frequency": ("variant,kept,tally\nA,0,27\nA,1,70\nB,0,43\nB,1,61", SMALL),
    "frequency-of-users": ("variant,converted,users\nA,no,27\nA,yes,70\nB,no,43\nB,yes,61", SMALL),
    "frequency-with-totals": (
        "パターン,結果,人数\nA,失敗,27\nA,成功,70\nA,計,97\nB,失敗,43\nB,成功,61\nB,計,104",
        SMALL,
    ),
    "frequency-without-successes": (
        "variant,converted,n\nA,0,27\nA,1,70\nB,0,43",
        {"A": (97, 70), "B": (43, 0)},
    ),
    "frequency-of-ratings": (
        "variant,rating,count\nA,1,2\nA,3,10\nA,5,8\nB,1,4\nB,3,5\nB,5,1",
        {"A": (20, 72), "B": (10, 24)},
    ),
    "running-totals-newest-first": (
        "日付,パターン,累計訪問者数,累計購入数\n2026/5/2,A,223,21\n2026/5/2,B,204,29\n"
        "2026/5/1,A,103,10\n2026/5/1,B,110,16",
        DAILY,
    ),
    "daily-beside-running-totals": (
        "day,arm,visitors,orders,so far\n1,A,103,10,10\n1,B,110,16,16\n2,A,120,11,21\n2,B,94,13,29",
        DAILY,
    ),
    "rate-of-no-trials": (
        "ad,views,CTR\nA,1000,2%\nB,500,1%\nC,0,#DIV/0!",
        {"A": (1000, 20), "B": (500, 5), "C": (0, 0)},
    ),
    "binary-covariate-of-totals": (
        "variant,returning,visitors,orders\nA,0,103,10\nA,1,120,11\nB,0,110,16\nB,1,94,13",
        DAILY,
    ),
    "repeated-arms-without-dates": (
        "ad,views,clicks\nA,103,10\nA,120,11\nB,110,16\nB,94,13",
        DAILY,
    ),
    "trials-headed-total": ("variant,total,converted\nA,97,70\nB,104,61", SMALL),
    "year-beside-counts": ("year,ad,views,taps\n2026,A,4000,61\n2026,B,3900,85", AB),
    "chance-sum-in-events": (
        "arm,revenue\nred,2\nblue,3\ngreen,5\nred,1\nblue,4",
        {"red": (2, 3), "blue": (2, 7), "green": (1, 5)},
    ),
    "unknown-total-column": (
        "Red,Blue,Zusammen\n1,0,1\n1,1,2\n0,1,1\n0,0,0\n1,0,1",
        {"Red": (5, 3), "Blue": (5, 2)},
    ),
    "five-digit-rewards": (
        "Red,Blue\n10102,9000\n10011,12500\n10203,11000\n10150,9900",
        {"Red": (4, 40466), "Blue": (4, 42400)},
    ),
    "japanese-column-per-arm": (
        "現行,新デザイン\n1,0\n0,1\n0,1\n0,0",
        {"現行": (4, 1), "新デザイン": (4, 2)},
    ),
    "role-word-in-arm-name": (
        "Plain,Bold banner\n1,0\n0,1\n0,1",
        {"Plain": (3, 1), "Bold banner": (3, 2)},
    ),
    "reward-word-in-arm-name": (
        "Control,One click\n1,0\n0,1\n0,1",
        {"Control": (3, 1), "One click": (3, 2)},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_without_options(name):
    text, expected = EXPORTS[name]
    assert get_counts(read(text)) == expected


AMBIGUOUS = {
    "successes-or-failures": ("variant,stayed,left\nA,70,27\nB,61,43", SMALL),
    "trials-or-failures": (
        "variant,bought,walked\nA,30,67\nB,41,63",
        {"A": (97, 30), "B": (104, 41)},
    ),
    "trials-under-an-unknown-heading": ("what,many,few\nA,97,70\nB,104,61", SMALL),
    "two-parts-of-the-trials": ("variant,n,stayed,left\nA,97,70,27\nB,104,61,43", SMALL),
    "two-goals": ("ad,views,clicks,CTR,orders\nA,4000,200,5%,61\nB,3900,195,5%,85", AB),
    "two-denominators": ("variant,users,sessions,orders\nA,4000,5200,61\nB,3900,5100,85", AB),
    "daily-unknown-trials": (
        "day,variant,footfall,orders\n1,A,103,10\n1,B,110,16\n2,A,120,11\n2,B,94,13",
        DAILY,
    ),
    "trials-that-look-like-years": (
        "day,variant,footfall,orders\n1,A,2010,30\n1,B,1960,40\n2,A,1990,31\n2,B,1990,45",
        {"A": (4000, 61), "B": (3950, 85)},
    ),
    "unlabelled-running-totals": (
        "day,ad,views,clicks\n1,A,80,7\n1,B,70,9\n2,A,150,15\n2,B,140,20\n3,A,223,21\n3,B,204,29",
        DAILY,
    ),
    "total-of-more-rows-than-exported": (
        "ad,views,clicks\nSpring,4000,61\nSummer,3900,85\nAccount total,9000,170",
        ADS,
    ),
    "compact-pivot": (
        "Row Labels,visitors,orders\nA,223,21\nMon,103,10\nTue,120,11\nB,204,29\nMon,110,16\n"
        "Tue,94,13\nGrand Total,427,50",
        DAILY,
    ),
    "compact-pivot-with-a-control": (
        "Row Labels,visitors,orders\nControl,223,21\npc,103,10\nphone,120,11\n"
        "Test,204,29\npc,110,16\nphone,94,13",
        {"Control": (223, 21), "Test": (204, 29)},
    ),
    "designed-split-that-adds-up": (
        "ad,views,clicks\nRed,1000,20\nBlue,1000,30\nGreen,2000,50",
        {"Red": (1000, 20), "Blue": (1000, 30), "Green": (2000, 50)},
    ),
    "crosstab-of-ratings": ("variant,1,2,3\nA,10,20,5\nB,12,3,30", {"A": (35, 65), "B": (45, 108)}),
    "coded-arm-beside-text": (
        "Store,Deal,Sales\n" + "big,1,10\nbig,2,20\nsmall,1,11\nsmall,2,19\n" * 2,
        {"1": (4, 42), "2": (4, 78)},
    ),
    "two-binary-variables": ("w,y\n0,0\n1,1\n0,0\n1,1\n0,1\n1,0", {"0": (3, 1), "1": (3, 2)}),
    "transposed-unknown-metrics": ("Metric,A,B\nExposed,97,104\nStayed,70,61", SMALL),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_rival_readings_are_offered_with_options_that_select_them(name):
    text, expected = AMBIGUOUS[name]
    with pytest.raises(InputError, match="choose a reading") as raised:
        read(text)
    results = [get_counts(read(text, **choice)) for choice in get_choices(raised.value)]
    assert len(results) > 1
    assert expected in results


def create_events(row_count=300):
    rng = np.random.default_rng(0)
    columns = {
        "arm": rng.choice(["A", "B"], row_count),
        "color": rng.choice(["red", "blue"], row_count),
        "code": rng.integers(2, size=row_count),
        "flag": (rng.random(row_count) < 0.2).astype(int),
        "serial": rng.permutation(row_count) + 630_000,
        "small": rng.integers(1, 40, row_count),
        "device": rng.choice(["pc", "phone", "tablet"], row_count),
        "weekday": rng.choice(["Monday", "Tuesday", "Friday"], row_count),
        "amount": rng.lognormal(3, 1, row_count).round(2),
        "year": rng.integers(2019, 2027, row_count),
    }
    return pd.DataFrame(columns).assign(running=lambda frame: frame.flag.cumsum())


@pytest.mark.parametrize(
    ("headings", "arm", "reward"),
    [
        ("serial=user_id arm=group color=landing_page flag=converted", "arm", "flag"),
        (
            "serial=user_id arm=test_group flag=converted small=total_ads weekday=most_ads_day",
            "arm",
            "flag",
        ),
        ("serial=userid arm=version small=page_views flag=converted device=Device", "arm", "flag"),
        ("serial=imp_id color=creative flag=click small=position", "color", "flag"),
        (
            "arm=cell device=age_group small=tenure_months flag=renewed code=is_member",
            "arm",
            "flag",
        ),
        ("code=treatment small=age flag=outcome", "code", "flag"),
        ("code=test_group small=age device=country flag=converted", "code", "flag"),
        ("color=motif device=device year=cohort amount=basket", "color", "amount"),
        ("arm=variant small=previous_purchases flag=clicked_ad", "arm", "flag"),
        ("arm=variant running=foo flag=bar", "arm", "flag"),
        ("arm=variant serial=receipt amount=latency_ms", "arm", "amount"),
        ("arm=variant amount=response_time", "arm", "amount"),
        ("serial=会員番号 color=バナー device=端末 small=年齢 flag=購入有無", "color", "flag"),
    ],
)
def test_events_with_covariates_are_read_without_options(headings, arm, reward):
    events, names = create_events(), dict(each.split("=") for each in headings.split())
    log = read(events[list(names)].rename(columns=names).to_csv(index=False))
    groups = events.groupby(arm)[reward]
    assert get_counts(log) == {str(name): (len(each), each.sum()) for name, each in groups}
    assert log.reading["metric"] == names[reward]


@pytest.mark.parametrize("column", ["serial", "year", "running"])
def test_an_identifier_a_year_or_a_running_total_is_not_a_reward(column):
    with pytest.raises(InputError, match=r"no column holds a reward|may be running totals"):
        load(create_events()[["arm", column]].set_axis(["variant", "foo"], axis=1))


def test_a_day_with_more_clicks_than_impressions_keeps_the_totals():
    log = read(
        "day,ad,views,clicks\n1,A,100,5\n1,B,90,4\n2,A,1,3\n2,B,80,2\n3,A,0,1\n3,B,7,1\n4,A,9,0\n4,B,9,0"
    )
    assert get_counts(log) == {"A": (110, 9), "B": (186, 7)}
    assert (log.reward <= log.trials).all()
    assert log.reading["notes"] == [
        {"kind": "excess-successes", "column": "clicks", "count": 2, "rows": [4, 6]}
    ]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(["trials", "failures", "frequency", "events"]))
def test_renaming_shuffling_and_adding_totals_never_give_other_counts(seed, form):
    rng = np.random.default_rng(seed)
    arms = ["north", "east", "south", "west"][: rng.integers(2, 5)]
    frame = pd.DataFrame({"variant": arms, "visitors": rng.integers(50, 300, len(arms))})
    frame["conversions"] = rng.binomial(frame.visitors, rng.uniform(0.1, 0.9))
    expected = {arm: (trials, successes) for arm, trials, successes in frame.to_numpy()}
    outcomes = [(a, k, n) for a, (t, s) in expected.items() for k, n in enumerate((t - s, s))]
    if form == "failures":
        frame["failures"] = frame.pop("visitors") - frame.conversions
    elif form != "trials":
        frame = pd.DataFrame(outcomes, columns=["variant", "converted", "count"])
    if form == "events":
        frame = frame.loc[frame.index.repeat(frame.pop("count"))].sample(frac=1, random_state=rng)
    if rng.random() < 0.5:
        total = {**frame.sum(numeric_only=True), "variant": "whole lot"}
        total |= {"converted": ""} if form == "frequency" else {}
        frame = pd.concat([frame, pd.DataFrame([total])][:: rng.choice([1, -1])])
    frame = frame[rng.permutation(frame.columns)]
    unknown = zip(frame.columns, ["foo", "bar", "qux"], strict=False)
    frame = frame.rename(columns={old: new for old, new in unknown if rng.random() < 0.5})
    try:
        log = read(frame.to_csv(index=False))
    except InputError:
        assert {"foo", "bar", "qux"} & set(frame.columns)
    else:
        assert get_counts(log) == expected
