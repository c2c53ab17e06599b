"""How often a player picks a best move, as a function of its number of playouts."""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from tameshi.board_games import playout_limit, tables
from tameshi.board_games.exact import GameSolution, solve_game
from tameshi.board_games.game import Positions
from tameshi.board_games.player import Player, Playouts
from tameshi.board_games.prepared_player import (
    CountingRow,
    CountingWorkload,
    PreparedPlayer,
    SeedOptions,
    check_playouts,
    format_game,
)
from tameshi.board_games.specification import parse_board_game, parse_player
from tameshi.core.errors import InputError
from tameshi.core.translation import Translate
from tameshi.core.values import Integer
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.fingerprints import hash_values
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.measures.common import compute_wilson_interval

DEFAULT_PLAYERS = ("primitive-monte-carlo", "ucb1", "uct")
DEFAULT_BUDGETS = (3, 10, 30, 100, 300, 1000, 3000)


class _AccuracyOptions(SeedOptions):
    playouts: Annotated[list[Playouts], Field(min_length=1, max_length=100)]
    positions: Annotated[Integer, Field(ge=1, le=10**6)]
    runs: Annotated[Integer, Field(ge=1, le=10**4)]


def accuracy(
    players: Any = DEFAULT_PLAYERS,
    *,
    playouts: Any = DEFAULT_BUDGETS,
    game: Any = None,
    positions: int = 5000,
    runs: int = 1,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
) -> Accuracy:
    """Measure how often players pick a best move, for each number of playouts.

    Parameters
    ----------
    players : player, policy, str, dict or list
        The players.
    playouts : int or list of int
        The numbers of playouts for each move.
    game : BoardGame or dict, optional
        The game; 3×3 tic-tac-toe by default.
    positions : int
        The maximum number of non-terminal positions. A game with more is sampled at random.
    runs : int
        The number of moves that each player makes in each position.
    seed : int
        The random seed.
    workers, client, checkpoint : optional
        As in `run`.

    Returns
    -------
    Accuracy
    """
    playouts = [playouts] if isinstance(playouts, int) else playouts
    options = _AccuracyOptions(playouts=playouts, positions=positions, runs=runs, seed=seed)
    entries = players if isinstance(players, list | tuple) else [players]
    named = _name_players(
        [parse_player(each, f"player[{index}]") for index, each in enumerate(entries)]
    )
    budgets, solution = sorted(set(options.playouts)), solve_game(parse_board_game(game))
    candidates = solution.nonterminal_positions
    indices = np.arange(len(candidates.mine))
    sort_keys = generate_keyed_bits(options.seed, Purpose.PROBLEM, indices, 1)[:, 0]
    sample = candidates.take(np.sort(np.argsort(sort_keys)[: options.positions]))
    is_best, move_ids = solution.get_best_moves(sample), range(len(sample.mine) * options.runs)
    check_playouts(len(move_ids) * sum(budgets) * len(named), "positions × runs × playouts")
    variants = {
        (name, budget): player.model_copy(update={"playouts": budget} if budget else {})
        for name, player in named.items()
        for budget in (budgets if hasattr(player, "playouts") else [0])
    }
    with (
        Runner(workers, client, open_checkpoint(checkpoint, "accuracy")) as runner,
        track_progress(len(move_ids) * len(variants), " moves") as report,
    ):
        rows = [
            CountingRow(
                partial(_count_best_moves, sample, is_best),
                [PreparedPlayer(player, solution.game, options.seed, name)],
                player.estimate_move_nanoseconds(solution.game),
            )
            for (name, _), player in variants.items()
        ]
        workload, inputs = CountingWorkload(rows, move_ids), hash_values(*sample)
        runner.execute(workload, move_ids, inputs=inputs, work_per_run=1, report=report)
    best_counts = {key: count.item() for key, count in zip(variants, workload.counts, strict=True)}
    return Accuracy(solution, sample, best_counts, len(move_ids))


def _name_players(players: list[Player]) -> dict[str, Player]:
    if not players:
        raise InputError("is empty; add one, such as uct", "player")
    named: dict[str, Player] = {}
    for index, player in enumerate(players):
        if "playouts" in player.model_fields_set:
            raise InputError(
                "is varied by accuracy; give its values in playouts", f"player[{index}].playouts"
            )
        named[player.name + f" #{index + 1}" * (player.name in named)] = player
    return named


def _count_best_moves(
    sample: Positions, is_best: Any, prepared: PreparedPlayer, move_ids: range
) -> Generator[int, None, Any]:
    indices = np.asarray(move_ids) % len(is_best)
    cells, _ = prepared.choose_moves(sample.take(indices), np.asarray(move_ids))
    yield len(move_ids)
    return is_best[indices, cells].sum(keepdims=True)


class Accuracy(Analysis):
    """A row for each player and number of playouts, which is 0 for a player that makes none.

    `limit` is primitive Monte Carlo's exact accuracy with infinite playouts. `mistakes` lists the
    positions where it is then wrong, up to rotation and reflection.
    """

    name = "accuracy"
    create_tables = tables.tabulate_accuracy
    figures = ("accuracy", "mistakes")

    def __init__(
        self,
        solution: GameSolution,
        sample: Positions,
        best_counts: dict[Any, int],
        move_count: int,
    ) -> None:
        self.solved, self.game, self.positions = solution, solution.game, len(sample.mine)
        share = np.array(list(best_counts.values())) / move_count
        low, high = compute_wilson_interval(share, move_count, 0.95)
        index = pd.MultiIndex.from_tuples(list(best_counts), names=["player", "playouts"])
        self.rows = pd.DataFrame(
            {"share": share, "low": low.round(15), "high": high.round(15)}, index
        )

        is_best, is_legal = solution.get_best_moves(sample), self.game.get_legal_mask(sample)
        self.by_chance = float((is_best.sum(axis=1) / is_legal.sum(axis=1)).mean())
        error_probability = playout_limit.compute_error_probabilities(solution, sample)
        self.limit = float(1 - error_probability.mean())
        self.mistakes = playout_limit.tabulate_mistakes(solution, sample, error_probability)
        self.always_wrong = int(np.count_nonzero(error_probability == 1))
        self.sometimes_wrong = int(np.count_nonzero(error_probability)) - self.always_wrong

    def format_heading(self, translate: Translate) -> str:
        total = len(self.solved.nonterminal_positions.mine)
        if self.positions == total:
            size = translate("all {count:,} open positions", count=total)
        else:
            size = translate(
                "{count:,} of {total:,} open positions", count=self.positions, total=total
            )
        return f"{format_game(self.game, translate)} · {size}"

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        yield translate(
            "A random move is a best one in {share:.1%} of positions.", share=self.by_chance
        )
        if len(self.mistakes):
            yield translate(
                "However long it runs, primitive Monte Carlo stays at {share:.2%}.",
                share=self.limit,
            )
            yield translate(
                "It is always wrong in {always:,} positions, and in {tied:,} a wrong move ties.",
                always=self.always_wrong,
                tied=self.sometimes_wrong,
            )
        else:
            yield translate(
                "With enough playouts, primitive Monte Carlo is right in all of these positions."
            )

    def describe(self) -> dict[str, Any]:
        statistics = {
            name: getattr(self, name)
            for name in ("positions", "limit", "always_wrong", "sometimes_wrong", "by_chance")
        }
        return statistics | {
            "game": self.game.describe(),
            "players": to_json_records(self.rows),
            "mistakes": to_json_records(self.mistakes),
        }
