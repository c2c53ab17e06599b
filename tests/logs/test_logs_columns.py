"""The time, unit, segment and propensity of a log; several files; workbooks; long files."""

import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from log_files import get_choices, get_counts, load, read

from tameshi import InputError
from tameshi.core.translation import get_translator
from tameshi.logs import is_ad_log, text_source
from tameshi.reporting.log_notes import describe_log_reading

MAY_13 = 20_586  # 2026-05-13, in days since 1970


def write_events(heading, times):
    """Row i has the reward 10 + 7i mod 5, so the rewards show the order of the rows."""
    rows = (f'"{time}",{"AB"[i % 2]},{10 + 7 * i % 5}\n' for i, time in enumerate(times))
    return f"{heading},variant,revenue\n" + "".join(rows)


@pytest.mark.parametrize(
    "template",
    [
        "2026-05-{}",
        "2026/5/{} 0:00",
        "2026-05-{}T09:00:00.000+09:00",
        "2026-05-{} 00:00:00 UTC",
        "2026-05-{}T00:00:00Z",
        "202605{}",
        "5/{}/2026 12:00 AM",
        "{}.05.2026",
        "{}/05/26",
        "{}-May-26",
        "Wed, May {}, 2026",
        "2026年5月{}日(水)",
        "2026年05月{}日 0時00分",
        "令和8年5月{}日",
        "２０２６/５/{}",
    ],
)
@pytest.mark.parametrize("min_polars_bytes", [0, text_source.MIN_POLARS_BYTES])
def test_dates_are_found_and_order_the_rows(template, min_polars_bytes, monkeypatch):
    monkeypatch.setattr(text_source, "MIN_POLARS_BYTES", min_polars_bytes)
    log = read(write_events("when", [template.format(day) for day in (20, 13, 14, 13)]))
    assert log.has_dates
    assert (log.time - MAY_13).tolist() == [0, 0, 1, 7]
    assert log.reward.tolist() == [12, 11, 14, 10]


@pytest.mark.parametrize(("scale", "offset"), [(86_400, 0), (86_400_000, 0), (1, 25_569)])
def test_epochs_and_serial_dates(scale, offset):
    log = read(write_events("timestamp", [(MAY_13 + d) * scale + offset for d in (7, 0, 1, 0)]))
    assert (log.time - MAY_13).tolist() == [0, 0, 1, 7]


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("day", [10, 1, 2, 1]),
        ("phase", ["phase 10", "phase 1", "phase 2", "phase 1"]),
        ("date", ["1/13", "12/30", "12/31", "12/30"]),
    ],
)
def test_ordinals(heading, times):
    log = read(write_events(heading, times))
    assert not log.has_dates
    assert log.reward.tolist() == [12, 11, 14, 10]


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("hour", [9, 3, 23, 9]),
        ("day", ["Mon", "Tue", "Mon", "Tue"]),
        ("birth_date", ["1990-01-02", "1980-01-02", "1970-01-02", "1999-01-02"]),
    ],
)
def test_a_covariate_is_not_the_time(heading, times):
    assert read(write_events(heading, times)).time is None


def test_an_ambiguous_date_order_is_refused_only_where_it_changes_the_order():
    text = write_events("date", ["01/06/2026", "02/05/2026", "03/05/2026", "03/05/2026"])
    with pytest.raises(InputError, match="order of day and month") as raised:
        read(text)
    assert {"date_order": "dmy"} in get_choices(raised.value)
    assert read(text, date_order="dmy").reward.tolist() == [12, 14, 11, 10]
    log = read(text.replace("01/06", "01/05"))
    assert np.diff(log.time).tolist() == [1, 1, 0]
    assert log.reading["notes"][0]["order"] == "dmy"


def test_an_unparsable_time_is_noted_unless_it_was_named():
    text = write_events("date", ["2026-05-02", "soon", "2026-05-01", "2026-05-03"])
    log = read(text)
    assert log.time is None
    assert "row 3 cannot be parsed" in " ".join(
        describe_log_reading(log.reading, get_translator("en"))
    )
    assert "3 行目" in " ".join(describe_log_reading(log.reading, get_translator("ja")))
    with pytest.raises(InputError, match="row 3, date: 'soon' is not a date"):
        read(text, time="date")
    assert read(text, time="").reading["notes"] == []


