"""Board game players, matches and accuracy."""

import io
import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
from checks import assert_close, assert_frequencies
from scipy import stats

import tameshi as tm

FORK = "X../.O./..X"  # O must take an edge, but a corner does better against random play


def test_random_play_has_the_known_outcome_probabilities():
    match = tm.match("random", tm.Random(), games=50_000)
    assert_frequencies(list(match.counts.values()), [737 / 1260, 121 / 420, 8 / 63])
    assert match.summary().exact.tolist() == pytest.approx([737 / 1260, 121 / 420, 8 / 63])


@pytest.mark.parametrize("other", ["random", "perfect", {"kind": "uct", "playouts": 30}])
def test_perfect_never_loses(other):
    for match, loss in (
        (tm.match("perfect", other, games=3000), "second"),
        (tm.match(other, "perfect", games=3000), "first"),
    ):
        assert match.counts[loss] == 0
        if other == "random":
            assert_frequencies(match.summary().games, match.summary().exact)


def test_uct_loses_none_of_a_thousand_games_to_perfect_from_either_side():
    assert tm.match(tm.UCT(5000), "perfect", games=1000).counts["second"] == 0
    assert tm.match("perfect", tm.UCT(5000), games=1000).counts["first"] == 0


def run_reference_uct(marks, playouts, rng):
    """The textbook's recursion on strings. Returns the visit counts at the root."""
    lines = [slice(0, 3), slice(3, 6), slice(6, 9), slice(0, 9, 4), slice(2, 7, 2)]
    lines += [slice(column, 9, 3) for column in range(3)]

    def list_children(marks):
        mark = "XO"[marks.count("X") - marks.count("O")]
        return [marks[:at] + mark + marks[at + 1 :] for at in range(9) if marks[at] == "."]

    def visit(marks, node):
        if any(marks[line] in ("XXX", "OOO") for line in lines):
            score = 1
        elif "." not in marks:
            score = 0.5
        elif not node["n"] and node is not root:
            score = 1 - visit(rng.choice(list_children(marks)), {"n": 0, "w": 0})
        else:
            tried = node.setdefault("tried", {})
            untried = [each for each in list_children(marks) if each not in tried]

            def compute_index(each):
                n, w = tried[each]["n"], tried[each]["w"]
                return w / n + math.sqrt(2 * math.log(node["n"]) / n)

            child = rng.choice(untried) if untried else max(tried, key=compute_index)
            score = 1 - visit(child, tried.setdefault(child, {"n": 0, "w": 0}))
        node["n"], node["w"] = node["n"] + 1, node["w"] + score
        return score

    root = {"n": 0, "w": 0}
    for _ in range(playouts):
        visit(marks, root)
    return [root["tried"][each]["n"] for each in list_children(marks)]


def test_uct_visit_counts_match_the_textbook_recursion():
    rng = random.Random(0)
    expected = np.array([run_reference_uct("XO..X....", 150, rng) for _ in range(150)])
    actual = np.array(
        [tm.think(tm.UCT(150), "XO./.X./...", seed=seed).rows.visits for seed in range(150)]
    )
    assert_close(actual.mean(0), expected.mean(0), stats.sem(actual), stats.sem(expected))


def test_primitive_monte_carlo_shares_evenly_and_estimates_random_play():
    evaluation = tm.think({"kind": "primitive-monte-carlo", "playouts": 600_001}, FORK)
    rows = evaluation.summary()
    assert set(rows.visits) == {100_000}
    assert_close(rows.estimate, rows.random, 0.5 / math.sqrt(100_000))
    assert evaluation.move in (3, 7)
    assert "a loss; 2, 4, 6, 8 would be a draw" in evaluation.findings()[0]


@pytest.mark.parametrize("policy", [tm.Thompson(), tm.ThompsonUnknownVariance()], ids=str)
def test_a_policy_that_cannot_take_draws_has_unbiased_estimates(policy):
    rows = tm.think(tm.BanditPlayer(policy, playouts=200_000), "X../.../...").summary()
    assert rows.visits[5] > 190_000
    assert_close(rows.estimate[5], rows.random[5], 0.53 / math.sqrt(rows.visits[5]))


def test_a_python_agent_can_share_the_playouts():
    class FirstOnly:
        def get_action(self):
            return 0

        def update(self, action, reward):
            assert reward in (0, 0.5, 1)

    player = tm.BanditPlayer(FirstOnly, playouts=5)
    assert tm.match(player, player, games=40).counts["first"] == 40  # X takes 1, 3, 5 and 7


def test_flat_monte_carlo_has_an_accuracy_limit_that_uct_exceeds():
    accuracy = tm.accuracy(
        ["primitive-monte-carlo", "ucb1", "uct", "random", "perfect"], playouts=[10, 3000]
    )
    share = accuracy.summary().share
    assert share["uct", 3000] > 0.999
    assert share["perfect", 0] == 1
    assert_close(share["random", 0], accuracy.by_chance, 0.5 / math.sqrt(4520))
    for name in ("primitive-monte-carlo", "ucb1"):
        assert share[name, 10] < share[name, 3000]
        # Only the positions where it can be wrong vary, each with a variance of at most ¼.
        fallible_count = accuracy.always_wrong + accuracy.sometimes_wrong
        assert_close(share[name, 3000], accuracy.limit, math.sqrt(fallible_count / 4) / 4520)


