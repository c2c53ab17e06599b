"""Test the rules and exact solutions of board games against a reference that uses strings."""

import itertools
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from checks import assert_close
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.board_games.game import Positions
from tameshi.board_games.playout_limit import _compute_argmax_probabilities


def has_line(marks, mark, rows, columns, line):
    return any(
        all(
            0 <= y + k * down < rows
            and 0 <= x + k * across < columns
            and marks[(y + k * down) * columns + x + k * across] == mark
            for k in range(line)
        )
        for y, x in itertools.product(range(rows), range(columns))
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
    )


@cache
def compute_reference_scores(marks, size):
    """Return each empty cell's score under (perfect, random) play, for the side to move."""
    mark, scores = "XO"[marks.count("X") - marks.count("O")], {}
    for cell in (cell for cell, each in enumerate(marks) if each == "."):
        child = marks[:cell] + mark + marks[cell + 1 :]
        if has_line(child, mark, *size):
            scores[cell] = 1, 1
        elif "." not in child:
            scores[cell] = 0.5, Fraction(1, 2)
        else:
            perfect, random = zip(*compute_reference_scores(child, size).values(), strict=True)
            scores[cell] = 1 - max(perfect), 1 - Fraction(sum(random), len(random))
    return scores


def test_tic_tac_toe_has_the_known_counts_and_probabilities():
    solution = tm.solve(tm.TicTacToe())
    assert (solution.positions, solution.games, solution.value) == (5478, 255_168, 0.5)
    expected = {"first": 737 / 1260, "second": 121 / 420, "draw": 8 / 63}
    assert solution.random_play == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("size", [(3, 3, 3), (2, 4, 3), (4, 2, 2), (1, 6, 3), (5, 1, 2), (1, 1, 1)])
def test_move_scores_match_the_reference(size):
    solution = tm.solve(tm.TicTacToe(*size))
    positions = solution.nonterminal_positions
    scores = np.stack(
        [solution.get_move_scores(positions), solution.get_move_scores(positions, "random")],
        axis=-1,
    )
    assert len(scores) > 0
    for marks, actual in zip(solution.game.get_marks(positions), scores, strict=True):
        expected = np.full(actual.shape, np.nan)
        for cell, pair in compute_reference_scores("".join(marks), size).items():
            expected[cell] = pair
        assert np.allclose(actual, expected, atol=1e-14, equal_nan=True)


def test_three_in_a_row_on_three_by_four_is_a_win():
    assert tm.solve(tm.TicTacToe(3, 4, 3)).value == 1


@given(
    st.sampled_from([(8, 8), (4, 16), (16, 4), (5, 7), (1, 16), (6, 1)]),
    st.integers(1, 6),
    st.randoms(),
)
def test_lines_are_found_on_any_board_and_never_wrap(shape, line, random):
    game = tm.TicTacToe(*shape, line)
    for density in (0.1, 0.3, 0.5, 0.7):
        marks = ["X" if random.random() < density else "." for _ in range(game.cell_count)]
        stones = np.array(
            [sum(1 << cell for cell, mark in enumerate(marks) if mark == "X")], np.uint64
        )
        assert game.is_lost(Positions(stones * 0, stones))[0] == has_line(marks, "X", *shape, line)


def test_primitive_monte_carlo_limit_errors_match_the_reference():
    accuracy, always_count, tied_count = tm.accuracy("random"), 0, 0
    for marks in accuracy.game.get_marks(accuracy.solved.nonterminal_positions):
        moves = compute_reference_scores("".join(marks), (3, 3, 3)).values()
        best_perfect, best_random = map(max, zip(*moves, strict=True))
        is_error = [perfect < best_perfect for perfect, random in moves if random == best_random]
        always_count += all(is_error)
        tied_count += any(is_error) and not all(is_error)
    assert (accuracy.always_wrong, accuracy.sometimes_wrong) == (always_count, tied_count)
    assert (always_count, tied_count) == (70, 152)
    assert accuracy.mistakes.copies.sum() == always_count + tied_count
    assert "X../.O./..X" in accuracy.mistakes.index or "..X/.O./X.." in accuracy.mistakes.index


def test_argmax_probabilities_match_simulation():
    stds = np.array([0.5, 0.2, 1e-9])
    argmaxes = np.random.default_rng(0).normal(0, stds, (200_000, 3)).argmax(axis=1)
    probabilities = _compute_argmax_probabilities(stds)
    assert_close(
        np.bincount(argmaxes) / len(argmaxes),
        probabilities,
        np.sqrt(probabilities * (1 - probabilities) / len(argmaxes)),
    )
    assert probabilities[2] == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X..", "should give all 9 cells"),
        ("XX./.../...", "as many X as O"),
        ("XXX/OO./...", "is terminal"),
        ("XXX/OO./O..", "is terminal"),
    ],
)
def test_invalid_position_is_rejected(text, message):
    with pytest.raises(tm.InputError, match=message):
        tm.think("random", text)


def test_position_accepts_alternative_marks_and_separators():
    game = tm.TicTacToe()
    assert game.format_positions(game.parse_position("×-○\n_x_\n---")) == ["X.O/.X./..."]
