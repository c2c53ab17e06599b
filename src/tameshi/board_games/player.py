"""The base class of players, which evaluate the moves of many positions at once."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tameshi.board_games.exact import GameSolution, solve_game
from tameshi.board_games.game import BoardGame, Positions
from tameshi.core.sweeps import Sweepable
from tameshi.core.values import Integer
from tameshi.engine.rng.streams import Purpose, generate_keyed_uniforms

Playouts = Annotated[Integer, Field(ge=1, le=10**7)]
DEFAULT_PLAYOUTS = 1000
PLAYOUTS_FIELD = Field(
    default=DEFAULT_PLAYOUTS, description="the playouts per turn, summed over the legal moves"
)


class MoveEvaluations(NamedTuple):
    """Each array is shaped [position, cell]."""

    estimate: Any  # of the move's score, or NaN
    visits: Any
    selection_score: Any  # the player selects a legal move that maximises this


Evaluator = Callable[[Positions, Any], MoveEvaluations]
"""Takes positions, and for each an integer key that selects its random stream."""


class Player(Sweepable):
    @property
    def holds_gil(self) -> bool:
        return False

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        """Compile, solve or train once, and return the function that evaluates moves."""
        raise NotImplementedError

    def estimate_move_nanoseconds(self, game: BoardGame) -> float:
        """Estimate the time of one move. It is used only to size the tasks."""
        return 100 * game.cell_count + 10 * game.cell_count * getattr(self, "playouts", 0)

    def get_move_weights(self, solution: GameSolution, positions: Positions) -> Any:
        """Return the unnormalised move probabilities, if they are known exactly."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return next(self.expand_sweep())[0]


def select_moves(evaluations: MoveEvaluations, is_legal: Any, seed: int, stream_keys: Any) -> Any:
    """Return the cell to play in each position, breaking ties uniformly at random."""
    scores = np.where(is_legal, evaluations.selection_score, -np.inf)
    uniforms = generate_keyed_uniforms(seed, Purpose.MOVES, stream_keys, is_legal.shape[1])
    return (uniforms * (is_legal & (scores == scores.max(axis=1, keepdims=True)))).argmax(axis=1)


class RandomPlayer(Player):
    """Plays a uniformly random legal move."""

    kind = "random"

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        def evaluate_moves(positions: Positions, stream_keys: Any) -> MoveEvaluations:
            zeros = np.zeros((len(stream_keys), game.cell_count))
            return MoveEvaluations(zeros * np.nan, zeros, zeros)

        return evaluate_moves

    def get_move_weights(self, solution: GameSolution, positions: Positions) -> Any:
        return solution.game.get_legal_mask(positions)


class Perfect(Player):
    """Plays a uniformly random optimal move, from the game's exact solution."""

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        solution = solve_game(game)

        def evaluate_moves(positions: Positions, stream_keys: Any) -> MoveEvaluations:
            scores = solution.get_move_scores(positions)
            return MoveEvaluations(scores, np.zeros(scores.shape), scores)

        return evaluate_moves

    def get_move_weights(self, solution: GameSolution, positions: Positions) -> Any:
        return solution.get_best_moves(positions)
