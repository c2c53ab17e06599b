"""A player's evaluation of each move in one position, compared with the exact scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tameshi.board_games import tables
from tameshi.board_games.exact import is_solvable, solve_game
from tameshi.board_games.game import MARKS, Positions
from tameshi.board_games.prepared_player import PreparedPlayer, SeedOptions, format_game
from tameshi.board_games.specification import parse_board_game, parse_player
from tameshi.core.translation import Translate, format_names
from tameshi.engine.execution.progress import track_progress
from tameshi.experiments.analysis import Analysis, to_json_records


def think(
    player: Any, position: str | None = None, *, game: Any = None, seed: int = 0
) -> MoveAnalysis:
    """Evaluate every legal move of one position with a player, and select one.

    Parameters
    ----------
    player : Player, Policy, str or dict
        A player or a bandit policy, or the kind or table of one.
    position : str, optional
        Rows of X, O and dots, such as "X.O/.X./...". The default is the empty board.
    game : BoardGame or dict, optional
        The default is 3 × 3 tic-tac-toe.
    seed : int
        The seed of the playouts and of tie-breaking.

    Returns
    -------
    MoveAnalysis
        `move` is the selected cell, numbered from 1, and `summary()` has a row for each legal move.

    Examples
    --------
    >>> think("perfect", "XX./OO./...").move
    3
    """
    game = parse_board_game(game)
    parsed_position = game.parse_position(position)
    with track_progress(0, ""):  # shows the compilation notice
        prepared = PreparedPlayer(
            parse_player(player, "player"), game, SeedOptions(seed=seed).seed, "player"
        )
        return MoveAnalysis(prepared, parsed_position)


class MoveAnalysis(Analysis):
    """A row for each legal move, indexed by cell number from 1.

    The columns are the player's `estimate` and `visits`, and the exact scores under `perfect` and
    `random` play.
    """

    name = "think"
    create_tables = tables.tabulate_move_evaluation

    def __init__(self, prepared: PreparedPlayer, position: Positions) -> None:
        self.game, self.player, self.position = prepared.game, prepared.player, position
        cells, self._evaluations = prepared.choose_moves(position, position.plies.astype(int))
        self.move, self.marks = int(cells[0]) + 1, self.game.get_marks(position)[0]

    @cached_property
    def rows(self) -> pd.DataFrame:  # type: ignore[override]
        """Computed lazily, because solving a larger board takes seconds."""
        columns = {
            "estimate": self._evaluations.estimate[0],
            "visits": self._evaluations.visits[0].astype(int),
        }
        if is_solvable(self.game):
            columns["perfect"] = solve_game(self.game).get_move_scores(self.position)[0]
            columns["random"] = solve_game(self.game).get_move_scores(self.position, "random")[0]
        cells = pd.RangeIndex(1, self.game.cell_count + 1, name="cell")
        return pd.DataFrame(columns, cells).take(
            np.flatnonzero(self.game.get_legal_mask(self.position))
        )

    def format_heading(self, translate: Translate) -> str:
        mark = translate("{mark} to move", mark=MARKS[self.position.plies[0] % 2])
        return f"{self.player.name} · {format_game(self.game, translate)} · {mark}"

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        if "perfect" not in self.rows:
            yield translate("It plays {move}. This board is too large to solve.", move=self.move)
            return
        exact_scores = self.rows.perfect
        outcome, best_outcome = (
            translate(tables.OUTCOME_NAMES[score])
            for score in (exact_scores[self.move], exact_scores.max())
        )
        if outcome == best_outcome:
            yield translate(
                "It plays {move}, a best move: a {outcome} under perfect play.",
                move=self.move,
                outcome=outcome,
            )
        else:
            best = format_names(translate, exact_scores.index[exact_scores == exact_scores.max()])
            yield translate(
                "It plays {move}, a {outcome}; {best} would be a {best_outcome}.",
                move=self.move,
                outcome=outcome,
                best=best,
                best_outcome=best_outcome,
            )
        if not self.position.plies[0]:
            solution = solve_game(self.game)
            yield translate(
                "The game has {positions:,} positions and {games:,} games.",
                positions=solution.positions,
                games=solution.games,
            )
            yield translate(
                "Random games end in {first:.2%} X wins, {second:.2%} O wins and {draw:.2%} draws.",
                **solution.random_play,
            )

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = {
            "game": self.game.describe(),
            "player": self.player.describe(),
        }
        description |= {
            "position": self.game.format_positions(self.position)[0],
            "move": self.move,
            "moves": to_json_records(self.rows),
        }
        if is_solvable(self.game):
            description |= {
                name: getattr(solve_game(self.game), name)
                for name in ("value", "positions", "games", "random_play")
            }
        return description
