"""The output of value learning: commands, files, transcripts and figures."""

import csv
import json
import os
from functools import cache

import numpy as np
import pytest
from games import create_table
from matplotlib.quiver import Quiver
from matplotlib.text import Text

import tameshi as tm
from tameshi.experiments import examples
from tameshi.figures import FIGURES, list_applicable_figures

SPECIAL_LABELS = create_table(
    ("=$5 off $10", "広告A", "-1", 1, 2), ("-1", "<b>", "end", 1, -3, True), ("-1", "_x", "-1")
)


@cache
def get_result(name):
    problem, runs = {
        "grid": (tm.GridWorld("S.C.\n#..G", slip=0.1), 5),
        "labels": (SPECIAL_LABELS, 1),
        "taxi": (tm.Gymnasium("Taxi-v4"), 3),
        "stepped": (tm.Gymnasium("Blackjack-v1"), 2),
    }[name]
    return tm.simulate(problem, [tm.TD(), tm.Sarsa(step_size=[0.1, 0.5])], episodes=30, runs=runs)


def get_texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


@pytest.mark.parametrize(
    ("case", "lang", "missing"),
    [
        ("grid", "ja", set()),
        ("labels", "en", {"value-map"}),
        ("taxi", "ja", {"value-map"}),
        ("stepped", "en", {"value-map", "error"}),
    ],
)
def test_every_applicable_figure_is_drawn_in_its_language(case, lang, missing):
    names = {
        "values",
        "value-curves",
        "error",
        "returns",
        "value-map",
        "actions",
        "sweep",
    } - missing
    assert set(list_applicable_figures(get_result(case).data)) == names
    for name in names:
        output = get_texts(get_result(case).plot(name, lang=lang))
        assert any(FIGURES[name].title in text for text in output) == (lang == "en")


def test_the_values_figure_shows_estimates_and_exact_values():
    learnt, exact = get_result("grid").plot(learner="td").axes[0].lines
    values = get_result("grid").values().loc["td"].query("updates > 0")
    assert learnt.get_ydata().tolist() == values["mean"].tolist()
    assert exact.get_ydata().tolist() == values.exact.tolist()


def test_policy_arrows_on_a_non_square_grid():
    figure = tm.solve(tm.GridWorld("S#G\n...")).plot("value-map")
    (arrows,) = figure.findobj(Quiver)
    drawn = zip(arrows.Y.round(), arrows.X, np.sign(arrows.V), np.sign(arrows.U), strict=True)
    assert set(drawn) == {(0, 0, 1, 0), (1, 0, 0, 1), (1, 1, 0, 1), (1, 2, -1, 0)}


def test_the_fold_or_play_table_frames_the_best_actions():
    ax = tm.solve(tm.TwoCardSum()).plot("actions").axes[0]
    framed = {tuple(map(round, each.get_center())) for each in ax.patches if not each.get_fill()}
    assert framed == {(1, row) for row in range(7)} | {(0, row) for row in range(6, 13)}
    assert [label.get_text() for label in ax.get_xticklabels()] == ["play", "fold"]
    assert "-61.1" in [text.get_text() for text in ax.texts]


def test_the_expectation_figure_draws_the_closed_form():
    result = tm.simulate(tm.Cards(["1-10", "4-8"]), tm.RoundRobin(step_size=0.1), steps=60, runs=9)
    second = result.plot("expectation", lang="ja").axes[1]
    dashed = [line.get_ydata()[-1] for line in second.lines if line.get_linestyle() == "--"]
    mean, std = 6 * (1 - 0.9**30), np.sqrt(2 * 0.1 / 1.9 * (1 - 0.9**60))
    assert dashed == pytest.approx([mean - 2 * std, mean, mean + 2 * std])
    assert result.plot("expectation", run=1).axes[0].has_data()


