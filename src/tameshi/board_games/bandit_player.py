"""Flat Monte Carlo search: a bandit policy allocates playouts to the moves at the root."""

from typing import Any

import numpy as np
from pydantic import Field

from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.batch import create_batches
from tameshi.bandits.policies import RoundRobin
from tameshi.bandits.policy import Policy
from tameshi.bandits.state import Setup
from tameshi.board_games.game import BoardGame, Positions
from tameshi.board_games.player import (
    DEFAULT_PLAYOUTS,
    PLAYOUTS_FIELD,
    Evaluator,
    MoveEvaluations,
    Player,
    Playouts,
)
from tameshi.board_games.root_bandit import NO_CHILD, RootBandit
from tameshi.core.errors import InputError
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits


class _FlatMonteCarloPlayer(Player):
    """Plays the highest mean among the moves with at least half of the highest visit count."""

    playouts: Playouts = PLAYOUTS_FIELD

    def get_allocation(self, move_count: int) -> tuple[Policy, int]:
        """Return the policy and its total playouts in a position with `move_count` moves."""
        raise NotImplementedError

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        def evaluate_moves(positions: Positions, stream_keys: Any) -> MoveEvaluations:
            is_legal = game.get_legal_mask(positions)
            (visits, totals), move_counts = np.zeros((2, *is_legal.shape)), is_legal.sum(axis=1)
            for move_count in np.unique(move_counts).tolist():
                mask = move_counts == move_count
                parents, cells = np.nonzero(is_legal & mask[:, None])
                group_seed = generate_keyed_bits(
                    seed, Purpose.SEARCH, stream_keys[mask][:1], 1
                ).item()
                visits[parents, cells], totals[parents, cells] = self._run_playouts(
                    game, positions.take(parents).apply_moves(cells), move_count, group_seed
                )
            estimate = totals / np.where(visits, visits, np.nan)
            is_eligible = 2 * visits >= visits.max(axis=1, keepdims=True)
            return MoveEvaluations(estimate, visits, np.where(is_eligible, estimate, -np.inf))

        return evaluate_moves

    def _run_playouts(
        self, game: BoardGame, children: Positions, move_count: int, seed: int
    ) -> Any:
        """Return each move's visits and total score. Each parent position is one bandit run."""
        policy, steps = self.get_allocation(move_count)
        setup = Setup(RootBandit.create_for_policy(policy, game, move_count, children), steps, seed)
        runs, results = range(len(children.mine) // move_count), []
        for batch in create_batches(setup, [setup.specialize_policy(policy)], runs, self.holds_gil):
            state = batch.create_state()
            child_indices = state.run_indices[:, None] * move_count + np.arange(move_count)[:, None]
            state.arms["child_index"] = np.where(
                state.runs["slot"][:, None] < len(batch.runs), child_indices, NO_CHILD
            )
            for _ in batch.advance_unrecorded(state):
                pass
            results.append(
                [batch.read_by_run(state.arms[name]).ravel() for name in ("pulls", "total_reward")]
            )
        return np.concatenate(results, axis=1)


class PrimitiveMonteCarloPlayer(_FlatMonteCarloPlayer):
    """Gives every move the same number of playouts, at least one, and plays the highest mean."""

    kind = "primitive-monte-carlo"

    def get_allocation(self, move_count: int) -> tuple[Policy, int]:
        return RoundRobin(), max(self.playouts // move_count, 1) * move_count


class BanditPlayer(_FlatMonteCarloPlayer):
    """Allocates playouts with a bandit policy. Specify it by that kind, as ucb1:playouts=500."""

    policy: Any = Field(description="any bandit policy that does not use the true means")

    def get_allocation(self, move_count: int) -> tuple[Policy, int]:
        return self.policy, self.playouts

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        if self.policy.uses_true_means:
            raise InputError(f"{self.policy.kind} needs the true means; use perfect")
        return super().create_evaluator(game, seed)

    @property
    def holds_gil(self) -> bool:
        return isinstance(self.policy, PythonAgent)

    @property
    def name(self) -> str:
        name, playouts = next(self.policy.expand_sweep())[0], f"playouts={self.playouts}"
        if self.label or self.policy.label or self.playouts == DEFAULT_PLAYOUTS:
            return str(self.label or name)
        return f"{name[:-1]}, {playouts})" if name.endswith(")") else f"{name} ({playouts})"

    def describe(self) -> dict[str, Any]:
        return dict(self.policy.describe() | {"playouts": self.playouts})
