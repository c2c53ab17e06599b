"""The exact behaviour of primitive Monte Carlo as its playouts tend to infinity."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tameshi.board_games.exact import GameSolution
from tameshi.board_games.game import MARKS, Positions


def compute_error_probabilities(solution: GameSolution, positions: Positions) -> Any:
    """The player picks the best move under random play, and sampling noise breaks any tie."""
    is_optimal = solution.get_best_moves(positions)
    is_candidate = solution.get_best_moves(positions, "random")
    error_probabilities = 1.0 * (is_candidate & ~is_optimal).any(axis=1)
    (mixed_indices,) = np.nonzero(error_probabilities * (is_candidate & is_optimal).any(axis=1))
    score, decisive = (
        solution.get_move_scores(positions.take(mixed_indices), each)
        for each in ("random", "decisive")
    )
    for index, variances in zip(mixed_indices, decisive / 4 - (score - 0.5) ** 2, strict=True):
        is_tied = is_candidate[index]
        error_probabilities[index] = (
            _compute_argmax_probabilities(np.sqrt(variances[is_tied].clip(1e-18)))
            @ ~is_optimal[index, is_tied]
        )
    return error_probabilities


def _compute_argmax_probabilities(stds: Any) -> Any:
    """For normal estimates with equal means. Of three or more, a noisier one wins more often."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    z = ndtri(np.concatenate([nodes + 1, nodes + 3]) / 4)  # in two halves, as a std may be 0
    cdfs = ndtr(z * stds[:, None, None] / stds[:, None])  # [argmax, other, z]
    cdfs[np.diag_indices(len(stds))] = 1
    probabilities = cdfs.prod(axis=1) @ np.tile(weights, 2)
    return probabilities / probabilities.sum()


def tabulate_mistakes(
    solution: GameSolution, positions: Positions, probabilities: Any
) -> pd.DataFrame:
    """Return a row for each position with a positive error probability, up to symmetry."""
    game, error_positions = solution.game, positions.take(probabilities > 0)
    canonical_forms = [
        min("".join(each[order]) for order in game.list_symmetries())
        for each in game.get_marks(error_positions)
    ]
    columns: dict[str, Any] = {
        "side": [MARKS[ply % 2] for ply in error_positions.plies],
        "chance": probabilities[probabilities > 0],
    }
    for name, cells in (
        ("best", solution.get_best_moves(error_positions)),
        ("picks", solution.get_best_moves(error_positions, "random")),
    ):
        columns[name] = [(np.flatnonzero(each) + 1).tolist() for each in cells]
    columns["copies"] = list(map(Counter(canonical_forms).get, canonical_forms))
    mistake_table = pd.DataFrame(
        columns, pd.Index(game.format_positions(error_positions), name="position")
    )
    return mistake_table[~pd.Index(canonical_forms).duplicated()].sort_values(
        "chance", key=lambda each: each < 1, kind="stable"
    )
