"""Logs as people save them."""

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_files import get_counts, load, read

import tameshi as tm
from tameshi.logs.numbers import parse_number

EVENTS = "variant,clicked\nA,1\nB,0\nA,0\nB,0\nA,1\nB,1\nB,0\n"
TOTALS = "ad,views,clicks\nA,3,2\nB,4,1\n"
EXPECTED = {"A": (3, 2), "B": (4, 1)}


@pytest.mark.parametrize(
    "text",
    [
        EVENTS,
        EVENTS.replace(",", ";").replace("\n", "\r\n"),
        EVENTS.replace(",", "\t").replace("\n", "\r"),
        EVENTS.replace(",", " , ").upper(),
        EVENTS.replace("1", "TRUE").replace("0", "False"),
        EVENTS.replace("1", "yes").replace("0", "no"),
        EVENTS.replace("1", "１").replace("0", "０"),
        EVENTS.replace("B,1", "b,1"),
        EVENTS.partition("\n")[2],
        EVENTS.replace("variant,clicked", "colour,liked"),
        "Spring test, final\nExported: ,2026-03-01\n\n" + EVENTS.replace("A,0\n", "A,0\n\n,\n"),
        EVENTS + "Total,3\n",
        EVENTS + ",3\n",
        EVENTS.replace("A,0\n", "A,0\nERROR timeout\nvariant,clicked\n") + "\nEnd of report\n",
        TOTALS,
        TOTALS + "All,7,3\n",
        "date,ad,views,clicks\n3/1,A,2,2\n3/1,B,1,0\n3/2,A,1,0\n3/2,B,3,1\nTotal,,7,3\n",
        "ad;views;CTR\nA;3;66,7%\nB;4;25 %\n",
        "ad,views,CTR (%)\nA,3,66.7\nB,4,25\n",
        "ad,wins,losses\nA,2,1\nB,1,3\n",
        ",A,B\nvisitors,3,4\nconversions,2,1\n",
        "A,B\n1,0\n0,0\n1,1\n,0\n",
        "day,A,B\n1,1,0\n2,0,0\n3,1,1\n4,,0\nSum,2,1\n",
        "A,B\n1,0\n0,0\n1,1\n,0\n2,1\n",
    ],
)
def test_ordinary_files_give_the_same_counts(text):
    assert get_counts(read(text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"])
def test_japanese_in_any_usual_encoding(encoding):
    text = "３月の集計\n広告名,表示回数,クリック数\n"
    text += '春のセール,"1,200",30\n広告Ｂ,900,9\n合計,"2,100",39\n'
    log = read(text, encoding)
    assert get_counts(log) == {"春のセール": (1200, 30), "広告Ｂ": (900, 9)}
    assert log.reading["columns"] == {"arm": "広告名", "trials": "表示回数", "reward": "クリック数"}
    assert log.reading["left_out"] == [{"why": "a total", "count": 1, "rows": [5]}]


@pytest.mark.parametrize("rows", [2, 3000])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(
            (encoding, names)
            for encoding in ("cp932", "euc-jp", "utf-16-le")
            for names in ("広告A 広告B", "赤 青", "あ い", "バナーA バナーB", "ﾊﾞﾅｰA 新型")
        ),
        *(
            ("cp1252", names)
            for names in ("Grün Blau", "Größe niño", "Bob’s Ann’s", "Ä Ö", "£5 €5")
        ),
    ],
)
def test_a_few_short_labels_are_enough_to_detect_the_encoding(encoding, names, rows):
    text = "arm,reward\n" + "".join(f"{name},1\n{name},0\n" for name in names.split()) * rows
    assert set(get_counts(read(text, encoding))) == set(names.split())


