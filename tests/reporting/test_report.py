"""Conclusions, reports and lessons. `test_pages.py` opens a report in a browser."""

import json
import re
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import tameshi as tm
from tameshi.figures.catalogue import FIGURES, Kind
from tameshi.figures.lines import compare
from tameshi.lessons import build_notebooks
from tameshi.reporting.pages import format_experiment_toml

LESSONS = Path(__file__).parents[2] / "lessons"


def test_conclusions_match_the_data():
    policies = [tm.Oracle(), tm.Fixed(0), tm.Fixed(1)]
    result = tm.simulate(tm.Bernoulli([0.2, 0.6, 0.8]), policies, steps=100, runs=20)
    assert result.findings() == [
        "fixed (arm=1) has the least regret: 20.",
        "It earns 75.0% of what always pulling the best arm would.",
        "At the last step, 0.0% of its runs pull a best arm.",
        "fixed (arm=1) earns 40 more than fixed (arm=0).",
    ]
    one_arm = tm.simulate(
        tm.Cards("1-10"), tm.RoundRobin(step_size=[0.001, 0.02, 0.9]), steps=500, runs=50
    )
    assert one_arm.findings()[0].startswith(
        "round-robin (step_size=0.02) ends closest to the true mean of 5.5"
    )


def test_the_commands_write_a_report_only_under_out(tameshi):
    tameshi(
        "run --problem two-card-sum --learner q-learning --episodes 500 --runs 1 "
        "--out here --figure values"
    )
    assert Path("here/report.html").read_text("utf-8").count("<img") == 1
    printed = tameshi("report here --lang ja")
    assert "価値学習の実験" in printed
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", printed))
    assert [path.name for path in Path().iterdir()] == ["here"]
    tameshi("report here/result.nc --lang ja --out sent/cards.html")
    assert Path("sent/cards.html").read_text("utf-8") == printed
    assert "no such file" in tameshi("report nowhere", status=2)


def test_a_report_includes_the_source_of_a_users_formula(tmp_path):
    @tm.index_policy
    def bonus(mean, pulls):
        return mean + 3 / pulls

    tm.simulate(tm.Bernoulli(arms=3), bonus, steps=10, runs=5).report(tmp_path / "report.html")
    assert "return mean + 3 / pulls" in (tmp_path / "report.html").read_text("utf-8")


def test_a_report_includes_a_users_figure(tameshi):
    def draw_regret_std(context):
        compare(context, context.data.regret_std, "Regret")

    FIGURES["regret-std"] = Kind("How far runs differ", draw_regret_std)
    tameshi("run --arms 2 --policy random --steps 5 --out here --figure regret-std --lang ja")
    assert 'alt="How far runs differ"' in Path("here/report.html").read_text("utf-8")


def get_code_cells(notebook):
    return [cell["source"] for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]


def test_the_lessons_are_up_to_date_and_share_their_code():
    """If this fails, run `make lessons`."""
    english, japanese = build_notebooks("en"), build_notebooks("ja")
    assert len(english) == 5
    for lang, expected in (("en", english), ("ja", japanese)):
        paths = (LESSONS / lang).glob("*.ipynb")
        assert {path.name: path.read_text("utf-8") for path in paths} == expected
    for name, text in english.items():
        assert get_code_cells(text.replace('\\"en\\"', '\\"ja\\"')) == get_code_cells(
            japanese[name]
        )


@pytest.mark.parametrize("name", build_notebooks("en"))
def test_a_lesson_runs_and_shows_figures_in_both_languages(name, tmp_path):
    """One kernel runs both, since they differ only in prose and in `LANG`."""
    combined, japanese = (nbformat.read(LESSONS / lang / name, 4) for lang in ("en", "ja"))
    combined.cells += [
        nbformat.v4.new_code_cell(cell.source)
        for cell in japanese.cells
        if cell.cell_type == "code"
    ]
    NotebookClient(combined, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [
        json.dumps(cell.outputs, ensure_ascii=False) for cell in combined.cells if "outputs" in cell
    ]
    half = len(outputs) // 2
    for lang_outputs, is_japanese in ((outputs[:half], False), (outputs[half:], True)):
        assert sum("image/png" in output for output in lang_outputs) >= 2
        assert "<table>" in "".join(lang_outputs)
        assert "stderr" not in "".join(output for output in lang_outputs if "Warning" in output)
        assert bool(re.search("[ぁ-ん]", "".join(lang_outputs))) == is_japanese


def test_an_edited_lesson_is_not_overwritten(tameshi):
    tameshi("lessons --out mine")
    first = min(Path("mine").iterdir())
    first.write_text("my answers")
    assert "kept as it is" in tameshi("lessons --out mine --lang ja")
    assert first.read_text() == "my answers"


def test_the_japanese_readme_has_the_same_code_and_pages():
    english, japanese = (
        (LESSONS.parent / name).read_text("utf-8") for name in ("README.md", "README.ja.md")
    )
    for pattern in (r"```python(.*?)```", r"\((docs/[\w-]+\.md)\)"):
        english_matches, japanese_matches = (
            [re.sub(r"#.*", "", match) for match in re.findall(pattern, text, re.DOTALL)]
            for text in (english, japanese)
        )
        assert english_matches == japanese_matches != []


def test_a_sweep_with_none_round_trips_through_toml():
    policy = tm.EpsilonGreedy([0.1, 0.2], step_size=[None, 0.1, 0.5])
    result = tm.simulate(tm.Bernoulli([0.2, 0.6]), [policy], steps=20, runs=5)
    rerun = tm.run(tomllib.loads(format_experiment_toml(result.experiment)))
    assert sorted(rerun.summary().regret) == sorted(result.summary().regret)
