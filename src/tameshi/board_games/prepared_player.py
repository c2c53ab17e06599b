"""A player that is prepared for a game, and the workload that counts the outcomes of its moves."""

import pickle
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

from tameshi.board_games.bandit_player import BanditPlayer
from tameshi.board_games.game import BoardGame, Positions
from tameshi.board_games.player import MoveEvaluations, Player, select_moves
from tameshi.core.declaration import FrozenModel
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.introspection import is_built_in
from tameshi.core.translation import Translate
from tameshi.core.values import Seed
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.fingerprints import hash_values
from tameshi.engine.execution.jobs import Job, ResumeState, split_runs

MAX_PLAYOUTS = 10**13
_TARGET_NANOSECONDS, _MAX_BATCH_SIZE = 5e7, 2**14
_BLOCK_SIZE = 32  # the bandit kernel's lanes


class SeedOptions(FrozenModel):
    seed: Seed = 0


class PreparedPlayer:
    """A player that is compiled, solved or trained for a game. `field` names it in errors."""

    def __init__(self, player: Player, game: BoardGame, seed: int, field: str) -> None:
        self.player, self.game, self.seed, self.field = player, game, seed, field
        with prefix_errors(field):
            self._evaluate_moves = player.create_evaluator(game, seed)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker prepares its own copy, once for all the tasks that use it."""
        import cloudpickle

        return _load_player, (cloudpickle.dumps((self.player, self.game, self.seed, self.field)),)

    def choose_moves(self, positions: Positions, stream_ids: Any) -> tuple[Any, MoveEvaluations]:
        """Return each position's chosen cell, and the evaluations of all its moves."""
        with prefix_errors(self.field):
            evaluations = self._evaluate_moves(positions, stream_ids)
        is_legal = self.game.get_legal_mask(positions)
        return select_moves(evaluations, is_legal, self.seed, stream_ids), evaluations

    def compute_fingerprint(self) -> str | None:
        """Return None if the game, player or policy is a user's, whose Python can read anything."""
        parts = [self.game, self.player]
        if isinstance(self.player, BanditPlayer):
            parts.append(self.player.policy)
        if self.player.holds_gil or not all(is_built_in(type(each)) for each in parts):
            return None
        return hash_values(*parts, self.seed)


@lru_cache(maxsize=8)
def _load_player(payload: bytes) -> PreparedPlayer:
    return PreparedPlayer(*pickle.loads(payload))


class CountingRow(NamedTuple):
    """`count_outcomes(*prepared_players, runs)` yields the work done, and returns an array."""

    count_outcomes: Callable[..., Generator[int, None, Any]]
    prepared_players: list[PreparedPlayer]
    nanoseconds_per_run: float


class CountingWorkload:
    """Sums each row's counts over `runs`, which are games or moves."""

    def __init__(self, rows: list[CountingRow], runs: range) -> None:
        self._rows, self._runs = rows, runs
        self.counts: list[Any] = [None] * len(rows)

    def iterate_jobs(self, interpreted: bool) -> Iterator[Job]:
        for index, row in enumerate(self._rows):
            if interpreted != any(each.player.holds_gil for each in row.prepared_players):
                continue
            block_count = int(_TARGET_NANOSECONDS / row.nanoseconds_per_run) // _BLOCK_SIZE
            batch_size = min(max(block_count, 1) * _BLOCK_SIZE, _MAX_BATCH_SIZE)
            for runs, group in split_runs(self._runs, batch_size, row.nanoseconds_per_run):
                yield Job(index, runs, group, partial(_execute_batch, row, runs))

    def compute_fingerprint(self, row: int) -> str | None:
        fingerprints = [each.compute_fingerprint() for each in self._rows[row].prepared_players]
        return hash_values(*fingerprints) if all(fingerprints) else None

    def add_statistics(self, row: int, statistics: BatchStatistics) -> None:
        self.counts[row] = statistics.sums["counts"]


def _execute_batch(
    row: CountingRow, runs: range, _resume_state: ResumeState
) -> Generator[int, None, BatchStatistics]:
    counts = yield from row.count_outcomes(*row.prepared_players, runs)
    return BatchStatistics(runs, {}, {"counts": counts}, {})


def check_playouts(count: float, field: str) -> None:
    if count > MAX_PLAYOUTS:
        raise InputError(
            f"make {count:.1e} playouts, and the limit is {MAX_PLAYOUTS:.0e}; lower one", field
        )


def format_game(game: Any, translate: Translate) -> str:
    size = "{}×{}".format(*game.shape)
    if hasattr(game, "line"):
        return translate("{size}, {line} in a row", size=size, line=game.line)
    return f"{game.kind} {size}"