def test_bandit_and_learner_outputs_reject_the_other_result_type():
    bandit = tm.simulate(tm.Bernoulli([0.5, 0.6]), tm.UCB1(), steps=5)
    for call, message in [
        (lambda: get_result("grid").plot("regret"), "choose from values"),
        (lambda: get_result("grid").plot(run=0), "run: .*only for bandits"),
        (lambda: get_result("grid").closed_form(), "is for bandits"),
        (lambda: bandit.plot("expectation"), "round-robin"),
        (bandit.transcript, "is for value learning"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            call()


def test_a_transcript_lists_episodes_and_their_running_total():
    result = tm.simulate(SPECIAL_LABELS, tm.TD(policy="<b>"), episodes=100)
    lines = result.transcript(episodes=1).splitlines()
    assert [" ".join(line.split()) for line in lines[2:]] == [
        *("Episode 1", "=$5 off $10 広告A → -1 +2", "-1 <b> → end -3"),
        *("return -1, running total -1", ""),
        *("Episode 100", "=$5 off $10 広告A → -1 +2", "-1 <b> → end -3"),
        "return -1, running total -100",
    ]
    assert "… and 197 more" in get_result("taxi").transcript(steps=3)


@pytest.mark.parametrize("case", ["grid", "labels", "stepped"])
def test_a_result_loads_back_equal_and_runs_again(case, tmp_path):
    get_result(case).save(tmp_path / "result.nc")
    loaded = tm.load(tmp_path / "result.nc")
    assert loaded == get_result(case) == tm.run(loaded.experiment)
    assert loaded.transcript() == get_result(case).transcript()


def test_run_prints_json_and_writes_its_output_directory(tameshi, tmp_path):
    (tmp_path / "robot.toml").write_text(tameshi("example robot"), "utf-8")
    (learner,) = json.loads(tameshi("run robot.toml --runs 1 --json --out here"))["learners"]
    result = tm.load("here/result.nc")
    assert learner["values"] == result.values().loc["q-learning", "mean"].to_dict()
    assert learner["final_return"] == result.summary().final_return.item()
    assert learner["final_return_std"] is None
    assert {"values.csv", "summary.csv", "transcript.txt", "actions.png"} < set(os.listdir("here"))
    output = tameshi("run robot.toml --learner td:policy=wait --episodes 9 --transcript --lang ja")
    assert "ステップ上限で打ち切り" in output
    tameshi("plot here returns --learner q-learning --out returns.svg")


def test_solve_prints_json_and_writes_its_output_directory(tameshi, tmp_path):
    lake = "solve --problem gymnasium:id=FrozenLake-v1"
    output = json.loads(tameshi(f"{lake} --json"))
    assert (output["start_value"], output["start_value_capped"]) == pytest.approx(
        (0.823529, 0.74419), abs=5e-7
    )
    assert (output["values"]["15"], output["best_actions"]["6"]) == (0, ["0", "2"])
    assert "Value at the start: 1\n" in tameshi(f"{lake},options.is_slippery=false --out here")
    assert set(os.listdir("here")) == {
        ".tameshi",
        *("exact.csv", "exact-values.png", "exact-value-map.png", "exact-actions.png"),
    }


def test_a_plugin_mdp_is_solved_and_its_labels_are_escaped_in_csv(tameshi, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import tameshi as tm\n"
        "@tm.game(start='=1+1')\n"
        "def gift(state, worth=1):\n"
        "    yield tm.Outcome('@take', reward=worth, done=True)\n"
    )
    assert "start: -4" in tameshi("solve --plugin mine.py --problem gift:worth=-4 --out here")
    (row,) = csv.DictReader((tmp_path / "here/exact.csv").read_text("utf-8-sig").splitlines())
    assert list(row.values()) == ["'=1+1", "-4.0", "'@take", "'@take"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve", "give an experiment file"),
        ("solve --problem bernoulli:arms=3", "no states to solve for"),
        ("solve --problem gambler --epsilon 2", "epsilon: should be less"),
        ("solve --problem gambler --horizon 0", "horizon: should be greater"),
        ("solve misplaced.toml", "discount: unknown key; move it under [problem]"),
        ("run --problem gambler --policy ucb1 --episodes 5", "give learner instead"),
        ("run --arms 2 --policy ucb1 --steps 5 --transcript", "--transcript: is for learners"),
    ],
)
def test_invalid_input_exits_with_status_2(tameshi, tmp_path, command, message):
    (tmp_path / "misplaced.toml").write_text('discount = 0.5\n[problem]\nkind = "gambler"\n')
    assert message in tameshi(command, status=2)


@pytest.mark.parametrize("name", examples.NAMES)
def test_every_example_runs(name, tameshi):
    assert "2 runs of" in tameshi(f"run {examples.get_path(name)} --runs 2")
