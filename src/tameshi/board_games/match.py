"""A match of many games between two players."""

from collections.abc import Generator, Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from tameshi.board_games import tables
from tameshi.board_games.exact import solve_game
from tameshi.board_games.game import MAX_CELLS, BoardGame, Positions
from tameshi.board_games.player import Perfect, Player, RandomPlayer
from tameshi.board_games.prepared_player import (
    CountingRow,
    CountingWorkload,
    PreparedPlayer,
    SeedOptions,
    check_playouts,
    format_game,
)
from tameshi.board_games.specification import parse_board_game, parse_player
from tameshi.core.translation import Translate
from tameshi.core.values import Integer
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.measures.common import check_confidence, compute_wilson_interval

OUTCOMES = ("first", "second", "draw")
_MAX_CELLS_FOR_EXACT_RATES = 12


class _MatchOptions(SeedOptions):
    games: Annotated[Integer, Field(ge=1, le=10**10)]


def match(
    first: Any,
    second: Any,
    *,
    games: int = 1000,
    game: Any = None,
    seed: int = 0,
    confidence: float = 0.95,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
) -> Match:
    """Play games between two players, and count the outcomes.

    Parameters
    ----------
    first, second : player, policy, str or dict
        The players. `first` begins every game.
    games : int
        The number of games.
    game : BoardGame or dict, optional
        The game; 3×3 tic-tac-toe by default.
    seed : int
        The random seed.
    confidence : float
        The confidence level of the intervals.
    workers, client, checkpoint : optional
        As in `run`.

    Returns
    -------
    Match

    Examples
    --------
    >>> match("perfect", "perfect", games=50).counts
    {'first': 0, 'second': 0, 'draw': 50}
    """
    check_confidence(confidence)
    options, game = _MatchOptions(games=games, seed=seed), parse_board_game(game)
    players = parse_player(first, "first"), parse_player(second, "second")
    playouts = sum(getattr(player, "playouts", 0) for player in players) * game.cell_count / 2
    check_playouts(playouts * options.games, "games × playouts")
    with (
        Runner(workers, client, open_checkpoint(checkpoint, "match")) as runner,
        track_progress(options.games, " games") as report,
    ):
        prepared_players = [
            PreparedPlayer(player, game, options.seed, field)
            for player, field in zip(players, ("first", "second"), strict=True)
        ]
        nanoseconds = (
            sum(player.estimate_move_nanoseconds(game) for player in players) * game.cell_count / 2
        )
        runs = range(options.games)
        workload = CountingWorkload([CountingRow(_play_games, prepared_players, nanoseconds)], runs)
        runner.execute(workload, runs, inputs=None, work_per_run=1, report=report)
    return Match(game, players, workload.counts[0], options.seed, confidence)


def _play_games(
    first: PreparedPlayer, second: PreparedPlayer, runs: range
) -> Generator[int, None, Any]:
    """Advance all these games together, a ply at a time, and return the count of each outcome."""
    game, positions, game_ids = first.game, Positions.empty(len(runs)), np.asarray(runs)
    counts, ply = np.zeros(len(OUTCOMES), np.int64), 0
    while len(game_ids):
        cells, _ = (first, second)[ply % 2].choose_moves(positions, game_ids * MAX_CELLS + ply)
        positions = positions.apply_moves(cells)
        is_ongoing, win_count = (
            game.get_legal_mask(positions).any(axis=1),
            game.is_lost(positions).sum(),
        )
        finished_count = int((~is_ongoing).sum())
        counts[ply % 2] += win_count
        counts[-1] += finished_count - win_count
        yield finished_count
        positions, game_ids, ply = positions.take(is_ongoing), game_ids[is_ongoing], ply + 1
    return counts


class Match(Analysis):
    """A row for each outcome. Between random and perfect players, `exact` is its probability."""

    name = "match"
    create_tables = tables.tabulate_match

    def __init__(
        self,
        game: BoardGame,
        players: tuple[Player, Player],
        counts: Any,
        seed: int,
        confidence: float,
    ) -> None:
        self.game, self.players, self.seed, self.confidence = game, players, seed, confidence
        self.counts, self.games = (
            dict(zip(OUTCOMES, counts.tolist(), strict=True)),
            int(counts.sum()),
        )
        share = counts / self.games
        low, high = compute_wilson_interval(share, self.games, confidence)
        columns = {"games": counts, "share": share, "low": low.round(15), "high": high.round(15)}
        self.rows = pd.DataFrame(columns, pd.Index(OUTCOMES, name="end"))
        if game.cell_count <= _MAX_CELLS_FOR_EXACT_RATES and all(
            isinstance(each, RandomPlayer | Perfect) for each in players
        ):
            self.rows["exact"] = solve_game(game).compute_outcome_probabilities(
                *(each.get_move_weights for each in players)
            )

    def format_heading(self, translate: Translate) -> str:
        size = translate("{games:,} games", games=self.games)
        return f"{format_game(self.game, translate)} · {size}"

    def format_outcomes(self, translate: Translate) -> list[str]:
        first, second = (player.name for player in self.players)
        return [
            translate("First wins: {player}", player=first),
            translate("Second wins: {player}", player=second),
            translate("Draw"),
        ]

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        first, second = (player.name for player in self.players)
        yield translate(
            "{player} won {first:,}, drew {draw:,} and lost {second:,} against {other}.",
            player=first,
            other=second,
            **self.counts,
        )

    def describe(self) -> dict[str, Any]:
        return self.counts | {
            "games": self.games,
            "seed": self.seed,
            "rates": to_json_records(self.rows),
            "game": self.game.describe(),
            "players": [each.describe() for each in self.players],
        }