def test_workbooks_parquet_and_frames(tmp_path):
    frame = pd.DataFrame({"variant": list("ABABABB"), "clicked": np.bool_([1, 0, 0, 0, 1, 1, 0])})
    frame.to_excel(tmp_path / "log.xlsx", startrow=2, startcol=1)
    polars.DataFrame(frame.to_dict("list")).write_parquet(tmp_path / "log[1].parquet")
    totals = frame.groupby("variant").clicked.agg(trials="size", successes="sum")
    for source in (tmp_path / "log.xlsx", tmp_path / "log[1].parquet", frame, totals):
        assert get_counts(load(source)) == EXPECTED
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        frame.head(3).to_excel(book, sheet_name="March")
        frame.to_excel(book, sheet_name="April")
    with pytest.raises(tm.InputError, match="sheet: several hold tables; choose from March, April"):
        load(tmp_path / "two.xlsx")
    assert get_counts(load(tmp_path / "two.xlsx", sheet="April")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ad;sales\nA;1.234,5\nA;2\nB;0,5\nB;1", {"A": (2, 1236.5), "B": (2, 1.5)}),
        ('ad,sales\nA,"$1,234.50"\nA,2\nB,(0.5)\nB,2.5%', {"A": (2, 1236.5), "B": (2, -0.475)}),
        ("ad;views;clicks\nA;12.000;1.200\nB;900;9", {"A": (12_000, 1200), "B": (900, 9)}),
        ("ad,click\nNA,1\n007,0\nNA,0\n7,1", {"NA": (2, 1), "007": (1, 0), "7": (1, 1)}),
        ("10% off,Save 20%\n1,0\n1,1", {"10% off": (2, 2), "Save 20%": (2, 1)}),
        ("Red banner,Blue banner\n1,0\n1,1", {"Red banner": (2, 2), "Blue banner": (2, 1)}),
        ("C,T\n1,0\n1,1\n0,0\n0,0", {"C": (4, 2), "T": (4, 1)}),
        ("arm,click\n" + "mean,1\nmode,0\n" * 3, {"mean": (3, 3), "mode": (3, 0)}),
        ("arm,reward\n" + "A,2.5%\nB,5%\n" * 2, {"A": (2, 0.05), "B": (2, 0.1)}),
        ("control,treatment\n1,0\n0,0\n1,1", {"control": (3, 2), "treatment": (3, 1)}),
        ('ad,click\n27" screen,1\n"a, b",0\n"a, b",1', {'27" screen': (1, 1), "a, b": (2, 1)}),
    ],
)
def test_cells_are_read_as_meant(text, expected):
    assert get_counts(read(text)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EVENTS.replace("A,0", "A,"), "row 4, clicked: is blank; set blank to 0"),
        (EVENTS.replace("A,0", "A,maybe"), "row 4, clicked: 'maybe' is not a number"),
        (EVENTS.replace("A,0", "A,inf"), "row 4, clicked: 'inf' is not a number"),
        (EVENTS.replace("A,0", ",0"), "row 4, variant: is blank"),
        (EVENTS.replace("A,0", "A,0,5"), "row 4, variant: the row has more cells"),
        (EVENTS.replace("A,0", '"A,0'), "row 4: has a quotation mark that is never closed"),
        (TOTALS.replace("4,1", "4,5"), "row 3, clicks: '5' is more than the trials"),
        (TOTALS.replace("4,1", "4,-1"), "row 3, clicks: '-1' should be a count"),
        ("ad;sales\nA;1.234\nA;2\nB;1\nB;3", "row 2, sales: '1.234' may be 1.234 or 1234"),
        ("ad,click,purchase\nA,1,0\nA,0,0", "(?s)--reward click .*--reward purchase "),
        ("ad,views,CTR\nA,99,2.5%\nB,99,0.9", "row 3, CTR: '0.9' may be a share or a percentage"),
        ("ad,wins,draws,losses\nA,9,2,4\nB,8,1,7", "--reward wins --failures losses"),
        ("ad,ref\nA,70001\nB,70307\nA,70010\nB,70555", "no column holds a reward"),
        ("ad,rate\nA,0.1\nB,0.2", "trials: each arm has one row"),
        ("ad,views,click\n" + "A,3,1\nA,2,0\n" * 3, "shape: a row may be one event"),
        ("<!DOCTYPE html><html><body>Sign in</body></html>", "is a web page"),
        ('[{"ad": "A", "click": 1}]', "is JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0" * 9, "is not text"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "is not a workbook"),
        ("", "is empty"),
        ("ad,click\n", "has no rows"),
    ],
)
def test_an_error_names_its_cause(content, message):
    with pytest.raises(tm.InputError, match=message):
        read(content)


def test_options_resolve_ambiguity():
    assert get_counts(read(EVENTS.replace("A,0", "A,") + "End of report", blank=0)) == EXPECTED
    skipped = read(EVENTS + "A,\nB,?\n", skip_strays=True)
    assert get_counts(skipped) == EXPECTED
    assert [each["rows"] for each in skipped.reading["left_out"]] == [[9], [10]]
    assert get_counts(read("ad;sales\nA;1.234\nA;2", decimal="comma")) == {"A": (2, 1236)}
    assert get_counts(read("ad,click,buy\nA,1,0\nA,1,1", reward="BUY")) == {"A": (2, 1)}
    assert get_counts(read("x,y,z\n1,0,7\n1,1,9", columns=["x", "y"])) == {"x": (2, 2), "y": (2, 1)}
    assert list(get_counts(read("ad,click\nТест,1\nТест,0", "cp1251", encoding="cp1251"))) == [
        "Тест"
    ]
    with pytest.raises(tm.InputError, match="there is no column 'clikced'; did you mean 'clicked'"):
        read(EVENTS, reward="clikced")


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_is_read_back_in_any_format(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, "point" if marks[1] == "." else "comma") == cents / 100


_CELLS = [
    "ad",
    "click",
    "views",
    "A",
    "B",
    "1",
    "0",
    "2,5",
    "7",
    "",
    "Total",
    '"',
    "é",
    "1e999",
    "%",
]


@given(st.lists(st.lists(st.sampled_from(_CELLS), max_size=4), max_size=7), st.sampled_from(",;\t"))
def test_any_text_is_read_or_refused(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text("\n".join(map(separator.join, rows)), "utf-8")
    try:
        log = load(path)
    except tm.InputError:
        return
    assert np.isfinite([log.totals, log.squares]).all()


def test_an_ascii_start_is_read_as_utf_8():
    log = read("arm,reward\n" + "A,1\nA,0\n" * 150_000 + "赤,1\n", "utf-8")
    assert log.names == ["A", "赤"]
