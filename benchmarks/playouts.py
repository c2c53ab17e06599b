"""Playouts per second from tic-tac-toe's empty board, and UCT against OpenSpiel's C++ search."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyspiel
from timing import measure_best_times

import tameshi as tm
from tameshi.board_games.game import Positions
from tameshi.board_games.prepared_player import PreparedPlayer

GAME, SEARCH_COUNT = tm.TicTacToe(), 256


def prepare_search(player: object) -> partial[object]:
    search = partial(
        PreparedPlayer(player, GAME, 0, "").choose_moves,
        Positions.empty(SEARCH_COUNT),
        np.arange(SEARCH_COUNT),
    )
    search()
    return search


def search_with_open_spiel(playouts: int) -> None:
    """OpenSpiel's returns are in [-1, 1], so its constant 2√2 equals α = 2. Its solver is off."""
    game = pyspiel.load_game("tic_tac_toe")
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    bot = pyspiel.MCTSBot(game, evaluator, 2 * 2**0.5, playouts, 1000, False, 0, False)
    for _ in range(SEARCH_COUNT):
        bot.step(game.new_initial_state())


def benchmark_all_cores() -> None:
    """Whole matches would overstate the rate, since later positions have shorter playouts."""
    player, core_count = tm.PrimitiveMonteCarloPlayer(9000), len(os.sched_getaffinity(0))
    search = prepare_search(player)
    with ThreadPoolExecutor(core_count) as pool:
        (seconds,) = measure_best_times(
            lambda: list(pool.map(lambda _: search(), range(2 * core_count)))
        )
    rate = 2 * core_count * SEARCH_COUNT * player.playouts / seconds
    print(f"primitive Monte Carlo on {core_count} cores: {rate / 1e6:.1f} million playouts/s")


if __name__ == "__main__":
    benchmark_all_cores()
    for playouts in (100, 1000, 5000):
        seconds, baseline_seconds = measure_best_times(
            prepare_search(tm.UCT(playouts)), partial(search_with_open_spiel, playouts)
        )
        millions = SEARCH_COUNT * playouts / 1e6
        print(
            f"UCT of {playouts} playouts, one core: {millions / seconds:.1f} million/s; "
            f"OpenSpiel {millions / baseline_seconds:.2f} ({baseline_seconds / seconds:.1f}×)"
        )