def test_self_play_learns_the_exact_scores():
    assert tm.accuracy("q-learning").summary().share.item() == 1
    assert tm.accuracy(tm.SelfPlay(episodes=300)).summary().share.item() < 0.8
    rows = tm.think(tm.QLearning(), FORK).summary()
    assert rows.estimate.tolist() == rows.perfect.tolist()


def test_workers_and_more_games_change_nothing():
    players = {"kind": "ucb1", "playouts": 40}, tm.UCT(20)
    few, same, more = (
        tm.match(*players, games=n, workers=w).counts for n, w in ((3000, 1), (3000, 3), (3001, 2))
    )
    assert few == same != tm.match(*players, games=3000, seed=1).counts
    assert sorted(more[end] - few[end] for end in few) == [0, 0, 1]


class GravityGame(tm.TicTacToe):
    """Stones fall to the bottom of their column."""

    @staticmethod
    def moves(rules, mine, theirs):
        free = rules.board & ~(mine | theirs)
        return free & ~(free >> rules.columns)


def test_another_game_needs_only_its_rules():
    game = GravityGame(3, 4, 3)
    assert tm.think("perfect", game=game).summary().index.tolist() == [9, 10, 11, 12]
    assert_frequencies(
        tm.match("random", "random", game=game, games=5000).rows.games,
        list(tm.solve(game).random_play.values()),
    )
    assert (
        tm.match(tm.UCT(3000), "perfect", game=game, games=50).counts["first"]
        == 50 * tm.solve(game).value
    )


def test_a_board_too_large_to_solve_is_still_played():
    game = tm.TicTacToe(8, 8, 5)
    assert tm.match(tm.UCT(500), "random", game=game, games=20).counts["first"] >= 19
    assert "too large to solve" in tm.think("uct", game=game).findings()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--first utc", "first.kind: unknown kind 'utc'; did you mean 'uct'"),
        ("--first uct:playouts=0", "first.playouts: should be greater"),
        ("--first ucb1:playouts=1,2", "first: should be one setting"),
        ("--first perfect:playouts=9", "first.playouts: unknown key"),
        ("--first oracle", "first: oracle needs the true means; use perfect"),
        ("--first perfect --board 5x5", "first.board: has 25 cells, and up to 16 can be solved"),
        ("--first random --board 9x9", "make 81 cells, and the limit is 64"),
        ("--first random --board three", "--board: should look like 3x4"),
        ("--first random --line 4", "line: should be at most 3"),
        ("--first random --games 0", "games: should be greater"),
    ],
)
def test_an_invalid_match_is_reported(tameshi, options, message):
    assert message in tameshi(f"match --second random {options}", status=2)


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_the_commands_print_and_draw(tameshi, lang):
    counts = json.loads(tameshi("match --first perfect --second random --games 20 --json"))
    assert (counts["first"] + counts["draw"], counts["second"]) == (20, 0)
    for command in (
        "match --first perfect --second random",
        "accuracy --playouts 3,9 --positions 200",
        f"think {FORK}",
    ):
        printed = tameshi(f"{command} --lang {lang} --out output")
        assert bool(re.search("[ぁ-ん]", printed)) == (lang == "ja")
        assert json.loads(tameshi(f"{command} --json"))["findings"]
    assert {each.stem for each in Path("output").glob("*.png")} == {
        "match",
        "accuracy",
        "mistakes",
        "think",
    }


def test_the_board_figure_shows_estimate_visits_and_truth():
    evaluation = tm.think("uct", FORK)
    row, texts = (
        evaluation.summary().loc[3],
        [text.get_text() for text in evaluation.plot().axes[0].texts],
    )
    assert f"estimate {row.estimate:.2f}\n{row.visits:.0f} visits\ntrue 0" in texts


@pytest.mark.parametrize(
    ("options", "typed", "expected"),
    [
        (
            "--player perfect",
            "1 1 x ? 2 3 4 5 6 7 8 9",
            ["'1' is not a free cell", "'x' is not", "Perfect play", "You lose."],
        ),
        ("--player fixed:arm=0", "? ７ 8 9", ["It has not moved yet.", "You win."]),
        (
            "--second --explain --lang ja",
            "0 q",
            ["あなたは O", "訪問回数", "「0」には打てません", "中断"],
        ),
        ("--player random", "", ["left unfinished"]),
        ("--player random --board 1x2 --line 2", "1", ["It is a draw."]),
    ],
)
def test_a_person_plays(tameshi, monkeypatch, options, typed, expected):
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{each}\n" for each in typed.split())))
    printed = tameshi(f"play --seed 1 {options}")
    assert [each for each in expected if each not in printed] == []
