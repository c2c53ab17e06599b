"""Each analysis's table, conclusions and figure, through its command, in both languages."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import tameshi as tm

NAMES = ["=cmd()", "$5 off $10", "[bold]広告A"]
COMMANDS = {
    "fit": "fit log.csv",
    "compare": "compare --log log.csv --policy random --policy thompson --steps 99 --batch 9",
    "tune": "tune --arms 3 --policy epsilon-greedy --steps 50 --runs 32",
    "plan": "plan log.csv --visitors 50 --days 4 --runs 40 --policy thompson",
    "replay": "replay log.csv --policy random --policy ucb1",
}


@pytest.mark.parametrize("lang", ["en", "ja"])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_prints_and_writes_its_analysis(tameshi, name, lang):
    pd.DataFrame({"ad": NAMES * 20, "click": [1, 0, 0, 0] * 15}).to_csv("log.csv")
    printed = tameshi(f"{COMMANDS[name]} --lang {lang}")
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
    findings = json.loads(tameshi(f"{COMMANDS[name]} --lang {lang} --json --out output"))[
        "findings"
    ]
    assert findings
    assert all(finding in printed for finding in findings)
    assert bool(re.search("[ぁ-ん]", printed)) == (lang == "ja")
    assert {path.name for path in Path("output").glob("[!.]*")} == {
        f"{name}.png",
        f"{name}-table.csv",
    }
    if name == "fit":
        assert all(each in printed for each in NAMES)
        assert "'=cmd()" in Path("output/fit-table.csv").read_text("utf-8")


def test_figures_show_the_tables_numbers():
    fit = tm.fit(pd.DataFrame({"ad": NAMES, "views": 100, "clicks": [5, 30, 12]}))
    ax = pyplot.figure().subplots()
    fit.plot(ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAMES[1], NAMES[2], NAMES[0]]
    assert ax.lines[0].get_xdata().tolist() == pytest.approx([0.3, 0.12, 0.05])

    tuning = tm.tune(tm.Bernoulli(arms=3), tm.UCB1([0.1, 1, 2]), steps=50, runs=32)
    curve = tuning.plot().axes[0].lines[0].get_ydata()
    assert curve.tolist() == [tuning.summary().regret[(alpha,)] for alpha in (0.1, 1, 2)]