def test_several_date_columns():
    days = pd.to_datetime("2026-05-13") + pd.to_timedelta([2, 0, 1, 3], "D")
    frame = pd.DataFrame({"signup_date": days[::-1], "seen": days, "arm": list("ABAB"), "click": 1})
    assert load(frame).reading["columns"]["time"] == "seen"
    with pytest.raises(InputError, match=r"(?s)--time sent .*--time seen "):
        load(frame.rename(columns={"signup_date": "sent"}))
    log = read(
        "date,time,arm,click\n2026-05-13,18:00,A,1\n2026-05-13,06:00,B,0\n2026-05-14,0:00,A,0"
    )
    assert (log.time - MAY_13).tolist() == [0.25, 0.75, 1]


def test_periods_are_kept_in_totals_and_in_a_column_per_arm():
    log = read("variant,day,visitors,orders\nA,Mon,9,1\nA,Tue,8,2\nB,Mon,7,3\nB,Tue,6,4")
    assert (log.time.tolist(), log.trials.tolist()) == ([0, 0, 1, 1], [9, 7, 8, 6])
    log = read("day,A,B\n2,1,0\n1,0,1\n3,1,")
    assert (log.time.tolist(), log.reward.tolist()) == ([1, 1, 2, 2, 3], [0, 1, 1, 0, 1])


def create_visits(row_count=600):
    rng = np.random.default_rng(0)
    session = rng.integers(200, size=row_count)
    return pd.DataFrame(
        {
            "session_id": session,
            "user_id": 10**17 + session // 2,
            "variant": np.array(["A", "B"])[session // 2 % 2],
            "clicked": rng.integers(2, size=row_count),
        }
    )


@pytest.mark.parametrize("heading", ["user_id", "顧客ID", "holder"])
def test_the_coarsest_repeated_unit_is_found(heading):
    visits = create_visits()
    log = read(visits.rename(columns={"user_id": heading}).to_csv(index=False))
    assert log.reading["columns"]["unit"] == heading
    assert log.unit.tolist() == pd.factorize(visits.user_id)[0].tolist()


def test_what_is_not_a_unit():
    visits = create_visits()
    assert load(visits, unit="").unit is None
    assert load(visits.drop_duplicates("user_id")).unit is None
    assert load(visits[["variant", "clicked"]].assign(foo=np.arange(600) // 7 % 40)).unit is None
    anonymous = read("user,arm,click\nu1,A,1\n,A,0\nu1,A,1\n,B,0\nu2,B,1")
    assert len(set(anonymous.unit)) == 4


def test_a_blank_is_its_own_segment():
    text = "arm,device,click\nA,pc,1\nB,,0\nA,phone,0\nB,PC,1\nB,pc,1"
    assert read(text).segment is None
    log = read(text, segment="device")
    assert [log.segment_names[i] for i in log.segment] == ["pc", "(blank)", "phone", "pc", "pc"]


@pytest.mark.parametrize(
    ("heading", "is_true", "is_found"),
    [
        ("propensity", True, True),
        ("foo", True, True),
        ("foo", False, False),
        ("probability", False, False),
        ("predicted_probability", False, False),
    ],
)
def test_a_propensity_is_found_by_arithmetic(heading, is_true, is_found):
    rng = np.random.default_rng(0)
    share = rng.uniform(0.1, 0.9, 2000)
    is_a = rng.random(2000) < share
    values = np.where(is_a, share, 1 - share) if is_true else rng.random(2000)
    frame = pd.DataFrame({"arm": np.where(is_a, "A", "B"), "click": is_a, heading: values})
    assert ("propensity" in load(frame).extras) == is_found
    assert load(frame, propensity="").extras == {}


def test_an_arm_without_trials_stays():
    log = read("variant,visitors,orders\nA,0,0\nB,1,1")
    assert get_counts(log) == {"A": (0, 0), "B": (1, 1)}
    assert log.squares.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["clicked\n1\n0\n1", "clicked\n0\n0"], {"old": (3, 2), "new": (2, 0)}),
        (["2.5\n1\n3", "4\n1"], {"old": (3, 6.5), "new": (2, 5)}),
        (
            ["day,views,clicks\n1,9,1\n2,8,2\nTotal,17,3", "clicks,day,views\n4,1,7"],
            {"old": (17, 3), "new": (7, 4)},
        ),
        (["arm,click\nA,1\nB,0", "arm,click\nB,1\nA,1"], {"A": (2, 2), "B": (2, 1)}),
    ],
)
def test_several_files(tmp_path, texts, expected):
    paths = [tmp_path / "old.csv", tmp_path / "new.csv"]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    log = load(paths)
    assert get_counts(log) == expected
    assert json.loads(json.dumps(log.reading))["files"] == ["old.csv", "new.csv"]


