"""Solve a game by enumerating its positions ply by ply, and then by backward induction.

A score is for the side to move: 1 for a win, ½ for a draw and 0 for a loss.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy import uint64

from tameshi.board_games.game import BoardGame, Positions
from tameshi.core.errors import InputError

MAX_SOLVABLE_CELLS = 16
_KEY_SHIFT = uint64(32)
_TIE_TOLERANCE = 1e-12

Measure = Literal["perfect", "random", "decisive"]
"""The score under perfect or random play, or the probability that random play does not draw."""
MoveWeights = Callable[["GameSolution", Positions], Any]
"""Returns a player's unnormalised move probabilities, shaped [position, cell]."""


def is_solvable(game: BoardGame) -> bool:
    return game.cell_count <= MAX_SOLVABLE_CELLS


@lru_cache(maxsize=2)
def solve_game(game: BoardGame) -> GameSolution:
    if not is_solvable(game):
        raise InputError(
            f"has {game.cell_count} cells, and up to {MAX_SOLVABLE_CELLS} can be solved", "board"
        )
    return GameSolution(game)


class GameSolution:
    """Every reachable position of a board game, with its score under perfect and random play.

    Attributes
    ----------
    value : float
        The first player's score under perfect play: 1 for a win, ½ for a draw, 0 for a loss.
    positions : int
        The number of reachable positions.
    games : int
        The number of distinct complete games.
    random_play : dict
        The probabilities of "first", "second" and "draw" when both sides play at random.
    """

    def __init__(self, game: BoardGame) -> None:
        self.game, self._keys_by_ply = game, [np.zeros(1, uint64)]
        while children := [keys for _, _, keys in self._expand_keys(self._keys_by_ply[-1])]:
            keys = np.sort(np.concatenate(children))
            self._keys_by_ply.append(keys[np.append(True, keys[1:] != keys[:-1])])
        self._scores: dict[Measure, list[Any]] = {"perfect": [], "random": [], "decisive": []}
        game_counts = np.zeros(0)
        for ply in reversed(range(len(self._keys_by_ply))):
            game_counts = self._back_up_scores(ply, game_counts)
        self.positions, self.games = sum(map(len, self._keys_by_ply)), int(game_counts[0])
        self.value, score, decisive = (float(each[0][0]) for each in self._scores.values())
        wins = score - (1 - decisive) / 2
        self.random_play = {"first": wins, "second": decisive - wins, "draw": 1 - decisive}

    def _expand_keys(self, keys: Any) -> Iterator[tuple[int, Any, Any]]:
        """Yield each cell, the indices of the `keys` where it is legal, and their children."""
        positions = _decode_keys(keys)
        moves = self.game.get_move_bitboards(positions)
        for cell in range(self.game.cell_count):
            if len(parents := np.flatnonzero(moves & uint64(1 << cell))):
                yield cell, parents, _encode_keys(positions.take(parents).apply_moves(cell))

    def _back_up_scores(self, ply: int, next_game_counts: Any) -> Any:
        """Score `ply` from the next one, and return the count of games from each position."""
        keys = self._keys_by_ply[ply]
        move_counts, game_counts, perfect, random, decisive = np.zeros((5, len(keys)))
        for _, parents, child_keys in self._expand_keys(keys):
            children = np.searchsorted(self._keys_by_ply[ply + 1], child_keys)
            next_scores = {name: each[0][children] for name, each in self._scores.items()}
            perfect[parents] = np.maximum(perfect[parents], 1 - next_scores["perfect"])
            random[parents] += 1 - next_scores["random"]
            decisive[parents] += next_scores["decisive"]
            game_counts[parents] += next_game_counts[children]
            move_counts[parents] += 1
        is_lost, divisor = self.game.is_lost(_decode_keys(keys)), np.maximum(move_counts, 1)
        is_drawn = (move_counts == 0) & ~is_lost
        self._scores["perfect"].insert(0, np.where(is_drawn, 0.5, perfect).astype(np.float16))
        self._scores["random"].insert(0, np.where(is_drawn, 0.5, random / divisor))
        self._scores["decisive"].insert(0, np.where(is_lost, 1, decisive / divisor))
        return game_counts + (move_counts == 0)

    def get_move_scores(self, positions: Positions, measure: Measure = "perfect") -> Any:
        """Return each move's score, or NaN if it is illegal, shaped [position, cell]."""
        is_legal = self.game.get_legal_mask(positions)
        parents, cells = np.nonzero(is_legal)
        children, scores = (
            positions.take(parents).apply_moves(cells),
            np.full(is_legal.shape, np.nan),
        )
        for ply, mask, indices in self._locate_positions(children):
            scores[parents[mask], cells[mask]] = self._scores[measure][ply][indices]
        return scores if measure == "decisive" else 1 - scores

    def get_best_moves(self, positions: Positions, measure: Measure = "perfect") -> Any:
        """Return whether each move has the highest score, shaped [position, cell]."""
        scores = self.get_move_scores(positions, measure)
        return scores >= np.fmax.reduce(scores, axis=1, keepdims=True) - _TIE_TOLERANCE

    def _locate_positions(self, positions: Positions) -> Iterator[tuple[int, Any, Any]]:
        """Yield each ply, the mask of the `positions` at it, and their indices among its keys."""
        plies, keys = positions.plies, _encode_keys(positions)
        for ply in np.unique(plies):
            ply_keys, mask = self._keys_by_ply[min(ply, len(self._keys_by_ply) - 1)], plies == ply
            indices = np.searchsorted(ply_keys, keys[mask]).clip(max=len(ply_keys) - 1)
            if (ply_keys[indices] != keys[mask]).any():
                raise InputError("cannot be reached by legal moves", "position")
            yield ply, mask, indices

    @cached_property
    def nonterminal_positions(self) -> Positions:
        """The positions that have a legal move, ordered by ply."""
        positions = _decode_keys(np.concatenate(self._keys_by_ply))
        return positions.take(self.game.get_move_bitboards(positions) != 0)

    @cached_property
    def _nonterminal_keys_and_order(self) -> tuple[Any, Any]:
        keys = _encode_keys(self.nonterminal_positions)
        return keys, np.argsort(keys)

    def get_state_indices(self, positions: Positions) -> Any:
        """Return the index of each in `nonterminal_positions`, or -1 for a terminal position."""
        (keys, order), queries = self._nonterminal_keys_and_order, _encode_keys(positions)
        indices = order[np.searchsorted(keys, queries, sorter=order).clip(max=len(keys) - 1)]
        return np.where(keys[indices] == queries, indices, -1)

    def compute_outcome_probabilities(
        self, first: MoveWeights, second: MoveWeights
    ) -> dict[str, float]:
        """Return the probability of each outcome, given both players' move probabilities."""
        outcomes, reach = {"first": 0.0, "second": 0.0, "draw": 0.0}, np.ones(1)
        for ply, keys in enumerate(self._keys_by_ply):
            positions = _decode_keys(keys)
            weights = (first, second)[ply % 2](self, positions)
            totals, is_lost = weights.sum(axis=1), self.game.is_lost(positions)
            outcomes["first" if ply % 2 else "second"] += float(reach[is_lost].sum())
            outcomes["draw"] += float(reach[(totals == 0) & ~is_lost].sum())
            next_keys = self._keys_by_ply[min(ply + 1, len(self._keys_by_ply) - 1)]
            next_reach = np.zeros(len(next_keys))
            for cell, parents, child_keys in self._expand_keys(keys):
                children = np.searchsorted(next_keys, child_keys)
                next_reach[children] += reach[parents] * weights[parents, cell] / totals[parents]
            reach = next_reach
        return outcomes

    def __repr__(self) -> str:
        return f"value {self.value:g}, {self.positions:,} positions, {self.games:,} games"


def _encode_keys(positions: Positions) -> Any:
    """The children of sorted keys form long sorted runs, which `searchsorted` finds quickly."""
    return positions.mine << _KEY_SHIFT | positions.theirs


def _decode_keys(keys: Any) -> Positions:
    return Positions(keys >> _KEY_SHIFT, keys & uint64(2**32 - 1))