def test_an_error_names_the_file_of_its_row(tmp_path):
    (tmp_path / "a.csv").write_text("click\n1\n0")
    (tmp_path / "b.csv").write_text("click\n1\n?\n0")
    with pytest.raises(InputError, match=r"row 3 of b\.csv, click"):
        load(sorted(tmp_path.iterdir()))


def save_workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_and_error_cells(tmp_path):
    rows = [["Report"], ["ad", "day", "views", "clicks", "CTR"], ["A", 1, 10, 1, 0.1]]
    rows += [[None, 2, 0, 0, "#DIV/0!"], ["B", 1, 20, 4, 0.2]]
    path = save_workbook(tmp_path / "log.xlsx", rows, ["A1:E1", "A3:A4"])
    assert get_counts(load(path)) == {"A": (10, 1), "B": (20, 4)}
    save_workbook(path, [["ad", "click"], ["A", 1], ["A", "#N/A"], ["B", 0]])
    with pytest.raises(InputError, match="row 3, click: '#N/A' is not a number"):
        load(path, blank=0)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("ad,views,clicks", True),
        ("variant,impressions,clicks", False),
        ("group,visitors,orders", False),
        ("広告名,表示回数,クリック数", True),
    ],
)
def test_is_ad_log(header, expected):
    assert is_ad_log(read(f"{header}\nA,90,1\nB,80,2").reading) == expected


def test_a_reading_saved_by_the_first_release_is_described():
    reading = {"shape": "events", "columns": {"arm": "ad"}, "unused": ["x"], "left_out": []}
    expected = ["Read as a row an event. 'ad' is the arm.", "Not used: x."]
    assert list(describe_log_reading(reading, get_translator("en"))) == expected


@pytest.mark.parametrize("source", ["pandas", "polars", "parquet"])
def test_a_long_file_sorted_by_arm_with_a_total_at_its_end(tmp_path, monkeypatch, source):
    rng, row_count = np.random.default_rng(0), 30_000
    frame = create_visits(row_count).sort_values("variant").drop(columns="clicked")
    frame["revenue"] = rng.lognormal(3, 1, row_count).round(2)
    seconds = rng.permutation(row_count)
    frame["time"] = pd.to_datetime("2026-05-13") + pd.to_timedelta(seconds, "s")
    path = tmp_path / "log"
    if source == "parquet":
        pl.DataFrame(frame.to_dict("list")).write_parquet(path)
    else:
        total = f"\n,,Whole,{frame.revenue.sum():.2f},\n"
        path.write_text("Title\n\n" + frame.to_csv(index=False) + total)
    if source == "polars":
        monkeypatch.setattr(text_source, "MIN_POLARS_BYTES", 0)
        monkeypatch.delattr(text_source._TextFile, "read")
    log, expected = load(path), frame.sort_values("time")
    assert log.reward.tolist() == pytest.approx(expected.revenue.tolist())
    assert log.unit.tolist() == pd.factorize(expected.user_id)[0].tolist()
    assert ((log.time - MAY_13) * 86_400).round().tolist() == list(range(row_count))
    if source != "parquet":
        assert log.reading["left_out"] == [{"why": "a total", "count": 1, "rows": [row_count + 5]}]


def test_polars_notices_a_row_with_extra_cells(monkeypatch):
    monkeypatch.setattr(text_source, "MIN_POLARS_BYTES", 0)
    with pytest.raises(InputError, match="row 2002, arm: the row has more cells"):
        read("arm,click\n" + "A,1\nB,0\n" * 1000 + "A,0,5\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("latency_A,latency_B\n120,95\n130,99\n101,140", "latency"),
        ("A,B\n120,95\n130,99\n101,140", ""),
        ("day,views_A,errors_A,views_B,errors_B\n1,90,1,80,2", "errors"),
        ("ad,views,CTR\nA,100,2%\nB,100,3%", "CTR"),
    ],
)
def test_the_metric_is_named_in_every_shape(text, expected):
    assert read(text).reading["metric"] == expected


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffarm,click\r\nA,1\r\n\r\nB,0\r\n A ,0\r\nTotal,1\r\n",
        '\n\n"Title\nin two lines"\narm;revenue\n"a;b";1,5\nB;2\n\nB;3\narm;revenue\nEnd\n',
        'arm,click\n27" screen,1\nB,0\nB,1\n27" screen,0\n',
        "arm,click,note\nA,1\nB,0,x\nA,0,\n",
    ],
)
def test_both_parsers_read_a_file_alike(text, monkeypatch):
    expected = read(text)
    monkeypatch.setattr(text_source, "MIN_POLARS_BYTES", 0)
    log = read(text)
    assert (get_counts(log), log.reading) == (get_counts(expected), expected.reading)
